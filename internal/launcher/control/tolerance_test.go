package control

import (
	"syscall"
	"testing"
	"time"

	"tutti/internal/job"
)

// tolerant is three ranks that have joined, on a node each.
type tolerant struct {
	*Core
	now time.Time
}

func newTolerant(initialized bool) tolerant {
	now := time.Unix(1000, 0)
	c := tolerant{New(now, Config{Hosts: []string{"a", "b", "c"}, Tolerant: true}), now}
	c.Add(job.First, []job.App{{Argv: []string{"app"}, Count: 3}}, job.LayoutOf([]int{0, 1, 2}), false)
	for rank := range 3 {
		c.step(rank, job.Event{Kind: job.Joined})
	}
	if initialized {
		c.step(0, job.Event{Kind: job.Initialized})
	}
	return c
}

func (c tolerant) step(rank int, event job.Event) {
	event.Proc = job.Proc{Job: job.First, Rank: rank}
	c.Handle(c.now, event)
}

func (c tolerant) kill(rank int) { c.step(rank, job.Event{Kind: job.Exited, Signal: syscall.SIGKILL}) }

func (c tolerant) finish(rank, code int) {
	c.step(rank, job.Event{Kind: job.Finalized})
	c.step(rank, job.Event{Kind: job.Exited, Code: code})
}

func (c tolerant) lose(node int) bool { return c.Outlive(c.now, []int{node}, job.Errorf("lost")) }

func TestTheStatusOfATolerantLaunch(t *testing.T) {
	for want, end := range map[int]func(tolerant){
		0:   func(c tolerant) { c.finish(2, 0) },
		7:   func(c tolerant) { c.finish(2, 7) },
		137: func(c tolerant) { c.kill(2) },
	} {
		c := newTolerant(true)
		c.kill(0)
		outlived := c.lose(1)

		var buried []job.Proc
		for action := c.Next(); action != nil; action = c.Next() {
			if bury, is := action.(Bury); is {
				buried = append(buried, bury.Procs...)
			}
		}
		if !outlived || c.Ending() || len(buried) != 2 {
			t.Fatalf("it has buried %v, and ends: %v", buried, c.Ending())
		}

		end(c)
		if !c.Closing() || c.result.Status() != want {
			t.Errorf("got %+v, want %d", c.result, want)
		}
	}
}

func TestADeathBeforeTheEndOfMPIInitIsNotOutlived(t *testing.T) {
	c := newTolerant(false)
	outlived := c.lose(2)
	c.kill(2)
	if outlived || !c.Ending() {
		t.Error("the others would wait for it")
	}
}

func TestSurvivorsThatAllWaitInFinalizeAreStopped(t *testing.T) {
	c := newTolerant(true)
	c.kill(0)
	c.step(1, job.Event{Kind: job.Finalizing})
	if !c.Deadline().IsZero() {
		t.Error("one of them still works")
	}

	c.finish(2, 0)
	c.Tick(c.Deadline())
	if !c.result.Deserted || c.result.Status() != 137 {
		t.Errorf("got %+v", c.result)
	}
}

// spawn adds a job of one rank that is through MPI_Init, and returns what ends that rank.
func (c tolerant) spawn(id job.ID) (finish, kill func()) {
	child := job.Proc{Job: id}
	c.Add(id, []job.App{{Argv: []string{"child"}, Count: 1}}, job.LayoutOf([]int{0}), true)
	c.Handle(c.now, job.Event{Kind: job.Joined, Proc: child})
	c.Handle(c.now, job.Event{Kind: job.Initialized, Proc: child})

	finish = func() {
		c.Handle(c.now, job.Event{Kind: job.Finalized, Proc: child})
		c.Handle(c.now, job.Event{Kind: job.Exited, Proc: child})
	}
	kill = func() { c.Handle(c.now, job.Event{Kind: job.Exited, Proc: child, Signal: syscall.SIGKILL}) }
	return finish, kill
}

// Each letter is a step: a digit kills that rank, f has the others finish, s spawns a child, e ends it and k kills it.
func TestASpawnedRankSurvivesOnlyAsAReplacement(t *testing.T) {
	for steps, want := range map[string]int{
		"se012": 137, // the child was done before all its parents crashed
		"s012e": 137, // it was no replacement, and merely took longer
		"0se12": 137, // it was done before the last of the work was lost
		"0s12e": 0,
		"0sef":  0,
		"skf":   0,
		"sfk":   137, // nobody was left to make up for it
	} {
		c := newTolerant(true)
		var finishChild, killChild func()
		for _, step := range steps {
			switch step {
			case 's':
				finishChild, killChild = c.spawn(job.First + 1)
			case 'e':
				finishChild()
			case 'k':
				killChild()
			case 'f':
				for rank := range 3 {
					c.finish(rank, 0)
				}
			default:
				c.kill(int(step - '0'))
			}
		}

		if got := c.result.Status(); !c.Closing() || got != want {
			t.Errorf("%s: got status %d (over: %v), want %d", steps, got, c.Closing(), want)
		}
	}
}
