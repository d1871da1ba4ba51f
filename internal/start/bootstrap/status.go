package bootstrap

import (
	"syscall"

	"tutti/internal/job"
)

// The exit statuses of Only, which are all that its parent hears of it. They lie apart from those of signals and of the
// schedulers' own commands.
const (
	// StatusUnanswered is that of an agent whose parent has not let it in.
	StatusUnanswered = 123
	// StatusMissing is that of a node that lacks this tutti. It is sh's own for a missing command.
	StatusMissing = 127
	// statusAgentKilled is added to the signal that has killed an agent.
	statusAgentKilled = 160

	// StatusUnconfirmed says that none of some keys is the agent's. StatusConfirmed is added to the index of one that is.
	StatusUnconfirmed = 199
	StatusConfirmed   = 200
)

// lastPlainSignal is the highest for which a status has room.
const lastPlainSignal = 31

// StatusOf gives the exit status with which a keeper tells of its agent's end.
func StatusOf(agent syscall.WaitStatus) int {
	signal := int(agent.Signal())
	if agent.Exited() {
		signal = agent.ExitStatus() - job.StatusSignal
	}

	switch {
	case agent == 0 || agent.ExitStatus() == StatusUnanswered:
		return agent.ExitStatus()
	case signal > 0 && signal <= lastPlainSignal:
		return statusAgentKilled + signal
	}
	return job.StatusTutti
}

// FateOf puts the exit status of a keeper's script into words. It gives "" for one that tells of no death.
func FateOf(status int) string {
	killed := func(base int) string { return job.Fate(syscall.WaitStatus(status - base)) }
	switch {
	case status == job.StatusTutti:
		return "tutti's agent exited with an error, which may be in the job's stderr"
	case status > job.StatusSignal && status <= job.StatusSignal+lastPlainSignal:
		return "tutti's keeper " + killed(job.StatusSignal)
	case status > statusAgentKilled && status <= statusAgentKilled+lastPlainSignal:
		return "tutti's agent " + killed(statusAgentKilled)
	}
	return ""
}
