package node

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"tutti/internal/job"
	"tutti/internal/runtimes/container"
	"tutti/internal/runtimes/framework"
	"tutti/internal/runtimes/mpilib"
)

func (n *Node) containerOf(app job.App, found search, env job.Env) container.Use {
	switch {
	case found.err != nil:
		return container.Use{}
	case found.program.Library == mpilib.Unknown:
		return container.Find(app.Argv, kindOf(found.program), env)
	case len(n.Setup.Settings.Debug.Tools) > 0:
		return container.Wrapper()
	}
	return container.Use{}
}

func kindOf(program mpilib.Program) container.Program {
	_, noPodman := os.Stat(filepath.Join(filepath.Dir(program.Path), "podman"))
	_, noApptainer := os.Stat(filepath.Join(filepath.Dir(program.Path), "apptainer"))
	isScript := isShell(program) || len(mpilib.Interpreter(program.Path)) > 0
	return container.Program{Script: isScript, BesidePodman: noPodman == nil, BesideApptainer: noApptainer == nil}
}

// needsOf takes the ranks' environment, which has the settings for some circumstances.
func (n *Node) needsOf(o order, circumstances mpilib.Circumstances, env job.Env) container.Needs {
	// The Python hook is only offered, since it would replace the PYTHONPATH of an image.
	hook := env.Only(mpilib.IsOfPythonHook).Without(o.app.Env.Has)
	circumstances.PythonFolder = ""

	needs := container.Needs{
		Inherited: o.inherited.Without(mpilib.ForOtherLaunchers).Except(o.app.Env).With(hook),
		Always:    framework.Variables(n.Setup.Settings.Framework),
	}
	for _, setting := range mpilib.Settings(circumstances, nil) {
		needs.Always = append(needs.Always, setting.Name)
	}
	for name := range mpilib.KeyOf(o.Name, env).Variables().Map() {
		needs.Always = append(needs.Always, name)
	}
	return needs
}

// hidesTemp reports whether a program of the first job may start a container that cannot see the host's TMPDIR.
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
	case !o.isCrowd():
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

// isCrowd reports whether the ranks have others on their node. A spawned one may have its parents.
func (o order) isCrowd() bool { return len(o.here.Seats) > 1 || o.Job != job.First }

// groupOf names the ranks of one App on this node.
func (n *Node) groupOf(id job.ID, app int) string {
	return fmt.Sprintf("%s.%d.%d", filepath.Base(n.Directory()), id, app)
}

// peers counts the ranks of its App on this node.
func (o order) peers() (count int) {
	for _, seat := range o.here.Seats {
		if job.AppOf(o.Spec.Apps, seat.Rank) == o.index {
			count++
		}
	}
	return count
}

// expectedPrograms returns the MPI programs that the first command most likely runs. For a wrapper those are the ones
// that it names.
func (n *Node) expectedPrograms() []mpilib.Program {
	spec, first := n.Setup.Spec, n.first[0]
	if !first.program.MayBeWrapper() || !n.containerOf(spec.Apps[0], first, n.FirstEnv).IsWrapper() {
		return []mpilib.Program{first.program}
	}

	var named []mpilib.Program
	for _, app := range spec.Apps[:min(len(spec.Apps), maxApps)] {
		named = append(named, slices.DeleteFunc(n.programs.namedIn(spec, app), mpilib.Program.MayBeWrapper)...)
	}
	return named
}
