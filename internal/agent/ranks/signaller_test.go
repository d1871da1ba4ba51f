package ranks

import (
	"os"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"tutti/internal/agent/node"
	"tutti/internal/job"
	"tutti/internal/signals"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

// target stands for a process. While slow is open, any signal but SIGKILL hangs, as in a long read of /proc.
type target struct {
	got  chan syscall.Signal
	slow chan struct{}
}

func (t target) Wait(func(int)) syscall.WaitStatus { return 0 }
func (t target) Usage() job.Usage                  { return job.Usage{} }

func (t target) Signal(signal syscall.Signal) {
	if t.slow != nil && signal != syscall.SIGKILL {
		<-t.slow
	}
	t.got <- signal
}

func emptySet() *Set { return NewSet(Config{Node: &node.Node{Setup: &wire.Setup{}}}) }

// addJob gives a set a job of one running rank.
func addJob(set *Set, id job.ID, slow chan struct{}) (*rank, target) {
	process := target{make(chan syscall.Signal, 8), slow}
	r := &rank{proc: job.Proc{Job: id}, process: process}
	r.job = &Job{ranks: []*rank{r}}
	set.jobs[id] = r.job
	return r, process
}

// expect must be called in a bubble.
func expect(t *testing.T, process target, want ...syscall.Signal) {
	t.Helper()
	synctest.Wait()
	var got []syscall.Signal
	for len(process.got) > 0 {
		got = append(got, <-process.got)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestASlowSignalHoldsUpNeitherTheLoopNorSIGKILL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set, slow := emptySet(), make(chan struct{})
		_, process := addJob(set, job.First, slow)
		set.Signal(wire.Signal{Signal: syscall.SIGUSR1})
		set.Signal(wire.Signal{Signal: syscall.SIGUSR2})
		set.Signal(wire.Signal{Signal: syscall.SIGTERM, Stop: true})
		expect(t, process)

		set.Signal(wire.Signal{Signal: syscall.SIGKILL, Stop: true})
		expect(t, process, syscall.SIGKILL)

		close(slow)
		expect(t, process, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTERM)
	})
}

func TestCatchersAreSoughtOffTheLoopAndBeforeTheSignal(t *testing.T) {
	pipe, err := proc.SocketPair()
	must(t, err)
	defer pipe.Ours.Close()
	children, err := table()
	must(t, err)
	catcher, err := children.Start(proc.Command{
		Path: "/bin/sh", Argv: []string{"sh", "-c", "trap : TERM; echo; read -r line"},
		Files: []uintptr{pipe.Theirs, pipe.Theirs, os.Stderr.Fd()},
	})
	must(t, err)
	defer catcher.Kill()
	pipe.Handed()
	_, err = pipe.Ours.Read(make([]byte, 1))
	must(t, err)

	synctest.Test(t, func(t *testing.T) {
		set, slow := emptySet(), make(chan struct{})
		r, process := addJob(set, job.First, slow)
		r.pid = catcher.PID
		set.Signal(wire.Signal{Signal: syscall.SIGUSR1})
		set.Signal(wire.Signal{Signal: syscall.SIGTERM, Stop: true})
		expect(t, process)
		if len(set.signaller.catchers) != 0 {
			t.Error("the caller has read /proc")
		}

		slow <- struct{}{}
		expect(t, process, syscall.SIGUSR1)
		if found := set.signaller.catchers; len(found) != 1 || found[0].PID != catcher.PID {
			t.Errorf("before the signal, the catchers are %+v", found)
		}
		close(slow)

		began := time.Now()
		set.AwaitCatchers(time.Second)
		set.Signal(wire.Signal{Signal: syscall.SIGKILL, Stop: true})
		set.AwaitCatchers(time.Second)
		if time.Since(began).Truncate(time.Second) != time.Second {
			t.Errorf("one grace, and none after SIGKILL, took %v", time.Since(began))
		}
	})
}

func TestARankOnTheTerminalGetsNoSignalTwiceButIsWokenToStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := emptySet()
		r, onTerminal := addJob(set, 1, nil)
		r.pid, r.onTerminal = os.Getpid(), true // Its session is looked up, and has the id 0 in some containers.
		_, other := addJob(set, 2, nil)

		set.Signal(wire.Signal{Signal: syscall.SIGTSTP})
		set.Signal(wire.Signal{Signal: syscall.SIGINT, Stop: true, ToGroup: true})
		expect(t, onTerminal, syscall.SIGTSTP, syscall.SIGCONT)
		expect(t, other, syscall.SIGTSTP, syscall.SIGINT, syscall.SIGCONT)
	})
}

func TestAWitnessVouchesOnlyForTheRanksThatWereThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set, seen := emptySet(), time.Now()
		set.config.Proven = func(signals.Delivery) time.Time { return seen }
		first, early := addJob(set, 1, nil)
		second, late := addJob(set, 2, nil)
		first.startedAt, second.startedAt = seen.Add(-time.Millisecond), seen.Add(time.Millisecond)

		set.Signal(wire.Signal{Signal: syscall.SIGUSR1, Source: signals.FromScheduler})
		expect(t, early)
		expect(t, late, syscall.SIGUSR1)
	})
}

func TestWithdrawingAJobSparesTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := emptySet()
		first, spared := addJob(set, 1, nil)
		second, withdrawn := addJob(set, 2, nil)

		set.Signal(wire.Signal{Signal: syscall.SIGKILL, Job: 2})
		expect(t, spared)
		expect(t, withdrawn, syscall.SIGKILL)
		if first.job.halted.Load() || !second.job.halted.Load() {
			t.Error("the wrong job starts no more ranks")
		}
	})
}
