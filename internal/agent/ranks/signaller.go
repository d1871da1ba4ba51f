package ranks

import (
	"context"
	"slices"
	"sync"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/proc"
)

// maxQueuedSignals bounds what waits behind a slow read of /proc. Signals of one kind merge in the kernel too.
const maxQueuedSignals = 1 << 17

// process is the agent's child with its heirs, or a task of srun that stands for its own.
type process interface {
	Signal(syscall.Signal)
	// Wait calls succeeded with the pid of each heir.
	Wait(succeeded func(pid int)) syscall.WaitStatus
	// Usage follows Wait.
	Usage() job.Usage
}

// signaller sends signals in order and off the loop, since some take a read of all of /proc.
type signaller struct {
	// hurried ends when no process is to be waited for any longer.
	hurried context.Context
	hurry   context.CancelFunc

	mu      sync.Mutex
	queue   []func()
	working bool
	// catchers are the ranks' children that handle the signal that stopped the job.
	catchers []proc.Info
}

func newSignaller() *signaller {
	s := &signaller{}
	s.hurried, s.hurry = context.WithCancel(context.Background())
	return s
}

// send lets SIGKILL overtake the others.
func (s *signaller) send(signal syscall.Signal, targets ...process) {
	task := func() {
		for _, target := range targets {
			target.Signal(signal)
		}
	}
	switch {
	case len(targets) == 0:
	case signal == syscall.SIGKILL:
		go task()
	default:
		s.enqueue(task)
	}
}

// sendToChosen first asks who lacks the signal, which may take a moment.
func (s *signaller) sendToChosen(signal syscall.Signal, choose func() []process) {
	s.enqueue(func() {
		for _, target := range choose() {
			target.Signal(signal)
		}
	})
}

// noteCatchers comes before a signal.
// A wrapper script dies of it at once, while the program under it writes a checkpoint. So a second signal
// only adds to the list: by then the wrapper's group is no longer known.
func (s *signaller) noteCatchers(signal syscall.Signal, groups map[int]bool) {
	s.enqueue(func() {
		catchers := proc.Catchers(signal, groups)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.catchers = append(slices.DeleteFunc(s.catchers, isAmong(catchers)), catchers...)
	})
}

func isAmong(processes []proc.Info) func(proc.Info) bool {
	pids := map[int]bool{}
	for _, info := range processes {
		pids[info.PID] = true
	}
	return func(info proc.Info) bool { return pids[info.PID] }
}

func (s *signaller) enqueue(task func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) < maxQueuedSignals {
		s.queue = append(s.queue, task)
	}
	if !s.working {
		s.working = true
		go s.work()
	}
}

func (s *signaller) work() {
	for {
		s.mu.Lock()
		tasks := s.queue
		s.queue, s.working = nil, len(tasks) > 0
		s.mu.Unlock()
		if len(tasks) == 0 {
			return
		}
		for _, task := range tasks {
			task()
		}
	}
}

// awaitCatchers polls, because these are not all children of the agent.
func (s *signaller) awaitCatchers(grace time.Duration) {
	waiting := func() bool {
		s.mu.Lock()
		working, catchers := s.working, s.catchers
		s.mu.Unlock()
		return working || slices.ContainsFunc(catchers, proc.Info.Alive)
	}

	ctx, cancel := deadlines.WithLimit(s.hurried, grace)
	defer cancel()
	for ctx.Err() == nil && waiting() {
		time.Sleep(5 * time.Millisecond)
	}
}
