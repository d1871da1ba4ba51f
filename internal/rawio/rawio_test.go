package rawio

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"syscall"
	"testing"
)

func pipe(t *testing.T) (from, to *Stream) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return New(r), New(w)
}

func TestMoreThanThePipeHoldsArrivesWhole(t *testing.T) {
	from, to := pipe(t)
	sent := make([]byte, 3<<20+1)
	_, _ = rand.Read(sent)
	go func() {
		if n, err := to.Write(sent); n != len(sent) || err != nil {
			t.Errorf("wrote %d bytes: %v", n, err)
		}
		_ = to.Close()
	}()
	if got, err := io.ReadAll(from); !bytes.Equal(got, sent) || err != nil {
		t.Errorf("read %d bytes: %v", len(got), err)
	}
}

func TestEveryWaitEnds(t *testing.T) {
	from, to := pipe(t)
	go from.Close()
	if _, err := from.Read(make([]byte, 1)); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("a read of a closed pipe gave %v", err)
	}
	if _, err := to.Write(make([]byte, 1<<20)); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("a write with no reader gave %v", err)
	}
}
