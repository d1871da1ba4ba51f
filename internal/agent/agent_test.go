package agent_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"tutti/internal/agent"
	"tutti/internal/cli"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/launcher"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/starttest"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

// A process has one reaper.
var table = sync.OnceValues(proc.NewTable)

// launch runs a real agent, with real ranks, at the far end of a pipe.
type launch struct {
	stdin     *os.File
	stops     chan agent.Stop
	signals   chan launcher.Signal
	questions chan launcher.Question
	// ready is closed by the first output.
	ready chan struct{}

	stdout, stderr strings.Builder
	status         int
}

func newLaunch() *launch {
	return &launch{
		stops: make(chan agent.Stop), signals: make(chan launcher.Signal), questions: make(chan launcher.Question),
		ready: make(chan struct{}),
	}
}

func (l *launch) Write(p []byte) (int, error) {
	if l.stdout.Len() == 0 {
		close(l.ready)
	}
	return l.stdout.Write(p)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run gives the flags, and then a script for bash. It also checks that no file is left.
func (l *launch) run(t *testing.T, flags, script string) *launch {
	t.Helper()
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	env := []string{"PATH=/usr/bin:/bin", "TMPDIR=" + temp}
	// libpmix can serve only once in a process.
	args := append(strings.Fields("--libpmix none --oversubscribe --pmi-fd "+flags), "bash", "-c", script)
	invocation, err := cli.Parse(cli.Input{Name: "tutti", Args: args, Env: env, Dir: "/"})
	must(t, err)
	processes, err := table()
	must(t, err)

	options := agent.Options{
		Table: processes, Env: env, Stops: l.stops, Method: func(*wire.Setup) start.Method { return starttest.Method{} },
	}
	var served error
	method := starttest.Method{Serve: func(_ start.Route, conn io.ReadWriteCloser) string {
		served = agent.Serve(conn, options)
		return ""
	}}
	l.status = launcher.Run(context.Background(), invocation.Command, launcher.Options{
		Cluster: sched.OfRoutes([]start.Route{{Host: "here"}}, job.SSH), Method: method,
		Stdin: l.stdin, Stdout: l, Stderr: &l.stderr, Signals: l.signals, Questions: l.questions,
	}).Status()

	must(t, served)
	left, _ := filepath.Glob(temp + "/*")
	if len(left) > 0 {
		t.Errorf("files are left: %q", left)
	}
	return l
}

func (l *launch) expect(t *testing.T, status int, stderr string, lines ...string) {
	t.Helper()
	got := strings.Fields(l.stdout.String())
	slices.Sort(got)
	if l.status != status || !slices.Equal(got, lines) || !strings.Contains(l.stderr.String(), stderr) {
		t.Errorf("got status %d, %q and %q; want %d, %q and %q", l.status, got, &l.stderr, status, lines, stderr)
	}
}

func TestRanksRunWithTheirVariables(t *testing.T) {
	newLaunch().run(t, "-x WORD=hi -n 2", "echo $WORD:$TUTTI_RANK/$TUTTI_SIZE").expect(t, 0, "", "hi:0/2", "hi:1/2")
}

func TestAFailureStopsTheOtherRanks(t *testing.T) {
	newLaunch().run(t, "-n 2", `[ $TUTTI_RANK = 1 ] && exit 3; exec sleep 1000`).
		expect(t, 3, "rank 1 on here exited with status 3")
}

func TestAProgramThatCannotStartIsNamed(t *testing.T) {
	newLaunch().run(t, "-n 1 ./absent : -n 1", "true").expect(t, 127, "./absent")
}

func TestStdinReachesAllRanks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "input")
	must(t, os.WriteFile(path, []byte(strings.Repeat("x", 1<<20)), 0o600))
	stdin, err := os.Open(path)
	must(t, err)
	defer stdin.Close()

	l := newLaunch()
	l.stdin = stdin
	l.run(t, "--stdin all -n 2", "wc -c").expect(t, 0, "", "1048576", "1048576")
}

// pmi is a client for bash. Each call prints nothing, and leaves the reply in $reply.
const pmi = `pmi() { echo "cmd=$*" >&$PMI_FD; read reply <&$PMI_FD; }; pmi init pmi_version=1 pmi_subversion=1; `

func TestRanksMeetThroughPMI(t *testing.T) {
	script := pmi + `pmi put kvsname=x key=k$PMI_RANK value=v$PMI_RANK; pmi barrier_in
		pmi get kvsname=x key=k$((1 - PMI_RANK)); echo $PMI_RANK:${reply##*value=}; pmi finalize`
	newLaunch().run(t, "-n 2", script).expect(t, 0, "", "0:v1", "1:v0")
}

func TestNamesAreServedByTheLauncher(t *testing.T) {
	script := pmi + `pmi publish_name service=s port=p; pmi lookup_name service=s
		for word in $reply; do case $word in port=*) echo $word; esac; done; pmi finalize`
	newLaunch().run(t, "-n 1", script).expect(t, 0, "", "port=p")
}

func TestABarrierGoesOnWithoutTheDead(t *testing.T) {
	script := pmi + `[ $PMI_RANK = 1 ] && exit 7; pmi barrier_in; echo through; pmi finalize`
	newLaunch().run(t, "--keep-going -n 2", script).expect(t, 7, "rank 1 on here exited with status 7", "through")
}

func TestASignalToTheAgentCancelsTheJob(t *testing.T) {
	l := newLaunch()
	go func() {
		<-l.ready
		l.stops <- agent.Stop{Signal: syscall.SIGTERM}
	}()
	l.run(t, "-n 1", "echo ready; exec sleep 1000").expect(t, 143, "tutti's agent on here got SIGTERM", "ready")
}

func TestRanksAreSurveyedAndSignalled(t *testing.T) {
	l, answer := newLaunch(), make(chan *diagnosis.Overview, 1)
	var status string
	go func() {
		<-l.ready
		l.questions <- launcher.Question{Answer: answer}
		status = (<-answer).Text
		l.signals <- launcher.Plain(syscall.SIGUSR1)
	}()

	l.run(t, "-n 1", `trap 'echo caught; exit' USR1; echo ready; while :; do sleep .05; done 2>/dev/null`)
	if !strings.Contains(l.stdout.String(), "caught") || !strings.Contains(status, "rank 0") {
		t.Errorf("it printed %q, and its status was %q", &l.stdout, status)
	}
}
