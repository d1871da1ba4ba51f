// Package flux reads the allocations of Flux, and starts agents with flux exec. Its stdin and stderr carry the
// dialogue with their shells, their addresses and a secret. Parents then dial their children.
package flux

import (
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/signals/sender"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/subprocess"
)

// Launcher is the value of --launcher that asks for flux exec.
const Launcher job.Method = "flux"

const (
	// brokerName begins that of the process which serves an instance on one node.
	brokerName = "flux-broker"
	// enclosingID is the variable that names the job which an instance is.
	enclosingID = "FLUX_ENCLOSING_ID"
)

// Scheduler is an instance of Flux. Its zero value knows of none.
type Scheduler struct {
	sched.Basic
	// brokers holds the rank of each host's broker.
	brokers map[string]int
	// parentURI leads to the instance of which this one is a job, or is "".
	parentURI string
}

// Profile describes Flux.
func (Scheduler) Profile() sched.Profile {
	unavailable := job.Errorf("--launcher flux needs an instance of Flux that is yours")
	return sched.Profile{
		Name: "Flux", JobVariable: enclosingID, Marker: enclosingID,
		Method: Launcher, Unavailable: unavailable.Advise("run tutti under flux batch or flux alloc"),
		// The job's shell sends SIGTERM, or at the time limit SIGALRM. The broker answers either with SIGHUP.
		Signaller: sender.Ending(shellName, brokerName, syscall.SIGALRM, syscall.SIGHUP),
		Variables: []string{"FLUX_*"},
		NodeRules: start.NodeRules{PerNode: []string{"FLUX_URI"}, PerTask: []string{"FLUX_TASK_RANK", "FLUX_TASK_LOCAL_ID"}},
	}
}

// Detect looks for the address of an instance.
func (Scheduler) Detect(env job.Env) bool { return env.Get("FLUX_URI") != "" }

// Find asks that instance, since no variable names its hosts.
func (s Scheduler) Find(ctx context.Context, command job.Command, processes proc.Starter) (*sched.Allocation, error) {
	env := command.Spec.Env
	if env.Has("FLUX_JOB_SIZE") { // A task has only its own part of its node, whatever the instance has.
		return nil, nil
	}

	owner, err := ask(ctx, processes, env, "getattr", "security.owner")
	if err != nil {
		return nil, sched.Unreadable(s, err)
	}
	if owner != strconv.Itoa(os.Getuid()) {
		return nil, nil // the system's instance, as seen from a login node
	}

	hosts, brokers, err := findHosts(ctx, processes, env)
	if err != nil {
		return nil, sched.Unreadable(s, err)
	}
	s.brokers = brokers
	if env.Has(enclosingID) {
		s.parentURI, _ = ask(ctx, processes, env, "getattr", "parent-uri") // WhyEnded has another way.
	}
	return &sched.Allocation{Scheduler: s, Hosts: hosts, StartsAgents: !wantsLogins(command), LikeLogin: true}, nil
}

func ask(ctx context.Context, processes proc.Starter, env job.Env, args ...string) (string, error) {
	answer, err := subprocess.Query(ctx, processes, env, append([]string{"flux"}, args...)...)
	return strings.TrimSpace(answer), err
}

// findHosts gives those that are up, and the rank of each one's broker.
func findHosts(ctx context.Context, processes proc.Starter, env job.Env) ([]job.Host, map[string]int, error) {
	resources, err := ask(ctx, processes, env, "resource", "R", "-s", "up")
	if err != nil {
		return nil, nil, err
	}
	return parseFluxResources(resources)
}

// wantsLogins reports whether a command asks for what only a remote shell can give.
func wantsLogins(command job.Command) bool {
	if command.Method != job.Automatic {
		return command.Method != Launcher
	}
	isLogin := func(host job.Host) bool { return host.User != "" || host.Port != 0 }
	return command.Remote.Named || slices.ContainsFunc(command.Hosts, isLogin)
}

// Method uses flux exec where it can. Any method in a job learns how Flux ends that.
func (s Scheduler) Method(cluster *sched.Cluster, usual start.Method, config start.Config) start.Method {
	method := usual
	if s.brokers != nil && cluster.ByScheduler() {
		method = newMethod(config, usual, s.brokers)
	}
	if !config.Env.Has(enclosingID) && s.Task(config.Env) == nil {
		return method
	}
	return &inJob{Method: method, scheduler: s, config: config}
}

// Withdrawn lists the hosts whose brokers are no longer up.
func (s Scheduler) Withdrawn(ctx context.Context, config start.Config) []string {
	_, up, err := findHosts(ctx, config.Processes, config.Env)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.brokers)), func(host string) bool {
		_, isUp := up[host]
		return isUp
	})
}

// Version is that of the commands.
func (Scheduler) Version(ctx context.Context, config start.Config) string {
	printed, err := ask(ctx, config.Processes, config.Env, "version")
	words := strings.Fields(printed)
	if err != nil || len(words) < 2 {
		return ""
	}
	return words[1]
}

// End asks for the seconds that the instance has left. Flux gives a huge number if it has no limit.
func (Scheduler) End(ctx context.Context, config start.Config) (time.Time, error) {
	answer, err := ask(ctx, config.Processes, config.Env, "job", "timeleft")
	if err != nil {
		return time.Time{}, err
	}

	seconds, err := strconv.ParseUint(answer, 10, 64)
	switch {
	case err != nil:
		return time.Time{}, fmt.Errorf("flux job timeleft printed %.40q", answer)
	case seconds >= math.MaxInt32:
		return time.Time{}, nil
	}
	return time.Now().Add(time.Duration(seconds) * time.Second), nil
}
