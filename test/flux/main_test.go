// Package flux tests launches under Flux: a real one if flux is on PATH, and otherwise the stand-in beside them.
package flux

import (
	"testing"

	"tutti/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
