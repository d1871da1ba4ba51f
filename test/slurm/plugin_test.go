package slurm

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "tutti/test/harness"
)

// site is a cluster of two nodes with the plug-in, and its Shell an ordinary user's in a job that has both.
// Each node has tutti at /run/tutti, from where a test can take it away.
type site struct {
	*Shell
	root *Shell
	// outside is the user's shell outside the job.
	outside *Shell
	// tasks is programs/tasks.c.
	tasks string
}

const (
	onBoth = "srun -N2 -n4 "
	// without starts the line that says why a step does not get tutti.
	without = "^this step runs without tutti: "
)

func newSite(t *testing.T, settings ...string) site {
	t.Parallel()
	root := NewPlugInCluster(t, 2, settings...).With(QuickInit...).With("OMPI_MCA_mpi_yield_when_idle=1")
	NewShell(t).Run("make -s -C %s spank SLURM_PREFIX=%s", root.Dir, root.Env.Get("SLURM_PREFIX")).Succeeds()
	for _, node := range root.Cluster.Nodes {
		root.On(node).Run("ln -s %s/tutti /run/tutti", BinDir).Succeeds()
	}

	s := site{root: root, outside: root.ForTester(), tasks: OpenMPI4.Build(t, "tasks")}
	s.configure("on")
	return s
}

func (s site) configure(words string) {
	s.root.Run("echo optional $PWD/build/tutti.so /run/tutti %s >%s", words, s.root.Cluster.PlugStack()).Succeeds()
}

// inJob runs tests one after the other, in one job.
func (s site) inJob(options string, tests map[string]func(site)) {
	inside, release := s.outside.Allocate("-N2 -n4 " + options)
	defer release()
	for name, test := range tests {
		s.root.T.Run(name, func(t *testing.T) { test(site{inside.In(t), s.root.In(t), s.outside.In(t), s.tasks}) })
	}
}

// eachTask is what four tasks print.
func eachTask(line string) string { return strings.Repeat(line+"\n", 4) }

func TestPlainSrunBesideItself(t *testing.T) {
	newSite(t, "TESTCLUSTER_AFFINITY=1", "TESTCLUSTER_CPUS=2", "TESTCLUSTER_GPUS=2").inJob("--gres=gpu:2", map[string]func(site){
		"locality": plainSrunGivesLocality, "any PMI": plainSrunNeedsNoPMI,
		"surroundings": tasksKeepTheirSurroundings, "statuses": tasksKeepTheirStatuses, "signals": tasksKeepTheirSignals,
		"slurm.conf": slurmConfHolds,
	})
}

func TestWhatThePlugInPassesOver(t *testing.T) {
	s := newSite(t)
	s.inJob("", map[string]func(site){
		"choices": flagsAndTheSiteChoose, "other steps": otherStepsArePassedOver, "names": programsKeepTheirWords,
		"settings": usersSettingsRefuseNothing, "nodes": nodesThatDifferAllDoWithout,
	})

	s.outside.Run("srun -Q -N1 -n1 %s : -N1 -n1 %[1]s", s.tasks).Exits(0).Prints("plain\nplain\n").
		Says(without + "it has several components$")
	s.outside.Run("salloc -Q -N1 : -N1 sh -c 'srun %s; srun --het-group=1 %[1]s'", s.tasks).Succeeds().
		Prints("with tutti\nwith tutti\n")

	s.configure("off")
	s.root.Write("job", "#!/bin/sh\nprintenv TUTTI_RANK\nsrun "+s.tasks+"\nsrun --no-tutti "+s.tasks+
		"\ntutti -n 2 printenv TUTTI_SIZE\n")
	const want = "with tutti\nwith tutti\nplain\nplain\n2\n2\n"
	s.outside.Run("salloc -Q --tutti -N2 ./job").Succeeds().Prints(want)
	s.outside.Run("sbatch -Q --wait --tutti -N2 -o out job >/dev/null && cat out").Succeeds().Prints(want)
}

