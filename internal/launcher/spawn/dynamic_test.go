package spawn

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/place"
	"tutti/internal/job/topo"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/tree/wire"
)

// ranks stands in for package control.
type ranks struct {
	live   map[job.Proc]bool
	ending bool
}

func (r *ranks) Running(proc job.Proc) bool { return r.live[proc] }
func (r *ranks) Live() int                  { return len(r.live) }
func (r *ranks) Ending() bool               { return r.ending }

// nodes stands in for package nodestate.
type nodes struct {
	all     []place.Node
	givenUp map[int]*job.Failure
	needed  []int
}

func (n *nodes) All() []place.Node             { return n.all }
func (n *nodes) GivenUp() map[int]*job.Failure { return n.givenUp }
func (n *nodes) Networks() mpilib.Networks     { return mpilib.Networks{} }

func (n *nodes) Need(more []int) *job.Failure {
	n.needed = append(n.needed, more...)
	return nil
}

// launcher plays a core's owner, on one node and with a made-up clock.
type launcher struct {
	*Core
	t     *testing.T
	now   time.Time
	ranks *ranks
	nodes *nodes
	// held keeps a Place in pending, as if its Plan took long.
	held    bool
	pending *Place

	tickets uint64
	places  int
	orders  map[job.ID]*wire.Launch
	answers map[uint64]exchange.Answer
	log     []string
}

var manager = job.Proc{Job: job.First}

func program(count int) job.App { return job.App{Argv: []string{"a.out"}, Count: count} }

func specOf(apps ...job.App) job.Spec { return job.Spec{Apps: apps} }

// begin launches a first job on a node of four slots.
func begin(t *testing.T, config Config, spec job.Spec) *launcher {
	t.Helper()
	l := &launcher{t: t, now: time.Unix(1000, 0), ranks: &ranks{live: map[job.Proc]bool{}}}
	l.orders, l.answers = map[job.ID]*wire.Launch{}, map[uint64]exchange.Answer{}
	host := job.Host{Name: "n1", Slots: 4, Limited: true}
	l.nodes = &nodes{all: []place.Node{{Host: host, Topology: topo.Flat(topo.SetOf(0, 1, 2, 3))}}}
	config.Ranks, config.Nodes = l.ranks, l.nodes
	l.Core = New(config)

	plan, err := place.Plan(spec, l.nodes.all)
	if err != nil {
		t.Fatal(err)
	}

	l.Begin(First{Spec: spec, Plan: plan, Added: job.Env{"ADDED=1"}})
	l.expect("launch 1")
	return l
}

func (l *launcher) note(format string, args ...any) {
	l.log = append(l.log, fmt.Sprintf(format, args...))
}

// settle carries out all actions that are due.
func (l *launcher) settle() {
	l.t.Helper()
	for next := l.Next(); next != nil; next = l.Next() {
		switch a := next.(type) {
		case Answer:
			l.answered(a)
		case Say:
			l.note("say %s", strings.Join(a.Lines, " / "))
		case Warn:
			l.note("warn %v", a.Warnings)
		case Grow:
			l.note("grow %v", a.Nodes)
		case Withdraw:
			l.note("withdraw %d", a.Job)
		case Launch:
			l.launched(a)
		case Place:
			if l.pending != nil {
				l.t.Fatal("a second Place came before Placed")
			}
			l.places++
			l.pending = &a
			if !l.held {
				l.finishPlacing()
			}
		}
	}
}

func (l *launcher) answered(a Answer) {
	if _, again := l.answers[a.Ticket]; again {
		l.t.Fatalf("request %d was answered twice", a.Ticket)
	}
	l.answers[a.Ticket] = a.Answer.Answer

	outcomes := []string{"done", "unsupported", "failed", "not found", "duplicate", "timed out"}
	l.note("%d %s", a.Ticket, outcomes[a.Outcome])
}

func (l *launcher) launched(a Launch) {
	l.orders[a.Order.Job] = a.Order
	for rank := range a.Order.Layout.Size() {
		l.ranks.live[job.Proc{Job: a.Order.Job, Rank: rank}] = true
	}

	if a.Awaited {
		l.note("launch %d, awaited", a.Order.Job)
	} else {
		l.note("launch %d", a.Order.Job)
	}
}

func (l *launcher) finishPlacing() {
	plan, err := l.pending.Plan()
	l.pending = nil
	l.Placed(l.now, plan, err)
}

