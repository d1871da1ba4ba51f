package rendezvous

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"strings"
	"syscall"

	. "tutti/test/harness"
)

func anyOrder(m meeting) {
	m = m.of(3)
	for library, order := range map[Library][]int{OpenMPI5: {2, 1, 0}, MPICH5: {0, 2, 1}} {
		nodes := make([]*Running, m.nodes)
		for _, index := range order {
			// The chain has an agent dial another.
			nodes[index] = m.start(index, "--fan-out 1 -ppn 1 "+library.Program(m.T)+" hello")
			if index == 0 && order[0] == 0 {
				m.awaitListener()
			}
		}
		finish(nodes...).Succeeds().PrintsLines(Hellos(3)...)
	}
}

func aLateName(m meeting) {
	m.host = "late"
	m.start(1, "--join-timeout 0.3 true").Wait().Exits(125).
		Says(`^node 0 was not reached at late:\d+ within 300ms \(--join-timeout\)`, "see that tutti has started there")

	nodes := []*Running{nil, m.start(1, "-q -ppn 1 hostname")}
	nodes[0] = m.start(0, "-q -ppn 1 hostname")
	m.awaitListener()
	m.On("head").Run("echo 10.77.0.1 late >>/etc/hosts").Succeeds()
	finish(nodes...).Succeeds().PrintsLines("n1", "n2")
}

func aMissingIndex(m meeting) {
	m = m.of(5)
	first, second := m.start(0, "--report r.json true"), m.start(1, "true")
	m.awaitAdmission("n2")

	// The limit of the node that comes last ends the wait of all. On a busy machine it may pass before that has called.
	var last Result
	Await(m.T, "the last node to be admitted", func() bool {
		last = m.start(2, "--join-timeout 1 true").Wait()
		return !strings.Contains(last.Stderr, "was not reached")
	})
	for _, node := range []Result{first.Wait(), second.Wait(), last} {
		node.Exits(125).Says(`^nodes 3-4 of 5 did not join within 1s \(--join-timeout\)$`, "can reach n1:")
	}
	m.Run("grep -q 'did not join' r.json").Succeeds()

	m.start(0, "--join-timeout 0.1 true").Wait().Exits(125).Says(`^nodes 1-4 of 5 did not join`, "")
}

// nodeZeroCannotBegin has faults that only node 0 can see, and that it finds before it listens.
func nodeZeroCannotBegin(m meeting) {
	first := m.start(0, "-q --report absent/r.json true")
	Await(m.T, "the cause, before the other node has come", func() bool {
		return strings.Contains(first.Stderr.String(), "--report: cannot write")
	})
	finish(first, m.start(1, "true")).Exits(125).Mentions("waiting for node 1 to start, only to be dismissed")

	pool := func(words string) Result {
		const script = "exec tutti pool %s %s"
		return finish(m.shellOf(0).Start(script, m.flags(0), words), m.shellOf(1).Start(script, m.flags(1), words))
	}
	pool("--jobs absent").Exits(125).Mentions("^tutti: --jobs: cannot read")
	pool("./absent").Exits(127).Mentions("^tutti: cannot find ./absent")
}

// otherBuild writes a tutti that differs only in its build's ID.
func (m meeting) otherBuild() string {
	program, err := os.ReadFile(BinDir + "/tutti")
	Must(m.T, err)
	parsed, err := elf.NewFile(bytes.NewReader(program))
	Must(m.T, err)

	const noteHeader = 16
	program[parsed.Section(".note.go.buildid").Offset+noteHeader] ^= 1
	m.Write("other/tutti", string(program))
	return m.Dir + "/other"
}

func refusalsHarmNothing(m meeting) {
	m = m.of(3)
	nodes := []*Running{m.start(0, sleepers), m.start(1, sleepers)}
	m.awaitAdmission("n2")

	outside := m.AsTesterOn("head")
	refused := func(s *Shell, as meeting, index int, words, cause string) {
		m.T.Helper()
		as.startOn(s, index, words).Wait().Exits(125).Prints("").Says(cause, "")
	}
	refused(outside, m, 1, sleepers, "^node 1 of this job is already there, on n2$")
	refused(outside, m, 0, sleepers, "^node 0 of this job is already there, on n1$")
	refused(m.shellOf(0), m, 0, sleepers, `^--rendezvous: port \d+ is in use on n1$`)
	refused(outside, m.of(4), 2, sleepers, `^node 0 \(n1\) has --nnodes 3, and this node has 4$`)
	refused(outside, m, 2, sleepers+" more", "runs another command")
	refused(outside, m, 2, "--tag-output "+sleepers, "runs another command")
	refused(outside.With("PATH="+m.otherBuild()+":"+m.Env.Get("PATH")), m, 2, sleepers, "has another build of tutti")

	m.Run("umask 077; echo not the secret of this job >wrong").Succeeds()
	refused(outside, m, 2, "--secret-file wrong "+sleepers, "does not have this node's secret")

	nodes = append(nodes, m.start(2, sleepers))
	awaitSleepers(nodes[0], 0, 3)
	refused(outside, m, 2, sleepers, "^node 2 of this job is already there, on n3$")
	m.Write("go", "")
	finish(nodes...).Succeeds().Shows("^2 ends on n3$")
}

