package rendezvouscmd

import (
	"tutti/internal/command/catch"
	"tutti/internal/command/schedulers"
	"tutti/internal/job"
	"tutti/internal/sched"
)

// CallOff follows a failure that has come before the search for the nodes. It lets any that wait for this one go.
func CallOff(command job.Command, cause error) {
	if command.Method != job.ByRendezvous || sched.IsDescribed(command) {
		return
	}

	ctx, release := catch.UntilSignalled()
	defer release()
	schedulers.Rendezvous().CallOff(ctx, command, cause)
}