func plainSrunGivesLocality(s site) {
	for _, l := range []Library{OpenMPI4, OpenMPI5} {
		const srun = "PMIX_MCA_psec=native srun -N1 -n2 --cpu-bind=cores --mpi=pmix %s %s"
		locality := l.Build(s.T, "locality")
		s.Run(srun, "", locality).Succeeds().Shows("^rank 0 of 2 .* of 2$").Shows("^rank 1 of 2 .* of 2$")
		s.Run(srun, "", l.Program(s.T)+" split").Succeeds().Shows(`^rank 1 node 2 package 2 numa 2 l3 \d core 1$`)

		s.Run(srun, "--no-tutti", locality).Exits(0).Shows("^rank 1 of 2 .*(communicator of 1|no NUMA)") // the control
		s.root.On("n1").Run("rm -rf /run/tmp/* /dev/shm/*")
	}
}

func plainSrunNeedsNoPMI(s site) {
	for i, pmi := range []string{"", "--mpi=pmi2", "--mpi=pmix", "--mpi=cray_shasta"} {
		program := MainLibraries[i%len(MainLibraries)].Program(s.T)
		s.Run(onBoth+"-m cyclic %s %s hello", pmi, program).Succeeds().PrintsLines(Hellos(4)...)
	}

	s.Run("srun -N2 -n2 --no-tutti %s hello", MPICH4.Program(s.T)).Succeeds().PrintsLines(slices.Repeat(Hellos(1), 2)...)
}

// ownToAStep matches what tells any two steps apart, and the variables through which a rank reaches its launcher.
var ownToAStep = regexp.MustCompile(`^\d: variable (` +
	`SLURM_(STEP_?ID|TASK_PID|SRUN_COMM_PORT|STEP_LAUNCHER_PORT|MPI_TYPE|PMI\w*|SPANK\w*)|_?SLURM_SPANK\w*|SPANK_\w*|` +
	`PMIX?_\w*|OMPI_MCA_orte_precondition_transports)=`)

// addedByTutti matches the variables that tutti sets for the MPI libraries, and for a rank to know itself by.
var addedByTutti = regexp.MustCompile(`^\d: variable (TUTTI_|OMPI_|MPI_LOCAL|MPIR_CVAR_|MV[2P]_|I_MPI_|UCX_|FI_OPX_|PWD=)`)

// changesBetween compares the lines that two steps have printed.
func changesBetween(plain, adopted string) (found []string) {
	lines := func(text string) []string {
		return slices.DeleteFunc(strings.Split(text, "\n"), ownToAStep.MatchString)
	}
	before, after := lines(plain), lines(adopted)
	for _, line := range before {
		if !slices.Contains(after, line) {
			found = append(found, "lost "+line)
		}
	}
	for _, line := range after {
		if !slices.Contains(before, line) && !addedByTutti.MatchString(line) {
			found = append(found, "gained "+line)
		}
	}
	return found
}

func tasksKeepTheirSurroundings(s site) {
	describe := func(flags string) string {
		const line = "rm -f out.*; touch out.; echo text | srun -l %s %s describe 'a b' '' 2>&1 && grep -h '' out.* /dev/null; ls out.*"
		return s.Run(line, flags, s.tasks).Succeeds().Shows("^0: argument 2 a b$").Shows("^0: complaint$").Stdout
	}

	var plain string
	for _, flags := range []string{
		"--mpi=pmi2 -N2 -n4 -m cyclic --cpu-bind=map_cpu:1,0 --gpus-per-task=1 -i 3 -o out.%t -e out.error",
		"-N2 -n3 --cpu-bind=none --export=PATH,COLOUR=red --chdir=/run/tmp --propagate=NOFILE",
		"--mpi=pmix -N1 -w n1 -n2 --cpu-bind=cores --gpu-bind=map_gpu:1,0",
	} {
		plain = describe("--no-tutti " + flags)
		adopted := describe(flags)
		found := changesBetween(plain, adopted)
		if len(found) > 0 || !strings.Contains(adopted, "TUTTI_RANK=1") || strings.Contains(plain, "TUTTI_RANK") {
			s.T.Errorf("%s: want tutti in one step only, and no difference; got\n%s", flags, strings.Join(found, "\n"))
		}
	}

	const isTask = "srun -N1 -n1 %s sh -c 'case $SLURM_TASK_PID in $$) echo itself;; $PPID) echo parent;; esac'"
	s.Run(isTask, "--no-tutti").Succeeds().Prints("itself\n")
	s.Run(isTask, "--tutti").Succeeds().Prints("parent\n")

	control := strings.Join(changesBetween(plain, describe("-N1 -w n1 -n2 --cpu-bind=none --gpu-bind=none -i 0")), "\n")
	for _, planted := range []string{"Cpus_allowed_list", "CUDA_VISIBLE_DEVICES", "input text"} {
		if !strings.Contains(control, planted) {
			s.T.Errorf("the comparison has missed a difference in %s", planted)
		}
	}
}

