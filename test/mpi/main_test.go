// Package mpi tests what each MPI library needs from its launcher.
package mpi

import (
	"testing"

	"tutti/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
