package wording

import (
	"testing"
)

func TestWrapKeepsCommandsWhole(t *testing.T) {
	if got := Wrap("so run (`tutti status --stacks`), and ` read on", "> ", "  ", 28); got != "> so run\n  (`tutti status --stacks`),\n  and ` read on\n" {
		t.Errorf("got %q", got)
	}
}
