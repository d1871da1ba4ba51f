package agent

import (
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"tutti/internal/agent/ranks"
	"tutti/internal/agent/takeover"
	"tutti/internal/job"
	"tutti/internal/tree"
	"tutti/internal/tree/link"
	"tutti/internal/tree/output"
	"tutti/internal/tree/wire"
)

// maxLogs bounds the PMIx log messages that wait for a blocked stderr. Later ones are dropped.
const maxLogs = 1024

// streams moves the ranks' output up the parent's link, with that of the agents below.
type streams struct {
	parent   *wire.Link
	orphaned <-chan struct{}
	node     int
	// takeover, once set, gets the output that a killed launcher cannot.
	takeover atomic.Pointer[takeover.Node]

	// relayed holds the output from below. A chunk keeps its credit until it is sent, so these never fill.
	relayed [job.Streams]chan relayed
	relays  sync.WaitGroup

	pumping sync.WaitGroup
	mu      sync.Mutex
	pumps   map[streamKey]*pump
	logs    chan logEntry // nil once finished
}

type relayed struct {
	chunk   link.Chunk
	release func()
}

type streamKey struct {
	proc   job.Proc
	stream job.Stream
}

// pump is a rank's stdout or stderr on its way to the launcher.
type pump struct {
	*output.Pump
	written chan struct{}
}

type logEntry struct {
	from   job.Proc
	stream job.Stream
	text   string
	reply  func()
}

func newStreams(parent *wire.Link, orphaned <-chan struct{}) *streams {
	return &streams{parent: parent, orphaned: orphaned, pumps: map[streamKey]*pump{}}
}

// begin takes this node's number, and how many children it has.
func (s *streams) begin(node, children int) {
	logs := make(chan logEntry, maxLogs)
	s.node, s.logs = node, logs
	s.pumping.Go(func() { s.forwardLogs(logs) })

	for stream := range job.Streams {
		queue := make(chan relayed, children*tree.Window(children))
		s.relayed[stream] = queue
		s.relays.Go(func() {
			for item := range queue {
				err := s.parent.SendChunk(item.chunk)
				if err != nil && !item.chunk.Open { // The node of an open line still waits for it, and writes it itself.
					s.takeover.Load().Write(item.chunk)
				}
				item.release()
			}
		})
	}
}

func (s *streams) relay(chunk link.Chunk, release func()) {
	s.relayed[chunk.Stream] <- relayed{chunk, release}
}

// finishRelay returns when all from below is sent. The children must be gone.
func (s *streams) finishRelay() {
	for _, queue := range s.relayed {
		close(queue)
	}
	s.relays.Wait()
}

func (s *streams) pump(proc job.Proc, pid int, stream job.Stream, file *os.File, listener ranks.Listener) {
	key, p := streamKey{proc, stream}, &pump{written: make(chan struct{}, 1)}
	p.Pump = output.NewPump(file, proc, stream, func(chunk link.Chunk) error {
		if listener != nil {
			listener.Hear(chunk.Data)
		}
		chunk.PID = pid
		s.send(chunk, p.written)
		return nil
	})

	s.mu.Lock()
	defer s.mu.Unlock()
	s.pumps[key] = p
	s.pumping.Go(func() {
		p.Run()
		if listener != nil {
			listener.End()
		}

		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.pumps, key)
	})
}

// send returns for a part of a line only when that has been written. With neither a parent nor a takeover it discards
// the output, so that a rank that is writing its checkpoint gets no SIGPIPE.
func (s *streams) send(chunk link.Chunk, written <-chan struct{}) {
	chunk.Node = s.node
	successor := s.takeover.Load()
	successor.Hold()
	if !s.sendUp(chunk, written) {
		successor.Write(chunk)
	}
}

func (s *streams) sendUp(chunk link.Chunk, written <-chan struct{}) (sent bool) {
	if chunk.Continues {
		s.parent.Send(&wire.Message{Continuation: &chunk})
	} else {
		err := s.parent.SendChunk(chunk)
		if err != nil || !chunk.Open {
			return err == nil
		}
	}

	select {
	case <-written:
		return true
	case <-s.orphaned:
		return false
	}
}

func (s *streams) written(proc job.Proc, stream job.Stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.pumps[streamKey{proc, stream}]; p != nil {
		select {
		case p.written <- struct{}{}:
		default:
		}
	}
}

func (s *streams) log(entry logEntry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case s.logs <- entry:
	default:
		entry.reply()
	}
}

func (s *streams) forwardLogs(logs <-chan logEntry) {
	for entry := range logs {
		text := strings.TrimSuffix(entry.text, "\n") + "\n"
		for part := range slices.Chunk([]byte(text), link.MaxChunk) {
			_ = s.parent.SendChunk(link.Chunk{Proc: entry.from, Node: s.node, Stream: entry.stream, Data: part})
		}
		entry.reply()
	}
}

// finish returns when this node's own output is sent, with what stray processes add to it within linger.
func (s *streams) finish(linger time.Duration) {
	s.mu.Lock()
	for _, p := range s.pumps {
		p.Finish(linger)
	}
	close(s.logs)
	s.logs = nil
	s.mu.Unlock()

	s.pumping.Wait()
}
