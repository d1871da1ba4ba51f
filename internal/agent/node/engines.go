package node

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/runtimes/container"
	"tutti/internal/start/keeper"
)

// Engines hands ranks over to the runtimes that take flags from tutti, and ends the containers that those leave.
type Engines struct {
	node *Node

	mu sync.Mutex
	// used has an entry for each way in which a runtime was called.
	used map[string]keeper.Containers
}

// Command gives a rank's arguments, with the flags that take its variables and its binding into a container.
func (e *Engines) Command(recipe *Recipe, rank job.Proc, seat job.Seat, env job.Env) ([]string, error) {
	n, use := e.node, recipe.Container
	if !use.TakesFlags() {
		return recipe.Argv, nil
	}

	handover := container.Handover{Names: recipe.Needs.In(env), Label: filepath.Base(n.Directory())}
	handover.Group = n.groupOf(rank.Job, recipe.index)
	handover.Peers = strconv.Itoa(recipe.peers)
	if use.NeedsGroup() {
		n.Segments.Claim(container.JoinFiles(handover.Group)...)
	}

	opened := len(warningsOf(use)) == 0 // any other container may be on another machine
	if opened && seat.Bound && !n.Topology.Pretend {
		handover.CPUs = seat.CPUs.String()
	}
	if use.TakesList() {
		handover.List = fmt.Sprintf("%s/variables.%d.%d", n.Directory(), rank.Job, rank.Rank)
		err := os.WriteFile(handover.List, []byte(strings.Join(handover.Names, "\n")+"\n"), 0o600)
		if err != nil {
			return nil, job.Errorf("on %s, cannot list the variables of %v for its container: %v", n.Setup.Host, rank, err).
				Advise("free some space there, or name another directory with --tmpdir")
		}
	}

	remains, mayRemain := use.Remains(slices.Concat([]string{recipe.Path}, recipe.Argv[1:]), handover.Label)
	if mayRemain {
		err := e.note(keeper.Containers{Remains: remains, Env: recipe.Env})
		if err != nil {
			return nil, job.Errorf("on %s, cannot note how to end the job's containers: %v", n.Setup.Host, err).
				Advise("free some space there, or name another directory with --tmpdir")
		}
	}
	return use.Command(recipe.Argv, handover), nil
}

// note comes before a container is made, so that whoever outlives the agent can end it.
func (e *Engines) note(call keeper.Containers) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	key := strings.Join(call.List, "\x00")
	_, known := e.used[key]
	e.used[key] = call
	if known || e.node.Setup.Settings.KeepDaemons {
		return nil
	}
	return keeper.NoteContainers(e.node.Directory(), slices.Collect(maps.Values(e.used)))
}

// EndContainers must come before the sweep of processes, when no rank runs or starts. It warns of those that stay.
func (e *Engines) EndContainers() (warnings []string) {
	defer e.node.config.Step("ending the job's containers")()
	e.mu.Lock()
	defer e.mu.Unlock()

	for _, call := range e.used {
		left := call.End(e.node.config.Processes)
		if len(left) > 0 {
			const form = "%s could not stop these containers on %s: %s"
			runtime := filepath.Base(call.List[0])
			warnings = append(warnings, fmt.Sprintf(form, runtime, e.node.Setup.Host, wording.Show(strings.Join(left, " "))))
		}
	}
	return warnings
}