func tasksKeepTheirStatuses(s site) {
	for _, c := range []struct {
		library             Library
		scenario, complaint string
		status              int
	}{
		{MPICH5, "finalized 3", "task 3: Exited with exit code 3", 3}, // Without tutti, MPICH 4.0 may hang in MPI_Finalize.
		{MPICH4, "outside -11", "task 3: Segmentation fault", 139},
		{MPICH4, "unfinalized 0", `\A\z`, 0},
	} {
		for _, choice := range []string{"--no-tutti", ""} {
			r := s.outlivesLeaver(onBoth+"%s --mpi=pmi2 %s %s", choice, c.library.Build(s.T, "tasks"), c.scenario)
			r.Exits(c.status).Mentions(c.complaint)
			r.Check(strings.Count(r.Stdout, "survived") == 3, "the other tasks to go on")
			r.Check(strings.Count(r.Stderr, "srun: error") == min(c.status, 1), "no blame for another task")
		}
	}

	for _, choice := range []string{"--no-tutti", ""} {
		srun := onBoth + choice
		s.Run(srun+" -K %s outside 3 never", s.tasks).Exits(143).Mentions("task 3: Exited with exit code 3")
		s.Run(srun+" --mpi=pmi2 %s fail abort 42", MPICH4.Program(s.T)).Exits(137)
	}
	s.Run(onBoth+"--kill-on-bad-exit %s finalized 3 never", s.tasks).Exits(143)
	s.Run(onBoth+"--mpi=pmix %s fail abort 42", OpenMPI4.Program(s.T)).Exits(42)
	s.Run(onBoth+"--mpi=pmix %s fail abort 0", OpenMPI4.Program(s.T)).Exits(137)
	s.Run("srun -N2 -n2 --mpi=pmix %s quit 0", OpenMPI4.Program(s.T)).Succeeds()
	s.Run(onBoth+"%s fail segv", OpenMPI4.Program(s.T)).Exits(139)
}

// slurmConfHolds gives srun a slurm.conf of its own, since it is srun that acts on these settings.
func slurmConfHolds(s site) {
	const with = "mkdir -p conf && cp ${SLURM_CONF%%/*}/*.conf conf && echo %s >>conf/slurm.conf && " +
		"SLURM_CONF=$PWD/conf/slurm.conf " + onBoth + "%s"
	s.Run(with, "KillOnBadExit=1", s.tasks+" outside 3 never").Exits(143).Mentions("^tutti: rank 3 .* status 3")
	s.Run(with, "WaitTime=1", s.tasks+" outside 0 never").Exits(137).Mentions("^tutti: .*WaitTime")
	s.Run(with, "WaitTime=1", "--wait=0 "+s.tasks).Succeeds().Prints(eachTask("with tutti"))

	// The tasks take longer over SIGTERM than tutti's own rule would allow.
	s.Run("rm -f ready.*; "+with, "KillWait=600", "-K --tutti sh -c '"+
		`trap "sleep 2; echo saved; exit 0" TERM; touch ready.$SLURM_PROCID; `+
		`until [ $SLURM_PROCID = 3 -a -e ready.0 -a -e ready.1 -a -e ready.2 ]; do sleep 0.1; done; exit 3'`).
		Exits(3).Prints("saved\nsaved\nsaved\n")
}

