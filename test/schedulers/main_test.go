// Package schedulers tests launches under the schedulers other than Slurm.
package schedulers

import (
	"testing"

	"tutti/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
