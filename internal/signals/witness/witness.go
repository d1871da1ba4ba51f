// Package witness tells which signals reach the ranks by themselves, so that tutti does not send them a second time.
//
// A terminal signals a whole process group, and PBS every process of a job, while kill(1) signals only tutti.
// A witness is a process that is placed as the ranks are, and reports the signals that it gets.
package witness

import (
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"tutti/internal/signals"
	"tutti/internal/signals/sender"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// name keeps "pkill tutti" from passing for a signal to all processes.
const name = "witness"

// Witness is one such process. Its zero value has seen nothing.
type Witness struct {
	process *proc.Process
	reports *os.File

	mu   sync.Mutex
	seen signals.Witnessed
	// news is closed, and replaced, at each signal.
	news chan struct{}
}

// Call starts one in a process group, or with 0 in its own. If that fails, ranks may get a signal twice, which is no
// reason to refuse the job. signaller names the process that sends the scheduler's signals, if there is one.
func Call(starter proc.Starter, binary *reexec.Binary, group int, signaller string) *Witness {
	w := &Witness{news: make(chan struct{})}
	link, err := proc.SocketPair()
	if err != nil {
		return w
	}
	w.process, err = starter.Start(proc.Command{
		Path: binary.Path, Argv: []string{name, reexec.Witness, signaller},
		Files: []uintptr{link.Theirs, link.Theirs, proc.Unused},
		Group: group, Helper: true, DieWithParent: true,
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
		w.note(signals.Signal{Number: syscall.Signal(number[0]), At: time.Now()})
	}
}

func (w *Witness) note(signal signals.Signal) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen.Note(signal)
	close(w.news)
	w.news = make(chan struct{})
}

// Saw reports whether a signal went to the witness too. It waits for that until some time at most.
func (w *Witness) Saw(asked signals.Signal, by time.Time) bool { return !w.SawAt(asked, by).IsZero() }

// SawAt is Saw, and tells when. It gives zero for a signal that was not seen.
func (w *Witness) SawAt(asked signals.Signal, by time.Time) time.Time {
	if w.reports == nil {
		return time.Time{}
	}

	limit := time.After(time.Until(by))
	for {
		at, news := w.take(asked)
		if !at.IsZero() {
			return at
		}
		select {
		case <-news:
		case <-limit:
			return time.Time{}
		}
	}
}

// take returns the channel under the same lock, so that no signal can fall between the look and the wait.
func (w *Witness) take(asked signals.Signal) (at time.Time, news <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen.Take(asked), w.news
}

// Dismiss ends the process, if there is one.
func (w *Witness) Dismiss() {
	if w.process != nil {
		_ = w.reports.Close()
		w.process.Kill()
	}
}

// Testify is the whole of the witness's process, which lasts until its stdin ends.
func Testify(signaller string) {
	report := func(number syscall.Signal) { _, _ = os.Stdout.Write([]byte{byte(number)}) }
	caught := make(chan os.Signal, 16)
	signal.Notify(caught)
	signal.Ignore(syscall.SIGTTOU)
	go func() {
		for received := range caught {
			if received != syscall.SIGURG { // Go's own, unless the tap says otherwise
				report(received.(syscall.Signal))
			}
		}
	}()

	tapped, _ := sender.Tap(signaller) // Without a tap it still reports all but a few signals.
	if tapped != nil {
		go func() {
			for arrival := range tapped {
				report(arrival.Signal)
			}
		}()
	}

	_ = os.WriteFile("/proc/self/comm", []byte(name), 0)
	_, _ = io.Copy(io.Discard, os.Stdin)
}
