package pool

import (
	"context"
	"fmt"
	"runtime"
	"syscall"
	"testing"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/job/leasing"
	poolclient "tutti/internal/pool/client"
	"tutti/internal/tree/wire"
)

func (p *testPool) trySubmitAs(ranks int, submission wire.Submission) (*poolclient.Client, error) {
	submission.Demand = leasing.Demand{Needs: []leasing.Need{{Ranks: ranks}}}
	c, err := poolclient.Submit(p.ctx, p.Address(), submission, wire.Guest{})
	if err == nil {
		p.t.Cleanup(c.Leave)
	}
	return c, err
}

func (p *testPool) queueAs(ranks int, submission wire.Submission) *poolclient.Client {
	p.t.Helper()
	c, err := p.trySubmitAs(ranks, submission)
	p.must(err)
	return c
}

// attend plays a launcher whose one rank has the job's number as its pid. The channel brings its cancellation.
func (p *testPool) attend(c *poolclient.Client) <-chan struct{} {
	cancelled := make(chan struct{}, 1)
	answer := func(context.Context, diagnosis.Question) *diagnosis.Overview {
		return &diagnosis.Overview{
			Text: fmt.Sprintf("heading\n  of %d\n", c.Number), Ranks: []diagnosis.RankOverview{{PID: c.Number}},
		}
	}
	go c.Attend(p.t.Context(), answer, func() { cancelled <- struct{}{} })
	return cancelled
}

// exit returns once the pool has let the job go.
func (p *testPool) exit(c *poolclient.Client, status int) {
	c.Exit(status)
	c.Leave()
	for p.Steering().Has(c.Number) && p.ctx.Err() == nil {
		runtime.Gosched()
	}
}

func (p *testPool) wantCounts(want diagnosis.Counts) {
	p.t.Helper()
	got := p.Steering().Overview(p.ctx, diagnosis.Question{}).Counts
	if got != want {
		p.t.Errorf("got %+v, want %+v", got, want)
	}
}

func (p *testPool) wantCause(err error, cause job.Cause, status int) {
	p.t.Helper()
	failure := job.AsFailure(err)
	if failure == nil || failure.Cause != cause || failure.Status != status {
		p.t.Errorf("got %+v, want %s and %d", failure, cause, status)
	}
}

func lineOf(number int) wire.Submission {
	return wire.Submission{Identity: leasing.Identity{Number: number, Line: number, Attempt: 1}}
}

func TestOtherJobsAreNumberedAfterTheLinesAndCountedApart(t *testing.T) {
	p := openTestPool(t)
	p.Steering().Reserve(200)
	line, trial := p.queueAs(1, lineOf(7)), p.queueAs(1, wire.Submission{Trial: true})
	good, bad := p.queue(1), p.queue(1)
	if line.Number != 7 || trial.Number != 0 || good.Number != 201 || bad.Number != 202 {
		t.Errorf("got the numbers %d, %d, %d and %d", line.Number, trial.Number, good.Number, bad.Number)
	}

	p.await(bad)
	p.queue(4)
	_, err := p.trySubmit(5)
	p.wantError(err, "5 ranks")
	p.exit(good, 0)
	p.exit(bad, 3)
	p.wantCounts(diagnosis.Counts{Done: 1, Failed: 2, Waiting: 1})
}

func TestCancelEndsOneJobWhetherItWaitsOrRuns(t *testing.T) {
	p := openTestPool(t)
	running, waiting, next := p.queue(4), p.queue(4), p.queue(4)
	p.await(running)
	cancelled := p.attend(running)

	if !p.Steering().Cancel(waiting.Number) || p.Steering().Cancel(waiting.Number) || p.Steering().Cancel(99) {
		t.Error("want only a job that is there to be found")
	}
	_, err := waiting.Await(p.ctx)
	p.wantCause(err, job.CauseCancelled, 143)

	p.Steering().Cancel(running.Number)
	receive(p, cancelled, "the cancellation")
	p.exit(running, 143)
	p.await(next) // The job that was refused has not left, and has no place any more.
	p.wantCounts(diagnosis.Counts{Cancelled: 2, Running: 1})
}

