// Package peers compares tutti with the MPI libraries' own launchers, and with torchrun.
package peers

import (
	"testing"

	"tutti/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
