package node

import (
	"fmt"
	"slices"
	"strings"

	"tutti/internal/hw/gpu"
	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/job/wording"
)

// withOwnGrant replaces what a scheduler has said of the job's first node by what it says of this one, if anything.
func withOwnGrant(env, own job.Env) job.Env {
	kept := env.Without(func(name string) bool { return gpu.IsList(name) && !gpu.HidesAll(env.Get(name)) })
	if env.ThreadsFollowNode() && own.ThreadsFollowNode() {
		kept = kept.With(own.Only(job.Names("OMP_NUM_THREADS")))
	}
	return kept.With(own.Only(gpu.IsList), own.Only(job.Names("NCPUS")))
}

// withoutForeignGPUs drops the UUIDs of other nodes' GPUs, since the runtimes ignore all that follows one.
// A list that has come from another node makes way for this node's own if it is left with nothing,
// or if it names MIG instances.
func withoutForeignGPUs(config Config, env job.Env) job.Env {
	for _, name := range gpu.UUIDLists() {
		list := env.Get(name)
		kept, foreign := gpu.SplitForeign(list, config.root())
		switch {
		case !config.Setup.Direct && (len(kept) == 0 || gpu.NamesInstances(list)):
			env = env.Without(job.Names(name)).With(config.OwnEnv.Only(job.Names(name)))
		case len(kept) == 0:
			env = env.With(job.Env{name + "=" + gpu.NoneIn(name)})
		case len(foreign) > 0:
			env = env.With(job.Env{name + "=" + strings.Join(kept, ",")})
		}
	}
	return env
}

// withoutHiddenGPUs keeps ranks that have no GPUs of their own off those of a pool's other jobs.
func (n *Node) withoutHiddenGPUs(env job.Env, here job.NodePlan) job.Env {
	if len(here.HiddenGPUs) == 0 {
		return env
	}

	var visible []topo.Device
	for position, device := range n.Topology.GPUs {
		if !slices.Contains(here.HiddenGPUs, position) {
			visible = append(visible, device)
		}
	}
	if len(visible) == 0 {
		return gpu.Hide(env, n.Topology.GPUs)
	}
	return gpu.Confine(env, visible)
}

// ConfineToGPUs takes their positions. With none, it changes nothing.
func (n *Node) ConfineToGPUs(env job.Env, positions []int) job.Env {
	if len(positions) == 0 {
		return env
	}

	var devices []topo.Device
	for _, position := range positions {
		devices = append(devices, n.Topology.GPUs[position])
	}
	return gpu.Confine(env, devices)
}

// checkGPUs returns why a program's ranks may not run on this node's GPUs, or nil.
func (n *Node) checkGPUs(spec job.Spec, app job.App) *job.Failure {
	failure := ungrantedGPUs(n.config, spec, app, len(n.Topology.GPUs))
	if failure != nil {
		failure.Cause, failure.Host = job.CauseStart, n.Setup.Host
	}
	return failure
}

// ungrantedGPUs refuses a node on which ranks would see more than the launcher's list gives them on the first.
// Nothing says which of those are the job's. usable is the number that they would see.
func ungrantedGPUs(config Config, spec job.Spec, app job.App, usable int) *job.Failure {
	if spec.Policy.AllGPUs || usable == 0 {
		return nil
	}
	const advice = "add -x %s if the list holds on every node, or --gpu-bind none to let ranks see them all"
	inherited := ofThisNode(config, spec.Env)

	unlisted := !localise(config, spec.Env).With(app.Env).Has(gpu.CUDAList)
	if gpu.NamesInstances(inherited.Get(gpu.CUDAList)) && unlisted {
		const form = "ranks on %s would see whole GPUs: the MIG instances in %s hold only for the first node"
		return job.Errorf(form, config.Setup.Host, gpu.CUDAList).Advise(advice, gpu.CUDAList)
	}

	lists := spec.Env.Only(gpu.IsList)
	hasOwnList := len(inherited.With(app.Env).Only(gpu.IsList)) > 0
	if len(lists) == 0 || hasOwnList || config.Setup.Traits.Equipped {
		return nil
	}
	name, list, _ := strings.Cut(lists[0], "=")
	if usable <= strings.Count(list, ",")+1 && !gpu.NamesInstances(list) {
		return nil
	}
	const form = "ranks on %s would see all %s there, which may be other jobs': in an allocation, %s holds only " +
		"for the first node"
	return job.Errorf(form, config.Setup.Host, wording.Count(usable, "GPU"), name).Advise(advice, name)
}

// foreignGPUWarnings names the GPUs in the first program's lists that this node lacks.
func foreignGPUWarnings(config Config) (warnings []string) {
	spec := config.Setup.Spec
	env := ofThisNode(config, spec.Env).With(spec.Apps[0].Env)
	for _, name := range gpu.UUIDLists() {
		_, foreign := gpu.SplitForeign(env.Get(name), config.root())
		if len(foreign) > 0 {
			const form = "%s names GPUs that are not there, which are left out: %.100s"
			warnings = append(warnings, fmt.Sprintf(form, name, wording.Show(strings.Join(foreign, ","))))
		}
	}
	return warnings
}
