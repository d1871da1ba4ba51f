package test

import (
	"path/filepath"
	"strings"
	"testing"

	"tutti/test/testenv"
)

// Where launchers disagree, on a machine of two packages of four cores.
func TestConflictsInPlacement(t *testing.T) {
	t.Parallel()
	s := planner(t, twoSockets)
	s.run("echo rank 0=b slot=1 >ranks")
	s.run(`echo a >bare; echo a:2 >colon; printf 'a slots=2\nb\na slots=1\n' >repeats; printf 'w.a.invalid slots=1\r\nw.b.invalid:1' >crlf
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
		plans(s.run(line).exits(0), want)
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	s := planner(t, twoSockets)
	s.run(`printf '# none\n' >empty; printf 'a\nb slot=2\n' >typo`)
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
		s.run("tutti %s app", line).exits(125).prints("").says(want...)
	}
	s.run("tutti -demux poll --mca plm rsh -n 1 app").exits(0).says("-demux has no effect", "the parameter plm has no effect")
}

func TestConflictsInBehaviour(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1", "OUTER=1")
	s.write("show", "#!/bin/sh\necho $TUTTI_RANK $A $B $OUTER\n")
	s.run("tutti -env A a -env B=b -n 1 show : -n 1 -genv B all show").succeeds().printsLines("0 a b 1", "1 all 1")
	s.run("tutti -genvnone -genv A a show").succeeds().prints("0 a\n")
	s.run("tutti --mca mca_base_env_list 'A=a;B=b' --mca btl self -n 1 printenv A B OMPI_MCA_btl").succeeds().prints("a\nb\nself\n")
	s.run("tutti -l -n 1 echo a").succeeds().prints("[0] a\n")
	s.run("echo in | tutti -s all -n 2 cat").succeeds().prints("in\nin\n")
	s.run("tutti -s -n 1 true").exits(0).says("-s has no effect")
	s.run("echo in | tutti --stdin 1 -n 2 sh -c 'echo $TUTTI_RANK $(cat)'").succeeds().printsLines("0", "1 in")
	s.run("echo in | { tutti --stdin none -n 1 cat; echo left $(cat); }").succeeds().prints("left in\n")
	s.run(`mkfifo go; tutti -n 1 sh -c 'exec 3>go; exit 1' : -n 1 sh -c 'trap "exit 2" TERM; cat go; sleep 1000'`).exits(1)
	s.run("tutti --keep-going -print-all-exitcodes -n 1 false : -n 2 sh -c 'sleep 1.5; echo done'").exits(1).prints("done\ndone\n").
		says("^rank 0 on .* exited with status 1", "^rank 0: exited with status 1$",
			"^ranks 1-2: exited with status 0$")
	s.run("tutti --timeout 0.2 -n 1 sleep 1000").exits(124).mentions("time limit of 200ms")
	s.run("MPIEXEC_TIMEOUT=1 tutti -n 1 sleep 1000").exits(124)
	s.run("tutti -usize 9 -n 1 %s attributes", mpich4.program(t)).succeeds().prints("rank 0 app 0 universe 9\n")
	_, second := twoCores(t)
	s.run("taskset -c %d tutti --bind-to core -n 1 %s | cut -d' ' -f2", second, showCPUs).succeeds().prints(s.run("echo %d", second).stdout)
}

func TestConfigFile(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.write("apps", "\ufeff# programs\r\n-genv A 'a  b'\r\n\r\n-n 1 printenv A\r\n-n 2 \\\r\n  printf \"<%s>\\n\" 'c d' # why")
	for _, flag := range []string{"-configfile", "--app"} {
		s.run("tutti %s apps", flag).succeeds().printsLines("a  b", "<c d>", "<c d>")
	}
	s.run("printf 'true\n-n x true' >bad; tutti --app bad").exits(125).says(`^--app: bad:2: -n: "x" is not`)
}

// ExaWorks/psij-python#510 and open-mpi/ompi#9627
func TestLabelsAndFiles(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.run(`tutti --tag-output -n 2 sh -c 'printf ab; sleep .3; echo cd; printf end'`).succeeds().
		printsLines("[1,0]<stdout>: abcd", "[1,1]<stdout>: abcd", "[1,0]<stdout>: end", "[1,1]<stdout>: end")
	s.run(`tutti -l -n 1 sh -c 'printf a; sleep 2.5; echo b' : -n 1 sh -c 'sleep .3; echo c'`).succeeds().prints("[0] a\n[1] c\n[0] b\n")
	s.run("tutti --timestamp-output --label -n 1 echo a").succeeds().shows(`^\d{4}-\d\d-\d\dT[\d:.]{12} \S+ 0: a$`)
	for range 2 { // without the directory, and then with it
		s.run(`tutti --output-filename d/log -n 2 sh -c 'echo 1; sleep .2; echo 2' | wc -l; cat d/log/1/rank.{0,1}/std{out,err}`).succeeds().prints("4\n1\n2\n1\n2\n")
	}
	s.run(`tutti -outfile-pattern o/%r -errfile-pattern e -n 200 sh -c 'echo a; echo b >&2; sleep .5; echo c'; cat o/* e | sort | uniq -c | xargs`).
		succeeds().prints("200 a 200 b 200 c\n")
	s.run("tutti -outfile-pattern /dev/full -n 1 echo a").exits(125).mentions("no space left")
	s.run("tutti --output merge,file=f:nocopy -n 1 sh -c 'echo a >&2'; cat f.1.0.out").succeeds().prints("a\n")
}

func TestWhatToolsEmit(t *testing.T) {
	t.Parallel()
	s := planner(t, twoSockets)
	s.run("printf 'a slots=2\nb slots=2\n' >ompi; printf 'a:2\nb:2\n' >hydra; printf 'a\nb\n' >bare")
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
		plans(s.run(line+" app -parallel").succeeds(), "a a b b")
	}
	// Computing centres' guides
	plans(s.run("PBS_NODEFILE=bare tutti -n 4 --ppn 2 --depth 2 --cpu-bind depth --env OMP_NUM_THREADS=2 app").succeeds(), "a:0-1 a:4-5 b:0-1 b:4-5")
	plans(s.run("tutti --map-by ppr:2:socket:PE=2 app").succeeds(), ":0-1 :2-3 :4-5 :6-7")
	plans(s.run("I_MPI_PIN_DOMAIN=omp OMP_NUM_THREADS=2 tutti -n 2 app").succeeds(), ":0-1 :4-5")

	s = newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.run("for name in mpirun mpiexec mpiexec.hydra; do ln -s $(command -v tutti) $name; done")
	// PETSc
	s.run("./mpiexec -help all").succeeds().shows("--oversubscribe")
	s.run("./mpiexec -n 1 printenv | grep -c MPIR_CVAR_CH3; ./mpiexec.hydra -n 1 printenv | grep -c OMPI_COMM_WORLD_SIZE").prints("0\n0\n")
	// pytest-mpi and mpi4py.futures start modules
	s.write("tasks.py", "from mpi4py.futures import MPIPoolExecutor\nif __name__ == '__main__':\n    print(MPIPoolExecutor().submit(abs, -7).result())\n")
	s.with(quickInit...).run("./mpiexec -n 2 %s/bin/python -m mpi4py.futures tasks.py", testenv.Conda(t, "mpich5")).succeeds().prints("7\n")
}

func TestSSHSettingsFromOtherLaunchersVariables(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("fake", "#!/bin/sh\necho \"$1 $2\" >&2\n") // it connects to nothing
	for _, settings := range []string{
		"OMPI_MCA_plm_rsh_agent='./fake : rsh' OMPI_MCA_plm_rsh_args=-v", "PRTE_MCA_plm_ssh_agent=./fake PRTE_MCA_plm_ssh_args=-v",
		"HYDRA_LAUNCHER_EXEC=./fake HYDRA_LAUNCH_EXTRA_ARGS=-v", "I_MPI_HYDRA_BOOTSTRAP_EXEC=./fake I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS=-v",
	} {
		// PATH has no ssh, so a setting that was missed cannot reach out.
		s.run("%s PATH=%s tutti -host a.invalid true", settings, binDir).exits(125).mentions("cannot reach a.invalid: -v a.invalid")
	}
}

func TestCTest(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("CMakeLists.txt", `cmake_minimum_required(VERSION 3.16)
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
	source, err := filepath.Abs("programs/mpitest.c")
	must(t, err)
	s.run("%s -B build -DSOURCE=%s -DMPIEXEC_EXECUTABLE=$(command -v tutti) && cmake --build build && cd build && ctest -j2", testenv.Tool(t, "cmake"), source).
		exits(0).shows("100% tests passed, 0 tests failed out of 4")
}

// Build scripts, such as CP2K's, search the text for one name after another.
func TestVersionNamesOnlyTheMPIOnPath(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("ln -s $(command -v tutti) mpiexec")
	const names = `PATH=%s/bin ./mpiexec --version | grep -oE 'HYDRA|OpenRTE|Open MPI|Intel\(R\) MPI' | sort -u | xargs`
	for l, want := range map[library]string{
		openMPI416: "Open MPI OpenRTE", openMPI5: "Open MPI", mpich5: "HYDRA", intelMPI: "Intel(R) MPI",
	} {
		s.run(names, testenv.Conda(t, string(l))).succeeds().prints(want + "\n")
	}
	s.run(names, "/absent").prints("\n")
}

func TestAsMpirunTheDialectIsThatOfTheMPIOnPath(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("for name in mpiexec mpiexec.hydra; do ln -s $(command -v tutti) $name; done")
	for _, c := range []struct {
		onPath        library
		command, want string
	}{
		{openMPI416, "./mpiexec", "Open MPI 4"}, {openMPI5, "./mpiexec", "Open MPI 5"}, {mpich5, "./mpiexec", "Hydra"},
		{intelMPI, "./mpiexec -ppn 1", "Intel MPI"}, {intelMPI, "./mpiexec.hydra", "Intel MPI"},
		{openMPI416, "./mpiexec.hydra", "Hydra"}, {mpich5, "./mpiexec -x A=1", "Open MPI 5"},
		{mpich5, binDir + "/tutti", "Open MPI 5"},
	} {
		s.run("PATH=%s/bin %s --dry-run --topology pu:1 app", testenv.Conda(t, string(c.onPath)), c.command).
			succeeds().shows(c.want + ", (from|the default)")
	}
}

func TestOpenMPIsFilesAndQualifiers(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("tutti -n 1 --output-filename a:b:nojobid,nocopy echo hello; cat a:b/rank.0/stdout").
		succeeds().prints("hello\n")
	s.run("tutti --dialect openmpi4 -q -n 10 --output-filename w true; cd w/1; echo *0[09]").prints("rank.00 rank.09\n")
	s.run("tutti --dialect openmpi4 -n 1 --tag-output echo a").prints("[1,0]<stdout>:a\n")
	s.run("tutti -n 1 -wdir w/1/.. printenv PWD").prints(s.dir + "/w\n")
	s.write(".openmpi/mca-params.conf", "-x FOO=bar\r\n")
	s.run("tutti -n 1 printenv FOO").succeeds().prints("bar\n")

	s.write("mpi/share/openmpi/amca-param-sets/fast", "btl = self\n")
	s.run("chmod 755 .; OPAL_PREFIX=$PWD/mpi tutti --tune fast -n 1 printenv OMPI_MCA_btl").succeeds().prints("self\n")
	s.run("tutti --tune fast -n 1 true").exits(125).says("cannot read fast")
}

func TestHydrasRanksMayFillATasksCPUs(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 1).with("TUTTI_OVERSUBSCRIBE=0", "TUTTI_QUIET=1")
	s.run(`ln -s $(command -v tutti) mpiexec.hydra; printf -- '-n 1 -env GPU %s printenv GPU\n' 0 1 2 3 >four`)
	const job = "salloc -Q -N1 -n1 -c4 "
	s.run(job+"./mpiexec.hydra -configfile four").succeeds().printsLines("0", "1", "2", "3")
	s.run(job+"./mpiexec.hydra -n 5 true").exits(125).says("^5 ranks do not fit in 4 slots$", "--oversubscribe")
	s.run(job + "tutti --mca ras ^slurm --mca plm isolated -n 2 uname -n").succeeds().prints("head\nhead\n")
	s.run(job+"tutti --dialect openmpi --app four").exits(125).says("^4 ranks do not fit in 1 slot$", "--ntasks")
}

func TestPALSsRanksGetItsVariables(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	const show = "sh -c 'echo $PALS_RANKID $PALS_LOCAL_RANKID $PALS_LOCAL_SIZE $PMI_LOCAL_RANK $PMI_LOCAL_SIZE'"
	s.run("tutti -n 2 --ppn 2 "+show).succeeds().printsLines("0 0 2 0 2", "1 1 2 1 2")
	s.run("tutti -n 1 " + show).succeeds().prints("\n")
}
