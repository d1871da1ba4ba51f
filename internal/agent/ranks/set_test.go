package ranks

import (
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"syscall"
	"testing"

	"tutti/internal/agent/node"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/runtimes/scratch"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/input"
	"tutti/internal/tree/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// table is made only once, since it reaps every child of the process.
var table = sync.OnceValues(proc.NewTable)

// host plays the agent. Its loop is the test's goroutine.
type host struct {
	*Set
	posts  chan func()
	events []job.Event
	faults []string
	stdout map[int]*os.File
	stdin  []input.Reader
	fed    bool
}

func (h *host) Post(f func())             { h.posts <- f }
func (h *host) Report(event job.Event)    { h.events = append(h.events, event) }
func (h *host) Fault(_ job.ID, err error) { h.faults = append(h.faults, err.Error()) }

func (*host) Warn(string)                                   {}
func (*host) Crashed(diagnosis.Crash)                       {}
func (h *host) Feed(_ *wire.Launch, readers []input.Reader) { h.stdin, h.fed = readers, true }
func (h *host) Contribute(part exchange.Fence, done func(exchange.Fence)) {
	h.Post(func() { done(part) })
}
func (h *host) Request(exchange.Request, func(exchange.Answer)) {}

func (h *host) Pump(rank job.Proc, _ int, stream job.Stream, file *os.File, _ Listener) {
	if stream == job.Stdout {
		h.stdout[rank.Rank] = file
	}
}

// launch returns once a job of two ranks, of which the second reads stdin, has started or failed to.
func launch(t *testing.T, argv ...string) *host {
	h := beginLaunch(t, argv...)
	h.until(func() bool { return h.fed })
	return h
}

// beginLaunch returns before the loop has heard of any rank.
func beginLaunch(t *testing.T, argv ...string) *host {
	t.Setenv("TMPDIR", t.TempDir())
	children, err := table()
	must(t, err)
	spec := job.Spec{Apps: []job.App{{Argv: argv, Count: 2}}, Dir: t.TempDir()}
	step := func(string) func() { return func() {} }
	n, err := node.Prepare(node.Config{Processes: children, Step: step, Setup: &wire.Setup{
		Route: start.Route{Host: "n1", Direct: true}, Nodes: 1, Spec: spec,
		Settings: job.Settings{
			PMI:       job.PMISettings{LibPMIx: job.NoLibrary, FD: true},
			Slingshot: job.SlingshotSettings{Mode: job.SlingshotByHand},
		},
	}})
	must(t, err)
	// Close would also look through the shared memory of the tests that run beside this one.
	t.Cleanup(func() { _ = os.Remove(filepath.Join(scratch.System().Shared, filepath.Base(n.Directory()))) })
	n.Setup.Direct = false // so that stdin comes through a pipe

	h := &host{posts: make(chan func(), 100), stdout: map[int]*os.File{}}
	h.Set = NewSet(Config{Host: h, Node: n, Table: children, Step: step, Busy: new(sync.WaitGroup)})
	h.Launch(&wire.Launch{
		Job: job.First, Name: "first", Spec: spec, Layout: job.LayoutOf([]int{0, 0}), Stdin: 1,
		Shares: wire.Shares([]job.NodePlan{{Seats: []job.Seat{{Rank: 0}, {Rank: 1}}}}),
	})
	return h
}

func (h *host) until(done func() bool) {
	for !done() {
		(<-h.posts)()
	}
}

func (h *host) untilAllHaveEnded() { h.until(func() bool { return len(h.running()) == 0 }) }

// life returns the kinds of a rank's events, and the last of them.
func (h *host) life(rank int) (kinds []job.EventKind, last job.Event) {
	for _, event := range h.events {
		if event.Proc.Rank == rank && event.Kind != job.Identified { // which comes only on a slow machine
			kinds, last = append(kinds, event.Kind), event
		}
	}
	return kinds, last
}

func TestRanksKnowWhoTheyAreAndOnlyOneReadsStdin(t *testing.T) {
	h := launch(t, "/bin/sh", "-c", `read -r line; echo "$PMI_RANK of $PMI_SIZE: $line"; exit $((PMI_RANK + 3))`)
	if len(h.stdin) != 1 {
		t.Fatalf("%d ranks read stdin", len(h.stdin))
	}
	_, _ = h.stdin[0].Pipe.WriteString("typed\n")
	h.untilAllHaveEnded()

	for rank, want := range []string{"0 of 2: \n", "1 of 2: typed\n"} {
		printed, _ := io.ReadAll(h.stdout[rank])
		kinds, last := h.life(rank)
		if string(printed) != want || !slices.Equal(kinds, []job.EventKind{job.Started, job.Exited}) {
			t.Errorf("rank %d printed %q, and went through %v", rank, printed, kinds)
		}
		if last.Code != rank+3 {
			t.Errorf("rank %d ended with %+v", rank, last)
		}
	}
}

func TestRanksMeetInABarrierAndAnAbortComesBeforeTheExit(t *testing.T) {
	const script = `ask() { echo "cmd=$*" >&3; read -r reply <&3; }
ask init pmi_version=1 pmi_subversion=1; ask barrier_in; echo "${reply%% *}"; echo cmd=abort exitcode=9 >&3`
	h := launch(t, "/bin/sh", "-c", script)
	h.untilAllHaveEnded()

	for rank := range 2 {
		printed, _ := io.ReadAll(h.stdout[rank])
		kinds, _ := h.life(rank)
		want := []job.EventKind{job.Started, job.Joined, job.Aborted, job.Exited}
		if string(printed) != "cmd=barrier_out\n" || !slices.Equal(kinds, want) {
			t.Errorf("rank %d printed %q, and went through %v", rank, printed, kinds)
		}
	}
}

func TestRunningRanksAreSurveyedAndStopped(t *testing.T) {
	h := launch(t, "/bin/sleep", "600")
	found := wire.Findings{Members: []job.Proc{{Job: job.First, Rank: 1}}}
	pids := h.Survey(&found)
	_, started := h.life(1)
	h.Signal(wire.Signal{Signal: syscall.SIGTERM, Stop: true})
	h.untilAllHaveEnded()

	want := []wire.RankFindings{{Proc: job.Proc{Job: job.First}}, {Proc: started.Proc, InFence: true}}
	if !reflect.DeepEqual(found.Ranks, want) || pids[1] != started.PID {
		t.Errorf("got %+v and %v", found.Ranks, pids)
	}
	for rank := range 2 {
		_, last := h.life(rank)
		if last.Signal != syscall.SIGTERM {
			t.Errorf("rank %d ended with %+v", rank, last)
		}
	}
}

func TestARankThatRunsBeforeTheLoopHasHeardOfItMissesNoSignal(t *testing.T) {
	h := beginLaunch(t, "/bin/sleep", "600")
	<-h.Job(job.First).Registered()
	h.Signal(wire.Signal{Signal: syscall.SIGUSR1})
	h.Signal(wire.Signal{Signal: syscall.SIGTERM, Stop: true})
	h.until(func() bool { return h.fed })
	h.untilAllHaveEnded()

	for rank := range 2 {
		_, last := h.life(rank)
		if last.Signal != syscall.SIGUSR1 {
			t.Errorf("rank %d ended with %+v", rank, last)
		}
	}
}

func TestAMissingProgramIsOneFaultAndEveryRankUnstarted(t *testing.T) {
	h := launch(t, "./absent")
	if !slices.Equal(h.faults, []string{"cannot find ./absent on n1"}) {
		t.Errorf("got %q", h.faults)
	}
	for rank := range 2 {
		kinds, _ := h.life(rank)
		if !slices.Equal(kinds, []job.EventKind{job.Unstarted}) {
			t.Errorf("rank %d went through %v", rank, kinds)
		}
	}
}
