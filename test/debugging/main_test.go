// Package debugging tests backtraces, stacks, tools, the status and the doctor.
package debugging

import (
	"testing"

	"tutti/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
