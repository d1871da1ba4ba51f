package boot

import (
	"os"

	"tutti/internal/job"
)

// The first arguments with which tutti runs itself in another role.
const (
	RoleAgent  = "--internal-agent"
	RoleKeeper = "--internal-keeper"
	// RoleHeir runs after a node's first process has died. Its last argument is that one's status, as sh gives it.
	RoleHeir    = "--internal-heir"
	RoleWitness = "--internal-witness"
	RoleProbe   = "--internal-probe"
)

// IfBuild and a BuildID may come before a role. Another build then does nothing, and this one ends with
// StatusServed in place of 0, which any program at tutti's path might return.
const (
	IfBuild      = "--internal-build"
	StatusServed = 100
)

// The ways in which an agent gets its link. One follows RoleAgent, RoleKeeper or RoleHeir.
const (
	LinkStdout = "stdout"
	LinkStdio  = "stdio"
	LinkListen = "listen"
)

// The words that may follow the link.
const (
	KeepDaemons = "keep-daemons"
	// Alone means that the shell stands in for the agent's keeper.
	Alone = "alone"
)

// lean is set for keepers and agents, which mostly wait. With more processors, Go's runtime would start more threads, keep them
// spinning and give each its own heap, and so take a tenth longer to start. The mark says that the value is ours.
var lean = job.Env{"GOMAXPROCS=1", leanMark + "=1"}

const leanMark = "TUTTI_INTERNAL_LEAN"

// ForgetLean keeps that setting from the ranks, once it has had its effect.
func ForgetLean() {
	if os.Getenv(leanMark) != "" {
		_, _ = os.Unsetenv("GOMAXPROCS"), os.Unsetenv(leanMark)
	}
}
