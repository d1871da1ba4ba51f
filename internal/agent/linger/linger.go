package linger

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/agent/singleton"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/tree/wire"
)

// noticeTime is how long filters run before the user is told what the launch waits for.
const noticeTime = 30 * time.Second

// Options say how to wait.
type Options struct {
	Table *proc.Table
	Terms wire.LingerTerms
	// Failed is closed if the job fails during the wait, which ends the grace period.
	Failed <-chan struct{}
	// Stdin lists the pipes through which ranks got their stdin. Having inherited one makes no process a filter.
	Stdin []proc.Pipe
	// Waiting is called once if there is anything to wait for. Warn tells the user.
	Waiting func()
	Warn    func(string)
	// Killed, if set, takes the place of the warnings about processes that had not finished, and gets their names.
	Killed func(names string)
}

// Await returns when only daemons are left, or when ctx ends.
//
// It polls, because no event tells of a closed pipe or of the end of a grandchild.
func Await(ctx context.Context, options Options) {
	const soonest, latest = time.Millisecond, 200 * time.Millisecond
	terms := options.Terms
	w := waiter{Options: options, rules: rules{grace: terms.Grace, keepDaemons: terms.KeepDaemons}}
	w.terminals = sync.OnceValue(proc.OwnTerminals)
	for ctx.Err() == nil && w.step() {
		pause := min(max(time.Since(w.rules.began)/8, soonest), latest)
		select {
		case <-ctx.Done():
		case <-w.Failed:
			w.Failed, w.Terms.Failed, w.rules.grace = nil, true, 0
		case <-time.After(pause):
		}
	}
}

type waiter struct {
	Options
	rules rules
	// inherited holds the pipes that ranks got from tutti. It is nil until there is a process to judge.
	inherited      map[proc.Pipe]bool
	begun, noticed bool
	// terminals gives those that ranks may have got from tutti.
	terminals func() map[uint32]bool
}

// step reports whether there is more to wait for.
func (w *waiter) step() bool {
	d := w.rules.decide(time.Now(), w.look())
	if d.over {
		return false
	}
	if !w.begun {
		w.begun = true
		w.Waiting()
	}

	w.kill(d)
	if len(d.filters) > 0 && !w.noticed && time.Since(w.rules.began) > noticeTime {
		w.noticed = true
		w.Warn(fmt.Sprintf("the ranks have ended; waiting for %s on %s, to which they wrote",
			names(d.filters), w.Terms.Host))
	}
	return true
}

func (w *waiter) kill(d decision) {
	for _, p := range d.kill {
		p.Kill()
	}
	if w.Terms.Failed {
		return
	}

	notable := slices.DeleteFunc(d.kill, func(p process) bool { return p.daemon })
	unfinished := slices.Concat(notable, d.working, d.holding)
	if w.Killed != nil && len(unfinished) > 0 {
		w.Killed(names(unfinished))
		return
	}

	if len(d.holding) > 0 {
		w.Warn(fmt.Sprintf("killed %s on %s, detached but still holding the ranks' output; "+
			"have the rank wait for it, or redirect its output if it is a daemon", names(d.holding), w.Terms.Host))
	}
	if len(notable) > 0 {
		w.Warn(fmt.Sprintf("killed %s on %s, still running %v after the ranks had ended; --grace sets the time allowed",
			names(notable), w.Terms.Host, w.Terms.Grace))
	}
	if len(d.working) > 0 {
		w.Warn(fmt.Sprintf("killed %s on %s, detached and still at work after the ranks had ended; "+
			"have the rank wait for it, or give --keep-daemons", names(d.working), w.Terms.Host))
	}
}

func names(processes []process) string {
	const most = 5
	var all []string
	for _, p := range processes {
		if p.Name == "" {
			all = append(all, fmt.Sprint("process ", p.PID))
		} else {
			all = append(all, wording.Show(p.Name))
		}
	}

	slices.Sort(all)
	all = slices.Compact(all)
	if len(all) > most {
		all = append(all[:most], "others")
	}
	return strings.Join(all, ", ")
}

// look counts a zombie, whose children may not have been seen, and which its parent or this process will reap.
func (w *waiter) look() (processes []process) {
	session, _ := unix.Getsid(0)
	for _, info := range w.Table.Offspring() {
		if isTracer(info) {
			continue
		}

		p := process{Info: info, daemon: info.Session != session && !w.isMPIProgram(info)}
		if p.daemon && !w.Terms.KeepDaemons && !w.Terms.Failed {
			p.atWork, p.holdsOutput = isAtWork(info.PID), w.holdsOutput(info.PID)
		}
		for _, end := range proc.PipeEnds(info.PID) {
			switch {
			case end.Writes:
				p.outputs = append(p.outputs, end.Pipe)
			case (end.Descriptor == 0 || end.Named) && !w.isInherited(end.Pipe):
				p.inputs = append(p.inputs, end.Pipe)
			}
		}
		processes = append(processes, p)
	}
	return processes
}

func (w *waiter) holdsOutput(pid int) bool {
	isOfRank := func(descriptor int) bool {
		file := proc.StatDescriptor(pid, descriptor)
		if proc.IsTerminal(file) {
			return w.terminals()[file.Rdev_minor]
		}
		return w.isInherited(proc.Pipe{Device: unix.Mkdev(file.Dev_major, file.Dev_minor), Inode: file.Ino})
	}
	return isOfRank(unix.Stdout) || isOfRank(unix.Stderr)
}

// isMPIProgram tells a detached process that is no daemon. After a failure it makes no difference.
func (w *waiter) isMPIProgram(info proc.Info) bool {
	if w.Terms.KeepDaemons || w.Terms.Failed || info.Forked {
		return false
	}
	return singleton.UseOf(info.PID).Library != mpilib.Unknown
}

// isTracer recognises that of --backtrace, which stays for as long as any process that it follows.
func isTracer(info proc.Info) bool {
	if info.Name != filepath.Base(reexec.OwnPath) {
		return false
	}
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", info.PID))
	return slices.Contains(strings.Split(string(line), "\x00"), reexec.Tracer)
}

func (w *waiter) isInherited(pipe proc.Pipe) bool {
	if w.inherited != nil {
		return w.inherited[pipe]
	}

	w.inherited = map[proc.Pipe]bool{}
	for _, given := range w.Stdin {
		w.inherited[given] = true
	}
	for _, end := range proc.PipeEnds(os.Getpid()) {
		w.inherited[end.Pipe] = true
	}
	return w.inherited[pipe]
}
