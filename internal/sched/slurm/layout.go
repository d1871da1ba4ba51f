package slurm

import (
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/sched"
)

// layout is how srun would lay out its tasks.
type layout struct {
	// slots holds those of each node, and tasks is the job's count, or 0.
	slots []int
	tasks int
	// run is how many consecutive tasks a node gets before the next has its turn. Zero means all that it has.
	run int
	// packed fills each node before the next, where otherwise the tasks are spread evenly.
	packed bool
}

func layoutIn(env job.Env, hosts []job.Host) layout {
	l := layout{tasks: positive(env.Get("SLURM_NTASKS"))}
	for _, host := range hosts {
		l.slots = append(l.slots, host.Slots)
	}

	overNodes, options := distribution(env)
	l.packed = slices.Contains(options, "pack")
	switch kind, size, _ := strings.Cut(overNodes, "="); kind {
	case "cyclic":
		l.run = 1
	case "plane":
		l.run = max(positive(size), positive(env.Get("SLURM_DIST_PLANESIZE")))
	}
	return l
}

// distribution splits a value such as "cyclic:block,NoPack". What follows the colon is about one node's CPUs.
func distribution(env job.Env) (overNodes string, options []string) {
	parts := strings.Split(strings.ToLower(env.Get("SLURM_DISTRIBUTION")), ",")
	overNodes, _, _ = strings.Cut(parts[0], ":")
	return overNodes, parts
}

// order gives the node of each task, or nil if they fill all slots in blocks.
func (l layout) order() []int {
	capacity := 0
	for _, slots := range l.slots {
		capacity += slots
	}
	full := l.tasks == 0 || l.tasks >= capacity
	if full && l.run == 0 || capacity > job.MaxRanks {
		return nil
	}

	counts := l.slots
	if !full {
		counts = l.counts()
	}
	return deal(counts, l.run)
}

// counts divides fewer tasks than there are slots. Every node gets one before any gets two.
func (l layout) counts() []int {
	counts, left := make([]int, len(l.slots)), l.tasks
	fillTo := func(level int) {
		for node, slots := range l.slots {
			more := min(min(level, slots)-counts[node], left)
			counts[node] += more
			left -= more
		}
	}

	step := max(l.run, 1)
	if l.packed && l.run == 0 {
		step = slices.Max(l.slots)
	}
	fillTo(1)
	for level := step; left > 0; level += step {
		fillTo(level)
	}
	return counts
}

// deal goes round the nodes until each has its count.
func deal(counts []int, run int) []int {
	if run == 0 {
		run = slices.Max(counts)
	}
	waiting := make([]int, len(counts))
	for node := range waiting {
		waiting[node] = node
	}

	var order []int
	for given := 0; len(waiting) > 0; given += run {
		for _, node := range waiting {
			for range min(run, counts[node]-given) {
				order = append(order, node)
			}
		}
		waiting = slices.DeleteFunc(waiting, func(node int) bool { return counts[node] <= given+run })
	}
	return order
}

// arbitraryOrder follows the list of --distribution=arbitrary. It gives nil if the job has none that fits its hosts.
func arbitraryOrder(env job.Env, hosts []job.Host) []int {
	overNodes, _ := distribution(env)
	names, err := hostlist.Expand(env.Get("SLURM_ARBITRARY_NODELIST"))
	if overNodes != "arbitrary" || err != nil {
		return nil
	}

	var order []int
	index := sched.IndexOf(hosts)
	for _, name := range names {
		node, found := index[strings.ToLower(name)]
		if !found {
			return nil
		}
		order = append(order, node)
	}
	return order
}

// tasksPerCore gives the limit of --ntasks-per-core on a stated number of tasks, or 0.
func tasksPerCore(env job.Env) int {
	overNodes, _ := distribution(env)
	if InStep(env) || !env.Has("SLURM_NTASKS") || overNodes == "arbitrary" {
		return 0
	}
	return positive(env.Get("SLURM_NTASKS_PER_CORE"))
}

// keepTasksPerCore divides the tasks anew where a node has too many for its cores. Slurm takes no notice of
// --ntasks-per-core when it writes SLURM_TASKS_PER_NODE, but srun does.
func keepTasksPerCore(a *allocation, env job.Env, cpusPerCore map[string]int) {
	l, limit := layoutIn(env, a.Hosts), tasksPerCore(env)
	capacity, crowded := 0, false
	for i, host := range a.Hosts {
		perCore := cpusPerCore[host.Name]
		if a.ThreadsPerCore > 0 { // the job's CPUs count only the threads that it uses
			perCore = min(perCore, a.ThreadsPerCore)
		}
		if perCore == 0 {
			return
		}

		cpus := a.CPUs[host.Name]
		l.slots[i] = max(min(cpus/perCore*limit, cpus/max(a.cpusPerTask, 1)), 1)
		capacity += l.slots[i]
		crowded = crowded || host.Slots > l.slots[i]
	}
	if limit == 0 || !crowded || capacity < l.tasks || l.tasks < len(a.Hosts) {
		return
	}

	for i, count := range l.counts() {
		a.Hosts[i].Slots = count
	}
	a.Order = layoutIn(env, a.Hosts).order()
}
