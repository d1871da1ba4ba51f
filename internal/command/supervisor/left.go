package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/agent/linger"
	"tutti/internal/command/terminal"
	"tutti/internal/job"
	"tutti/internal/runtimes/standin"
	"tutti/internal/signals"
	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

// lookEvery is how often the script's processes are looked at. They are not all this one's children.
const lookEvery = 50 * time.Millisecond

// launchers lists the script's processes that run tutti, without those that they have started themselves.
func (s *supervisor) launchers() (found []proc.Info) {
	ofLauncher := map[int]bool{}
	for _, info := range s.table.Offspring() { // Each comes after its parent.
		switch {
		case ofLauncher[info.Parent]:
			ofLauncher[info.PID] = true
		case !info.Dying && proc.RunsThisProgram(info.PID):
			ofLauncher[info.PID] = true
			found = append(found, info)
		}
	}
	return found
}

func (s *supervisor) hasLaunchers() bool { return len(s.launchers()) > 0 }

// isStandIn tells the launcher that an MPICH program has started for itself. Signals are for that program.
func isStandIn(info proc.Info) bool {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", info.PID))
	_, call := standin.CutFlags(strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")[1:])
	return standin.IsCall(call)
}

// pollWhile returns when a condition no longer holds, or ctx ends.
func pollWhile(ctx context.Context, holds func() bool) {
	for ctx.Err() == nil && holds() {
		time.Sleep(lookEvery)
	}
}

// awaitStopped waits for the launchers to have passed a Ctrl-Z on, since their word goes through the pool.
func (s *supervisor) awaitStopped() {
	ctx, cancel := context.WithTimeout(context.Background(), signals.PoolPauseLimit)
	defer cancel()
	runs := func(info proc.Info) bool { return !info.Stopped && !isStandIn(info) }
	pollWhile(ctx, func() bool { return slices.ContainsFunc(s.launchers(), runs) })
}

// endLaunches follows a shell that has failed. Whoever has told the script to end also decides how long that may take.
func (s *supervisor) endLaunches() {
	s.tell(wire.Supervision{Ending: true})
	if !s.hasLaunchers() {
		return
	}

	// The signal that has ended the shell may still be on its way through this process.
	soon, cancel := context.WithTimeout(context.Background(), signals.BusyWitnessSkew)
	defer cancel()
	pollWhile(soon, func() bool { return !s.told.Load() && s.hasLaunchers() })
	if s.told.Load() {
		pollWhile(context.Background(), s.hasLaunchers)
		return
	}

	for _, info := range s.launchers() {
		_ = syscall.Kill(info.PID, syscall.SIGTERM)
	}
	const forVerdicts = 2 * time.Second
	grace, cancel := deadlines.WithLimit(context.Background(), s.terms.Grace+forVerdicts)
	defer cancel()
	pollWhile(grace, s.hasLaunchers)
}

// finishLaunches follows a shell that has ended well. It waits for what that has left, and returns the script's status.
func (s *supervisor) finishLaunches() int {
	if len(s.table.Offspring()) > 0 {
		survivors := wire.Survivors{At: time.Now().UnixNano()}
		for _, info := range s.launchers() {
			survivors.Launchers = append(survivors.Launchers, info.PID)
		}
		s.tell(wire.Supervision{ShellEnded: &survivors})
	}
	own := s.awaitOffspring()

	s.tell(wire.Supervision{Conclusion: &wire.Conclusion{Failure: own}})
	reply := s.awaitReply()
	switch {
	case reply == nil:
		terminal.Say(errNoPool())
		return job.StatusTutti
	case reply.Conclusion.Failure == nil:
		return 0
	case own != nil:
		terminal.Say(own)
	default:
		terminal.Say(job.Errorf("the script left a launch running, which has failed"))
	}
	return reply.Conclusion.Failure.Status
}

// awaitOffspring waits for launches however long they take. Any other process may yet start one, and otherwise has the
// time that those of a rank have. One that must be killed may have had work left, so that is a failure.
func (s *supervisor) awaitOffspring() (failure *job.Failure) {
	for len(s.table.Offspring()) > 0 {
		pollWhile(context.Background(), s.hasLaunchers)
		if s.told.Load() { // The agent waits for those that handle the signal.
			break
		}

		ctx, interrupt := context.WithCancel(context.Background())
		go func() {
			pollWhile(ctx, func() bool { return !s.hasLaunchers() && !s.told.Load() })
			interrupt()
		}()
		failure = cmp.Or(failure, s.linger(ctx))
		over := ctx.Err() == nil
		interrupt()
		if over && !s.hasLaunchers() {
			break
		}
	}
	return failure
}

// linger returns when only daemons are left, or ctx ends.
func (s *supervisor) linger(ctx context.Context) (failure *job.Failure) {
	// What has just left the session may be about to become a launcher.
	session, _ := unix.Getsid(0)
	isDaemon := func(info proc.Info) bool { return info.Session != session }
	settling, cancel := context.WithTimeout(ctx, linger.DaemonTime)
	defer cancel()
	pollWhile(settling, func() bool { return slices.ContainsFunc(s.table.Offspring(), isDaemon) })

	grace := max(s.terms.Grace, time.Second)
	killed := func(names string) {
		const form = "killed %s on %s, still running after the script had ended"
		failure = cmp.Or(failure, job.Errorf(form, names, hostaddr.Hostname()).
			Advise("have the script wait for what it starts in the background, or end that"))
	}
	terms := wire.LingerTerms{Host: hostaddr.Hostname(), Grace: grace, KeepDaemons: s.terms.KeepDaemons}
	linger.Await(ctx, linger.Options{
		Table: s.table, Terms: terms,
		Waiting: func() {}, Warn: func(warning string) { terminal.Say(job.Errorf("warning: %s", warning)) },
		Killed: killed,
	})
	return failure
}
