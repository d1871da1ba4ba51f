package queue

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job/leasing"
)

// queueAs submits a script, or with an owner one of a script's launches, and checks what starts.
func (b *bench) queueAs(owner int, need leasing.Need, want string) int {
	b.t.Helper()
	b.last++
	asked := demand(need)
	asked.Script, asked.Of = owner == 0, owner
	err := b.Submit(b.last, asked)
	if err != nil {
		b.t.Fatal(err)
	}
	b.starts(want)
	return b.last
}

func (b *bench) standing(id int) Standing { return b.standingOf(b.scripts.byID[id]) }

func TestALaunchGetsItsScriptsCoreBeforeAnyLine(t *testing.T) {
	b := newBench(t, 1)
	script := b.queueAs(0, leasing.Need{Ranks: 1}, "1=n0:0")
	other := b.submit(leasing.Need{Ranks: 3}, "2=n0:1-3")
	b.submit(leasing.Need{Ranks: 4}, "")

	launch := b.queueAs(script, leasing.Need{Ranks: 4}, "")
	if !b.standing(script).Stalled {
		t.Error("got a script that is not stalled while its only launch waits")
	}
	b.Release(other)
	b.starts("4=n0:0-3")
	if got := b.standing(script); got.Stalled || got.Cores != 4 || got.Ranks != 4 {
		t.Errorf("got %+v, want the launch's 4 cores and no more", got)
	}

	b.Release(launch)
	b.starts("")
	b.Release(script)
	b.starts("3=n0:0-3")
}

func TestAScriptWhoseCoreIsTakenGetsTheNextOfItsNode(t *testing.T) {
	b := newBench(t, 2)
	script := b.queueAs(0, leasing.Need{Ranks: 1}, "1=n0:0")
	neighbour := b.submit(leasing.Need{Ranks: 3, Hosts: on("n0")}, "2=n0:1-3")
	launch := b.queueAs(script, leasing.Need{Ranks: 4}, "3=n1:0-3")
	b.submit(leasing.Need{Ranks: 1}, "4=n0:0")
	b.submit(leasing.Need{Ranks: 3, Hosts: on("n0")}, "")

	b.Release(launch)
	b.starts("")
	if got := b.standing(script); got.Blocked || got.Stalled || got.CPUs.String() != "0" {
		t.Errorf("got %+v, want a script that shares its old core", got)
	}
	b.Release(neighbour)
	b.starts("")
	if got := b.standing(script); got.Cores != 1 || got.CPUs.String() != "1" {
		t.Errorf("got %+v, want core 1", got)
	}
}

func TestAScriptWaitsForItsOwnGPU(t *testing.T) {
	b := newBench(t, 2)
	script := b.queueAs(0, leasing.Need{Ranks: 1, GPUs: 1}, "1=n0:2/0")
	launch := b.queueAs(script, leasing.Need{Ranks: 1, Hosts: on("n1")}, "2=n1:0")
	borrower := b.submit(leasing.Need{Ranks: 1, GPUs: 1, Hosts: on("n0")}, "3=n0:2/0")

	b.Release(launch)
	b.starts("")
	if got := b.standing(script); !got.Blocked || !got.Stalled {
		t.Errorf("got %+v, want it blocked, though another GPU is free", got)
	}
	b.Release(borrower)
	b.starts("")
	if got := b.leases[script].Parts[0][0].GPUs.String(); got != "0" || b.standing(script).Blocked {
		t.Errorf("got GPU %q and %+v, want GPU 0 back", got, b.standing(script))
	}
}

// study plays lines, scripts and launches, of which any that can take a step may be next.
type study struct {
	*Scheduler
	t     *rapid.T
	nodes int
	last  int
	// waiting and running hold all jobs, with the script of each launch or else 0.
	waiting, running map[int]int
	// toLaunch counts the launches that each script has yet to submit.
	toLaunch map[int]int
}

