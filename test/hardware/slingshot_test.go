package hardware

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// served is what `probe` prints on a node whose nth service has a VNI.
func served(node, nth, vni int) string {
	return fmt.Sprintf("n%d cxi0:service=%d,vni=%d cxi1:service=%d,vni=%[3]d", node, 10*node+nth, vni, 10*node+10+nth)
}

// openpmix/prrte#2004
func TestEveryRankGetsTheStepsVNI(t *testing.T) {
	t.Parallel()
	s := NewSlingshotCluster(t, 3, "cxi14")
	// The control: mpirun starts its own node's rank outside the step, where the default service puts it on VNI 1.
	s.On("n1").Run("cxi_service enable -s 1 -d cxi0 && cxi_service enable -s 1 -d cxi1").Exits(0)
	s.Batch(3, "PATH=%s/bin:$PATH mpirun --map-by ppr:1:node probe", testenv.Conda(t, "openmpi5")).
		PrintsLines("n1 cxi0:service=1,vni=1 cxi1:service=1,vni=1", served(2, 0, 2010), served(3, 0, 2010))

	s.Batch(3, "SLINGSHOT_VNIS=7 SLINGSHOT_SVC_IDS=1,1 tutti -x SLINGSHOT_DEVICES=cxi9 -x SLINGSHOT_VNIS -N 1 probe").Succeeds().
		PrintsLines(served(1, 0, 2020), served(2, 1, 2020), served(3, 1, 2020))
	s.Batch(2, "tutti --job-vni -N 1 probe").Succeeds().PrintsLines(served(1, 1, 4003), served(2, 2, 4003))
	program := OpenMPI4.Build(t, "dynamic")
	s.Write("child", "#!/bin/sh\nprobe; exec "+program+" quiet\n")
	s.Batch(2, "tutti -n 1 %s spawn ./child 1 x host n2 env SLINGSHOT_VNIS=7", program).Succeeds().PrintsLines(served(2, 3, 2040), "parent has 1 children")
	s.On("n1").Run("touch /run/cxi/single_node_vni")
	s.Batch(1, "tutti probe").Succeeds().PrintsLines(slices.Repeat([]string{served(1, 3, 2050)}, 2)...)
	s.Batch(2, "SLINGSHOT_VNIS=7 tutti --slingshot manual -N 1 printenv SLINGSHOT_VNIS").Succeeds().Prints("7\n7\n")
	s.Batch(1, "tutti --nearest-nic sh -c 'echo $TUTTI_RANK $FI_CXI_DEVICE_NAME'").Succeeds().PrintsLines("0 cxi0", "1 cxi1")

	s.On("n3").Run("touch /run/cxi/astray")
	s.Batch(3, "tutti probe").Exits(125).Prints("").Says(`do not match \(n\[1-2\]: VNI 2080; n3: VNI 999\)`, "--slingshot unchecked")
	s.On("n2").Run("touch /run/cxi/forgetful")
	s.Batch(2, "tutti probe").Exits(125).Says("n2: only SLINGSHOT_VNIS=2090,4009 .*SLINGSHOT_SVC_IDS=\\)", "administrator")
}

func TestAllJobsOfAPoolHaveOneVNI(t *testing.T) {
	t.Parallel()
	s := NewSlingshotCluster(t, 2, "cxi14")
	s.Write("jobs", "#!/bin/sh\nset -e\ntutti -host n2 -n 1 probe\ntutti -N 1 probe\n")

	// A step of its own would give the job of one node no VNI.
	s.Batch(2, "tutti pool ./jobs").Succeeds().PrintsLines(served(2, 0, 2010), served(1, 0, 2010), served(2, 0, 2010))

	s.Run("echo 'range 3000-3099\nroot 3001' >$TOOLS/vnis")
	for _, node := range []string{"n1", "n2"} {
		daemon := startDaemon(s, node)
		defer daemon.Wait()
		defer daemon.Signal(syscall.SIGTERM)
	}
	s.Run("tutti pool -host n1,n2 ./jobs | cut -d, -f3").Succeeds().Prints("vni=3001\nvni=3001\nvni=3001\n")
}

