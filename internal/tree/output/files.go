package output

import (
	"cmp"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"tutti/internal/job"
	"tutti/internal/sys/trust"
	"tutti/internal/tree/link"
)

// maxOpenFiles bounds the descriptors that per-rank files take. The others are opened again when needed.
const maxOpenFiles = 128

// Files writes the files that hold ranks' output. One set serves all attempts of a launch.
type Files struct {
	folders folders
	locks   locks
	history *History

	mu sync.Mutex
	// open has an entry for every file made so far, which is nil while it is closed.
	open  map[string]*os.File
	order []string
	// unopened lists the pipes and devices that have been claimed.
	unopened []string
}

// NewFiles returns a set with no files.
func NewFiles() *Files { return ContinueFiles(nil) }

// ContinueFiles returns a set that empties no file of a history, and adds its own to that. The history may be nil.
func ContinueFiles(history *History) *Files {
	return &Files{open: map[string]*os.File{}, history: cmp.Or(history, &History{})}
}

// Claim makes a job's files, so that they exist even if they stay empty. It empties none unless it can have them all.
// A name that holds a pid is left to the first Write.
func (f *Files) Claim(to job.Output, id job.ID, layout job.Layout, hosts []string) error {
	f.mu.Lock()
	defer f.mu.Unlock()

	var stale []string
	for chunk := range firstChunks(to, id, layout) {
		path, err := f.pathOf(to, chunk, hosts[chunk.Node])
		if err != nil {
			return err
		}
		if _, made := f.open[path]; made {
			continue
		}

		found, err := f.take(to.Files[chunk.Stream], path)
		switch {
		case err != nil:
			return err
		case found == oldData:
			stale = append(stale, path)
		case found == notAFile:
			f.unopened = append(f.unopened, path)
		}
	}

	for _, path := range stale {
		err := f.reopen(path, os.O_TRUNC)
		if err != nil {
			return err
		}
	}
	return nil
}

// OpenPipes opens what Claim has not, since a pipe waits for its reader. That reader then sees an end, even of nothing.
func (f *Files) OpenPipes() (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for ; len(f.unopened) > 0 && err == nil; f.unopened = f.unopened[1:] {
		if f.open[f.unopened[0]] == nil {
			err = f.reopen(f.unopened[0], 0)
		}
	}
	return err
}

// firstChunks yields an empty chunk for each file of a job whose name is known before its ranks start.
func firstChunks(to job.Output, id job.ID, layout job.Layout) iter.Seq[link.Chunk] {
	return func(yield func(link.Chunk) bool) {
		for stream := job.Stdout; stream < job.Streams; stream++ {
			pattern := strings.ReplaceAll(to.Files[stream], "%%", "_")
			if pattern == "" || strings.Contains(pattern, "%P") || stream == job.Stderr && to.Merge {
				continue
			}
			for rank, node := range layout.All() {
				if !yield(link.Chunk{Proc: job.Proc{Job: id, Rank: rank}, Node: node, Stream: stream}) {
					return
				}
			}
		}
	}
}

// Write appends a chunk to its file. The first use of a file by a launch empties it and makes its folder.
func (f *Files) Write(to job.Output, chunk link.Chunk, host string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	path, err := f.pathOf(to, chunk, host)
	if err != nil {
		return err
	}

	file, made := f.open[path]
	found := ownData
	if !made {
		found, err = f.take(to.Files[chunk.Stream], path)
	}
	switch {
	case err != nil:
	case found == oldData:
		err = f.reopen(path, os.O_TRUNC)
	case file == nil:
		err = f.reopen(path, 0)
	}
	if err != nil || len(chunk.Data) == 0 {
		return err
	}

	_, err = f.open[path].Write(chunk.Data)
	return err
}

func (f *Files) pathOf(to job.Output, chunk link.Chunk, host string) (string, error) {
	pattern := to.Files[chunk.Stream]
	if to.Folder != "" && strings.HasPrefix(pattern, strings.ReplaceAll(to.Folder, "%", "%%")+"/%j/") {
		number, err := f.folders.numberOf(to.Folder, chunk.Proc.Job)
		if err != nil {
			return "", err
		}
		chunk.Proc.Job = job.ID(number)
	}
	return Expand(pattern, chunk, host, time.Time{}), nil
}

// take makes a file this launch's.
func (f *Files) take(pattern, path string) (found contents, err error) {
	err = trust.MakeFolders(splitFolder(pattern, path))
	if err == nil {
		found, err = f.locks.take(path)
	}
	if err != nil {
		return found, err
	}

	f.open[path] = nil
	if found == ownData || found == oldData && f.history.has(path) {
		f.history.add(path)
		return ownData, nil
	}
	return found, nil
}

func (f *Files) reopen(path string, flags int) error {
	err := f.closeOldest(maxOpenFiles - 1)
	if err != nil {
		return err
	}

	destination, err := trust.Resolve(path)
	if err != nil {
		return err
	}
	file, err := destination.Open(os.O_APPEND | flags)
	if err != nil {
		return err
	}
	f.history.add(path)
	f.open[path] = file
	f.order = append(f.order, path)
	return nil
}

// splitFolder parts a file's folder into what the pattern spells out, and what comes of its % sequences.
func splitFolder(pattern, path string) (named, chosen string) {
	literal, _, _ := strings.Cut(strings.ReplaceAll(pattern, "%%", "_"), "%")
	end := strings.LastIndexByte(literal, '/') + 1
	chosen, _ = filepath.Split(path[end:])
	return cmp.Or(path[:end], "."), chosen
}

func (f *Files) closeOldest(keep int) (err error) {
	for ; len(f.order) > keep && err == nil; f.order = f.order[1:] {
		err = f.open[f.order[0]].Close()
		f.open[f.order[0]] = nil
	}
	return err
}

// Folders lists those that the launch has taken under job.Output.Folder, in the order of its jobs.
func (f *Files) Folders() []string { return f.folders.list() }

// Release lets other launches have the files. It does not wait for a Write that has blocked.
func (f *Files) Release() { f.locks.release() }

// Close closes all files, which stay this launch's. A network file system may report a full disk only now.
func (f *Files) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.closeOldest(0)
}

// Expand fills in a pattern of job.Output for a chunk. An unknown % sequence stays as it is.
func Expand(pattern string, chunk link.Chunk, host string, at time.Time) string {
	var text strings.Builder
	for {
		before, after, found := strings.Cut(pattern, "%")
		if text.WriteString(before); !found {
			return text.String()
		}
		code := after[:min(1, len(after))]
		switch pattern = after[len(code):]; code {
		case "r":
			text.WriteString(strconv.Itoa(chunk.Proc.Rank))
		case "2", "3", "4", "5", "6", "7", "8":
			width, _ := strconv.Atoi(code)
			if strings.HasPrefix(pattern, "%r") {
				text.WriteString(strings.Repeat("0", max(width-len(strconv.Itoa(chunk.Proc.Rank)), 0)))
			} else {
				text.WriteString("%" + code)
			}
		case "j":
			text.WriteString(strconv.Itoa(int(chunk.Proc.Job)))
		case "g": // Hydra counts jobs from 0
			text.WriteString(strconv.Itoa(int(chunk.Proc.Job - job.First)))
		case "P": // Hydra's %p is the number of its proxy
			text.WriteString(strconv.Itoa(chunk.PID))
		case "h":
			text.WriteString(host)
		case "s":
			text.WriteString(chunk.Stream.String())
		case "t":
			text.WriteString(at.Format("2006-01-02T15:04:05.000"))
		case "%":
			text.WriteByte('%')
		default:
			text.WriteString("%" + code)
		}
	}
}
