package agent

import (
	"os"
	"slices"
	"strings"

	"tutti/internal/job"
	lnk "tutti/internal/link"
	"tutti/internal/output"
	"tutti/internal/wire"
)

// maxLogs bounds the PMIx log messages that wait for a blocked stderr. Later ones are dropped.
const maxLogs = 1024

type streamKey struct {
	proc   job.Proc
	stream job.Stream
}

// stream is a rank's stdout or stderr on its way to the launcher.
type stream struct {
	pump    *output.Pump
	written chan struct{}
}

func (a *agent) pump(proc job.Proc, which job.Stream, file *os.File) {
	key, s := streamKey{proc, which}, &stream{written: make(chan struct{}, 1)}
	s.pump = output.NewPump(file, proc, which, func(chunk job.Chunk) error { return a.sendChunk(chunk, s.written) })
	a.streams[key] = s
	a.pumps.Go(func() {
		s.pump.Run()
		a.post(func() { delete(a.streams, key) })
	})
}

func (a *agent) sendChunk(chunk job.Chunk, written <-chan struct{}) error {
	if chunk.Continues {
		a.parent.Send(&wire.Message{Continuation: &chunk})
	} else if err := a.parent.SendChunk(chunk); err != nil || !chunk.Open {
		return err
	}
	select {
	case <-written:
		return nil
	case <-a.orphaned:
		return lnk.ErrClosed
	}
}

func (a *agent) written(w *wire.Written) {
	if s := a.streams[streamKey{w.Proc, w.Stream}]; s != nil {
		select {
		case s.written <- struct{}{}:
		default:
		}
	}
}

type logEntry struct {
	from   job.Proc
	stream job.Stream
	text   string
	reply  func()
}

func (a *agent) log(entry logEntry) {
	if a.logs != nil {
		select {
		case a.logs <- entry:
			return
		default:
		}
	}
	entry.reply()
}

func (a *agent) forwardLogs(logs <-chan logEntry) {
	for entry := range logs {
		text := strings.TrimSuffix(entry.text, "\n") + "\n"
		for part := range slices.Chunk([]byte(text), lnk.MaxChunk) {
			_ = a.parent.SendChunk(job.Chunk{Proc: entry.from, Stream: entry.stream, Data: part})
		}
		entry.reply()
	}
}
