package debugging

import (
	"fmt"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

const ctrlC, ctrlBackslash = "\x03", "\x1c"

// typeLaunch types a command whose status is shown afterwards.
func typeLaunch(s *Shell, command string, args ...any) *Running {
	screen := s.Terminal()
	screen.Press("(" + fmt.Sprintf(command, args...) + "); echo status $?\n")
	return screen
}

// breakInTwice presses Ctrl-C at the prompt of the gdb around rank 1 of "solver hang", and again while that runs.
func breakInTwice(screen *Running) {
	screen.AwaitOutput(`\(gdb\) `, 1)
	screen.Press(ctrlC)
	screen.AwaitOutput(`Ctrl-C goes to the debugger of rank 1 on \S+; Ctrl-\\ ends the job`, 1)
	screen.AwaitOutput(`Quit`, 1)

	screen.Press("run\n")
	screen.AwaitOutput(`ready`, 2)
	screen.Press(ctrlC)
	screen.AwaitOutput(`received signal SIGINT`, 1)
	screen.Press("print 6 * 7\n")
	screen.AwaitOutput(`\$1 = 42`, 1)
}

func TestCtrlCBreaksIntoADebuggerAndTheJobGoesOn(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "gdb")
	const flags = "--grace 9999 --stdin 1 --wrap 1 '%s -q -nx -readnever --args' -n 2 %s hang"
	check := func(s *Shell, launch string) {
		screen := typeLaunch(s, "%s", launch)
		breakInTwice(screen)
		s.Run("tutti status").Shows(`^  rank 0: (running|in MPI_Finalize)`).Shows(`^  rank 1: stopped`)
		screen.Press(ctrlBackslash)
		screen.AwaitOutput(`interrupted by SIGQUIT(?s:.*)status 131`, 1)
	}

	t.Run("local", func(t *testing.T) {
		t.Parallel()
		s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1").With(QuickInit...)
		check(s, "tutti "+fmt.Sprintf(flags, "gdb", OpenMPI5.Build(t, "solver")))
	})
	t.Run("in a pool", func(t *testing.T) {
		t.Parallel()
		s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1").With(QuickInit...)
		screen := typeLaunch(s, "tutti pool tutti "+flags, "gdb", MPICH5.Build(t, "solver"))
		breakInTwice(screen)
		screen.Press("quit\n")
		screen.AwaitOutput(`it ran under gdb; unless you quit(?s:.*)status 1\s`, 1)
	})
	t.Run("remote", func(t *testing.T) {
		t.Parallel()
		s := NewCluster(t, 2).With(QuickInit...)
		s.Write("look", "#!/bin/sh\ngdb \"$@\"\nexit\n")
		check(s, OverSSH.Tutti(2, "-ppn 1 "+flags, "./look", MPICH5.Build(t, "solver")))
		check(s, Salloc.Tutti(2, "-ppn 1 "+flags, "gdb", OpenMPI5.Build(t, "solver")))
	})
}

func TestCtrlCEndsAJobWhoseToolsTakeNoCommands(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "gdb")
	testenv.Tool(t, "strace")
	for name, flags := range map[string]string{
		"a tracer":           "--wrap all 'strace -o /dev/null'",
		"a batch debugger":   "--stdin all --wrap 1 'gdb -nx -readnever -batch -ex run --args'",
		"one without stdin":  "--wrap 1 'gdb -nx -readnever -ex run --args'",
		"a script named gdb": "--wrap 0 ./gdb",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1").With(QuickInit...)
			s.Write("gdb", "#!/bin/sh\n\"$@\"\nexit\n")
			screen := typeLaunch(s, "tutti %s -n 2 %s hang", flags, MPICH5.Build(t, "solver"))
			screen.AwaitOutput(`ready`, 2)
			screen.Press(ctrlC)
			screen.AwaitOutput(`interrupted by SIGINT(?s:.*)status 130`, 1)
		})
	}
}
