package test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"tutti/test/testenv"
)

func TestMPIAcrossNodes(t *testing.T) {
	forLibraries(t, mainLibraries, func(t *testing.T, l library) {
		s := newCluster(t, 3)
		s.run(overSSH.tutti(3, "%s hello", l.program(t))).succeeds().printsLines(hellos(6)...)
		s = s.with(quickInit...)
		for _, via := range []transport{overSSH, salloc, sbatch} {
			s.run(via.tutti(3, "%s hello", l.program(t))).succeeds().printsLines(hellos(6)...)
			s.run(via.tutti(3, "%s alltoall", l.program(t))).succeeds().printsLines(eachRank(6, "rank %d wrong 0")...)
			want := `(?s)(rank \d node 2 package 2 numa 2 l3 \d core 1\n){6}`
			if l == mpich5 {
				want = `(?s)(rank \d node 2 .*? core 1\n){6}`
			}
			s.run(via.tutti(3, "%s split", l.program(t))).succeeds().shows(want)
		}
	})
}

func TestDeepTree(t *testing.T) {
	forTransports(t, 7, func(t *testing.T, s *shell, via transport) {
		s = s.with(quickInit...)
		for _, l := range mainLibraries {
			s.run(via.tutti(7, "--fan-out 2 %s hello", l.program(t))).succeeds().printsLines(hellos(14)...)
		}
		s.run(via.tutti(7, `--fan-out 2 sh -c 'printf a; sleep .1; echo b; seq 30000 >&2' 2> >(wc -l)`)).
			printsLines(append(strings.Fields(strings.Repeat("ab ", 14)), "420000")...)
		if via == overSSH {
			// n4's parent is not the head: the tree has depth.
			s.run(via.tutti(7, `--fan-out 2 sh -c 'echo $(hostname) ${SSH_CLIENT%% *}'`)).shows("^n2 10.77.0.1$").shows("^n1 10.77.0.254$")
		}
	})
}

func TestSixtyFourNodes(t *testing.T) {
	s := newCluster(t, 64).with(quickInit...)
	s.run("tutti -host 'n[1-64]' %s hello", openMPI416.program(t)).succeeds().printsLines(hellos(64)...)
	s.run("salloc -Q -N 64 --ntasks-per-node=1 tutti hostname").succeeds().printsLines(s.cluster.nodes[1:]...)
}

func TestWireUp(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 3).with(quickInit...)
	const hosts = "tutti --fan-out 2 -host 10.77.0.1:1,10.77.0.2:2,10.77.0.3:3 "
	for _, l := range []library{openMPI4, openMPI416, openMPI5} {
		// Without the full modex, each peer is looked up when it is first needed.
		s.run("OMPI_MCA_pmix_base_async_modex=1 OMPI_MCA_pmix_base_collect_data=0 OMPI_MCA_mpi_add_procs_cutoff=0 "+hosts+"%s alltoall", l.program(t)).
			succeeds().printsLines(eachRank(6, "rank %d wrong 0")...)
	}
	includes, _ := filepath.Glob("/usr/lib/*/pmix2/include")
	client := compile(t, testenv.Tool(t, "gcc"), "fence", "fence", "-I"+strings.Join(includes, ""), "-lpmix")
	s.run(hosts+client).succeeds().printsLines("rank 0 fences 0 sum 101", "rank 2 fences 0 sum 0", "rank 4 fences 0 sum 0",
		"rank 1 fences 2 sum 309", "rank 3 fences 2 sum 309", "rank 5 fences 2 sum 309")
	for _, libpmix := range []string{"openmpi5", "pmix6"} {
		s.run(hosts+"--libpmix %s/lib/libpmix.so.2 %s subset", testenv.Conda(t, libpmix), openMPI5.program(t)).succeeds().shows("^rank 4 sum 6$")
	}
	s.run(hosts + compile(t, testenv.Tool(t, "gcc"), "pmi2", "pmi2", "-lpmi2")).succeeds().
		printsLines(eachRank(6, "rank %d of 6 sum 15 node a;b map (vector,(0,1,1),(1,1,2),(2,1,3))")...)
	s.run(hosts+"%s fail abort 3", openMPI5.program(t)).exits(3).mentions("MPI_ABORT was invoked on rank 5")
}

// The launcher's own node is confined to one core, and so differs from the others in topology and rank count.
func TestUnlikeNodes(t *testing.T) {
	forLibraries(t, mainLibraries, func(t *testing.T, l library) {
		first, _ := twoCores(t)
		r := newCluster(t, 1).with(quickInit...).run("taskset -c %d tutti -host head:3,n1:2 %s split", first, l.program(t)).succeeds()
		r.shows("^rank 0 node 3 ").shows("^rank 4 node 2 .* core 1$")
		if l != mpich5 {
			r.shows("^rank 0 node 3 package 3 numa 3 l3 3 core 3$")
		}
	})
}

