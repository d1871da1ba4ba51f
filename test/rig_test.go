package test

import (
	"fmt"
	"strings"
	"testing"

	"tutti/test/testenv"
)

// enterRig runs a command in a mount namespace in which ./rig stands in for the drivers' files.
const enterRig = `#!/bin/sh -e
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

// rig is a machine with hardware that we lack. Two of its real cores are in a package each.
type rig struct {
	*shell
	cpus  [2]int
	cards [2]string
}

func newRig(t *testing.T) *rig {
	needRoot(t)
	r := &rig{shell: newShell(t)}
	r.cpus[0], r.cpus[1] = r.onTwoCores()
	r.write("enter", enterRig)
	r.run("mkdir -p rig/dev/shm rig/proc/driver rig/sys/class rig/sys/bus/pci").succeeds()
	r.prefix = append(r.prefix, testenv.Tool(t, "unshare"), "--mount", "./enter")
	return r
}

func (r *rig) put(path, text string) { r.write("rig"+path, text+"\n") }

// plug puts a PCI device into a package, and returns its address. Unlike --topology, the variables that tell hwloc of
// it leave tutti to read the drivers' files.
func (r *rig) plug(pkg, bus int, class, id string) string {
	const device = `<object type="PCIDev" gp_index="%d" pci_busid="%s" pci_type="%s [%s] [0000:0000] 00"/>`
	address := fmt.Sprintf("0000:%02x:00.0", bus)
	r.cards[pkg] += fmt.Sprintf(device, 900+bus, address, class, id)

	const describe = "%s -i 'package:2 core:1 pu:1(indexes=%d,%d)' --of xml"
	plain := r.run(describe, testenv.Tool(r.t, "lstopo-no-graphics"), r.cpus[0], r.cpus[1]).stdout
	parts := strings.Split(plain, `<object type="Core"`)
	r.write("rig.xml", parts[0]+r.cards[0]+`<object type="Core"`+parts[1]+r.cards[1]+`<object type="Core"`+parts[2])
	r.env = r.env.With([]string{"HWLOC_XMLFILE=" + r.dir + "/rig.xml", "HWLOC_THISSYSTEM=1"})
	return address
}

// gives checks each rank's list of GPUs and its package, written as LIST@PACKAGE.
func (r *rig) gives(command, variable string, ranks ...string) {
	r.t.Helper()
	var want []string
	for rank, seat := range ranks {
		list, pkg, _ := strings.Cut(seat, "@")
		want = append(want, fmt.Sprint(rank, " ", list, " ", r.cpus[number(r.t, pkg)]))
	}

	const show = `sh -c 'echo $TUTTI_RANK $%s $(sed -n "s/Cpus_allowed_list://p" /proc/self/status)'`
	r.run("%s --gpus-per-rank 1 "+show, command, variable).exits(0).printsLines(want...)
}
