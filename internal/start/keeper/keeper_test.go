package keeper

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sys/crash"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/sigaction"
)

// TestMain also plays a keeper whose agent is missing, and an agent that watches its keeper.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case string(reexec.LinkStdio), string(reexec.LinkListen):
		options, _ := reexec.Parse(os.Args[1:])
		Keep(reexec.At("/nonexistent/tutti"), options, crash.Notice{})
	case reexec.Agent:
		fates := make(chan string)
		release := Watch(3, func(syscall.Signal) {}, func(fate string) { fates <- fate })
		fmt.Print(<-fates)
		release()
	default:
		m.Run()
	}

}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFateNamesTheNodeOnlyUnderSlurm(t *testing.T) {
	for name, want := range map[string]string{
		"":   "\n@@tutti@@ - fate it fell\n",
		"n1": "\n@@tutti@@ n1 fate it fell\n",
	} {
		t.Setenv("SLURMD_NODENAME", name)
		if FateLine("it fell") != want {
			t.Errorf("got %q", FateLine("it fell"))
		}
	}
}

func TestOnlyALackOfDescriptorsGetsAdvice(t *testing.T) {
	for errno, want := range map[syscall.Errno]string{syscall.EMFILE: "raise ulimit -n", syscall.ENOENT: ""} {
		got := job.AsFailure(StartFailure(fmt.Errorf("fork: %w", errno)))
		if got.Advice != want || !strings.HasPrefix(got.Message, "start the agent: fork: "+errno.Error()) {
			t.Errorf("got %+v", *got)
		}
	}
}

func TestAKeeperReportsWhereItsParentListens(t *testing.T) {
	t.Setenv("SLURMD_NODENAME", "n1")
	for link, onStdout := range map[reexec.Link]bool{reexec.LinkStdio: false, reexec.LinkListen: true} {
		var stdout, stderr strings.Builder
		keeper := exec.Command(reexec.Self().Path, string(link))
		keeper.Stdout, keeper.Stderr = &stdout, &stderr
		must(t, keeper.Run())

		report, other := stderr.String(), stdout.String()
		if onStdout {
			report, other = other, report
		}
		if !strings.HasPrefix(report, "\n@@tutti@@ n1 fate start the agent: no such file") || other != "" {
			t.Errorf("%s: got %q, and elsewhere %q", link, report, other)
		}
	}
}

func TestAnAgentSaysHowItsKeeperDied(t *testing.T) {
	t.Setenv("SLURMD_NODENAME", "")
	dump := t.TempDir() + "/dump"
	must(t, os.WriteFile(dump, nil, 0o600))

	for notice, want := range map[crash.Notice]string{
		{File: dump + ".absent"}:      "tutti's keeper was killed",
		{File: dump}:                  "tutti's keeper crashed; the dump is in " + dump,
		{File: dump, Limits: "of it"}: "tutti's keeper crashed, perhaps because of it; the dump is in " + dump,
	} {
		lifeline, err := newLifeline(notice)
		must(t, err)
		output, err := proc.PipeFrom()
		must(t, err)
		agent, err := proc.Alone{}.Start(proc.Command{
			Path: reexec.Self().Path, Argv: []string{"tutti", reexec.Agent}, Env: os.Environ(),
			Files: []uintptr{0, output.Theirs, 2, lifeline.Theirs, output.Theirs},
		})
		must(t, err)
		output.Handed()
		lifeline.Discard()

		got, _ := io.ReadAll(output.Ours)
		_ = output.Ours.Close()
		if string(got) != FateLine(want)+want || agent.Wait() != 0 {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func sleeper(t *testing.T) *proc.Process {
	process, err := proc.Alone{}.Start(proc.Command{Path: "/bin/sleep", Argv: []string{"sleep", "600"}})
	must(t, err)
	t.Cleanup(process.Kill)
	return process
}

func TestSignalsArePassedOnButGivingUpKills(t *testing.T) {
	for sent, want := range map[syscall.Signal]syscall.Signal{
		syscall.SIGTERM: syscall.SIGTERM,
		GiveUp:          syscall.SIGKILL,
	} {
		agent, signals := sleeper(t), make(chan os.Signal, 1)
		signals <- sent

		got := supervise(agent, nil, signalSources{signals: signals})
		if got.Signal() != want || agent.Wait() != got {
			t.Errorf("after %v it %s", sent, job.Fate(got))
		}
	}
}

func TestAForsakenAgentIsKilled(t *testing.T) {
	agent, forsaken := sleeper(t), make(chan struct{})
	close(forsaken)

	got := supervise(agent, nil, signalSources{forsaken: forsaken})
	if got.Signal() != syscall.SIGKILL || agent.Wait() != got {
		t.Errorf("it %s", job.Fate(got))
	}
}

func TestAfterSlurmsSIGTERMAnAgentMayOutlastItsParent(t *testing.T) {
	notice := crash.Notice{File: "dump", Limits: "limits"}
	lifeline, err := newLifeline(notice)
	must(t, err)
	relayed, followed := make(chan syscall.Signal), make(chan crash.Notice)
	go func() {
		file := os.NewFile(lifeline.Theirs, "lifeline")
		defer file.Close()
		followed <- follow(file, func(signal syscall.Signal) { relayed <- signal })
	}()
	agent, ended := sleeper(t), make(chan syscall.WaitStatus)
	fromSlurm, forsaken := make(chan sigaction.Arrival), make(chan struct{})
	go func() {
		ended <- supervise(agent, lifeline.Ours, signalSources{fromSlurm: fromSlurm, forsaken: forsaken})
	}()

	send := func(signal syscall.Signal) {
		select {
		case fromSlurm <- sigaction.Arrival{Signal: signal}:
		case status := <-ended:
			t.Fatalf("the agent %s", job.Fate(status))
		}
		got := <-relayed
		if got != signal {
			t.Errorf("%v arrived as %v", signal, got)
		}
	}
	send(syscall.SIGTERM)
	close(forsaken)
	for range 20 {
		send(syscall.SIGURG)
	}

	agent.Kill()
	<-ended
	must(t, lifeline.Ours.Close())
	got := <-followed
	if got != notice {
		t.Errorf("the notice arrived as %+v", got)
	}
}
