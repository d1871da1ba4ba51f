// Package local tests launches on one node. It starts no cluster.
package local

import (
	"testing"

	"tutti/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
