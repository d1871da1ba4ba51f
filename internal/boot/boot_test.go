package boot

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/wire"
)

func TestSrunFlagsByVersion(t *testing.T) {
	const overlap, external = "--overlap --whole --mem=0", "--external-launcher"
	for printed, want := range map[string]string{
		"slurm 20.02.7": "--mem=0", "slurm 20.11.9": overlap, "slurm-wlm 22.05.8": overlap, "slurm 23.02.8": overlap,
		"slurm 23.11.0": overlap, "slurm 23.11.6": overlap, "slurm 23.11.7": external, "slurm 24.05.0-0rc1": external, "slurm 26.05.1": external,
	} {
		version, err := parseSlurmVersion(printed + "\n")
		flags := strings.Join(stepShape{version: version, job: "7", hosts: []string{"n1", "n2"}}.flags(), " ")
		if err != nil || !strings.HasSuffix(flags, "--wait=0 "+want) || !strings.Contains(flags, "--nodelist=n[1-2] --nodes=2 --ntasks=2 ") {
			t.Errorf("%s: got %s, %v", printed, flags, err)
		}
	}
}

func TestReadAllocation(t *testing.T) {
	const slurm = "SLURM_JOB_ID=7 SLURM_JOB_NODELIST=n[1-3] SLURM_JOB_CPUS_PER_NODE=8(x3) "
	for env, want := range map[string]string{
		slurm + "SLURM_TASKS_PER_NODE=5,1(x2)":                        "n1:5 n2:1 n3:1",
		slurm + "SLURM_CPUS_PER_TASK=4":                               "n1:2 n2:2 n3:2",
		slurm + "SLURM_TASKS_PER_NODE=1 SLURM_STEP_ID=0":              "n1:8 n2:8 n3:8",
		slurm + "SLURM_TASKS_PER_NODE=2(x3) SLURM_STEP_ID=4294967290": "n1:2 n2:2 n3:2",
		slurm + "SLURM_TASKS_PER_NODE=2(x99999999999)":                "does not describe 3 nodes",
		"SLURM_JOB_ID=--help SLURM_JOB_NODELIST=n1":                   `SLURM_JOB_ID is "--help"`,
		"LSB_HOSTS=a":               "a:1",
		"PBS_NODEFILE=/nonexistent": "cannot read the PBS allocation",
	} {
		a, err := ReadAllocation(strings.Fields(env))
		got := fmt.Sprint(err)
		if err == nil {
			got = ""
			for _, host := range a.Hosts {
				got += fmt.Sprintf("%s:%d ", host.Name, host.Slots)
			}
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s", env, got)
		}
	}
}

func TestHostAndUserStaySeparateWords(t *testing.T) {
	got := sshArgv(job.Remote{SSH: []string{"/bin/ssh"}, SSHArgs: []string{"-p", "2"}}, wire.Peer{Host: "n1", User: "me"})
	if want := []string{"/bin/ssh", "-p", "2", "-x", "-T", "-o", "BatchMode=yes", "-l", "me", "n1", readAndRun}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAddressesThatEveryNodeHasComeLast(t *testing.T) {
	own := []Address{{"eth0", netip.MustParsePrefix("192.0.2.1/24")}, {"docker0", netip.MustParsePrefix("198.51.100.1/24")}}
	listed := []string{"docker0=198.51.100.1:9", "ib0=203.0.113.2:9", "eth0=192.0.2.2:9", "lo=127.0.0.1:9"}
	for want, got := range map[string][]netip.AddrPort{
		"[192.0.2.2:9 203.0.113.2:9 198.51.100.1:9]": orderAddresses(listed, own, "", false),
		"[203.0.113.2:9]": orderAddresses(listed, own, "ib0", false),
		"[127.0.0.1:9]":   orderAddresses(listed, own, "", true),
	} {
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestOnlyTheParentIsAdmitted(t *testing.T) {
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	address, secret := []netip.AddrPort{netip.MustParseAddrPort(tcp.Addr().String())}, NewSecret()
	heard := make(chan string)
	go func() {
		conn, err := (&Listener{tcp}).Accept(context.Background(), secret, "n1")
		if err != nil {
			heard <- err.Error()
			return
		}
		text, _ := io.ReadAll(conn)
		heard <- string(text)
	}()
	for range maxStrangers + 10 {
		idle, err := net.Dial("tcp", tcp.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer idle.Close()
	}
	if _, err := dialAny(t.Context(), NewSecret(), "n1", address); err == nil {
		t.Error("a parent accepted an agent with another secret")
	}
	if _, err := dialAny(t.Context(), secret, "n2", address); err == nil {
		t.Error("a parent reached the wrong node")
	}
	// This one does not check the agent, so it is the agent that must refuse.
	trusting, _ := NewSecret().config("n1")
	trusting.VerifyConnection = nil
	if intruder, err := dialOne(t.Context(), trusting, address[0]); err == nil {
		_, _ = io.WriteString(intruder, "intruder")
		_, _ = io.ReadAll(intruder)
	}
	parent, err := dialAny(t.Context(), secret, "n1", address)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(parent, "parent")
	_ = parent.CloseWrite()
	if got := <-heard; got != "parent" {
		t.Errorf("the agent heard %q", got)
	}
}

func TestAskingForAVNI(t *testing.T) {
	one, two, modern := []string{"n1"}, []string{"n1", "n2"}, SlurmVersion{24, 5, 0}
	const overlap, external = " --overlap --whole --mem=0", "--external-launcher"
	for want, shapes := range map[string][]stepShape{
		"--network=single_node_vni" + overlap: {
			{version: modern, hosts: one, switchParameters: "vnis=1024-2000,single_node_vni=user"},
			{version: SlurmVersion{23, 2, 1}, hosts: one, switchParameters: "single_node_vni=user", network: "single_node_vni"},
		},
		"--network=depth=4,job_vni" + overlap: {{version: modern, hosts: two, switchParameters: "job_vni=user,single_node_vni=user", network: "depth=4", jobVNI: true}},
		"--network=no_vni" + overlap:          {{version: modern, hosts: one, switchParameters: "single_node_vni=user", network: "no_vni"}},
		overlap[1:]:                           {{version: SlurmVersion{22, 5, 8}, hosts: one, switchParameters: "single_node_vni=user"}},
		external: {
			{version: modern, hosts: one, switchParameters: "single_node_vni=none", jobVNI: true}, {version: modern, hosts: one, switchParameters: "single_node_vni"},
			{version: modern, hosts: one, switchParameters: "(null)"}, {version: modern, hosts: two, switchParameters: "single_node_vni=user,job_vni=user"},
		},
	} {
		for _, shape := range shapes {
			if flags := strings.Join(shape.flags(), " "); !strings.HasSuffix(flags, "--wait=0 "+want) {
				t.Errorf("%+v: got %s", shape, flags)
			}
		}
	}
	if got := SlurmSetting("SwitchType  = switch/none\nSwitchParameters        = job_vni=user\n", "SwitchParameters"); got != "job_vni=user" {
		t.Errorf("got %q", got)
	}
}
