// Package ssh tests the users' ssh configurations and remote shells.
package ssh

import (
	"testing"

	"tutti/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
