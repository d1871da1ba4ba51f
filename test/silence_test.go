package test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// waiter is a rank that says that it runs, and ends once the test has made a file.
const waiter = `sh -c 'echo ready $SLURM_JOB_ID; until [ -e go ]; do echo; sleep 0.5; done; echo done'`

// The launcher runs outside the job, and so goes on while the agents are silent.
func TestASuspensionBySlurmLosesNothing(t *testing.T) {
	forReleases(t, func(t *testing.T, release string) {
		const nodeTimeout = 4 * time.Second
		s := newCluster(t, 3, release)
		flags := fmt.Sprintf("--node-timeout %v --idle-timeout 12", nodeTimeout)
		jobs := []*running{
			s.start("salloc -Q -w n1 tutti %s -n 1 %s", flags, waiter),
			s.start("salloc -Q -w n2 tutti pool --node-timeout %v tutti %s -n 1 %s", nodeTimeout, flags, waiter),
			// This one starts while its job is suspended.
			s.start(`salloc -Q -w n3 sh -c 'echo ready $SLURM_JOB_ID; until [ -e late ]; do sleep 0.1; done
				tutti -q %s -n 1 echo done'`, flags),
		}
		var ids []string
		for _, job := range jobs {
			ids = append(ids, job.awaitOutput(`ready (\d+)`, 1)[0][1])
		}

		s.run("scontrol suspend %s && touch late", strings.Join(ids, ",")).succeeds()
		time.Sleep(4 * nodeTimeout)
		s.run("touch go && scontrol resume %s", strings.Join(ids, ",")).succeeds()
		for _, job := range jobs {
			job.wait().exits(0).says().shows("^done$")
		}
	})
}

// The default --node-timeout is what is tested, so this waits for longer than that.
func TestASilentLauncherCostsOnlyTheJobsThatAskForIt(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 1)
	s.write("jobs", "-n 1 "+waiter)
	patient := []*running{
		s.start("exec tutti -host n1 -n 1 %s", waiter),
		s.start("exec tutti pool -q -host n1 --jobs jobs"),
	}
	strict := []*running{
		s.start("exec tutti -host n1 -n 1 --node-timeout 30 %s", waiter),
		s.start("exec tutti -host n1 -n 1 --max-restarts 1 %s", waiter),
		s.start("exec tutti pool -q -host n1 --jobs jobs --retries 1"),
	}
	all := slices.Concat(strict, patient)
	for _, job := range all {
		job.awaitOutput("ready", 1)
		job.signal(syscall.SIGSTOP)
	}

	time.Sleep(62 * time.Second)
	await(t, "the three strict jobs' ranks to be killed", func() bool {
		ranks := 0
		for _, process := range s.cluster.processes() {
			if process.Name == "sh" && process.Group == process.PID {
				ranks++
			}
		}
		return ranks <= len(patient)
	})

	s.run("touch go").succeeds()
	for _, job := range all {
		job.signal(syscall.SIGCONT)
	}
	for _, job := range patient {
		job.wait().succeeds().shows("^done$")
	}
	strict[0].wait().exits(125)
	for _, job := range strict[1:] {
		_ = job.cmd.Process.Signal(syscall.SIGTERM) // It may have given up by itself.
		job.wait()
	}
}
