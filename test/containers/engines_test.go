//go:build runtimes

package containers

import (
	"crypto/rand"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

const (
	onTheHost = "--rm --network=host --ipc=host --pid=host"
	podmanRun = "podman run " + onTheHost + " --userns=keep-id"
	dockerRun = "docker run " + onTheHost + " --user 4242:65534"
)

// engines is an ordinary user's shell on n1 of two nodes, which have an image for Charliecloud, Podman and Docker.
type engines struct {
	*Shell
	// folders are those of this machine that fill the image.
	folders []string
}

// withEngines puts a library's build of programs/exchange.c in the image, as /app.
func withEngines(t *testing.T, l Library) engines {
	testenv.Tool(t, "podman")
	testenv.Tool(t, "ch-run")
	docker := testenv.Unpacked(t, "docker")
	script, err := filepath.Abs("../engines")
	Must(t, err)

	user := AsUser(t, 2).WithImage()
	user = user.With("PATH="+docker+"/usr/bin:"+docker+"/usr/sbin:"+user.Env.Get("PATH"),
		"XDG_RUNTIME_DIR=/run/tester", "CONTAINERS_STORAGE_CONF=/run/storage.conf")
	folders := strings.Split(user.Env.Get("APPTAINER_BIND"), ",")
	e := engines{user, slices.DeleteFunc(folders, func(path string) bool { return path == BinDir })}
	user.Run("cp %s/%s image/app", BinDir, l.Build(t, "exchange")).Succeeds()
	user.Run(`for path in %s; do
		if [ -d $path ]; then mkdir -p image$path; else cp $path image$path; fi
	done; mkdir -p image/home`, strings.Join(e.folders, " ")).Succeeds()

	for _, node := range []string{"n1", "n2"} {
		root := user.On(node)
		root.Run("%s prepare", script).Succeeds()
		daemon := root.Start("exec %s dockerd tutti-%s", script, rand.Text())
		daemon.AwaitOutput("API listen", 1)

		there := user.AsTesterOn(node)
		there.Run("tar -C image -c . | podman import -q - image && tar -C image -c . | docker import - image").Exits(0)
		t.Cleanup(func() {
			there.Run("podman ps -aq; docker ps -aq").Succeeds().Prints("")
			there.Run("podman system migrate; rm -rf /dev/shm/libpod_* /run/tmp/*-4242").Succeeds() // its lasting parts
			daemon.Press("\n")
			daemon.Wait().Exits(0)
		})
	}
	e.Shell = user.AsTesterOn("n1")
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
	ForLibraries(t, AllLibraries, func(t *testing.T, l Library) {
		e := withEngines(t, l)
		e.Write("hidden", "#!/bin/sh\nexec "+podmanRun+" --env-host "+e.image("-v")+" \"$@\"\n")
		e.Write("hidden-charliecloud", "#!/bin/sh\nrun=ch-run\n$run "+e.image("-b")+" -- \"$@\"\n")
		e.Write("hidden-docker", "#!/bin/bash\n"+dockerRun+" --env-file <(env) "+e.image("-v")+" \"$@\"\n")
		e.Run(`for name in hidden*; do
			sed -E "s#^exec podman#exec /usr/bin/podman#; s#=ch-run#=/usr/bin/ch-run#; s#^docker#$(command -v docker)#" \
				$name >$name-by-path; ! cmp -s $name $name-by-path && chmod +x $name-by-path || exit
		done`).Succeeds()

		for _, wrapper := range []string{"hidden", "hidden-docker", "hidden-charliecloud"} {
			e.Run("tutti -n 3 ./%s-by-path /app", wrapper).Succeeds().PrintsLines(EachRank(3, "rank %d of 3")...)
		}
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
			ranks := EachRank(3, "rank %d of 3")
			e.Run("tutti -n 3 %s /app", runtime).Succeeds().PrintsLines(ranks...)
			e.Run("tutti -host n1:2,n2:1 %s /app", runtime).Succeeds().PrintsLines(ranks...)
		}
	})
}

func TestAnEnginesContainerIsBoundAndEndsWithItsJob(t *testing.T) {
	t.Parallel()
	e := withEngines(t, OpenMPI4)
	e.Write("mine", "SECOND=mine\n")

	for _, run := range []string{podmanRun, dockerRun} {
		rank := run + " " + e.image("-v")
		e.Run("tutti -n 2 %s %s", rank, ShowCPUs).Succeeds().PrintsLines("0 0", "1 1")
		e.Run("FIRST=1 OTHER=1 tutti -n 1 -x FIRST -x SECOND=2 %s --env-file mine %s sh -c 'echo $FIRST $SECOND $OTHER'",
			run, e.image("-v")).Succeeds().Prints("1 mine\n")
		e.Run(`tutti -n 2 %s sh -c '[ $TUTTI_RANK = 1 ] && exit 7; exec sleep 9999'`, rank).Exits(7)

		job := e.Start(`exec tutti --grace 1 -n 2 %s sh -c 'trap "" TERM; echo deaf; exec sleep 9999'`, rank)
		job.AwaitOutput("deaf", 2)
		job.Interrupt().Exits(143)
		e.Run("podman ps -aq; docker ps -aq").Succeeds().Prints("")

		job = e.Start(`exec tutti -n 2 %s sh -c 'echo up; exec sleep 9999'`, rank)
		job.AwaitOutput("up", 2)
		runtime, _, _ := strings.Cut(run, " ")
		Must(t, syscall.Kill(ParentOf(t, ChildNamed(t, job.Cmd.Process.Pid, runtime)), syscall.SIGKILL))
		job.Wait().Exits(125).Mentions("agent was killed")
		e.Run("podman ps -aq; docker ps -aq").Succeeds().Prints("")
	}
}

