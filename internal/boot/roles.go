package boot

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
