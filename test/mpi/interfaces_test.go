package mpi

import (
	"testing"

	. "tutti/test/harness"
)

func TestOpenMPIKeepsOffInterfacesThatLeadToNoOtherNode(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2).With(QuickInit...)
	n1, n2 := s.On("n1"), s.On("n2")
	const chosen = "tutti -host n1,n2 -l sh -c 'printenv | sed -n s/^OMPI_MCA_btl_tcp_if_.nclude=//p'"
	exchange := func(flags string, l Library) {
		t.Helper()
		s.Run("tutti -host n1,n2 %s %s", flags, l.Build(t, "exchange")).
			Succeeds().PrintsLines(EachRank(2, "rank %d of 2")...)
	}
	s.Run(chosen).Succeeds().Prints("")

	n1.Run(DockerBridge, "172.17.0.1/16").Succeeds()
	s.Run(chosen).Succeeds().Prints("[0] eth0\n")
	exchange("", OpenMPI4)

	n2.Run(DockerBridge, "172.17.0.1/16").Succeeds()
	for _, node := range []*Shell{n1, n2} { // This stands for the link to a node's management controller.
		node.Run(`ip link add usb0 type veth peer name far && ip addr add 169.254.3.1/24 dev usb0 &&
			ip link set far up && ip link set usb0 up`).Succeeds()
	}
	exchange("", OpenMPI4)
	exchange("", OpenMPI5)
	exchange("env", OpenMPI4)
	s.Run("tutti --dry-run -host n1,n2 true").Succeeds().Shows("^  OMPI_MCA_btl_tcp_if_include=eth0$")

	s.Write("site.sh", "export OMPI_MCA_btl_tcp_if_exclude=lo,docker0,usb0\n")
	s.Write("excludes", "#!/bin/sh\n. ./site.sh\nexec \"$@\"\n")
	s.Write("includes", "#!/bin/sh\nkind=include\nexport OMPI_MCA_btl_tcp_if_$kind=eth0\nexec \"$@\"\n")
	for _, choice := range []string{"--mca btl_tcp_if_exclude lo,docker0,usb0", "./excludes", "./includes"} {
		exchange(choice, OpenMPI4)
	}
	s.With("OMPI_MCA_btl_tcp_if_include=docker0").Run(chosen).Succeeds().PrintsLines("[0] docker0", "[1] docker0")

	// A spawned rank must not get the names of its parent's node.
	n1.Run(`ip link add other0 type veth peer name other1 && ip addr add 10.77.9.1/24 dev other0 &&
		ip link set other0 up && ip link set other1 up`).Succeeds()
	s.Write("child", "#!/bin/sh\nprintenv | sed -n s/^OMPI_MCA_btl_tcp_if_.nclude=/has:/p\nexit 9\n")
	s.Run("tutti -host n1:1,n2:1 -n 1 %s spawn ./child 1 child host n2", OpenMPI4.Build(t, "dynamic")).
		Exits(9).Prints("has:eth0\n")
}
