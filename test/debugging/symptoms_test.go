package debugging

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tutti/internal/runtimes/mpilib"
	. "tutti/test/harness"
	"tutti/test/testenv"
)

// unloadable builds a program whose library is then taken away.
const unloadable = `echo 'int mesh;' | gcc -shared -fPIC -xc - -o libmesh.so &&
echo 'extern int mesh; int main(void) { return mesh; }' | gcc -xc - -o unloadable -L. -lmesh && rm libmesh.so`

// fullShm runs the rest of a command with a /dev/shm of its own that has no room.
const fullShm = `unshare -m sh -c 'mount -t tmpfs -o size=64k none /dev/shm && exec "$@"' - `

// faults really causes each error in mpilib's table, by its first mark, and returns the run that shows it.
var faults = map[string]func(*testing.T) Result{
	"error while loading shared libraries": func(t *testing.T) Result {
		return NewShell(t).Run(unloadable + " && tutti -n 1 ./unloadable")
	},
	mpilib.MissingPMIx: func(t *testing.T) Result {
		return NewShell(t).Run("tutti --oversubscribe --libpmix none -n 2 sh -c '%s hello'; s=$?; rm -rf $TMPDIR/ompi.*; exit $s", OpenMPI4.Program(t))
	},
	mpilib.MissingLoopback: func(t *testing.T) Result {
		NeedRoot(t)
		const hello = "unshare -n tutti --oversubscribe -n 2 sh -c '%s hello'"
		return NewShell(t).Run(hello+"; s=$?; rm -rf $TMPDIR/ompi.*; exit $s", OpenMPI5.Program(t))
	},
	"not enough space for /dev/shm": func(t *testing.T) Result {
		NeedRoot(t)
		return NewShell(t).Run(fullShm+"tutti -n 2 --mca pml ob1 --mca btl self,vader %s hello", OpenMPI4.Program(t))
	},
	"Not enough memory to write": func(t *testing.T) Result {
		NeedRoot(t)
		s := NewShell(t, QuickInit...)
		s.Run(fullShm+"tutti -n 2 %s hello", MPICH5.Program(t)).Exits(135).Mentions("^tutti: /dev/shm is full") // it says nothing itself
		return s.Run(fullShm+"tutti -n 2 %s hello", MPICH4.Program(t))
	},
	"max locked memory":                           lowLockedMemory,
	"Unable to connect to the peer":               func(t *testing.T) Result { return overSeparateNetworks(t, OpenMPI4) },
	"Unable to find reachable pairing":            func(t *testing.T) Result { return overSeparateNetworks(t, OpenMPI5) },
	"failed to TCP connect to a peer":             func(t *testing.T) Result { return overBridges(t, OpenMPI4, 1, 2) },
	"accepted a TCP connection from what appears": func(t *testing.T) Result { return overBridges(t, OpenMPI5, 1, 1) },
	"error receiving modex": func(t *testing.T) Result {
		return NewCluster(t, 1).On("n1").Run("tutti --mca pml ob1 --mca btl self,sm,ofi --mca opal_common_ofi_provider_include sockets "+
			"-n 1 %s hello : -n 1 env FI_PROVIDER=none %[1]s hello", OpenMPI5.Program(t))
	},
	"library call (fi_domain)": func(t *testing.T) Result {
		return NewSlingshotCluster(t, 1, "cxi14").Batch(1, "tutti --slingshot unchecked oncxi %s hello", OpenMPI5.Program(t))
	},
	"cxip_gen_auth_key failed": func(t *testing.T) Result {
		return NewSlingshotCluster(t, 1, "cxi14").Batch(1, "FI_LOG_LEVEL=warn tutti --slingshot unchecked oncxi %s hello", OpenMPI5.Program(t))
	},
	"VNI_NOT_FOUND":         differentVNIs,
	"PMIX ERROR: NOT-FOUND": childWithPMIx3,
	"]: connect failed with": func(t *testing.T) Result {
		NeedRoot(t)
		return NewShell(t).Run("tutti -n 1 unshare --net %s hello", MPICH5.Program(t))
	},
	"PMIU_write error": func(t *testing.T) Result { return withoutDescriptor(t, MPICH5) },
	"write_line error": func(t *testing.T) Result { return withoutDescriptor(t, MPICH4) },

	// These two run the stand-in for Cray MPICH, which prints the real one's words.
	"_pmi_pals_init": func(t *testing.T) Result {
		return NewShell(t).Run("tutti -n 1 env PALS_APINFO=/gone %s", CrayStandIn.Build(t, "greeter"))
	},
	"inet_listen_socket_setup": func(t *testing.T) Result {
		const twice = `tutti --pals -n 1 sh -c 'p=${PMI_CONTROL_PORT#*,}; PMI_CONTROL_PORT=$p,$p exec "$0"' %s`
		return NewCluster(t, 1).Run(twice, CrayStandIn.Build(t, "greeter"))
	},
}

func withoutDescriptor(t *testing.T, l Library) Result {
	return NewShell(t).Run("tutti --pmi-fd --oversubscribe -n 2 %s %s hello", ClosingWrapper, l.Program(t))
}

