package debugging

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "tutti/test/harness"
)

// runDoctor runs a command that prints the doctor's JSON, and gives its stdout one line for each check.
func runDoctor(s *Shell, command string, args ...any) Result {
	s.T.Helper()
	return findings(s.Run(command, args...))
}

func findings(r Result) Result {
	r.T.Helper()
	var report struct {
		Checks []struct {
			Name, Status, Message, Fix string
			Hosts                      []string
		}
	}
	r.Check(json.Unmarshal([]byte(r.Stdout), &report) == nil, "JSON")
	r.Stdout = ""
	for _, c := range report.Checks {
		r.Check((c.Status == "ok") == (c.Fix == ""), "a fix with each fault only: %v", c)
		r.Stdout += fmt.Sprintf("%s %s [%s] %s; %s\n", c.Status, c.Name, strings.Join(c.Hosts, ","), c.Message, c.Fix)
	}
	return r
}

func TestDoctorOnHealthyNodes(t *testing.T) {
	ForLibraries(t, MainLibraries, func(t *testing.T, l Library) {
		s := NewCluster(t, 2).With(QuickInit...)
		r := runDoctor(s, "tutti doctor --json -host n1,n2 %s", l.Program(t)).Exits(0)
		for _, check := range []string{`agent \[n1,n2\] started through ssh`, `program \[n1,n2\]`, `network \[n1,n2\]`, "MPI init", "MPI split", "MPI names"} {
			r.Shows("^ok " + check)
		}
		if l != MPICH5 { // over UCX it has no room for a port's name
			r.Shows("^ok MPI spawn").Shows("^ok MPI connect")
		}
	})
}

func TestDoctorFindsLocalFaults(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	s, program := NewShell(t).With(QuickInit...), OpenMPI4.Program(t)
	const doctor = "tutti doctor --json "
	s.Run(unloadable).Succeeds()
	s.Run("tutti doctor").Succeeds().Shows(`^ok +MPI init +two ranks`).Shows("^0 failures")
	runDoctor(s, doctor+"./missing").Exits(1).Shows("^failure program .*cannot run ./missing")
	runDoctor(s, doctor+"./unloadable").Exits(1).Shows("^failure program .*needs libmesh.so").Shows("^warning mpi")
	runDoctor(s, doctor+"--libpmix none %s", program).Exits(1).Shows("^failure libpmix")
	runDoctor(s, doctor+"-wdir /nowhere true").Exits(1).Shows("^failure directory")
	runDoctor(s, fullShm+doctor+"true").Exits(1).Shows("^failure /dev/shm .*only 0 MiB")
	runDoctor(s, "TMPDIR=/nowhere "+doctor+"true").Exits(0).Shows("^warning TMPDIR")
	runDoctor(s, "ulimit -n 200; "+doctor+"true").Shows("^warning open files .*200")
	first, _ := TwoCores(t)
	runDoctor(s, "taskset -c %d "+doctor+"true", first).Shows("^warning CPUs .*1 of")
	runDoctor(s, doctor+"--no-spawn --no-name-service %s", program).Exits(0).Shows("^warning MPI spawn").Shows("^ok MPI connect").Shows("^warning MPI names")
	runDoctor(s, doctor+"--mca pml none_such %s", program).Exits(1).Shows("^failure MPI init")
	s.Run(`echo 'int pause(void); int MPI_Init(void) { return pause(); }' | gcc -shared -fPIC -xc - -o libmpi.so.12 &&
		echo 'int MPI_Init(void); int main(void) { return MPI_Init(); }' | gcc -xc - -o hangs -L. -l:libmpi.so.12 -Wl,-rpath,$PWD`).Succeeds()
	runDoctor(s, doctor+"--timeout 1 ./hangs").Exits(1).Shows("^failure MPI init .*it hung")
}

