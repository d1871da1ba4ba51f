package test

import (
	"path/filepath"
	"testing"
)

func TestASuccessCountsOnlyInItsDirectory(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("jobs", "-n 1 sh -c 'echo ran >>result'\n")
	const sweep = "tutti pool --jobs ../jobs --log ../log"

	s.run("mkdir A B; ln -s A alias; cd A; umask 022; %s; stat -c %%a ../log", sweep).succeeds().prints("600\n")
	s.run("cd B; %s; cat result", sweep).exits(0).prints("ran\n").
		says("^warning: 1 line .* again.*: .*/A$")
	s.run("cd alias; %s; cat result", sweep).exits(0).prints("ran\n").says("1 in an earlier run")
}

func TestASuccessCountsOnlyForTheValuesThatItsLineNames(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("jobs", "-n 1 sh -c 'echo case $CASE; : $TMPDIR'\n-n 1 -x MESH printenv MESH\n-n 1 echo plain\n")
	const sweep = " tutti pool --jobs jobs --log log"

	s.run("CASE=made-up MESH=coarse"+sweep).succeeds().printsLines("case made-up", "coarse", "plain")
	s.run("CASE=made-up MESH=coarse OTHER=1 TMPDIR=$TMPDIR/" + sweep).exits(0).prints("").says("3 in an earlier run")
	s.run("CASE=other MESH=fine"+sweep).exits(0).printsLines("case other", "fine").
		says("^warning: 2 lines .* again.*: CASE, MESH$", "1 in an earlier run")
	s.run("grep -c -e made-up -e coarse log").prints("0\n")
}

func TestALogThatNamesNoDirectoryStillCounts(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	fixtures, err := filepath.Abs("../internal/command/jobfile/testdata")
	must(t, err)

	s.run("cp %s/without-directories.log log; grep -av large %[1]s/jobs.txt >jobs; touch cure", fixtures).succeeds()
	s.run("CASE=2 tutti pool --jobs jobs --log log").exits(0).prints("").
		says(`^6 of 6 jobs succeeded \(5 in an earlier run\)$`)
}

func TestADryRunIsNoSuccess(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("jobs", "-n 1 echo ran\n")
	s.run("TUTTI_DRY_RUN=1 tutti pool --jobs jobs --log log").exits(0).shows("rank")
	s.run("tutti pool --jobs jobs --log log").succeeds().prints("ran\n")
}

func TestALogOutlastsADiskThatIsFullForAWhile(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s := newShell(t)
	// The first job frees the space once the log has met its end.
	s.write("free", `#!/bin/sh
until [ -s m/log ] && tutti status $1 | grep -q ': 1 running, 0 waiting'; do sleep .05; done
rm m/fill
`)
	s.write("sweep", `#!/bin/sh
mount -t tmpfs -o size=8k none m; head -c 4096 /dev/zero >m/fill
sh -c '{ echo ./free $$; seq -f "-n 1 echo %g" 24; } >jobs
	exec tutti pool --topology "core:4 pu:1" --jobs jobs --log m/log'
echo status $?
mount -o remount,size=1m m
tutti pool -q --jobs jobs --log m/log; echo status $?
`)

	s.run("mkdir m; unshare -m ./sweep | sort | uniq -c").
		shows(`\A( +1 \d+\n){24} +1 status 0\n +1 status 125\n\z`).says("left to run", "--log: cannot write: no space")
}
