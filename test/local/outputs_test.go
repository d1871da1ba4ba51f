package local

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
)

func TestEachLaunchTakesAnOutputFolderOfItsOwn(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Run("tutti --output dir=out -n 2 echo first; tutti --output-directory out:nocopy -n 1 echo second").Succeeds()
	s.Run("tutti --dry-run --output dir=out -n 1 true >/dev/null; grep -r . out").Succeeds().
		PrintsLines("out/1/rank.0/stdout:first", "out/1/rank.1/stdout:first", "out/2/rank.0/stdout:second")
	s.Run("ls out").Prints("1\n2\n")

	s.Run("tutti -q --output dir=out:nocopy --max-restarts 1 -n 1 sh -c " +
		`'echo attempt $TUTTI_RESTART_COUNT; [ $TUTTI_RESTART_COUNT = 1 ]'`).Exits(0)
	s.Run("ls out; cat out/3/rank.0/stdout").Prints("1\n2\n3\nattempt 0\nattempt 1\n")

	s.Run("tutti --output dir=out --report r.json -n 1 true; cat r.json").Shows(`"output_folders":\["out/4"\]`)

	s.Run("for i in a b c d; do tutti --output dir=side:nocopy -n 1 echo $i & done; wait; cat side/*/*/stdout").
		Succeeds().PrintsLines("a", "b", "c", "d")
}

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

func TestARetryInAPoolGetsItsFilesBack(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("jobs", `-outfile-pattern out -n 1 sh -c 'echo ran; [ -e tried ] || { touch tried; exit 1; }'`)
	s.Run("tutti pool --jobs jobs --retries 1 && cat out").Exits(0).Prints("ran\n")
}
