package control

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/signals"
	"tutti/internal/start"
	"tutti/internal/sys/deadlines"
)

// chaos gives a core events in any order, sensible or not, and answers its actions late or never.
type chaos struct {
	random *rand.Rand
	config Config
	core   *Core
	now    time.Time
	// endBy is when the launch must be over, after a signal or with a time limit.
	endBy time.Time
	// firmBy is the part of that bound that a signal of Slurm's cannot lift, and evictedAt is when it last sent one.
	firmBy, evictedAt time.Time
	// replies are the answers that are owed.
	replies []func()

	verdicts, exits []Result
	afterExit       int
	// phases holds those that were seen, in all launches.
	phases map[phase]bool
}

func newChaos(seed uint64, phases map[phase]bool) *chaos {
	c := &chaos{random: rand.New(rand.NewPCG(seed, 1)), now: time.Unix(0, 0), phases: phases}
	c.config = Config{
		Hosts: []string{"a", "b"}, Grace: time.Duration(c.random.IntN(20)) * time.Second, NodeTimeout: time.Minute,
		KeepGoing: c.random.IntN(3) == 0, GraceStated: c.random.IntN(3) == 0,
	}
	if c.random.IntN(3) == 0 {
		c.config.Timeout = time.Duration(1+c.random.IntN(9)) * time.Second
		c.endBy = c.now.Add(c.config.Timeout + CollectLimit + c.longestEnding())
		c.firmBy = c.endBy
	}

	c.core = New(c.now, c.config)
	c.core.Add(job.First, []job.App{{Argv: []string{"app"}, Count: 3}}, job.LayoutOf([]int{0, 0, 1}), false)
	return c
}

// longestEnding is for a world in which no rank dies, no agent answers, ssh does not end and nobody reads.
func (c *chaos) longestEnding() time.Duration {
	return max(c.config.Grace, killDelay) + GiveUpDelay + drainWait + cutWait + 2*lastWait
}

func (c *chaos) disturb() {
	proc := job.Proc{Job: job.First + job.ID(c.random.IntN(2)), Rank: c.random.IntN(3)}
	switch c.random.IntN(26) {
	case 0:
		signal := []syscall.Signal{syscall.SIGINT, syscall.SIGTERM}[c.random.IntN(2)]
		c.core.Signalled(c.now, signal, false)
		c.signalled(signal)
	case 1:
		c.core.Cancel(c.now, syscall.SIGTERM, false, job.Errorf("cancelled"))
		c.signalled(syscall.SIGTERM)
	case 2:
		c.core.Fail(c.now, job.Errorf("failed"))
	case 3:
		node := c.random.IntN(2)
		failure := job.Errorf("lost")
		failure.Host = c.config.Hosts[node]
		failure.Cause = []job.Cause{job.CauseNodeLost, job.CauseNodeSilent}[c.random.IntN(2)]
		c.core.NodesLost(c.now, []int{node}, failure)
	case 4:
		if !c.core.Ending() && c.core.rankTable.jobs[job.First+1] == nil {
			apps := []job.App{{Argv: []string{"child"}, Count: 1}}
			c.core.Add(job.First+1, apps, job.LayoutOf([]int{1}), c.random.IntN(2) == 0)
		}
	case 5:
		c.core.Withdraw(job.First + 1)
	case 6, 7:
		c.core.OutputWaiting(c.random.IntN(2) == 0)
	case 8:
		c.core.Handle(c.now, job.Event{Kind: job.Aborted, Proc: proc, Code: 9, Reflex: c.random.IntN(2) == 0})
	case 9:
		c.core.Handle(c.now, job.Event{Kind: job.Exited, Proc: proc, Code: 3})
	case 10, 11, 12, 13, 14:
		kinds := []job.EventKind{job.Started, job.Joined, job.Finalizing, job.Finalized, job.Unstarted}
		c.core.Handle(c.now, job.Event{Kind: kinds[c.random.IntN(len(kinds))], Proc: proc})
	case 15, 16, 17, 18:
		c.core.Handle(c.now, job.Event{Kind: job.Exited, Proc: proc})
	case 19:
		sources := []signals.Source{signals.FromStep, signals.FromScheduler}
		c.core.Evicted(c.now, syscall.SIGTERM, sources[c.random.IntN(2)])
		c.evicted()
	default:
		c.reply()
	}
}

// signalled bounds the launch, unless the signal is an echo of Slurm's.
func (c *chaos) signalled(signal syscall.Signal) {
	by := c.now.Add(c.longestEnding())
	switch {
	case signal == syscall.SIGINT:
		c.firmBy = deadlines.Earliest(c.firmBy, by)
	case !c.evictedAt.IsZero() && c.now.Sub(c.evictedAt) < signals.Window:
		return
	}
	c.endBy = deadlines.Earliest(c.endBy, by)
}

