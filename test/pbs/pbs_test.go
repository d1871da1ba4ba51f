package pbs

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	. "tutti/test/harness"
)

const (
	// uneven has four ranks: two on n1, and one each on n2 and n3.
	uneven = "1:ncpus=2:mpiprocs=2+2:ncpus=1"
	even   = "3:ncpus=1"
)

// onOnePBS runs some tests one after the other, as a user who cannot log in to any node.
func onOnePBS(t *testing.T, tests map[string]func(PBS, *Shell)) {
	t.Parallel()
	TwoCores(t)
	root := NewCluster(t, 3).With(QuickInit...)
	p := AddPBS(root)
	p.S.Run("mv ~/.ssh/authorized_keys ~/.ssh/no_keys").Succeeds()

	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) {
			tests[name](p.In(t), root.In(t))
			root.In(t).AwaitNothingLeft()
		})
	}
}

func allowLogins(p PBS) {
	p.S.Run("cp ~/.ssh/no_keys ~/.ssh/authorized_keys").Succeeds()
	p.S.T.Cleanup(func() { p.S.Run("rm ~/.ssh/authorized_keys").Succeeds() })
}

func touch(t *testing.T, path string) { Must(t, os.WriteFile(path, nil, 0o644)) }

func awaitText(p PBS, job PBSJob, file, text string, count int) {
	p.S.T.Helper()
	Await(p.S.T, fmt.Sprintf("%q in %s", text, file), func() bool {
		ended := job.Read("status") != ""
		found := strings.Count(job.Read(file), text) >= count
		if ended && !found {
			p.S.T.Fatalf("ended without %q in %s\n%v", text, file, job.Wait())
		}
		return found
	})
}

// These two run no tutti. They hold the stand-in to what the real PBS does.

func tasksGiveOnlyAStatus(p PBS, _ *Shell) {
	job := p.Submit(uneven, `
		echo input | $BIN/pbs_tmrsh n2 /bin/sh -c 'echo task: $(hostname) $(nproc) $NCPUS $PATH $(umask) $(cat); exit 7'
		echo $?
		$BIN/pbs_tmrsh n2 /absent; echo $?
		$BIN/pbs_tmrsh n2 /bin/sh -c 'kill -9 $$'; echo $?
		$BIN/pbsdsh -n 3 -- /bin/sh -c 'exit $(hostname | tr -d n)' | sed 's/.*: task 0x[0-9A-F]* //'
		echo ${PIPESTATUS[0]}
		printf 'n3\nn2\n' >mine
		PBS_NODEFILE=$PWD/mine $BIN/pbs_tmrsh n3 /bin/sh -c 'exit $(hostname | tr -d n)'; echo $?`)

	job.Wait().Succeeds().Prints("7\n254\n9\nexit status 3\n0\n1\n").
		Check(strings.Contains(job.Read("log"), "task: n2 1 1 /bin:/usr/bin 0077\n"), "the task's line in %q", job.Read("log"))
}

func onlyTheFirstNodeIsSignalled(p PBS, _ *Shell) {
	job := p.Submit(even, `tally=$(which %s)
		$BIN/pbs_tmrsh n2 /bin/sh -c "cd $PWD; TUTTI_RANK=1 exec $tally" &
		TUTTI_RANK=0 $tally`, CountingProgram(p.S.T))
	ranks := CountingJob{S: p.S, Dir: job.Dir}
	awaitText(p, job, "tally", "ready", 2)

	job.Delete()
	awaitText(p, job, "tally", "0 15", 1)
	described := strings.ReplaceAll(job.Describe(), "\n\t", "")
	ranks.Release()
	job.Wait().
		Check(ranks.Notes() == [CountingRanks]string{"SIGTERM "}, "one SIGTERM on the first node alone, not %q", ranks.Notes()).
		Check(strings.Contains(described, "job_state = R"), "the job to run still in\n%s", described).
		Check(strings.Contains(described, " and terminated by "), "the deletion in\n%s", described)
}