func childWithPMIx3(t *testing.T) Result {
	parent, child := OpenMPI4.Build(t, "dynamic"), OpenMPI416.Build(t, "dynamic")
	return NewCluster(t, 2).With(QuickInit...).Run("tutti -host n1,n2 -n 1 %s spawn %s 1 quiet", parent, child)
}

func TestKnownErrorsGetACure(t *testing.T) {
	t.Parallel()
	table := mpilib.Symptoms()
	for i, symptom := range table {
		if symptom.Refusal { // those are caused with the other refusals of dynamic processes
			continue
		}
		t.Run(symptom.Marks[0], func(t *testing.T) {
			t.Parallel()
			cause := faults[symptom.Marks[0]]
			if cause == nil {
				t.Fatal("no test causes this fault")
			}
			r := cause(t)
			r.Check(r.Status != 0 && slices.Contains(mpilib.Recognise(table, []byte(r.Stdout+r.Stderr)), i), "a failure with the library's text")
			r.Check(strings.Contains(r.Stderr, "tutti: "+symptom.Cause+"\ntutti: "+symptom.Cure), "the cause and the cure")
			NewShell(t, "SAMPLE="+symptom.Sample).Run("tutti -n 1 printenv SAMPLE").Succeeds()
		})
	}
}

// overSeparateNetworks has MPI use an interface that leads to no other node.
func overSeparateNetworks(t *testing.T, l Library) Result {
	s := NewCluster(t, 2).With(QuickInit...)
	for i, node := range []string{"n1", "n2"} {
		s.On(node).Run("ip link add ib0 type veth peer name far; ip addr add 10.%d.0.1/24 dev ib0; ip link set ib0 up; ip link set far up", 80+i).Succeeds()
	}
	runDoctor(s, "tutti doctor --json -host n1,n2 true").Shows(`^warning network \[n1,n2\] the next node does not answer on ib0.*if_include=eth0`)
	return s.Run("tutti -host n1,n2 --mca btl_tcp_if_include ib0 %s hello", l.Program(t))
}

// overBridges has MPI use each node's docker0 too, whose addresses end in some numbers. Open MPI hangs on that.
func overBridges(t *testing.T, l Library, first, second int) Result {
	s := NewCluster(t, 2).With(QuickInit...)
	s.On("n1").Run(DockerBridge, fmt.Sprintf("172.17.0.%d/16", first)).Succeeds()
	s.On("n2").Run(DockerBridge, fmt.Sprintf("172.17.0.%d/16", second)).Succeeds()
	return s.Run("tutti -host n1,n2 --mca btl_tcp_if_include eth0,docker0 %s", l.Build(t, "exchange")).
		Exits(125).Mentions("^tutti: a connection between ranks failed, and all ranks have since waited")
}

// lowLockedMemory runs the real UCX on a simulated RDMA card, under a real limit.
func lowLockedMemory(t *testing.T) Result {
	NeedRoot(t)
	s, card := NewShell(t), Compile(t, testenv.Tool(t, "gcc"), "fakeverbs", "fakeverbs.so", "-shared", "-fPIC")
	s.Write("oncard", `#!/bin/sh -e
mount --rbind /dev /mnt; mount -t tmpfs none /dev; ln -s /mnt/* /dev; mkdir /dev/infiniband; ln -s /mnt/null /dev/infiniband/uverbs0
exec setpriv --bounding-set -ipc_lock tutti -x UCX_MODULES=ib -x LD_PRELOAD=`+BinDir+"/"+card+" -n 1 "+MPICH4.Program(t)+" hello\n")
	// The control: with enough, UCX gets as far as the queue pair that the card lacks.
	r := s.Run("ulimit -l 4096; unshare -m ./oncard").Shows("failed to create UD QP")
	r.Check(!strings.Contains(r.Stderr, "locked memory"), "no word of locked memory")
	return s.Run("ulimit -l 64; unshare -m ./oncard")
}

// differentVNIs lets the real provider choose each rank's VNI. The simulated NIC carries no traffic, so where the
// choices differ, the ranks print what the provider would at their first send.
func differentVNIs(t *testing.T) Result {
	i := slices.IndexFunc(mpilib.Symptoms(), func(s mpilib.Symptom) bool { return s.Marks[0] == "VNI_NOT_FOUND" })
	s := NewSlingshotCluster(t, 2, "cxi14").With("SAMPLE=" + mpilib.Symptoms()[i].Sample)
	s.Write("send", `#!/bin/sh
probe | sed 's/.*vni=//' >vni.$SLURM_JOB_ID.$TUTTI_RANK
until [ -s vni.$SLURM_JOB_ID.0 -a -s vni.$SLURM_JOB_ID.1 ]; do sleep .02; done
cmp -s vni.$SLURM_JOB_ID.? || { echo "$SAMPLE" >&2; exit 1; }
`)
	s.Batch(2, "tutti --slingshot unchecked -N 1 ./send").Succeeds()
	s.On("n2").Run("touch /run/cxi/astray")
	return s.Batch(2, "tutti --slingshot unchecked -N 1 ./send")
}
