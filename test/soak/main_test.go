// Package soak holds the tests that need the whole machine: seeded faults, and many nodes.
package soak

import (
	"testing"

	"tutti/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
