package pool

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	poolclient "tutti/internal/pool/client"
	"tutti/internal/sched"
	"tutti/internal/tree/wire"
)

// controller plays a scheduler that is asked for its job's end.
type controller struct {
	left      atomic.Int64
	questions atomic.Int32
	err       error
}

// openIn gives a pool whose allocation was said to end at some time, or of whose end nothing was said.
func (c *controller) openIn(t *testing.T, stated time.Time, left time.Duration) *testPool {
	c.left.Store(int64(left))
	return openTestPool(t, func(options *Options) {
		options.Cluster.Allocation = &sched.Allocation{End: stated}
		options.AskForEnd = c.answer
	})
}

func (c *controller) answer(context.Context) (time.Time, error) {
	c.questions.Add(1)
	if c.left.Load() == 0 {
		return time.Time{}, c.err
	}
	return time.Now().Add(time.Duration(c.left.Load())), nil
}

func (c *controller) wantQuestions(t *testing.T, want int32) {
	t.Helper()
	if got := c.questions.Load(); got != want {
		t.Errorf("got %d questions to the scheduler, want %d", got, want)
	}
}

// tryFor gives nil if a job with a time limit gets its turn.
func (p *testPool) tryFor(limit time.Duration) error {
	demand := leasing.Demand{Needs: []leasing.Need{{Ranks: 1}}, Time: limit}
	c, err := poolclient.Submit(p.ctx, p.Address(), wire.Submission{Demand: demand}, wire.Guest{})
	p.must(err)
	defer c.Leave()
	_, err = c.Await(p.ctx)
	return err
}

func TestOneAnswerServesToRefuseManyLateJobs(t *testing.T) {
	var c controller
	p := c.openIn(t, time.Now().Add(time.Hour), time.Hour)
	p.must(p.tryFor(time.Minute))
	c.wantQuestions(t, 0)

	for range 3 {
		got := job.AsFailure(p.tryFor(2 * time.Hour))
		p.wantError(got, "not started: its --timeout is 2h0m0s, and the allocation ends in 59m")
		if got.Cause != job.CauseNoTime || got.Status != job.StatusTutti {
			t.Errorf("got %+v, want no-time and 125", got)
		}
	}
	p.must(p.tryFor(time.Minute))
	c.wantQuestions(t, 1)
}

func TestALimitThatWasRaisedIsNoticed(t *testing.T) {
	for stated, questions := range map[time.Time]int32{time.Now().Add(time.Hour): 1, {}: 2} {
		var c controller
		p := c.openIn(t, stated, time.Hour)
		p.must(p.tryFor(0))
		c.wantQuestions(t, 0)
		p.must(p.tryFor(time.Minute))

		c.left.Store(int64(3 * time.Hour))
		p.must(p.tryFor(2 * time.Hour))
		p.must(p.tryFor(2 * time.Hour))
		c.wantQuestions(t, questions)
	}
}

func TestAnAllocationWithNoLimitRefusesNothing(t *testing.T) {
	var c controller
	p := c.openIn(t, time.Time{}, 0)
	p.must(p.tryFor(1000 * time.Hour))
	p.must(p.tryFor(1000 * time.Hour))
	c.wantQuestions(t, 1)
}

func TestWithoutAnAnswerWhatWasKnownStands(t *testing.T) {
	c := controller{err: errors.New("squeue failed")}
	p := c.openIn(t, time.Now().Add(time.Hour), 0)
	p.wantError(p.tryFor(2*time.Hour), "the allocation ends in 59m")

	p = c.openIn(t, time.Time{}, 0)
	p.must(p.tryFor(2 * time.Hour))
	got := receive(p, p.warnings, "a warning")
	if !strings.Contains(got, "cannot tell when the allocation ends: squeue failed") {
		t.Errorf("got the warning %q", got)
	}
}
