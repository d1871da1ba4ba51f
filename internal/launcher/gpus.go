package launcher

import (
	"tutti/internal/job"
	"tutti/internal/runtimes/framework"
)

// admitToGPUs judges a plan in which a framework's ranks outnumber the GPUs that they see. Tasks may only seem to, since
// a scheduler that hides the others' GPUs counts each task's from 0.
func (p planner) admitToGPUs(first *firstJob) error {
	kind := p.command.Settings.Framework
	if kind == "" {
		return nil
	}

	shortage, found := framework.FirstShortage(first.Plan)
	host := p.Nodes[shortage.Node].Name
	hidden := shortage.Node == first.Plan.Layout.NodeOf(0) && shortage.GPUs < p.cluster.TaskGPUs
	switch {
	case !found:
	case hidden && kind == job.Torch:
		const form = "on %s, %s hides some of the step's GPUs from each task, so LOCAL_RANK would name one that a rank lacks"
		return job.Errorf(form, host, p.taskCommand).
			Advise("add --gpu-bind=none to %s, or run tutti without it", p.taskCommand)
	case !hidden && !first.Spec.Policy.Oversubscribe:
		first.warnings = append(first.warnings, shortage.Warning(kind, host))
	}
	return nil
}
