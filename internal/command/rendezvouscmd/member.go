// Package rendezvouscmd is what all subcommands do alike at a rendezvous, which is everything on nodes other than 0.
package rendezvouscmd

import (
	"os/signal"
	"syscall"

	"tutti/internal/command/catch"
	"tutti/internal/command/methods"
	"tutti/internal/command/schedulers"
	"tutti/internal/job"
	"tutti/internal/sched/rendezvous"
	"tutti/internal/signals"
	"tutti/internal/start/keeper"
	"tutti/internal/sys/channels"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// Attend lends this node to the job of node 0, and returns nil if that has let it go.
func Attend(command job.Command) error {
	table, err := proc.NewTable()
	if err != nil {
		return err
	}
	config := methods.Config(command, table, reexec.Self())
	config.OwnEnv = command.Spec.Env.With(job.Env{"PWD=" + command.Spec.Dir})
	node := rendezvous.Node{
		Config: config, CleanUp: func(keepDaemons bool) { keeper.CleanUpAfter(table, keepDaemons) },
	}

	caught, ending := catch.Ending(command.Signals.Ending...), make(chan syscall.Signal, 1)
	defer close(caught)
	defer signal.Stop(caught)
	go func() {
		for received := range caught {
			if number := received.(syscall.Signal); signals.Ends(command.Signals, number) {
				channels.Offer(ending, number)
			}
		}
	}()
	return schedulers.Rendezvous().Attend(command, node, ending)
}
