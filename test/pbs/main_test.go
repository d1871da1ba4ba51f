// Package pbs tests launches inside the jobs of PBS: a real OpenPBS if its qsub is on PATH, and otherwise a stand-in.
package pbs

import (
	"testing"

	"tutti/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
