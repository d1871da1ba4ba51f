// Package recovery tests the jobs that outlive a fault, by a restart or with ULFM.
package recovery

import (
	"testing"

	"tutti/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
