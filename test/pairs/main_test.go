// Package pairs tests the features two at a time, in each way of starting.
package pairs

import (
	"testing"

	"tutti/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
