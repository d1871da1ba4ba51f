package pairs

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"tutti/internal/signals"
	. "tutti/test/harness"
)

var (
	pairCells = flag.Int("pairs", 36, "how many cells TestFeaturesCompose draws, or 0 for all")
	pairMatch = flag.String("cells", "", "a pattern for the names of the cells to draw from")
)

// startWay is a way of starting two ranks.
type startWay struct {
	name string
	// launch has a place for tutti's flags and the program. submit, if set, runs the job's script.
	launch, submit string
	// addsHosts means that a spawn may go to a host that the launch does not have.
	addsHosts bool
}

// otherHost is one that the launch does not have.
func (w startWay) otherHost() string {
	if w == onOneMachine {
		return "n1"
	}
	if w.meets() {
		return "n2"
	}
	return "head"
}

var (
	onOneMachine = startWay{name: "local", launch: "tutti -n 2 %s", addsHosts: true}
	throughSSH   = startWay{name: "ssh", launch: "tutti -host n1:2,n2:2 -n 2 %s", addsHosts: true}
	inABatchJob  = startWay{
		name: "sbatch", launch: "tutti -n 2 %s", submit: "sbatch -Q -o /dev/null -w n1,n2 --ntasks-per-node 2",
	}
	underFlux    = startWay{name: "flux", launch: "tutti -n 2 %s", submit: "flux alloc -N 2 -n 4"}
	asSrunsTasks = startWay{name: "srun", launch: "srun -Q --mpi=pmi2 -w n1,n2 -n 2 tutti %s"}
	asFluxsTasks = startWay{name: "flux-run", launch: "flux run -N 2 -n 2 sh task tutti %s"}
	poolsCommand = startWay{name: "pool", launch: "tutti pool -host n1:2,n2:2 sh noted tutti -n 2 %s"}
	fileOfJobs   = startWay{name: "jobs", launch: "tutti pool -host n1:2,n2:2 --jobs jobs"}
	inAScript    = startWay{name: "script", launch: "tutti pool -host n1:2,n2:2 --jobs script"}
)

func (w startWay) isTasks() bool { return w == asSrunsTasks || w == asFluxsTasks || w == byPlainSrun }

// inAPBSJob begins with the second node, since only that has an agent that calls back.
var inAPBSJob = startWay{name: "pbs", launch: "tutti -host n2:2,n1:2 -n 2 %s"}

func (w startWay) isALine() bool { return w == fileOfJobs || w == inAScript }

func (w startWay) isInAPool() bool { return w.isALine() || w == poolsCommand || w == rendezvousPools }

// cell is a way of starting, with one feature or two.
type cell struct {
	way      startWay
	features []feature
}

func (c cell) String() string {
	name := c.way.name
	for _, f := range c.features {
		name += "+" + f.name
	}
	return name
}

func allCells() (cells []cell) {
	ways := []startWay{
		onOneMachine, throughSSH, inABatchJob, underFlux, inAPBSJob, asSrunsTasks, asFluxsTasks, poolsCommand,
		fileOfJobs, inAScript, atARendezvous, rendezvousPools, byPlainSrun,
	}
	for _, way := range ways {
		all := slices.DeleteFunc(features(), func(f feature) bool { return f.only != nil && !f.only(way) })
		for i, first := range all {
			cells = append(cells, cell{way, []feature{first}})
			for _, second := range all[i+1:] {
				if !excludes(first, second) && !way.killsFilter(first, second) {
					cells = append(cells, cell{way, []feature{first, second}})
				}
			}
		}
	}
	return cells
}

// excludes tells the pairs that make no sense. It takes them in the order of features.
func excludes(first, second feature) bool {
	switch first.name {
	case "stdin": // It can be read only once.
		return second.name == "stdin-all"
	case "spawn", "add-host": // No memory would be left for a child.
		return second.name == "mem-per-rank=most"
	case "pals": // Cray MPICH connects without its launcher.
		return second.name == "connect"
	case "container":
		return second.name == "wrapped-container"
	case "pmi-port": // Its program uses MPICH, and these are Open MPI's.
		return second.name == "ulfm" || second.name == "add-host" || second.name == "pals"
	}
	return signals.IsEnding(first.signal) && signals.IsEnding(second.signal) // A job ends only once.
}

// killsFilter holds because Flux itself signals a task's whole process group, with or without tutti.
func (w startWay) killsFilter(first, second feature) bool {
	return w == asFluxsTasks && first.name == "filter" && second.signal != 0 && second.name != "cancel"
}

func (c cell) isContained() bool { return c.has("container") || c.has("wrapped-container") }

func (c cell) spawns() bool { return c.has("spawn") || c.has("add-host") }

