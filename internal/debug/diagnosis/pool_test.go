package diagnosis

import (
	"strings"
	"testing"
)

func runningJob(number int, command string) PoolJob {
	j := NewPoolJob(9, number)
	j.State, j.Hosts, j.Seconds, j.Command, j.Dir = Running, []string{"n1", "n2"}, 61.6, command, "/w"
	j.Whereabouts = "  rank 0: running\nstacks:\n  rank 0: main\n"
	return j
}

func studyOfFour() Pool {
	script, added, waiting := runningJob(2, "./mesh && mpirun ./solve"), runningJob(301, "echo\nx"), NewPoolJob(9, 3)
	script.Line, script.Attempt, script.Results = 5, 2, "/w/out/5.2"
	script.Launches = []PoolJob{runningJob(2, "./solve")}
	added.Added = true
	waiting.Line, waiting.Command, waiting.Dir = 6, strings.Repeat("é", 70), "/"+strings.Repeat("d", 50)+"/run7"
	return Pool{
		Counts: Counts{Done: 28, Failed: 2, Cancelled: 1, Running: 2, Waiting: 200}, Nodes: 2, Cores: 4,
		Jobs: []PoolJob{script, waiting, added},
	}
}

func TestThePoolsText(t *testing.T) {
	got := studyOfFour().Text(Origin{Host: "n1", PID: 9, Job: "17", Scheduler: "Slurm"}, Question{})
	want := `pool 9: 2 running, 200 waiting, 0 of 4 cores idle on 2 nodes
  28 done, 2 failed, 1 cancelled
  in Slurm job 17 on n1; on other machines, write 17 for 9
  job 9.2 (line 5, attempt 2) has run on n[1-2] for 1m2s in /w: ./mesh && mpirun ./solve
    a launch has run on n[1-2] for 1m2s in /w: ./solve
  job 9.301 (added) has run on n[1-2] for 1m2s in /w: "echo\nx"
  job 9.3 (line 6) has waited for 0s in ...` + strings.Repeat("d", 32) + "/run7: " + strings.Repeat("é", 57) + `...
  and 199 more waiting
`
	if got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestOneJobsText(t *testing.T) {
	p := studyOfFour()
	p.Jobs = p.Jobs[:1]
	got := p.Text(Origin{PID: 9}, Question{Target: Target{ID: "9", Number: 2}})
	want := `job 9.2 (line 5, attempt 2) has run on n[1-2] for 1m2s: ./mesh && mpirun ./solve
  directory: /w
  results: /w/out/5.2
  rank 0: running
  stacks:
    rank 0: main
  a launch has run on n[1-2] for 1m2s in /w: ./solve
    rank 0: running
    stacks:
      rank 0: main
`
	if got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestOnlyStacksListEveryRunningJob(t *testing.T) {
	p := Pool{Counts: Counts{Running: 500}}
	for number := range p.Running {
		p.Jobs = append(p.Jobs, runningJob(number+1, "./app"))
	}

	brief := p.Text(Origin{}, Question{})
	if strings.Count(brief, "./app") != maxRunningShown || !strings.HasSuffix(brief, "  and 400 more running\n") {
		t.Errorf("got:\n%s", brief)
	}
	stacks := strings.Count(p.Text(Origin{}, Question{Stacks: true}), "rank 0: main")
	if stacks != p.Running {
		t.Errorf("got %d stacks", stacks)
	}
}