// expect checks what has happened since its last call.
func (l *launcher) expect(want ...string) {
	l.t.Helper()
	l.settle()
	if !slices.Equal(l.log, want) {
		l.t.Fatalf("got %q, want %q", l.log, want)
	}
	l.log = nil
}

func (l *launcher) ask(request exchange.Request) {
	l.tickets++
	l.Request(l.now, &wire.Request{Ticket: l.tickets, Request: request})
	l.settle()
}

func (l *launcher) end(id job.ID) {
	for rank := range l.orders[id].Layout.Size() {
		delete(l.ranks.live, job.Proc{Job: id, Rank: rank})
	}
	l.JobEnded(id)
	l.settle()
}

func (l *launcher) advance(by time.Duration) {
	l.now = l.now.Add(by)
	l.Tick(l.now)
	l.settle()
}

func spawnOf(from job.Proc, apps ...job.App) exchange.Request {
	request := exchange.Request{Operation: exchange.Spawn, From: from}
	for _, app := range apps {
		request.Children = append(request.Children, exchange.Child{App: app})
	}
	return request
}

func named(operation exchange.Operation, from job.Proc, key, value string) exchange.Request {
	return exchange.Request{Operation: operation, From: from, Names: []exchange.Name{{Key: key, Value: value}}}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// full returns a launch whose slots are taken by the manager and by job 2.
func full(t *testing.T) *launcher {
	t.Helper()
	l := begin(t, Config{}, specOf(program(1)))
	l.ask(spawnOf(manager, program(3)))
	l.JobStarted(2)
	l.expect("launch 2", "1 done")
	l.places = 0
	return l
}

const noSlot = "say MPI_Comm_spawn was refused: 1 rank does not fit in the 0 slots left / " +
	"ask for fewer, or add --oversubscribe"

func TestTheFirstOrderHasCountsHostsAndAUniverse(t *testing.T) {
	spec := specOf(program(0))
	order := begin(t, Config{}, spec).orders[job.First]

	equal(t, "count", order.Spec.Apps[0].Count, 4)
	equal(t, "the caller's count", spec.Apps[0].Count, 0)
	equal(t, "hosts", order.Hosts, "n1")
	equal(t, "added", order.Added, job.Env{"ADDED=1"})
	equal(t, "universe", order.Universe, 4)
	equal(t, "the user's universe", begin(t, Config{Universe: 9}, spec).orders[job.First].Universe, 9)
}

func TestTheUniverseHoldsAllRanksThatExist(t *testing.T) {
	spec := specOf(program(1))
	spec.Policy.Oversubscribe = true
	l := begin(t, Config{}, spec)

	l.ask(spawnOf(manager, program(6)))
	l.ask(spawnOf(manager, program(6)))
	l.expect("launch 2", "launch 3")
	equal(t, "universe", l.orders[3].Universe, 13)
}

func TestOnlyTheFirstWarningAboutChildrenIsGiven(t *testing.T) {
	l := begin(t, Config{}, specOf(program(1)))
	l.held = true
	for range 2 {
		l.ask(spawnOf(manager, program(1)))
		plan, err := l.pending.Plan()
		equal(t, "error", err, nil)

		l.pending, plan.Warnings = nil, []string{"crowded"}
		l.Placed(l.now, plan, nil)
	}
	l.expect("warn [crowded]", "launch 2", "launch 3")
}

func TestAParentIsAnsweredOnceWhenItsChildrenRun(t *testing.T) {
	namer := mpilib.NewNamer()
	l := begin(t, Config{Namer: namer}, specOf(program(1)))
	request := spawnOf(manager, program(2))
	request.Names = []exchange.Name{{Key: "PARENT_ROOT_PORT_NAME", Value: "port"}}
	l.ask(request)
	l.expect("launch 2, awaited")
	equal(t, "parent", l.orders[2].Parent, namer.Name(1))
	equal(t, "preset", l.orders[2].Preset, request.Names)
	equal(t, "stdin", l.orders[2].Stdin, job.NoRank)

	l.JobStarted(2)
	l.JobStarted(2)
	l.SpawnFailed(2, job.Errorf("too late"))
	l.expect("1 done")
	equal(t, "answer", l.answers[1], exchange.Answer{Job: 2, JobName: namer.Name(2)})
}

func TestAnAnswerGoesToTheNodeThatAsked(t *testing.T) {
	l := begin(t, Config{}, specOf(program(1)))
	l.Request(l.now, &wire.Request{Node: 7, Ticket: 42, Request: named(exchange.Lookup, manager, "k", "")})

	want := wire.Answer{Node: 7, Ticket: 42, Answer: exchange.Answer{Outcome: exchange.NotFound}}
	equal[Action](t, "action", l.Next(), Answer{Answer: want})
}

func TestChildrenInheritFromTheProgramOfTheRankThatAsked(t *testing.T) {
	second := program(1)
	second.Dir, second.Path = "/second", []string{"/parent/bin"}
	second.Env = job.Env{"A=parent", "B=parent", mpilib.ParentPort + "=1.0:1"}
	spec := specOf(program(1), second)
	spec.Env, spec.Dir = job.Env{"ALL=1"}, "/first"
	l := begin(t, Config{}, spec)

	child := program(1)
	child.Dir, child.Path, child.Env = "below", []string{"/child/bin"}, job.Env{"B=child"}
	l.ask(spawnOf(job.Proc{Job: 1, Rank: 1}, child))
	l.expect("launch 2")

	got := l.orders[2].Spec
	equal(t, "the job's environment", got.Env, spec.Env)
	equal(t, "environment", got.Apps[0].Env, job.Env{"A=parent", "B=child"})
	equal(t, "directory", got.Apps[0].Dir, "/second/below")
	equal(t, "path", got.Apps[0].Path, []string{"/child/bin", "/parent/bin"})
}

func TestABindingThatLeavesNoRoomIsDroppedForChildren(t *testing.T) {
	spec := specOf(program(1))
	spec.Policy.Map.PE = 4
	l := begin(t, Config{}, spec)
	l.ask(spawnOf(manager, program(2)))
	l.expect("launch 2")

	plan, err := l.orders[2].PlanOf(0)
	equal(t, "error", err, nil)
	equal(t, "bound", []bool{plan.Seats[0].Bound, plan.Seats[1].Bound}, []bool{false, false})
}

func TestOtherRequestsAreAnsweredWhileASpawnIsPlaced(t *testing.T) {
	l := begin(t, Config{}, specOf(program(1)))
	l.held = true
	l.ask(spawnOf(manager, program(1)))
	l.ask(spawnOf(manager, program(2)))
	l.ask(named(exchange.Publish, manager, "k", "v"))
	l.advance(time.Minute)
	l.expect("3 done")
	equal(t, "places", l.places, 1)

	l.finishPlacing()
	l.expect("launch 2")
	l.finishPlacing()
	l.expect("launch 3")
	equal(t, "sizes", []int{l.orders[2].Layout.Size(), l.orders[3].Layout.Size()}, []int{1, 2})
}

func TestRanksThatAreBeingStartedHoldTheirSlotsAndEndedOnesDoNot(t *testing.T) {
	l := begin(t, Config{}, specOf(program(1)))
	l.ask(spawnOf(manager, program(3)))
	delete(l.ranks.live, job.Proc{Job: 2, Rank: 1})
	l.ask(spawnOf(manager, program(1)))
	l.expect("launch 2")

	l.JobStarted(2)
	l.advance(slotWait)
	l.expect("1 done", "launch 3")
}

func TestManyWaitingSpawnsShareOneDeadlineAndArePlacedTwiceEach(t *testing.T) {
	const spawns = 200
	l := full(t)
	for range spawns {
		l.ask(spawnOf(manager, program(1)))
	}
	deadline := l.now.Add(slotWait)

	for range 99 {
		l.advance(slotWait / 100)
		equal(t, "deadline", l.Deadline(), deadline)
	}
	l.expect()
	equal(t, "places before the deadline", l.places, spawns)

	var want []string
	for i := range spawns {
		want = append(want, noSlot, fmt.Sprintf("%d failed", i+2))
	}
	l.advance(slotWait / 100)
	l.expect(want...)
	equal(t, "places", l.places, 2*spawns)
	equal(t, "deadline", l.Deadline(), time.Time{})
}

// The number of placements once doubled at each deadline.
func TestADeadlinePlacesOnlyTheSpawnWhoseTimeIsUp(t *testing.T) {
	const spawns = 100
	l := full(t)
	for range spawns {
		l.ask(spawnOf(manager, program(1)))
		l.advance(time.Millisecond)
	}

	for i := range spawns {
		l.advance(l.Deadline().Sub(l.now))
		l.expect(noSlot, fmt.Sprintf("%d failed", i+2))
		equal(t, "places", l.places, spawns+i+1)
	}
}

func TestFreedSlotsGoToTheSpawnsThatHaveWaitedLongest(t *testing.T) {
	l := full(t)
	l.ask(spawnOf(manager, program(3)))
	l.ask(spawnOf(manager, program(1)))
	l.end(2)
	l.JobStarted(3)
	l.expect("launch 3", "2 done")

	l.end(3)
	l.JobStarted(4)
	l.expect("launch 4", "3 done")
}

func TestASpawnIsPlacedAgainIfAJobEndedMeanwhile(t *testing.T) {
	l := full(t)
	l.held = true
	l.ask(spawnOf(manager, program(1)))
	l.end(2)

	l.held = false
	l.finishPlacing()
	l.expect("launch 3")
	equal(t, "places", l.places, 2)
}

func TestASpawnDoesNotWaitWhenNoChildrenCouldEnd(t *testing.T) {
	l := begin(t, Config{}, specOf(program(4)))
	equal(t, "refused", l.HasRefusedASpawn(), false)

	l.ask(spawnOf(manager, program(1)))
	l.expect(noSlot, "1 failed")
	equal(t, "refused", l.HasRefusedASpawn(), true)
}

func TestOnlySoManySpawnsWaitForSlots(t *testing.T) {
	l := full(t)
	for range maxWaiting + 1 {
		l.ask(spawnOf(manager, program(1)))
	}
	l.expect(noSlot, fmt.Sprintf("%d failed", maxWaiting+2))
}

func TestNothingIsLaunchedOrSaidOnceTheLaunchIsEnding(t *testing.T) {
	l := begin(t, Config{}, specOf(program(1)))
	l.held = true
	l.ask(spawnOf(manager, program(1)))

	l.ranks.ending = true
	l.finishPlacing()
	l.ask(spawnOf(manager, program(1)))
	l.expect("1 failed", "2 failed")
}

func TestAParentHearsOfAFailedStartWhenNoChildIsLeft(t *testing.T) {
	l := begin(t, Config{}, specOf(program(1)))
	l.ask(spawnOf(manager, program(1), program(1)))
	l.SpawnFailed(2, job.Errorf("no such program"))
	l.SpawnFailed(2, job.Errorf("a later reason"))
	l.expect("launch 2", "withdraw 2")

	l.end(2)
	l.expect("say MPI_Comm_spawn_multiple was refused: no such program", "1 failed")
}

func TestTheNamesOfAnEndedJobAreWithdrawn(t *testing.T) {
	l := full(t)
	l.ask(named(exchange.Publish, job.Proc{Job: 2}, "child", "c"))
	l.ask(named(exchange.Publish, manager, "parent", "p"))
	l.end(2)

	l.ask(named(exchange.Lookup, manager, "child", ""))
	l.ask(named(exchange.Lookup, manager, "parent", ""))
	l.expect("2 done", "3 done", "4 not found", "5 done")
	equal(t, "running", []bool{l.IsRunning(1), l.IsRunning(2)}, []bool{true, false})

	l.end(job.First)
	equal(t, "spawned jobs that are over", l.Over(), 1)
}

// sizeOf counts the elements of all maps and slices within a value, so that it also sees fields that are added later.
func sizeOf(v reflect.Value) (size int) {
	switch v.Kind() {
	case reflect.Map, reflect.Slice:
		return v.Len()
	case reflect.Struct:
		for i := range v.NumField() {
			size += sizeOf(v.Field(i))
		}
	}
	return size
}

func TestTenThousandJobsInTurnLeaveNothingBehind(t *testing.T) {
	const jobs = 10_000
	l := begin(t, Config{}, specOf(program(1)))
	before := sizeOf(reflect.ValueOf(l.Core).Elem())

	for id := job.ID(2); id < jobs+2; id++ {
		child, from := program(2), job.Proc{Job: id}
		child.Env = job.Env{fmt.Sprintf("%s=1.0:%d", mpilib.ParentPort, id)}
		l.ask(spawnOf(manager, child))
		l.JobStarted(id)

		// It leaves a name, a look-up that waits, and half of a refused meeting.
		l.ask(named(exchange.Publish, from, fmt.Sprint("name", id), "v"))
		lookup := named(exchange.Lookup, from, "never", "")
		lookup.Wait = time.Hour
		l.ask(lookup)
		l.ask(named(exchange.Publish, from, fmt.Sprintf("5.0:%d:connect", id), l.orders[id].Name+".0"))
		equal(t, "ports and doomed ports", []int{len(l.ports), len(l.doomed)}, []int{1, 1})
		l.end(id)
	}

	equal(t, "size", sizeOf(reflect.ValueOf(l.Core).Elem()), before)
	equal(t, "over", l.Over(), jobs)
	equal(t, "deadline", l.Deadline(), time.Time{})
}

func TestALookUpThatTimesOutIsExplained(t *testing.T) {
	l := begin(t, Config{}, specOf(program(1)))
	lookup := named(exchange.Lookup, manager, "k", "")
	lookup.Wait = time.Minute
	l.ask(lookup)
	equal(t, "deadline", l.Deadline(), l.now.Add(time.Minute))

	l.advance(time.Minute)
	l.expect("say a look-up for MPI_Comm_connect, MPI_Comm_accept or a name timed out: "+
		"nobody published the other side", "1 timed out")
}

func TestWhatASiteTurnedOffIsRefusedWithItsFlag(t *testing.T) {
	const form = "say %s was refused: it was turned off by --no-%s or TUTTI_NO_%s / " +
		"if your site allows it, use --no-%[2]s=false"
	for _, c := range []struct {
		disabled                 job.Capability
		request                  exchange.Request
		function, flag, variable string
	}{
		{job.CanSpawn, spawnOf(manager, program(1)), "MPI_Comm_spawn", "spawn", "SPAWN"},
		{job.CanName, named(exchange.Publish, manager, "k", "v"), "MPI_Publish_name", "name-service", "NAME_SERVICE"},
		{job.CanName, named(exchange.Lookup, manager, "k", ""), "MPI_Lookup_name", "name-service", "NAME_SERVICE"},
		{job.CanName, named(exchange.Unpublish, manager, "k", ""), "MPI_Unpublish_name", "name-service", "NAME_SERVICE"},
		{job.CanSessions, exchange.Request{Operation: exchange.Group}, "MPI_Comm_create_from_group", "sessions", "SESSIONS"},
		{
			job.CanConnect, named(exchange.Publish, manager, "1.0:1:accept", "v"),
			"MPI_Comm_connect or MPI_Comm_accept", "connect", "CONNECT",
		},
	} {
		l := begin(t, Config{Disabled: c.disabled}, specOf(program(1)))
		l.ask(c.request)
		l.expect(fmt.Sprintf(form, c.function, c.flag, c.variable), "1 unsupported")
	}
}

func TestChildrenMeetTheirParentEvenIfConnectingIsTurnedOff(t *testing.T) {
	l := begin(t, Config{Disabled: job.CanConnect | job.CanName}, specOf(program(1)))
	child := program(1)
	child.Env = job.Env{mpilib.ParentPort + "=1.0:7"}
	l.ask(spawnOf(manager, child))
	l.ask(named(exchange.Publish, manager, "1.0:7:accept", "peers"))
	l.expect("launch 2, awaited", "2 done")
}

func TestFaultyRequestsAreRefusedWithTheirReasons(t *testing.T) {
	l := begin(t, Config{}, specOf(program(1)))
	l.ask(spawnOf(manager, program(0)))
	l.expect("say MPI_Comm_spawn was refused: it asks for 0 copies of a.out", "1 failed")

	l.ask(spawnOf(job.Proc{Job: 9}, program(1)))
	l.expect("say MPI_Comm_spawn was refused: the request names no program, or its job has ended", "2 failed")

	l.ask(exchange.Request{Operation: exchange.Spawn, Problem: job.Errorf("bad host")})
	l.expect("say MPI_Comm_spawn was refused: bad host", "3 failed")

	l.ask(exchange.Request{Operation: exchange.Group, Problem: job.Errorf("old library")})
	l.expect("say MPI_Comm_create_from_group was refused: old library", "4 unsupported")
	equal(t, "places", l.places, 0)
}

// A plain refusal would reach only the root, and leave its peers in a broadcast.
func TestAMeetingWithAnotherLaunchIsPlayedToItsEnd(t *testing.T) {
	l := begin(t, Config{}, specOf(program(2)))
	l.ask(named(exchange.Publish, manager, "5.0:1:connect", l.orders[1].Name+".0"))
	l.ask(named(exchange.Lookup, manager, "5.0:1:accept", ""))
	l.ask(named(exchange.Lookup, manager, "5.0:1:accept", ""))

	l.expect("say MPI_Comm_connect or MPI_Comm_accept was refused: Open MPI cannot connect two separate launches / "+
		"start both programs with one tutti, joined by ':', spawn one from the other, or use tutti pool",
		"1 done", "2 done", "3 not found")
	equal(t, "peers", l.answers[2].Names, []exchange.Name{{Key: "5.0:1:accept", Value: "refused.*", Owner: manager}})
}
