package slurm

import (
	"strings"
	"testing"

	. "tutti/test/harness"
)

func TestPlainSrunEndsAsItWould(t *testing.T) {
	newSite(t).inJob("--ntasks-per-node 2", map[string]func(site){
		"deaths": deathsInMPIAreSlurmsBusiness, "wait": theTimeToWaitHolds, "children": childrenEndWithTheStep,
		"no-kill": noKillOutlivesANode, "silence": aSilentNodeIsWaitedFor, "filters": aWrappersFilterIsWaitedFor,
		"early end": tasksStayForTheLastRank, "first task": theFirstTaskIsNeeded,
	})
}

// compare runs a test on plain srun, and then on srun with the plug-in.
func (s site) compare(test func(srun string)) {
	for _, choice := range []string{"--no-tutti", "--tutti"} {
		test("PMIX_MCA_psec=native srun -N2 " + choice)

		// Under Slurm's own PMI, a rank that is killed leaves its files.
		for _, node := range []string{"n1", "n2"} {
			s.root.On(node).Run("rm -rf /run/tmp/* /dev/shm/*")
		}
	}
}

func hasTutti(srun string) bool { return strings.HasSuffix(srun, "--tutti") }

// adopted checks that the plug-in has not passed the step over.
func adopted(r Result) Result {
	r.T.Helper()
	r.Check(!strings.Contains(r.Stderr, "without tutti"), "a step that is not passed over")
	return r
}

// outlivesLeaver lets the other tasks go on once the last has left.
func (s site) outlivesLeaver(line string, args ...any) Result {
	job := s.Start("rm -f go; "+line+" go", args...)
	s.awaitLeaver(job)
	s.Run("touch go")
	return adopted(job.Wait())
}

func (s site) awaitLeaver(job *Running) {
	leaver := job.AwaitOutput(`leaving as (\d+)`, 1)[0][1]
	Await(s.T, "the task's exit", func() bool { return !s.isRunning(leaver) })
}

func (s site) isRunning(pid string) bool { return s.root.Run("test -d /proc/"+pid).Status == 0 }

func deathsInMPIAreSlurmsBusiness(s site) {
	s.compare(func(srun string) {
		r := s.outlivesLeaver(srun+" -n4 --mpi=pmi2 %s unfinalized 3", MPICH4.Build(s.T, "tasks")).Exits(3)
		r.Check(strings.Count(r.Stdout, "survived") == 3, "the other tasks to go on")

		// Slurm's PMIx server ends the step, but only where another task keeps it alive.
		s.outlivesLeaver(srun+" -n2 --mpi=pmix %s unfinalized -11", s.tasks).Exits(139).Shows("^survived$")
		r = adopted(s.Run(srun+" -n4 --mpi=pmix %s unfinalized 0 never", s.tasks)).Exits(137)
		r.Check(strings.Contains(r.Stderr, "task 2: Killed") != hasTutti(srun), "only plain srun to name those it stops")
	})
}

func theTimeToWaitHolds(s site) {
	s.compare(func(srun string) {
		// The others wait in MPI_Init for the task that has left, which by itself ends nothing.
		adopted(s.Run(srun+" -n2 --mpi=pmi2 --wait=1 %s absent never", MPICH4.Build(s.T, "tasks"))).Exits(137)
		s.outlivesLeaver(srun+" -n2 --wait=600 %s outside 0", s.tasks).Succeeds().Shows("^survived$")
	})
}

func childrenEndWithTheStep(s site) {
	// One child would have the grace period, and the other reads a pipe, as a filter does.
	s.root.Write("parent", "#!/bin/sh\nsleep 1000 &\nmkfifo pipe.$$\n(cat; sleep 1000) <pipe.$$ &\n: >pipe.$$\n")
	s.needCgroups()
	s.compare(func(srun string) { s.Run(srun+" -n2 %s run ./parent", s.tasks).Succeeds() })
}

