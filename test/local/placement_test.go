package local

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	. "tutti/test/harness"
)

const (
	desk       = "package:1 [numa] l3:1 l2:8 l1d:1 core:1 pu:2(indexes=2*8:1*2)"
	twoSockets = "package:2 [numa] l3:1 core:4 pu:1"
)

type plannedRank struct {
	Rank, Node, App int
	Host, CPUs      string
	GPUs            []int
}

func plannedRanks(r Result) []plannedRank {
	r.T.Helper()
	var plan struct{ Ranks []plannedRank }
	r.Check(json.Unmarshal([]byte(r.Stdout), &plan) == nil, "a plan in JSON")
	return plan.Ranks
}

// plans checks a dry run against "HOST:CPUS ...", in which a host or its CPUs may be left out.
func plans(r Result, want string) Result {
	r.T.Helper()
	return r.Check(slices.EqualFunc(plannedRanks(r), strings.Fields(want), func(rank plannedRank, word string) bool {
		host, cpus, _ := strings.Cut(word, ":")
		return (host == "" || host == rank.Host) && (cpus == "" || cpus == rank.CPUs)
	}), "the plan %s", want)
}

// planner returns a shell in which tutti only plans, for a machine.
func planner(t *testing.T, machine string) *Shell {
	return NewShell(t, "TUTTI_DRY_RUN=1", "TUTTI_JSON=1", "TUTTI_TOPOLOGY="+machine)
}

// testdata/placement.jsonl records Open MPI 5.0.11's own answers.
func TestPlacementIsOpenMPI5s(t *testing.T) {
	t.Parallel()
	cases, err := os.ReadFile("testdata/placement.jsonl")
	Must(t, err)
	for line := range strings.Lines(string(cases)) {
		var c struct {
			Topology string
			Hosts    []struct {
				Name  string
				Slots int
			}
			Args    []string
			Ranks   []plannedRank
			Refused bool
		}
		Must(t, json.Unmarshal([]byte(line), &c))
		var hosts string
		for _, host := range c.Hosts {
			hosts += strings.TrimSuffix(fmt.Sprintf("%s slots=%d", host.Name, host.Slots), " slots=0") + "\n"
		}
		r := planner(t, c.Topology).Run("tutti -hostfile <(printf '%s') %s", hosts, strings.Join(c.Args, " "))
		if c.Refused {
			r.Exits(125).Prints("")
			continue
		}
		r.Check(slices.EqualFunc(plannedRanks(r), c.Ranks, func(a, b plannedRank) bool { return a.Rank == b.Rank && a.Node == b.Node && a.CPUs == b.CPUs }),
			"the plan %v", c.Ranks)
	}
}

func TestOpenMPIsDefectsAreNotCopied(t *testing.T) {
	t.Parallel()
	small, large := planner(t, desk), planner(t, "package:2 group:4 [numa] l3:4 core:4 pu:1")
	plans(small.Run("tutti -n 4 --map-by core --bind-to hwthread app"), ":0 :1 :2 :3")
	plans(small.Run("tutti -n 4 --bind-to hwthread app"), ":0 :8 :1 :9")
	plans(small.Run("tutti -n 2 --cpu-set 4-7 --bind-to core app"), ":4,12 :5,13")
	plans(small.Run("tutti -n 2 --cpu-set 4,5,6,7 --bind-to core app"), ":4,12 :5,13")
	plans(small.Run("tutti -H a:1,b:4,c:4 -n 7 --map-by node --bind-to core app"), "a b c b c b c")
	plans(small.Run("tutti -H a:8,b:8 --map-by node --bind-to core -n 1 app : -n 3 app"), "a b a b")
	for _, flags := range []string{"--map-by ppr:8:node", "-N 8", "-n 8", "-ppn 8"} {
		plans(large.Run("tutti %s app", flags), ":0-15 :16-31 :32-47 :48-63 :64-79 :80-95 :96-111 :112-127")
	}
	plans(large.Run("tutti --map-by ppr:1:node app"), ":0-127")
	plans(large.Run("tutti --map-by ppr:1:node:PE=128 app"), ":0-127")
	plans(large.Run("tutti -n 4 --map-by slot app"), ":0-31 :32-63 :64-95 :96-127")
	plans(large.Run("tutti -H a:128,b:128 -n 4 --map-by node app"), "a:0-63 b:0-63 a:64-127 b:64-127")
}

