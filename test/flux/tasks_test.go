package flux

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"tutti/internal/start/mtls"
	"tutti/internal/sys/proc"
	. "tutti/test/harness"
	"tutti/test/testenv"
)

const (
	onOneNode  = "flux run -N 1 -n 2 "
	onTwoNodes = "flux run -N 2 -n 4 "
	perTask    = "-o cpu-affinity=per-task "
)

func TestTasksOfFluxRun(t *testing.T) {
	t.Parallel()
	s := NewFlux(t, 2).With(QuickInit...)
	if _, err := os.Stat(BinDir + "/flux-stand-in"); err == nil {
		Compile(t, testenv.Tool(t, "gcc"), "libpmi", "flux-stand-in/libpmi.so", "-shared", "-fPIC")
	}

	for name, test := range map[string]func(*Shell){
		"are one job with right locality":  areOneJobWithRightLocality,
		"share their node's topology":      shareTheirNodesTopology,
		"keep their CPUs and GPUs":         keepTheirCPUsAndGPUs,
		"start Cray MPICH":                 startCrayMPICH,
		"refuse once":                      refuseOnce,
		"are told from other launches":     areToldFromOtherLaunches,
		"stay until the job's end":         stayUntilTheJobsEnd,
		"give one verdict":                 giveOneVerdict,
		"do not wait for ever for another": doNotWaitForEverForAnother,
		"refuse two launches at once":      refuseTwoLaunchesAtOnce,
		"leave the secret in no record":    leaveTheSecretInNoRecord,
		"end the job when one fails":       endTheJobWhenOneFails,
		"may each be a torchrun":           mayEachBeATorchrun,
	} {
		t.Run(name, func(t *testing.T) { test(s.In(t)) })
	}
}

func mayEachBeATorchrun(s *Shell) {
	const torchrun = "tutti -q --nnodes 2 --nproc-per-node 2 --rdzv-endpoint n1:29500 --no-python printenv RANK"
	s.Run("flux run -N 2 -n 2 "+torchrun).Succeeds().PrintsLines("0", "1", "2", "3")
}

func areOneJobWithRightLocality(s *Shell) {
	// MPICH makes no communicator of a domain that has all of its node's ranks.
	const split = "node 2 package 2 numa 2 .* core 1$"
	for library, want := range map[Library]string{OpenMPI4: split, OpenMPI5: split, MPICH5: "node 2 .* core 1$"} {
		r := s.Run(onTwoNodes+perTask+"tutti %s split", library.Program(s.T)).Succeeds()
		for _, line := range EachRank(4, "^rank %d %s", want) {
			r.Shows(line)
		}
	}

	// Without its layout in PMI, as for a large cyclic job, a node asks the instance.
	const place = `sh -c 'echo $TUTTI_RANK $TUTTI_LOCAL_RANK $(hostname)'`
	s.Run(onTwoNodes+"--taskmap=cyclic -o pmi-simple.nomap=1 tutti "+place).
		Succeeds().PrintsLines("0 0 n1", "1 0 n2", "2 1 n1", "3 1 n2")

	// The control: by itself, Open MPI 4 chooses its Flux component, and takes each rank to be alone in its domain.
	program, forFlux := OpenMPI4.Program(s.T), s.With("OMPI_MCA_pmix=flux", "OMPI_MCA_schizo=flux")
	s.Run(onOneNode+perTask+"%s split", program).Exits(0).Shows("^rank 1 node 2 package 1 numa 1 ")
	forFlux.Run(onOneNode+perTask+"tutti %s split", program).Succeeds().Shows("^rank 1 " + split)
}

// started is a flux run whose ranks are all in mpitest's idle.
type started struct {
	*Running
	job FluxJob
	// ranks and tasks hold pids, in the order of the ranks.
	ranks, tasks [4]int
}

func startIdle(s *Shell, library Library) (idle started) {
	submitted := time.Now()
	idle.Running = s.Start(onTwoNodes+"tutti %s idle", library.Program(s.T))
	for _, match := range idle.AwaitOutput(`ready (\d) pid (\d+) agent (\d+)\n`, 4) {
		rank := Number(s.T, match[1])
		idle.ranks[rank], idle.tasks[rank] = Number(s.T, match[2]), Number(s.T, match[3])
	}

	id := s.Run(`sed -zn 's/^FLUX_JOB_ID=//p' /proc/%d/environ | tr -d '\0'`, idle.ranks[0]).Stdout
	idle.job = FluxJob{CountingJob: CountingJob{S: s, ID: id}, Submitted: submitted}
	return idle
}

