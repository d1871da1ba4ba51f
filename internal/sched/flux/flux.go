// Package flux reads the allocations of Flux.
package flux

import (
	"context"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/subprocess"
)

// Scheduler is an instance of Flux. Its agents start over ssh, because flux exec cannot carry a link: it prints
// each piece of output only up to a NUL.
type Scheduler struct{ sched.Basic }

// Profile describes Flux.
func (Scheduler) Profile() sched.Profile {
	return sched.Profile{
		Name: "Flux", JobVariable: "FLUX_ENCLOSING_ID", Marker: "FLUX_ENCLOSING_ID",
		Variables: []string{"FLUX_*"},
		NodeRules: start.NodeRules{PerNode: []string{"FLUX_URI"}},
	}
}

// Detect looks for the address of an instance.
func (Scheduler) Detect(env job.Env) bool { return env.Get("FLUX_URI") != "" }

// Find asks that instance, since no variable names its hosts.
func (s Scheduler) Find(ctx context.Context, command job.Command, processes proc.Starter) (*sched.Allocation, error) {
	env := command.Spec.Env
	if env.Has("FLUX_JOB_SIZE") {
		return nil, refuseFluxTasks(env.Get("FLUX_JOB_SIZE"))
	}
	ask := func(args ...string) (string, error) {
		return subprocess.Query(ctx, processes, env, append([]string{"flux"}, args...)...)
	}

	a := &sched.Allocation{Scheduler: s}
	owner, err := ask("getattr", "security.owner")
	if err != nil {
		return nil, sched.Unreadable(s, err)
	}
	if strings.TrimSpace(owner) != strconv.Itoa(os.Getuid()) {
		return nil, nil // the system's instance, as seen from a login node
	}

	resources, err := ask("resource", "R", "-s", "up")
	if err == nil {
		a.Hosts, err = parseFluxResources(resources)
	}
	if err != nil {
		return nil, sched.Unreadable(s, err)
	}
	return a, nil
}

// End asks for the seconds that the instance has left. Flux gives a huge number if it has no limit.
func (Scheduler) End(ctx context.Context, config start.Config) (time.Time, error) {
	answer, err := subprocess.Query(ctx, config.Processes, config.Env, "flux", "job", "timeleft")
	if err != nil {
		return time.Time{}, err
	}

	seconds, err := strconv.ParseUint(strings.TrimSpace(answer), 10, 64)
	switch {
	case err != nil:
		return time.Time{}, fmt.Errorf("flux job timeleft printed %.40q", answer)
	case seconds >= math.MaxInt32:
		return time.Time{}, nil
	}
	return time.Now().Add(time.Duration(seconds) * time.Second), nil
}

// refuseFluxTasks lets the only task of a job launch on its own node.
func refuseFluxTasks(size string) error {
	if size == "1" {
		return nil
	}
	return job.Errorf("tutti is one of %s tasks of a Flux job, and each would launch a job of its own", wording.Show(size)).
		Advise("run it once, under flux batch or flux alloc; for separate launches, use --launcher local")
}
