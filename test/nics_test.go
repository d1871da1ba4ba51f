package test

import (
	"fmt"
	"syscall"
	"testing"
)

// createService makes a service from the lines of its file.
func createService(s *shell, nic, lines string) result {
	s.t.Helper()
	return s.run(`printf "%s" | cxi_service create -d %s -y /dev/stdin`, lines, nic)
}

func TestOnlyWorkingNICsNeedAService(t *testing.T) {
	t.Parallel()
	s, program := newSlingshotCluster(t, 2, "cxi14"), openMPI5.program(t)
	for _, node := range []string{"n1", "n2"} {
		createService(s.on(node), "cxi1", `restricted_vnis: 1\nvnis:\n  vni: 77\n`).exits(0)
	}
	s.run("tutti -host n1,n2 %s hello", program).exits(125).says(`^n\[1-2\]: no enabled Slingshot service`, "")

	for _, node := range []string{"n1", "n2"} {
		s.on(node).run("echo down | tee /sys/class/cxi/cxi0/device/properties/link >/sys/class/net/hsn0/operstate").succeeds()
	}
	s.run("tutti -host n1,n2 probe").exits(0).printsLines("n1 cxi1:service=20,vni=77", "n2 cxi1:service=30,vni=77").
		says(`^warning: n\[1-2\]: the link of cxi0 is down`)
	s.run("tutti -host n1 printenv FI_PROVIDER").prints("")
}

// The libfabric of the tests is too old to look for such a service, so only tutti's judgement is checked.
func TestAServiceOfTheNetworkNamespaceCounts(t *testing.T) {
	t.Parallel()
	s := newSlingshotCluster(t, 2, "cxi14")
	const ofNamespace = `restricted_members: 1\nrestricted_vnis: 1\nvnis:\n  vni: 88\nmembers:\n  - type: netns\n    id: `
	for _, nic := range []string{"cxi0", "cxi1"} {
		createService(s.on("n1"), nic, ofNamespace+`$(stat -Lc %i /proc/self/ns/net)\n`).exits(0)
		createService(s.on("n2"), nic, ofNamespace+`12345\n`).exits(0)
	}

	s.run("tutti -host n1 sh -c 'echo ${FI_PROVIDER-any}'").succeeds().prints("any\n")
	s.run("tutti -host n2 sh -c 'echo ${FI_PROVIDER-any}'").prints("^cxi\n").says("no enabled Slingshot service")
}

func TestTheDaemonsServicesFitTheNIC(t *testing.T) {
	t.Parallel()
	s := newSlingshotCluster(t, 1, "cxi14").on("n1")
	const (
		limited = `resource_limits: 1\nrestricted_vnis: 1\nvnis:\n  vni: 5000\nlimits:\n`
		pool    = limited + `  - name: TLEs\n    max: 8\n    res: 8\n`
	)
	s.run("echo 4000 >/run/cxi/les; printf 'range 3000-3099\nroot 3001\n' >$TOOLS/vnis").succeeds()
	for range 3 {
		createService(s, "cxi1", pool).exits(0)
	}
	// The controls: the stand-in refuses what the driver would.
	createService(s, "cxi1", pool).mentions("No space left")
	createService(s, "cxi0", limited+`  - name: LEs\n    max: 16384\n    res: 0\n`).mentions("Invalid argument")

	daemon := startDaemon(s, "n1")
	s.write("limits", "#!/bin/sh\nprobe\nfor service in cxi0:10 cxi1:23; do\n"+
		"cxi_service list -v -d ${service%:*} -s ${service#*:} | awk '$1 ~ /LEs$/ { print $1, $3, $5 }' | xargs\ndone\n")
	s.run("tutti -n 1 ./limits").succeeds().
		prints("n1 cxi0:service=10,vni=3001 cxi1:service=23,vni=3001\nLEs 4000 0 TLEs 8 8\nLEs 4000 0 TLEs 0 0\n")

	daemon.signal(syscall.SIGTERM)
	daemon.wait().mentions("cxi1 has no pool of trigger list entries left for uid 0")
}

func TestRanksOfAlternatePackagesUseAllNICs(t *testing.T) {
	t.Parallel()
	first, second := twoCores(t)
	s := newRig(t)
	for nic, cpu := range []int{first, first, second, second} {
		s.put(fmt.Sprintf("/sys/class/cxi/cxi%d/device/local_cpulist", nic), fmt.Sprint(cpu))
	}

	s.run("tutti --oversubscribe --slingshot unchecked --nearest-nic -n 4 --cpu-bind list:%d:%d:%[1]d:%[2]d "+
		"sh -c 'echo $TUTTI_RANK $FI_CXI_DEVICE_NAME'", first, second).
		succeeds().printsLines("0 cxi0", "1 cxi2", "2 cxi1", "3 cxi3")
}

func TestOnlySlurmsCollectiveSettingsAreDropped(t *testing.T) {
	t.Parallel()
	s := newShell(t, "FI_CXI_COLL_JOB_ID=stale", "FI_CXI_HWCOLL_MIN_NODES=4", "FI_CXI_COLL_RETRY_USEC=5")
	s.run("tutti -n 1 -x FI_CXI_COLL_USE_DMA_PUT=1 env | grep ^FI_CXI").succeeds().
		printsLines("FI_CXI_COLL_RETRY_USEC=5", "FI_CXI_COLL_USE_DMA_PUT=1")
}
