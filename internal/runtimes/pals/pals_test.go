package pals

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
)

func TestASpareTakesTheNumberOfTheNodeThatItReplaces(t *testing.T) {
	j := Job{Hosts: "nid000012,login", CPUsPerRank: 3}
	layout := job.LayoutOf([]int{5, 5, 1})
	file, err := j.File([]job.App{{Count: 1}, {Count: 2}}, layout, nil)
	if err != nil {
		t.Fatal(err)
	}

	var got struct {
		Header   header
		Programs [2]programEntry
		Ranks    [3]rankEntry
		Nodes    [2]nodeEntry
	}
	length, err := binary.Decode(file, binary.NativeEndian, &got)
	text := fmt.Sprint(err, length, len(file), got.Programs, got.Ranks, got.Nodes[0].NID, got.Nodes[1].NID)
	if want := "<nil> 356 356 [{1 1 3} {2 1 3}] [{0 0 0} {1 1 0} {0 1 1}] 12 -1"; text != want {
		t.Errorf("got %s, want %s", text, want)
	}
	if number := j.NodeVariables(layout, 5, "/s").Get("PALS_NODEID"); number != "0" {
		t.Errorf("the spare is node %s", number)
	}
}

func TestProfiles(t *testing.T) {
	good := job.Env{"SLINGSHOT_VNIS=258,3", "SLINGSHOT_DEVICES=cxi0,cxi1", "SLINGSHOT_SVC_IDS=5,6", "SLINGSHOT_TCS=0xf"}
	profiles, err := profilesOf(good)
	second, _ := binary.Append(nil, binary.LittleEndian, profiles[1:])
	want := "06000000" + "0f000000" + "0201030000000000" + "02" + "63786931" + strings.Repeat("00", 12+3)
	if err != nil || hex.EncodeToString(second) != want {
		t.Errorf("got %x and %v, want %s", second, err, want)
	}

	profiles, err = profilesOf(good[1:])
	if profiles != nil || err != nil {
		t.Errorf("credentials without a VNI give %v and %v", profiles, err)
	}

	for _, bad := range []string{
		"SLINGSHOT_VNIS=65536", "SLINGSHOT_VNIS=1,2,3,4,5", "SLINGSHOT_SVC_IDS=5,x", "SLINGSHOT_TCS=all",
		"SLINGSHOT_DEVICES=cxi0,", "SLINGSHOT_DEVICES=cxi0,0123456789abcdef",
	} {
		name, _, _ := strings.Cut(bad, "=")
		_, err := profilesOf(good.With(job.Env{bad}))
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s gives %v", bad, err)
		}
	}
}

// request has one rank of one program on each node.
func request(settings job.Settings, programs ...Program) Request {
	r := Request{Settings: settings, Plan: &job.Plan{}, Hostnames: map[int]string{}}
	r.Plan.Layout = job.Layout{{Nodes: len(programs), PerNode: 1}}
	for node, program := range programs {
		idle := Program{App: 1, Name: "idle", Library: mpilib.IntelMPI}
		r.Names = append(r.Names, fmt.Sprint("n", node))
		r.Programs.Add(node, []Program{program, idle})
		r.Plan.Nodes = append(r.Plan.Nodes, job.NodePlan{Node: node, Seats: []job.Seat{{Rank: node}}})
	}
	return r
}

func TestWhoGetsALaunchFile(t *testing.T) {
	cray, open := Program{Name: "a", Library: mpilib.CrayMPICH}, Program{Name: "b", Library: mpilib.OpenMPI5}
	wrapper, spawner := Program{Name: "sh"}, Program{Name: "s", Library: mpilib.CrayMPICH, Spawns: true}
	plain, asked := job.Settings{}, job.Settings{PMI: job.PMISettings{PALS: true}}
	tolerant := job.Settings{PMI: asked.PMI, Tolerant: true}

	for i, c := range []struct {
		Request
		want string
	}{
		{request(plain, cray, cray), "a file"},
		{request(plain, wrapper), "none"},
		{request(asked, wrapper), "a file"},
		{request(asked, wrapper, cray), "a file"},
		{request(asked, wrapper, open), "none"},
		{request(tolerant, open), "none"},
		{request(plain, wrapper, cray), "which waits for every rank, and sh on n0 links no MPI"},
		{request(asked, cray, open), "a on n0 uses Cray MPICH, and b on n1 uses Open MPI 5"},
		{request(tolerant, cray), "--with-ft: a uses Cray MPICH"},
		{request(tolerant, wrapper), "--with-ft: --pals"},
		{request(plain, spawner), "s has a call of MPI_Comm_spawn"},
		{request(job.Settings{Disabled: job.CanSpawn}, spawner), "a file"},
	} {
		admitted, warnings, err := c.Admit()
		got := "none"
		switch {
		case err != nil:
			got = err.Error()
		case admitted != nil:
			got = "a file"
		}
		if !strings.Contains(got, c.want) || warnings != nil {
			t.Errorf("case %d: got %s and %v, want %s", i, got, warnings, c.want)
		}
	}
}