func shareTheirNodesTopology(s *Shell) {
	idle := startIdle(s, OpenMPI5)
	var files [4]string
	for rank, pid := range idle.ranks {
		files[rank] = s.Run(`grep -o '/.*hwloc.sm$' /proc/%d/maps`, pid).Succeeds().Stdout
	}
	if files[0] != files[1] || files[2] != files[3] || files[0] == files[2] {
		s.T.Errorf("the ranks have mapped %q, want one file for each node", files)
	}

	// Ranks that die of the signal at once must not become the verdict.
	idle.job.Expire()
	idle.Wait().Exits(143).Says("^the Flux job reached its time limit$", "^stopped ")
}

func keepTheirCPUsAndGPUs(s *Shell) {
	const show = `sh -c 'echo $FLUX_TASK_RANK $(hostname) $(grep Cpus.*list /proc/self/status) $CUDA_VISIBLE_DEVICES'`
	for flags, last := range map[string]string{
		"": `^3 n2 \S+ \d+[-,]\d+ -1$`, "-g 1 -o gpu-affinity=per-task " + perTask: `^3 n2 \S+ \d+ 1$`,
	} {
		plain := s.Run(onTwoNodes + flags + show).Succeeds().Shows(last)
		lines := strings.Split(strings.TrimSpace(plain.Stdout), "\n")
		s.Run(onTwoNodes + flags + "tutti " + show).Succeeds().PrintsLines(lines...)
	}
}

func refuseOnce(s *Shell) {
	for command, want := range map[string][]string{
		"-o pmi=off tutti true":          {"^on several nodes, the tasks need Flux's PMI", "-o pmi=off"},
		ClosingWrapper + " tutti true":   {`\(PMI_FD\) is closed`, "before the wrapper"},
		"tutti -n 4 true":                {"^flux run started 4 copies of tutti", "without flux run"},
		"tutti --bind-to core true":      {"^--bind-to: flux run places its tasks", "flux run's own flag"},
		"tutti --no-such-flag true":      {"^unknown flag", "--help"},
		"tutti pool true":                {"^flux run started several copies of the pool", "without flux run"},
		"tutti --max-restarts 1 sleep 0": {"cannot start flux run's tasks again", "without flux run"},
	} {
		s.Run(onTwoNodes + command).Exits(125).Says(want...)
	}
}

func areToldFromOtherLaunches(s *Shell) {
	const size = " printenv TUTTI_SIZE"
	s.Write("launch", "#!/bin/sh\ntutti -n 2 $*\n")
	for command, want := range map[string]string{
		"flux run -n 1 -c 2 tutti":                    "1",
		"flux run -n 1 -c 2 ./launch":                 "2 2",
		onOneNode + "-o pmi=off tutti":                "2 2",
		onOneNode + "tutti tutti -n 1":                "1 1",
		onOneNode + "tutti --launcher local -n 1":     "1 1",
		"flux alloc -N 2 -n 4 " + onOneNode + "tutti": "2 2",
		"flux run -n 1 srun -Q -N 1 -n 3 tutti":       "3 3 3",
		"srun -Q -n 1 " + onOneNode + "tutti":         "2 2",
	} {
		s.Run(command + size).Succeeds().PrintsLines(strings.Fields(want)...)
	}

	s.Run(onTwoNodes + "sh -c 'tutti true && tutti" + size + "'").Succeeds().Prints("4\n4\n4\n4\n")
}

func stayUntilTheJobsEnd(s *Shell) {
	const control = `-o exit-timeout=0.1s sh -c '[ $FLUX_TASK_RANK = 0 ] || exec sleep 600'`
	s.Run(onOneNode + control).
		Mentions("exit-timeout=.* has expired")

	// The last rank outlasts the others, and a filter of its output outlasts the agent of the other node.
	s.Write("rank", `#!/bin/bash
		echo $TUTTI_RANK is $$ under $PPID
		[ $TUTTI_RANK = 3 ] || exit 0
		until [ -e go-on ]; do sleep 0.02; done
		echo filtered > >(until [ -e finish ]; do sleep 0.02; done; cat)
	`)
	running := s.Start(onTwoNodes + "tutti ./rank")
	ranks := running.AwaitOutput(`(\d) is (\d+) under (\d+)\n`, 4)
	isAlive := func(pid string) bool {
		info, found := proc.Inspect(Number(s.T, pid))
		return found && !info.Zombie
	}
	expectAllTasks := func(when string) {
		for _, rank := range ranks {
			if !isAlive(rank[3]) {
				s.T.Errorf("task %s has exited %s", rank[1], when)
			}
		}
	}

	for _, rank := range ranks {
		Await(s.T, "the first ranks to end", func() bool { return rank[1] == "3" || !isAlive(rank[2]) })
	}
	expectAllTasks("before the last rank")

	s.Write("go-on", "")
	Await(s.T, "n1's agent to end", func() bool {
		return s.On("n1").Run("pgrep -c --ns $$ --nslist net -f -- '--internal-(agent|keeper)[ ]'").Stdout == "0\n"
	})
	expectAllTasks("before the filter")

	s.Write("finish", "")
	running.Wait().Exits(0).Shows("^filtered$")
}

