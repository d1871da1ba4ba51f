// Package lsf reads the allocations of LSF.
package lsf

import (
	"context"
	"fmt"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/textfile"
)

// Scheduler is IBM's scheduler, whose agents start through blaunch.
type Scheduler struct{ sched.Basic }

// Profile describes LSF.
func (Scheduler) Profile() sched.Profile {
	return sched.Profile{
		Name: "LSF", JobVariable: "LSB_JOBID", Marker: "LSB_JOBID",
		Variables:    []string{"LSB_*", "LSF_*"},
		ArrayIndexes: []string{"LSB_JOBINDEX"},
		NodeRules:    start.NodeRules{PerNode: []string{"LSB_BIND_CPU_LIST"}, Submitters: []string{"bsub"}},
	}
}

// Detect looks for any of the three lists of hosts.
func (Scheduler) Detect(env job.Env) bool {
	return env.Get("LSB_MCPU_HOSTS")+env.Get("LSB_DJOB_HOSTFILE")+env.Get("LSB_HOSTS") != ""
}

// Find reads the hosts, and the CPUs that the job has on each.
func (s Scheduler) Find(_ context.Context, command job.Command, _ proc.Starter) (*sched.Allocation, error) {
	a := &sched.Allocation{Scheduler: s}
	err := readLSF(a, command.Spec.Env)
	if err != nil {
		return nil, sched.Unreadable(s, err)
	}
	return a, nil
}

func readLSF(a *sched.Allocation, env job.Env) error {
	if env.Has("LSB_JOBID") { // blaunch needs it
		a.Shell = sched.FindShell(env, env.Get("LSF_BINDIR"), "blaunch")
	}
	err := readHosts(a, env)
	path := env.Get("LSB_AFFINITY_HOSTFILE")
	if err != nil || path == "" {
		return err
	}

	text, err := textfile.Read(path)
	if err == nil {
		a.GrantedCPUs, err = parseAffinity(path, text)
	}
	if err != nil {
		return fmt.Errorf("LSB_AFFINITY_HOSTFILE: %w", err)
	}
	return nil
}

func readHosts(a *sched.Allocation, env job.Env) error {
	switch {
	case env.Get("LSB_MCPU_HOSTS") != "":
		return readPairs(a, strings.Fields(env.Get("LSB_MCPU_HOSTS")))
	case env.Get("LSB_DJOB_HOSTFILE") != "":
		return a.ReadFile(env.Get("LSB_DJOB_HOSTFILE"))
	}
	return a.ReadList("LSB_HOSTS", strings.Fields(env.Get("LSB_HOSTS")))
}

func readPairs(a *sched.Allocation, words []string) error {
	if len(words)%2 != 0 {
		return fmt.Errorf("LSB_MCPU_HOSTS has no count for %q", words[len(words)-1])
	}
	var items []string
	for i := 0; i < len(words); i += 2 {
		items = append(items, words[i]+" slots="+words[i+1])
	}
	return a.ReadList("LSB_MCPU_HOSTS", items)
}

// parseAffinity adds up each host's CPUs from a line for each task: "host CPUs", and perhaps its memory's domains and
// policy. The file is empty for a job that asked for no affinity.
func parseAffinity(path, text string) (map[string]topo.Set, error) {
	byHost := map[string]topo.Set{}
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) < 2 || fields[1] == "-" {
			continue
		}
		cpus, err := topo.ParseSet(fields[1])
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		host := strings.ToLower(fields[0])
		byHost[host] = byHost[host].Union(cpus)
	}
	return byHost, nil
}
