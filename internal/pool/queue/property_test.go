package queue

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
)

const modelNodes = 4

func anyHost() *rapid.Generator[string] { return rapid.SampledFrom([]string{"n0", "n1", "n2", "n3"}) }

func anyDemand() *rapid.Generator[leasing.Demand] {
	needs := rapid.Custom(func(t *rapid.T) leasing.Need {
		return leasing.Need{
			Ranks: rapid.IntRange(1, 9).Draw(t, "ranks"), Cores: rapid.IntRange(1, 2).Draw(t, "cores"),
			GPUs: rapid.IntRange(0, 1).Draw(t, "GPUs"), PerNode: rapid.SampledFrom([]int{0, 0, 1, 2}).Draw(t, "per node"),
			Memory:  rapid.SampledFrom([]int64{0, 0, 1, 3, 5, 8}).Draw(t, "memory") * gibibyte,
			Threads: rapid.SampledFrom([]int{0, 0, 2, 5}).Draw(t, "threads"),
			Whole:   rapid.IntRange(0, 5).Draw(t, "whole") == 0,
			Hosts:   on(rapid.SliceOfN(anyHost(), 0, 2).Draw(t, "hosts")...),
		}
	})
	return rapid.Custom(func(t *rapid.T) leasing.Demand {
		return leasing.Demand{
			Needs: rapid.SliceOfN(needs, 1, 2).Draw(t, "needs"), Avoid: rapid.SliceOfN(anyHost(), 0, 3).Draw(t, "avoid"),
		}
	})
}

// model follows a scheduler, and checks each lease that it makes.
type model struct {
	*Scheduler
	t       *rapid.T
	waiting map[int]leasing.Demand
	running map[int]leasing.Lease
	// gone and aside name the nodes that are lost or set aside.
	gone, aside []string
}

func newModel(t *rapid.T) *model {
	return &model{
		Scheduler: New(nodesOf(modelNodes)), t: t, waiting: map[int]leasing.Demand{}, running: map[int]leasing.Lease{},
	}
}

func (m *model) submit(id int, asked leasing.Demand) (accepted bool) {
	accepted = m.Submit(id, asked) == nil
	if accepted {
		m.waiting[id] = asked
	}
	return accepted
}

func (m *model) start() {
	for _, lease := range m.Start() {
		m.checkAvoidance(m.waiting[lease.ID], lease)
		m.admit(m.waiting[lease.ID], lease)
		delete(m.waiting, lease.ID)
	}
}

func (m *model) end(id int) {
	m.Release(id)
	delete(m.running, id)
	delete(m.waiting, id)
}

func (m *model) endOldest() { m.end(slices.Min(slices.Collect(maps.Keys(m.running)))) }

func (m *model) drop(refusals []Refusal) {
	for _, refusal := range refusals {
		delete(m.waiting, refusal.ID)
	}
}

func (m *model) setAside(host string) {
	m.aside = append(m.aside, host)
	m.drop(m.SetAside(host))
}

// admit checks that a lease has what was asked for, and nothing of another's.
func (m *model) admit(asked leasing.Demand, lease leasing.Lease) {
	var taken []leasing.Part
	for _, other := range m.running {
		taken = append(taken, slices.Concat(other.Parts...)...)
	}
	m.running[lease.ID] = lease

	for i, need := range asked.Needs {
		ranks := 0
		for _, part := range lease.Parts[i] {
			if clashes(part, taken) || !meets(part, need) {
				m.t.Fatalf("%+v got %+v beside %+v", need, part, taken)
			}
			taken, ranks = append(taken, part), ranks+part.Ranks
		}
		if ranks != need.Ranks {
			m.t.Fatalf("%+v got %d ranks", need, ranks)
		}
	}
}

func clashes(part leasing.Part, taken []leasing.Part) bool {
	memory := part.Memory
	for _, other := range taken {
		if other.Node != part.Node {
			continue
		}
		memory += other.Memory
		if other.CPUs.Overlaps(part.CPUs) || other.GPUs.Overlaps(part.GPUs) {
			return true
		}
	}
	return memory > nodeMemory
}

