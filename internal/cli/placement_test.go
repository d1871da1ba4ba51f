package cli

import (
	"fmt"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

func TestMapping(t *testing.T) {
	check(t, func(c job.Command) job.Mapping { return c.Spec.Policy.Map }, map[string]job.Mapping{
		"--map-by SLOT":                           {Kind: job.BySlot},
		"--bynode --nolocal":                      {Kind: job.ByNode, NoLocal: true},
		"--map-by socket:PE=2,span":               {Kind: job.ByObject, Level: topo.Package, PE: 2, Span: true},
		"--map-by core:4":                         {Kind: job.ByObject, Level: topo.Core, Width: 4},
		"--map-by ppr:3:numa":                     {Kind: job.ByObject, Level: topo.NUMA, Per: 3},
		"-npersocket 2":                           {Kind: job.ByObject, Level: topo.Package, Per: 2},
		"-pernode":                                {Kind: job.ByNode, Per: 1},
		"--map-by node --map-by :nolocal":         {Kind: job.ByNode, NoLocal: true},
		"--cpus-per-proc 2 --map-by node":         {Kind: job.ByNode, PE: 2},
		"--map-by numa:span --map-by node":        {Kind: job.ByNode},
		"OMPI_MCA_rmaps_base_mapping_policy=node": {Kind: job.ByNode},
	})
}

func TestPolicy(t *testing.T) {
	byNUMA := job.Mapping{Kind: job.ByObject, Level: topo.NUMA}
	interleaved := job.Memory{Mode: job.MemoryInterleave, Domains: topo.SetOf(1)}
	check(t, func(c job.Command) job.Policy { return c.Spec.Policy }, map[string]job.Policy{
		"-N 2 --map-by numa":                        {Map: byNUMA, PerNode: 2},
		"--map-by numa -N 2":                        {Map: byNUMA, PerNode: 2},
		"I_MPI_PERHOST=3":                           {PerNode: 3, Wrap: true},
		"I_MPI_PERHOST=3 -grr allcores":             {Wrap: true},
		"--dialect hydra":                           {Wrap: true, Alternate: true, Single: true},
		"--dialect hydra -n 0":                      {Wrap: true, Alternate: true},
		"--dialect openmpi4":                        {Alternate: true, Balance: true},
		"--map-by pe-list=4-5,1:ordered":            {CPUSet: []int{4, 5, 1}, Ordered: true},
		"--cpu-list 1,0 --bind-to cpu-list:ordered": {CPUSet: []int{1, 0}, Ordered: true},
		"I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=0-1":      {Excluded: topo.SetOf(0, 1)},
		"--map-by :ordered":                         {},
		"--cpu-set 3,0":                             {CPUSet: []int{3, 0}},
		"--map-by :hwtcpus:oversubscribe":           {Threads: true, Oversubscribe: true},
		"--use-hwthread-cpus --map-by :corecpus":    {},
		"--oversubscribe --nooversubscribe":         {Strict: true},
		"--rank-by node":                            {Rank: job.RankByNode},
		"--rank-by socket:span":                     {Rank: job.RankBySpan},
		"--gpus-per-rank 2":                         {GPUsPerRank: 2},
		"--gpu-bind closest":                        {GPUsPerRank: 1},
		"--mem-per-rank 1.5g":                       {MemoryPerRank: 3 << 29},
		"TUTTI_MEM_PER_RANK=2G":                     {MemoryPerRank: 2 << 30},
		"TUTTI_MEM_PER_RANK=2G --mem-per-rank 0":    {},
		"--exclusive":                               {Exclusive: true},
		"PALS_EXCLUSIVE=1":                          {Exclusive: true},
		"TUTTI_EXCLUSIVE=1 --shared":                {},
		"--membind none":                            {FirstTouch: true},
		"--membind local":                           {Memory: job.Memory{Mode: job.MemoryBind}},
		"--membind interleave:1":                    {Memory: interleaved},
	})
}

func TestBinding(t *testing.T) {
	lists := func(sets ...topo.Set) job.Binding { return job.Binding{Kind: job.BindLists, Lists: sets} }
	pairs := lists(topo.SetOf(0, 1), topo.SetOf(4, 5))
	check(t, func(c job.Command) job.Binding { return c.Spec.Policy.Bind }, map[string]job.Binding{
		"--bind-to none":                  {Kind: job.BindNone},
		"--bind-to l3cache:2":             {Kind: job.BindObject, Level: topo.L3, Width: 2},
		"--bind-to core:overload-allowed": {Kind: job.BindObject, Level: topo.Core, Overload: true},
		"--cpu-bind verbose,threads":      {Kind: job.BindObject, Level: topo.Thread},
		"--bind-to core --cpu-bind depth": {},
		"--bind-to user:0+1,4-5":          pairs,
		"--cpu-bind list:0,1:4-5":         pairs,
		"--cpu-bind mask:0x3:30":          pairs,

		"I_MPI_PIN_DOMAIN=[3,0x30]":            pairs,
		"I_MPI_PIN_PROCESSOR_LIST=3,0":         lists(topo.SetOf(3), topo.SetOf(0)),
		"I_MPI_PIN_PROCESSOR_LIST=allcores":    {Kind: job.BindObject, Level: topo.Core, Overload: true},
		"I_MPI_PIN=off I_MPI_PIN_DOMAIN=numa":  {Kind: job.BindNone},
		"-binding pin=disable":                 {Kind: job.BindNone},
		"-genv I_MPI_PIN_DOMAIN cache2":        {Kind: job.BindObject, Level: topo.L2, Overload: true},
		"I_MPI_PIN_DOMAIN=numa --bind-to core": {Kind: job.BindObject, Level: topo.Core},
	})
	check(t, func(c job.Command) bool { return c.ShowBindings }, map[string]bool{
		"--bind-to core":        false,
		"--bind-to core:report": true,
		"--cpu-bind verbose":    true,
		"--display bindings":    true,
	})
}

func TestShares(t *testing.T) {
	domain := job.Share{Size: 4, Threads: true, Wish: true, Source: "I_MPI_PIN_DOMAIN"}
	check(t, func(c job.Command) job.Share { return c.Spec.Policy.Share }, map[string]job.Share{
		"--cpus-per-rank 3": {Size: 3, Source: "--cpus-per-rank"},
		"-d 2":              {Size: 2, Wish: true, Source: "--depth"},
		"I_MPI_PIN_DOMAIN=omp OMP_NUM_THREADS=4,2": domain,
		"I_MPI_PIN_DOMAIN=2 -binding domain=4":     domain,
		"I_MPI_PIN_DOMAIN=omp":                     {},
	})
}

func TestRankfile(t *testing.T) {
	amongFiles(t, map[string]string{
		"named":    "# last first\nRank 1 = b slots=1:0-1; 0:*\nrank 0=a slot=2,4\n",
		"pasted":   "\ufeffrank\u00a00\u00a0=\u202f+n2\u00a0slot=\u200b0\u00a0\n\u00a0\n",
		"relative": "rank 0=+n2 slot=0\n",
	})
	check(t, func(c job.Command) []job.RankLine { return c.Spec.Policy.Rankfile }, map[string][]job.RankLine{
		"--rankfile named": {
			{Host: "a", Slots: []job.Slot{
				{Package: topo.Absent, Cores: topo.SetOf(2)},
				{Package: topo.Absent, Cores: topo.SetOf(4)},
			}},
			{Host: "b", Slots: []job.Slot{{Package: 1, Cores: topo.SetOf(0, 1)}, {Package: 0}}},
		},
		"--rankfile pasted":               {{Node: 2, Slots: []job.Slot{{Package: topo.Absent, Cores: topo.SetOf(0)}}}},
		"--map-by rankfile:file=relative": {{Node: 2, Slots: []job.Slot{{Package: topo.Absent, Cores: topo.SetOf(0)}}}},
	})
	check(t, func(c job.Command) string { return fmt.Sprint(slotsOf(c.Hosts)) }, map[string]string{
		"-rf named":                   "[a:0 b:0]",
		"-rf relative":                "[]",
		"--map-by rankfile -rf named": "[a:0 b:0]",
	})
}

func TestBadPlacements(t *testing.T) {
	amongFiles(t, map[string]string{
		"twice": "rank 0=a slot=0\nrank 0=a slot=1",
		"gap":   "rank 1=a slot=0",
		"prose": "\nput it anywhere",
		"slot":  "rank 0=a slot=x",
	})
	refuses(t, map[string]string{
		"--bind-to ''":           `--bind-to: unknown value ""`,
		"--cpu-bind ''":          `--cpu-bind: unknown value ""`,
		"--map-by rankfile":      "--map-by rankfile names no file",
		"--map-by :":             "unknown value",
		"--map-by sokcet":        "did you mean socket?",
		"--map-by ppr:2":         "ppr needs a count and an object",
		"--map-by ppr:0:node":    `"0" is not a whole number of 1 or more`,
		"--map-by dist":          "does not support dist; use",
		"--map-by core:spam":     "did you mean SPAN?",
		"--bind-to core:tightly": `unknown value "tightly"`,
		"--cpu-bind mask:0":      "not a hexadecimal CPU mask",
		"--cpu-set 3-1":          "not a number or a rising range",
		"--cpu-set 0-65535,0":    "more CPUs than the limit",
		"-N 0":                   "of 1 or more",
		"I_MPI_PIN_DOMAIN=shelf": `I_MPI_PIN_DOMAIN: unknown value "shelf"`,
		"-rf twice":              "twice:2: rank 0 is placed twice",
		"-rf gap":                "gap has no line for rank 0",
		"-rf prose":              "prose:2: cannot read",
		"-rf slot":               `slot:1: "x" is not a number`,
	})
}
