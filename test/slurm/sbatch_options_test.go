package slurm

import (
	"fmt"
	"math/rand/v2"
	"strings"

	. "tutti/test/harness"
)

// sbatchOptions is the options of one sbatch.
type sbatchOptions struct {
	options []string
	// countsTasks means that they say how many tasks there are, in some way.
	countsTasks bool
}

func (r sbatchOptions) String() string { return strings.Join(r.options, " ") }

func (r sbatchOptions) has(prefix string) bool { return strings.Contains(" "+r.String(), " "+prefix) }

// optionDrawer draws requests from the options that users combine. Slurm refuses some of the combinations.
type optionDrawer struct {
	*rand.Rand
	sbatchOptions
	nodes int
}

func drawOptions(seed uint64, index int) sbatchOptions {
	r := &optionDrawer{Rand: rand.New(rand.NewPCG(seed, uint64(index)))}
	r.drawNodes()
	r.drawTasks()
	r.drawCPUs()
	if r.chance(60) {
		r.drawGPUs()
	}
	if r.chance(25) {
		r.add("--exclusive")
	}
	if r.chance(30) {
		r.add("--distribution=%s", r.oneOf("cyclic", "cyclic", "block", "plane=2", "cyclic:block", "block:block,Pack"))
	}
	if r.chance(40) { // tutti's step then overlaps in every release, and must ask for the GPUs
		r.add("--network=no_vni")
	}
	return r.sbatchOptions
}

func (r *optionDrawer) add(format string, args ...any) {
	r.options = append(r.options, Fill(format, args))
}

func (r *optionDrawer) chance(percent int) bool { return r.IntN(100) < percent }

func (r *optionDrawer) between(low, high int) int { return low + r.IntN(high-low+1) }

func (r *optionDrawer) oneOf(choices ...string) string { return choices[r.IntN(len(choices))] }

func (r *optionDrawer) drawNodes() {
	r.nodes = r.between(1, 3)
	switch r.IntN(6) {
	case 0:
	case 1:
		r.add("--nodes=%d-%d", r.nodes, r.nodes+1)
	case 2, 3:
		var names []string
		for _, node := range r.Perm(4)[:r.nodes] {
			names = append(names, fmt.Sprint("n", node+1))
		}
		r.add("--nodelist=%s", strings.Join(names, ","))
	default:
		r.add("--nodes=%d", r.nodes)
	}
}

func (r *optionDrawer) drawTasks() {
	perNode, kind := r.between(1, 4), r.IntN(10)
	r.countsTasks = kind > 1
	switch kind {
	case 0, 1:
	case 2, 3:
		r.add("--ntasks-per-node=%d", perNode)
	case 4:
		r.add("--ntasks-per-node=%d", perNode)
		r.add("--ntasks=%d", r.between(r.nodes, r.nodes*perNode))
	case 5:
		r.add("--ntasks=%d", r.between(r.nodes, r.nodes*4))
		r.add(r.oneOf("--ntasks-per-socket=2", "--ntasks-per-core=1", "--overcommit"))
	default:
		r.add("--ntasks=%d", r.between(r.nodes, r.nodes*4))
	}
}

func (r *optionDrawer) drawCPUs() {
	if r.chance(50) {
		r.add("--cpus-per-task=%d", r.between(1, 4))
	}
	if r.chance(30) && !r.has("--ntasks-per-core") {
		r.add(r.oneOf("--hint=nomultithread", "--threads-per-core=1", "--threads-per-core=2"))
	}
}

func (r *optionDrawer) drawGPUs() {
	count, kind := r.oneOf("1", "1", "2", "fake:2"), r.IntN(8)
	switch {
	case kind == 0:
		r.add("--gres=gpu:%s", r.oneOf(count, "4"))
	case kind <= 2:
		r.add("--gpus-per-node=%s", r.oneOf(count, "3"))
	case kind <= 4 && r.countsTasks:
		r.add("--gpus-per-task=%s", count)
	case kind == 5 && !r.has("--ntasks"):
		r.countsTasks = true
		r.add("--gpus=%d", r.between(r.nodes, 2*r.nodes))
		r.add(r.oneOf("--ntasks-per-gpu=1", "--ntasks-per-gpu=2", "--gpus-per-task=1"))
	case kind == 6 && r.chance(30):
		r.add("--gpus-per-socket=1")
		r.add("--sockets-per-node=%d", r.between(1, 2))
	default:
		r.add("--gpus=%d", r.between(r.nodes, 3*r.nodes))
	}

	if r.chance(15) && !r.has("--cpus-per-task") {
		r.add("--cpus-per-gpu=%d", r.between(1, 3))
	}
	if r.chance(40) {
		r.add("--gpu-bind=%s", r.oneOf(
			"none", "closest", "single:1", "single:2", "per_task:1", "map_gpu:1,0", "map_gpu:0*2,1", "mask_gpu:0x3,0x1"))
	}
}
