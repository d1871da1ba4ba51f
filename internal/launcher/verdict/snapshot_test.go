package verdict

import (
	"slices"
	"strings"
	"testing"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/launcher/control"
	"tutti/internal/tree/wire"
)

func snapshotOf(ranks ...control.RankState) Snapshot {
	return Snapshot{
		Origin: diagnosis.Origin{Host: "head", PID: 9}, Command: []string{"a.out", "b c"},
		Age: 61600 * time.Millisecond, Hosts: []string{"n1", "n2"}, Ranks: slices.Values(ranks),
		Running: func(id job.ID) bool { return id == 3 },
	}
}

func started(rank, node int) control.RankState {
	return control.RankState{Proc: rankOf(rank), Node: node, PID: 100 + rank}
}

func joined(rank, node int) control.RankState {
	state := started(rank, node)
	state.Joined = true
	return state
}

func TestStatusSaysWhereEachRankIs(t *testing.T) {
	finalized := joined(2, 0)
	finalized.Finalized = true
	s := snapshotOf(
		joined(0, 0), joined(1, 0), finalized, joined(3, 0), started(4, 0), control.RankState{Proc: rankOf(5)},
		exited(6, 1), joined(7, 1),
		control.RankState{Proc: job.Proc{Job: 2}, Ended: true}, control.RankState{Proc: job.Proc{Job: 3}})
	s.Over = 1
	s.Answers = map[int]*wire.Findings{0: {Ranks: []wire.RankFindings{
		{Proc: rankOf(0), Met: true, Stack: []string{"solve", "main"}},
		{Proc: rankOf(1), Met: true, Stack: []string{"solve", "main"}},
	}}}

	expect(t, s.Overview(diagnosis.Question{}).Text,
		"job 9: a.out 'b c' on n[1-2], for 1m2s (pid 9 on head)",
		"  ranks 0-1: running",
		"  rank 2: finalised",
		"  rank 3: in MPI_Init",
		"  rank 4: started, no MPI_Init so far",
		"  rank 5: not yet started",
		"  rank 6: ended, exited with status 1",
		"  rank 7: on a node that does not answer",
		"  rank 0 of spawned job 3: not yet started",
		"  1 spawned job ended before",
		"stacks:",
		"  ranks 0-1 on n1: solve ← main")
}

func TestAFenceIsBlamedOnTheRanksThatHaveNotJoined(t *testing.T) {
	s := snapshotOf(joined(0, 0), joined(1, 1), started(2, 1))
	s.Answers = map[int]*wire.Findings{
		0: {Members: []job.Proc{rankOf(job.AllRanks)}, Ranks: []wire.RankFindings{{Proc: rankOf(0), InFence: true}}},
		1: {},
	}

	expect(t, s.AtTimeLimit(),
		"at the time limit:",
		"  rank 0: in MPI_Init, in a fence that waits for rank 2 on n2",
		"  rank 1: in MPI_Init",
		"  rank 2: started, no MPI_Init so far")
}

func TestAFenceWaitsOnlyForItsMembers(t *testing.T) {
	s := snapshotOf(joined(0, 0), joined(1, 0), joined(2, 0))
	s.Answers = map[int]*wire.Findings{0: {
		Members: []job.Proc{rankOf(0), rankOf(2)},
		Ranks: []wire.RankFindings{
			{Proc: rankOf(0), Met: true, InFence: true}, {Proc: rankOf(1), Met: true}, {Proc: rankOf(2), Met: true},
		},
	}}

	expect(t, s.AtTimeLimit(),
		"at the time limit:", "  rank 0: in a fence that waits for rank 2 on n1", "  ranks 1-2: running")
}

func TestAStallIsNamedOnlyIfSomeRankWaits(t *testing.T) {
	expect(t, snapshotOf(started(0, 0), started(1, 1)).Stall())
	expect(t, snapshotOf(joined(0, 0), exited(1, 0)).Stall())
	expect(t, snapshotOf(joined(0, 0), started(1, 0), started(2, 1)).Stall()+"\n",
		"still waiting for ranks 1-2 on n[1-2] to call MPI_Init; `tutti status --stacks` shows more")
}

func TestStatusNamesOnlyTheHostsThatHaveRanks(t *testing.T) {
	expect(t, snapshotOf(started(0, 1)).Overview(diagnosis.Question{}).Text,
		"job 9: a.out 'b c' on n2, for 1m2s (pid 9 on head)", "  rank 0: on a node that does not answer")
}

func TestNodesThatAreAwaitedComeBeforeAnyRank(t *testing.T) {
	s := snapshotOf(started(0, 0))
	s.Awaited = []string{"n2"}

	expect(t, s.Stall()+"\n", "still waiting for n2 to start")
	expect(t, s.Overview(diagnosis.Question{}).Text, "job 9: a.out 'b c' on n[1-2], for 1m2s (pid 9 on head)", "  waiting for n2 to start")
	expect(t, Progress(1, 2)+"\n", "tutti: 1 of 2 nodes are ready")
}

func TestEachRankHasAStateForScripts(t *testing.T) {
	s := snapshotOf(joined(0, 0), joined(1, 0), joined(2, 0), started(3, 0), exited(4, 0), joined(5, 1))
	s.Origin.Scheduler, s.Origin.Job = "Slurm", "17"
	s.Answers = map[int]*wire.Findings{0: {Ranks: []wire.RankFindings{
		{Proc: rankOf(0), Met: true, Finalizing: true},
		{Proc: rankOf(1), Met: true, Stopped: true},
		{Proc: rankOf(2), Met: true, Stack: []string{"MPI_Init_thread", "main"}},
	}}}

	overview := s.Overview(diagnosis.Question{Ranks: true})
	var states []string
	for _, rank := range overview.Ranks {
		states = append(states, rank.State)
	}
	want := []string{"finalizing", "stopped", "initializing", "running", "ended", "unknown"}
	if !slices.Equal(states, want) || overview.ID != "17" || overview.Ranks[5].Host != "n2" || overview.Ranks[5].PID != 105 {
		t.Errorf("got %+v", overview)
	}
}

func TestAStackBreaksOnlyBetweenFrames(t *testing.T) {
	frame := strings.Repeat("f", 30) + " at solver.c:212"
	expect(t, indentStacks([]string{"rank 0: " + frame + arrow + frame + arrow + "main"}),
		"  rank 0: "+frame, "      ← "+frame+" ← main")
}

func TestAFrameworksRanksAreExpectedInMPIOnlyOnceOneIsThere(t *testing.T) {
	for want, first := range map[string]control.RankState{
		"  ranks 0-1: running\n":                  started(0, 0),
		"  rank 1: started, no MPI_Init so far\n": joined(0, 0),
	} {
		s := snapshotOf(first, started(1, 0))
		s.MeetsUnseen, s.Answers = true, map[int]*wire.Findings{0: {}}
		if got := s.AtTimeLimit(); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want it to end with %q", got, want)
		}
	}
}

func TestPythonIsNotExpectedInMPIUnlessItRunsMPI4Py(t *testing.T) {
	for command, want := range map[string]string{
		"python3 train.py": "  rank 0: running\n", "python -m mpi4py a.py": "  rank 0: started, no MPI_Init so far\n",
	} {
		s := snapshotOf(started(0, 0))
		s.Command, s.Answers = strings.Fields(command), map[int]*wire.Findings{0: {}}
		if got := s.AtTimeLimit(); !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q, want it to end with %q", command, got, want)
		}
	}
}