func tasksKeepTheirSignals(s site) {
	const signal = "scancel -s %s $(squeue -s -h -o %%i | grep '[0-9]$')"
	for _, choice := range []string{"--no-tutti", ""} {
		job := s.Start(onBoth+"%s %s hear", choice, s.tasks)
		job.AwaitOutput("ready", 4)
		s.Run(signal, "USR1").Succeeds()
		job.AwaitOutput("signal 10", 4)
		s.Run(signal, "TERM").Succeeds()
		r := job.Wait().Exits(0).Prints(eachTask("ready") + eachTask("signal 10") + eachTask("signal 15"))
		r.Check(!strings.Contains(r.Stderr, "--forward-signals"), "no advice that the user cannot follow")
		r.Check(strings.Contains(r.Stderr, "sent SIGTERM") == (choice == ""), "the signal's name from tutti alone")

		job = s.Start(onBoth+"%s %s hear", choice, s.tasks)
		job.AwaitOutput("ready", 4)
		s.Run(signal, "HUP").Succeeds()
		job.Wait().Exits(129).Mentions("Hangup")
	}
}

func flagsAndTheSiteChoose(s site) {
	defer s.configure("on")
	const rank = `sh -c 'echo ${TUTTI_SIZE-plain} $SLURM_TUTTI_TICKET'`
	s.Run(onBoth + s.tasks).Succeeds().Prints(eachTask("with tutti"))
	s.Run(onBoth + "--no-tutti " + s.tasks).Succeeds().Prints(eachTask("plain"))
	s.Run(onBoth + "--mpi=none " + s.tasks).Succeeds().Prints(eachTask("plain"))
	s.Run(onBoth + "--mpi none --tutti " + s.tasks).Succeeds().Prints(eachTask("with tutti"))
	s.Run(onBoth + rank).Succeeds().Prints(eachTask("plain"))
	s.Run(onBoth + "--tutti " + rank).Succeeds().Prints(eachTask("4"))
	s.Run("srun -N1 -n1 ./typo").Exits(2).Mentions("execve").Says()

	// A tutti that ends without an answer leaves the step as it is, and none starts where it is turned off.
	s.root.Write("loud", "#!/bin/sh\necho started >&2\n")
	s.root.Run("ln -sf $PWD/loud /run/tutti").Succeeds()
	s.Run("srun -N1 -n1 " + s.tasks).Exits(0).Prints("plain\n").Mentions("^started$")
	s.Run("srun -N1 -n1 --no-tutti true").Succeeds()
	s.configure("off")
	s.Run("srun -N1 -n1 true").Succeeds()
	s.root.Run("ln -sf %s/tutti /run/tutti", BinDir).Succeeds()

	s.Run(onBoth + s.tasks).Succeeds().Prints(eachTask("plain"))
	s.Run(onBoth + "--tutti " + s.tasks).Succeeds().Prints(eachTask("with tutti"))

	s.configure("on --colour")
	s.Run(onBoth + s.tasks).Exits(0).Prints(eachTask("plain")).Says(without + "its line in plugstack.conf is wrong")
	s.configure("")
	s.Run(onBoth + s.tasks).Exits(0).Prints(eachTask("plain")).Mentions("needs tutti's full path, and then on or off")
}

func otherStepsArePassedOver(s site) {
	s.Run("echo '0-3 %s' >programs; chmod +x programs; cp %s/%[1]s orted", s.tasks, BinDir).Succeeds()
	s.Run(onBoth + "--tutti --multi-prog ./programs").Succeeds().Prints(eachTask("plain"))
	s.Run(onBoth + "./orted").Succeeds().Prints(eachTask("plain"))
	s.Run(onBoth + "--tutti --mpi=pmi2 env tutti printenv TUTTI_SIZE").Succeeds().Prints(eachTask("4"))

	// These words only look like those of a launcher's step.
	s.Run("srun -N1 -n1 --extra-node-info=1 --tutti env %s flux", s.tasks).Succeeds().Prints("with tutti\n")
	s.Run("srun -N1 -n1 --tutti env %s flux start", s.tasks).Succeeds().Prints("plain\n")

	// The variables of --pty are inherited by a step that is started from such a shell.
	screen := s.Terminal()
	screen.Press(fmt.Sprintf("srun -N1 -n1 --tutti --pty sh -c '%s; srun --overlap -N1 -n1 %[1]s'; echo status $?\n", s.tasks))
	screen.AwaitOutput(`plain\s+with tutti\s+status 0`, 1)
}