func meets(part leasing.Part, need leasing.Need) bool {
	enough := part.CPUs.Len() >= part.Ranks*need.Cores && part.GPUs.Len() >= part.Ranks*need.GPUs &&
		part.Memory >= int64(part.Ranks)*need.Memory
	whole := part.CPUs.Len() == 4 && part.GPUs.Len() == 2 && part.Memory == nodeMemory
	named := need.Hosts == nil || slices.Contains(need.Hosts, job.Host{Name: fmt.Sprint("n", part.Node)})
	return enough && named && (whole || !need.Whole) && (need.PerNode == 0 || part.Ranks <= need.PerNode)
}

// checkAvoidance compares with a pool that lacks the nodes to be avoided. A job that fits there must keep off them.
func (m *model) checkAvoidance(asked leasing.Demand, lease leasing.Lease) {
	lists := [][]string{m.aside}
	if !slices.ContainsFunc(asked.Needs, func(n leasing.Need) bool { return n.Threads > 0 }) {
		lists = append(lists, slices.Concat(m.aside, asked.Avoid))
	}

	for _, avoided := range lists {
		smaller := New(nodesOf(modelNodes))
		for _, node := range smaller.nodesCalled(slices.Concat(m.gone, avoided)) {
			smaller.Lose(node)
		}
		_, err := smaller.Trial(demand(asked.Needs...))
		for _, part := range slices.Concat(lease.Parts...) {
			if err == nil && slices.Contains(avoided, fmt.Sprint("n", part.Node)) {
				m.t.Fatalf("%+v got %+v, although it fits without %v", asked, part, avoided)
			}
		}
	}
}

// Whatever comes, nothing is given twice, each job gets what it asked for, and each is started in the end.
func TestAnyOrderOfEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(t)
		for id := range rapid.IntRange(1, 60).Draw(t, "events") {
			asked := anyDemand().Draw(t, "demand")
			switch event := rapid.IntRange(0, 20).Draw(t, "event"); {
			case event == 0:
				node := rapid.IntRange(0, modelNodes-1).Draw(t, "node")
				m.gone = append(m.gone, fmt.Sprint("n", node))
				m.drop(m.Lose(node))
			case event == 1:
				m.setAside(anyHost().Draw(t, "aside"))
			case event < 4:
				lease, err := m.Take(id, asked)
				if err == nil {
					m.admit(asked, lease)
				}
			case event < 10:
				m.end(rapid.IntRange(0, id).Draw(t, "ended"))
			default:
				m.submit(id, asked)
			}
			m.start()
		}

		for len(m.running) > 0 {
			m.endOldest()
			m.start()
		}
		if len(m.waiting) > 0 || m.now.stock != m.idle.stock {
			t.Fatalf("%+v of %+v is free, and %v wait", m.now.stock, m.idle.stock, m.waiting)
		}
	})
}

// A job starts although small ones never stop coming, each of which would fit in the gap that the last has left.
func TestNoJobStarves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(t)
		for _, host := range rapid.SliceOfN(anyHost(), 0, 2).Draw(t, "aside") {
			m.setAside(host)
		}
		last := 0
		submitSmall := func() {
			last++
			small := leasing.Need{Ranks: 1, Cores: 1, Memory: rapid.Int64Range(0, 3).Draw(t, "memory") * gibibyte}
			avoid := rapid.SliceOfN(anyHost(), 0, 1).Draw(t, "avoid")
			m.submit(last, leasing.Demand{Needs: []leasing.Need{small}, Avoid: avoid})
			m.start()
		}
		const cores, patient = 4 * modelNodes, -1
		for range cores {
			submitSmall()
		}

		m.submit(patient, anyDemand().Draw(t, "demand"))
		m.start()
		for ended := 0; len(m.waiting[patient].Needs) > 0; ended++ {
			if ended > 4*cores+maxPassed {
				t.Fatalf("%+v still waits after %d jobs have ended", m.waiting[patient], ended)
			}
			submitSmall()
			m.endOldest()
			m.start()
		}
	})
}