func giveOneVerdict(s *Shell) {
	program := CountingProgram(s.T)
	for _, c := range []struct {
		end             func(FluxJob)
		signal, verdict string
	}{
		{FluxJob.Cancel, "SIGTERM", "^the Flux job was cancelled$"},
		{FluxJob.Expire, "SIGALRM", "^the Flux job reached its time limit$"},
	} {
		dir := strings.TrimSpace(s.Run("mktemp -d -p %s", s.Dir).Stdout)
		j := FluxJob{CountingJob: CountingJob{S: s, Dir: dir}, Submitted: time.Now()}
		running := s.Start("cd %s && "+onTwoNodes+"tutti sh -c 'echo job $FLUX_JOB_ID; exec %s'", dir, program)
		j.ID = running.AwaitOutput(`job (\S+)\n`, 1)[0][1]
		j.AwaitNote("ready")

		c.end(j)
		Await(s.T, "the reason", func() bool { return strings.Contains(running.Stderr.String(), "tutti: the Flux") })
		j.Release()
		running.Wait().Exits(143).Says(c.verdict, "^every rank then ended with status 0")
		for rank, notes := range j.Notes() {
			if notes != c.signal+" " {
				s.T.Errorf("rank %d got %q, want one %s", rank, notes, c.signal)
			}
		}
	}
}

func doNotWaitForEverForAnother(s *Shell) {
	const tasks = `sh -c '[ $FLUX_TASK_RANK != 1 ] || exec sleep 600; exec tutti --node-timeout 1 true'`
	r := s.Run("flux run -N 2 -n 2 " + tasks).Says(`^a task of the Flux job did not start tutti within 1s`)
	r.Check(r.Status != 0, "a failure")
}

// Task 1 never comes, so neither of task 0's launches can start before the other.
func refuseTwoLaunchesAtOnce(s *Shell) {
	const tasks = `sh -c '[ $FLUX_TASK_RANK != 1 ] || exec sleep 600; tutti true & tutti false; wait'`
	r := s.Run("flux run -N 1 -n 2 " + tasks).Mentions(`^tutti: task 0 started two launches at once`)
	r.Check(r.Status != 0, "a failure")
}

func leaveTheSecretInNoRecord(s *Shell) {
	secret := regexp.MustCompile(`[0-9a-f]{200}`)
	if !secret.MatchString(mtls.NewSecret().Text()) {
		s.T.Fatal("the pattern would not find a secret")
	}

	idle := startIdle(s, MPICH5)
	var seen strings.Builder
	for _, info := range s.Cluster.Processes() {
		for _, part := range []string{"cmdline", "environ"} {
			text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", info.PID, part))
			seen.Write(text)
		}
	}
	idle.job.Cancel()
	idle.Wait().Exits(143)

	const keys = "jobspec J R eventlog guest.exec.eventlog guest.input guest.output"
	record := s.Run("for key in %s; do flux job info %s $key; done", keys, idle.job.ID).Succeeds().Shows("idle")
	if !strings.Contains(seen.String(), "TUTTI_RANK=3") || secret.MatchString(seen.String()+record.Stdout) {
		s.T.Errorf("want the ranks' variables, and no secret; got %q", secret.FindString(seen.String()+record.Stdout))
	}
}

func endTheJobWhenOneFails(s *Shell) {
	s.Run(onTwoNodes+"tutti %s fail abort 42", MPICH5.Program(s.T)).Exits(42).
		Says("^rank 3 on n2 called MPI_Abort with code 42", "^stopped")

	idle := startIdle(s, OpenMPI4)
	s.Run("kill -KILL %d", idle.tasks[3]).Succeeds()
	idle.Wait().Exits(137).Mentions("^tutti: rank 3 on n2 was killed by SIGKILL")
}
