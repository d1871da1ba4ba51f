// Package rendezvous tests the jobs for which tutti is started once on each node.
package rendezvous

import (
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"

	. "tutti/test/harness"
)

func TestMain(m *testing.M) { Main(m) }

// TestWithoutSSH runs every case as an ordinary user, on nodes whose sshd cannot be reached.
func TestWithoutSSH(t *testing.T) {
	s := AsUser(t, 3).With(QuickInit...)
	for _, node := range s.Cluster.Nodes {
		s.Drop(node, "tcp dport 22")
	}

	for name, test := range map[string]func(meeting){
		"a late name":                   aLateName,
		"any order":                     anyOrder,
		"a missing index":               aMissingIndex,
		"refusals":                      refusalsHarmNothing,
		"restarts before the start":     restartsBeforeTheStart,
		"homes that are not shared":     homesThatAreNotShared,
		"a mounted secret":              aMountedSecret,
		"strangers":                     strangersHarmNothing,
		"own variables and directories": ownVariablesAndDirectories,
		"node 0 has the verdict":        nodeZeroHasTheVerdict,
		"stdin, spares and dry runs":    stdinSparesAndDryRuns,
		"signals":                       aSignalOnAnyNodeEndsTheJob,
		"kills":                         eachNodeKilled,
		"a partition":                   aPartition,
		"pid 1":                         asPidOne,
		"a node comes back":             aNodeComesBack,
		"two nodes on one machine":      twoNodesOnOneMachine,
		"node 0 cannot begin":           nodeZeroCannotBegin,
		"a spare":                       aSpareTakesOver,
		"pools":                         pools,
		"under srun":                    underSrun,
		"dealt indexes":                 indexesAreDealt,
		"tutti's own dealt indexes":     tuttisOwnIndexesAreDealt,
		"torchrun twice on one machine": torchrunTwiceOnOneMachine,
		"torchrun's status":             everyTorchrunHasTheJobsStatus,
		"torchrun comes back":           aTorchrunComesBackToTheStoresPort,
		"signals to srun's torchruns":   slurmsSignalsReachEachRankOnce,
		"a forgotten count":             aForgottenCountIsRefused,
		"a refused task":                aRefusedTaskEndsItsStep,
		"a step's port is in use":       aStepFindsItsPortInUse,
		"torchrun with Gloo":            glooUnderSrunAndTorchrun,
		"torchrun without a secret":     torchrunNeedsASecretOutsideSlurm,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newMeeting(s.In(t)))
		})
	}
}

// meeting is a job of some nodes, with a port and a directory of its own. Node i is on the host n(i+1).
type meeting struct {
	*Shell
	nodes, port int
	host        string
}

var lastPort atomic.Int32

func newMeeting(s *Shell) meeting {
	m := meeting{Shell: s, nodes: 2, port: 29400 + int(lastPort.Add(1)), host: "n1"}
	s.Run("mkdir -m 777 %d", m.port).Succeeds()
	// The launches of one batch job would choose their nodes so as to avoid each other.
	m.Shell = s.With(fmt.Sprint("JOB_ID=", m.port))
	m.Dir = fmt.Sprint(s.Dir, "/", m.port)
	return m
}

func (m meeting) of(nodes int) meeting {
	m.nodes = nodes
	return m
}

func (m meeting) flags(index int) string {
	return fmt.Sprintf("--nnodes %d --node-rank %d --rendezvous %s:%d", m.nodes, index, m.host, m.port)
}

func (m meeting) shellOf(index int) *Shell { return m.AsTesterOn(fmt.Sprint("n", index+1)) }

// start runs one node's tutti, with the words that follow the flags of the rendezvous.
func (m meeting) start(index int, words string) *Running {
	return m.startOn(m.shellOf(index), index, words)
}

func (m meeting) startOn(s *Shell, index int, words string) *Running {
	m.T.Helper()
	return s.Start("exec tutti %s %s", m.flags(index), words)
}

func (m meeting) startAll(words string) (nodes []*Running) {
	m.T.Helper()
	for index := range m.nodes {
		nodes = append(nodes, m.start(index, words))
	}
	return nodes
}

// finish returns node 0's result, and checks that the others have left with 0 and without a word.
func finish(nodes ...*Running) Result {
	nodes[0].T.Helper()
	first := nodes[0].Wait()
	for _, other := range nodes[1:] {
		other.Wait().Succeeds().Prints("")
	}
	return first
}

// awaitAdmission waits until node 0 has answered a host's greeting. Its part of the handshake is the segment before.
func (m meeting) awaitAdmission(host string) {
	m.T.Helper()
	m.awaitAdmissionAt("n1", host)
}

func (m meeting) awaitAdmissionAt(first, host string) {
	m.T.Helper()
	Await(m.T, "the admission of "+host, func() bool {
		const script = "ss -Htni state established 'sport = :%d and dst %s' | grep -E 'data_segs_out:([2-9]|1[0-9])'"
		return m.On(first).Run(script, m.port, host).Status == 0
	})
}

func (m meeting) awaitListener() {
	m.T.Helper()
	Await(m.T, "node 0 to listen", func() bool { return m.On("n1").Run("ss -Htln sport = :%d", m.port).Stdout != "" })
}

// sleepers are ranks that say who their parent is, and then wait for a file.
const sleepers = `-ppn 1 sh -c 'trap "echo $TUTTI_RANK was told; exit" TERM; echo $TUTTI_RESTART_COUNT $TUTTI_RANK $PPID
	until [ -e go ]; do sleep .05; done 2>/dev/null; echo $TUTTI_RANK ends on $(hostname)'`

// awaitSleepers returns the pids of their agents, by rank.
func awaitSleepers(first *Running, attempt, ranks int) map[string]int {
	first.T.Helper()
	agents := map[string]int{}
	for _, match := range first.AwaitOutput(fmt.Sprintf(`(?m)^%d (\d) (\d+)$`, attempt), ranks) {
		agents[match[1]] = Number(first.T, match[2])
	}
	return agents
}

func kill(node *Running) {
	node.Signal(syscall.SIGKILL)
	node.Wait()
}
