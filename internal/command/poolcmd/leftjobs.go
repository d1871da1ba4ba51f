package poolcmd

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"tutti/internal/command/terminal"
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/launcher"
	"tutti/internal/launcher/verdict"
	"tutti/internal/pool"
	"tutti/internal/signals"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

// lookEvery is how often the pool looks for what its command has left. Those processes are not all its children.
const lookEvery = 50 * time.Millisecond

// finishJobs waits for the jobs that the command has left, and returns the pool's status.
//
// Any other process that it has left may yet start a job, or may be a monitor that never ends. It is waited for until
// the pool has been idle for the grace period. That is counted in looks, so that a suspension does not use it up.
func (c *poolCommand) finishJobs() int {
	c.pool.CommandEnded()
	idleLimit := max(c.settings.Grace, time.Second)
	looking := time.NewTicker(lookEvery)
	defer looking.Stop()

	idle, seen := time.Duration(0), 0
	for waited := time.Duration(0); ; waited += lookEvery {
		jobs, others := c.look()
		idle += lookEvery
		if jobs.Unfinished > 0 || jobs.All > seen {
			idle, seen = 0, jobs.All
		}

		busy := jobs.Unfinished > 0 || slices.ContainsFunc(others, isLauncher)
		switch {
		case busy && c.termination != 0:
			return c.interrupted(c.termination)
		case !busy && (len(others) == 0 || idle > idleLimit || c.termination != 0):
			c.warnOf(others)
			c.tell(jobs.Summary()...)
			return jobs.Status
		case waited == time.Second && terminal.Width() > 0 && !c.settings.Quiet:
			c.tell("waiting for the jobs that the pool's command has left; Ctrl-C ends them")
		}

		ending := c.passSignalsUntil(looking.C)
		if ending != 0 {
			return c.interrupted(ending)
		}
	}
}

// look returns the jobs that were left and, if all have ended, the processes that could submit another.
func (c *poolCommand) look() (pool.Left, []proc.Info) {
	jobs := c.pool.Left()
	if jobs.Unfinished > 0 {
		return jobs, nil
	}

	others := c.orphans()
	return c.pool.Left(), others // a launcher that has gone by now has submitted before
}

func isLauncher(info proc.Info) bool { return proc.RunsThisProgram(info.PID) }

// passSignalsUntil gives the running jobs the signals that come meanwhile, but returns at one that ends them.
func (c *poolCommand) passSignalsUntil(due <-chan time.Time) (ending syscall.Signal) {
	for {
		select {
		case <-due:
			return 0
		case signal := <-c.heard:
			if signals.IsEnding(signal.Number) {
				return signal.Number
			}
			c.passToJobs(signal)
		}
	}
}

func (c *poolCommand) passToJobs(signal launcher.Signal) {
	given := c.wentToGroup(signal)
	switch {
	case signal.Suspends():
		c.suspend(given)
	case !given:
		c.pool.Signal(wire.Notice{Signal: signal.Number, Source: signal.Source})
	}
}

func (c *poolCommand) interrupted(signal syscall.Signal) int {
	c.termination = signal
	failure := job.Interrupted(signal)
	c.tell(failure.Message + " before the jobs that the pool's command left had ended")
	return failure.Status
}

func (c *poolCommand) warnOf(others []proc.Info) {
	const maxNamed = 5
	if len(others) == 0 || c.settings.Quiet {
		return
	}

	var names []string
	for _, info := range others[:min(len(others), maxNamed)] {
		names = append(names, fmt.Sprintf("%s (pid %d)", wording.Show(info.Name), info.PID))
	}
	if len(others) > maxNamed {
		names = append(names, fmt.Sprintf("and %d more", len(others)-maxNamed))
	}
	c.tell("warning: the pool ends, and takes no job from what its command left running: "+strings.Join(names, ", "),
		"have the command wait for such processes, or end them")
}

// tell waits for a reader of stderr until a signal ends the pool, and then for a moment.
func (c *poolCommand) tell(lines ...string) {
	if len(lines) == 0 {
		return
	}
	written := make(chan time.Time)
	go func() { // if it is left, it ends with the process
		defer close(written)
		fmt.Fprint(os.Stderr, verdict.Format(terminal.Width(), lines...))
	}()

	if c.termination == 0 {
		c.termination = c.passSignalsUntil(written)
	}
	select {
	case <-written:
	case <-time.After(time.Second):
	}
}
