package node

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"tutti/internal/container"
	"tutti/internal/helper"
	"tutti/internal/job"
	"tutti/internal/mpilib"
	"tutti/internal/proc"
)

// anchor holds open the container that a node's ranks share.
type anchor struct {
	once    sync.Once
	process *helper.Helper
	sharing container.Sharing
}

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

// containerSettings may wait for as long as an image takes to fetch, or until the job is stopped.
func (n *Node) containerSettings(o order, use container.Use, env job.Env) job.Env {
	if o.Job == job.First && len(o.Spec.Apps) > 1 {
		use = use.Among(n.firstContainers())
	}

	switch {
	case len(o.here.Seats) == 1 && o.Job == job.First:
		return use.Settings(container.Alone, n.Directory(), env)
	case !n.mayShare(o, use):
		return use.Settings(container.Apart, n.Directory(), env)
	}

	n.anchor.once.Do(func() {
		n.Segments.Claim(filepath.Base(container.LockOf(os.Getpid())))
		n.anchor.drop(n.config, proc.Command{
			Path: o.found.program.Path, Argv: use.Anchor(), Dir: o.app.Dir, DieWithParent: true,
			Env: env.With(use.Settings(container.Shared, n.Directory(), env)),
		})
	})
	return use.Settings(n.anchor.sharing, n.Directory(), env)
}

// mayShare is true if all ranks are children of the agent, and want the same container.
func (n *Node) mayShare(o order, use container.Use) bool {
	if use.Anchor() == nil || o.Job != job.First || n.Setup.Traits.Tasks || len(n.Setup.Settings.Debug.Tools) > 0 {
		return false
	}
	return !slices.ContainsFunc(o.Spec.Apps, func(app job.App) bool {
		return !slices.Equal(container.Find(app.Argv, "", n.FirstEnv).Anchor(), use.Anchor())
	})
}

// drop starts it, and then tries whether another process can join it. If not, the ranks run apart.
func (a *anchor) drop(config Config, command proc.Command) {
	var users string
	a.process, users = enter(config, command)
	a.sharing = container.Apart
	if ours, _ := os.ReadFile("/proc/self/uid_map"); slices.Equal(strings.Fields(users), strings.Fields(string(ours))) {
		a.sharing = container.Beside
	}

	_, unshared := os.Stat(container.LockOf(os.Getpid()))
	if users != "" && unshared == nil {
		trial, joined := enter(config, command)
		leave(trial)
		// If the anchor has failed since it spoke, the trial has taken its place.
		if joined != "" && trial.Outcome() == 0 && !a.process.EndsWithin(context.Background(), 0) {
			a.sharing = container.Shared
			return
		}
	}
	a.release()
}

// enter runs the anchor's command, and returns the map of users that it prints, or "" if it fails.
func enter(config Config, command proc.Command) (process *helper.Helper, users string) {
	process, err := helper.Start(config.Processes, command)
	if err != nil {
		return nil, ""
	}

	heard := make(chan struct{})
	defer close(heard)
	go func() {
		select {
		case <-config.Stopping:
			_ = process.Close()
		case <-heard:
		}
	}()
	for {
		line, err := process.Stdout.ReadString('\n')
		if err != nil {
			return process, ""
		}
		if users, found := strings.CutPrefix(line, container.AnchorMark); found {
			return process, users
		}
	}
}

func leave(process *helper.Helper) {
	const limit = 3 * time.Second
	if process != nil {
		process.End(context.Background(), limit)
	}
}

func (a *anchor) release() {
	leave(a.process)
	a.process = nil
}
