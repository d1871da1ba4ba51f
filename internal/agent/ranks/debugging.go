package ranks

import (
	"slices"
	"time"

	"tutti/internal/agent/node"
	"tutti/internal/debug/tracer"
	"tutti/internal/job"
	"tutti/internal/sys/proc"
)

// withTools gives a rank its own recipe, with what the user has asked to run before its program.
func (r *rank) withTools(common *node.Recipe) (*node.Recipe, error) {
	setup := r.job.set.config.Node.Setup
	recipe, tools := *common, setup.Settings.Debug.ToolsOf(r.proc, setup.Host)
	if len(tools) > 0 {
		path, err := proc.Find(tools[0], recipe.Env.Get("PATH"), recipe.Dir)
		if err != nil {
			return nil, node.StartFailure(setup.Host, tools[0], "", err)
		}
		recipe.Argv = slices.Concat(tools, []string{recipe.Path}, recipe.Argv[1:])
		recipe.Path, recipe.Shell = path, true
	}

	switch {
	case r.isHeld():
		recipe.Path, recipe.Argv = tracer.Held(recipe.Path, recipe.Argv)
	case setup.Settings.Debug.Backtrace && len(tools) == 0: // a tool may need to be the tracer itself
		recipe.Path, recipe.Argv = tracer.Watched(recipe.Path, recipe.Argv, r.crashRecord())
	}
	return &recipe, nil
}

func (r *rank) isHeld() bool {
	return r.job.set.config.Node.Setup.Settings.Debug.Hold && r.proc.Job == job.First
}

// awaitHold returns once a rank has stopped, since a SIGCONT that came before would be lost. Its parent's reaper does
// not hear of stops. Should it never stop, the agent's watchdog ends the wait.
func (r *rank) awaitHold() {
	const interval = 2 * time.Millisecond
	for r.isHeld() && !r.job.halted.Load() {
		info, alive := proc.Inspect(r.pid)
		if !alive || info.Stopped || info.Zombie {
			return
		}
		time.Sleep(interval)
	}
}
