package link

import (
	"bytes"
	"errors"
	"io"
	"net"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/wire"
)

// end is a link whose arrivals can be received from channels.
type end struct {
	*Link
	messages chan *wire.Message
	chunks   chan job.Chunk
	closed   chan error
}

func open(conn io.ReadWriteCloser, options Options) *end {
	e := &end{New(conn, options), make(chan *wire.Message, 100), make(chan job.Chunk, 100), make(chan error, 1)}
	e.Start(Handler{
		Message: func(m *wire.Message) { e.messages <- m },
		Chunk:   func(c job.Chunk) { e.chunks <- c },
		Closed:  func(err error) { e.closed <- err },
	})
	return e
}

func pair(options Options) (a, b *end) {
	left, right := net.Pipe()
	return open(left, options), open(right, options)
}

func TestBytesAndChunksArriveUnchanged(t *testing.T) {
	a, b := pair(Options{Window: 1})
	defer a.Close()
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.Byte(), 1, 100).Draw(t, "data")
		sent := &wire.Message{Launch: &wire.Launch{Spec: job.Spec{Env: job.Env{string(data)}}}}
		if a.Send(sent); !reflect.DeepEqual(<-b.messages, sent) {
			t.Fatal("the message changed")
		}
		chunk := job.Chunk{
			Proc: job.Proc{Job: job.ID(rapid.Uint32().Draw(t, "job")), Rank: rapid.IntRange(-1, job.MaxRanks).Draw(t, "rank")}, Stream: job.Stderr,
			Open: rapid.Bool().Draw(t, "open"), Continues: rapid.Bool().Draw(t, "continues"), Stale: rapid.Bool().Draw(t, "stale"), Data: data,
		}
		if err := a.SendChunk(chunk); err != nil || !reflect.DeepEqual(<-b.chunks, chunk) {
			t.Fatal("the chunk changed", err)
		}
		b.Release(chunk)
	})
}

func TestLongLists(t *testing.T) {
	a, b := pair(Options{Window: 1})
	defer a.Close()
	if a.Send(&wire.Message{Events: make([]job.Event, 200_000)}); len((<-b.messages).Events) != 200_000 {
		t.Error("events were lost")
	}
}

func TestBlockedStreamHoldsUpNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := pair(Options{Window: 2})
		ended := make(chan error)
		go func() {
			var err error
			for err == nil {
				err = a.SendChunk(job.Chunk{Stream: job.Stdout})
			}
			ended <- err
		}()
		if synctest.Wait(); len(b.chunks) != 2 {
			t.Errorf("%d chunks arrived in a window of 2", len(b.chunks))
		}
		a.Send(&wire.Message{Bye: true})
		if err := a.SendChunk(job.Chunk{Stream: job.Stderr}); err != nil || !(<-b.messages).Bye {
			t.Error("control or stderr did not get through", err)
		}
		b.Release(job.Chunk{Stream: job.Stdout})
		if synctest.Wait(); len(b.chunks) != 4 {
			t.Errorf("%d chunks arrived, want 4", len(b.chunks))
		}
		if b.Close(); <-ended == nil || !errors.Is(<-b.closed, ErrClosed) {
			t.Error("closing did not end the wait")
		}
	})
}

// script is a peer that sends fixed bytes and ignores what it gets.
type script struct{ io.Reader }

func (script) Write(p []byte) (int, error) { return len(p), nil }
func (script) Close() error                { return nil }

func endOf(data ...[]byte) error {
	var reason error
	l := New(script{bytes.NewReader(bytes.Join(data, nil))}, Options{Window: 1})
	l.Start(Handler{Message: func(*wire.Message) {}, Chunk: func(job.Chunk) {}, Closed: func(err error) { reason = err }})
	l.Wait()
	return reason
}

var goodHello = frameOf(kindHello, append([]byte{1}, protocol...))

func TestBadPeers(t *testing.T) {
	chunk := appendChunk(nil, job.Chunk{Stream: job.Stdout})
	for want, err := range map[string]error{
		"another version":      endOf(frameOf(kindHello, []byte("\x01tutti link 0"))),
		"not a frame":          endOf([]byte("Welcome to the cluster\n")),
		"more than its credit": endOf(goodHello, chunk, chunk),
		"EOF":                  endOf(goodHello, appendHeader(nil, kindMessage, maxFrame)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzFrames(f *testing.F) {
	message, _ := encodeMessage(&wire.Message{Launch: &wire.Launch{Layout: job.LayoutOf([]int{0, 1})}})
	f.Add(appendChunk(message, job.Chunk{}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if endOf(goodHello, data) == nil {
			t.Fatal("the link ended without a reason")
		}
	})
}

// mute is a connection whose writes can be made to vanish.
type mute struct {
	net.Conn
	cut *atomic.Bool
}

func (m mute) Write(p []byte) (int, error) {
	if m.cut.Load() {
		return len(p), nil
	}
	return m.Conn.Write(p)
}

func TestSilenceIsNoticedUnlessAnnounced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		left, right := net.Pipe()
		var cut atomic.Bool
		a, b := open(mute{left, &cut}, Options{Window: 1}), open(right, Options{Window: 1})
		a.Watch(time.Minute)
		b.Watch(time.Minute)
		time.Sleep(time.Hour)

		a.Pause()
		a.Flush()
		cut.Store(true)
		time.Sleep(time.Hour)
		cut.Store(false)
		a.Resume()
		if a.Flush(); len(b.closed) > 0 {
			t.Fatal(<-b.closed)
		}

		cut.Store(true)
		start := time.Now()
		if err := <-b.closed; !errors.Is(err, ErrSilent) || time.Since(start) > time.Minute || time.Since(start) < time.Minute/2 {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		a.Wait()
	})
}

func TestCreditReturnsInBatchesAndBuffersStayApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const window, total = 8, 100
		a, b := pair(Options{Window: window})
		defer a.Close()
		filled := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, MaxChunk-i) }
		go func() {
			for i := range total {
				_ = a.SendChunk(job.Chunk{Stream: job.Stdout, Data: filled(i)})
			}
		}()
		for i := range total {
			if synctest.Wait(); len(b.chunks) > window || len(b.chunks) <= min(window/2, total-i-1) {
				t.Fatalf("%d chunks wait after %d were released", len(b.chunks), i)
			}
			chunk := <-b.chunks
			if !bytes.Equal(chunk.Data, filled(i)) {
				t.Fatalf("chunk %d was overwritten", i)
			}
			b.Release(chunk)
		}
	})
}

func TestRelayPassesReportsUnreadAndInOrder(t *testing.T) {
	leaf, below := pair(Options{Window: 1, Relay: true})
	above, root := pair(Options{Window: 1})
	defer leaf.Close()
	defer root.Close()
	for _, sent := range []*wire.Message{{Events: []job.Event{{PID: 7}}}, {Bye: true}, {Ready: &wire.Ready{Node: 3, Topology: "\xff"}}} {
		leaf.Send(sent)
		passing := <-below.messages
		if above.Send(passing); passing.Events != nil || passing.Ready != nil || passing.Bye != sent.Bye || !reflect.DeepEqual(<-root.messages, sent) {
			t.Errorf("%+v passed as %+v, or arrived changed", sent, passing)
		}
	}
}