func TestOrdinaryUserWithANoisyTcsh(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 3).with(quickInit...)
	const tester = "exec setpriv --reuid=4242 --regid=65534 --clear-groups env HOME=$TESTCLUSTER_DIR/tester"
	for _, via := range []transport{overSSH, salloc} {
		script := via.tutti(3, "--fan-out 2 %s hello", openMPI4.program(t))
		s.run(tester + strings.TrimPrefix(script, "exec")).succeeds().printsLines(hellos(6)...)
	}
	s.run("tutti -host tester@n1,n2 id -un").succeeds().printsLines("tester", "root")
}

func TestEnvironmentAndDirectory(t *testing.T) {
	forTransports(t, 2, func(_ *testing.T, s *shell, via transport) {
		s.run(`mkdir "it's here"; cd "it's here"; export V=$'a\n$(b) \xff' HOSTNAME=head SSH_AUTH_SOCK=/mine; ` +
			via.tutti(2, `-n 3 sh -c 'echo $(hostname) "${PWD##*/}" $(printf %s "$V" | cksum) $HOSTNAME $SSH_AUTH_SOCK'`)).succeeds().
			shows(`^n2 it's here ` + strings.TrimSpace(s.run(`printf $'a\n$(b) \xff' | cksum`).stdout) + `( n2)?$`)
	})
}

func TestSSHOptions(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 3)
	s.write("rsh", "#!/bin/sh\necho \"$1|$2|$3\" >>"+s.dir+"/calls; shift 2; exec ssh \"$@\"\n")
	s.run(`tutti --ssh "./rsh 'a b'" --ssh-args c -host n1,localhost,head hostname; cat calls`).succeeds().printsLines("n1", "head", "head", "a b|c|n1")
	s.run("tutti --ssh no-such-ssh -host head hostname").succeeds().prints("head\n")
	s.run("tutti --ssh no-such-ssh -host n1 true").exits(125).says("cannot run no-such-ssh to reach n1", "--ssh")

	// A shared connection outlives the job, and neither holds it up nor is killed.
	s.run(`tutti --ssh-args '-o ControlMaster=auto -o ControlPersist=600 -o ControlPath=%h.mux' --fan-out 1 -host n1,n2 hostname &&
		ssh -q -O exit -S n1.mux n1 && ssh -q -O exit -S $HOME/n2.mux n2`).succeeds().printsLines("n1", "n2")
}

func TestFlatWhereNodesCannotReachEachOther(t *testing.T) {
	forTransports(t, 3, func(t *testing.T, s *shell, via transport) {
		ports := map[transport]string{overSSH: "22", salloc: "32768-65535"}[via]
		for _, node := range []string{"n2", "n3"} {
			s.drop(node, "ip saddr != 10.77.0.254 tcp flags syn tcp dport "+ports)
		}
		s.run(via.tutti(3, "--fan-out 1 --node-timeout 4 %s", compile(t, testenv.Tool(t, "gcc"), "pmi2", "pmi2", "-lpmi2"))).succeeds().shows("^rank 5 of 6 sum 15 ")
	})
}

func TestBinaryIsSentWhereItIsMissing(t *testing.T) {
	forTransports(t, 3, func(_ *testing.T, s *shell, via transport) {
		// /run is each node's own. n1 has the same tutti there, n2 another program, and n3 nothing.
		for _, node := range []string{"head", "n1"} {
			s.on(node).run("mkdir /run/bin; cp %s/tutti /run/bin", binDir).succeeds()
		}
		s.on("n2").run("mkdir /run/bin; cp /bin/true /run/bin/tutti").succeeds()
		run := "PATH=/run/bin:$PATH; " + via.tutti(3, `--fan-out 2 sh -c 'echo $(hostname) $(dirname "$(readlink /proc/$PPID/exe)")' | sort -u`)
		cache := s.cluster.dir + "/home/.cache/tutti"
		want := []string{"n1 /run/bin", "n2 " + cache, "n3 " + cache}
		s.run(run).succeeds().printsLines(want...)
		s.run("cd %s; stat -c %%a .; cmp $(sha256sum </run/bin/tutti | cut -c-64) /run/bin/tutti; ls | wc -l", cache).succeeds().prints("700\n1\n")
		// The cached copy is used again, unless it has been damaged.
		s.run("touch -d 2020-01-01 %s/*", cache)
		s.run(run).succeeds().printsLines(want...)
		s.run("cd %s; date +%%Y -r *; echo x >>$(ls)", cache).prints("2020\n")
		s.run(run).succeeds().printsLines(want...)
		s.run("cmp %s/* /run/bin/tutti", cache).succeeds()

		// No such node is at hand, so n3's uname is made to claim it.
		s.write("uname", "#!/bin/sh\necho Linux ppc64le\n")
		s.on("n3").run("mount --bind uname /usr/bin/uname").succeeds()
		s.run(strings.Replace(run, "--fan-out 2", "", 1)).exits(125).says("^n3 is Linux ppc64le, and this tutti is built for", "same architecture")
	})
}

