// Package sge reads the allocations of Grid Engine.
package sge

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/textfile"
)

// Scheduler is any of the descendants of Sun's scheduler, whose agents start through qrsh.
type Scheduler struct{ sched.Basic }

// Profile describes Grid Engine.
func (Scheduler) Profile() sched.Profile {
	return sched.Profile{
		Name: "Grid Engine", JobVariable: "JOB_ID", Marker: "PE_HOSTFILE",
		Variables:    []string{"SGE_*", "JOB_ID", "NSLOTS", "NHOSTS", "PE_HOSTFILE"},
		ArrayIndexes: []string{"SGE_TASK_ID"},
		NodeRules:    start.NodeRules{PerNode: []string{"SGE_BINDING"}, Submitters: []string{"qsub"}},
	}
}

// Detect looks for the file of a parallel environment.
func (Scheduler) Detect(env job.Env) bool { return env.Get("PE_HOSTFILE") != "" }

// Find reads that file.
func (s Scheduler) Find(_ context.Context, command job.Command, _ proc.Starter) (*sched.Allocation, error) {
	a := &sched.Allocation{Scheduler: s}
	err := readGridEngine(a, command.Spec.Env)
	if err != nil {
		return nil, sched.Unreadable(s, err)
	}
	return a, nil
}

func readGridEngine(a *sched.Allocation, env job.Env) error {
	path := env.Get("PE_HOSTFILE")
	text, err := textfile.Read(path)
	if err != nil {
		return err
	}
	if env.Has("JOB_ID") { // qrsh needs it
		a.Shell = sched.FindShell(env, env.Get("SGE_ROOT"), filepath.Join("bin", env.Get("SGE_ARCH"), "qrsh"), "-inherit")
	}
	return parseGridEngine(a, path, text)
}

// parseGridEngine reads lines of "host slots queue binding". A host has one for each of its queues.
func parseGridEngine(a *sched.Allocation, path, text string) error {
	lines := strings.Split(text, "\n")
	a.GrantedCores = map[string][]start.GrantedCore{}
	for i, line := range lines {
		fields := strings.Fields(line)
		if len(fields) < 2 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		lines[i] = fields[0] + " slots=" + fields[1]
		if len(fields) < 4 {
			continue
		}

		cores, err := parseBinding(fields[3])
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		host := strings.ToLower(fields[0])
		for _, core := range cores {
			if !slices.Contains(a.GrantedCores[host], core) {
				a.GrantedCores[host] = append(a.GrantedCores[host], core)
			}
		}
	}

	err := a.ReadList(path, lines)
	a.Order = nil // the lines are not in an order of ranks
	return err
}

// parseBinding reads what qsub -binding pe leaves, such as "0,2:0,3". Other words, such as UNDEFINED, name no core.
func parseBinding(word string) (cores []start.GrantedCore, err error) {
	if !strings.Contains(word, ",") {
		return nil, nil
	}
	for pair := range strings.SplitSeq(word, ":") {
		first, second, _ := strings.Cut(pair, ",")
		socket, errSocket := strconv.ParseUint(first, 10, 16)
		core, errCore := strconv.ParseUint(second, 10, 16)
		if errSocket != nil || errCore != nil {
			return nil, fmt.Errorf("%q is not a list of SOCKET,CORE pairs", word)
		}
		cores = append(cores, start.GrantedCore{Package: int(socket), Core: int(core)})
	}
	return cores, nil
}
