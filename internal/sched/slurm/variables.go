package slurm

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/wording"
)

func slurmJob(env job.Env) string { return cmp.Or(env.Get("SLURM_JOB_ID"), env.Get("SLURM_JOBID")) }

func slurmNodes(env job.Env) string {
	return cmp.Or(env.Get("SLURM_JOB_NODELIST"), env.Get("SLURM_NODELIST"))
}

// InStep reports whether env is that of a task of srun, as opposed to a batch script or salloc's shell,
// whose steps have numbers near 2^32.
func InStep(env job.Env) bool {
	_, err := strconv.ParseUint(cmp.Or(env.Get("SLURM_STEP_ID"), env.Get("SLURM_STEPID")), 10, 31)
	return err == nil
}

// firstComponent gives a heterogeneous job's variables the values that they have for its first component.
// Those without a component's number may be missing, or describe another component or the whole job.
func firstComponent(env job.Env) job.Env {
	if !isHeterogeneous(env) {
		return env
	}

	var first job.Env
	divided := map[string]bool{}
	for _, entry := range env.Only(job.Names("SLURM_*")) {
		name, value, _ := strings.Cut(entry, "=")
		stem, component, numbered := strings.Cut(name, "_HET_GROUP_")
		if numbered {
			divided[stem] = true
		}
		if component == "0" {
			first = append(first, stem+"="+value)
		}
	}
	return env.Without(func(name string) bool { return divided[name] }).With(first)
}

// isHeterogeneous is not misled by the variables of such a job from which this one was submitted.
func isHeterogeneous(env job.Env) bool {
	for _, entry := range env.Only(job.Names("SLURM_JOB_ID_HET_GROUP_*")) {
		if strings.HasSuffix(entry, "="+slurmJob(env)) {
			return true
		}
	}
	return false
}

// readAllocation gives what the job's variables tell.
func readAllocation(env job.Env) (*allocation, error) {
	a := &allocation{}
	err := a.read(env)
	return a, err
}

func (a *allocation) read(env job.Env) error {
	a.heterogeneous = isHeterogeneous(env)
	env = firstComponent(env)
	a.id, a.Here = slurmJob(env), env.Get("SLURMD_NODENAME")
	if a.id == "" || strings.Trim(a.id, "0123456789") != "" {
		return fmt.Errorf("SLURM_JOB_ID is %q", a.id)
	}

	a.End = endIn(env)
	a.ThreadsPerCore = positive(env.Get("SLURM_THREADS_PER_CORE"))
	if a.ThreadsPerCore == 0 && strings.Contains(env.Get("SLURM_HINT"), "nomultithread") {
		a.ThreadsPerCore = 1
	}
	a.Defaults.Memory, a.unknownMemory = parseMemoryBinding(env.Get("SLURM_MEM_BIND"))
	if InStep(env) { // what is said of tasks is said of that step's, and not of the job's
		return a.readNodes(env, "SLURM_JOB_CPUS_PER_NODE")
	}

	a.cpusPerTask, a.cpusPerGPU = positive(env.Get("SLURM_CPUS_PER_TASK")), positive(env.Get("SLURM_CPUS_PER_GPU"))
	a.resources = wishesIn(env).resources()

	variable := "SLURM_TASKS_PER_NODE"
	if !env.Has(variable) {
		variable = "SLURM_JOB_CPUS_PER_NODE"
	}
	err := a.readNodes(env, variable)
	if err != nil {
		return err
	}

	a.Order = arbitraryOrder(env, a.Hosts)
	if a.Order == nil {
		a.Order = layoutIn(env, a.Hosts).order()
	}
	return nil
}

// readNodes takes their slots from a variable that counts tasks or CPUs.
func (a *allocation) readNodes(env job.Env, variable string) error {
	names, err := hostlist.Expand(slurmNodes(env))
	if err != nil {
		return err
	}
	counts, err := ExpandCounts(env.Get(variable), len(names))
	if err != nil {
		return fmt.Errorf("%s: %w", variable, err)
	}

	for i, name := range names {
		err := hostlist.Check(name)
		if err != nil {
			return err
		}
		if variable != "SLURM_TASKS_PER_NODE" {
			counts[i] /= max(a.cpusPerTask, 1)
		}
		a.Hosts = append(a.Hosts, job.Host{Name: name, Slots: max(counts[i], 1), Limited: true})
	}

	a.CPUs = map[string]int{}
	cpus, _ := ExpandCounts(env.Get("SLURM_JOB_CPUS_PER_NODE"), len(names)) // a launch can do without
	for i, count := range cpus {
		a.CPUs[names[i]] = count
	}
	a.Memory = grantedMemory(env, names, a.CPUs)
	return nil
}

// grantedMemory follows --mem or --mem-per-cpu, which count MiB. A --mem of 0 is all that a node has.
func grantedMemory(env job.Env, names []string, cpus map[string]int) map[string]int64 {
	perNode, perCPU := positive(env.Get("SLURM_MEM_PER_NODE")), positive(env.Get("SLURM_MEM_PER_CPU"))
	if perNode+perCPU == 0 {
		return nil
	}

	memory := map[string]int64{}
	for _, name := range names {
		memory[name] = int64(cmp.Or(perNode, perCPU*cpus[name])) << 20
	}
	return memory
}

// ExpandCounts reads Slurm's "4(x2),3", which must describe n nodes.
func ExpandCounts(text string, n int) ([]int, error) {
	var counts []int
	for part := range strings.SplitSeq(text, ",") {
		number, times, repeated := strings.Cut(strings.TrimSuffix(part, ")"), "(x")
		if !repeated {
			times = "1"
		}
		count, errCount := strconv.ParseUint(number, 10, 16)
		repeat, errRepeat := strconv.Atoi(times)
		if errCount != nil || errRepeat != nil || repeat > n-len(counts) {
			counts = nil
			break
		}
		for range repeat {
			counts = append(counts, int(count))
		}
	}
	if len(counts) != n {
		return nil, fmt.Errorf("%q does not describe %s", text, wording.Count(n, "node"))
	}
	return counts, nil
}
