package local

import (
	"path/filepath"
	"strings"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// Where launchers disagree, on a machine of two packages of four cores.
func TestConflictsInPlacement(t *testing.T) {
	t.Parallel()
	s := planner(t, twoSockets)
	s.Run("echo rank 0=b slot=1 >ranks")
	s.Run(`echo a >bare; echo a:2 >colon; printf 'a slots=2\nb\na slots=1\n' >repeats; printf 'w.a.invalid slots=1\r\nw.b.invalid:1' >crlf
		printf 'a\t SLOTS = 2\r\n' | iconv -t UTF-16 >wide; ln -s $(command -v tutti) mpiexec.hydra`)
	eight := strings.Repeat("a ", 8)
	for line, want := range map[string]string{
		"tutti app": strings.Repeat(": ", 8), "tutti -genv A b app": ":0-7", "./mpiexec.hydra app": ":0-7", "./mpiexec.hydra -n 0 app": strings.Repeat(": ", 8),
		"tutti -host a app": "a", "tutti --dialect intel -host a app": eight, "tutti -host a -n 2 app": "a a",
		"tutti -host a,b -n 4 app": "a b a b", "TUTTI_DIALECT=intel tutti -host a,b -n 4 app": "a a a a",
		"tutti -host a:2 app": "a a", "tutti -H a:2 app": "a a",
		"tutti -hostfile bare app": eight, "tutti -f bare app": "a",
		"tutti --dialect intel -machinefile bare app": "a", "tutti --dialect intel -f bare app": eight,
		"tutti -hostfile colon app": "a a", "tutti -hostfile repeats app": "a a a b", "tutti -hostfile wide app": "a a",
		"tutti -hostfile crlf app": "w.a.invalid w.b.invalid", "tutti -hostfile repeats -host a app": "a a a",
		"tutti -n 9 app": strings.Repeat(":0-7 ", 9), "tutti -H a:4,b:4 -N 2 app": "a a b b", "tutti -hosts a,b -ppn 2 -n 6 app": "a a b b a a",
		"./mpiexec.hydra -hosts a:2,b:1 -n 5 app":                              "a a b a a",
		"I_MPI_PIN_PROCESSOR_LIST=allcores tutti -n 3 app":                     ":0 :1 :2",
		"I_MPI_PIN_PROCESSOR_LIST=allcores:map=spread tutti -n 2 app":          ":0 :1",
		"I_MPI_PIN_PROCESSOR_LIST=allcores:map=bunch tutti -n 4 app":           ":0 :1 :4 :5",
		"I_MPI_PIN_PROCESSOR_LIST=map=scatter tutti -n 4 app":                  ":0 :4 :1 :5",
		"tutti --map-by rankfile:file=ranks --bind-to none app":                "b:0-7",
		"tutti -rf ranks --bind-to none app":                                   "b:1",
		"./mpiexec.hydra -hosts a,b -n 3 p : -n 2 q":                           "a b a b a",
		"./mpiexec.hydra -hosts a,b,a -ppn 2 -n 7 app":                         "a a b b a a a",
		"./mpiexec.hydra -hosts a:5 -bind-to core:2 app":                       "a a a a a",
		"./mpiexec.hydra -host a,b,a -n 2 p : -n 2 q":                          "a b a a",
		"tutti --dialect intel -machinefile colon -ppn 1 app":                  "a a",
		"tutti --dialect openmpi4 --oversubscribe -n 9 --map-by slot:PE=1 app": ":0 :1 :2 :3 :4 :5 :6 :7 :0",
		"tutti --dialect intel -hosts a,b -n 1 p : -n 2 q":                     "a a a",
		"tutti --dialect intel -f <(echo a; echo b) -n 1 p : -n 2 q":           "a b a",
		"tutti -n 2 -bind-to rr app":                                           ":0 :1",
		"tutti -n 2 -bind-to l3ucache app":                                     ":0-3 :4-7",
		"tutti -n 2 -bind-to machine app":                                      ":0-7 :0-7",

		"tutti -c 2 app": ":0-3 :4-7", "tutti -n 2 -d 2 app": ":0-1 :4-5", "tutti -n 2 -d app": ":0-3 :4-7",
		"tutti -n 4 -map-by socket -bind-to core app":                    ":0 :1 :4 :5",
		"tutti --dialect openmpi4 -n 4 -map-by socket -bind-to core app": ":0 :4 :1 :5",
		"./mpiexec.hydra -n 4 -map-by socket -bind-to core app":          ":0 :4 :1 :5",
		"tutti -n 2 -bind-to core:3 app":                                 ":0-2 :3-5",
		"tutti -n 2 -bind-to user:0+5,2+3 app":                           ":0,5 :2-3",
		"tutti -n 2 --cpu-bind list:0-1:6-7 app":                         ":0-1 :6-7",
		"tutti -n 2 --map-by core:PE=2 app":                              ":0-1 :2-3",
		"tutti -host b -n 2 p : -host a:3 q":                             "b b a a a",
		"tutti --mca rmaps_default_mapping_policy package -n 2 app":      ":0-3 :4-7",
		"OMPI_MCA_hwloc_base_binding_policy=core tutti -n 2 app":         ":0 :1",
		"OMPI_MCA_rmaps_base_oversubscribe=1 tutti -H a:1 -n 2 app":      "a a",
	} {
		plans(s.Run(line).Exits(0), want)
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	s := planner(t, twoSockets)
	s.Run(`printf '# none\n' >empty; printf 'a\nb slot=2\n' >typo`)
	for line, want := range map[string][]string{
		"-H a:2 -n 3": {"^3 ranks do not fit in 2 slots$", "--oversubscribe"},
		"-hosts a:1 --dialect openmpi -n 1 p : -n 1 q : -n 2": {"^4 ranks do not fit in 1 slot$", "--oversubscribe"},
		"-hostfile empty":          {"empty: no host with a slot is named"},
		"-hostfile typo":           {`^-hostfile: typo:2: unknown word "slot=2"$`, "slots=N"},
		"-n two":                   {`"two" is not a whole number`},
		"--bind-to croe":           {`^--bind-to: unknown value "croe"$`, `^did you mean core\?$`},
		"--oversubscibe":           {"^unknown flag --oversubscibe$", `^did you mean --oversubscribe\?$`},
		"-host -oProxyCommand=x":   {"is not a host name"},
		"-n 99999999999":           {"more than the limit"},
		"-n 16000000":              {"the limit is 65535 on each"},
		"-host 'n[1-99999999999]'": {"more hosts than the limit"},
		"-gdb":                     {"does not support", "--stop-in-init"},
		"--map-by dist":            {"does not support dist", "rankfile"},
		"--stdin 8":                {"there is no rank 8"},
		"-bind-to user:9":          {"cannot bind to CPUs 9: tutti may use only 0-7"},
	} {
		s.Run("tutti %s app", line).Exits(125).Prints("").Says(want...)
	}
	s.Run("tutti -demux poll --mca plm rsh -n 1 app").Exits(0).Says("-demux has no effect", "the parameter plm has no effect")
}

func TestConflictsInBehaviour(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1", "OUTER=1")
	s.Write("show", "#!/bin/sh\necho $TUTTI_RANK $A $B $OUTER\n")
	s.Run("tutti -env A a -env B=b -n 1 show : -n 1 -genv B all show").Succeeds().PrintsLines("0 a b 1", "1 all 1")
	s.Run("tutti -genvnone -genv A a show").Succeeds().Prints("0 a\n")
	s.Run("tutti --mca mca_base_env_list 'A=a;B=b' --mca btl self -n 1 printenv A B OMPI_MCA_btl").Succeeds().Prints("a\nb\nself\n")
	s.Run("tutti -l -n 1 echo a").Succeeds().Prints("[0] a\n")
	s.Run("echo in | tutti -s all -n 2 cat").Succeeds().Prints("in\nin\n")
	s.Run("tutti -s -n 1 true").Exits(0).Says("-s has no effect")
	s.Run("echo in | tutti --stdin 1 -n 2 sh -c 'echo $TUTTI_RANK $(cat)'").Succeeds().PrintsLines("0", "1 in")
	s.Run("echo in | { tutti --stdin none -n 1 cat; echo left $(cat); }").Succeeds().Prints("left in\n")
	s.Run(`mkfifo go; tutti -n 1 sh -c 'exec 3>go; exit 1' : -n 1 sh -c 'trap "exit 2" TERM; cat go; sleep 1000'`).Exits(1)
	s.Run("tutti --keep-going -print-all-exitcodes -n 1 false : -n 2 sh -c 'sleep 1.5; echo done'").Exits(1).Prints("done\ndone\n").
		Says("^rank 0 on .* exited with status 1", "^rank 0: exited with status 1$",
			"^ranks 1-2: exited with status 0$")
	s.Run("tutti --timeout 0.2 -n 1 sleep 1000").Exits(124).Mentions("time limit of 200ms")
	s.Run("MPIEXEC_TIMEOUT=1 tutti -n 1 sleep 1000").Exits(124)
	s.Run("tutti -usize 9 -n 1 %s attributes", MPICH4.Program(t)).Succeeds().Prints("rank 0 app 0 universe 9\n")
	_, second := TwoCores(t)
	s.Run("taskset -c %d tutti --bind-to core -n 1 %s | cut -d' ' -f2", second, ShowCPUs).Succeeds().Prints(s.Run("echo %d", second).Stdout)
}

func TestConfigFile(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Write("apps", "\ufeff# programs\r\n-genv A 'a  b'\r\n\r\n-n 1 printenv A\r\n-n 2 \\\r\n  printf \"<%s>\\n\" 'c d' # why")
	for _, flag := range []string{"-configfile", "--app"} {
		s.Run("tutti %s apps", flag).Succeeds().PrintsLines("a  b", "<c d>", "<c d>")
	}
	s.Run("printf 'true\n-n x true' >bad; tutti --app bad").Exits(125).Says(`^--app: bad:2: -n: "x" is not`)
}

// ExaWorks/psij-python#510 and open-mpi/ompi#9627
func TestLabelsAndFiles(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Run(`tutti --tag-output -n 2 sh -c 'printf ab; sleep .3; echo cd; printf end'`).Succeeds().
		PrintsLines("[1,0]<stdout>: abcd", "[1,1]<stdout>: abcd", "[1,0]<stdout>: end", "[1,1]<stdout>: end")
	s.Run(`tutti -l -n 1 sh -c 'printf a; sleep 2.5; echo b' : -n 1 sh -c 'sleep .3; echo c'`).Succeeds().Prints("[0] a\n[1] c\n[0] b\n")
	s.Run("tutti --timestamp-output --label -n 1 echo a").Succeeds().Shows(`^\d{4}-\d\d-\d\dT[\d:.]{12} \S+ 0: a$`)
	for range 2 { // without the directory, and then with it
		s.Run(`tutti --output-filename d/log -n 2 sh -c 'echo 1; sleep .2; echo 2' | wc -l; cat d/log/1/rank.{0,1}/std{out,err}`).Succeeds().Prints("4\n1\n2\n1\n2\n")
	}
	s.Run(`tutti -outfile-pattern o/%r -errfile-pattern e -n 200 sh -c 'echo a; echo b >&2; sleep .5; echo c'; cat o/* e | sort | uniq -c | xargs`).
		Succeeds().Prints("200 a 200 b 200 c\n")
	s.Run("tutti -outfile-pattern /dev/full -n 1 echo a").Exits(125).Mentions("no space left")
	s.Run("tutti --output merge,file=f:nocopy -n 1 sh -c 'echo a >&2'; cat f.1.0.out").Succeeds().Prints("a\n")
}

func TestWhatToolsEmit(t *testing.T) {
	t.Parallel()
	s := planner(t, twoSockets)
	s.Run("printf 'a slots=2\nb slots=2\n' >ompi; printf 'a:2\nb:2\n' >hydra; printf 'a\nb\n' >bare")
	for _, line := range []string{
		// Horovod
		`tutti --allow-run-as-root --tag-output -np 4 -H a:2,b:2 -bind-to none -map-by slot -mca pml ob1 -mca btl ^openib -mca plm_rsh_args "-p 12" -x PATH -x HOME`,
		`tutti -l -np 4 -ppn 2 -hosts a,b -genv A=b -iface eth0 -bootstrap=ssh -bootstrap-exec-args "-p 12"`,
		// Kubeflow
		`OMPI_MCA_orte_default_hostfile=ompi OMPI_MCA_orte_keep_fqdn_hostnames=true OMPI_MCA_plm_rsh_args="-o ConnectionAttempts=10" tutti`,
		`OMPI_MCA_orte_default_hostfile=bare OMPI_MCA_orte_set_default_slots=2 tutti`,
		`I_MPI_HYDRA_HOST_FILE=bare I_MPI_PERHOST=2 I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS="-o ConnectionAttempts=10" tutti`,
		`HYDRA_HOST_FILE=hydra HYDRA_LAUNCH_EXTRA_ARGS="-o ConnectionAttempts=10" tutti`,
		// nccl-tests and OpenFOAM
		`tutti -np 4 --hostfile ompi --bind-to none -x NCCL_DEBUG=INFO -x LD_LIBRARY_PATH --mca btl_tcp_if_exclude lo,docker0`,
		`tutti --oversubscribe -hostfile ompi -np 4`,
	} {
		plans(s.Run(line+" app -parallel").Succeeds(), "a a b b")
	}
	// Computing centres' guides
	plans(s.Run("PBS_NODEFILE=bare tutti -n 4 --ppn 2 --depth 2 --cpu-bind depth --env OMP_NUM_THREADS=2 app").Succeeds(), "a:0-1 a:4-5 b:0-1 b:4-5")
	plans(s.Run("tutti --map-by ppr:2:socket:PE=2 app").Succeeds(), ":0-1 :2-3 :4-5 :6-7")
	plans(s.Run("I_MPI_PIN_DOMAIN=omp OMP_NUM_THREADS=2 tutti -n 2 app").Succeeds(), ":0-1 :4-5")

	s = NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Run("for name in mpirun mpiexec mpiexec.hydra; do ln -s $(command -v tutti) $name; done")
	// PETSc
	s.Run("./mpiexec -help all").Succeeds().Shows("--oversubscribe")
	s.Run("./mpiexec -n 1 printenv | grep -c MPIR_CVAR_CH3; ./mpiexec.hydra -n 1 printenv | grep -c OMPI_COMM_WORLD_SIZE").Prints("0\n0\n")
	// pytest-mpi and mpi4py.futures start modules
	s.Write("tasks.py", "from mpi4py.futures import MPIPoolExecutor\nif __name__ == '__main__':\n    print(MPIPoolExecutor().submit(abs, -7).result())\n")
	s.With(QuickInit...).Run("./mpiexec -n 2 %s/bin/python -m mpi4py.futures tasks.py", testenv.Conda(t, "mpich5")).Succeeds().Prints("7\n")
}

func TestSSHSettingsFromOtherLaunchersVariables(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("fake", "#!/bin/sh\necho \"$1 $2\" >&2\n") // it connects to nothing
	for _, settings := range []string{
		"OMPI_MCA_plm_rsh_agent='./fake : rsh' OMPI_MCA_plm_rsh_args=-v", "PRTE_MCA_plm_ssh_agent=./fake PRTE_MCA_plm_ssh_args=-v",
		"HYDRA_LAUNCHER_EXEC=./fake HYDRA_LAUNCH_EXTRA_ARGS=-v", "I_MPI_HYDRA_BOOTSTRAP_EXEC=./fake I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS=-v",
	} {
		// PATH has no ssh, so a setting that was missed cannot reach out.
		s.Run("%s PATH=%s tutti -host a.invalid true", settings, BinDir).Exits(125).Mentions("cannot reach a.invalid: -v a.invalid")
	}
}

func TestCTest(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("CMakeLists.txt", `cmake_minimum_required(VERSION 3.16)
project(example C)
find_package(MPI REQUIRED)
add_executable(mpitest ${SOURCE})
target_link_libraries(mpitest MPI::MPI_C)
enable_testing()
foreach(n 1 2 3 4)
  add_test(NAME hello${n} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${n} ${MPIEXEC_PREFLAGS} $<TARGET_FILE:mpitest> hello)
  set_tests_properties(hello${n} PROPERTIES PASS_REGULAR_EXPRESSION "rank 0 of ${n} ")
endforeach()
`)
	source, err := filepath.Abs("../programs/mpitest.c")
	Must(t, err)
	s.Run("%s -B build -DSOURCE=%s -DMPIEXEC_EXECUTABLE=$(command -v tutti) && cmake --build build && cd build && ctest -j2", testenv.Tool(t, "cmake"), source).
		Exits(0).Shows("100% tests passed, 0 tests failed out of 4")
}

// Build scripts, such as CP2K's, search the text for one name after another.
func TestVersionNamesOnlyTheMPIOnPath(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("ln -s $(command -v tutti) mpiexec")
	const names = `PATH=%s/bin ./mpiexec --version | grep -oE 'HYDRA|OpenRTE|Open MPI|Intel\(R\) MPI' | sort -u | xargs`
	for l, want := range map[Library]string{
		OpenMPI416: "Open MPI OpenRTE", OpenMPI5: "Open MPI", MPICH5: "HYDRA", IntelMPI: "Intel(R) MPI",
	} {
		s.Run(names, testenv.Conda(t, string(l))).Succeeds().Prints(want + "\n")
	}
	s.Run(names, "/absent").Prints("\n")
}

func TestAsMpirunTheDialectIsThatOfTheMPIOnPath(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("for name in mpiexec mpiexec.hydra; do ln -s $(command -v tutti) $name; done")
	for _, c := range []struct {
		onPath        Library
		command, want string
	}{
		{OpenMPI416, "./mpiexec", "Open MPI 4"}, {OpenMPI5, "./mpiexec", "Open MPI 5"}, {MPICH5, "./mpiexec", "Hydra"},
		{IntelMPI, "./mpiexec -ppn 1", "Intel MPI"}, {IntelMPI, "./mpiexec.hydra", "Intel MPI"},
		{OpenMPI416, "./mpiexec.hydra", "Hydra"}, {MPICH5, "./mpiexec -x A=1", "Open MPI 5"},
		{MPICH5, BinDir + "/tutti", "Open MPI 5"},
	} {
		s.Run("PATH=%s/bin %s --dry-run --topology pu:1 app", testenv.Conda(t, string(c.onPath)), c.command).
			Succeeds().Shows(c.want + ", (from|the default)")
	}
}
