package control

import (
	"testing"
	"time"

	"tutti/internal/job"
)

func TestAJobIsIdleOnlyForTimeInWhichItRanAndWroteNothing(t *testing.T) {
	now := time.Unix(1000, 0)
	c := New(now, Config{Hosts: []string{"n1"}, Debug: job.Debugging{IdleTimeout: 8 * time.Second}})
	c.Add(job.First, []job.App{{Argv: []string{"app"}, Count: 1}}, job.LayoutOf([]int{0}), false)
	if !c.Deadline().IsZero() {
		t.Fatal("the time before its start counts")
	}
	c.Handle(now, job.Event{Kind: job.Started, Proc: job.Proc{Job: job.First}, PID: 1})

	now = now.Add(time.Hour) // for which the launcher was suspended
	c.Tick(now)
	wrote := now.Add(3 * time.Second)
	for !c.Ending() {
		now = c.Deadline()
		if now.After(wrote) {
			c.Active(wrote)
		}
		c.Tick(now)
	}
	if failure := c.result.Failure; now.Sub(wrote) != 8*time.Second || failure.Status != 124 || !c.Collecting() {
		t.Errorf("after %v, got %+v", now.Sub(wrote), failure)
	}
}

func TestAnIdleJobIsStoppedButNotCancelled(t *testing.T) {
	now := time.Unix(1000, 0)
	c := New(now, Config{Hosts: []string{"n1"}, Grace: time.Minute, Debug: job.Debugging{IdleTimeout: time.Second}})
	c.Add(job.First, []job.App{{Argv: []string{"app"}, Count: 1}}, job.LayoutOf([]int{0}), false)
	c.Handle(now, job.Event{Kind: job.Started, Proc: job.Proc{Job: job.First}, PID: 1})
	for !c.Collecting() {
		now = c.Deadline()
		c.Tick(now)
	}

	c.Collected(now)
	if grace := c.Deadline().Sub(now); grace != time.Minute || c.result.Cancellation != nil {
		t.Errorf("got a grace period of %v and the cancellation %v, want a minute and none", grace, c.result.Cancellation)
	}

	c.Handle(now, job.Event{Kind: job.Exited, Proc: job.Proc{Job: job.First}})
	hurried := false
	for action := c.Next(); action != nil; action = c.Next() {
		shutDown, _ := action.(ShutDown)
		hurried = hurried || shutDown.Hurried
	}
	if !hurried || !c.ending.hurryAt.IsZero() {
		t.Errorf("got %v and %v, want a bound on the ranks' children and none on the agents", hurried, c.ending.hurryAt)
	}
}
