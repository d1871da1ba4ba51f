package launch

import (
	"tutti/internal/command/catch"
	"tutti/internal/command/methods"
	"tutti/internal/command/schedulers"
	"tutti/internal/command/task"
	"tutti/internal/command/terminal"
	"tutti/internal/job"
	"tutti/internal/launcher"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// RunTask runs this process as one of a scheduler's tasks, and returns its status.
func RunTask(command job.Command, role *task.Role) (int, error) {
	table, err := proc.NewTable()
	if err != nil {
		return 0, err
	}
	ctx, release := catch.UntilSignalled()
	defer release()

	config := methods.Config(command, table, reexec.Self())
	sources, err := catch.AsTask(ctx, command, config, role)
	if err != nil {
		return 0, err
	}
	defer sources.Release()

	lead := func(command job.Command, cluster *sched.Cluster, method start.Method) *job.Failure {
		cluster.NodeRules = schedulers.All().NodeRules()
		return launch(command, launcher.Options{Cluster: cluster, Method: method}, sources.Sources, nil)
	}
	return role.Run(sources.Uninterrupted, command, task.Options{
		Start: config, Table: table, Signals: sources.ForAgent, Launch: lead, Say: terminal.Say,
	}), nil
}
