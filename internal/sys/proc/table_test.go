package proc

import (
	"bufio"
	"errors"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/job/topo"
	"tutti/test/testenv"
)

// table is the one that a process can have. It reaps every child, so Alone is tested in package helper.
var table = sync.OnceValue(func() *Table {
	t, _ := NewTable()
	return t
})

func must(t *testing.T, errs ...error) {
	t.Helper()
	err := errors.Join(errs...)
	if err != nil {
		t.Fatal(err)
	}
}

// script starts sh, and returns its output.
func script(t *testing.T, text string, cpus topo.Set) (*Process, *bufio.Scanner) {
	t.Helper()
	return scriptAs(t, text, Command{CPUs: cpus})
}

func scriptAs(t *testing.T, text string, command Command) (*Process, *bufio.Scanner) {
	t.Helper()
	out, err := PipeFrom()
	must(t, err)
	defer out.Handed()
	t.Cleanup(func() { _ = out.Ours.Close() })

	command.Path, command.Argv, command.Files = "/bin/sh", []string{"sh", "-c", text}, []uintptr{0, out.Theirs, 2}
	p, err := table().Start(command)
	must(t, err)
	return p, bufio.NewScanner(out.Ours)
}

func nextPID(t *testing.T, lines *bufio.Scanner) Info {
	t.Helper()
	lines.Scan()
	pid, err := strconv.Atoi(lines.Text())
	must(t, err)
	info, _ := Inspect(pid)
	return info
}

func TestAChildThatUlimitKillsHasTickedUpToIt(t *testing.T) {
	busy, _ := script(t, "ulimit -t 1; while :; do :; done", nil)
	idle, _ := script(t, "kill -KILL $$", nil)
	if busy.Ticked() < time.Second || idle.Ticked() >= time.Second {
		t.Errorf("got %v and %v", busy.Ticked(), idle.Ticked())
	}
}

func TestQuickChildrenKeepTheirOwnStatuses(t *testing.T) {
	var starters sync.WaitGroup
	for code := range 100 {
		starters.Go(func() {
			p, _ := script(t, "exit "+strconv.Itoa(code), nil)
			if got := p.Wait().ExitStatus(); got != code {
				t.Errorf("got %d for %d", got, code)
			}
		})
	}
	starters.Wait()
}

func TestChildrenStartBound(t *testing.T) {
	allowed, err := Affinity(0)
	must(t, err)
	last := topo.SetOf(slices.Max(slices.Collect(allowed.All())))
	for _, cpus := range []topo.Set{last, nil} {
		_, lines := script(t, "grep Cpus_allowed_list /proc/self/status", cpus)
		lines.Scan()
		want := allowed
		if cpus != nil {
			want = cpus
		}
		if got := strings.Fields(lines.Text())[1]; got != want.String() {
			t.Errorf("got %s, want %v", got, want)
		}
	}
}

