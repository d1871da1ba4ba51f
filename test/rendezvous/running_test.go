package rendezvous

import (
	"fmt"
	"slices"
	"strings"
	"syscall"

	. "tutti/test/harness"
)

func ownVariablesAndDirectories(m meeting) {
	m.Run("mkdir -p {0,1}/below && ln -s /bin/echo 0/local && ln -s /bin/echo 1/local").Succeeds()
	run := func(words string) Result {
		m.T.Helper()
		var nodes []*Running
		for index, own := range []string{"FIRST=1 WHO=a", "WHO=b JOB_COMPLETION_INDEX=1"} {
			const script = "cd %d; %s TUTTI_NNODES=2 TUTTI_RENDEZVOUS=n1:%d exec tutti %s -ppn 1 %s"
			nodes = append(nodes, m.shellOf(index).Start(script, index, own, m.port, []string{"--node-rank 0", ""}[index], words))
		}
		return finish(nodes...).Succeeds()
	}

	const show = `sh -c 'echo $WHO:$FIRST:$ALL:$TUTTI_NNODES:$(pwd -P)'`
	run("-x ALL=x "+show).PrintsLines("a:1:x::"+m.Dir+"/0", "b::x::"+m.Dir+"/1")
	run("-wdir below "+show).PrintsLines("a:1:::"+m.Dir+"/0/below", "b::::"+m.Dir+"/1/below")
	run("-wdir "+m.Dir+"/0 "+show).PrintsLines("a:1:::"+m.Dir+"/0", "b::::"+m.Dir+"/0")
	run("./local found").Prints("found\nfound\n")

	// Open MPI asks for its children to start in the parent's directory, which here only the parent's node has.
	m.On("n1").Run("mkdir -p /run/private/below").Succeeds()
	words := "-host n1:1,n2:1 -n 1 " + BinDir + "/" + OpenMPI5.Build(m.T, "composed") + " spawn"
	for _, words := range []string{words, "-wdir below " + words} {
		first := m.shellOf(0).Start("cd /run/private; exec tutti %s %s", m.flags(0), words)
		second := m.shellOf(1).Start("cd 1; exec tutti %s %s", m.flags(1), words)
		finish(first, second).Succeeds().Shows("rank 0 has 1 child")
	}
}

// twoNodesOnOneMachine have one host name and one /dev/shm, and ranks with the same local numbers.
func twoNodesOnOneMachine(m meeting) {
	m.host = "localhost"
	for _, library := range []Library{OpenMPI4, OpenMPI5, MPICH5} {
		words := "--oversubscribe -ppn 2 " + library.Program(m.T) + " hello"
		finish(m.start(0, words), m.startOn(m.shellOf(0), 1, words)).Succeeds().PrintsLines(Hellos(4)...)
	}
}

func nodeZeroHasTheVerdict(m meeting) {
	finish(m.startAll(`--report r.json -ppn 1 sh -c '[ $TUTTI_RANK = 0 ] || { echo wrong >&2; exit 7; }'`)...).
		Exits(7).Mentions("^wrong$").Mentions("^tutti: rank 1 on n2 exited with status 7")
	m.Run(`grep -Eq '"status": ?7' r.json`).Succeeds()

	finish(m.startAll("-ppn 1 ./absent")...).Exits(127).Mentions("cannot find ./absent")
	finish(m.startAll("-host n9 true")...).Exits(125).Mentions("n9 is not in the rendezvous")
}

func stdinSparesAndDryRuns(m meeting) {
	const words = "--stdin all -ppn 1 cat"
	first := m.shellOf(0).Start("echo typed | tutti %s %s", m.flags(0), words)
	finish(first, m.start(1, words)).Succeeds().Prints("typed\ntyped\n")

	finish(m.startAll("-n 1 hostname")...).Succeeds().Prints("n1\n")
	finish(m.startAll("-host n2 -n 1 hostname")...).Succeeds().Prints("n2\n")
	finish(m.startAll("--dry-run --json -ppn 1 true")...).Succeeds().Shows(`"host": ?"n2"`)
	m.start(1, "--dry-run --topology 'core:2 pu:1' ./absent").Wait().Succeeds().Shows("4 ranks")

	doctor := func(index int) *Running { return m.shellOf(index).Start("tutti doctor %s", m.flags(index)) }
	first = doctor(0)
	m.awaitListener()
	finish(first, doctor(1)).Shows("started by the tutti that joined from there")
}

func aSignalOnAnyNodeEndsTheJob(m meeting) {
	m = m.of(3)
	// Node 2 has no rank, and so no agent.
	for index, verdict := range []string{
		"interrupted by SIGTERM", `tutti on n2 \(node 1\) got SIGTERM`, `tutti on n3 \(node 2\) got SIGTERM`,
	} {
		nodes := m.startAll("--max-restarts 1 -n 2 " + sleepers)
		awaitSleepers(nodes[0], 0, 2)
		if index == 1 {
			m.shellOf(1).AwaitAnswer(fmt.Sprint("pid:", nodes[0].Cmd.Process.Pid), "ranks 0-1: started")
		}
		nodes[index].Signal(syscall.SIGTERM)
		finish(nodes...).Exits(143).Mentions("^tutti: " + verdict).Shows("^0 was told$").Shows("^1 was told$")
	}
}

