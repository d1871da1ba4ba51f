package nodes

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

func TestMPIAcrossNodes(t *testing.T) {
	ForLibraries(t, MainLibraries, func(t *testing.T, l Library) {
		s := NewCluster(t, 3)
		s.Run(OverSSH.Tutti(3, "%s hello", l.Program(t))).Succeeds().PrintsLines(Hellos(6)...)
		s = s.With(QuickInit...)
		for _, via := range []Transport{OverSSH, Salloc, Sbatch} {
			s.Run(via.Tutti(3, "%s hello", l.Program(t))).Succeeds().PrintsLines(Hellos(6)...)
			s.Run(via.Tutti(3, "%s alltoall", l.Program(t))).Succeeds().PrintsLines(EachRank(6, "rank %d wrong 0")...)
			want := `(?s)(rank \d node 2 package 2 numa 2 l3 \d core 1\n){6}`
			if l == MPICH5 {
				want = `(?s)(rank \d node 2 .*? core 1\n){6}`
			}
			s.Run(via.Tutti(3, "%s split", l.Program(t))).Succeeds().Shows(want)
		}
	})
}

func TestDeepTree(t *testing.T) {
	ForTransports(t, 7, func(t *testing.T, s *Shell, via Transport) {
		s = s.With(QuickInit...)
		for _, l := range MainLibraries {
			s.Run(via.Tutti(7, "--fan-out 2 %s hello", l.Program(t))).Succeeds().PrintsLines(Hellos(14)...)
		}
		s.Run(via.Tutti(7, `--fan-out 2 sh -c 'printf a; sleep .1; echo b; seq 30000 >&2' 2> >(wc -l)`)).
			PrintsLines(append(strings.Fields(strings.Repeat("ab ", 14)), "420000")...)
		if via == OverSSH {
			// n4's parent is not the head: the tree has depth.
			s.Run(via.Tutti(7, `--fan-out 2 sh -c 'echo $(hostname) ${SSH_CLIENT%% *}'`)).Shows("^n2 10.77.0.1$").Shows("^n1 10.77.0.254$")
		}
	})
}

func TestWireUp(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 3).With(QuickInit...)
	const hosts = "tutti --fan-out 2 -host 10.77.0.1:1,10.77.0.2:2,10.77.0.3:3 "
	for _, l := range []Library{OpenMPI4, OpenMPI416, OpenMPI5} {
		// Without the full modex, each peer is looked up when it is first needed.
		s.Run("OMPI_MCA_pmix_base_async_modex=1 OMPI_MCA_pmix_base_collect_data=0 OMPI_MCA_mpi_add_procs_cutoff=0 "+hosts+"%s alltoall", l.Program(t)).
			Succeeds().PrintsLines(EachRank(6, "rank %d wrong 0")...)
	}
	includes, _ := filepath.Glob("/usr/lib/*/pmix2/include")
	client := Compile(t, testenv.Tool(t, "gcc"), "fence", "fence", "-I"+strings.Join(includes, ""), "-lpmix")
	s.Run(hosts+client).Succeeds().PrintsLines("rank 0 fences 0 sum 101", "rank 2 fences 0 sum 0", "rank 4 fences 0 sum 0",
		"rank 1 fences 2 sum 309", "rank 3 fences 2 sum 309", "rank 5 fences 2 sum 309")
	for _, libpmix := range []string{"openmpi5", "pmix6"} {
		s.Run(hosts+"--libpmix %s/lib/libpmix.so.2 %s subset", testenv.Conda(t, libpmix), OpenMPI5.Program(t)).Succeeds().Shows("^rank 4 sum 6$")
	}
	s.Run(hosts + Compile(t, testenv.Tool(t, "gcc"), "pmi2", "pmi2", "-lpmi2")).Succeeds().
		PrintsLines(EachRank(6, "rank %d of 6 sum 15 node a;b map (vector,(0,1,1),(1,1,2),(2,1,3))")...)
	s.Run(hosts+"%s fail abort 3", OpenMPI5.Program(t)).Exits(3).Mentions("MPI_ABORT was invoked on rank 5")
}

// The launcher's own node is confined to one core, and so differs from the others in topology and rank count.
func TestUnlikeNodes(t *testing.T) {
	ForLibraries(t, MainLibraries, func(t *testing.T, l Library) {
		first, _ := TwoCores(t)
		r := NewCluster(t, 1).With(QuickInit...).Run("taskset -c %d tutti -host head:3,n1:2 %s split", first, l.Program(t)).Succeeds()
		r.Shows("^rank 0 node 3 ").Shows("^rank 4 node 2 .* core 1$")
		if l != MPICH5 {
			r.Shows("^rank 0 node 3 package 3 numa 3 l3 3 core 3$")
		}
	})
}

func TestOrdinaryUserWithANoisyTcsh(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 3).With(QuickInit...)
	const tester = "exec setpriv --reuid=4242 --regid=65534 --clear-groups env HOME=$TESTCLUSTER_DIR/tester"
	for _, via := range []Transport{OverSSH, Salloc} {
		script := via.Tutti(3, "--fan-out 2 %s hello", OpenMPI4.Program(t))
		s.Run(tester + strings.TrimPrefix(script, "exec")).Succeeds().PrintsLines(Hellos(6)...)
	}
	s.Run("tutti -host tester@n1,n2 id -un").Succeeds().PrintsLines("tester", "root")
}