func TestOnlyUnusualProgramsAreKept(t *testing.T) {
	var all Programs
	for node, name := range []string{"a", "a", "b", "a", "c"} {
		all.Add(node, []Program{{Name: name}})
	}

	names := ""
	for node := range 6 { // The last has no agent.
		names += all.of(node)[0].Name
	}
	if names != "aabaca" || len(all.unusual) != 2 {
		t.Errorf("got %s from %v", names, all)
	}
}

func TestHostsResolveOnEveryNode(t *testing.T) {
	r := request(job.Settings{}, Program{}, Program{}, Program{}, Program{})
	r.Names = []string{"localhost", "127.0.0.1", "alias", "10.0.0.4"}
	for node := range r.Names {
		r.Hostnames[node] = fmt.Sprint("own", node)
	}
	hosts, err := r.hosts()
	if got := fmt.Sprint(hosts, err); got != "[own0 own1 own2 10.0.0.4] <nil>" {
		t.Error(got)
	}

	r.Hostnames[0] = strings.Repeat("x", 64)
	_, err = r.hosts()
	if err == nil {
		t.Error("a name that would be cut was taken")
	}
}

func TestBlocks(t *testing.T) {
	if !isInBlocks(job.LayoutOf([]int{3, 3, 0, 1, 1})) || isInBlocks(job.LayoutOf([]int{0, 0, 1, 1, 0})) {
		t.Error("a layout is in blocks if each node's ranks are consecutive")
	}
}

func TestFluxsPMIDoesNotHideCrays(t *testing.T) {
	flux := job.Env{"FLUX_PMI_LIBRARY_PATH=/usr/lib/flux/libpmi.so"}
	for path, want := range map[string]string{
		"/usr/lib/flux:/a::/usr/lib/flux/": "[LD_LIBRARY_PATH=/a:]", "/usr/lib/flux": "[]",
	} {
		got := fmt.Sprint(WithoutFluxPMI(job.Env{"LD_LIBRARY_PATH=" + path}, flux))
		if got != want {
			t.Errorf("%s gives %s, want %s", path, got, want)
		}
	}
}

func TestAProcessMustSeeItsLaunchFile(t *testing.T) {
	isMissing := func(path string) bool { return path == "/gone" }
	if found := Unserved("a", job.Env{"PALS_APINFO=/here"}, isMissing); found != nil {
		t.Error(found)
	}
	if found := Unserved("a", job.Env{"PALS_APINFO=/gone"}, isMissing); !strings.Contains(found.Reason, "cannot see") {
		t.Error(found)
	}
}

// settle runs a search on nodes that each have some ports taken.
func settle(s *Search, taken []map[uint16]bool) (ports []uint16, rounds int, failure *job.Failure) {
	for ports == nil && failure == nil {
		var claims [][]uint16
		for _, ofNode := range taken {
			isTaken := func(port uint16) bool { return ofNode[port] }
			claims = append(claims, slices.DeleteFunc(slices.Clone(s.Proposal()), isTaken))
		}
		ports, failure = s.Narrow(claims)
		rounds++
	}
	return ports, rounds, failure
}

func TestASearchFindsCommonPortsIfThereAreAny(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for trial := range 300 {
		size, programs := 1+random.IntN(300), 1+random.IntN(4)
		taken, anywhere := make([]map[uint16]bool, 1+random.IntN(8)), map[uint16]bool{}
		for node := range taken {
			taken[node] = map[uint16]bool{}
			for range random.IntN(2 * size) {
				port := uint16(2000 + random.IntN(size))
				taken[node][port], anywhere[port] = true, true
			}
		}

		within := job.Ports{First: 2000, Last: uint16(1999 + size)}
		ports, _, failure := settle(NewSearch(programs, within, random.IntN(1<<16)), taken)
		isUnfit := func(port uint16) bool { return anywhere[port] || port < within.First || port > within.Last }
		free := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ports))), isUnfit)
		exists := size-len(anywhere) > programs
		if exists != (failure == nil) || exists && len(free) != programs+1 {
			t.Fatalf("trial %d: got %v and %v, with %d of %d taken", trial, ports, failure, len(anywhere), size)
		}
	}
}

func TestTenThousandBusyNodesAgreeInAFewRounds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	taken := make([]map[uint16]bool, 10_000)
	for node := range taken { // Each has a job of its own, so that 19 of 20 ports are taken somewhere.
		port := usualPorts.First + uint16(random.IntN(7000))
		taken[node] = map[uint16]bool{port: true, port + 1: true}
	}

	ports, rounds, failure := settle(NewSearch(1, job.Ports{}, 0), taken)
	if len(ports) != 2 || rounds > 8 {
		t.Errorf("got %v and %v after %d rounds", ports, failure, rounds)
	}
}