func eachNodeKilled(m meeting) {
	m = m.of(3)
	nodes := m.startAll(sleepers)
	awaitSleepers(nodes[0], 0, 3)
	kill(nodes[1])
	finish(nodes[0], nodes[2]).Exits(125).Mentions("^tutti: lost n2: ")

	nodes = m.startAll(sleepers)
	Must(m.T, syscall.Kill(awaitSleepers(nodes[0], 0, 3)["2"], syscall.SIGKILL))
	finish(nodes...).Exits(125).Mentions("^tutti: lost n3: tutti's agent was killed by SIGKILL")

	nodes = m.startAll(sleepers)
	awaitSleepers(nodes[0], 0, 3)
	kill(nodes[0])
	for _, other := range nodes[1:] {
		other.Wait().Exits(125).Says(`^lost node 0 \(n1:\d+\): `)
	}
}

// aPartition cuts only the line of a node that has no agent. Nothing else could tell that node.
func aPartition(m meeting) {
	const words = "-host n1 " + sleepers
	nodes := []*Running{m.start(0, words), m.startOn(m.shellOf(1).With("TUTTI_NODE_TIMEOUT=1"), 1, words)}
	awaitSleepers(nodes[0], 0, 1)
	m.On("n2").Run("nft add rule inet cut in tcp sport %d drop", m.port).Succeeds()

	nodes[1].Wait().Exits(125).Says(`^lost node 0 \(n1:\d+\): connection timed out`)
	m.Write("go", "")
	nodes[0].Wait().Succeeds()
}

// inPod runs a node's tutti as the first process of a namespace, whose end is that of all others there.
func (m meeting) inPod(index int, words string) (pod *Running, tutti func() int) {
	s := m.shellOf(index)
	s.Prefix = slices.Insert(s.Prefix, slices.Index(s.Prefix, "setpriv"), "unshare", "--pid", "--fork", "--mount-proc")
	pod = m.startOn(s, index, words)
	return pod, func() int { return ChildNamed(m.T, pod.Cmd.Process.Pid, "tutti") }
}

func asPidOne(m meeting) {
	first, _ := m.inPod(0, sleepers)
	second, tutti := m.inPod(1, sleepers)
	awaitSleepers(first, 0, 2)
	Must(m.T, syscall.Kill(tutti(), syscall.SIGTERM))
	finish(first, second).Exits(143).Mentions("node 1.* got SIGTERM").Shows("^1 was told$")
}

func aNodeComesBack(m meeting) {
	const words = "--max-restarts 2 " + sleepers
	nodes := m.startAll(words)
	awaitSleepers(nodes[0], 0, 2)
	kill(nodes[1])
	Await(m.T, "the notice", func() bool {
		return strings.Contains(nodes[0].Stderr.String(), "waits up to 10m0s for node 1 to come back")
	})

	// It comes back on another machine, and later loses only its agent.
	nodes[1] = m.startOn(m.AsTesterOn("head"), 1, words)
	Must(m.T, syscall.Kill(awaitSleepers(nodes[0], 1, 2)["1"], syscall.SIGKILL))
	awaitSleepers(nodes[0], 2, 2)
	m.Write("go", "")
	finish(nodes...).Exits(0).Mentions("lost n2: .*; restart 1 of 2").Shows("^1 ends on head$")
}

func aSpareTakesOver(m meeting) {
	m = m.of(3)
	nodes := m.startAll("--max-restarts 1 -n 2 " + sleepers)
	awaitSleepers(nodes[0], 0, 2)
	kill(nodes[1])
	awaitSleepers(nodes[0], 1, 2)
	m.Write("go", "")
	finish(nodes[0], nodes[2]).Exits(0).Shows("^1 ends on n3$")
}

func pools(m meeting) {
	start := func(words string) (nodes []*Running) {
		for index := range m.nodes {
			const script = "WHO=%d SET=own TUTTI_NNODES=2 exec tutti pool --node-rank %[1]d --rendezvous n1:%d %s"
			nodes = append(nodes, m.shellOf(index).Start(script, index, m.port, words))
		}
		return nodes
	}

	m.Write("script", `SET=script tutti -n 2 -ppn 1 sh -c 'echo $WHO $SET $(hostname)'; exit 3`)
	finish(start("sh script")...).Exits(3).PrintsLines("0 script n1", "1 script n2")

	m.Write("jobs", "-n 2 -ppn 1 "+MPICH5.Program(m.T)+" hello\n-host n2 -n 1 printenv WHO\n")
	finish(start("--jobs jobs")...).Exits(0).Shows("rank 1 of 2 sum 3$").Shows(`\b1$`)

	nodes := start("tutti -n 2 " + sleepers)
	awaitSleepers(nodes[0], 0, 2)
	nodes[1].Signal(syscall.SIGTERM)
	finish(nodes...).Exits(143).Mentions(`tutti on n2 \(node 1\) got SIGTERM`).Shows("^1 was told$")
}