func TestEnvironmentAndDirectory(t *testing.T) {
	ForTransports(t, 2, func(_ *testing.T, s *Shell, via Transport) {
		s.Run(`mkdir "it's here"; cd "it's here"; export V=$'a\n$(b) \xff' HOSTNAME=head SSH_AUTH_SOCK=/mine; ` +
			via.Tutti(2, `-n 3 sh -c 'echo $(hostname) "${PWD##*/}" $(printf %s "$V" | cksum) $HOSTNAME $SSH_AUTH_SOCK'`)).Succeeds().
			Shows(`^n2 it's here ` + strings.TrimSpace(s.Run(`printf $'a\n$(b) \xff' | cksum`).Stdout) + `( n2)?$`)
	})
}

func TestFlatWhereNodesCannotReachEachOther(t *testing.T) {
	ForTransports(t, 3, func(t *testing.T, s *Shell, via Transport) {
		ports := map[Transport]string{OverSSH: "22", Salloc: "32768-65535"}[via]
		for _, node := range []string{"n2", "n3"} {
			s.Drop(node, "ip saddr != 10.77.0.254 tcp flags syn tcp dport "+ports)
		}
		s.Run(via.Tutti(3, "--fan-out 1 --node-timeout 4 %s", Compile(t, testenv.Tool(t, "gcc"), "pmi2", "pmi2", "-lpmi2"))).Succeeds().Shows("^rank 5 of 6 sum 15 ")
	})
}

func TestRemoteStreams(t *testing.T) {
	ForTransports(t, 3, func(t *testing.T, s *Shell, via Transport) {
		s.Run("(%s) | (sleep 3; wc -l)", via.Tutti(1, "-n 1 seq 200000")).Succeeds().Prints("200000\n")
		want := s.Run("head -c 209715200 /dev/urandom >in; cksum <in").Stdout
		s.Run("cat in | (%s)", via.Tutti(1, "-n 1 sh -c 'sleep 1; cksum'")).Succeeds().Prints(want)
		s.Run("yes | (%s); true", via.Tutti(1, "-n 1 head -1")).Succeeds().Prints("y\n")

		// 1 GiB waits for a reader that stalls for longer than the node timeout.
		s.Run("mkfifo out go")
		job := s.Start(via.Tutti(3, `--fan-out 1 --node-timeout 3 sh -c 'echo $PPID >>agents; yes $(seq -s "" 50) | head -c 178956971; [ $TUTTI_RANK != 0 ] || cat' >out`))
		s.Run(`exec <out; sleep 5; head -c 1073741826 | wc -c`).Prints("1073741826\n")
		for _, pid := range append(strings.Fields(s.Run("cat agents").Stdout), fmt.Sprint(ChildNamed(t, job.Cmd.Process.Pid, "tutti"))) {
			if mib := ResidentMiB(t, Number(t, pid)); mib >= 40 {
				t.Errorf("process %s grew to %d MiB", pid, mib)
			}
		}
		Must(t, job.Stdin.Close())
		job.Wait().Succeeds()
	})
}

func TestHeavyOutputStaysInsideSSH(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.On("n2").Run(`nft 'add table inet count; add chain inet count in { type filter hook input priority 0; }
		add rule inet count in iif eth0 tcp flags syn tcp dport > 22 counter'`).Succeeds()

	want := s.Run("seq 3000000 | cksum").Stdout
	for _, flags := range []string{"-host n2", "--fan-out 1 -host n1:0,n2"} {
		s.Run("tutti %s -n 1 seq 3000000 | cksum", flags).Succeeds().Prints(want)
	}
	s.On("n2").Run("nft list table inet count").Shows("counter packets 0 ")
}

func TestOneUnreachableChildDoesNotFlattenItsSubtree(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 4)
	s.Write("login", `#!/bin/sh
[ "$(hostname) $1" != "n1 n2" ] || exit 255
echo "$(hostname) to $1" >>`+s.Dir+`/logins
exec ssh "$@"
`)

	s.Run(OverSSH.Tutti(4, "--ssh %s/login --fan-out 1 true", s.Dir)).Succeeds()
	s.Run("cat logins").PrintsLines("head to n1", "head to n2", "n1 to n3", "n3 to n4")
}

func TestARankHasNoDescriptorOfItsKeeper(t *testing.T) {
	ForTransports(t, 1, func(_ *testing.T, s *Shell, via Transport) {
		const list = `sh -c 'cd /proc/$$/fd; echo $PMI_FD 1[6-9]'`
		s.Run(via.Tutti(1, "--pmi-fd -n 1 "+list)).Succeeds().Prints("16 16\n")
		s.Run(via.Pool(1) + " tutti --pmi-fd -n 1 " + list).Succeeds().Prints("16 16\n")
	})
}
