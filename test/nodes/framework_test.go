package nodes

import (
	"fmt"
	"testing"

	. "tutti/test/harness"
)

func TestGlooAndNCCLArePointedAtTheNetworkOfTheMeeting(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	for i, node := range []string{"n1", "n2"} {
		const add = "ip link add %s type veth peer name far && ip addr add 10.99.0.%d/24 dev %[1]s && ip link set %[1]s up"
		s.On(node).Run(add, fmt.Sprint("fast", i+1), i+1).Succeeds()
	}
	const launch = "tutti --framework torch -host n1,n2 "
	const show = ` sh -c 'echo $RANK ${GLOO_SOCKET_IFNAME-none} ${NCCL_SOCKET_IFNAME-none}'`

	s.Run(launch+show).Succeeds().PrintsLines("0 eth0 =eth0", "1 eth0 =eth0")
	s.Run(launch+"-iface 10.99.0.0/24"+show).Exits(0).PrintsLines("0 fast1 =fast1", "1 fast2 =fast2")
	s.Run("GLOO_SOCKET_IFNAME=own MASTER_ADDR=10.99.0.1 "+launch+show).Succeeds().PrintsLines("0 own =fast1", "1 own =fast2")
	s.Run(launch + "--dry-run true").Shows(`^  GLOO_SOCKET_IFNAME=eth0 \(for rank 0\)$`)
	s.Write("nccl.conf", "NCCL_SOCKET_IFNAME=ib0\n")
	s.Run("NCCL_CONF_FILE=$PWD/nccl.conf "+launch+show).Succeeds().PrintsLines("0 eth0 none", "1 eth0 none")

	s.Run("MASTER_ADDR=localhost "+launch+show).Exits(125).Prints("").Says("^MASTER_ADDR is localhost", "^unset MASTER_ADDR")
	s.Run("MASTER_ADDR=localhost tutti --framework torch -host n1:1" + show).Succeeds().Prints("0 none none\n")
}
