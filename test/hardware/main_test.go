// Package hardware tests GPUs and Slingshot cards, which are simulated.
package hardware

import (
	"testing"

	"tutti/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
