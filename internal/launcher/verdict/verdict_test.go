package verdict

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/launcher/control"
	"tutti/internal/launcher/picture"
	"tutti/internal/start"
)

func expect(t *testing.T, got string, lines ...string) {
	t.Helper()
	want := ""
	for _, line := range lines {
		want += line + "\n"
	}
	if got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func rankOf(rank int) job.Proc { return job.Proc{Job: job.First, Rank: rank} }

func exited(rank, status int) control.RankState {
	return control.RankState{Proc: rankOf(rank), PID: 100 + rank, Ended: true, Exited: true, Status: status}
}

func killed(rank int, signal syscall.Signal) control.RankState {
	state := exited(rank, 0)
	state.Signal = signal
	return state
}

func byRankZero() *job.Failure {
	return &job.Failure{Cause: job.CauseExit, Status: 3, Proc: new(rankOf(0)), Host: "n1", Message: "it failed"}
}

func verdictOf(result control.Result, ranks ...control.RankState) Verdict {
	return Verdict{Result: result, Ranks: slices.Values(ranks)}
}

func TestLinesBreakOnATerminalButNotInALog(t *testing.T) {
	const line = "one two three four five"
	expect(t, Format(0, line, "six"), "tutti: "+line, "tutti: six")
	expect(t, Format(30, line), "tutti: "+line)
	expect(t, Format(20, line), "tutti: one two three", "       four five")
}

func TestAVerdictGivesTheCauseFirstAndTheCureLast(t *testing.T) {
	announced := exited(6, 9)
	announced.Announced = true
	v := verdictOf(control.Result{Failure: byRankZero().Advise("try again"), Stopped: 2},
		exited(0, 3), exited(1, 1), exited(2, 1), exited(3, 0),
		killed(4, syscall.SIGTERM), killed(5, syscall.SIGKILL), announced, killed(7, syscall.SIGSEGV))
	v.LastWords, v.Diagnosis = []string{"a\tb\r", "", "\x1b[2J"}, []string{"the cause", "the cure"}

	expect(t, v.Text(0),
		"tutti: it failed",
		"tutti: try again",
		"tutti: stopped the other 2 ranks",
		"  also ranks 1-2: exited with status 1",
		"  also rank 7: killed by SIGSEGV",
		"  the last stderr of rank 0:",
		"  | a b",
		"  | ",
		`  | "\x1b[2J "`,
		"tutti: the cause",
		"tutti: the cure")
}

func TestTheWorstFateOfTheOtherRanksIsTold(t *testing.T) {
	for want, result := range map[string]control.Result{
		"stopped the other rank": {Failure: byRankZero(), Stopped: 1},
		"stopped 4 ranks":        {Failure: job.Errorf("no culprit"), Stopped: 4},
		"killed 2 ranks that had not ended; --grace sets the time allowed": {
			Failure: byRankZero(), Stopped: 4, Killed: 2,
		},
		"1 rank survived SIGKILL, probably stuck in a file system or a driver": {
			Failure: byRankZero(), Stopped: 4, Killed: 2, Stuck: 1,
		},
	} {
		result.Announced = true
		expect(t, verdictOf(result).Text(0), "tutti: "+want)
	}
}

func TestStoppedRanksAreNotMentionedAfterAFailedStartOrAClosedPipe(t *testing.T) {
	start := &job.Failure{Cause: job.CauseStart, Message: "not found"}
	expect(t, verdictOf(control.Result{Failure: start, Stopped: 3}).Text(0), "tutti: not found")
	expect(t, verdictOf(control.Result{Failure: &job.Failure{Cause: job.CauseOutput}, Stopped: 3}).Text(0))
}

func TestWithoutACulpritOnlyATimeLimitGetsADiagnosis(t *testing.T) {
	v := verdictOf(control.Result{Failure: job.Interrupted(syscall.SIGINT)})
	v.Diagnosis = []string{"the cause"}
	expect(t, v.Text(0), "tutti: interrupted by SIGINT")

	v.Failure = &job.Failure{Cause: job.CauseTimeLimit, Message: "too long"}
	expect(t, v.Text(0), "tutti: too long", "tutti: the cause")
}

func TestOnlyThreeKindsOfFollowerAreListed(t *testing.T) {
	v := verdictOf(control.Result{Failure: byRankZero()}, exited(1, 1), exited(2, 2), exited(3, 3), exited(4, 4))
	expect(t, v.Text(0),
		"tutti: it failed",
		"  also rank 1: exited with status 1",
		"  also rank 2: exited with status 2",
		"  also rank 3: exited with status 3",
		"  and others, which --report lists")
}

func TestLongDetailsAreCutUnlessThatSavesNothing(t *testing.T) {
	expect(t, indent(slices.Repeat([]string{"x"}, 41)...), slices.Repeat([]string{"  x"}, 41)...)

	want := append(slices.Repeat([]string{"  x"}, 40), "  and 2 more lines")
	expect(t, indent(slices.Repeat([]string{"x"}, 42)...), want...)
}

func TestAPostscriptTellsOfSilentAgentsAndDroppedOutput(t *testing.T) {
	expect(t, Format(0, Postscript(control.Result{})...))
	expect(t, Format(0, Postscript(control.Result{Silent: []string{"n1", "n2"}, Dropped: true})...),
		"tutti: tutti's agent on n[1-2] stopped answering, and may have left processes or files",
		"tutti: dropped the output that its reader had not yet taken")
}

func TestExitsAreFoldedIntoRanges(t *testing.T) {
	ranks := []control.RankState{exited(0, 0), {Proc: rankOf(1)}, exited(2, 0), {Proc: rankOf(3), PID: 7}}
	expect(t, Format(0, Exits(slices.Values(ranks))...),
		"tutti: ranks 0,2: exited with status 0", "tutti: rank 1: not started", "tutti: rank 3: lost")
}

func TestAReportTellsZeroFromUnknown(t *testing.T) {
	ranks := []control.RankState{exited(0, 0), killed(1, syscall.SIGTERM), {Proc: rankOf(2), Node: 1}}
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	outcome := Outcome{
		Failure: byRankZero(), Ranks: slices.Values(ranks), Hosts: []string{"n1", "n2"},
		Phases: Phases{at(100), at(101), at(103), at(106), at(110)},
	}

	outcome.Software = &job.Software{MPI: "MPICH"}
	ranks[0].PID, ranks[1].PID = 7, 8
	ranks[0].Footprint = job.Footprint{CPUs: topo.SetOf(0, 1), Usage: job.Usage{MaxRSS: 4096}}
	ranks[1].Footprint.CPUs = topo.SetOf(2)
	command := job.Command{Argv: []string{"tutti", "a"}, Release: "1.2", Spec: job.Spec{Dir: "/d"}}

	expect(t, string(outcome.Report(command)), `{"version":1,"status":3,`+
		`"cause":{"kind":"exit","job":1,"rank":0,"host":"n1","message":"it failed"},"ranks":[`+
		`{"job":1,"rank":0,"host":"n1","end":"exited with status 0","status":0,`+
		`"pid":7,"cpus":"0-1","cpu_seconds":0,"max_rss":4096},`+
		`{"job":1,"rank":1,"host":"n1","end":"killed by SIGTERM","status":null,"signal":"SIGTERM",`+
		`"pid":8,"cpus":"2","cpu_seconds":null,"max_rss":null},`+
		`{"job":1,"rank":2,"host":"n2","end":"not started","status":null,`+
		`"pid":null,"cpus":null,"cpu_seconds":null,"max_rss":null}],`+
		`"phases":{"agents":1,"start":2,"run":3,"teardown":4},"attempts":[],`+
		`"command":["tutti","a"],"directory":"/d","began":null,"versions":{"tutti":"1.2","mpi":"MPICH"},"settings":[]}`)
}

func TestPhasesThatWereNeverReachedTakeNoTime(t *testing.T) {
	phases := Phases{Began: time.Unix(100, 0), Finished: time.Unix(105, 0), Ended: time.Unix(106, 0)}
	got := string(Outcome{Phases: phases}.Report(job.Command{}))
	if !strings.Contains(got, `"ranks":[],"phases":{"agents":5,"start":0,"run":0,"teardown":1},"attempts":[]`) {
		t.Errorf("got %s", got)
	}
}

func TestADryRunShowsThePlanAndWhatTheRanksWouldGet(t *testing.T) {
	node := topo.Flat(topo.SetOf(0, 1))
	node.GPUs = []topo.Device{{Vendor: topo.AMD, Name: "0"}, {Index: 1, Vendor: topo.AMD, Name: "1"}}
	seats := []job.Seat{{CPUs: topo.SetOf(0), Bound: true, GPUs: []int{1}}}
	plan := &job.Plan{
		Counts: []int{1}, Layout: job.LayoutOf([]int{0}), Policy: "by slot",
		Nodes: []job.NodePlan{{Seats: seats, Oversubscribed: true}},
	}
	view := picture.View{Plan: plan, Hosts: []string{"n1"}, Topologies: []*topo.Topology{node}}
	text := Plan{View: view, Dialect: "Hydra", Env: job.Env{"MV2_ENABLE_AFFINITY=1"}}.Text(0)

	drawn, variables, _ := strings.Cut(text, "\ntutti adds each rank's identity")
	expect(t, drawn+"\n", fmt.Sprintf("1 rank on 1 node\ndialect: Hydra\npolicy: by slot\n%s", view.Draw(80)))
	for part, want := range map[string]bool{
		"  OMPI_MCA_mpi_oversubscribe=1\n":        true,
		"  ROCR_VISIBLE_DEVICES=1 (for rank 0)\n": true,
		"MV2_ENABLE_AFFINITY":                     false,
	} {
		if strings.Contains(variables, part) != want {
			t.Errorf("%q should be there: %v, in:\n%s", part, want, variables)
		}
	}
}

func TestRanksThatEndWellAfterSIGTERMAreMentioned(t *testing.T) {
	const first = "tutti: the Slurm job reached its time limit"
	reason := start.Reason{Kind: job.EvictedByTime, Words: "the Slurm job reached its time limit"}
	result := control.Result{Failure: reason.Failure("Slurm", syscall.SIGTERM), Stopped: 2}

	expect(t, verdictOf(result, exited(0, 0), exited(1, 0)).Text(0),
		first, "tutti: every rank then ended with status 0; --forward-signals TERM makes that the job's status")
	expect(t, verdictOf(result, exited(0, 0), exited(1, 1)).Text(0), first, "tutti: stopped 2 ranks")
	expect(t, verdictOf(result, exited(0, 0), killed(1, syscall.SIGTERM)).Text(0), first, "tutti: stopped 2 ranks")
}
