// Package picture shows a Plan to people and to programs. It does no I/O of its own.
//
// It is a pure core.
package picture

import (
	"fmt"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/topo"
	"tutti/internal/job/wording"
)

// Bounds that keep the picture of a huge job short.
const (
	maxKinds       = 4
	maxRowsAlone   = 256
	maxRowsAmongst = 32
	maxLabel       = 20
)

// View is a plan and the nodes that it is for.
type View struct {
	Plan       *job.Plan
	Hosts      []string
	Topologies []*topo.Topology
}

// kind is the nodes that have one topology and one seating.
type kind struct {
	topology *topo.Topology
	nodes    []job.NodePlan
}

func (v View) kinds() []*kind {
	var kinds []*kind
	type shape struct {
		topology *topo.Topology
		seats    int
	}
	known := map[shape][]*kind{}
	for _, node := range v.Plan.Nodes {
		key := shape{v.Topologies[node.Node], len(node.Seats)}
		i := slices.IndexFunc(known[key], func(k *kind) bool {
			return slices.EqualFunc(k.nodes[0].Seats, node.Seats, func(a, b job.Seat) bool {
				return a.App == b.App && a.Bound == b.Bound && slices.Equal(a.CPUs, b.CPUs) && slices.Equal(a.GPUs, b.GPUs)
			})
		})
		if i < 0 {
			kinds = append(kinds, &kind{topology: key.topology})
			i, known[key] = len(known[key]), append(known[key], kinds[len(kinds)-1])
		}
		known[key][i].nodes = append(known[key][i].nodes, node)
	}
	return kinds
}

// Draw returns a row of cores for each rank, in lines of about the given width. Like nodes are drawn once.
func (v View) Draw(width int) string {
	var text strings.Builder
	kinds := v.kinds()
	rows := maxRowsAmongst
	if len(v.Plan.Nodes) == 1 {
		rows = maxRowsAlone
	}
	for _, k := range kinds[:min(len(kinds), maxKinds)] {
		text.WriteString("\n" + v.heading(k) + k.draw(width, rows))
		for _, warning := range k.warnings() {
			text.WriteString("  warning: " + warning + "\n")
		}
	}
	if more := len(kinds) - maxKinds; more > 0 {
		fmt.Fprintf(&text, "\nand %d more kinds of node; --json lists every rank\n", more)
	}
	if idle := len(v.Hosts) - len(v.Plan.Nodes); idle > 0 {
		fmt.Fprintf(&text, "\nwarning: %d of %d nodes are idle\n", idle, len(v.Hosts))
	}
	return text.String() + "\n# bound   + partly   ~ unbound   . not used   | package   : NUMA domain\n"
}

func (v View) heading(k *kind) string {
	var names, parts []string
	for _, node := range k.nodes {
		names = append(names, v.Hosts[node.Node])
	}
	for _, level := range []struct {
		topo.Level
		noun string
	}{{topo.Package, "package"}, {topo.NUMA, "NUMA domain"}, {topo.Core, "core"}, {topo.Thread, "thread"}} {
		if n := len(k.topology.Objects(level.Level)); n > 0 {
			parts = append(parts, wording.Count(n, level.noun))
		}
	}
	if n := len(k.topology.GPUs); n > 0 {
		parts = append(parts, wording.Count(n, "GPU"))
	}
	if len(names) == 1 {
		return fmt.Sprintf("%s: %s\n", names[0], strings.Join(parts, ", "))
	}
	return fmt.Sprintf("%s: %d like nodes, drawn with the ranks of %s\n  each has %s\n",
		shorten(hostlist.Fold(names), 40), len(names), names[0], strings.Join(parts, ", "))
}

func shorten(text string, limit int) string {
	if len(text) > limit {
		return text[:limit-3] + "..."
	}
	return text
}

// cell is the cores behind one character, and the separator before it.
type cell struct {
	separator string
	cpus      topo.Set
}

