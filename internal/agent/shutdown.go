package agent

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"tutti/internal/proc"
	"tutti/internal/wire"
)

const (
	// linger is the time that a rank's children, such as a wrapper's tee, get to finish its output.
	linger = 500 * time.Millisecond
	// stuckLimit is how long a shutdown waits for a start in progress. The keeper then cleans up instead.
	stuckLimit = 10 * time.Second
)

func (a *agent) parentLost() {
	close(a.orphaned)
	if a.tree != nil {
		a.tree.Close()
	}
	a.signal(wire.Signal{Signal: syscall.SIGKILL, Stop: true})
	a.shutdown(wire.Shutdown{Failed: true})
}

func (a *agent) hurryUp() { a.hurryOnce.Do(func() { close(a.hurry) }) }

func (a *agent) shutdown(order wire.Shutdown) {
	if a.ending {
		return
	}
	a.ending = true
	catchers := a.catchers
	go func() {
		stuck := time.AfterFunc(stuckLimit, func() { a.done <- errors.New("stuck starting the job, probably in a file system") })
		if a.busy.Wait(); !stuck.Stop() {
			return
		}
		a.awaitCatchers(catchers, order.Grace)
		if order.Failed {
			a.cleanUp()
			a.finishOutput(0)
		} else {
			a.finishOutput(linger)
			a.cleanUp()
		}
		if a.tree != nil {
			a.tree.Wait()
			a.relay.finish()
		}
		a.onLoop(func() { a.send(&wire.Message{Bye: true}) })
		// The parent closes first. Closing a socket with unread data can destroy what was sent on it.
		<-a.orphaned
		a.done <- nil
	}()
}

// onLoop runs a task on the loop and waits for it.
func (a *agent) onLoop(task func()) {
	finished := make(chan struct{})
	a.post(func() {
		task()
		close(finished)
	})
	<-finished
}

// awaitCatchers polls, because these are not all children of the agent.
func (a *agent) awaitCatchers(catchers []proc.Info, grace time.Duration) {
	for limit := time.After(grace); grace > 0 && slices.ContainsFunc(catchers, proc.Info.Alive); {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-limit:
			return
		case <-a.hurry:
			return
		}
	}
}

func (a *agent) finishOutput(wait time.Duration) {
	a.onLoop(func() {
		for _, s := range a.streams {
			s.pump.Finish(wait)
		}
		close(a.logs)
		a.logs = nil
	})
	a.pumps.Wait()
}

func (a *agent) cleanUp() {
	a.table.Sweep(a.setup != nil && a.setup.Settings.KeepDaemons)
	if a.node != nil {
		a.node.dismissTasks()
	}
	if a.node != nil && a.node.dir != nil {
		a.node.dir.Remove()
	}
}
