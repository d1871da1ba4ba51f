package ranks

import (
	"time"

	"tutti/internal/sys/proc"
)

// awaitHold returns once a rank has stopped, since a SIGCONT that came before would be lost. Its parent's reaper does
// not hear of stops. Should it never stop, the agent's watchdog ends the wait.
func (r *rank) awaitHold() {
	const interval = 2 * time.Millisecond
	for r.command.Held && !r.job.halted.Load() {
		info, alive := proc.Inspect(r.pid)
		if !alive || info.Stopped || info.Zombie {
			return
		}
		time.Sleep(interval)
	}
}
