package slurm

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	. "tutti/test/harness"
)

// Rank 0 needs some more steps once the job goes on, either itself or below a wrapper that SIGTERM has killed.
func TestASuspensionLeavesTheGracePeriodWhole(t *testing.T) {
	t.Parallel()
	const grace = 8 * time.Second
	s := NewCluster(t, 2)
	s.Write("saver", `#!/bin/sh
		[ $PMI_RANK = 1 ] && { until [ -e ready$SLURM_JOB_ID ]; do sleep 0.1; done; exit 3; }
		save() { echo saving $SLURM_JOB_ID; until [ -e go ]; do sleep 0.1; done; sleep 0.5; echo saved; exit; }
		trap save TERM
		touch ready$SLURM_JOB_ID
		while :; do sleep 0.1; done`)

	var jobs []*Running
	for i, command := range []string{"./saver", "sh -c './saver; exit'"} {
		jobs = append(jobs, s.Start("salloc -Q -w n%d -n 2 tutti --grace %v %s", i+1, grace, command))
	}
	var resume string
	for _, job := range jobs {
		id := job.AwaitOutput(`saving (\d+)`, 1)[0][1]
		s.Run("scontrol suspend %s", id).Succeeds()
		resume += fmt.Sprintf("; scontrol resume %s", id)
	}

	time.Sleep(grace + 3*time.Second)
	s.Run("touch go" + resume).Succeeds()
	for _, job := range jobs {
		job.Wait().Exits(3).Shows("^saved$")
	}
}

// Rank 0 prints while it saves, so it would die of SIGPIPE if its filter had died of the signal.
func TestTheSignalThatStopsARankSparesItsFilter(t *testing.T) {
	t.Parallel()
	const saver = `trap 'sleep 0.2; echo saved; exit' TERM; echo ready; touch ready; while :; do sleep 0.1; done`
	for name, rank := range map[string]string{
		"own output": `exec > >(gzip >log.gz); ` + saver,
		"pipeline":   `exec > >(cat | (gzip >log.gz; true)); ` + saver,
		"a command":  `./saver > >(gzip >log.gz); exit`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
			s.Write("saver", "#!/bin/sh\n"+saver)
			s.Write("rank", "#!/bin/bash\nsleep 1000 >/dev/null &\n"+rank)
			s.Run(`tutti --grace 100 -n 1 ./rank : -n 1 sh -c 'until [ -e ready ]; do sleep 0.1; done; exit 3'`).Exits(3)
			s.Run("zcat log.gz").Succeeds().Prints("ready\nsaved\n")
		})
	}
}

// The program reads a pipe too, and is no filter.
func TestASignalReachesAnMPIProgramInAPipelineAndSparesItsFilter(t *testing.T) {
	t.Parallel()
	s := NewShell(t, QuickInit...)
	job := s.Start(`exec tutti --grace 100 -n 1 sh -c 'sleep 1000 | %s | tee log'`, OpenMPI5.Build(t, "saver"))
	job.AwaitOutput("ready", 1)
	job.Signal(syscall.SIGTERM)
	job.Wait().Exits(143)
	s.Run("cat log finalized.0").Succeeds().Prints("ready 0\nwarned 0\n")
}
