package test

import (
	"syscall"
	"testing"
)

func TestEachLaunchTakesAnOutputFolderOfItsOwn(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.run("tutti --output dir=out -n 2 echo first; tutti --output-directory out:nocopy -n 1 echo second").succeeds()
	s.run("tutti --dry-run --output dir=out -n 1 true >/dev/null; grep -r . out").succeeds().
		printsLines("out/1/rank.0/stdout:first", "out/1/rank.1/stdout:first", "out/2/rank.0/stdout:second")
	s.run("ls out").prints("1\n2\n")

	s.run("tutti -q --output dir=out:nocopy --max-restarts 1 -n 1 sh -c " +
		`'echo attempt $TUTTI_RESTART_COUNT; [ $TUTTI_RESTART_COUNT = 1 ]'`).exits(0)
	s.run("ls out; cat out/3/rank.0/stdout").prints("1\n2\n3\nattempt 0\nattempt 1\n")

	s.run("tutti --output dir=out --report r.json -n 1 true; cat r.json").shows(`"output_folders":\["out/4"\]`)

	s.run("for i in a b c d; do tutti --output dir=side:nocopy -n 1 echo $i & done; wait; cat side/*/*/stdout").
		succeeds().printsLines("a", "b", "c", "d")
}

func TestTheFilesOfALiveLaunchAreRefused(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	for flag, file := range map[string]string{
		"--output-filename d": "d/1/rank.0/stdout", "--output file=f": "f.1.0.out", "-outfile-pattern o.%r": "o.0",
		"-errfile-pattern e.%r": "e.0",
	} {
		live := s.start("exec tutti %s -n 1 sh -c 'echo first; echo first >&2; exec sleep 1000'", flag)
		await(t, "the first launch's line", func() bool { return s.run("cat "+file).stdout == "first\n" })

		s.run("tutti %s -n 1 touch ran", flag).exits(125).says("another launch is writing "+file+"$", "--output dir=")
		s.run("cat %s; ls ran", file).prints("first\n")

		live.signal(syscall.SIGKILL)
		live.wait()
		s.run("tutti %s -n 1 true; cat %s", flag, file).succeeds().prints("")
	}
	s.awaitNothingLeft()
}

func TestARetryInAPoolGetsItsFilesBack(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("jobs", `-outfile-pattern out -n 1 sh -c 'echo ran; [ -e tried ] || { touch tried; exit 1; }'`)
	s.run("tutti pool --jobs jobs --retries 1 && cat out").exits(0).prints("ran\n")
}
