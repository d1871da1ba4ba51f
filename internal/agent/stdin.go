package agent

import (
	"context"
	"slices"
	"sync"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/input"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// stdin is the launcher's, on its way to this node's ranks and to the agents below.
type stdin struct {
	parent *wire.Link
	chunks chan link.Chunk

	// feeder is nil until some rank here or below reads, and shared means that all ranks do.
	feeder *input.Feeder
	shared bool
	// pipes are those through which ranks have got it.
	pipes   []proc.Pipe
	feeding sync.WaitGroup
	stop    context.CancelFunc
}

func newStdin(parent *wire.Link) *stdin {
	return &stdin{parent: parent, chunks: make(chan link.Chunk, stdinWindow), stop: func() {}}
}

// receive runs on the link's goroutine. The link's credit keeps it from blocking.
func (s *stdin) receive(chunk link.Chunk) {
	if chunk.Stream == job.Stdin {
		s.chunks <- chunk
	}
}

// feed takes no more once the only reader has stopped reading. Other nodes' readers must not be held up so.
func (s *stdin) feed(readers []input.Reader, below []*wire.Link, shared bool) {
	for _, reader := range readers {
		file, _ := reader.Pipe.Stat()
		if pipe, is := proc.PipeOf(file); is {
			s.pipes = append(s.pipes, pipe)
		}
	}

	pass := func(chunk link.Chunk) bool {
		below = slices.DeleteFunc(below, func(l *wire.Link) bool { return l.SendChunk(chunk) != nil })
		return shared || len(below) > 0
	}
	s.shared = shared
	s.feeder = &input.Feeder{
		Readers: readers, Chunks: s.chunks, Pass: pass, Release: s.parent.Release,
		Report: func(bytes int64) { s.parent.Send(&wire.Message{StdinTaken: bytes}) },
	}

	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.feeding.Go(func() { s.feeder.Run(ctx) })
}

// finish returns when the launcher has been told how much the ranks have read. The agents below must be gone.
func (s *stdin) finish() {
	s.stop()
	s.feeding.Wait()
}

// markBlocker notes the rank, if any, that keeps the others from their input.
func (s *stdin) markBlocker(ranks []wire.RankFindings) {
	if !s.shared {
		return
	}
	blocker, found := s.feeder.Blocker()
	for i := range ranks {
		ranks[i].HoldsStdin = found && ranks[i].Proc == blocker
	}
}
