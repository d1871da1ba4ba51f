package rendezvouscmd

import (
	"tutti/internal/command/catch"
	"tutti/internal/command/schedulers"
	"tutti/internal/command/visit"
	"tutti/internal/job"
	"tutti/internal/sched/rendezvous"
)

// FindPlace settles whether this is node 0, where the command leaves that open.
func FindPlace(command job.Command) (job.Rendezvous, error) {
	if !command.Rendezvous.SeeksHost {
		return command.Rendezvous, nil
	}

	ctx, release := catch.UntilSignalled(command.Signals.Ending...)
	defer release()
	return schedulers.Rendezvous().FindPlace(ctx, command)
}

// AnswerVisitor runs on node 0's machine, for a node of the same batch job that lacks the secret.
func AnswerVisitor(args []string) error { return visit.Receive(args, rendezvous.Tickets) }
