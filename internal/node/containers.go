package node

import (
	"os"
	"path/filepath"
	"slices"

	"tutti/internal/container"
	"tutti/internal/job"
	"tutti/internal/mpilib"
)

func (n *Node) containerOf(app job.App, found search, env job.Env) container.Use {
	if found.err != nil || found.program.Library != mpilib.Unknown {
		return container.Use{}
	}
	return container.Find(app.Argv, scriptText(found.program.Path), env)
}

// hidesTemp reports whether a program of the first job starts a container that cannot see the host's TMPDIR.
func (n *Node) hidesTemp() bool {
	return slices.ContainsFunc(n.firstContainers(), container.Use.HidesTemp)
}

func (n *Node) firstContainers() (all []container.Use) {
	for i, app := range n.Setup.Spec.Apps {
		all = append(all, n.containerOf(app, n.first[i], n.FirstEnv))
	}
	return all
}

func warningsOf(use container.Use) []string {
	warning := use.Warning(os.Geteuid() == 0)
	if warning == "" {
		return nil
	}
	return []string{warning}
}

func (n *Node) containerSettings(o order, use container.Use, env job.Env) job.Env {
	if o.Job == job.First && len(o.Spec.Apps) > 1 {
		use = use.Among(n.firstContainers())
	}

	if use.AsksToShare() {
		n.Segments.Claim(filepath.Base(container.LockOf(os.Getpid())))
	}

	sharing := container.Apart
	switch {
	case len(o.here.Seats) == 1 && o.Job == job.First:
		sharing = container.Alone
	case n.sharesContainer(o):
		sharing = container.Shared
	}
	return use.Settings(sharing, n.Directory(), env)
}

// sharesContainer is true if all ranks are children of the agent, and all ask to share.
func (n *Node) sharesContainer(o order) bool {
	if o.Job != job.First || n.Setup.Traits.Tasks || len(n.Setup.Settings.Debug.Tools) > 0 {
		return false
	}
	return !slices.ContainsFunc(n.firstContainers(), func(use container.Use) bool { return !use.AsksToShare() })
}
