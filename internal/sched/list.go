package sched

import (
	"context"
	"slices"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
)

// List holds schedulers in the order in which they are tried. One may run inside another's job, whose variables it
// then inherits, so the first that fits decides.
type List []Scheduler

func (l List) first(fits func(Scheduler) bool) Scheduler {
	i := slices.IndexFunc(l, fits)
	if i < 0 {
		return nil
	}
	return l[i]
}

// Find returns the allocation in which a command runs, or nil outside any.
func (l List) Find(ctx context.Context, command job.Command, processes proc.Starter) (*Allocation, error) {
	scheduler := l.first(func(s Scheduler) bool {
		profile := s.Profile()
		return profile.OnRequest && profile.Method == command.Method || s.Detect(command.Spec.Env)
	})
	if scheduler == nil {
		return nil, nil
	}
	return scheduler.Find(ctx, command, processes)
}

// Around returns the scheduler in whose job a process with env runs, or nil. That holds whether or not a launch heeds
// the allocation.
func (l List) Around(env job.Env) Scheduler {
	return l.first(func(s Scheduler) bool { return env.Has(s.Profile().Marker) || s.Detect(env) })
}

// IsAllocated reports whether env is that of some scheduler's job.
func (l List) IsAllocated(env job.Env) bool {
	return slices.ContainsFunc(l, func(s Scheduler) bool { return env.Has(s.Profile().Marker) })
}

// Signaller names the process that sends the scheduler's signals to a process with env, or gives "".
func (l List) Signaller(env job.Env) string {
	for _, scheduler := range l {
		if profile := scheduler.Profile(); env.Has(profile.Marker) || isTaskOf(scheduler, env) {
			return profile.Signaller
		}
	}
	return ""
}

// isTaskOf may hold outside any allocation, where a scheduler runs tasks as jobs of their own.
func isTaskOf(scheduler Scheduler, env job.Env) bool {
	starter, startsTasks := scheduler.(TaskStarter)
	return startsTasks && starter.Task(env) != nil
}

// Jobs gives the variables of env that tell its job from others.
func (l List) Jobs(env job.Env) job.Env {
	var names []string
	for _, scheduler := range l {
		names = append(names, scheduler.Profile().JobVariable)
	}
	return env.Only(job.Names(names...))
}

// JobVariables matches the variables that differ between jobs which are meant to do the same work. The index in a job
// array is not among them, since it is the user's choice.
func (l List) JobVariables() func(name string) bool {
	var patterns, indexes []string
	for _, scheduler := range l {
		profile := scheduler.Profile()
		patterns = append(patterns, profile.Variables...)
		indexes = append(indexes, profile.ArrayIndexes...)
	}

	isSet := job.Names(patterns...)
	return func(name string) bool { return isSet(name) && !slices.Contains(indexes, name) }
}

// NodeRules gives those of all the schedulers together.
func (l List) NodeRules() start.NodeRules {
	var rules start.NodeRules
	for _, scheduler := range l {
		rules = rules.With(scheduler.Profile().NodeRules)
	}
	return rules
}

// Method lets the scheduler of a cluster's allocation choose how agents start. The scheduler around the launch may be
// another, or its allocation may be ignored. It can still suspend the launch, so it is then asked as well.
func (l List) Method(cluster *Cluster, usual start.Method, config start.Config) start.Method {
	method, asked := usual, ""
	if a := cluster.Allocation; a != nil {
		method, asked = a.Scheduler.Method(cluster, usual, config), a.Scheduler.Profile().Name
	}

	around := l.Around(config.Env)
	if around == nil || around.Profile().Name == asked {
		return method
	}
	return around.Method(cluster, method, config)
}

// WhyEnded asks the scheduler around config's environment.
func (l List) WhyEnded(ctx context.Context, config start.Config) start.Reason {
	scheduler := l.Around(config.Env)
	if scheduler == nil {
		return start.OnlySignal()
	}
	return scheduler.WhyEnded(ctx, config)
}

// Visitor returns the first scheduler that is one, or nil.
func (l List) Visitor() Visitor {
	for _, scheduler := range l {
		if visitor, is := scheduler.(Visitor); is {
			return visitor
		}
	}
	return nil
}
