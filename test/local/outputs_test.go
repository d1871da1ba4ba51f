package local

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
)

func TestTheFilesOfALiveLaunchAreRefused(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	for flag, file := range map[string]string{
		"--output-filename d": "d/1/rank.0/stdout", "--output file=f": "f.1.0.out", "-outfile-pattern o.%r": "o.0",
		"-errfile-pattern e.%r": "e.0",
	} {
		live := s.Start("exec tutti %s -n 1 sh -c 'echo first; echo first >&2; exec sleep 1000'", flag)
		Await(t, "the first launch's line", func() bool { return s.Run("cat "+file).Stdout == "first\n" })

		s.Run("tutti %s -n 1 touch ran", flag).Exits(125).Says("another launch is writing "+file+"$", "--output dir=")
		s.Run("cat %s; ls ran", file).Prints("first\n")

		live.Signal(syscall.SIGKILL)
		live.Wait()
		s.Run("tutti %s -n 1 true; cat %s", flag, file).Succeeds().Prints("")
	}
	s.AwaitNothingLeft()
}
