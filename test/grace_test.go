package test

import (
	"fmt"
	"testing"
	"time"
)

// Rank 0 needs some more steps once the job goes on, either itself or below a wrapper that SIGTERM has killed.
func TestASuspensionLeavesTheGracePeriodWhole(t *testing.T) {
	t.Parallel()
	const grace = 8 * time.Second
	s := newCluster(t, 2)
	s.write("saver", `#!/bin/sh
		[ $PMI_RANK = 1 ] && { until [ -e ready$SLURM_JOB_ID ]; do sleep 0.1; done; exit 3; }
		save() { echo saving $SLURM_JOB_ID; until [ -e go ]; do sleep 0.1; done; sleep 0.5; echo saved; exit; }
		trap save TERM
		touch ready$SLURM_JOB_ID
		while :; do sleep 0.1; done`)

	var jobs []*running
	for i, command := range []string{"./saver", "sh -c './saver; exit'"} {
		jobs = append(jobs, s.start("salloc -Q -w n%d -n 2 tutti --grace %v %s", i+1, grace, command))
	}
	var resume string
	for _, job := range jobs {
		id := job.awaitOutput(`saving (\d+)`, 1)[0][1]
		s.run("scontrol suspend %s", id).succeeds()
		resume += fmt.Sprintf("; scontrol resume %s", id)
	}

	time.Sleep(grace + 3*time.Second)
	s.run("touch go" + resume).succeeds()
	for _, job := range jobs {
		job.wait().exits(3).shows("^saved$")
	}
}
