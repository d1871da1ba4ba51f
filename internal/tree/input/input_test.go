package input

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"tutti/internal/sys/proc"
	"tutti/internal/tree/link"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stdinOf returns a file, a pipe or a socket that holds some data.
func stdinOf(t *testing.T, kind string, data []byte) *os.File {
	t.Helper()
	var ends [2]int
	var err error
	switch kind {
	case "file":
		path := filepath.Join(t.TempDir(), "input")
		must(t, os.WriteFile(path, data, 0o600))
		file, err := os.Open(path)
		must(t, err)
		return file
	case "pipe":
		err = syscall.Pipe(ends[:])
	case "socket":
		ends, err = syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	}
	must(t, err)

	go func() {
		writer := os.NewFile(uintptr(ends[1]), kind)
		defer writer.Close()
		_, _ = writer.Write(data)
	}()
	return os.NewFile(uintptr(ends[0]), kind)
}

// attempt joins a source to a feeder, and returns what each rank has read when it was to read some bytes.
func attempt(t *testing.T, source *Source, wanted ...int) [][]byte {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	chunks := make(chan link.Chunk, 8)
	feeder := &Feeder{
		Chunks: chunks, Pass: func(link.Chunk) bool { return false }, Release: func(link.Chunk) {}, Report: source.Taken,
	}

	var ranks, carriers sync.WaitGroup
	got := make([][]byte, len(wanted))
	for rank, size := range wanted {
		pipe, err := proc.PipeTo()
		must(t, err)
		feeder.Readers = append(feeder.Readers, Reader{Pipe: pipe.Ours})
		ranks.Go(func() {
			stdin := os.NewFile(pipe.Theirs, "stdin")
			defer stdin.Close()
			got[rank], _ = io.ReadAll(io.LimitReader(stdin, int64(size)))
		})
	}

	carriers.Go(func() { feeder.Run(ctx) })
	carriers.Go(func() {
		err := source.Send(ctx, 64<<10, func(data []byte) bool {
			select {
			case chunks <- link.Chunk{Data: slices.Clone(data)}:
			case <-ctx.Done():
			}
			return ctx.Err() == nil
		})
		if err != nil {
			t.Error(err)
		}
	})

	ranks.Wait()
	cancel()
	carriers.Wait()
	source.Settle()
	return got
}

func TestEachAttemptGetsTheSameInputAndTheRestIsLeft(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		kind := []string{"file", "pipe", "socket"}[seed%3]
		data := make([]byte, random.IntN(1<<random.IntN(23)))
		_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(data)
		stdin := stdinOf(t, kind, data)
		source := Open(stdin, true)

		consumed := 0
		for round := range 1 + random.IntN(3) {
			if round > 0 {
				source.Rewind()
			}
			if kind == "file" {
				consumed = 0
			}

			wanted := make([]int, 1+random.IntN(2))
			for rank := range wanted {
				wanted[rank] = random.IntN(2 + 5*len(data)/4)
			}
			for rank, got := range attempt(t, source, wanted...) {
				want := data[:min(wanted[rank], len(data))]
				if !bytes.Equal(got, want) {
					t.Fatalf("seed %d, a %s: rank %d read %d bytes, want the first %d", seed, kind, rank, len(got), len(want))
				}
				consumed = max(consumed, len(want))
			}
		}

		rest, err := io.ReadAll(stdin)
		must(t, err)
		if !bytes.Equal(rest, data[consumed:]) {
			t.Errorf("seed %d, a %s: %d bytes are left, want the last %d", seed, kind, len(rest), len(data)-consumed)
		}
		must(t, stdin.Close())
	}
}

func TestOnlyAPipeHasALimitForRestarts(t *testing.T) {
	data := make([]byte, MaxReplay+3*window)
	for _, c := range []struct {
		kind string
		read int
		want bool
	}{{"pipe", MaxReplay, true}, {"pipe", MaxReplay + 1, false}, {"pipe", len(data), false}, {"file", len(data), true}} {
		stdin := stdinOf(t, c.kind, data)
		source := Open(stdin, true)
		attempt(t, source, c.read)
		if got := source.PromiseReplay(); got != c.want {
			t.Errorf("%d bytes of a %s: got %v, want %v", c.read, c.kind, got, c.want)
		}
		must(t, stdin.Close())
	}
}
