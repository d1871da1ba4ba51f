// Package witness tells which signals reach the ranks by themselves, so that tutti does not send them a second time.
//
// A terminal signals a whole process group, and PBS every process of a job, while kill(1) signals only tutti.
// A witness is a process that is placed as the ranks are, and reports the signals that it gets.
package witness

import (
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"tutti/internal/signals/stepd"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/sigaction"
)

// name keeps "pkill tutti" from passing for a signal to all processes.
const name = "witness"

const (
	// memory is how long before tutti the witness may have learnt of a signal.
	memory       = time.Second
	maxSightings = 128
)

// Witness is one such process. Its zero value has seen nothing.
type Witness struct {
	// skew is how long after tutti the witness may learn of a signal.
	skew    time.Duration
	process *proc.Process
	reports *os.File

	mu   sync.Mutex
	seen []sigaction.Arrival
	// news is closed, and replaced, at each sighting.
	news chan struct{}
}

// Call starts one in a process group, or with 0 in its own. If that fails, ranks may get a signal twice, which is no
// reason to refuse the job.
func Call(starter proc.Starter, binary *reexec.Binary, group int, skew time.Duration) *Witness {
	w := &Witness{skew: skew, news: make(chan struct{})}
	link, err := proc.SocketPair()
	if err != nil {
		return w
	}
	w.process, err = starter.Start(proc.Command{
		Path: binary.Path, Argv: []string{name, reexec.Witness},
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
		w.note(sigaction.Arrival{Signal: syscall.Signal(number[0]), At: time.Now()})
	}
}

// note makes room by dropping the oldest sighting, for which nobody has asked.
func (w *Witness) note(sighting sigaction.Arrival) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen = append(w.seen[max(0, len(w.seen)-maxSightings):], sighting)
	close(w.news)
	w.news = make(chan struct{})
}

// Saw reports whether a signal went to the witness too. It waits until at most the skew after its arrival.
func (w *Witness) Saw(asked sigaction.Arrival) bool {
	if w.reports == nil {
		return false
	}

	limit := time.After(time.Until(asked.At.Add(w.skew)))
	for {
		found, news := w.take(asked)
		if found {
			return true
		}
		select {
		case <-news:
		case <-limit:
			return false
		}
	}
}

// take uses a sighting up, so that it cannot vouch for a second signal.
func (w *Witness) take(asked sigaction.Arrival) (found bool, news <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.seen, func(sighting sigaction.Arrival) bool {
		return sighting.Signal == asked.Signal && asked.At.Sub(sighting.At) < memory
	})
	if i >= 0 {
		w.seen = slices.Delete(w.seen, i, i+1)
	}
	return i >= 0, w.news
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

	tap, err := stepd.Tap()
	if err == nil {
		go func() {
			for arrival := range tap.Signals {
				report(arrival.Signal)
			}
		}()
	}

	_ = os.WriteFile("/proc/self/comm", []byte(name), 0)
	_, _ = io.Copy(io.Discard, os.Stdin)
}
