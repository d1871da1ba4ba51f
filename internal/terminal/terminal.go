// Package terminal is the user's side of a launcher's process: its signals and its terminal.
package terminal

import (
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/proc"
	"tutti/internal/role"
	"tutti/internal/wire"
)

// witnessWait is how far apart the launcher and its witness may notice one signal.
const witnessWait = 100 * time.Millisecond

// Terminal is what the launcher knows of the user's terminal.
//
// To read the terminal, rank 0 must be in the launcher's process group. There it gets Ctrl-C by itself, and
// must not get it a second time from us; but it must get a signal that kill(1) sent to the launcher alone.
// Go cannot tell who sent a signal, so a witness process in the same group reports the ones that reach it too.
type Terminal struct {
	Size *wire.WindowSize
	// Group is the launcher's process group if stdin is its controlling terminal, or 0.
	Group   int
	witness *proc.Process
	reports *os.File
	seen    chan sighting
}

type sighting struct {
	signal syscall.Signal
	at     time.Time
}

func Open(table *proc.Table) *Terminal {
	t := &Terminal{seen: make(chan sighting, 16)}
	if size, err := unix.IoctlGetWinsize(1, unix.TIOCGWINSZ); err == nil {
		t.Size = &wire.WindowSize{Rows: size.Row, Columns: size.Col}
	}
	if _, err := unix.IoctlGetUint32(0, unix.TIOCGPGRP); err != nil {
		return t
	}
	t.Group = unix.Getpgrp()
	// Without a witness, rank 0 may get a signal twice, which is no reason to refuse the job.
	link, err := proc.SocketPair()
	if err != nil {
		return t
	}
	t.witness, err = table.Start(proc.Command{
		Path: role.Self(), Argv: []string{"tutti", role.Witness}, Files: []uintptr{link.Theirs, link.Theirs, proc.Unused},
		Group: t.Group, Helper: true, DieWithParent: true,
	})
	if err != nil {
		link.Discard()
		return t
	}
	link.Handed()
	t.reports = link.Ours
	go t.listen()
	return t
}

func (t *Terminal) listen() {
	for number := make([]byte, 1); ; {
		if _, err := t.reports.Read(number); err != nil {
			return
		}
		select {
		case t.seen <- sighting{syscall.Signal(number[0]), time.Now()}:
		default:
		}
	}
}

// ReachedGroup reports whether a signal that has just arrived went to the whole process group.
func (t *Terminal) ReachedGroup(number syscall.Signal) bool {
	if t.witness == nil {
		return false
	}
	for limit := time.After(witnessWait); ; {
		select {
		case s := <-t.seen:
			if s.signal == number && time.Since(s.at) < witnessWait {
				return true
			}
		case <-limit:
			return false
		}
	}
}

func (t *Terminal) Close() {
	if t.witness != nil {
		_ = t.reports.Close()
		t.witness.WaitOrKill(0)
	}
}

// Witness runs the witness process, which lasts until its stdin ends.
func Witness() int {
	signals := Listen()
	signal.Ignore(syscall.SIGTTOU)
	go func() {
		for received := range signals {
			number, _ := received.(syscall.Signal)
			_, _ = os.Stdout.Write([]byte{byte(number)})
		}
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
	return 0
}
