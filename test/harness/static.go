package harness

import (
	"testing"

	"tutti/test/testenv"
)

// StaticMPICH is Build with Debian's libmpich.a. The libraries that this needs stay shared.
func StaticMPICH(t *testing.T, source string) string {
	t.Helper()
	flags := []string{"-l:libmpich.a", "-lm", "-l:libhwloc.so.15", "-l:libucp.so.0", "-l:libucs.so.0", "-Wl,--as-needed"}
	return Compile(t, testenv.Tool(t, "mpicc.mpich"), source, source+".static", flags...)
}
