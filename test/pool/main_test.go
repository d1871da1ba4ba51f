// Package pool tests pools and files of jobs.
package pool

import (
	"testing"

	"tutti/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