func TestASlowExecHoldsUpNoExit(t *testing.T) {
	testenv.Need(t, ForkThreads() > 1, "two cores")
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would wait for the thread that forks
	parent, lines := script(t, "(sleep 1000 & echo $!); exec sleep 1000", nil)
	orphan := nextPID(t, lines)

	// Opening a file waits for the holder of a lease on it, as it would for a file server.
	slow := t.TempDir() + "/slow"
	must(t, os.WriteFile(slow, []byte("#!/bin/sh\n"), 0o755))
	lease, err := unix.Open(slow, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	must(t, err)
	defer unix.Close(lease)
	_, err = unix.FcntlInt(uintptr(lease), unix.F_SETLEASE, unix.F_WRLCK)
	must(t, err)
	started := make(chan struct{})
	go func() {
		defer close(started)
		_, _ = table().Start(Command{Path: slow, Argv: []string{"slow"}})
	}()
	for state := unix.F_WRLCK; state == unix.F_WRLCK; {
		state, _ = unix.FcntlInt(uintptr(lease), unix.F_GETLEASE, 0)
	}

	must(t, unix.Kill(orphan.PID, unix.SIGKILL))
	for present := true; present; {
		_, present = Inspect(orphan.PID)
	}
	parent.Signal(syscall.SIGTERM)
	parent.Wait()
	select {
	case <-started:
		t.Error("the exits waited for the exec")
	default:
	}
	_, _ = unix.FcntlInt(uintptr(lease), unix.F_SETLEASE, unix.F_UNLCK)
	<-started
}

func TestSweepFindsWhatLeftItsParentAndSession(t *testing.T) {
	parent, lines := script(t, `sleep 1000 & echo $!; setsid sh -c 'echo $$; exec sleep 1000' &`, nil)
	child, daemon := nextPID(t, lines), nextPID(t, lines)
	parent.Wait()

	table().KillOffspring(true)
	if child.Alive() || !daemon.Alive() {
		t.Errorf("sparing daemons, the child lives: %v, and the daemon: %v", child.Alive(), daemon.Alive())
	}
	table().KillOffspring(false)
	if daemon.Alive() {
		t.Error("the daemon lives")
	}
}

func TestAWrapperDoesNotOutliveItsProgramsSignal(t *testing.T) {
	// The idle children draw out the time between the first signal and the last.
	const wrapper = `sleep 1000 & app=$!; for i in $(seq 200); do sleep 1000 & done; echo ready; wait $app; exit 0`
	defer table().KillOffspring(false)
	p, lines := scriptAs(t, wrapper, Command{Group: syscall.Getpgrp()})
	lines.Scan()

	p.Signal(syscall.SIGTERM)
	status := p.Wait()
	if status.Signal() != syscall.SIGTERM {
		t.Errorf("the wrapper went on to its next command, and gave %d", status.ExitStatus())
	}
}

func TestOnlyHandlersInTheGroupAreCatchers(t *testing.T) {
	parent, lines := script(t, `sleep 1000 & sh -c 'trap exit USR1; echo $$; sleep 1000 & wait' & wait`, nil)
	defer table().KillOffspring(false)
	catcher := nextPID(t, lines)

	got := Catchers(syscall.SIGUSR1, map[int]bool{parent.PID: true})
	isCatcher := func(info Info) bool { return info.PID == catcher.PID }
	isParent := func(info Info) bool { return info.PID == parent.PID }
	if !slices.ContainsFunc(got, isCatcher) || slices.ContainsFunc(got, isParent) ||
		len(Catchers(syscall.SIGUSR1, nil)) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestAKillIsSureOnlyInTheJobsOwnCgroup(t *testing.T) {
	for group, want := range map[string]bool{"/own": true, "/shared": false, "/job_7/step_0/user": true} {
		root := t.TempDir()
		dir := root + "/sys/fs/cgroup" + group
		members := strconv.Itoa(os.Getpid())
		if group != "/own" {
			members += "\n" + unrelatedPID(t)
		}
		count := func(n string) error {
			return os.WriteFile(dir+"/memory.events", []byte("oom 9\noom_kill "+n+"\n"), 0o600)
		}
		must(t, os.MkdirAll(dir, 0o700), os.MkdirAll(root+"/proc/self", 0o700), count("4"))
		must(t, os.WriteFile(root+"/proc/self/cgroup", []byte("0::"+group+"\n"), 0o600))
		must(t, os.WriteFile(dir+"/cgroup.procs", []byte(members), 0o600))

		watch := WatchOOM(root)
		early, _ := watch.Claim()
		must(t, count("5"))
		killed, sure := watch.Claim()
		again, _ := watch.Claim()
		if early || !killed || again || sure != want {
			t.Errorf("%s: got %v, then %v and sure %v, then %v", group, early, killed, sure, again)
		}
	}
}

// unrelatedPID starts a sibling of this process, which is neither above nor below it.
func unrelatedPID(t *testing.T) string {
	sibling := &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Cloneflags: syscall.CLONE_PARENT}}
	pid, err := syscall.ForkExec("/bin/sleep", []string{"sleep", "600"}, sibling)
	must(t, err)
	t.Cleanup(func() { _ = syscall.Kill(pid, syscall.SIGKILL) })
	return strconv.Itoa(pid)
}

func TestFind(t *testing.T) {
	top := t.TempDir()
	must(t, os.MkdirAll(top+"/bin/folder", 0o755), os.Mkdir(top+"/work", 0o755))
	for name, mode := range map[string]os.FileMode{
		"bin/both": 0o755, "work/both": 0o755, "work/app": 0o755, "work/text": 0o644,
	} {
		must(t, os.WriteFile(top+"/"+name, nil, mode))
	}
	for name, want := range map[string]string{
		"both": top + "/bin/both", "./both": top + "/work/both", "app": top + "/work/app",
		"text": "permission denied", "folder": "is a directory", "absent": "no such file or directory",
	} {
		got, err := Find(name, top+"/bin", top+"/work")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
	_, err := FindTool("app", top+"/bin", top+"/work")
	if !errors.Is(err, unix.ENOENT) {
		t.Errorf("a tool in the working directory gave %v", err)
	}
}
