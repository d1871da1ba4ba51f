package pool

import (
	"path/filepath"
	"testing"

	. "tutti/test/harness"
)

func TestALogThatNamesNoDirectoryStillCounts(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	fixtures, err := filepath.Abs("../../internal/command/jobfile/testdata")
	Must(t, err)

	s.Run("cp %s/without-directories.log log; grep -av large %[1]s/jobs.txt >jobs; touch cure", fixtures).Succeeds()
	s.Run("CASE=2 tutti pool --jobs jobs --log log").Exits(0).Prints("").
		Says(`^jobs: 5 of 6 lines done, 1 left$`, `^6 of 6 jobs succeeded \(5 in an earlier run\)$`, closing)
}

func TestALogOutlastsADiskThatIsFullForAWhile(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	s := NewShell(t)
	// The first job frees the space once the log has met its end.
	s.Write("free", `#!/bin/sh
until [ -s m/log ] && tutti status $1 | grep -q ': 1 running, 0 waiting'; do sleep .05; done
rm m/fill
`)
	s.Write("sweep", `#!/bin/sh
mount -t tmpfs -o size=8k none m; head -c 4096 /dev/zero >m/fill
sh -c '{ echo ./free $$; seq -f "-n 1 echo %g" 24; } >jobs
	exec tutti pool --topology "core:4 pu:1" --jobs jobs --log m/log'
echo status $?
mount -o remount,size=1m m
tutti pool -q --jobs jobs --log m/log; echo status $?
`)

	s.Run("mkdir m; unshare -m ./sweep | sort | uniq -c").
		Shows(`\A( +1 \d+\n){24} +1 status 0\n +1 status 125\n\z`).
		Says(opening, "left to run", "--log: cannot write: no space", closing)
}
