package slurm

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tutti/internal/job/hostlist"
	"tutti/internal/job/topo"
	. "tutti/test/harness"
)

var requestCount = flag.Int("requests", 24, "how many sbatch requests TestRanksGetWhatSrunGives draws")

// unevenNodes differ in all that Slurm counts. Another job holds a part of the last.
var unevenNodes = []shape{{2, 4, 2, 4}, {2, 4, 2, 4}, {1, 6, 1, 2}, {2, 3, 2, 4}}

// bothLaunchers is a batch script. Its first argument holds srun's flags, and the second tutti's.
const bothLaunchers = `#!/bin/bash
show='echo $SLURM_PROCID $SLURMD_NODENAME ${CUDA_VISIBLE_DEVICES:--} ${ROCR_VISIBLE_DEVICES:--} $SIMULATED_MASK'
unset TUTTI_OVERSUBSCRIBE
slots=$(($(sed -E 's/\(x([0-9]+)\)/*\1/g; s/,/+/g' <<<$SLURM_TASKS_PER_NODE)))
env | grep ^SLURM_ >env
scontrol -d show job $SLURM_JOB_ID >job

# Slurm 22.05 and 23.02 keep the job's --cpus-per-task from srun, unless it is repeated.
env ${SLURM_CPUS_PER_TASK:+SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK} \
	srun --immediate=3 ${1/SLOTS/$slots} sh -c "$show" >srun 2>srun.err || : >srun
{
	tutti $2 sh -c "$show" >tutti
	tutti $2 --dry-run --json true >plan
	tutti --gpu-bind none sh -c "$show" >unbound
} 2>tutti.err
`

// submission runs a request to its end, and prints "ran" if Slurm takes it and has room for it.
const submission = `mkdir %[1]s; cd %[1]s
id=$(sbatch --parsable -o out %[2]s ../comparison '%[3]s' '%[4]s' 2>refusal) || exit 0
while state=$(squeue -h -j $id -o %%T/%%r); [[ $state ]]; do
	case $state in
	PENDING/None) ;;
	PENDING/*) scancel $id ;;
	esac
	sleep 0.05
done
[[ ! -e unbound ]] || echo ran`

// rankResources is what one rank has.
type rankResources struct {
	node string
	// gpus holds its CUDA and ROCm lists.
	gpus string
	cpus topo.Set
}

// srunComparison is what became of one request.
type srunComparison struct {
	sbatchOptions
	// srun, tutti and unbound are by rank. srun is empty if it refused the job's own request.
	srun, tutti, unbound []rankResources
	// held is what the controller says that the job has on each node.
	held       map[string]rankResources
	complaints string
	dir        string
	// bindsLoneTasks means that this Slurm applies --gpu-bind also to the only task of a node.
	bindsLoneTasks bool
}

// compareWithSrun submits a request, and returns nil if it did not run.
func compareWithSrun(s *Shell, name string, r sbatchOptions, tuttiFlags string) *srunComparison {
	s.T.Helper()
	srunFlags := ""
	if !r.countsTasks {
		srunFlags = "--ntasks=SLOTS"
	}
	s.Write("comparison", bothLaunchers)
	quoted := "'" + strings.Join(r.options, "' '") + "'"
	if len(r.options) == 0 {
		quoted = ""
	}
	if s.Run(submission, name, quoted, srunFlags, tuttiFlags).Exits(0).Stdout == "" {
		return nil
	}

	o := &srunComparison{sbatchOptions: r, dir: s.Dir + "/" + name}
	o.srun, o.tutti = ranksIn(s.T, o.file("srun")), ranksIn(s.T, o.file("tutti"))
	o.unbound, o.held, o.complaints = ranksIn(s.T, o.file("unbound")), heldIn(s.T, o.file("job")), o.file("tutti.err")
	o.bindsLoneTasks = s.SlurmRelease() >= 2511

	var plan struct{ Ranks []struct{ Host, CPUs string } }
	if len(o.tutti) > 0 {
		Must(s.T, json.Unmarshal([]byte(o.file("plan")), &plan))
	}
	for rank, planned := range plan.Ranks {
		if rank >= len(o.tutti) || o.tutti[rank].node != planned.Host {
			s.T.Fatalf("%v: the dry run differs from the launch", r)
		}
		o.tutti[rank].cpus = setIn(s.T, planned.CPUs)
	}
	return o
}

func (o *srunComparison) file(name string) string {
	text, _ := os.ReadFile(o.dir + "/" + name) // a missing one shows as a difference
	return string(text)
}

func (o *srunComparison) String() string {
	variables := regexp.MustCompile(`(?m)^SLURM_\w*(TASK|CPUS_PER|GPU|TRES|DIST|THREAD)\w*=.*`)
	return fmt.Sprintf("held:  %v\nsrun:  %v %s\ntutti: %v\n%s", o.held, o.srun, o.file("srun.err"), o.tutti,
		strings.Join(variables.FindAllString(o.file("env"), -1), " "))
}

func (s rankResources) String() string {
	return fmt.Sprintf("%s(%v|%s)", s.node, s.cpus, strings.Fields(s.gpus)[0])
}