func restartsBeforeTheStart(m meeting) {
	m = m.of(3)
	const words = "-ppn 1 hostname"
	first, second := m.start(0, words), m.start(1, words)
	m.awaitAdmission("n2")
	second.Interrupt().Exits(143).Says("interrupted by SIGTERM")
	second = m.start(1, words)
	m.awaitAdmission("n2")
	kill(second)

	second = m.startOn(m.AsTesterOn("head"), 1, "-q "+words)
	m.awaitAdmission("head")
	kill(first)
	finish(m.start(0, words), second, m.start(2, words)).Succeeds().PrintsLines("n1", "head", "n3")
}

func homesThatAreNotShared(m meeting) {
	inHome := func(index int, home string) *Running {
		return m.startOn(m.shellOf(index).With("XDG_CONFIG_HOME="+m.Dir+"/"+home), index, "-ppn 1 hostname")
	}
	first := inHome(0, "one")
	inHome(1, "two").Wait().Exits(125).
		Says("does not have this node's secret", "if the nodes share no home, copy .*/two/tutti/secret from node 0")

	m.Run("stat -c %a one/tutti one/tutti/secret; ls -A one/tutti").Prints("700\n600\nsecret\n")
	m.Run(`printf '\357\273\277%s\r\n' $(<one/tutti/secret) >two/tutti/secret`).Succeeds()
	finish(first, inHome(1, "two")).Succeeds().PrintsLines("n1", "n2")
}

func aMountedSecret(m meeting) {
	const secret = "c2VjcmV0IG9mIHRoZSB0ZXN0IG9ubHk="
	m.On("head").Run(`mkdir -p volume/..2026 && cd volume && echo %s >..2026/secret && chown 0:65534 ..2026/secret &&
		chmod 440 ..2026/secret && ln -s ..2026 ..data && ln -s ..data/secret secret`, secret).Succeeds()

	// Each rank searches itself and every tutti above it. The file shows that the search can succeed.
	m.Write("search", `#!/bin/bash
files=(volume/secret /proc/$$/{cmdline,environ})
for ((pid = PPID; $(grep -cx tutti /proc/$pid/comm); pid = $(awk '/^PPid/ { print $2 }' /proc/$pid/status))); do
	files+=(/proc/$pid/{cmdline,environ})
done
echo $TUTTI_RANK searched ${#files[@]}: $(grep -alFf volume/secret "${files[@]}")`)
	finish(m.startAll("--secret-file volume/secret -ppn 1 ./search")...).Succeeds().
		PrintsLines("0 searched 7: volume/secret", "1 searched 9: volume/secret")
}

func strangersHarmNothing(m meeting) {
	first := m.start(0, "-ppn 1 hostname")
	m.awaitListener()

	stranger := m.On("n3")
	stranger.Run(`exec 3<>/dev/tcp/n1/%d; printf 'GET / HTTP/1.0\r\n\r\n' >&3; cat <&3 2>/dev/null | tr -cd '[:print:]'`, m.port).
		Prints("")
	stranger.Run("openssl s_client -connect n1:%d </dev/null 2>&1", m.port).Shows("no peer certificate available")

	const hold = `for ((i = 0; i < 300; i++)); do exec {fd}<>/dev/tcp/n1/%d; done; echo held; read || true`
	holder := stranger.Start(hold, m.port)
	holder.AwaitOutput("held", 1)
	finish(first, m.start(1, "-ppn 1 hostname")).Succeeds().PrintsLines("n1", "n2")
	holder.Finish()
}

func underSrun(m meeting) {
	const task = "#!/bin/sh\nexec tutti --nnodes 2 --node-rank $SLURM_NODEID --rendezvous n1:%d \"$@\"\n"
	m.Write("task", fmt.Sprintf(task, m.port))
	const srun = "srun -Q -J tasks --mpi=pmi2 -w n1,n2 -n 2 ./task "
	for _, library := range []Library{OpenMPI4, MPICH5} {
		m.Run(srun+"-ppn 2 %s hello", library.Program(m.T)).Succeeds().PrintsLines(Hellos(4)...)
	}

	// Slurm signals every task, and perhaps all that they have started.
	step := m.Start(srun+"-ppn 1 %s 15", MPICH5.Build(m.T, "composed"))
	step.AwaitOutput("awaits signal 15", 2)
	m.Run("scancel -s TERM $(squeue -h -n tasks -t running -o %i).0").Succeeds()
	step.Wait().Exits(143).Shows("^rank 0 got signal 15 1 times$").Shows("^rank 1 got signal 15 1 times$")

	// Two batch jobs with one script have one command and one port.
	inJob := func(index, id int) *Running {
		return m.startOn(m.shellOf(index).With(fmt.Sprint("PBS_JOBID=", id), "PBS_NODEFILE=/none"), index, sleepers)
	}
	first := inJob(0, 7)
	inJob(1, 8).Wait().Exits(125).Says("in another batch job: its PBS_JOBID is 7, and this node's is 8", "")
	second := inJob(1, 7)
	awaitSleepers(first, 0, 2)
	first.Signal(syscall.SIGTERM)
	finish(first, second).Exits(143)
}
