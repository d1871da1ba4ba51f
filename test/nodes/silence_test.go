package nodes

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	. "tutti/test/harness"
)

// waiter is a rank that says that it runs, and ends once the test has made a file.
const waiter = `sh -c 'echo ready $SLURM_JOB_ID; until [ -e go ]; do echo; sleep 0.5; done; echo done'`

// The launcher runs outside the job, and so goes on while the agents are silent.
func TestASuspensionBySlurmLosesNothing(t *testing.T) {
	ForReleases(t, func(t *testing.T, release string) {
		const nodeTimeout = 4 * time.Second
		s := NewCluster(t, 3, release)
		flags := fmt.Sprintf("--node-timeout %v --idle-timeout 12", nodeTimeout)
		jobs := []*Running{
			s.Start("salloc -Q -w n1 tutti %s -n 1 %s", flags, waiter),
			s.Start("salloc -Q -w n2 tutti pool --node-timeout %v tutti %s -n 1 %s", nodeTimeout, flags, waiter),
			// This one starts while its job is suspended.
			s.Start(`salloc -Q -w n3 sh -c 'echo ready $SLURM_JOB_ID; until [ -e late ]; do sleep 0.1; done
				tutti -q %s -n 1 echo done'`, flags),
		}
		var ids []string
		for _, job := range jobs {
			ids = append(ids, job.AwaitOutput(`ready (\d+)`, 1)[0][1])
		}

		s.Run("scontrol suspend %s && touch late", strings.Join(ids, ",")).Succeeds()
		time.Sleep(4 * nodeTimeout)
		s.Run("touch go && scontrol resume %s", strings.Join(ids, ",")).Succeeds()
		for _, job := range jobs {
			job.Wait().Exits(0).Says().Shows("^done$")
		}
	})
}

// The default --node-timeout is what is tested, so this waits for longer than that.
func TestASilentLauncherCostsOnlyTheJobsThatAskForIt(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1)
	s.Write("jobs", "-n 1 "+waiter)
	patient := []*Running{
		s.Start("exec tutti -host n1 -n 1 %s", waiter),
		s.Start("exec tutti pool -q -host n1 --jobs jobs"),
	}
	strict := []*Running{
		s.Start("exec tutti -host n1 -n 1 --node-timeout 30 %s", waiter),
		s.Start("exec tutti -host n1 -n 1 --max-restarts 1 %s", waiter),
		s.Start("exec tutti pool -q -host n1 --jobs jobs --retries 1"),
	}
	all := slices.Concat(strict, patient)
	for _, job := range all {
		job.AwaitOutput("ready", 1)
		job.Signal(syscall.SIGSTOP)
	}

	time.Sleep(62 * time.Second)
	Await(t, "the three strict jobs' ranks to be killed", func() bool {
		ranks := 0
		for _, process := range s.Cluster.Processes() {
			if process.Name == "sh" && process.Group == process.PID {
				ranks++
			}
		}
		return ranks <= len(patient)
	})

	s.Run("touch go").Succeeds()
	for _, job := range all {
		job.Signal(syscall.SIGCONT)
	}
	for _, job := range patient {
		job.Wait().Succeeds().Shows("^done$")
	}
	strict[0].Wait().Exits(125)
	for _, job := range strict[1:] {
		_ = job.Cmd.Process.Signal(syscall.SIGTERM) // It may have given up by itself.
		job.Wait()
	}
}
