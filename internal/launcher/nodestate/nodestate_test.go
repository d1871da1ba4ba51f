package nodestate

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"tutti/internal/hw/cxi"
	"tutti/internal/job"
	"tutti/internal/job/place"
	"tutti/internal/job/topo"
	"tutti/internal/runtimes/framework"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/runtimes/pals"
	"tutti/internal/tree/wire"
)

const nodeTimeout = 10 * time.Second

var began = time.Unix(1000, 0)

func threeNodes() Config {
	config := Config{NodeTimeout: nodeTimeout}
	for _, name := range []string{"n1", "n2", "n3"} {
		config.Nodes = append(config.Nodes, place.Node{Host: job.Host{Name: name}})
	}
	return config
}

func allStarting(config Config) *Table {
	r := New(config)
	r.Want(began, []int{0, 1, 2}[:len(r.states)])
	return r
}

func readyOf(node int, cpus ...int) *wire.Ready {
	hostname := threeNodes().Nodes[node].Name
	return &wire.Ready{Node: node, Hostname: hostname, Topology: wire.Pack(topo.Flat(topo.SetOf(cpus...)))}
}

func hear(t *testing.T, r *Table, now time.Time, said *wire.Ready) {
	t.Helper()
	err := r.Ready(now, said)
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// counts gives the nodes that are awaited, present and wanted.
func counts(r *Table) [3]int {
	awaited, all := r.Count()
	return [3]int{awaited, r.Present(), all}
}

// waitOut ticks at each deadline until there is a failure.
func waitOut(t *testing.T, r *Table) (*job.Failure, time.Duration) {
	t.Helper()
	for range 100 {
		now := r.Deadline()
		failure := r.Tick(now)
		if failure != nil {
			return failure, now.Sub(began)
		}
	}
	t.Fatal("the wait never ends")
	return nil, 0
}

func TestTheDeadlineNamesTheNodesThatAreNotReadyOnce(t *testing.T) {
	r := allStarting(threeNodes())
	hear(t, r, began, readyOf(0, 0))

	failure, after := waitOut(t, r)
	equal(t, "time", after, 4*nodeTimeout)
	equal(t, "failure", *failure, job.Failure{
		Cause: job.CauseNodeStart, Status: job.StatusTutti, Host: "n2",
		Message: "tutti's agent on n[2-3] did not become ready (--node-timeout)",
	})
	equal(t, "deadline", r.Deadline(), time.Time{})
	equal(t, "a second failure", r.Tick(began.Add(time.Hour)), nil)
}

func TestTheDeadlineComesAfterAMethodsOwnWait(t *testing.T) {
	config := threeNodes()
	config.Patience = 10 * time.Minute

	_, after := waitOut(t, allStarting(config))
	equal(t, "time", after, 10*time.Minute+4*nodeTimeout)
}

func TestEachNodeThatIsReadyRenewsTheDeadline(t *testing.T) {
	r := allStarting(threeNodes())
	hear(t, r, began.Add(3*time.Second), readyOf(1, 0))

	_, after := waitOut(t, r)
	equal(t, "time", after, 3*time.Second+4*nodeTimeout)
}

func TestALauncherThatWasSuspendedDoesNotBlameItsNodes(t *testing.T) {
	r := allStarting(threeNodes())
	equal(t, "failure", r.Tick(began.Add(time.Hour)), nil)
}

func TestLostNodesAreNeitherAwaitedNorPresent(t *testing.T) {
	r := allStarting(threeNodes())
	hear(t, r, began, readyOf(0, 0))
	earlier := r.IsLost()
	r.Lose(began, []int{0, 1}, job.CauseNodeLost)
	r.Lose(began, []int{1}, job.CauseNodeLost)
	hear(t, r, began, readyOf(1, 0))

	equal(t, "counts", counts(r), [3]int{1, 0, 3})
	equal(t, "awaited", r.Awaited(), []string{"n3"})
	hosts, silence := r.Lost()
	equal(t, "lost", hosts, []string{"n1", "n2"})
	equal(t, "silence", silence, false)

	lost := r.IsLost()
	got := []bool{lost(-1), lost(0), lost(1), lost(2), lost(3)}
	equal(t, "nodes -1 to 3", got, []bool{false, true, true, false, false})
	equal(t, "an earlier test", earlier(0), false)
}

func TestSilenceIsRememberedAndNothingIsDueWhenAllAreLost(t *testing.T) {
	r := allStarting(threeNodes())
	r.Lose(began, []int{0}, job.CauseNodeSilent)
	r.Lose(began, []int{1, 2}, job.CauseNodeLost)

	_, silence := r.Lost()
	equal(t, "silence", silence, true)
	equal(t, "deadline", r.Deadline(), time.Time{})
}

func TestRepeatedAndUnknownNodesAreIgnored(t *testing.T) {
	r := allStarting(threeNodes())
	for _, said := range []*wire.Ready{readyOf(0, 0), readyOf(0, 5), {Node: -1}, {Node: 3}} {
		hear(t, r, began, said)
	}

	equal(t, "counts", counts(r), [3]int{2, 1, 3})
	equal(t, "CPUs", r.Nodes[0].Topology.All().String(), "0")
}

func TestANodeWithAnUnreadableTopologyIsNotReady(t *testing.T) {
	r := allStarting(threeNodes())
	err := r.Ready(began, &wire.Ready{Topology: "\xff"})
	if err == nil || !strings.HasPrefix(err.Error(), "decode a node's topology: ") {
		t.Errorf("got %v", err)
	}
	equal(t, "counts", counts(r), [3]int{3, 0, 3})
}

func TestLikeNodesShareATopologyAndOnlyTheUnusualIsKept(t *testing.T) {
	config := threeNodes()
	r := allStarting(config)
	odd := readyOf(1, 4, 5)
	odd.Hostname, odd.UsesMPI, odd.Tasks = "n2.cluster", true, []job.Seat{{Rank: 0}, {Rank: 1}}
	odd.Problems, odd.Builds = map[int]*job.Failure{0: job.Errorf("missing")}, []job.MPIBuild{{Name: "MPICH"}}
	odd.Slingshot, odd.Circumstances = &cxi.State{Trouble: "busy"}, &mpilib.Circumstances{Size: 2}
	odd.Programs = []pals.Program{{Name: "other"}}
	for _, said := range []*wire.Ready{readyOf(0, 0, 1), odd, readyOf(2, 0, 1)} {
		hear(t, r, began, said)
	}

	equal(t, "one pointer", r.Nodes[0].Topology == r.Nodes[2].Topology, true)
	equal(t, "CPUs", r.Nodes[1].Topology.All().String(), "4-5")
	equal(t, "aliases", [][]string{r.Nodes[0].Aliases, r.Nodes[1].Aliases}, [][]string{nil, {"n2.cluster"}})
	equal(t, "slots", r.Nodes[1].Slots, 2)
	var programs pals.Programs
	programs.Add(0, nil)
	programs.Add(1, odd.Programs)
	equal(t, "facts", r.Facts, Facts{
		Programs:      programs,
		Hostnames:     map[int]string{1: "n2.cluster"},
		Warnings:      map[int][]string{},
		Nodes:         r.Nodes,
		Problems:      map[int]map[int]*job.Failure{1: odd.Problems},
		Builds:        map[int][]job.MPIBuild{1: odd.Builds},
		Circumstances: map[int]mpilib.Circumstances{1: {Size: 2}},
		Slingshot:     map[int]cxi.State{1: {Trouble: "busy"}},
		Tasks:         map[int][]job.Seat{1: odd.Tasks},
		Sites:         map[int]framework.Site{},
		UsesMPI:       true,
	})
	equal(t, "the caller's nodes", config, threeNodes())
}

func TestOneAgentSpeaksForDescribedNodes(t *testing.T) {
	config := threeNodes()
	config.Described = true
	r := allStarting(config)
	hear(t, r, began, readyOf(0, 0, 1))

	equal(t, "counts", counts(r), [3]int{0, 1, 1})
	equal(t, "CPUs", r.Nodes[2].Topology.All().String(), "0-1")
	equal(t, "deadline", r.Deadline(), time.Time{})
}

func TestNodesStartOnlyOnceAndWhenWanted(t *testing.T) {
	r := New(threeNodes())
	equal(t, "deadline", r.Deadline(), time.Time{})
	equal(t, "the first wave", r.Want(began, []int{0}), []int{0})
	hear(t, r, began, readyOf(0, 0))
	hear(t, r, began, readyOf(1, 0))

	equal(t, "the second wave", r.Want(began, []int{0, 2}), []int{2})
	equal(t, "counts", counts(r), [3]int{1, 1, 2})
}

func TestOnlyNodesThatAreNotNeededAreGivenUp(t *testing.T) {
	r, first := allStarting(threeNodes()), job.Errorf("first")
	equal(t, "a failure", r.Need([]int{0}), nil)

	equal(t, "with a needed one", r.GiveUp(began, []int{0, 1}, first), false)
	equal(t, "alone", r.GiveUp(began, []int{1}, first), true)
	equal(t, "again", r.GiveUp(began, []int{1}, job.Errorf("second")), true)

	equal(t, "awaited", r.Awaited(), []string{"n1", "n3"})
	equal(t, "its failure", r.Need([]int{1}), first)
	equal(t, "needed", r.Needed(), []int{0})
}
