// Package terminal is the user's side of a launcher's process: its standard streams, its signals and its terminal.
package terminal

import (
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"tutti/internal/proc"
	"tutti/internal/role"
)

// Size returns the columns and rows of the terminal that a file is, and whether it is one.
func Size(file *os.File) (columns, rows int, isTerminal bool) {
	columns, rows, err := term.GetSize(int(file.Fd()))
	return columns, rows, err == nil
}

// Width is that of stderr, or 0 if that is no terminal.
func Width() int {
	columns, _, _ := Size(os.Stderr)
	return columns
}

// witnessWait is how far apart the launcher and its witness may notice one signal.
const witnessWait = 100 * time.Millisecond

// Witness tells which signals came from the terminal.
//
// To read the terminal, rank 0 must be in the launcher's process group. There it gets Ctrl-C by itself, and
// must not get it a second time from us; but it must get a signal that kill(1) sent to the launcher alone.
// Go cannot tell who sent a signal, so a process in the same group reports the ones that reach it too.
type Witness struct {
	// Group is the launcher's process group if stdin is its controlling terminal, or 0.
	Group   int
	process *proc.Process
	reports *os.File
	seen    chan sighting
}

type sighting struct {
	signal syscall.Signal
	at     time.Time
}

// CallWitness starts one if stdin is the controlling terminal. If that fails, rank 0 may get a signal twice, which is
// no reason to refuse the job.
func CallWitness(starter proc.Starter, binary *role.Binary) *Witness {
	w := &Witness{seen: make(chan sighting, 16)}
	_, err := unix.IoctlGetUint32(0, unix.TIOCGPGRP)
	if err != nil {
		return w
	}
	w.Group = unix.Getpgrp()

	link, err := proc.SocketPair()
	if err != nil {
		return w
	}
	w.process, err = starter.Start(proc.Command{
		Path: binary.Path, Argv: []string{"tutti", role.Witness},
		Files: []uintptr{link.Theirs, link.Theirs, proc.Unused},
		Group: w.Group, Helper: true, DieWithParent: true,
	})
	if err != nil {
		link.Discard()
		return w
	}
	link.Handed()

	w.reports = link.Ours
	go w.listen()
	return w
}

func (w *Witness) listen() {
	number := make([]byte, 1)
	for {
		_, err := w.reports.Read(number)
		if err != nil {
			return
		}
		select {
		case w.seen <- sighting{syscall.Signal(number[0]), time.Now()}:
		default:
		}
	}
}

// Saw reports whether a signal that has just arrived went to the whole process group.
func (w *Witness) Saw(number syscall.Signal) bool {
	if w.reports == nil {
		return false
	}
	limit := time.After(witnessWait)
	for {
		select {
		case s := <-w.seen:
			if s.signal == number && time.Since(s.at) < witnessWait {
				return true
			}
		case <-limit:
			return false
		}
	}
}

// Dismiss ends the process, if there is one.
func (w *Witness) Dismiss() {
	if w.process != nil {
		_ = w.reports.Close()
		w.process.Kill()
	}
}

// Testify is the whole of the witness's process, which lasts until its stdin ends.
func Testify() {
	signals, _ := Listen()
	signal.Ignore(syscall.SIGTTOU)
	go func() {
		for received := range signals {
			_, _ = os.Stdout.Write([]byte{byte(received.(syscall.Signal))})
		}
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
}
