package tunnel

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"tutti/internal/tree/wire"
)

// dig returns the outer ends of a tunnel, and counts the bytes that its link has carried.
func dig(t *testing.T) (near, far net.Conn, carried *atomic.Int64) {
	carried = new(atomic.Int64)
	var ends [2]*End
	var link sync.Mutex
	var carrying sync.WaitGroup
	for i := range ends {
		ends[i] = New(func(m wire.Tunnel) {
			link.Lock()
			defer link.Unlock()
			carried.Add(int64(len(m.Data)))
			ends[1-i].Receive(&m)
		})
	}

	near, inner := net.Pipe()
	far, other := net.Pipe()
	carrying.Go(func() { ends[0].Carry(inner) })
	carrying.Go(func() { ends[1].Carry(other) })
	t.Cleanup(func() {
		ends[0].Cut()
		ends[1].Cut()
		carrying.Wait()
	})
	return near, far, carried
}

func TestAReaderThatStopsHoldsAWindowAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far, carried := dig(t)
		sent := bytes.Repeat([]byte("0123456"), 1<<20)
		go func() {
			_, _ = near.Write(sent)
			_ = near.Close()
		}()

		synctest.Wait()
		if carried.Load() != window*pieceSize {
			t.Errorf("%d bytes were sent to one who does not read", carried.Load())
		}
		got, err := io.ReadAll(far)
		if err != nil || !bytes.Equal(got, sent) {
			t.Errorf("got %d of %d bytes, %v", len(got), len(sent), err)
		}
	})
}

func TestAPeerThatExceedsItsCreditIsCutOff(t *testing.T) {
	closed := false
	end := New(func(m wire.Tunnel) { closed = closed || m.Close })
	for range window + 1 {
		end.Receive(&wire.Tunnel{Data: []byte("x")})
	}

	_, inner := net.Pipe()
	end.Carry(inner)
	if !closed {
		t.Error("the other end was not told")
	}
}
