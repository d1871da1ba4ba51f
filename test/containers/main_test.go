// Package containers tests ranks that run in containers.
package containers

import (
	"testing"

	"tutti/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
