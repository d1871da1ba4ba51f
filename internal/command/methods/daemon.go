package methods

import (
	"os"
	"syscall"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/start/local"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/tree/wire"
)

// OfDaemon returns the way in which a pool's daemon starts a job's agent on its own node.
func OfDaemon(
	table *proc.Table, binary *reexec.Binary, signaller string,
) func(wire.Guest, <-chan syscall.Signal) start.Method {
	// The daemon goes on to set variables for its own libraries, which ranks would take for the scheduler's.
	env := os.Environ()

	return func(guest wire.Guest, stepSignals <-chan syscall.Signal) start.Method {
		settings := job.Settings{KeepDaemons: guest.KeepDaemons}
		config := Config(job.Command{Settings: settings}, table, binary)
		config.OwnEnv = env
		return local.Method{Config: config, StepSignals: stepSignals, Signaller: signaller}
	}
}
