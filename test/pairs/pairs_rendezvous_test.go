package pairs

import (
	"strings"

	. "tutti/test/harness"
)

// These flags give the head one slot, so that two ranks lie on both nodes and a third has room.
const (
	asDealt    = "--nnodes 2 --rendezvous head:29400 -host head:1,n1:2"
	asNodeZero = "--node-rank 0 " + asDealt
)

var (
	atARendezvous   = startWay{name: "rendezvous", launch: "tutti " + asDealt + " -n 2 %s"}
	rendezvousPools = startWay{name: "rendezvous-pool", launch: "tutti pool " + asNodeZero + " sh noted tutti -n 2 %s"}
)

func (w startWay) meets() bool { return w == atARendezvous || w == rendezvousPools }

// startMember runs node 0's line on the other node, if the way has one. Its function follows the end of node 0.
func (r *pairRun) startMember(line string) (check func(first Result)) {
	if !r.way.meets() {
		return func(Result) {}
	}

	member := r.AsTesterOn("n1").Start("ulimit -c 0; exec " + strings.Replace(line, "--node-rank 0", "--node-rank 1", 1))
	return func(first Result) {
		r.T.Helper()
		left := member.Wait().Prints("")
		refusedAlike := left.Status == 125 && left.Stderr == first.Stderr
		if !refusedAlike {
			left.Succeeds()
		}
	}
}