func TestSizesOfShares(t *testing.T) {
	t.Parallel()
	s := planner(t, twoSockets)
	plans(s.Run("tutti --cpus-per-rank 3 app"), ":0-2 :4-6")
	plans(s.Run("tutti -H a,b --cpus-per-rank 4 -n 4 app"), "a:0-3 b:0-3 a:4-7 b:4-7")
	s.Run("tutti --cpus-per-rank 3 -n 3 app").Exits(125).Says("cannot bind 3 ranks to 3 cores each: there is room for 2", "ask for less")
	plans(s.Run("SLURM_JOB_ID=1 SLURM_JOB_NODELIST=a SLURM_TASKS_PER_NODE=2 SLURM_CPUS_PER_TASK=2 tutti app"), "a:0-1 a:4-5")
	plans(s.Run("I_MPI_PIN_DOMAIN=socket tutti -n 2 app"), ":0-3 :4-7")
	plans(s.Run("I_MPI_PIN_DOMAIN=[0x3,c] tutti -n 2 app"), ":0-1 :2-3")
	plans(s.Run("I_MPI_PIN_PROCESSOR_LIST=5,1 tutti -n 2 app"), ":5 :1")
	plans(s.Run("OMP_NUM_THREADS=5 tutti -n 2 app"), ":0-3 :4-7").
		Says(`^warning: OMP_NUM_THREADS is 5, but rank 0 has 4 CPUs \(--cpus-per-rank 5 asks for enough\)$`)
	plans(planner(t, desk).Run("I_MPI_PIN_DOMAIN=4 tutti -n 2 app"), ":0-1,8-9 :2-3,10-11")
	NewShell(t).Run("tutti -n 1 env | grep -c ^OMP_").Prints("0\n")
}

func TestRankfile(t *testing.T) {
	t.Parallel()
	s := planner(t, twoSockets)
	s.Write("ranks", "\ufeffrank 1 = b slot=1:0-2 # why\r\nRANK 0=a slot=1\r\n\r\nrank 2=a slot=0:3,1:*")
	plans(s.Run("tutti --rankfile ranks app"), "a:1 b:4-6 a:3-7")
	plans(s.Run("tutti -H x:2,y --map-by rankfile:file=<(echo rank 0=+n1 slot=0-3) app"), "y:0-3")
	s.Run("tutti --rankfile ranks -n 4 app").Exits(125).Says("no line for rank 3")
	s.Run("echo rank 0=a slot=8 >bad; tutti -rf bad app").Exits(125).Says("rank 0 of the rankfile: on a, there is no core 8")
	s.Run("echo rank 0 a >bad; tutti -rf bad app").Exits(125).Says(`bad:1: cannot read "rank 0 a"`, "a line looks like")
}

func TestGPUs(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	machine := s.WithGPUs()
	plans(s.Run("tutti --dry-run --json %s --gpus-per-rank 1 app", machine), ":6-7 :2-3").Shows(`"cpus":"2-3".*"gpus":\[1\]`)
	const show = " sh -c 'echo $TUTTI_RANK $CUDA_VISIBLE_DEVICES $CUDA_DEVICE_ORDER'"
	s.Run("tutti %s --gpus-per-rank 1"+show, machine).Succeeds().PrintsLines("0 0 PCI_BUS_ID", "1 1 PCI_BUS_ID")
	s.Run("tutti %s --gpus-per-rank 1 --map-by package"+show, machine+" -n 2").Succeeds().PrintsLines("0 1 PCI_BUS_ID", "1 0 PCI_BUS_ID")
	s.Run("CUDA_VISIBLE_DEVICES=1 tutti %s --gpus-per-rank 1"+show, machine).Succeeds().Prints("0 1 PCI_BUS_ID\n")
	s.Run("tutti %s --gpus-per-rank 1 -n 3 true", machine).Exits(125).Says("3 ranks of 1 GPU each do not fit on 2 GPUs", "--oversubscribe")
	plans(s.Run("tutti --dry-run --json %s --gpus-per-rank 1 -n 4 --oversubscribe app", machine), ":6 :2 :7 :3")
	s.Run("tutti --topology 'core:2 pu:1' --gpus-per-rank 1 true").Exits(125).Says("the job has no GPU", "scheduler")
}

func TestMemoryBinding(t *testing.T) {
	t.Parallel()
	for flags, policy := range map[string]string{"": "default", "--membind local": "bind:", "-membind interleave:0": "interleave:0"} {
		NewShell(t).Run("tutti -n 1 %s head -1 /proc/self/numa_maps", flags).Succeeds().Shows("^[0-9a-f]+ " + policy)
	}
}

func TestRealDryRunAndReportedBindings(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.OnTwoCores()
	s.Run("tutti --dry-run touch started; ls").Succeeds().Shows(`^  1 \[\.#\] \d+$`).Shows("OMPI_MCA_schizo=ompi\n(  .*\n)*\\z")
	s.Run("tutti --dry-run no-such-program").Exits(127)
	s.Run("tutti --report-bindings -n 2 echo ran").Exits(0).Prints("ran\nran\n").Mentions(`^  0 \[#\.\] \d+$`)
}
