package sched

import (
	"tutti/internal/job"
	"tutti/internal/start"
)

// Enclosure is a Scheduler that runs each node as a container.
type Enclosure interface {
	Scheduler
	// ContainerVariables describe one container, as patterns for job.Names. They hold only for a launch that runs in
	// one, since users set the same names for all nodes elsewhere.
	ContainerVariables() []string
	// Record leaves a verdict where the scheduler shows why this process's container has ended.
	Record(verdict string)
}

// NodeRulesIn gives those for a launch with env.
func (l List) NodeRulesIn(env job.Env) start.NodeRules {
	enclosure, isEnclosed := l.Around(env).(Enclosure)
	if !isEnclosed {
		return l.NodeRules()
	}
	return l.NodeRules().With(start.NodeRules{PerNode: enclosure.ContainerVariables()})
}

// Record gives a verdict to the scheduler around a process with env, if that keeps any.
func (l List) Record(env job.Env, verdict string) {
	enclosure, isEnclosed := l.Around(env).(Enclosure)
	if isEnclosed && verdict != "" {
		enclosure.Record(verdict)
	}
}