func TestOtherSchedulersStartOverSSH(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	s.write("pbs", "n2\nn2\nn1\n")
	s.write("sge", "n2 2 all.q@n2 UNDEFINED\nn1 1 all.q@n1 UNDEFINED\n")
	s.write("hosts", "n2 slots=2\nn[1-1]:1\n")
	for _, source := range []string{"PBS_NODEFILE=pbs", "LSB_MCPU_HOSTS='n2 2 n1 1'", "PE_HOSTFILE=sge", "TUTTI_HOSTFILE=hosts"} {
		s.run(`%s tutti sh -c 'echo $TUTTI_RANK $(hostname) $TUTTI_LOCAL_SIZE'`, source).succeeds().printsLines("0 n2 2", "1 n2 2", "2 n1 1")
	}
}

func TestRemoteStreams(t *testing.T) {
	forTransports(t, 3, func(t *testing.T, s *shell, via transport) {
		s.run("(%s) | (sleep 3; wc -l)", via.tutti(1, "-n 1 seq 200000")).succeeds().prints("200000\n")
		want := s.run("head -c 209715200 /dev/urandom >in; cksum <in").stdout
		s.run("cat in | (%s)", via.tutti(1, "-n 1 sh -c 'sleep 1; cksum'")).succeeds().prints(want)
		s.run("yes | (%s); true", via.tutti(1, "-n 1 head -1")).succeeds().prints("y\n")

		// 1 GiB waits for a reader that stalls for longer than the node timeout.
		s.run("mkfifo out go")
		job := s.start(via.tutti(3, `--fan-out 1 --node-timeout 3 sh -c 'echo $PPID >>agents; yes $(seq -s "" 50) | head -c 178956971; [ $TUTTI_RANK != 0 ] || cat' >out`))
		s.run(`exec <out; sleep 5; head -c 1073741826 | wc -c`).prints("1073741826\n")
		for _, pid := range append(strings.Fields(s.run("cat agents").stdout), fmt.Sprint(childNamed(t, job.cmd.Process.Pid, "tutti"))) {
			if mib := residentMiB(t, number(t, pid)); mib >= 40 {
				t.Errorf("process %s grew to %d MiB", pid, mib)
			}
		}
		must(t, job.stdin.Close())
		job.wait().succeeds()
	})
}

func TestHeavyOutputStaysInsideSSH(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	s.on("n2").run(`nft 'add table inet count; add chain inet count in { type filter hook input priority 0; }
		add rule inet count in iif eth0 tcp flags syn tcp dport > 22 counter'`).succeeds()

	want := s.run("seq 3000000 | cksum").stdout
	for _, flags := range []string{"-host n2", "--fan-out 1 -host n1:0,n2"} {
		s.run("tutti %s -n 1 seq 3000000 | cksum", flags).succeeds().prints(want)
	}
	s.on("n2").run("nft list table inet count").shows("counter packets 0 ")
}

func TestOneUnreachableChildDoesNotFlattenItsSubtree(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 4)
	s.write("login", `#!/bin/sh
[ "$(hostname) $1" != "n1 n2" ] || exit 255
echo "$(hostname) to $1" >>`+s.dir+`/logins
exec ssh "$@"
`)

	s.run(overSSH.tutti(4, "--ssh %s/login --fan-out 1 true", s.dir)).succeeds()
	s.run("cat logins").printsLines("head to n1", "head to n2", "n1 to n3", "n3 to n4")
}

func TestARankHasNoDescriptorOfItsKeeper(t *testing.T) {
	forTransports(t, 1, func(_ *testing.T, s *shell, via transport) {
		const list = `sh -c 'cd /proc/$$/fd; echo $PMI_FD 1[6-9]'`
		s.run(via.tutti(1, "--pmi-fd -n 1 "+list)).succeeds().prints("16 16\n")
		s.run(via.pool(1) + " tutti --pmi-fd -n 1 " + list).succeeds().prints("16 16\n")
	})
}