// evicted leaves the bound to Slurm, unless the user has set one.
func (c *chaos) evicted() {
	c.evictedAt = c.now
	if c.config.GraceStated {
		c.endBy = deadlines.Earliest(c.endBy, c.now.Add(c.longestEnding()))
	} else {
		c.endBy = c.firmBy
	}
}

// reply leaves the answer owed, so that some come twice.
func (c *chaos) reply() {
	if len(c.replies) > 0 {
		c.replies[c.random.IntN(len(c.replies))]()
	}
}

func (c *chaos) act() {
	c.phases[c.core.phase] = true
	for action := c.core.Next(); action != nil; action = c.core.Next() {
		c.afterExit += len(c.exits)
		switch a := action.(type) {
		case Collect:
			c.replies = append(c.replies, func() { c.core.Collected(c.now) })
		case Inquire:
			reason := start.Reason{Kind: job.EvictedByTime, Words: "the time is up"}
			c.replies = append(c.replies, func() { c.core.Inquired(c.now, reason) })
		case RollCall:
			c.replies = append(c.replies, func() { c.core.Present(c.random.IntN(2)) })
		case ShutDown:
			c.replies = append(c.replies, func() { c.core.AgentsGone(c.now) })
		case CutLinks:
			if a.Overdue {
				c.core.Unfinished(c.config.Hosts[c.random.IntN(3):])
			}
		case Drain:
			c.replies = append(c.replies, func() { c.core.Drained(c.now) })
		case Flush:
			c.replies = append(c.replies, c.core.Flushed)
		case Verdict:
			c.verdicts = append(c.verdicts, c.core.Result())
		case Exit:
			c.exits = append(c.exits, c.core.Result())
		}
	}
}

// pass lets time go by, and stops at the exit.
func (c *chaos) pass(end time.Time) error {
	for ticks := 0; len(c.exits) == 0; ticks++ {
		due := c.core.Deadline()
		if due.IsZero() || due.After(end) {
			c.now = end
			return nil
		}
		if ticks > 1000 {
			return fmt.Errorf("the deadline of phase %d never moves on", c.core.phase)
		}
		if due.After(c.now) {
			c.now = due
		}
		c.core.Tick(c.now)
		c.act()
	}
	return nil
}

func (c *chaos) run() error {
	for range c.random.IntN(60) {
		c.disturb()
		c.act()
		err := c.pass(c.now.Add(time.Duration(c.random.ExpFloat64() * float64(time.Second))))
		if err != nil {
			return err
		}
		if len(c.exits) == 0 && !c.endBy.IsZero() && c.now.After(c.endBy) {
			return fmt.Errorf("phase %d outlasts the bound", c.core.phase)
		}
	}

	// From here on the world is silent, but for one signal.
	if len(c.exits) == 0 && c.endBy.IsZero() {
		c.core.Signalled(c.now, syscall.SIGINT, false)
		c.signalled(syscall.SIGINT)
		c.act()
	}
	return c.pass(c.endBy)
}

func (c *chaos) check() error {
	if len(c.exits) != 1 || c.afterExit > 0 {
		return fmt.Errorf("%d exits, %d actions after the first, phase %d", len(c.exits), c.afterExit, c.core.phase)
	}

	exit := c.exits[0]
	switch {
	case exit.Failure == nil && (len(c.verdicts) > 0 || exit.Dropped || len(exit.Silent) > 0):
		return fmt.Errorf("success, with the verdicts %+v and the result %+v", c.verdicts, exit)
	case exit.Failure == nil:
		return nil
	case len(c.verdicts) != 1 || c.verdicts[0].Failure != exit.Failure || exit.Status() == 0:
		return fmt.Errorf("the verdicts %+v, for the failure %w", c.verdicts, exit.Failure)
	case exit.Failure.Cause == job.CauseTimeLimit && c.config.Timeout == 0:
		return fmt.Errorf("a time limit that was never set")
	}
	return nil
}

func TestAnyOrderOfEventsEndsOnceAndInTime(t *testing.T) {
	phases, successes := map[phase]bool{}, 0
	for seed := range uint64(50_000) {
		c := newChaos(seed, phases)
		err := c.run()
		if err == nil {
			err = c.check()
		}
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if c.exits[0].Failure == nil {
			successes++
		}
	}

	if len(phases) != int(done)+1 || successes == 0 {
		t.Errorf("the simulation reached only the phases %v, with %d successes", phases, successes)
	}
}
