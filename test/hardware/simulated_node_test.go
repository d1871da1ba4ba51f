package hardware

import (
	"fmt"
	"strings"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// enterSimulatedNode runs a command in a mount namespace in which ./rig stands in for the drivers' files.
const enterSimulatedNode = `#!/bin/sh -e
for device in null zero urandom; do
	touch rig/dev/$device
	mount --bind /dev/$device rig/dev/$device
done
mount --bind /dev/shm rig/dev/shm
for dir in proc/driver sys/class sys/bus/pci dev; do
	mount --rbind rig/$dir /$dir
done
exec "$@"
`

// simulatedNode is a machine with hardware that we lack. Two of its real cores are in a package each.
type simulatedNode struct {
	*Shell
	cpus  [2]int
	cards [2]string
}

func newSimulatedNode(t *testing.T) *simulatedNode {
	NeedRoot(t)
	r := &simulatedNode{Shell: NewShell(t)}
	r.cpus[0], r.cpus[1] = r.OnTwoCores()
	r.Write("enter", enterSimulatedNode)
	r.Run("mkdir -p rig/dev/shm rig/proc/driver rig/sys/class rig/sys/bus/pci").Succeeds()
	r.Prefix = append(r.Prefix, testenv.Tool(t, "unshare"), "--mount", "./enter")
	return r
}

func (r *simulatedNode) put(path, text string) { r.Write("rig"+path, text+"\n") }

// plug puts a PCI device into a package, and returns its address. Unlike --topology, the variables that tell hwloc of
// it leave tutti to read the drivers' files.
func (r *simulatedNode) plug(pkg, bus int, class, id string) string {
	const device = `<object type="PCIDev" gp_index="%d" pci_busid="%s" pci_type="%s [%s] [0000:0000] 00"/>`
	address := fmt.Sprintf("0000:%02x:00.0", bus)
	r.cards[pkg] += fmt.Sprintf(device, 900+bus, address, class, id)

	const describe = "%s -i 'package:2 core:1 pu:1(indexes=%d,%d)' --of xml"
	plain := r.Run(describe, testenv.Tool(r.T, "lstopo-no-graphics"), r.cpus[0], r.cpus[1]).Stdout
	parts := strings.Split(plain, `<object type="Core"`)
	r.Write("rig.xml", parts[0]+r.cards[0]+`<object type="Core"`+parts[1]+r.cards[1]+`<object type="Core"`+parts[2])
	r.Env = r.Env.With([]string{"HWLOC_XMLFILE=" + r.Dir + "/rig.xml", "HWLOC_THISSYSTEM=1"})
	return address
}

// gives checks each rank's list of GPUs and its package, written as LIST@PACKAGE.
func (r *simulatedNode) gives(command, variable string, ranks ...string) {
	r.T.Helper()
	var want []string
	for rank, seat := range ranks {
		list, pkg, _ := strings.Cut(seat, "@")
		want = append(want, fmt.Sprint(rank, " ", list, " ", r.cpus[Number(r.T, pkg)]))
	}

	const show = `sh -c 'echo $TUTTI_RANK $%s $(sed -n "s/Cpus_allowed_list://p" /proc/self/status)'`
	r.Run("%s --gpus-per-rank 1 "+show, command, variable).Exits(0).PrintsLines(want...)
}
