package local

import (
	"fmt"
	"testing"

	. "tutti/test/harness"
)

func TestTopGivesTheTerminalBackHoweverItEnds(t *testing.T) {
	t.Parallel()
	s := newScreen(t)
	job := s.Start(`exec tutti --stdin all -n 2 sh -c 'echo up; cat' "$(printf '\033[2J')"`)
	job.AwaitOutput("up", 2)
	const view = `\Ajob \d+, for \w+: sh -c 'echo up; cat' "\\x1b\[2J"\n2 ranks on 1 node(?s:.*)^as of .*; q quits\n\z`

	// sh stands between, since bash would mend the terminal's settings by itself.
	s.Write("look", fmt.Sprintf("#!/bin/sh\ntrap : INT; stty -g >before\nsh -c 'echo $$ >pid; exec tutti top %d'\n"+
		"echo $1 $? $(stty -g | cmp - before && echo restored)\n", job.Cmd.Process.Pid))
	look := func(name string) {
		s.press("'./look " + name + "' Enter")
		s.await(view)
	}

	look("quit")
	s.Run("tmux -S socket resize-window -x 80 -y 12").Succeeds()
	s.await(`\A(.{0,80}\n){11}as of .*\n\z`)
	s.Run("tmux -S socket resize-window -x 100 -y 60").Succeeds()
	s.await(`\A(.*\n){59}as of .*\n\z`)
	s.press("q")
	s.await(`^\$ ./look quit\nquit 0 restored$`)

	look("interrupted")
	s.press("C-z")
	Await(t, "top to stop", func() bool { return s.Run("grep 'T (stopped)' /proc/$(cat pid)/status").Status == 0 })
	s.press("fg Enter")
	s.await(view)
	s.press("C-c")
	s.await(`^interrupted 130 restored$`)

	look("terminated")
	s.Run("kill $(cat pid)").Succeeds()
	s.await(`^terminated 143 restored$`)

	look("outlived")
	Must(t, job.Stdin.Close())
	job.Wait().Succeeds()
	s.await(`^\$ ./look outlived\njob (?s:.*)^job \d+ has ended\noutlived 0 restored$`)
}
