package slurm

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// Resources is what a Slurm job asked for in generic resources.
type Resources struct {
	// HasGPUs means that it asked for GPUs, and so has some on each of its nodes.
	HasGPUs bool
	// GPUs says which of them srun would show to each task.
	GPUs job.GPUBinding
	// Others lists the rest of what it asked for on each node, in the form that --gres takes.
	Others []string
	// Unknown says why the job's GPU binding cannot be followed, or is "".
	Unknown string
}

// wishes are a job's requests in Slurm's own words, such as "gres/gpu:a100:2,gres/nic".
type wishes struct {
	perNode, perJob, perTask, perSocket string
	// bind is the value of --tres-bind, and tasksPerGPU that of --ntasks-per-gpu.
	bind        string
	tasksPerGPU int
}

// wishesIn reads the variables that srun would. They never tell of --gres.
func wishesIn(env job.Env) wishes {
	asGPUs := func(variable string) string {
		if env.Get(variable) == "" {
			return ""
		}
		return "gpu:" + strings.ReplaceAll(env.Get(variable), ",", ",gpu:")
	}
	w := wishes{
		perNode: asGPUs("SLURM_GPUS_PER_NODE"), perJob: asGPUs("SLURM_GPUS"), perSocket: asGPUs("SLURM_GPUS_PER_SOCKET"),
		perTask: cmp.Or(asGPUs("SLURM_GPUS_PER_TASK"), env.Get("SLURM_TRES_PER_TASK")),
		bind:    env.Get("SLURM_TRES_BIND"),
	}
	if bind := env.Get("SLURM_GPU_BIND"); bind != "" {
		w.bind = "gpu:" + bind
	}
	w.tasksPerGPU = positive(cmp.Or(env.Get("SLURM_NTASKS_PER_GPU"), env.Get("SLURM_NTASKS_PER_TRES")))
	return w
}

// over gives these wishes, and the job's own where there are none.
func (w wishes) over(recorded wishes) wishes {
	ifGPUs := func(list string) string {
		if gpusIn(list) == 0 {
			return ""
		}
		return list
	}
	w.perNode, w.perJob = cmp.Or(w.perNode, recorded.perNode), cmp.Or(w.perJob, recorded.perJob)
	w.perTask, w.perSocket = cmp.Or(ifGPUs(w.perTask), recorded.perTask), cmp.Or(w.perSocket, recorded.perSocket)
	w.bind = cmp.Or(w.bind, recorded.bind)
	return w
}

func (w wishes) hasGPUs() bool {
	return gpusIn(w.perNode)+gpusIn(w.perJob)+gpusIn(w.perTask)+gpusIn(w.perSocket)+w.tasksPerGPU > 0
}

func (w wishes) resources() Resources {
	if !w.hasGPUs() {
		return Resources{}
	}
	r := w.divided()
	r.HasGPUs, r.Others = true, othersIn(w.perNode)
	return r
}

// divided says how the job's GPUs are divided, if it has any.
func (w wishes) divided() (r Resources) {
	var err error
	switch how, stated := gpuPart(w.bind); {
	case stated:
		r.GPUs, err = parseGPUBinding(how)
	case gpusIn(w.perTask) > 0:
		r.GPUs = job.GPUBinding{Kind: job.GPUsPerTask, Count: gpusIn(w.perTask)}
	case w.tasksPerGPU > 0:
		r.GPUs = job.GPUBinding{Kind: job.TasksPerGPU, Count: w.tasksPerGPU}
	}
	if err != nil {
		r.Unknown = err.Error()
	}

	// A step takes only what was asked for, though an exclusive job holds more. Slurm looks in this order.
	switch {
	case gpusIn(w.perNode) > 0:
		r.GPUs.Pool.PerNode = gpusIn(w.perNode)
	case gpusIn(w.perTask) > 0:
		r.GPUs.Pool.PerRank = gpusIn(w.perTask)
	default:
		r.GPUs.Pool.Total = gpusIn(w.perJob)
	}
	return r
}

