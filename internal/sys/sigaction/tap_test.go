package sigaction

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// shell is another process, which sends the signals that it is told.
type shell struct {
	*exec.Cmd
	stdin io.Writer
}

func newShell(t *testing.T) shell {
	cmd := exec.Command("sh", "-c", "while read n; do kill -$n $PPID; done")
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = stdin.Close()
		_ = cmd.Wait()
	})
	return shell{cmd, stdin}
}

func (s shell) send(signal syscall.Signal) { _, _ = fmt.Fprintln(s.stdin, int(signal)) }

func tapOn(t *testing.T, s shell) *Tap {
	tap, err := NewTap(s.Process.Pid, s.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tap.Release)
	return tap
}

func TestATapTakesEvenTheSignalsOfTheRuntime(t *testing.T) {
	sender := newShell(t)
	tap := tapOn(t, sender)

	for _, sent := range []syscall.Signal{
		unix.SIGTERM, unix.SIGURG, unix.SIGSEGV, unix.SIGABRT, unix.SIGPROF, unix.SIGCONT, unix.SIGPIPE, 34, Last,
	} {
		runtime.GC() // which preempts with SIGURG
		sender.send(sent)
		got := <-tap.Signals
		if got.Signal != sent {
			t.Errorf("got %v, want %v", got, sent)
		}
	}
}

func TestATapTakesTheSignalsOfBothSenders(t *testing.T) {
	first, second := newShell(t), newShell(t)
	tap, err := NewTap(first.Process.Pid, second.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	defer tap.Release()

	for sent, sender := range map[syscall.Signal]shell{unix.SIGALRM: first, unix.SIGHUP: second} {
		sender.send(sent)
		got := <-tap.Signals
		if got.Signal != sent {
			t.Errorf("got %v, want %v", got, sent)
		}
	}
}

func TestOtherSendersAndFaultsPassATap(t *testing.T) {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, unix.SIGUSR1)
	defer signal.Stop(caught)
	sender := newShell(t)
	tap := tapOn(t, sender)

	newShell(t).send(unix.SIGUSR1)
	<-caught
	func() {
		defer func() { _ = recover() }()
		t.Error(*nowhere)
	}()

	tap.Release()
	sender.send(unix.SIGUSR1)
	<-caught
	for got := range tap.Signals {
		t.Errorf("the tap took %v", got)
	}
}

var nowhere *int

func TestAnIgnoredSignalStaysSoForChildren(t *testing.T) {
	signal.Ignore(unix.SIGUSR2)
	tapOn(t, newShell(t))

	err := exec.Command("sh", "-c", "kill -USR2 $$").Run()
	if err != nil {
		t.Error(err)
	}
}
