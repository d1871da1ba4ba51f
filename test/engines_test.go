//go:build runtimes

package test

import (
	"crypto/rand"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tutti/test/testenv"
)

const (
	onTheHost = "--rm --network=host --ipc=host --pid=host"
	podmanRun = "podman run " + onTheHost + " --userns=keep-id"
	dockerRun = "docker run " + onTheHost + " --user 4242:65534"
)

// engines is an ordinary user's shell on n1 of two nodes, which have an image for Charliecloud, Podman and Docker.
type engines struct {
	*shell
	// folders are those of this machine that fill the image.
	folders []string
}

// withEngines puts a library's build of programs/exchange.c in the image, as /app.
func withEngines(t *testing.T, l library) engines {
	testenv.Tool(t, "podman")
	testenv.Tool(t, "ch-run")
	docker := testenv.Unpacked(t, "docker")
	script, err := filepath.Abs("engines")
	must(t, err)

	user := asUser(t, 2).withImage()
	user = user.with("PATH="+docker+"/usr/bin:"+docker+"/usr/sbin:"+user.env.Get("PATH"),
		"XDG_RUNTIME_DIR=/run/tester", "CONTAINERS_STORAGE_CONF=/run/storage.conf")
	folders := strings.Split(user.env.Get("APPTAINER_BIND"), ",")
	e := engines{user, slices.DeleteFunc(folders, func(path string) bool { return path == binDir })}
	user.run("cp %s/%s image/app", binDir, l.build(t, "exchange")).succeeds()
	user.run(`for path in %s; do
		if [ -d $path ]; then mkdir -p image$path; else cp $path image$path; fi
	done; mkdir -p image/home`, strings.Join(e.folders, " ")).succeeds()

	for _, node := range []string{"n1", "n2"} {
		root := user.on(node)
		root.run("%s prepare", script).succeeds()
		daemon := root.start("exec %s dockerd tutti-%s", script, rand.Text())
		daemon.awaitOutput("API listen", 1)

		there := user.asTesterOn(node)
		there.run("tar -C image -c . | podman import -q - image && tar -C image -c . | docker import - image").exits(0)
		t.Cleanup(func() {
			there.run("podman ps -aq; docker ps -aq").succeeds().prints("")
			there.run("podman system migrate; rm -rf /dev/shm/libpod_* /run/tmp/*-4242").succeeds() // its lasting parts
			daemon.press("\n")
			daemon.wait().exits(0)
		})
	}
	e.shell = user.asTesterOn("n1")
	return e
}

// image gives the flags that bind the folders, and then the image.
func (e engines) image(flag string) string {
	var words []string
	for _, folder := range e.folders {
		words = append(words, flag, folder+":"+folder)
	}
	return strings.Join(words, " ") + " image"
}

func TestRanksInOtherRuntimesContainersAreOneJob(t *testing.T) {
	forLibraries(t, allLibraries, func(t *testing.T, l library) {
		e := withEngines(t, l)
		e.write("hidden", "#!/bin/sh\nexec "+podmanRun+" --env-host "+e.image("-v")+" \"$@\"\n")
		e.write("hidden-charliecloud", "#!/bin/sh\nrun=ch-run\n$run "+e.image("-b")+" -- \"$@\"\n")
		e.write("hidden-docker", "#!/bin/bash\n"+dockerRun+" --env-file <(env) "+e.image("-v")+" \"$@\"\n")

		for _, runtime := range []string{
			"ch-run " + e.image("-b") + " --",
			"ch-run --join " + e.image("-b") + " --",
			podmanRun + " " + e.image("-v"),
			dockerRun + " " + e.image("-v"),
			dockerRun + " --cap-add SYS_PTRACE " + e.image("-v"),
			"./hidden",
			"./hidden-docker",
			"./hidden-charliecloud",
		} {
			ranks := eachRank(3, "rank %d of 3")
			e.run("tutti -n 3 %s /app", runtime).succeeds().printsLines(ranks...)
			if l != mpich4 { // over TCP it hangs in MPI_Finalize, also on the host and under its own launcher
				e.run("tutti -host n1:2,n2:1 %s /app", runtime).succeeds().printsLines(ranks...)
			}
		}
	})
}

