// Package role names the ways in which tutti runs itself.
package role

import "os"

// The first arguments with which tutti runs itself in another role.
const (
	Agent   = "--internal-agent"
	Keeper  = "--internal-keeper"
	Witness = "--internal-witness"
	Probe   = "--internal-probe"
	// Build prints the BuildID.
	Build = "--internal-build"
)

// The ways in which an agent gets its link. One follows Agent or Keeper.
const (
	LinkStdout = "stdout"
	LinkStdio  = "stdio"
	LinkListen = "listen"
)

// KeepDaemons may follow the link.
const KeepDaemons = "keep-daemons"

// Self returns the path under which this program can be run again.
func Self() string {
	if path, err := os.Executable(); err == nil {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return "/proc/self/exe"
}