func TestDoctorFindsClusterFaults(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 3)
	const doctor = "tutti doctor --json -host n1,n2,n3 /run/app"
	for node, program := range map[string]string{"n1": "true", "n2": "true", "n3": "false"} {
		s.On(node).Run("cp /bin/%s /run/app; ip link add docker0 type veth; ip addr add 172.17.0.1/16 dev docker0; ip link set docker0 up", program).Succeeds()
	}
	runDoctor(s, doctor).Exits(0).Shows(`^ok program \[n1,n2\]`).Shows(`^warning program \[\] the nodes differ`).
		Shows(`^warning network \[n1,n2,n3\] docker0 \(172.17.0.1\) has the same address.*btl_tcp_if_include=`)
	findings(s.Batch(2, "tutti doctor --json true")).Shows(`^ok agent \[n1,n2\] started through srun`)
	restore := s.Drop("n2", "tcp dport != 22")
	runDoctor(s, doctor).Exits(1).Shows(`^failure network \[n1\] cannot reach n2`)
	restore()
	runDoctor(s, "tutti doctor --json --ssh false -host n1,n2").Exits(1).Shows(`^failure agent \[n1\]`).Shows(`^failure agent \[n2\]`)
	// The nodes that were to be started by a dead one are still checked.
	runDoctor(s, "tutti doctor --json --fan-out 1 -host nowhere,n1,neither,n3 true").Exits(1).
		Shows(`^failure agent \[nowhere\] cannot reach nowhere`).Shows(`^failure agent \[neither\]`).Shows(`^ok network \[n1,n3\]`)
}

// open-mpi/ompi#13148
func TestDoctorFindsTheDisabledService(t *testing.T) {
	t.Parallel()
	s := NewSlingshotCluster(t, 2, "cxi14")
	s.On("n1").Run("echo down >/sys/class/cxi/cxi0/device/properties/link")
	findings(s.Batch(1, "ulimit -l 64; tutti doctor --json true; true")).
		Shows("^failure Slingshot .*n1: no enabled Slingshot service admits you.*single_node_vni").
		Shows("^warning Slingshot .*link of cxi0 is down").Shows("^warning Slingshot .*SwitchType=switch/none").Shows("^warning locked memory")
	// Debian's Slurm has no Slingshot plug-in, so it cannot really have these settings.
	for answer, want := range map[string]string{
		"exit 1": "^warning Slingshot .*cannot read Slurm's switch settings",
		"echo SwitchType = switch/hpe_slingshot; echo SwitchParameters = job_vni":              "^warning Slingshot .*steps of one node get no VNI",
		"echo SwitchType = switch/hpe_slingshot; echo SwitchParameters = single_node_vni=none": "^warning Slingshot .*steps of one node get no VNI",
		"echo SwitchType = switch/hpe_slingshot; echo SwitchParameters = Single_Node_VNI=user": "^ok Slingshot .*Slurm has SwitchType",
	} {
		s.Write("scontrol", "#!/bin/sh\n"+answer+"\n")
		findings(s.Batch(2, "PATH=$PWD:$PATH tutti doctor --json true")).Shows(want)
	}
	findings(s.Batch(2, "tutti doctor --json true")).Exits(0).Shows(`^ok Slingshot .*n\[1-2\]: 2 NICs, VNI 20`)
}

func TestDoctorFindsQuotaAndMissingHwloc(t *testing.T) {
	t.Parallel()
	NeedRoot(t)
	s := NewShell(t)
	enter := s.Cgroup("cpu", map[string]string{"cpu.cfs_quota_us": "50000", "cpu.max": "50000 100000"})
	runDoctor(s, enter+"tutti doctor --json true").Shows("^warning CPUs .*only 0.5")
	runDoctor(s, `unshare -m sh -c 'for lib in /usr/lib/*/libhwloc.so.15; do mount --bind /dev/null $lib; done; exec tutti doctor --json true'`).
		Shows("^warning hwloc")
}

func TestDoctorLogsInAsALaunchDoes(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1)
	s.Write("recorded-ssh", "#!/bin/bash\nexec ssh \"$@\" < <(tee -a sent 2>/dev/null) > >(cat)\n")
	s.Run("ulimit -S -n 777; tutti doctor --ssh ./recorded-ssh -host n1 true").Shows(`^ok +agent`)
	s.Run("grep -aq 'ulimit -S -n 777' sent").Succeeds()
}
