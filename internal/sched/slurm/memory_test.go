package slurm

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/sched/schedtest"
)

func TestEachRanksMemoryFollowsTheJobsBinding(t *testing.T) {
	for text, want := range map[string]string{
		"":                       "0 [  ]",
		"quiet,none":             "0 [  ]",
		"verbose,LOCAL":          "1 [  ]",
		"prefer,local":           "3 [  ]",
		"sort,rank":              "1 [0 1 2]",
		"map_mem:1,0":            "1 [1 0 1]",
		"mapmem=3*2,1,p":         "3 [3 3 1]",
		"quiet,mask_mem:0x3,c,v": "1 [0-1 2-3 0-1]",
	} {
		env := inJob(t, "far1", 1).With(job.Env{"SLURM_MEM_BIND=" + text})
		memory := expect(t, schedtest.CommandOf(env, job.Automatic), "slurm, far1:4").Adapt(job.Policy{}).Memory

		got := fmt.Sprint(memory.Mode, []topo.Set{memory.DomainsOf(0), memory.DomainsOf(1), memory.DomainsOf(2)})
		if got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestAMemoryBindingThatCannotBeReadIsRefusedUnlessTheUserChooses(t *testing.T) {
	for _, text := range []string{"nearby", "map_mem", "map_mem:a", "map_mem:1024", "mask_mem:0", "map_mem:0*0", "0"} {
		command := schedtest.CommandOf(inJob(t, "far1", 1).With(job.Env{"SLURM_MEM_BIND=" + text}), job.Automatic)
		expect(t, command, fmt.Sprintf("SLURM_MEM_BIND: tutti does not know the job's memory binding %q", text))

		command.Spec.Policy.FirstTouch = true
		expect(t, command, "slurm, far1:4")
	}
}

func TestAMapOfDomainsReadsBackAsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var items []string
		var want []topo.Set
		for _, domain := range rapid.SliceOfN(rapid.IntRange(0, 63), 1, 9).Draw(t, "domains") {
			items, want = append(items, fmt.Sprintf("%x", uint64(1)<<domain)), append(want, topo.SetOf(domain))
		}

		got, err := parseMemoryBinding("v,mask_mem:" + strings.Join(items, ",") + ",q")
		if err != nil || !reflect.DeepEqual(got.Lists, want) {
			t.Fatalf("got %v, %v, want %v", got.Lists, err, want)
		}
	})
}

func FuzzMemoryBinding(f *testing.F) {
	f.Add("verbose,prefer,mask_mem:0x3*2,c")
	f.Fuzz(func(t *testing.T, text string) {
		memory, _ := parseMemoryBinding(text)
		for _, domains := range memory.Lists {
			if domains.Len() == 0 {
				t.Fatalf("got a rank with no domain in %v, want one at least", memory.Lists)
			}
		}
	})
}