func programsKeepTheirWords(s site) {
	s.Run("mkdir -p bin && cp %s/%s bin/status && cp bin/status bin/-n", BinDir, s.tasks).Succeeds()
	for words, argv0 := range map[string]string{
		"status": s.Dir + "/bin/status", "-- -n": s.Dir + "/bin/-n", "--chdir bin ./status": s.Dir + "/bin/./status",
		"--bcast=$PWD/bin/ bin/status": s.Dir + `/bin/slurm_bcast_\d+\.\d+_n1`,
	} {
		s.Run("PATH=$PWD/bin:$PATH srun -N1 -w n1 -n1 %s describe --help -- a:b </dev/null", words).Exits(0).
			Shows("^argument 0 " + argv0 + "\nargument 1 describe\nargument 2 --help\nargument 3 --\nargument 4 a:b$").
			Shows("^variable TUTTI_RANK=0$")
	}
}

func usersSettingsRefuseNothing(s site) {
	s.root.Write("home/.config/tutti/config.toml", "no such setting")
	s.root.Write("home/.openmpi/mca-params.conf", "rmaps_base_mapping_policy = nonsense")
	const settings = "HOME=$PWD/home TUTTI_NP=many TUTTI_POOL=gone TUTTI_LAUNCHER=ssh TUTTI_RANK=9 " +
		"HYDRA_HOST_FILE=missing OMPI_MCA_orte_default_hostfile=missing OMPI_MCA_pmix=s2 "
	s.Run(settings + "tutti true").Exits(125) // the control
	s.Run(settings+onBoth+"%s hello", OpenMPI4.Program(s.T)).Succeeds().PrintsLines(Hellos(4)...)

	for _, layout := range []string{"-N1 -n2", "-N2 -n2"} {
		s.Run("PMIX_MCA_psec=nonsense srun %s %s", layout, s.tasks).Exits(0).Prints("plain\nplain\n").Says(without)
	}
}

func nodesThatDifferAllDoWithout(s site) {
	s.root.Write("script", "#!/bin/sh\necho plain\n")
	for node, target := range map[string]string{"head": BinDir + "/" + s.tasks, "n1": BinDir + "/" + s.tasks, "n2": s.Dir + "/script"} {
		s.root.On(node).Run("ln -s %s /run/app", target).Succeeds()
	}
	s.Run(onBoth + "/run/app").Exits(0).Prints(eachTask("plain")).Says(without + "/run/app is another program on n2")

	// Slurm's own PMI must still be there for the ranks. Under it, MPICH 4.0 may hang in MPI_Finalize.
	for _, node := range []string{"n1", "n2"} {
		s.root.On(node).Run("mv /run/tutti /run/away").Succeeds()
		s.Run(onBoth+"--mpi=pmi2 %s hello", MPICH5.Program(s.T)).Exits(0).PrintsLines(Hellos(4)...).
			Says(without + "it is not installed on " + node + "$")
		s.root.On(node).Run("mv /run/away /run/tutti").Succeeds()
	}

	s.root.Run("mv /run/tutti /run/away").Succeeds()
	s.Run(onBoth + s.tasks).Succeeds().Prints(eachTask("plain"))
	s.root.Run("mv /run/away /run/tutti").Succeeds()

	defer s.configure("on")
	s.configure("on --port-range 50000-50000 --node-timeout 1")
	defer s.root.Drop("head", "tcp dport 50000")()
	s.Run(onBoth + s.tasks).Exits(0).Prints(eachTask("plain")).Says(without + "n1 cannot reach port 50000")
}