func TestAnEnginesContainerIsBoundAndEndsWithItsJob(t *testing.T) {
	t.Parallel()
	e := withEngines(t, openMPI4)
	e.write("mine", "SECOND=mine\n")

	for _, run := range []string{podmanRun, dockerRun} {
		rank := run + " " + e.image("-v")
		e.run("tutti -n 2 %s %s", rank, showCPUs).succeeds().printsLines("0 0", "1 1")
		e.run("FIRST=1 OTHER=1 tutti -n 1 -x FIRST -x SECOND=2 %s --env-file mine %s sh -c 'echo $FIRST $SECOND $OTHER'",
			run, e.image("-v")).succeeds().prints("1 mine\n")
		e.run(`tutti -n 2 %s sh -c '[ $TUTTI_RANK = 1 ] && exit 7; exec sleep 9999'`, rank).exits(7)

		job := e.start(`exec tutti --grace 1 -n 2 %s sh -c 'trap "" TERM; echo deaf; exec sleep 9999'`, rank)
		job.awaitOutput("deaf", 2)
		job.interrupt().exits(143)
		e.run("podman ps -aq; docker ps -aq").succeeds().prints("")

		job = e.start(`exec tutti -n 2 %s sh -c 'echo up; exec sleep 9999'`, rank)
		job.awaitOutput("up", 2)
		runtime, _, _ := strings.Cut(run, " ")
		must(t, syscall.Kill(parentOf(t, childNamed(t, job.cmd.Process.Pid, runtime)), syscall.SIGKILL))
		job.wait().exits(125).mentions("agent was killed")
		e.run("podman ps -aq; docker ps -aq").succeeds().prints("")
	}
}

func TestAClosedContainerIsToldItsFlags(t *testing.T) {
	t.Parallel()
	e := withEngines(t, openMPI4)

	for _, run := range []string{"podman run", "docker run"} {
		rank := run + " --rm --network=none " + e.image("-v") + " /app"
		r := e.run("tutti -n 2 " + rank).prints("").mentions("^tutti: warning: .* add --network=host --ipc=host --pid=host --user")
		r.check(r.status != 0, "a failure")
		e.run("tutti -n 1 " + rank).exits(0).prints("rank 0 of 1\n")

		// A lone rank still gets the user's variables, and its container still ends with the job.
		job := e.start(`exec tutti --grace 1 -n 1 -x MINE=kept %s --rm --network=none %s sh -c '%s'`,
			run, e.image("-v"), `trap "" TERM; echo up $MINE; exec sleep 9999`)
		job.awaitOutput("up", 1)
		job.interrupt().prints("up kept\n")
		e.run("podman ps -aq; docker ps -aq").succeeds().prints("")
	}
	e.run("tutti --dry-run -n 2 %s image app", podmanRun).succeeds().shows("^  podman's flags=.*--env-file")
}

func TestADaemonsContainerLeavesNoSharedMemory(t *testing.T) {
	t.Parallel()
	e := withEngines(t, intelMPI)

	job := e.start(`exec tutti --grace 1 -n 2 %s %s sh -c '[ $TUTTI_RANK = 0 ] && exec /app; exec sleep 9999'`,
		dockerRun, e.image("-v"))
	const noted = `grep -qw "$(stat -c %i /dev/shm/Intel_MPI_*)" /dev/shm/tutti-*/segments.seen`
	await(t, "a look at its segment", func() bool { return e.run("ls /dev/shm/Intel_MPI_* && "+noted).status == 0 })
	job.interrupt().exits(143)
	e.run("ls /dev/shm | grep Intel").prints("")
}

func TestCharliecloudJoinsOnlyOneProgramsRanks(t *testing.T) {
	t.Parallel()
	e := withEngines(t, openMPI4)
	e.run("cp -a image other && echo A >image/name && echo B >other/name").succeeds()

	// Nobody can join a rank that has ended, so each waits for its neighbour.
	e.write("name", `#!/bin/sh
cd /home; touch $ROUND.$TUTTI_RANK
until [ -e $ROUND.$((TUTTI_RANK ^ 1)) ]; do sleep .02; done; cat /name
`)
	first := "ch-run --join -b $PWD:/home " + e.image("-b") + " -- /home/name"
	second := strings.Replace(first, " image ", " other ", 1)

	// Charliecloud would name its group after the step, which all jobs of a pool share.
	for round, wrapper := range []string{"", "env "} {
		e.run("ROUND=%d tutti -x SLURM_STEP_ID=7 -n 2 %s : -n 2 %s", round, wrapper+first, wrapper+second).succeeds().
			printsLines("A", "A", "B", "B")
	}
	e.run("ROUND=last tutti -ppn 2 -n 2 %s", first).succeeds().printsLines("A", "A")
}

func TestAnEngineBehindAWrapperGetsTheJobsVariables(t *testing.T) {
	t.Parallel()
	e := withEngines(t, mpich5)
	e.write("mine", "UCX_TLS=tcp\n")
	program := e.dir + "/image/app"

	for _, run := range []string{podmanRun, dockerRun} {
		e.run("tutti -n 2 --wrap all '%s -v %s:%[2]s %s' %[2]s", run, program, e.image("-v")).succeeds().
			printsLines(eachRank(2, "rank %d of 2")...)
		e.run("tutti -n 2 env %s --env-file mine %s printenv UCX_TLS", run, e.image("-v")).succeeds().prints("tcp\ntcp\n")
	}

	// A container that is closed to its host is no rank.
	const show = `sh -c 'echo ${PMI_RANK-alone} $MPIR_CVAR_CH4_CMA_ENABLE'`
	e.run("tutti -n 2 env docker run --rm --network=none %s %s", e.image("-v"), show).succeeds().
		prints("alone 0\nalone 0\n")
}
