package test

import (
	"testing"
)

// dockerBridge is what Docker leaves on a node with a running container.
const dockerBridge = `ip link add docker0 type bridge && ip link add guest type veth peer name inside &&
ip link set guest master docker0 up && ip link set inside up && ip link set docker0 up && ip addr add %s dev docker0 &&
until ip link show docker0 | grep -q 'state UP'; do sleep .02; done`

func TestOpenMPIKeepsOffInterfacesThatLeadToNoOtherNode(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2).with(quickInit...)
	n1, n2 := s.on("n1"), s.on("n2")
	const chosen = "tutti -host n1,n2 -l sh -c 'printenv | sed -n s/^OMPI_MCA_btl_tcp_if_.nclude=//p'"
	exchange := func(flags string, l library) {
		t.Helper()
		s.run("tutti -host n1,n2 %s %s", flags, l.build(t, "exchange")).
			succeeds().printsLines(eachRank(2, "rank %d of 2")...)
	}
	s.run(chosen).succeeds().prints("")

	n1.run(dockerBridge, "172.17.0.1/16").succeeds()
	s.run(chosen).succeeds().prints("[0] eth0\n")
	exchange("", openMPI4)

	n2.run(dockerBridge, "172.17.0.1/16").succeeds()
	for _, node := range []*shell{n1, n2} { // This stands for the link to a node's management controller.
		node.run(`ip link add usb0 type veth peer name far && ip addr add 169.254.3.1/24 dev usb0 &&
			ip link set far up && ip link set usb0 up`).succeeds()
	}
	exchange("", openMPI4)
	exchange("", openMPI5)
	exchange("env", openMPI4)
	s.run("tutti --dry-run -host n1,n2 true").succeeds().shows("^  OMPI_MCA_btl_tcp_if_include=eth0$")

	s.write("site.sh", "export OMPI_MCA_btl_tcp_if_exclude=lo,docker0,usb0\n")
	s.write("excludes", "#!/bin/sh\n. ./site.sh\nexec \"$@\"\n")
	s.write("includes", "#!/bin/sh\nkind=include\nexport OMPI_MCA_btl_tcp_if_$kind=eth0\nexec \"$@\"\n")
	for _, choice := range []string{"--mca btl_tcp_if_exclude lo,docker0,usb0", "./excludes", "./includes"} {
		exchange(choice, openMPI4)
	}
	s.with("OMPI_MCA_btl_tcp_if_include=docker0").run(chosen).succeeds().printsLines("[0] docker0", "[1] docker0")

	// A spawned rank must not get the names of its parent's node.
	n1.run(`ip link add other0 type veth peer name other1 && ip addr add 10.77.9.1/24 dev other0 &&
		ip link set other0 up && ip link set other1 up`).succeeds()
	s.write("child", "#!/bin/sh\nprintenv | sed -n s/^OMPI_MCA_btl_tcp_if_.nclude=/has:/p\nexit 9\n")
	s.run("tutti -host n1:1,n2:1 -n 1 %s spawn ./child 1 child host n2", openMPI4.build(t, "dynamic")).
		exits(9).prints("has:eth0\n")
}
