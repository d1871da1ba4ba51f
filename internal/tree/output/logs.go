package output

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"tutti/internal/job"
	"tutti/internal/runtimes/framework"
	"tutti/internal/sys/trust"
	"tutti/internal/tree/link"
)

// Logs sorts the output of one attempt as torchrun's flags ask. Where they ask nothing, and for nil, all is shown as
// it is.
type Logs struct {
	settings job.Torchrun
	// seats has that of each rank.
	seats []framework.LogSeat
}

// NewLogs returns nil unless tutti stands in for torchrun.
func NewLogs(settings *job.Torchrun, attempt int, layout job.Layout) *Logs {
	if settings == nil {
		return nil
	}

	l := &Logs{settings: *settings}
	next := map[int]framework.LogSeat{}
	for rank, node := range layout.All() {
		seat, known := next[node]
		if !known {
			seat = framework.LogSeat{Attempt: attempt, Group: len(next)}
		}
		seat.Rank = rank
		l.seats = append(l.seats, seat)
		seat.Local++
		next[node] = seat
	}
	return l
}

func (l *Logs) seatOf(proc job.Proc) (seat framework.LogSeat, has bool) {
	if l == nil || proc.Job != job.First || proc.Rank < 0 || proc.Rank >= len(l.seats) {
		return seat, false
	}
	return l.seats[proc.Rank], true
}

// Shows reports whether a rank's stream reaches the console.
func (l *Logs) Shows(proc job.Proc, stream job.Stream) bool {
	seat, has := l.seatOf(proc)
	return !has || l.settings.Logs.Shows(seat.Local, stream)
}

// Prefix gives the start of each of a chunk's lines on the console, or "".
func (l *Logs) Prefix(chunk link.Chunk) string {
	seat, has := l.seatOf(chunk.Proc)
	if !has || !l.settings.Logs.Tee.Has(seat.Local, chunk.Stream) {
		return ""
	}
	return seat.Prefix(l.settings)
}

// Path gives the file that keeps a chunk, or "".
func (l *Logs) Path(chunk link.Chunk) string {
	seat, has := l.seatOf(chunk.Proc)
	if !has || !l.settings.Logs.Keeps(seat.Local, chunk.Stream) {
		return ""
	}

	logs := l.settings.Logs
	return logs.Dir + "/" + seat.Folder(logs) + "/" + chunk.Stream.String() + ".log"
}

// Make makes the folders and the files, which exist even if they stay empty.
func (l *Logs) Make(files *Files) error {
	if l == nil || l.settings.Logs.Dir == "" {
		return nil
	}

	for _, seat := range l.seats {
		_, err := MakeLogFolder(l.settings.Logs, seat)
		for stream := job.Stdout; stream < job.Streams && err == nil; stream++ {
			err = l.Keep(files, link.Chunk{Proc: job.Proc{Job: job.First, Rank: seat.Rank}, Stream: stream})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Keep appends a chunk to its file, if it has one.
func (l *Logs) Keep(files *Files, chunk link.Chunk) error {
	path := l.Path(chunk)
	if path == "" {
		return nil
	}

	var to job.Output
	to.Files[chunk.Stream] = strings.ReplaceAll(path, "%", "%%")
	return files.Write(to, chunk, "")
}

// MakeLogFolder makes a rank's, and returns its path. As under torchrun, only the user can look into a launch's logs.
func MakeLogFolder(logs job.RankLogs, seat framework.LogSeat) (string, error) {
	folder := seat.Folder(logs)
	err := trust.MakeFolders(logs.Dir, "")
	if err != nil {
		return "", err
	}

	top, _, _ := strings.Cut(folder, "/")
	err = os.Mkdir(logs.Dir+"/"+top, 0o700)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return logs.Dir + "/" + folder, trust.MakeFolders(logs.Dir, folder)
}