// open-mpi/ompi#13148
func TestNoUsableService(t *testing.T) {
	t.Parallel()
	for _, release := range []string{"cxi13", "cxi14"} { // cxi_service prints differently in each
		s, program := NewSlingshotCluster(t, 2, release), OpenMPI5.Program(t)
		if release == "cxi14" {
			s.Batch(1, "%s/bin/mpirun -n 2 oncxi %s hello", testenv.Conda(t, "openmpi5"), program).Prints("").Mentions("Function not implemented")
			s.Batch(1, "tutti oncxi %s hello", program).Exits(0).PrintsLines(Hellos(2)...).
				Says(`^warning: n1: no enabled Slingshot service admits you, .*FI_PROVIDER=\^cxi.*single_node_vni=all`)
		}
		s.Run("FI_PROVIDER=tcp tutti -host n1 printenv FI_PROVIDER").Succeeds().Prints("tcp\n")
		s.Run("tutti -host n1,n2 %s hello", program).Exits(125).Says(`^n\[1-2\]: no enabled Slingshot service`, "--slingshot unchecked")
		s.Run("tutti -host n1,n2 echo ran").Exits(0).Prints("ran\nran\n").Says("^warning: .*no enabled Slingshot service")
		s.Run("tutti --slingshot unchecked -host n1,n2 echo ran").Succeeds()
		// The live state counts. Release 13 enables a service by a call that the stand-in lacks.
		s.On("n1").Run("for n in 0 1; do printf 'restricted_vnis: 1\nvnis:\n  vni: 77\n' | cxi_service create -d cxi$n -y /dev/stdin; done").Exits(0)
		s.Run("tutti -host n1 probe").Succeeds().PrintsLines(served(1, 0, 77))
		s.On("n1").Run("echo down >/sys/class/cxi/cxi0/device/properties/link; echo 0 >/sys/class/cxi/cxi1/device/properties/pct_eq")
		s.Run("tutti -host n1 true").Exits(0).Says("^warning: n1: the link of cxi0 is down, cxi1 has no retry handler")
		s.Run("for n in n1 n2; do ssh $n 'rm -rf /run/tmp/*'; done") // what the control left
	}
}

func startDaemon(s *Shell, node string) *Running {
	daemon := s.On(node).Start("exec tutti-vnid -table $TOOLS/vnis -cxi-service $TOOLS/cxi_service -grace 2s")
	Await(s.T, "the daemon", func() bool { return s.On(node).Run("grep -q tutti-vnid.sock /proc/net/unix").Status == 0 })
	return daemon
}

func TestVNIDaemon(t *testing.T) {
	t.Parallel()
	s := NewSlingshotCluster(t, 2, "cxi14")
	s.Run(`printf 'range 3000-3099\r\nroot 3001\r\n4242 3002\r\n' >$TOOLS/vnis`)
	stop := func(daemon *Running, signal syscall.Signal) {
		daemon.Signal(signal)
		daemon.Wait()
	}
	n1, n2 := startDaemon(s, "n1"), startDaemon(s, "n2")
	defer func() { stop(n1, syscall.SIGTERM); stop(n2, syscall.SIGTERM) }()
	vnis := func(want string) {
		t.Helper()
		Await(t, "n1's services to have the VNIs "+want, func() bool {
			return s.On("n1").Run("for n in 0 1; do cxi_service list -v -d cxi$n; done | sed -n 's/^ *VNIs *: //p' | grep -v '^1 10' | xargs").Stdout == want+"\n"
		})
	}
	s.Run("tutti -host n1,n2 probe").Succeeds().PrintsLines(served(1, 0, 3001), served(2, 0, 3001))
	vnis("")

	// Two jobs of one user share a service, and another user gets a VNI of their own.
	first, second := s.Start("exec tutti -host n1 sh -c 'echo ready; cat; probe'"), s.Start("exec tutti -host n1 sh -c 'echo ready; cat'")
	first.AwaitOutput("ready", 1)
	second.AwaitOutput("ready", 1)
	s.Run("tutti -host tester@n1 printenv SLINGSHOT_VNIS").Succeeds().Prints("3002\n")
	// The real provider is under root's home, so root tries the other user's service.
	other := s.Start("exec tutti -host tester@n1 sh -c 'echo $SLINGSHOT_SVC_IDS; cat'")
	ids := other.AwaitOutput(`\d+,\d+`, 1)[0][0]
	s.Run("SLINGSHOT_VNIS=3002 SLINGSHOT_DEVICES=cxi0,cxi1 SLINGSHOT_SVC_IDS=%s tutti --slingshot manual -host n1 probe", ids).
		Prints("n1 cxi0:Invalid argument cxi1:Invalid argument\n")
	stop(second, syscall.SIGKILL)
	vnis("3001 3002 3001 3002")

	// A restart keeps a running job's service and a stranger's, and sweeps that of a job that died meanwhile.
	s.On("n1").Run("printf 'restricted_members: 1\nrestricted_vnis: 1\nvnis:\n  vni: 5000\nmembers:\n  - type: uid\n    id: 9\n' | cxi_service create -d cxi0 -y /dev/stdin").Exits(0)
	stop(n1, syscall.SIGKILL)
	stop(other, syscall.SIGKILL)
	n1 = startDaemon(s, "n1")
	vnis("3001 5000 3001")
	s.On("n1").Run("touch /run/cxi/busy")
	Must(t, first.Stdin.Close())
	first.Wait().Succeeds().PrintsLines("ready", served(1, 0, 3001))
	Await(t, "a busy delete", func() bool { return strings.Contains(n1.Stderr.String(), "busy") })
	s.On("n1").Run("rm /run/cxi/busy; touch /run/cxi/full")
	vnis("5000")
	s.Run("tutti -host n1 true").Exits(0).Says("tutti-vnid: .*No space left")
	vnis("5000")

	s.Run("chmod g+w $TOOLS/vnis; tutti-vnid -check -table $TOOLS/vnis -cxi-service $TOOLS/cxi_service").Exits(1).Mentions("nobody else may write it")
}