func (s site) needCgroups() {
	if !strings.Contains(s.Run("scontrol show config").Stdout, "proctrack/cgroup") {
		s.T.Skip("only proctrack/cgroup finds the children that a task leaves")
	}
}

func aWrappersFilterIsWaitedFor(s site) {
	s.root.Write("filtered", "#!/bin/bash\nexec > >(cat; until [ -e go ]; do sleep .05; done; echo saved)\n"+
		"echo leaving as $$ >&2\nexit $1\n")
	s.needCgroups()

	for _, status := range []int{0, 3} {
		s.Run("rm -f go; srun -N1 -n1 --no-tutti ./filtered %d", status).Exits(status).Prints("")

		job := s.Start("srun -N1 -n1 --tutti ./filtered %d 2>&1", status)
		s.awaitLeaver(job)
		s.Run("touch go")
		job.Wait().Exits(status).Shows("^saved$")
	}
}

func tasksStayForTheLastRank(s site) {
	s.compare(func(srun string) {
		job := s.Start("rm -f go; " + srun + " -n2 sh -c '[ $SLURM_PROCID = 0 ] || " +
			"{ echo task $SLURM_TASK_PID leaving as $$; exit 3; }; until [ -e go ]; do sleep .05; done'")
		s.awaitLeaver(job)
		stays := s.isRunning(job.AwaitOutput(`task (\d+)`, 1)[0][1])
		s.Run("touch go")
		job.Wait().Exits(3).Check(stays == hasTutti(srun), "a task that outlasts its rank under tutti alone")
	})
}

// theFirstTaskIsNeeded is also the control of noKillOutlivesANode.
func theFirstTaskIsNeeded(s site) {
	s.compare(func(srun string) {
		job := s.Start("rm -f go; " + srun + " -n2" + readyUntilGo)
		job.AwaitOutput("ready", 2)
		s.signalNode("n1", "KILL")

		want := "ready\nready\n"
		if !hasTutti(srun) {
			s.Run("touch go")
			want += "survived\n"
		}
		job.Wait().Exits(137).Prints(want)
	})
}

// signalNode signals all of the user's processes in a node's steps.
func (s site) signalNode(node, signal string) {
	const pids = `scontrol listpids | awk '$1 ~ /^[0-9]+$/ { printf "%s ", $1 }'`
	s.root.AsTesterOn(node).Run("kill -%s %s", signal, s.root.On(node).Run("%s", pids).Stdout)
}

const readyUntilGo = ` sh -c 'echo ready; until [ -e go ]; do sleep .05; done; echo survived'`

func noKillOutlivesANode(s site) {
	s.compare(func(srun string) {
		for _, node := range []string{"n1", "n2"} { // The first has the launcher.
			job := s.Start("rm -f go; " + srun + " -n2 --no-kill" + readyUntilGo)
			job.AwaitOutput("ready", 2)
			s.signalNode(node, "KILL")
			Await(s.T, "srun's word of the loss", func() bool { return strings.Contains(job.Stderr.String(), "Killed") })
			s.Run("touch go")
			adopted(job.Wait()).Exits(137).Prints("ready\nready\nsurvived\n")
		}
	})
}

func aSilentNodeIsWaitedFor(s site) {
	defer s.configure("on")
	s.configure("on --node-timeout 4")

	// The task on n1 marks the time. Plain srun has no such limit to compare with.
	job := s.Start("rm -f go; srun -N2 -n2 --tutti sh -c 'echo ready; until [ -e go ]; do sleep .05; done; " +
		"[ $SLURM_PROCID = 1 ] || sleep 5; echo survived'")
	job.AwaitOutput("ready", 2)
	s.signalNode("n2", "STOP")
	s.Run("touch go")
	func() {
		defer s.signalNode("n2", "CONT")
		job.AwaitOutput("survived", 1)
	}()
	job.Wait().Succeeds().Prints("ready\nready\nsurvived\nsurvived\n")
}
