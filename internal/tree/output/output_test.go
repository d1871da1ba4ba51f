package output

import (
	"bytes"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/tree/link"
)

func part(rank int, text string, stale bool) link.Chunk {
	return link.Chunk{
		Proc: job.Proc{Job: job.First, Rank: rank}, Stream: job.Stdout, Data: []byte(text),
		Open: !strings.HasSuffix(text, "\n"), Stale: stale,
	}
}

func TestOthersWaitForAnOpenLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen bytes.Buffer
		var mu sync.Mutex
		m := NewMerger(Sink{Write: func(c link.Chunk) error {
			mu.Lock()
			defer mu.Unlock()
			screen.Write(c.Data)
			return nil
		}})
		defer m.Discard()
		expect := func(after time.Duration, want string) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			mu.Lock()
			defer mu.Unlock()
			if screen.String() != want {
				t.Fatalf("got %q, want %q", screen.String(), want)
			}
			screen.Reset()
		}
		m.Put(part(0, "10%", false), func() {})
		m.Put(part(1, "one\n", false), func() {})
		expect(Patience/2, "10%")
		m.Put(part(0, " done\n", false), func() {})
		expect(0, " done\none\n")

		m.Put(part(0, "name?", true), func() {})
		m.Put(part(1, "two\n", false), func() {})
		expect(Patience-1, "name?")
		expect(1, "two\n")

		// A line that is merely long is waited for, until its rank is lost.
		m.Put(part(0, "long", false), func() {})
		m.Say("verdict\n")
		expect(time.Hour, "long")
		m.Abandon(func(c link.Chunk) bool { return c.Proc.Rank == 0 })
		expect(0, "\nverdict\n")
	})
}

// pumpInto starts a pump from a new pipe, whose writing end it returns.
func pumpInto(t rapid.TB, send func(link.Chunk) error, pumps *sync.WaitGroup) (*os.File, *Pump) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	pump := NewPump(r, job.Proc{Job: job.First}, job.Stdout, send)
	pumps.Go(pump.Run)
	return w, pump
}

func TestPumpLosesNothingAndMarksEveryCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var got, want []byte
		var pumps sync.WaitGroup
		open, consistent := false, true
		w, _ := pumpInto(t, func(c link.Chunk) error {
			midLine := len(got) > 0 && got[len(got)-1] != '\n'
			consistent = consistent && c.Continues == open && open == midLine && len(c.Data) <= bufferSize
			got, open = append(got, c.Data...), c.Open
			return nil
		}, &pumps)
		for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 0, 1, 100, stdioBlock - 1, bufferSize, 3 * bufferSize}), 0, 12).Draw(t, "writes") {
			piece := bytes.Repeat([]byte{byte('a' + len(want)%26)}, size)
			if size == 0 {
				piece = []byte("\n")
			}
			want = append(want, piece...)
			_, _ = w.Write(piece)
		}
		_ = w.Close()
		if pumps.Wait(); !bytes.Equal(got, want) || open || !consistent {
			t.Fatalf("got %d bytes of %d; open %v, consistent %v", len(got), len(want), open, consistent)
		}
	})
}

func TestLineCutByStdioIsNotAPrompt(t *testing.T) {
	var pumps sync.WaitGroup
	chunks := make(chan link.Chunk, 10)
	w, _ := pumpInto(t, func(c link.Chunk) error { c.Data = bytes.Clone(c.Data); chunks <- c; return nil }, &pumps)
	_, _ = w.WriteString(strings.Repeat("a", stdioBlock-4) + "\ncut")
	<-chunks
	time.Sleep(5 * promptDelay) // the rank computes
	_, _ = w.WriteString(" line\nprompt")
	if c := <-chunks; string(c.Data) != "cut line\n" {
		t.Errorf("got %q", c.Data)
	}
	if c := <-chunks; string(c.Data) != "prompt" || !c.Open {
		t.Errorf("got %+v", c)
	}
	_ = w.Close()
	pumps.Wait()
}

func TestFinishEndsAStreamThatIsHeldOpen(t *testing.T) {
	var pumps sync.WaitGroup
	var got []byte
	w, pump := pumpInto(t, func(c link.Chunk) error { got = append(got, c.Data...); return nil }, &pumps)
	defer w.Close()
	_, _ = w.WriteString("last\nwords")
	pump.Finish(0)
	if pumps.Wait(); string(got) != "last\nwords" {
		t.Errorf("got %q", got)
	}
}

func TestOnlySomeBusyPipesAreWidened(t *testing.T) {
	var streams [maxWidePipes + 2]bulk
	for i := range streams {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		raw, _ := r.SyscallConn()
		streams[i].busy(raw, min(i, 1)*bulkBytes)
		if size, _ := unix.FcntlInt(w.Fd(), unix.F_GETPIPE_SZ, 0); size == widePipe != (i >= 1 && i <= maxWidePipes) {
			t.Errorf("pipe %d holds %d bytes", i, size)
		}
		t.Cleanup(func() {
			streams[i].close()
			_, _ = r.Close(), w.Close()
		})
	}
}

func TestBulkStreamReturnsToNormal(t *testing.T) {
	var pumps sync.WaitGroup
	var got []byte
	prompted := make(chan struct{})
	w, pump := pumpInto(t, func(c link.Chunk) error {
		if got = append(got, c.Data...); c.Open && !c.Continues && string(c.Data) == "more?" {
			close(prompted)
		}
		return nil
	}, &pumps)
	defer w.Close()
	want := strings.Repeat("1234567890\n", 8*bulkBytes/11) + "more?"
	_, _ = w.WriteString(want)
	<-prompted
	pump.Finish(0)
	if pumps.Wait(); string(got) != want {
		t.Errorf("got %d bytes of %d", len(got), len(want))
	}
}

func TestFinishEndsABulkStream(t *testing.T) {
	var pumps sync.WaitGroup
	var sent atomic.Int64
	w, pump := pumpInto(t, func(c link.Chunk) error { sent.Add(int64(len(c.Data))); return nil }, &pumps)
	defer w.Close()
	finish := sync.OnceFunc(func() { pump.Finish(0) })
	lines := bytes.Repeat([]byte("y\n"), stdioBlock)
	// The writes end only when the pump has closed every copy of its descriptor.
	for err := error(nil); err == nil; _, err = w.Write(lines) {
		if sent.Load() > 8*bulkBytes {
			finish()
		}
	}
	pumps.Wait()
}
