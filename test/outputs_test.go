package test

import (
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

	s.run("for i in a b c d; do tutti --output dir=side:nocopy -n 1 echo $i & done; wait; cat side/*/*/stdout").
		succeeds().printsLines("a", "b", "c", "d")
}
