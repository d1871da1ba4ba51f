package slurm

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	. "tutti/test/harness"
)

// inBatch runs a script as a batch job on the first nodes, and gives its output.
func inBatch(s *Shell, nodes int, script string) Result {
	s.T.Helper()
	s.Write("batch", "#!/bin/bash\n("+script+"\n)\necho $? >status\n")
	const submit = `rm -f status; mkfifo status; sbatch -Q -w 'n[1-%d]' --ntasks-per-node=2 -o out -e err batch
		read status <status; cat out; cat err >&2; exit $status`
	return s.Run(submit, nodes)
}

func TestLaunchesGoOnAtTheLimitOfSteps(t *testing.T) {
	ForReleases(t, func(t *testing.T, release string) {
		s := NewCluster(t, 2, release, "TESTCLUSTER_CONF=MaxStepCount=2").With(QuickInit...)
		inBatch(s, 1, `for i in 1 2 3 4; do echo $i | tutti -n 1 sh -c 'echo $(cat) ${SLURM_STEP_ID-none}' || exit; done
			tutti `+OpenMPI4.Program(t)+" hello").
			Succeeds().PrintsLines(append(Hellos(2), "1 0", "2 1", "3 none", "4 none")...)

		inBatch(s, 2, "tutti true; tutti true; tutti -n 2 hostname; tutti --max-restarts 1 hostname").Exits(125).
			Prints("n1\nn1\n").
			Says(`^cannot start tutti on n2: Slurm job \d+ has had all the steps that MaxStepCount allows`, "tutti pool")

		// salloc's shell is on none of the job's nodes.
		s.Run("salloc -Q -N 1 sh -c 'tutti true; tutti true; tutti hostname'").Exits(125).Prints("").
			Says("MaxStepCount", "tutti pool")
	})
}

// requestsOf lists what the controller is asked during one launch of a batch script, but for sdiag's own requests.
func requestsOf(s *Shell, launch string) (requests []string) {
	s.T.Helper()
	counts := inBatch(s, 1, "sdiag -r >/dev/null; "+launch+" && sdiag").Succeeds().Stdout

	// Nodes register, and report the job's start, at times of their own.
	unrelated := regexp.MustCompile("STATS_INFO|NODE_REGISTRATION|COMPLETE_PROLOG")
	for _, match := range regexp.MustCompile(`((?:REQUEST|MESSAGE)_\w+) +\( *\d+\) count:(\d+)`).FindAllStringSubmatch(counts, -1) {
		if !unrelated.MatchString(match[1]) {
			requests = append(requests, slices.Repeat(match[1:2], Number(s.T, match[2]))...)
		}
	}
	return requests
}

func TestALaunchAsksTheControllerNoMoreThanSrunDoes(t *testing.T) {
	ForReleases(t, func(t *testing.T, release string) {
		requests := requestsOf(NewCluster(t, 1, release), "tutti true")
		if len(requests) > 3 || !slices.Contains(requests, "REQUEST_JOB_STEP_CREATE") {
			t.Errorf("got the requests %q, want only those that find the job, start a step and end it", requests)
		}
	})
}

func TestAStepIsAskedOfTheJobsOwnManager(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1, CurrentSlurm, "TESTCLUSTER_CONF=SlurmctldParameters=enable_stepmgr\nPrologFlags=contain")
	requests := requestsOf(s, "tutti true")
	if len(requests) > 1 || strings.Contains(strings.Join(requests, " "), "STEP_CREATE") {
		t.Errorf("got the requests %q, want at most the one that finds the job", requests)
	}
}
