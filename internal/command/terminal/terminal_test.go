package terminal

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/test/testenv"
)

const asLauncher = "as-launcher"

// TestMain also plays a launcher, which says whether it would share its process group with rank 0.
func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] != asLauncher {
		m.Run()
		return
	}
	if Group() == os.Getpid() {
		_, _ = os.Stdout.WriteString("shared")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pipe(t *testing.T) (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _ = errors.Join(reader.Close(), writer.Close()) })
	return reader, writer
}

func pseudoTerminal(t *testing.T) *os.File {
	channel, err := proc.TerminalFrom(24, 132)
	testenv.Need(t, err == nil, "a pseudo-terminal")
	file := os.NewFile(channel.Theirs, "terminal")
	t.Cleanup(func() { _ = errors.Join(file.Close(), channel.Ours.Close()) })
	return file
}

func TestOnlyATerminalHasASize(t *testing.T) {
	columns, rows, isTerminal := Size(pseudoTerminal(t))
	if columns != 132 || rows != 24 || !isTerminal {
		t.Errorf("got %d, %d, %v", columns, rows, isTerminal)
	}

	_, writer := pipe(t)
	columns, _, isTerminal = Size(writer)
	if columns != 0 || isTerminal {
		t.Errorf("a pipe gave %d, %v", columns, isTerminal)
	}
}

func TestAStreamWritesAllToANonBlockingPipe(t *testing.T) {
	channel, err := proc.PipeTo()
	must(t, err)
	reader := os.NewFile(channel.Theirs, "reader")
	defer reader.Close()
	read := make(chan []byte)
	go func() {
		data, _ := io.ReadAll(reader)
		read <- data
	}()

	data := bytes.Repeat([]byte("0123456"), 1<<18)
	n, err := Stream{channel.Ours}.Write(data)
	_ = channel.Ours.Close()
	got := <-read
	if n != len(data) || err != nil || !bytes.Equal(got, data) {
		t.Errorf("wrote %d and read %d of %d bytes: %v", n, len(got), len(data), err)
	}
}

func TestAClosedPipeIsAnError(t *testing.T) {
	reader, writer := pipe(t)
	must(t, reader.Close())

	n, err := Stream{writer}.Write([]byte("x"))
	if n != 0 || !errors.Is(err, syscall.EPIPE) {
		t.Errorf("got %d, %v", n, err)
	}
}

func TestTwoDescriptorsOfOnePipeAreTogether(t *testing.T) {
	reader, writer := pipe(t)
	_, other := pipe(t)
	if !Together(reader, writer) || Together(writer, other) {
		t.Errorf("got %v and %v", Together(reader, writer), Together(writer, other))
	}
}

func TestSignalsForTheRanksAreCaught(t *testing.T) {
	signals, release := Listen(syscall.SIGWINCH)
	defer release()

	for _, sent := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGXCPU, syscall.SIGWINCH} {
		must(t, syscall.Kill(os.Getpid(), sent))
		got := <-signals
		if got != sent {
			t.Errorf("got %v, want %v", got, sent)
		}
	}
}

func TestAGroupIsSharedOnlyOnTheControllingTerminal(t *testing.T) {
	for controlling, want := range map[bool]string{true: "shared", false: ""} {
		launcher := exec.Command(reexec.Self().Path, asLauncher)
		launcher.Stdin = pseudoTerminal(t)
		launcher.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: controlling}

		got, err := launcher.Output()
		if err != nil || string(got) != want {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}