func setIn(t *testing.T, list string) topo.Set {
	t.Helper()
	set, err := topo.ParseSet(list)
	Must(t, err)
	return set
}

func ranksIn(t *testing.T, text string) []rankResources {
	t.Helper()
	ranks := make([]rankResources, strings.Count(text, "\n"))
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		mask, err := strconv.ParseUint(fields[4], 0, 64)
		Must(t, err)
		ranks[Number(t, fields[0])] = rankResources{fields[1], fields[2] + " " + fields[3], topo.SetOfMask([]uint64{mask})}
	}
	return ranks
}

func heldIn(t *testing.T, record string) map[string]rankResources {
	t.Helper()
	held := map[string]rankResources{}
	lines := regexp.MustCompile(` Nodes=(\S+) CPU_IDs=(\S+) .*GRES=(?:.*IDX:([-,0-9]+))?`)
	for _, match := range lines.FindAllStringSubmatch(record, -1) {
		gpus := "-"
		if match[3] != "" {
			list := slices.Collect(setIn(t, match[3]).All())
			gpus = strings.ReplaceAll(strings.Trim(fmt.Sprint(list), "[]"), " ", ",")
		}
		nodes, err := hostlist.Expand(match[1])
		Must(t, err)
		for _, node := range nodes {
			held[node] = rankResources{node, gpus + " " + gpus, setIn(t, match[2])}
		}
	}
	return held
}

// newUnevenCluster starts unevenNodes, with another job on the first core and the first GPU of the last.
func newUnevenCluster(t *testing.T, release string) *Shell {
	s := newSimulatedCluster(t, unevenNodes, release)
	neighbour := s.Start("salloc -Q -w n4 -n 1 --gres=gpu:1 sh -c 'echo held; cat'")
	neighbour.AwaitOutput("held", 1)
	t.Cleanup(func() {
		Must(t, neighbour.Stdin.Close())
		neighbour.Wait()
	})
	return s
}

// TestRanksGetWhatSrunGives runs srun and tutti, both without flags, in seeded jobs, and compares what their ranks have.
func TestRanksGetWhatSrunGives(t *testing.T) { ForReleases(t, ranksGetWhatSrunGives) }

func ranksGetWhatSrunGives(t *testing.T, release string) {
	const clusters = 2
	tally := Counter{Counts: map[string]int{}}
	t.Cleanup(func() {
		t.Logf("%d requests: %v", *requestCount, tally.Counts)
		if *Only < 0 && tally.Counts["compared"] < *requestCount/2 {
			t.Error("fewer than half of the requests were compared")
		}
	})

	for first := range clusters {
		t.Run(fmt.Sprint(first), func(t *testing.T) {
			t.Parallel()
			s := newUnevenCluster(t, release)
			for index := first; index < *requestCount; index += clusters {
				if *Only < 0 || index == *Only {
					tryRequest(s, index, &tally)
				}
			}
		})
	}
}

func tryRequest(s *Shell, index int, tally *Counter) {
	o := compareWithSrun(s, fmt.Sprint(index), drawOptions(*Seed, index), "")
	switch {
	case o == nil:
		tally.Add("refused by sbatch, or too large")
		return
	case len(o.srun) == 0:
		tally.Add("refused by srun")
	default:
		tally.Add("compared")
	}

	for _, d := range o.differences() {
		if d.reason != "" {
			tally.Add("deliberate: " + d.reason)
			continue
		}
		s.T.Errorf("-seed %d -only %d: sbatch %v\n%s\n%v", *Seed, index, o.sbatchOptions, d.what, o)
	}
}

// The comparison must notice each kind of difference, or its silence says nothing.
func TestTheComparisonWithSrunNoticesDifferences(t *testing.T) {
	t.Parallel()
	s := newUnevenCluster(t, InstalledSlurm)
	r := sbatchOptions{strings.Fields("-w n1,n2 -n 4 --ntasks-per-node=2 --cpus-per-task=4 --gpus-per-task=1"), true}
	for i, control := range [][2]string{
		{"", "[]"}, {"-n 3", "3 ranks"}, {"--map-by node", "is on"}, {"--gpu-bind none", "GPUs"},
		{"--cpus-per-rank 1", "fewer CPUs"}, {"--bind-to none", "shares"},
	} {
		o := compareWithSrun(s, fmt.Sprint(i), r, control[0])
		if o == nil {
			t.Fatalf("Slurm did not run %v", r)
		}
		got := fmt.Sprint(o.differences())
		if !strings.Contains(got, control[1]) {
			t.Errorf("with %q, got %s, want %s", control[0], got, control[1])
		}
	}
}

func TestTheManualListsEachDeliberateDifferenceFromSrun(t *testing.T) {
	manual, err := os.ReadFile("../../docs/slurm.md")
	Must(t, err)
	for _, reason := range []string{srunListsNoGPUs, srunLeavesLoneTask, srunLeavesCounts} {
		if !strings.Contains(string(manual), "\n| "+reason+" |") {
			t.Errorf("docs/slurm.md has no row for %q", reason)
		}
	}
}
