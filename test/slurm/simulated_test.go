package slurm

import (
	"fmt"
	"strings"
	"testing"

	. "tutti/test/harness"
)

// shape is the hardware that a node's slurmd is told that it has. A core's threads have consecutive numbers.
type shape struct{ sockets, cores, threads, gpus int }

func (s shape) cpus() int { return s.sockets * s.cores * s.threads }

// xml describes it to hwloc, with MASK in place of the CPUs that may be used.
func (s shape) xml() string {
	var text strings.Builder
	open := func(kind string, index, first, count int, more string) {
		const form = `<object type="%s" os_index="%d" cpuset="%#08x" complete_cpuset="%#08[3]x" ` +
			`nodeset="0x00000001" complete_nodeset="0x00000001"%s>` + "\n"
		fmt.Fprintf(&text, form, kind, index, (1<<count-1)<<first, more)
	}

	open("Machine", 0, 0, s.cpus(), ` allowed_cpuset="MASK" allowed_nodeset="0x00000001"`)
	open("NUMANode", 0, 0, s.cpus(), "/")
	for socket := range s.sockets {
		open("Package", socket, socket*s.cores*s.threads, s.cores*s.threads, "")
		for core := socket * s.cores; core < (socket+1)*s.cores; core++ {
			open("Core", core, core*s.threads, s.threads, "")
			for cpu := core * s.threads; cpu < (core+1)*s.threads; cpu++ {
				open("PU", cpu, cpu, 1, "/")
			}
			text.WriteString("</object>\n")
		}
		text.WriteString("</object>\n")
	}
	return "<?xml version=\"1.0\"?>\n<topology version=\"2.0\">\n" + text.String() + "</object>\n</topology>\n"
}

// simulatedProlog tells each task the mask that Slurm chose for it, and shows hwloc its node through that mask.
const simulatedProlog = `#!/bin/sh
node=$(dirname "$0")/$SLURMD_NODENAME
mask=$(cat /run/mask.$SLURM_TASK_PID 2>/dev/null || cat "$node.all")
rm -f /run/mask.$SLURM_TASK_PID
sed "s/MASK/$mask/" "$node.xml" >/run/node.$SLURM_TASK_PID.xml
echo export SIMULATED_MASK=$mask
echo export HWLOC_XMLFILE=/run/node.$SLURM_TASK_PID.xml
`

// newSimulatedCluster has nodes larger than this machine. Slurm allocates their CPUs and works out each task's mask as
// it would on real ones, and tutti plans within its agents' masks. Only the kernel's binding is left out.
func newSimulatedCluster(t *testing.T, nodes []shape, release string) *Shell {
	t.Helper()
	files := NewShell(t)
	files.Write("prolog", simulatedProlog)
	var shapes, gpus []string
	for i, node := range nodes {
		files.Write(fmt.Sprintf("n%d.xml", i+1), node.xml())
		files.Write(fmt.Sprintf("n%d.all", i+1), fmt.Sprintf("%#08x\n", 1<<node.cpus()-1))
		shapes = append(shapes, fmt.Sprintf("%d:%d:%d", node.sockets, node.cores, node.threads))
		gpus = append(gpus, fmt.Sprint(node.gpus))
	}

	library := Compile(t, "gcc", "fakeaffinity", "fakeaffinity.so", "-shared", "-fPIC")
	return NewCluster(t, len(nodes), release,
		"TESTCLUSTER_SHAPES="+strings.Join(shapes, " "), "TESTCLUSTER_GPUS="+strings.Join(gpus, " "),
		"TESTCLUSTER_PRELOAD="+BinDir+"/"+library,
		"TESTCLUSTER_CONF=TaskProlog="+files.Dir+"/prolog")
}
