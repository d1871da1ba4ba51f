package hardware

import (
	"fmt"
	"syscall"
	"testing"

	. "tutti/test/harness"
)

// createService makes a service from the lines of its file.
func createService(s *Shell, nic, lines string) Result {
	s.T.Helper()
	return s.Run(`printf "%s" | cxi_service create -d %s -y /dev/stdin`, lines, nic)
}

func TestOnlyWorkingNICsNeedAService(t *testing.T) {
	t.Parallel()
	s, program := NewSlingshotCluster(t, 2, "cxi14"), OpenMPI5.Program(t)
	for _, node := range []string{"n1", "n2"} {
		createService(s.On(node), "cxi1", `restricted_vnis: 1\nvnis:\n  vni: 77\n`).Exits(0)
	}
	s.Run("tutti -host n1,n2 %s hello", program).Exits(125).Says(`^n\[1-2\]: no enabled Slingshot service`, "")

	for _, node := range []string{"n1", "n2"} {
		s.On(node).Run("echo down | tee /sys/class/cxi/cxi0/device/properties/link >/sys/class/net/hsn0/operstate").Succeeds()
	}
	s.Run("tutti -host n1,n2 probe").Exits(0).PrintsLines("n1 cxi1:service=20,vni=77", "n2 cxi1:service=30,vni=77").
		Says(`^warning: n\[1-2\]: the link of cxi0 is down`)
	s.Run("tutti -host n1 printenv FI_PROVIDER").Prints("")
}

// The libfabric of the tests is too old to look for such a service, so only tutti's judgement is checked.
func TestAServiceOfTheNetworkNamespaceCounts(t *testing.T) {
	t.Parallel()
	s := NewSlingshotCluster(t, 2, "cxi14")
	const ofNamespace = `restricted_members: 1\nrestricted_vnis: 1\nvnis:\n  vni: 88\nmembers:\n  - type: netns\n    id: `
	for _, nic := range []string{"cxi0", "cxi1"} {
		createService(s.On("n1"), nic, ofNamespace+`$(stat -Lc %i /proc/self/ns/net)\n`).Exits(0)
		createService(s.On("n2"), nic, ofNamespace+`12345\n`).Exits(0)
	}

	s.Run("tutti -host n1 sh -c 'echo ${FI_PROVIDER-any}'").Succeeds().Prints("any\n")
	s.Run("tutti -host n2 sh -c 'echo ${FI_PROVIDER-any}'").Prints("^cxi\n").Says("no enabled Slingshot service")
}

func TestTheDaemonsServicesFitTheNIC(t *testing.T) {
	t.Parallel()
	s := NewSlingshotCluster(t, 1, "cxi14").On("n1")
	const (
		limited = `resource_limits: 1\nrestricted_vnis: 1\nvnis:\n  vni: 5000\nlimits:\n`
		pool    = limited + `  - name: TLEs\n    max: 8\n    res: 8\n`
	)
	s.Run("echo 4000 >/run/cxi/les; printf 'range 3000-3099\nroot 3001\n' >$TOOLS/vnis").Succeeds()
	for range 3 {
		createService(s, "cxi1", pool).Exits(0)
	}
	// The controls: the stand-in refuses what the driver would.
	createService(s, "cxi1", pool).Mentions("No space left")
	createService(s, "cxi0", limited+`  - name: LEs\n    max: 16384\n    res: 0\n`).Mentions("Invalid argument")

	daemon := startDaemon(s, "n1")
	s.Write("limits", "#!/bin/sh\nprobe\nfor service in cxi0:10 cxi1:23; do\n"+
		"cxi_service list -v -d ${service%:*} -s ${service#*:} | awk '$1 ~ /LEs$/ { print $1, $3, $5 }' | xargs\ndone\n")
	s.Run("tutti -n 1 ./limits").Succeeds().
		Prints("n1 cxi0:service=10,vni=3001 cxi1:service=23,vni=3001\nLEs 4000 0 TLEs 8 8\nLEs 4000 0 TLEs 0 0\n")

	daemon.Signal(syscall.SIGTERM)
	daemon.Wait().Mentions("cxi1 has no pool of trigger list entries left for uid 0")
}

func TestRanksOfAlternatePackagesUseAllNICs(t *testing.T) {
	t.Parallel()
	first, second := TwoCores(t)
	s := newSimulatedNode(t)
	for nic, cpu := range []int{first, first, second, second} {
		s.put(fmt.Sprintf("/sys/class/cxi/cxi%d/device/local_cpulist", nic), fmt.Sprint(cpu))
	}

	s.Run("tutti --oversubscribe --slingshot unchecked --nearest-nic -n 4 --cpu-bind list:%d:%d:%[1]d:%[2]d "+
		"sh -c 'echo $TUTTI_RANK $FI_CXI_DEVICE_NAME'", first, second).
		Succeeds().PrintsLines("0 cxi0", "1 cxi2", "2 cxi1", "3 cxi3")
}

func TestOnlySlurmsCollectiveSettingsAreDropped(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "FI_CXI_COLL_JOB_ID=stale", "FI_CXI_HWCOLL_MIN_NODES=4", "FI_CXI_COLL_RETRY_USEC=5")
	s.Run("tutti -n 1 -x FI_CXI_COLL_USE_DMA_PUT=1 env | grep ^FI_CXI").Succeeds().
		PrintsLines("FI_CXI_COLL_RETRY_USEC=5", "FI_CXI_COLL_USE_DMA_PUT=1")
}
