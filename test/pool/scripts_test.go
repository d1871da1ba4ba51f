package pool

import (
	"testing"

	. "tutti/test/harness"
)

func TestScripts(t *testing.T) { RunScripts(t) }