func (c cell) library() Library {
	switch {
	case c.has("pmi-port"):
		return MPICH5
	case c.has("pals"):
		return CrayStandIn
	}
	return OpenMPI5
}

func (c cell) has(name string) bool {
	return slices.ContainsFunc(c.features, func(f feature) bool { return f.name == name })
}

// endingSignal returns the one that ends the job, or 0. No rank dies after it.
func (c cell) endingSignal() syscall.Signal {
	for _, f := range c.features {
		if signals.IsEnding(f.signal) {
			return f.signal
		}
	}
	return 0
}

// dies means that rank 1 crashes and the job goes on, and crashes that the job fails for it.
func (c cell) dies() bool { return c.has("ulfm") && c.endingSignal() == 0 }

func (c cell) crashes() bool {
	return c.has("backtrace") && c.endingSignal() == 0 && !c.has("ulfm")
}

func (c cell) attempts() int {
	if c.has("restart") {
		return 2
	}
	return 1
}

func (c cell) jobStatus() int {
	switch {
	case c.endingSignal() != 0:
		return 128 + int(c.endingSignal())
	case c.crashes():
		return 128 + int(syscall.SIGSEGV)
	}
	return 0
}

// split returns tutti's flags and the command.
func (c cell) split(program string) (ofTutti, command string) {
	var flags, wrapper, steps []string
	if c.has("pals") && !c.spawns() { // The program has a call of MPI_Comm_spawn, which this run does not make.
		flags = []string{"--no-spawn"}
	}
	for _, f := range c.features {
		flags, wrapper = append(flags, f.flags), append(wrapper, f.wrapper)
		if f.step != "survive" && f.step != "crash" || f.step == "survive" && c.dies() || f.step == "crash" && c.crashes() {
			steps = append(steps, f.step)
		}
	}
	return joined(flags...), joined(slices.Concat(wrapper, []string{program}, steps)...)
}

func joined(words ...string) string {
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func (c cell) placementFlags() (flags []string) {
	for _, f := range c.features {
		if f.placement {
			flags = append(flags, f.flags)
		}
	}
	return flags
}

// refusedFlags lists those that are refused whatever the program is.
func (c cell) refusedFlags() (flags []string) {
	for _, f := range c.features {
		placed := f.placement && f.name != "exclusive" // That one only earns a warning.
		notForTasks := placed || f.name == "restart" || f.name == "output" || f.name == "stdin-all"
		if c.way.isTasks() && notForTasks || c.way == fileOfJobs && f.name == "stdin-all" {
			name := strings.TrimLeft(strings.Fields(f.flags)[0], "-")
			flags = append(flags, strings.Replace(name, "N", "npernode", 1))
		}
	}
	if c.has("stop-in-init") && c.has("backtrace") {
		flags = append(flags, "stop-in-init")
	}
	return flags
}

// refused lists the flags of which the cell's refusal must name one. Any other cell must work.
func (c cell) refused() []string {
	flags := c.refusedFlags()
	if c.has("pals") && c.has("ulfm") {
		flags = append(flags, "with-ft")
	}
	if c.has("pals") && c.spawns() {
		flags = append(flags, "MPI_Comm_spawn")
	}
	return flags
}

// TestFeaturesCompose crosses each way of starting with each feature and each pair of features. In every cell the
// features do what they do alone, or the launch is refused by name before a rank starts.
func TestFeaturesCompose(t *testing.T) {
	t.Parallel()
	const clusters = 2
	pattern := regexp.MustCompile(*pairMatch)
	cells := slices.DeleteFunc(allCells(), func(c cell) bool { return !pattern.MatchString(c.String()) })
	random := rand.New(rand.NewPCG(*Seed, 0))
	random.Shuffle(len(cells), func(i, j int) { cells[i], cells[j] = cells[j], cells[i] })
	if *pairCells > 0 {
		// Most cells have a placement flag, so a plain sample would hardly meet the other pairs.
		placed := slices.DeleteFunc(slices.Clone(cells), func(c cell) bool { return len(c.placementFlags()) == 0 })
		others := slices.DeleteFunc(cells, func(c cell) bool { return len(c.placementFlags()) > 0 })
		cells = slices.Concat(placed[:min(len(placed), *pairCells/4)], others[:min(len(others), *pairCells*3/4)])
	}
	t.Logf("seed %d: %d cells", *Seed, len(cells))

	isPlugged := func(c cell) bool { return c.way == byPlainSrun }
	plugged := slices.DeleteFunc(slices.Clone(cells), func(c cell) bool { return !isPlugged(c) })

	var sites sync.WaitGroup
	sites.Go(func() { tryAll(t, "site", plugged, 1, newPlugInSite) })
	tryAll(t, "cluster", slices.DeleteFunc(cells, isPlugged), clusters, newPairCluster)
	sites.Wait()
}

// clusterMaker starts a cluster, and gives its shell for each way and the folder of PBS's commands.
type clusterMaker func(*testing.T) (shellOf func(startWay) *Shell, pbsBin string)

func tryAll(t *testing.T, name string, cells []cell, clusters int, newCluster clusterMaker) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for worker := range clusters {
		workers.Go(func() {
			// A failure can leave a cluster unfit, so the next cell gets a new one.
			for usable := true; usable && next.Load() < int64(len(cells)); {
				usable = false
				t.Run(fmt.Sprint(name, worker), func(t *testing.T) {
					shellOf, pbsBin := newCluster(t)
					usable = true
					for i := next.Add(1) - 1; i < int64(len(cells)); i = next.Add(1) - 1 {
						shell := shellOf(cells[i].way)
						if !t.Run(cells[i].String(), func(t *testing.T) { cells[i].try(shell.In(t), pbsBin) }) {
							return
						}
					}
				})
			}
		})
	}
	workers.Wait()
}

