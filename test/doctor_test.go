package test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// runDoctor runs a command that prints the doctor's JSON, and gives its stdout one line for each check.
func runDoctor(s *shell, command string, args ...any) result {
	s.t.Helper()
	return findings(s.run(command, args...))
}

func findings(r result) result {
	r.t.Helper()
	var report struct {
		Checks []struct {
			Name, Status, Message, Fix string
			Hosts                      []string
		}
	}
	r.check(json.Unmarshal([]byte(r.stdout), &report) == nil, "JSON")
	r.stdout = ""
	for _, c := range report.Checks {
		r.check((c.Status == "ok") == (c.Fix == ""), "a fix with each fault only: %v", c)
		r.stdout += fmt.Sprintf("%s %s [%s] %s; %s\n", c.Status, c.Name, strings.Join(c.Hosts, ","), c.Message, c.Fix)
	}
	return r
}

func TestDoctorOnHealthyNodes(t *testing.T) {
	forLibraries(t, mainLibraries, func(t *testing.T, l library) {
		s := newCluster(t, 2).with(quickInit...)
		r := runDoctor(s, "tutti doctor --json -host n1,n2 %s", l.program(t)).exits(0)
		for _, check := range []string{`agent \[n1,n2\] started through ssh`, `program \[n1,n2\]`, `network \[n1,n2\]`, "MPI init", "MPI split", "MPI names"} {
			r.shows("^ok " + check)
		}
		if l != mpich5 { // over UCX it has no room for a port's name
			r.shows("^ok MPI spawn").shows("^ok MPI connect")
		}
	})
}

func TestDoctorFindsLocalFaults(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s, program := newShell(t).with(quickInit...), openMPI4.program(t)
	const doctor = "tutti doctor --json "
	s.run(unloadable).succeeds()
	s.run("tutti doctor").succeeds().shows(`^ok +MPI init +two ranks`).shows("^0 failures")
	runDoctor(s, doctor+"./missing").exits(1).shows("^failure program .*cannot run ./missing")
	runDoctor(s, doctor+"./unloadable").exits(1).shows("^failure program .*needs libmesh.so").shows("^warning mpi")
	runDoctor(s, doctor+"--libpmix none %s", program).exits(1).shows("^failure libpmix")
	runDoctor(s, doctor+"-wdir /nowhere true").exits(1).shows("^failure directory")
	runDoctor(s, fullShm+doctor+"true").exits(1).shows("^failure /dev/shm .*only 0 MiB")
	runDoctor(s, "TMPDIR=/nowhere "+doctor+"true").exits(0).shows("^warning TMPDIR")
	runDoctor(s, "ulimit -n 200; "+doctor+"true").shows("^warning open files .*200")
	first, _ := twoCores(t)
	runDoctor(s, "taskset -c %d "+doctor+"true", first).shows("^warning CPUs .*1 of")
	runDoctor(s, doctor+"--no-spawn --no-name-service %s", program).exits(0).shows("^warning MPI spawn").shows("^ok MPI connect").shows("^warning MPI names")
	runDoctor(s, doctor+"--mca pml none_such %s", program).exits(1).shows("^failure MPI init")
	s.run(`echo 'int pause(void); int MPI_Init(void) { return pause(); }' | gcc -shared -fPIC -xc - -o libmpi.so.12 &&
		echo 'int MPI_Init(void); int main(void) { return MPI_Init(); }' | gcc -xc - -o hangs -L. -l:libmpi.so.12 -Wl,-rpath,$PWD`).succeeds()
	runDoctor(s, doctor+"--timeout 1 ./hangs").exits(1).shows("^failure MPI init .*it hung")
}

func TestDoctorFindsClusterFaults(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 3)
	const doctor = "tutti doctor --json -host n1,n2,n3 /run/app"
	for node, program := range map[string]string{"n1": "true", "n2": "true", "n3": "false"} {
		s.on(node).run("cp /bin/%s /run/app; ip link add docker0 type veth; ip addr add 172.17.0.1/16 dev docker0; ip link set docker0 up", program).succeeds()
	}
	runDoctor(s, doctor).exits(0).shows(`^ok program \[n1,n2\]`).shows(`^warning program \[\] the nodes differ`).
		shows(`^warning network \[n1,n2,n3\] docker0 \(172.17.0.1\) has the same address.*btl_tcp_if_include=`)
	findings(s.batch(2, "tutti doctor --json true")).shows(`^ok agent \[n1,n2\] started through srun`)
	restore := s.drop("n2", "tcp dport != 22")
	runDoctor(s, doctor).exits(1).shows(`^failure network \[n1\] cannot reach n2`)
	restore()
	runDoctor(s, "tutti doctor --json --ssh false -host n1,n2").exits(1).shows(`^failure agent \[n1\]`).shows(`^failure agent \[n2\]`)
	// The nodes that were to be started by a dead one are still checked.
	runDoctor(s, "tutti doctor --json --fan-out 1 -host nowhere,n1,neither,n3 true").exits(1).
		shows(`^failure agent \[nowhere\] cannot reach nowhere`).shows(`^failure agent \[neither\]`).shows(`^ok network \[n1,n3\]`)
}

// open-mpi/ompi#13148
func TestDoctorFindsTheDisabledService(t *testing.T) {
	t.Parallel()
	s := newSlingshotCluster(t, 2, "cxi14")
	s.on("n1").run("echo down >/sys/class/cxi/cxi0/device/properties/link")
	findings(s.batch(1, "ulimit -l 64; tutti doctor --json true; true")).
		shows("^failure Slingshot .*n1: no enabled Slingshot service admits you.*single_node_vni").
		shows("^warning Slingshot .*link of cxi0 is down").shows("^warning Slingshot .*SwitchType=switch/none").shows("^warning locked memory")
	// Debian's Slurm has no Slingshot plug-in, so it cannot really have these settings.
	for answer, want := range map[string]string{
		"exit 1": "^warning Slingshot .*cannot read Slurm's switch settings",
		"echo SwitchType = switch/hpe_slingshot; echo SwitchParameters = job_vni":              "^warning Slingshot .*steps of one node get no VNI",
		"echo SwitchType = switch/hpe_slingshot; echo SwitchParameters = single_node_vni=none": "^warning Slingshot .*steps of one node get no VNI",
		"echo SwitchType = switch/hpe_slingshot; echo SwitchParameters = Single_Node_VNI=user": "^ok Slingshot .*Slurm has SwitchType",
	} {
		s.write("scontrol", "#!/bin/sh\n"+answer+"\n")
		findings(s.batch(2, "PATH=$PWD:$PATH tutti doctor --json true")).shows(want)
	}
	findings(s.batch(2, "tutti doctor --json true")).exits(0).shows(`^ok Slingshot .*n\[1-2\]: 2 NICs, VNI 20`)
}

func TestDoctorFindsQuotaAndMissingHwloc(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s := newShell(t)
	enter := s.cgroup("cpu", map[string]string{"cpu.cfs_quota_us": "50000", "cpu.max": "50000 100000"})
	runDoctor(s, enter+"tutti doctor --json true").shows("^warning CPUs .*only 0.5")
	runDoctor(s, `unshare -m sh -c 'for lib in /usr/lib/*/libhwloc.so.15; do mount --bind /dev/null $lib; done; exec tutti doctor --json true'`).
		shows("^warning hwloc")
}