// plain drops the class from a resource, which Slurm wrote as "gres:" before 23.11 and writes as "gres/" since.
func plain(resource string) string {
	return strings.TrimPrefix(strings.TrimPrefix(resource, "gres:"), "gres/")
}

func isGPU(resource string) bool {
	return resource == "gpu" || strings.HasPrefix(resource, "gpu:") || strings.HasPrefix(resource, "gpu=")
}

// gpusIn adds up the GPUs of all types in a list of resources.
func gpusIn(list string) int {
	total := 0
	for item := range strings.SplitSeq(list, ",") {
		resource := plain(item)
		if !isGPU(resource) {
			continue
		}
		count, err := strconv.ParseUint(resource[strings.LastIndexAny(resource, ":=")+1:], 10, 24)
		if err != nil {
			count = 1 // it ends in a name or a type
		}
		total += int(count)
	}
	return total
}

func othersIn(list string) []string {
	var others []string
	for item := range strings.SplitSeq(list, ",") {
		if resource := plain(item); resource != item && !isGPU(resource) {
			others = append(others, strings.ReplaceAll(resource, "=", ":"))
		}
	}
	return others
}

// gpuPart picks the GPUs' binding from a value of --tres-bind.
func gpuPart(bind string) (how string, stated bool) {
	for part := range strings.FieldsFuncSeq(bind, func(r rune) bool { return r == '+' || r == ';' }) {
		if how, found := strings.CutPrefix(plain(part), "gpu:"); found && how != "verbose" {
			return strings.TrimPrefix(how, "verbose,"), true
		}
	}
	return "", false
}

// parseGPUBinding reads a value of Slurm's --gpu-bind.
func parseGPUBinding(text string) (job.GPUBinding, error) {
	var binding job.GPUBinding
	switch kind, value, _ := strings.Cut(strings.ToLower(text), ":"); kind {
	case "none":
		return binding, nil
	case "closest":
		return job.GPUBinding{Kind: job.NearestGPUs}, nil
	case "per_task":
		binding = job.GPUBinding{Kind: job.GPUsPerTask, Count: positive(value)}
	case "single":
		binding = job.GPUBinding{Kind: job.TasksPerGPU, Count: positive(value)}
	case "map", "map_gpu":
		binding = job.GPUBinding{Kind: job.ListedGPUs, Lists: gpuLists(value, false)}
	case "mask", "mask_gpu":
		binding = job.GPUBinding{Kind: job.ListedGPUs, Lists: gpuLists(value, true)}
	}

	if binding.Count == 0 && binding.Lists == nil {
		return job.GPUBinding{}, fmt.Errorf("tutti does not know the job's GPU binding %.60q", text)
	}
	return binding, nil
}

// gpuLists reads "0*2,1", whose numbers are GPUs or masks of them. It gives nil for anything else.
func gpuLists(text string, masks bool) []topo.Set {
	const maxGPU = 1023
	return repeatedSets(text, func(number string) (topo.Set, bool) {
		value, err := strconv.ParseUint(number, 0, 64)
		switch {
		case err != nil || !masks && value > maxGPU:
			return nil, false
		case masks:
			return topo.SetOfMask([]uint64{value}), true
		}
		return topo.SetOf(int(value)), true
	})
}

// repeatedSets reads a list with an item for each local task, in which "A*2" stands for "A,A". It gives nil if any
// item is not valid.
func repeatedSets(text string, read func(item string) (set topo.Set, valid bool)) []topo.Set {
	var sets []topo.Set
	for entry := range strings.SplitSeq(text, ",") {
		item, times, repeated := strings.Cut(entry, "*")
		if !repeated {
			times = "1"
		}
		set, valid := read(item)
		if !valid || positive(times) == 0 {
			return nil
		}

		for range min(positive(times), job.MaxLocalRanks-len(sets)) {
			sets = append(sets, set)
		}
	}
	return sets
}

// positive reads a count, and gives 0 for anything else.
func positive(text string) int {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0
	}
	return int(n)
}