func TestADrainedPoolStartsOnlyWhatBelongsToLines(t *testing.T) {
	p := openTestPool(t)
	running, waiting, ofLine := p.queue(4), p.queue(1), p.queueAs(1, lineOf(50))
	p.await(running)
	p.Steering().Drain()

	_, err := waiting.Await(p.ctx)
	p.wantCause(err, job.CauseDrained, 125)
	_, err = p.trySubmit(1)
	p.wantCause(err, job.CauseDrained, 125)
	_, err = p.trySubmitAs(1, wire.Submission{Added: true})
	p.wantCause(err, job.CauseDrained, 125)

	p.exit(running, 0)
	p.await(ofLine)
	p.await(p.queueAs(1, lineOf(50)))
	p.wantCounts(diagnosis.Counts{Done: 1, Left: 2})
}

func TestAPoolConcludesOnlyAfterItsAddedJobs(t *testing.T) {
	p := openTestPool(t)
	added := wire.Submission{Added: true}
	own, first := p.queue(4), p.queueAs(4, added)
	p.await(own)

	concluded := p.Steering().Conclude()
	if notice := receive(p, own.Signals(), "SIGTERM"); notice.Signal != syscall.SIGTERM {
		t.Errorf("got %v, want SIGTERM", notice.Signal)
	}
	_, err := p.trySubmit(1)
	p.wantError(err, "the pool has ended")
	second := p.queueAs(4, added)
	p.exit(own, 143)
	p.await(first)
	p.exit(first, 0)
	select {
	case <-concluded:
		t.Fatal("it has concluded while an added job runs")
	default:
	}

	p.exit(second, 0)
	receive(p, concluded, "the conclusion")
	_, err = p.trySubmitAs(1, added)
	p.wantError(err, "the pool has ended")
}

func TestThePoolAsksEachLauncherAndPutsAScriptsLaunchesBelowIt(t *testing.T) {
	p := openTestPool(t)
	p.Steering().Reserve(1)
	for _, c := range []*poolclient.Client{p.queueAs(1, lineOf(1)), p.queue(1), p.queueAs(2, lineOf(1))} {
		p.await(c)
		p.attend(c)
	}

	jobs := p.Steering().Overview(p.ctx, diagnosis.Question{Ranks: true}).Jobs
	if len(jobs) != 2 || len(jobs[0].Launches) != 1 || len(jobs[1].Launches) != 0 {
		t.Fatalf("got %+v", jobs)
	}
	for _, j := range append(jobs, jobs[0].Launches...) {
		if j.Whereabouts != fmt.Sprintf("  of %d\n", j.Number) || len(j.Ranks) != 1 || j.Ranks[0].PID != j.Number {
			t.Errorf("got %+v", j)
		}
	}

	one := diagnosis.Question{Target: diagnosis.Target{Number: 2}}
	jobs = p.Steering().Overview(p.ctx, one).Jobs
	if len(jobs) != 1 || jobs[0].Whereabouts != "  of 2\n" {
		t.Errorf("got %+v", jobs)
	}
}

func TestALauncherThatLeavesEndsTheWaitForItsAnswer(t *testing.T) {
	p := openTestPool(t)
	c := p.queue(1)
	p.await(c)
	leave := func(ctx context.Context, _ diagnosis.Question) *diagnosis.Overview {
		c.Leave()
		<-ctx.Done()
		return nil
	}
	go c.Attend(t.Context(), leave, nil)

	jobs := p.Steering().Overview(p.ctx, diagnosis.Question{Stacks: true}).Jobs
	if len(jobs) != 1 || jobs[0].State == "silent" {
		t.Errorf("got %+v", jobs)
	}
}
