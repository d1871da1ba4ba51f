package framework

import (
	"cmp"
	"net/netip"
	"strings"
	"testing"

	"tutti/internal/job"
)

// at takes words such as eth0=10.0.0.1/16.
func at(addresses string) (s Site) {
	for word := range strings.FieldsSeq("lo=127.0.0.1/8 " + addresses) {
		name, prefix, _ := strings.Cut(word, "=")
		s.Addresses = append(s.Addresses, Address{netip.MustParsePrefix(prefix), name})
	}
	return s
}

func TestTheNetworkIsOneThatAllNodesReach(t *testing.T) {
	const docker = "docker0=172.17.0.1/16 "
	first, near := at(docker+"eth0=192.168.0.1/24 ib0=10.0.0.1/16"), at(docker+"eno1=192.168.0.2/24 ibp1=10.0.0.2/16")
	for name, c := range map[string]struct {
		sites  []Site
		stated bool
		user   job.Env
		// want has the address, and then each node's interface.
		want string
	}{
		"one node":              {sites: []Site{first}, want: "127.0.0.1 -"},
		"one node with -iface":  {sites: []Site{at("ib0=10.0.0.1/16")}, stated: true, want: "127.0.0.1 ib0"},
		"the first network":     {sites: []Site{first, near}, want: "192.168.0.1 eth0 eno1"},
		"the only common one":   {sites: []Site{first, near, at("ib1=10.0.9.9/16")}, want: "10.0.0.1 ib0 ibp1 ib1"},
		"the user's address":    {sites: []Site{first, near}, user: job.Env{"MASTER_ADDR=10.0.0.1"}, want: "10.0.0.1 ib0 ibp1"},
		"the user's name":       {sites: []Site{first, near}, user: job.Env{"MASTER_ADDR=n1"}, want: "192.168.0.1 eth0 eno1"},
		"routed, with a choice": {sites: []Site{first, near, at("eth0=10.1.0.2/16")}, want: "n1 - - eth0"},
		"routed, with -iface": {
			sites: []Site{first, near, at("eth0=10.1.0.2/16")}, stated: true, want: "192.168.0.1 eth0 eno1 eth0",
		},
		"pods": {sites: []Site{at("eth0=10.0.0.1/32"), at("eth0=10.0.0.2/32")}, want: "10.0.0.1 eth0 eth0"},
		"a second address": {
			sites: []Site{first, at("eth0=169.254.0.2/16 =192.168.0.2/24")}, want: "192.168.0.1 eth0 -",
		},
		"two names of one machine": {sites: []Site{first, first}, want: "n1 - -"},
		"those and another":        {sites: []Site{first, first, near}, want: "192.168.0.1 eth0 eth0 eno1"},
	} {
		network := NewNetwork(c.sites, c.stated, c.user)
		got := network.Address("n1")
		for _, site := range c.sites {
			got += " " + cmp.Or(network.Interfaces(job.Torch, site).Get(glooInterface), "-")
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestNCCLsOwnFilesAreNotOverridden(t *testing.T) {
	sites := []Site{at("eth1=10.0.0.1/16"), at("eth1=10.0.0.2/16")}
	sites[0].NCCLIsSet = SetsNCCLInterface("# NCCL_SOCKET_IFNAME=ib0\nNCCL_DEBUG=WARN\n")
	sites[1].NCCLIsSet = SetsNCCLInterface("NCCL_DEBUG=WARN\nNCCL_SOCKET_IFNAME=ib0\n")
	network := NewNetwork(sites, false, nil)
	for i, want := range []string{"GLOO_SOCKET_IFNAME=eth1 NCCL_SOCKET_IFNAME==eth1", "GLOO_SOCKET_IFNAME=eth1"} {
		if got := strings.Join(network.Interfaces(job.Torch, sites[i]), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestALoopbackAddressIsRefusedForSeveralMachines(t *testing.T) {
	one, other := at("eth0=10.0.0.1/16"), at("eth0=10.0.0.2/16")
	for host, refused := range map[string]bool{
		"localhost": true, "LOCALHOST.localdomain": true, "127.0.1.1": true, "[::1]": true, "0.0.0.0": true,
		"n1": false, "10.0.0.1": false, "localhosting": false,
	} {
		user := job.Env{"MASTER_ADDR=" + host, "JAX_COORDINATOR_ADDRESS=" + host + ":1234"}
		for _, kind := range []job.Framework{job.Torch, job.JAX} {
			apart := NewNetwork([]Site{one, other}, false, user).Check(kind, user)
			together := NewNetwork([]Site{one, one}, false, user).Check(kind, user)
			if (apart != nil) != refused || together != nil {
				t.Errorf("%s for %s: got %v on two machines, and %v on one", host, kind, apart, together)
			}
		}
	}
}