func TestAClosedContainerIsToldItsFlags(t *testing.T) {
	t.Parallel()
	e := withEngines(t, OpenMPI4)

	for _, run := range []string{"podman run", "docker run"} {
		rank := run + " --rm --network=none " + e.image("-v") + " /app"
		r := e.Run("tutti -n 2 " + rank).Prints("").Mentions("^tutti: warning: .* add --network=host --ipc=host --pid=host --user")
		r.Check(r.Status != 0, "a failure")
		e.Run("tutti -n 1 " + rank).Exits(0).Prints("rank 0 of 1\n")

		// A lone rank still gets the user's variables, and its container still ends with the job.
		job := e.Start(`exec tutti --grace 1 -n 1 -x MINE=kept %s --rm --network=none %s sh -c '%s'`,
			run, e.image("-v"), `trap "" TERM; echo up $MINE; exec sleep 9999`)
		job.AwaitOutput("up", 1)
		job.Interrupt().Prints("up kept\n")
		e.Run("podman ps -aq; docker ps -aq").Succeeds().Prints("")
	}
	e.Run("tutti --dry-run -n 2 %s image app", podmanRun).Succeeds().Shows("^  podman's flags=.*--env-file")
}

func TestADaemonsContainerLeavesNoSharedMemory(t *testing.T) {
	t.Parallel()
	e := withEngines(t, IntelMPI)

	job := e.Start(`exec tutti --grace 1 -n 2 %s %s sh -c '[ $TUTTI_RANK = 0 ] && exec /app; exec sleep 9999'`,
		dockerRun, e.image("-v"))
	const noted = `grep -qw "$(stat -c %i /dev/shm/Intel_MPI_*)" /dev/shm/tutti-*/segments.seen`
	Await(t, "a look at its segment", func() bool { return e.Run("ls /dev/shm/Intel_MPI_* && "+noted).Status == 0 })
	job.Interrupt().Exits(143)
	e.Run("ls /dev/shm | grep Intel").Prints("")
}

func TestCharliecloudJoinsOnlyOneProgramsRanks(t *testing.T) {
	t.Parallel()
	e := withEngines(t, OpenMPI4)
	e.Run("cp -a image other && echo A >image/name && echo B >other/name").Succeeds()

	// Nobody can join a rank that has ended, so each waits for its neighbour.
	e.Write("name", `#!/bin/sh
cd /home; touch $ROUND.$TUTTI_RANK
until [ -e $ROUND.$((TUTTI_RANK ^ 1)) ]; do sleep .02; done; cat /name
`)
	first := "ch-run --join -b $PWD:/home " + e.image("-b") + " -- /home/name"
	second := strings.Replace(first, " image ", " other ", 1)

	// Charliecloud would name its group after the step, which all jobs of a pool share.
	for round, wrapper := range []string{"", "env "} {
		e.Run("ROUND=%d tutti -x SLURM_STEP_ID=7 -n 2 %s : -n 2 %s", round, wrapper+first, wrapper+second).Succeeds().
			PrintsLines("A", "A", "B", "B")
	}
	e.Run("ROUND=last tutti -ppn 2 -n 2 %s", first).Succeeds().PrintsLines("A", "A")
}

func TestAnEngineBehindAWrapperGetsTheJobsVariables(t *testing.T) {
	t.Parallel()
	e := withEngines(t, MPICH5)
	e.Write("mine", "UCX_TLS=tcp\n")
	program := e.Dir + "/image/app"

	for _, run := range []string{podmanRun, dockerRun} {
		e.Run("tutti -n 2 --wrap all '%s -v %s:%[2]s %s' %[2]s", run, program, e.image("-v")).Succeeds().
			PrintsLines(EachRank(2, "rank %d of 2")...)
		e.Run("tutti -n 2 env %s --env-file mine %s printenv UCX_TLS", run, e.image("-v")).Succeeds().Prints("tcp\ntcp\n")
	}

	// A container that is closed to its host is no rank.
	const show = `sh -c 'echo ${PMI_RANK-alone} $MPIR_CVAR_CH4_CMA_ENABLE'`
	e.Run("tutti -n 2 env docker run --rm --network=none %s %s", e.image("-v"), show).Succeeds().
		Prints("alone 0\nalone 0\n")
}
