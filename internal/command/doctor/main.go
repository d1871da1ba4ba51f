package doctor

import (
	"os"

	"tutti/internal/cli"
	"tutti/internal/command/catch"
	"tutti/internal/command/methods"
	"tutti/internal/command/rendezvouscmd"
	"tutti/internal/command/schedulers"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// Main runs `tutti doctor` in this process, and returns its status.
func Main(asked cli.Doctor) (int, error) {
	place, err := rendezvouscmd.FindPlace(asked.Command)
	if err != nil {
		return 0, err
	}
	asked.Command.Rendezvous = place
	if place.IsMember() {
		return 0, rendezvouscmd.Attend(asked.Command)
	}
	table, err := proc.NewTable()
	if err != nil {
		return 0, err
	}
	ctx, release := catch.UntilSignalled()
	defer release()

	// A host that is not there is a finding, and nothing to wait for. Only the nodes of a rendezvous must meet first.
	meeting := asked.Command
	asked.Command.Remote.JoinTimeout = 0
	config := methods.Config(asked.Command, table, reexec.Self())
	options := Options{
		Command: asked.Command, Flags: asked.Flags, NoProgram: asked.NoProgram,
		Processes: config.Processes, Binary: config.Binary, Stdout: os.Stdout,
	}
	options.Cluster, options.Unfit = schedulers.All().FindCluster(ctx, meeting, table)
	if options.Unfit == nil {
		defer options.Cluster.Release()
		options.Command.State.Limits, options.Unfit = methods.LimitsToSend(options.Cluster, table)
	}
	if options.Unfit == nil {
		config.State = options.Command.State
		options.Method = methods.OfLauncher(options.Cluster, config, table)
	}

	options.Versions = Versions(ctx, cli.Release, config)
	return Run(ctx, options)
}
