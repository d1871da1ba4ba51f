package topcmd

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"tutti/internal/command/table"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/outliers"
	"tutti/internal/debug/profile"
	"tutti/internal/job"
)

// simulated has 100 ranks on a node. Its last rank works while the others wait, and the one before that leaks.
func simulated(size int, host, program string) diagnosis.Overview {
	var ranks []diagnosis.RankOverview
	for r := range size {
		ranks = append(ranks, diagnosis.RankOverview{
			Job: job.First, Rank: r, Host: fmt.Sprintf("%s%03d", host, r/100), PID: 1_000_000 + r, State: "running",
			Live: &profile.Live{
				CPUPercent: 100, RSS: 200 << 20, Threads: 3, BusyThreads: 1, CPUs: 1, MPIShare: new(0.95), Samples: 200,
			},
		})
	}
	ranks[size-1].MPIShare, ranks[size-2].RSSTrend = new(0.03), 100<<20

	answer := diagnosis.NewOverview(diagnosis.Origin{PID: 4121}, diagnosis.Running, "")
	answer.Command, answer.Seconds, answer.Load = []string{program, "big.mesh"}, 130, outliers.OfLaunch(ranks)
	return *answer
}

func TestTenThousandRanksFitASmallScreenWithTheOutliersFirst(t *testing.T) {
	got := strings.Join(render([]diagnosis.Overview{simulated(10_000, "nid", "./solver")}, 80, 16), "\n")
	const want = `job 4121, for 2m10s: ./solver big.mesh
10000 ranks on 100 nodes: 100% CPU each, 1.9T of memory, 95% in MPI
less in MPI: 1 rank; memory grows: 1 rank

NODE    RANKS   CPU  WAIT  MPI  MEM    TREND  BUSY  THREADS  NOTES
nid099    100  100%    0%  94%  20G  +100M/s   100      300      2
nid000    100  100%    0%  95%  20G        0   100      300      -
and 98 more nodes

RANK  NODE     CPU  WAIT  MPI   MEM    TREND  BUSY  THREADS  NOTE
9999  nid099  100%    0%   3%  200M        0   1/1        3  less in MPI
9998  nid099  100%    0%  95%  200M  +100M/s   1/1        3  memory grows
   0  nid000  100%    0%  95%  200M        0   1/1        3  -
   1  nid000  100%    0%  95%  200M        0   1/1        3  -
   2  nid000  100%    0%  95%  200M        0   1/1        3  -
and 9995 more ranks`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestAnyScreenGetsPrintableLinesThatFit(t *testing.T) {
	const odd = "計算\x1b[2J\u009b\n\xff\u202e"
	silent := diagnosis.NewOverview(diagnosis.Origin{}, "silent", odd+"\r"+odd)
	jobs := []diagnosis.Overview{simulated(300, odd, odd), *silent, simulated(2, strings.Repeat("n", 200), "a")}

	for shown := 1; shown <= len(jobs); shown++ {
		for _, columns := range []int{1, 2, 3, 10, 40, 80, 300} {
			for rows := range 30 {
				lines := render(jobs[:shown], columns, rows)
				if len(lines) > rows {
					t.Fatalf("got %d lines for %d rows", len(lines), rows)
				}
				for _, line := range lines {
					if table.Width(line) > columns || strings.ContainsFunc(line, isUnprintable) {
						t.Fatalf("got %q for %d columns", line, columns)
					}
				}
			}
		}
	}
}

func isUnprintable(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }

func TestJobsShareAScreenAndTheRestAreCounted(t *testing.T) {
	var jobs []diagnosis.Overview
	for range 20 {
		jobs = append(jobs, simulated(4, "n", "a"))
	}
	headings := regexp.MustCompile(`(?m)^job `)

	two := strings.Join(render(jobs[:2], 80, 24), "\n")
	if strings.Count(two, "\nRANK ") != 2 {
		t.Errorf("got\n%s", two)
	}
	all := strings.Join(render(jobs, 80, 24), "\n")
	if len(headings.FindAllString(all, -1)) != 7 || !strings.HasSuffix(all, "and 13 more; tutti top ID shows one") {
		t.Errorf("got\n%s", all)
	}
}

func TestALargerJobIsAskedLessOften(t *testing.T) {
	for ranks, want := range map[int]time.Duration{2: 2 * time.Second, 10_000: 4 * time.Second, 1e5: 40 * time.Second} {
		got := pauseAfter([]diagnosis.Overview{{}, {Load: &diagnosis.Load{Total: node{Ranks: ranks}}}})
		if got != want {
			t.Errorf("%d ranks: got %v", ranks, got)
		}
	}
}

func TestTheEndOfAnAgentIsNotTakenForThatOfItsLaunch(t *testing.T) {
	for relayed, want := range map[bool]string{
		false: "job 7 has ended",
		true:  "job 7 has ended or restarted; its launcher is on n1",
	} {
		last := diagnosis.NewOverview(diagnosis.Origin{Host: "n1", PID: 7}, diagnosis.Running, "")
		last.Relayed = relayed
		got := farewell(diagnosis.Target{}, []diagnosis.Overview{*last})
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