func newPairCluster(t *testing.T) (shellOf func(startWay) *Shell, pbsBin string) {
	pbs := AddPBS(NewCluster(t, 2))
	s := withPairWrappers(pbs.S)

	// Only on the first node can tutti status find the launcher.
	inFlux := WithFlux(s).AsTesterOn("n1")
	shells := map[startWay]*Shell{underFlux: inFlux, asFluxsTasks: inFlux, inAPBSJob: s.AsTesterOn("n1")}
	return func(way startWay) *Shell { return cmp.Or(shells[way], s) }, pbs.Bin
}

func withPairWrappers(plain *Shell) *Shell {
	s := plain.WithImage().With(QuickInit...)
	for name, script := range pairWrappers {
		alone := BinDir + "/" + MPICH5.Program(s.T)
		s.Write(name, fmt.Sprintf("#!/bin/bash\nALONE=%s\n%s\n", alone, script))
	}
	return s
}

// pairRun is one launch of a cell.
type pairRun struct {
	cell
	*Shell
	// pbsBin is the folder of PBS's commands.
	pbsBin string
	result Result
	// added is a job that the user has added to the pool.
	added *Running
}

func (r *pairRun) has(name string) bool { return r.cell.has(name) }

func (r *pairRun) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(r.Dir, name))
	return string(text)
}

// stream gives all that has been written to stdout or stderr, with what --results has taken of it.
func (r *pairRun) stream(name string) string { return r.read(resultsFolder+name) + r.read(name) }

func (r *pairRun) isOver() bool { return strings.HasSuffix(r.read("status"), "\n") }

// awaitText returns a stream's matches of a pattern once there are enough, or nil if the launch ends first.
func (r *pairRun) awaitText(file, pattern string, count int) (matches [][]string) {
	r.T.Helper()
	compiled := regexp.MustCompile(pattern)
	r.awaitOrExplain(fmt.Sprintf("%q in %s", pattern, file), func() bool {
		matches = compiled.FindAllStringSubmatch(r.stream(file), -1)
		return len(matches) >= count || r.isOver()
	})
	if len(matches) < count {
		return nil
	}
	return matches
}

func (r *pairRun) awaitOrExplain(what string, reached func() bool) {
	r.T.Helper()
	if !Within(HangLimit, reached) {
		r.T.Fatalf("gave up waiting for %s\n%s\nstdout:\n%s\nstderr:\n%s",
			what, r.read("job"), r.stream("stdout"), r.stream("stderr"))
	}
}

// send signals the launcher, or has a scheduler signal its tasks.
func (r *pairRun) send(signal syscall.Signal) {
	switch r.way {
	case asSrunsTasks, byPlainSrun:
		r.Run("scancel -s %d $(squeue -h -t running -o %%i).0", signal).Succeeds()
	case asFluxsTasks:
		r.Run("flux job kill --signal=%s $(cat flux-job)", unix.SignalName(signal)).Succeeds()
	default:
		Must(r.T, syscall.Kill(Number(r.T, r.read("pid")), signal))
	}
}

func (r *pairRun) eachRankSays(form string) {
	r.T.Helper()
	for rank := range 2 {
		r.result.Shows(fmt.Sprintf("^%d: ", r.attempts()-1) + fmt.Sprintf(form, rank))
	}
}