func (s *study) submit(asked leasing.Demand) {
	s.last++
	err := s.Submit(s.last, asked)
	if err != nil {
		s.t.Fatal(err)
	}
	s.waiting[s.last] = asked.Of
}

func (s *study) anyNeed() leasing.Need {
	return rapid.SampledFrom([]leasing.Need{
		{Ranks: 1}, {Ranks: 2}, {Ranks: 3}, {}, {Ranks: 1, Whole: true}, {Ranks: 2, GPUs: 1},
		{Ranks: 4, Hosts: on("n0")}, {Ranks: 2 * s.nodes, GPUs: 1},
	}).Draw(s.t, "need")
}

func (s *study) addLine() {
	if rapid.IntRange(0, 4).Draw(s.t, "kind") == 0 {
		s.submit(demand(s.anyNeed()))
		return
	}

	asked := demand(rapid.SampledFrom([]leasing.Need{
		{Ranks: 1}, {Ranks: 1}, {Ranks: 1}, {Ranks: 1, Cores: 2}, {Ranks: 1, GPUs: 1}, {Ranks: 1, Whole: true},
	}).Draw(s.t, "script"))
	asked.Script = true
	s.submit(asked)
	s.toLaunch[s.last] = rapid.IntRange(0, 3).Draw(s.t, "launches")
}

// canStep is false for a script that waits for its launches, as it may at any time, or for its GPUs.
func (s *study) canStep(id int) bool {
	c := s.scripts.byID[id]
	return c == nil || len(c.launches) == 0 && !s.standingOf(c).Blocked
}

func (s *study) step(id int) {
	if s.toLaunch[id] == 0 {
		delete(s.running, id)
		s.Release(id)
		return
	}
	for range rapid.IntRange(1, s.toLaunch[id]).Draw(s.t, "side by side") {
		asked := demand(s.anyNeed())
		asked.Of = id
		s.submit(asked)
		s.toLaunch[id]--
	}
}

func (s *study) start() {
	for _, lease := range s.Start() {
		s.running[lease.ID] = s.waiting[lease.ID]
		delete(s.waiting, lease.ID)
	}
	s.Standings()

	held, scripts := map[int]leasing.Part{}, map[int]int{}
	for _, lease := range s.leases {
		for _, part := range slices.Concat(lease.Parts...) {
			others := held[part.Node]
			if others.CPUs.Overlaps(part.CPUs) || others.GPUs.Overlaps(part.GPUs) {
				s.t.Fatalf("got two leases of a core or a GPU in %+v", s.leases)
			}
			held[part.Node] = leasing.Part{CPUs: others.CPUs.Union(part.CPUs), GPUs: others.GPUs.Union(part.GPUs)}
		}
	}
	for _, c := range s.scripts.byID {
		scripts[c.part.Node]++
		if scripts[c.part.Node] > 4 {
			s.t.Fatalf("got more scripts than cores on node %d", c.part.Node)
		}
	}
}

func TestScriptsNeverBlockEachOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := rapid.IntRange(1, 3).Draw(t, "nodes")
		s := &study{
			Scheduler: New(nodesOf(nodes)), t: t, nodes: nodes,
			waiting: map[int]int{}, running: map[int]int{}, toLaunch: map[int]int{},
		}
		for range rapid.IntRange(1, 2*Window).Draw(t, "lines") {
			s.addLine()
		}

		for s.start(); len(s.waiting)+len(s.running) > 0; s.start() {
			ready := slices.DeleteFunc(slices.Sorted(maps.Keys(s.running)), func(id int) bool { return !s.canStep(id) })
			if len(ready) == 0 {
				t.Fatalf("got a deadlock, with %v waiting and %v running", s.waiting, s.running)
			}
			s.step(rapid.SampledFrom(ready).Draw(t, "next"))
		}

		if s.now.stock != s.idle.stock || len(s.scripts.byID)+len(s.scripts.owners)+len(s.scripts.owed) > 0 {
			t.Errorf("got %+v free and %+v at the end, want all free and no script", s.now.stock, s.scripts)
		}
	})
}
