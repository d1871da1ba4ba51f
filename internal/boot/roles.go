package boot

import (
	"os"

	"tutti/internal/job"
)

// The first arguments with which tutti runs itself in another role.
const (
	RoleAgent   = "--internal-agent"
	RoleKeeper  = "--internal-keeper"
	RoleWitness = "--internal-witness"
	RoleProbe   = "--internal-probe"
	// RoleBuild prints the BuildID.
	RoleBuild = "--internal-build"
)

// The ways in which an agent gets its link. One follows RoleAgent or RoleKeeper.
const (
	LinkStdout = "stdout"
	LinkStdio  = "stdio"
	LinkListen = "listen"
)

// KeepDaemons may follow the link.
const KeepDaemons = "keep-daemons"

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
