package pool

import (
	"strings"
	"testing"

	. "tutti/test/harness"
)

func TestShowFitsATerminalAndIsWholeInAPipe(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	line := "-n 1 true " + strings.Repeat("x", 200) + " last"
	s.Write("jobs", line+"\n")
	s.Run("tutti pool -q --jobs jobs --log log && tutti show log").Succeeds().Shows(line)

	terminal := s.Terminal()
	terminal.Press("tutti show log\n")
	terminal.AwaitOutput(`-n 1 true x+\.\.\.x+ last\r\n`, 1)
	terminal.AwaitOutput(`\n[^\r\n]{74}x last\r\n`, 1)
}
