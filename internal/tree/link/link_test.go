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
)

// end is a link whose arrivals can be received from channels.
type end struct {
	*Link
	messages chan []byte
	chunks   chan Chunk
	closed   chan error
}

func open(conn io.ReadWriteCloser, options Options) *end {
	e := &end{New(conn, options), make(chan []byte, 100), make(chan Chunk, 100), make(chan error, 1)}
	e.Start(Handler{
		Message: func(_ Class, body []byte) error {
			e.messages <- body
			return nil
		},
		Chunk:  func(c Chunk) { e.chunks <- c },
		Closed: func(err error) { e.closed <- err },
	})
	return e
}

func message(class Class, body []byte) Message {
	m, _ := NewMessage(class, body)
	return m
}

func pair(options Options) (a, b *end) {
	left, right := net.Pipe()
	return open(left, options), open(right, options)
}

func TestMessagesAndChunksArriveUnchanged(t *testing.T) {
	a, b := pair(Options{Window: 1})
	defer a.Close()
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.Byte(), 1, 100).Draw(t, "data")
		size := rapid.SampledFrom([]int{1, MaxChunk, MaxChunk + 1, 2 * MaxChunk, 20*MaxChunk + 7}).Draw(t, "size")
		body := bytes.Repeat(data, size/len(data)+1)[:size]
		a.Send(message(rapid.SampledFrom([]Class{Control, Report, Bulky}).Draw(t, "class"), body))
		if !bytes.Equal(<-b.messages, body) {
			t.Fatal("the message changed")
		}

		flag := func(name string) bool { return rapid.Bool().Draw(t, name) }
		chunk := Chunk{
			Proc: job.Proc{
				Job: job.ID(rapid.Uint32().Draw(t, "job")), Rank: rapid.IntRange(-1, job.MaxRanks).Draw(t, "rank"),
			},
			Node: rapid.IntRange(0, 1<<20).Draw(t, "node"), Stream: job.Stderr,
			Open: flag("open"), Continues: flag("continues"), Stale: flag("stale"), Data: data,
		}
		err := a.SendChunk(chunk)
		if err != nil || !reflect.DeepEqual(<-b.chunks, chunk) {
			t.Fatal("the chunk changed", err)
		}
		b.Release(chunk)
	})
}

func TestBlockedStreamHoldsUpNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := pair(Options{Window: 2})
		ended := make(chan error)
		go func() {
			var err error
			for err == nil {
				err = a.SendChunk(Chunk{Stream: job.Stdout})
			}
			ended <- err
		}()
		synctest.Wait()
		if len(b.chunks) != 2 {
			t.Errorf("%d chunks arrived in a window of 2", len(b.chunks))
		}
		a.Send(message(Control, []byte("bye")))
		err := a.SendChunk(Chunk{Stream: job.Stderr})
		if err != nil || string(<-b.messages) != "bye" {
			t.Error("control or stderr did not get through", err)
		}
		b.Release(Chunk{Stream: job.Stdout})
		synctest.Wait()
		if len(b.chunks) != 4 {
			t.Errorf("%d chunks arrived, want 4", len(b.chunks))
		}
		b.Close()
		if <-ended == nil || !errors.Is(<-b.closed, ErrClosed) {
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
	l.Start(Handler{
		Message: func(Class, []byte) error { return nil },
		Chunk:   func(Chunk) {},
		Closed:  func(err error) { reason = err },
	})
	l.Wait()
	return reason
}

var goodHello = frameOf(kindHello, append([]byte{1}, protocol...))

func TestBadPeers(t *testing.T) {
	chunk := appendChunk(nil, Chunk{Stream: job.Stdout})
	for want, err := range map[string]error{
		"another version":      endOf(frameOf(kindHello, []byte("\x01tutti link 0"))),
		"not a frame":          endOf([]byte("Welcome to the cluster\n")),
		"more than its credit": endOf(goodHello, chunk, chunk),
		"EOF":                  endOf(goodHello, appendHeader(nil, kindMessage, MaxMessage)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(appendChunk(frameOf(kindPiece, []byte("\x00\x00\x00\x04body")), Chunk{}))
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
		a.KeepAlive(time.Minute)
		b.Watch(time.Minute)
		time.Sleep(time.Hour)

		a.Pause()
		a.Flush()
		cut.Store(true)
		time.Sleep(time.Hour)
		cut.Store(false)
		a.Resume()
		a.Flush()
		if len(b.closed) > 0 {
			t.Fatal(<-b.closed)
		}

		cut.Store(true)
		start := time.Now()
		err := <-b.closed
		if !errors.Is(err, ErrSilent) || time.Since(start) > time.Minute || time.Since(start) < time.Minute/2 {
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
				_ = a.SendChunk(Chunk{Stream: job.Stdout, Data: filled(i)})
			}
		}()
		for i := range total {
			synctest.Wait()
			if len(b.chunks) > window || len(b.chunks) <= min(window/2, total-i-1) {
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
