// Package slurm tests launches in Slurm's jobs, and compares them with srun's.
package slurm

import (
	"testing"

	"tutti/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
