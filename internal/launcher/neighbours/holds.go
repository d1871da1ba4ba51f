package neighbours

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/place"
	"tutti/internal/sys/hostaddr"
)

// launchesAbove is the variable that names the launches with GPUs from which a process descends. The tree of
// processes does not show them where a scheduler or ssh has started the agents.
const launchesAbove = "_TUTTI_LAUNCHES"

// HostOf gives a node's name in a Use.
func HostOf(node place.Node) string {
	if node.Local {
		return strings.ToLower(hostaddr.Hostname())
	}
	return strings.ToLower(node.Name)
}

// LaunchName gives this process's name in a Use.
func LaunchName() string { return fmt.Sprintf("%s/%d", hostaddr.Hostname(), os.Getpid()) }

// PassDown returns the variables for this launch's ranks, whose own launches may use its GPUs.
func PassDown(env job.Env) job.Env {
	above := append(strings.Fields(env.Get(launchesAbove)), LaunchName())
	return env.With(job.Env{launchesAbove + "=" + strings.Join(above, " ")})
}

// Held sums the others' holds, by host and GPU. It leaves out the launches that wait for the one with some variables.
func Held(others []Use, env job.Env) map[string]map[string]job.GPUHold {
	above := strings.Fields(env.Get(launchesAbove))
	byHost := map[string]map[string]job.GPUHold{}
	for _, use := range others {
		if len(use.Holds) == 0 || slices.Contains(above, use.Launch) {
			continue
		}
		if byHost[use.Host] == nil {
			byHost[use.Host] = map[string]job.GPUHold{}
		}
		for _, hold := range use.Holds {
			byHost[use.Host][hold.GPU] = hold.Plus(byHost[use.Host][hold.GPU])
		}
	}
	return byHost
}
