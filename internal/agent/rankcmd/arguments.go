package rankcmd

import (
	"os"
	"slices"

	"tutti/internal/agent/node"
	"tutti/internal/debug/tracer"
	"tutti/internal/job"
	"tutti/internal/sys/proc"
)

func addEngineFlags(b *builder) (err error) {
	b.Argv, err = b.node.Engines.Command(b.recipe, b.rank.Proc, b.rank.Seats[b.rank.Local], b.Env)
	return err
}

func (b *builder) tools() []string {
	return b.node.Setup.Settings.Debug.ToolsOf(b.rank.Proc, b.node.Setup.Host)
}

func addTools(b *builder) error {
	tools := b.tools()
	if len(tools) == 0 {
		return nil
	}

	path, err := proc.Find(tools[0], b.Env.Get("PATH"), b.Dir)
	if err != nil {
		return node.StartFailure(b.node.Setup.Host, tools[0], "", err)
	}
	b.Argv = slices.Concat(tools, []string{b.Path}, b.Argv[1:])
	b.Path, b.Wrapped = path, true
	return nil
}

// addTracer leaves a rank with a tool unwatched, since the tool may need to be the tracer itself.
func addTracer(b *builder) error {
	debug := b.node.Setup.Settings.Debug
	b.Held = debug.Hold && b.rank.Proc.Job == job.First

	// The sampler is no ancestor of a rank, and a wrapper's child does not inherit the leave to attach.
	needsLeave := debug.Summary && tracer.OnlyAncestorsAttach()

	switch {
	case b.Held:
		b.Path, b.Argv = tracer.Held(b.Path, b.Argv)
	case len(b.tools()) > 0:
	case debug.Backtrace, needsLeave && b.recipe.Hidden:
		b.Path, b.Argv = tracer.Watched(b.Path, b.Argv, b.rank.CrashRecord)
	case needsLeave:
		b.Path, b.Argv = tracer.Opened(b.Path, b.Argv, os.Getpid())
	}
	return nil
}
