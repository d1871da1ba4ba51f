package slurm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
)

func TestRanksFollowTheJobsDistribution(t *testing.T) {
	const uneven = "SLURM_JOB_ID=7 SLURM_JOB_NODELIST=n[1-3] SLURM_TASKS_PER_NODE=4,1,2 "
	for env, want := range map[string]string{
		"":                                "[]",
		"SLURM_NTASKS=7":                  "[]",
		"SLURM_NTASKS=5":                  "[0 0 1 2 2]",
		"SLURM_DISTRIBUTION=cyclic:block": "[0 1 2 0 2 0 0]",
		"SLURM_DISTRIBUTION=block:cyclic": "[]",
		"SLURM_DISTRIBUTION=plane=3":      "[0 0 0 1 2 2 0]",
		"SLURM_STEP_ID=0 SLURM_NTASKS=1 SLURM_JOB_CPUS_PER_NODE=2(x3)":    "[]",
		"SLURM_DISTRIBUTION=plane SLURM_DIST_PLANESIZE=2":                 "[0 0 1 2 2 0 0]",
		"SLURM_DISTRIBUTION=block,Pack SLURM_NTASKS=5":                    "[0 0 0 1 2]",
		"SLURM_DISTRIBUTION=arbitrary SLURM_ARBITRARY_NODELIST=n3,n1,n3":  "[2 0 2]",
		"SLURM_DISTRIBUTION=arbitrary SLURM_ARBITRARY_NODELIST=n3,absent": "[]",
	} {
		a, err := readAllocation(strings.Fields(uneven + env))
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(a.Order); got != want {
			t.Errorf("%s: got %s, want %s", env, got, want)
		}
	}
}

func TestAnOrderHasEveryTaskAndKeepsToTheSlots(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := layout{
			slots:  rapid.SliceOfN(rapid.IntRange(1, 9), 1, 6).Draw(t, "slots"),
			run:    rapid.IntRange(0, 4).Draw(t, "run"),
			packed: rapid.Bool().Draw(t, "packed"),
		}
		l.tasks = rapid.IntRange(1, sum(l.slots)).Draw(t, "tasks")
		order := l.order()
		if order == nil && l.run == 0 && l.tasks == sum(l.slots) {
			return
		}

		counts := make([]int, len(l.slots))
		for _, node := range order {
			counts[node]++
			if counts[node] > l.slots[node] {
				t.Fatalf("%v overfills node %d", order, node)
			}
		}
		if len(order) != l.tasks || l.tasks >= len(l.slots) && slices.Contains(counts, 0) {
			t.Fatalf("got %v", order)
		}
	})
}

func sum(numbers []int) int {
	total := 0
	for _, n := range numbers {
		total += n
	}
	return total
}

func FuzzSlurmVariables(f *testing.F) {
	f.Add("n[1-3]", "4(x2),1", "5", "plane=2,Pack", "n2,n1")
	f.Add("a,b", "1,9", "", "arbitrary", "b,a,b")
	f.Fuzz(func(t *testing.T, nodes, counts, tasks, distribution, arbitrary string) {
		a, err := readAllocation(job.Env{
			"SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=" + nodes, "SLURM_TASKS_PER_NODE=" + counts, "SLURM_NTASKS=" + tasks,
			"SLURM_DISTRIBUTION=" + distribution, "SLURM_ARBITRARY_NODELIST=" + arbitrary,
		})
		if err != nil {
			return
		}
		if slices.ContainsFunc(a.Order, func(node int) bool { return node < 0 || node >= len(a.Hosts) }) {
			t.Fatalf("%v is no order of %d hosts", a.Order, len(a.Hosts))
		}
	})
}
