// Package nodes tests launches across nodes and their faults, over ssh and under Slurm.
package nodes

import (
	"testing"

	"tutti/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
