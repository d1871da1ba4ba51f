package place

import (
	"math"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// machine is a topology as the rules see it. Like nodes share one.
type machine struct {
	*topo.Topology
	all   topo.Set
	units []unit
	// listed holds the units of Policy.CPUSet, in its order.
	listed []unit
	// slots is the default number of slots.
	slots int
	// mapped and bound are the objects of the mapping and of the binding. Without objects, mapped is the whole node.
	mapped, bound []object
	seatings      map[string]*seating
	unknown       bool
}

// object is a part of a machine.
type object struct {
	cpus topo.Set
	// units holds indexes into the machine's units.
	units []int
}

func (r rules) survey(t *topo.Topology) (*machine, error) {
	if len(r.Excluded) > 0 {
		t = t.Restrict(t.All().Minus(r.Excluded))
	}
	if len(t.CPUs) == 0 {
		return nil, job.Errorf("I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=%v leaves no CPU", r.Excluded).Advise("exclude fewer")
	}

	m := &machine{Topology: t, units: t.Objects(r.unitLevel()), seatings: map[string]*seating{}}
	for _, index := range r.CPUSet {
		if index >= len(m.units) {
			return nil, job.Errorf("there is no %s %d: tutti may use %d, numbered from 0", r.unitName(), index, len(m.units))
		}
		m.listed = append(m.listed, m.units[index])
	}
	if len(m.listed) > 0 {
		m.Topology = t.Restrict(cpusOf(m.listed))
		m.units = m.Objects(r.unitLevel())
	}
	m.all, m.slots = m.All(), len(m.units)
	if m.Quota > 0 {
		m.slots = min(m.slots, int(math.Ceil(m.Quota)))
	}
	m.mapped = m.objectsOf([][]topo.CPU{m.CPUs})
	if r.Map.Kind == job.ByObject {
		m.mapped = m.objects(r.Map.Level, r.Map.Width)
	}
	if r.Bind.Kind == job.BindObject {
		m.bound = m.objects(r.Bind.Level, r.Bind.Width)
	}
	return m, nil
}

// objects returns runs of width objects. Where hwloc shows no such level, the nearest that it does show stands in.
func (m *machine) objects(level topo.Level, width int) []object {
	found := m.Objects(level)
	for _, substitute := range map[topo.Level][]topo.Level{topo.L3: {topo.NUMA, topo.Package}, topo.NUMA: {topo.Package}, topo.L2: {topo.Core}, topo.L1: {topo.Core}}[level] {
		if len(found) == 0 {
			found = m.Objects(substitute)
		}
	}
	if len(found) == 0 {
		found = [][]topo.CPU{m.CPUs}
	}
	var runs [][]topo.CPU
	for run := range slices.Chunk(found, max(width, 1)) {
		if len(run) >= width || len(runs) == 0 {
			runs = append(runs, slices.Concat(run...))
		}
	}
	return m.objectsOf(runs)
}

func (m *machine) whole() object { return m.objectsOf([][]topo.CPU{m.CPUs})[0] }

func (m *machine) objectsOf(groups [][]topo.CPU) []object {
	objects := make([]object, len(groups))
	for i, cpus := range groups {
		objects[i].cpus = topo.IDs(cpus)
		for u, members := range m.units {
			if objects[i].cpus.Has(members[0].ID) {
				objects[i].units = append(objects[i].units, u)
			}
		}
	}
	return objects
}

// capacity is how many ranks can be bound as the rules ask. tidy keeps every rank within one package.
func (r rules) capacity(m *machine, tidy bool) int {
	room := math.MaxInt
	switch {
	case m.unknown:
		return room
	case r.shares && r.Share.Size > 0 && !r.Share.Wish:
		room = len(m.units) / r.Share.Size
	case r.Ordered:
		room = len(m.listed)
	case r.firm && r.Bind.Kind == job.BindObject && !r.Bind.Overload:
		homes := m.mapped
		if tidy && r.Map.PE > 1 && r.Map.Kind != job.ByObject {
			homes = m.objects(topo.Package, 1)
		}
		room = 0
		for _, home := range homes {
			room += len(home.units) / max(r.Map.PE, 1)
		}
	}
	if r.GPUsPerRank > 0 && (!r.Oversubscribe || len(m.GPUs) < r.GPUsPerRank) {
		room = min(room, len(m.GPUs)/r.GPUsPerRank)
	}
	return room
}

// natural is how many ranks use the machine well, whatever its slots.
func (r rules) natural(m *machine) int {
	n := math.MaxInt
	switch {
	case m.unknown:
	case r.GPUsPerRank > 0:
		n = len(m.GPUs) / r.GPUsPerRank
	case r.Map.PE > 1:
		n = len(m.units) / r.Map.PE
	case r.Map.Width > 1 && !r.Wrap: // Hydra fills the slots whatever it binds to
		n = len(m.mapped)
	case len(m.listed) > 0:
		n = len(m.listed)
	}
	return max(n, 1)
}

// ranksOn gives a node's count of ranks, or 0 if the policy has none for each node.
func (r rules) ranksOn(m *machine) int {
	switch {
	case r.PerDevice == 0, m.unknown:
		return r.PerNode
	case r.PerDevice != job.EachCPU && len(m.GPUs) > 0:
		return len(m.GPUs)
	}
	return len(m.CPUs)
}

func (r rules) checkDevices(offers []*offer) error {
	for _, o := range offers {
		if r.PerDevice == job.EachGPU && !o.machine.unknown && len(o.machine.GPUs) == 0 {
			return job.Errorf("--nproc-per-node: the job has no GPU on %s", o.Name).
				Advise("ask the scheduler for some, and check CUDA_VISIBLE_DEVICES; auto counts CPUs on such a node")
		}
	}
	return nil
}

func deviceName(devices job.Devices) string {
	return map[job.Devices]string{job.EachGPU: "GPU", job.EachCPU: "CPU", job.EachGPUOrCPU: "GPU, or else CPU"}[devices]
}