// cells groups up to scale cores of one NUMA domain.
func (k *kind) cells(scale int) (cells []cell, width int) {
	var last topo.CPU
	filled := 0
	for i, core := range k.topology.Objects(topo.Core) {
		separator := ""
		if i > 0 && core[0].In[topo.Package] != last.In[topo.Package] {
			separator = "|"
		} else if i > 0 && core[0].In[topo.NUMA] != last.In[topo.NUMA] {
			separator = ":"
		}
		if i == 0 || separator != "" || filled == scale {
			cells, width, filled = append(cells, cell{separator: separator}), width+len(separator)+1, 0
		}
		cells[len(cells)-1].cpus = cells[len(cells)-1].cpus.Union(topo.IDs(core))
		last, filled = core[0], filled+1
	}
	return cells, width
}

func (k *kind) draw(width, maxRows int) string {
	seats := k.nodes[0].Seats
	digits, labelWidth := len(fmt.Sprint(seats[len(seats)-1].Rank)), 0
	for _, seat := range seats {
		labelWidth = max(labelWidth, len(k.label(seat)))
	}
	scale := 1
	cells, used := k.cells(scale)
	for ; used+digits+labelWidth+6 > width && scale < len(k.topology.CPUs); cells, used = k.cells(scale) {
		scale *= 2
	}
	var text strings.Builder
	if scale > 1 {
		fmt.Fprintf(&text, "  each character is %d cores\n", scale)
	}
	for i, seat := range seats {
		if hidden := len(seats) - maxRows; hidden > 0 && i >= maxRows/2 && i < maxRows/2+hidden {
			if i == maxRows/2 {
				fmt.Fprintf(&text, "  ... %s\n", wording.Count(hidden, "more rank"))
			}
			continue
		}
		fmt.Fprintf(&text, "  %*d [", digits, seat.Rank)
		for _, c := range cells {
			text.WriteString(c.separator + mark(seat, c.cpus))
		}
		text.WriteString("] " + k.label(seat) + "\n")
	}
	return text.String()
}

func mark(seat job.Seat, cpus topo.Set) string {
	switch {
	case !seat.CPUs.Overlaps(cpus):
		return "."
	case !seat.Bound:
		return "~"
	case seat.CPUs.Holds(cpus):
		return "#"
	}
	return "+"
}

func (k *kind) label(seat job.Seat) string {
	label := shorten(seat.CPUs.String(), maxLabel)
	if len(seat.GPUs) > 0 {
		label += " GPU " + topo.SetOf(gpuIndexes(k.topology, seat)...).String()
	}
	return label
}

func gpuIndexes(t *topo.Topology, seat job.Seat) []int {
	indexes := make([]int, len(seat.GPUs))
	for i, gpu := range seat.GPUs {
		indexes[i] = t.GPUs[gpu].Index
	}
	return indexes
}

func (k *kind) warnings() []string {
	cores, seats := k.topology.Objects(topo.Core), k.nodes[0].Seats
	idle, shared := 0, 0
	reach := map[string]int{}
	weights := make([]float64, len(seats))
	for i, seat := range seats {
		key := seat.CPUs.String()
		if reach[key] == 0 {
			reach[key] = k.topology.Touched(topo.Core, seat.CPUs).Len()
		}
		weights[i] = 1 / float64(reach[key])
	}
	for _, core := range cores {
		// Ranks that roam over many cores share one only if together they outnumber them.
		load, cpus := 0.0, topo.IDs(core)
		for i, seat := range seats {
			if seat.CPUs.Overlaps(cpus) {
				load += weights[i]
			}
		}
		if load == 0 {
			idle++
		} else if load > 1.001 {
			shared++
		}
	}
	var warnings []string
	if idle > 0 {
		warnings = append(warnings, fmt.Sprintf("idle cores: %d of %d", idle, len(cores)))
	}
	if shared > 0 {
		warnings = append(warnings, fmt.Sprintf("cores shared by several ranks: %d of %d", shared, len(cores)))
	}
	return warnings
}
