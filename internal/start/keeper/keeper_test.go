package keeper

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"tutti/internal/job"
	"tutti/internal/start/bootstrap"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/sigaction"
)

// TestMain also plays a keeper whose agent is missing, a keeper with an agent, and that agent.
func TestMain(m *testing.M) {
	role := ""
	if len(os.Args) > 1 {
		role = os.Args[1]
	}
	options, _ := reexec.Parse(os.Args[1:])

	switch role {
	case string(reexec.LinkStdio), string(reexec.LinkListen):
		Keep(reexec.At("/nonexistent/tutti"), options)
	case reexec.Keeper:
		Keep(reexec.Self(), reexec.Options{Link: reexec.LinkStdio})
	case reexec.Agent:
		fates := make(chan string)
		release := Watch(options.Lifeline, options.Node, func(syscall.Signal) {}, func(fate string) { fates <- fate })
		fmt.Println("watching")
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

func TestAFateNamesTheNodeIfThatHasAName(t *testing.T) {
	for name, want := range map[string]string{
		"":   "\n@@tutti@@ - fate it fell\n",
		"n1": "\n@@tutti@@ n1 fate it fell\n",
	} {
		got := fateLine(name, "it fell")
		if got != want {
			t.Errorf("got %q, want %q", got, want)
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
	for link, onStdout := range map[reexec.Link]bool{reexec.LinkStdio: false, reexec.LinkListen: true} {
		var stdout, stderr strings.Builder
		keeper := exec.Command(reexec.Self().Path, string(link), "node=n1")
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

// fateOfKeeper returns what an agent says after its keeper has had a signal.
func fateOfKeeper(t *testing.T, signal syscall.Signal) string {
	var stderr strings.Builder
	keeper := exec.Command(reexec.Self().Path, reexec.Keeper)
	keeper.Env = []string{"TMPDIR=" + t.TempDir()}
	keeper.Stderr = &stderr
	_, err := keeper.StdinPipe()
	must(t, err)
	pipe, err := keeper.StdoutPipe()
	must(t, err)
	must(t, keeper.Start())

	stdout := bufio.NewReader(pipe)
	_, err = stdout.ReadString('\n')
	must(t, err)
	must(t, keeper.Process.Signal(signal))
	fate, _ := io.ReadAll(stdout)
	_ = keeper.Wait()

	reported, _ := bootstrap.SplitFate(stderr.String())
	if reported != string(fate) {
		t.Errorf("the parent was told %q, want %q", reported, fate)
	}
	return string(fate)
}

func TestAnAgentSaysThatItsKeeperWasKilled(t *testing.T) {
	const want = "tutti's keeper was killed"
	got := fateOfKeeper(t, syscall.SIGKILL)
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnAgentSavesItsKeepersDump(t *testing.T) {
	fate := fateOfKeeper(t, syscall.SIGABRT)
	start, path, _ := strings.Cut(fate, "; the dump is in ")
	dump, _ := os.ReadFile(path)
	if !strings.HasPrefix(start, "tutti's keeper crashed") || !strings.Contains(string(dump), "keeper.Keep") {
		t.Errorf("got %q and the dump %.300q, want a crash and the keeper's stack", fate, dump)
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
	lifeline, err := proc.PipeTo()
	must(t, err)
	relayed, followed := make(chan syscall.Signal), make(chan struct{})
	go func() {
		file := os.NewFile(lifeline.Theirs, "lifeline")
		defer file.Close()
		readSignals(bufio.NewReader(file), func(signal syscall.Signal) { relayed <- signal })
		close(followed)
	}()
	agent, ended := sleeper(t), make(chan syscall.WaitStatus)
	fromScheduler, forsaken := make(chan sigaction.Arrival), make(chan struct{})
	go func() {
		ended <- supervise(agent, lifeline.Ours, signalSources{fromScheduler: fromScheduler, forsaken: forsaken})
	}()

	send := func(signal syscall.Signal) {
		select {
		case fromScheduler <- sigaction.Arrival{Signal: signal}:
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
	<-followed
}