// launch runs tutti with some words in the cell's way, and plays the user's part.
func (r *pairRun) launch(words string, features []feature) Result {
	r.T.Helper()
	for old := range strings.FieldsSeq("stdout stderr status pid pids out r.json filters results gates added") {
		Must(r.T, os.RemoveAll(filepath.Join(r.Dir, old)))
	}
	line := strings.Replace(r.way.launch, "%s", words, 1)
	for _, f := range features {
		if f.poolFlags != "" {
			line += " " + f.poolFlags
		}
	}
	r.Write("jobs", "-n 2 "+words)
	const scriptForm = "trap : USR1 USR2 ALRM XCPU; seq %d >input && tutti -n 2 %s <input"
	r.Write("script", fmt.Sprintf(scriptForm, pairInputLines, words))
	r.Write("noted", `echo $$ >pid; echo $$ >>pids; exec "$@"`)
	r.Write("task", `[ $FLUX_TASK_RANK != 0 ] || { echo $$ >pids; echo $FLUX_JOB_ID >flux-job; }; exec "$@"`)
	r.Write("more", r.way.otherHost()+" slots=1\n")
	r.Write("rankfile", "rank 0=+n0 slot=1\nrank 1=+n0 slot=0\n")
	const form = "#!/bin/sh\nulimit -c 0\nseq %d | sh noted %s >stdout 2>stderr\necho $? >status\n"
	r.Write("job", fmt.Sprintf(form, pairInputLines, line))

	checkMember := r.startMember(line)
	awaitScript := r.submit()
	for _, f := range features {
		if f.act != nil {
			f.act(r)
		}
	}
	r.awaitOrExplain("the end", r.isOver)
	awaitScript()
	r.AwaitIdleNodes()
	result := Result{
		T: r.T, Script: line + " # " + words,
		Status: Number(r.T, r.read("status")), Stdout: r.stream("stdout"), Stderr: r.stream("stderr"),
	}
	checkMember(result)
	return result
}

// submit starts the job's script, and returns the wait for its end.
func (r *pairRun) submit() (await func() Result) {
	if r.way == inAPBSJob {
		return PBS{S: r.Shell, Bin: r.pbsBin}.Submit("2:ncpus=2:mpiprocs=2", "cd .. && ./job").Wait
	}
	return r.Start(r.way.submit + " ./job").Wait
}

func (c cell) try(s *Shell, pbsBin string) {
	r := &pairRun{cell: c, Shell: s, pbsBin: pbsBin}
	program := BinDir + "/" + c.library().Build(s.T, "composed")
	defer s.AwaitNothingLeft()

	if c.way == byPlainSrun {
		r.tryPlugged(program)
		return
	}

	var plan Result
	if flags := c.placementFlags(); len(flags) > 0 && !c.way.isTasks() {
		planner := &pairRun{cell: c, Shell: s, pbsBin: pbsBin}
		if c.way.isALine() {
			planner.way = poolsCommand
		}
		plan = planner.launch("--dry-run --json --no-spawn "+strings.Join(flags, " ")+" "+program, nil)
	}
	r.result = r.launch(joined(c.split(program)), c.features)
	r.judge(plan)
}

func (r *pairRun) judge(plan Result) {
	c := r.cell
	switch refused := c.refused(); {
	case len(refused) > 0:
		status := 125
		dependsOnProgram := c.way == fileOfJobs && c.has("pals") && (c.spawns() || c.has("ulfm"))
		if c.way == inAScript || dependsOnProgram { // The pool cannot know before the line runs.
			status = 1
		}
		r.result.Exits(status).Prints("").Mentions("^tutti: .*(" + strings.Join(refused, "|") + ")")
	case plan.Status != 0:
		cause, _, _ := strings.Cut(strings.TrimPrefix(plan.Stderr, "tutti: "), "\n")
		plan.Exits(125)
		r.result.Prints("").Check(r.result.Status != 0 && strings.Contains(r.result.Stderr, cause), "the refusal %q", cause)
	default:
		r.checkAll(plan)
	}
}

func (r *pairRun) checkAll(plan Result) {
	status := r.jobStatus()
	if r.way.isALine() && (r.crashes() || r.has("cancel")) {
		status = 1
	}
	if r.way == byPlainSrun && r.endingSignal() != 0 && !r.has("cancel") { // Tasks that catch it have not failed.
		status = 0
	}
	if r.way == byPlainSrun && r.dies() { // srun reports each task's own end.
		status = 128 + int(syscall.SIGSEGV)
	}
	r.result.Exits(status)
	r.eachRankSays("rank %d of 2 ")
	for _, f := range r.features {
		if f.check != nil {
			f.check(r)
		}
	}

	if plan.Stdout == "" {
		return
	}
	var planned struct{ Ranks []struct{ Host, CPUs string } }
	Must(r.T, json.Unmarshal([]byte(plan.Stdout), &planned))
	for rank, seat := range planned.Ranks {
		r.result.Shows(fmt.Sprintf("^%d: rank %d of 2 on %s cpus %s$", r.attempts()-1, rank, seat.Host, seat.CPUs))
	}
}
