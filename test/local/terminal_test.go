package local

import (
	"syscall"
	"testing"

	"tutti/internal/sys/proc"
	. "tutti/test/harness"
	"tutti/test/testenv"
)

func TestPythonOnATerminal(t *testing.T) {
	t.Parallel()
	screen := NewShell(t).Terminal()
	screen.Press("tutti -n 1 " + testenv.Conda(t, "mpich5") + "/bin/python -q; echo status $?\n")
	screen.AwaitOutput(">>> ", 1)
	screen.Press("import os; print(6 * 7, os.isatty(0), os.get_terminal_size().columns)\n")
	screen.AwaitOutput("42 True 80\r\n>>> ", 1)
	screen.Press("\x04")
	screen.AwaitOutput("status 0", 1)
}

func TestCtrlCReachesEachRankOnce(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	counter := Compile(t, testenv.Tool(t, "gcc"), "sigcount", "sigcount")
	screen := s.Terminal()
	screen.Press("tutti --oversubscribe -n 2 " + counter + "\n")
	screen.AwaitOutput(`ready`, 2)
	screen.Press("\x03")
	screen.AwaitOutput(`counted 1\r`, 2)
	screen.AwaitOutput(`stopped 2 ranks\s+\$ `, 1)

	// The same holds for a signal that was sent to the launcher alone.
	screen.Press("tutti --oversubscribe -n 2 " + counter + "\n")
	agent, _ := proc.Inspect(Number(t, screen.AwaitOutput(`ready under (\d+)\r`, 4)[3][1]))
	Must(t, syscall.Kill(agent.Parent, syscall.SIGINT))
	screen.AwaitOutput(`counted 1\r`, 4)
	screen.AwaitOutput(`stopped 2 ranks\s+\$ `, 2)
}

func TestCtrlZAndFg(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("app", "#!/bin/sh\necho pid $$\nif [ $TUTTI_RANK = 0 ]; then read word; echo $word >go; else read word <go; fi\necho got $word\n")
	screen := s.Terminal()
	screen.Press("mkfifo go; tutti --oversubscribe -n 2 ./app\n")
	pids := screen.AwaitOutput(`pid (\d+)\r`, 2)
	screen.Press("\x1a")
	screen.AwaitOutput(`Stopped +tutti`, 1)
	s.AwaitStopped(pids)
	screen.Press("fg; echo status $?\nword\n")
	screen.AwaitOutput("got word", 2)
	screen.AwaitOutput("status 0", 1)
}
