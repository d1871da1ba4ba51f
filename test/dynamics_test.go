package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"tutti/test/testenv"
)

// overOFI makes MPICH 5 use the transport whose addresses fit in a port name.
var overOFI = []string{"MPIR_CVAR_CH4_NETMOD=ofi", "FI_PROVIDER=tcp"}

// forDynamics runs a test for each main library on one node, and on three. run takes tutti's arguments, with
// PROGRAM for the library's build of programs/dynamic.c. There are 6 slots in either case, and last is the last host.
func forDynamics(t *testing.T, test func(s *shell, l library, run func(string) result, last string)) {
	forLibraries(t, mainLibraries, func(t *testing.T, l library) {
		for _, via := range []transport{"one node", overSSH, salloc} {
			t.Run(string(via), func(t *testing.T) {
				s, last := newCluster(t, 3).with(quickInit...).with(overOFI...).with("TUTTI_OVERSUBSCRIBE=0", "TUTTI_QUIET=1"), "n3"
				command := func(args string) string { return via.tutti(3, args) }
				if via == "one node" {
					command, last = func(args string) string { return "tutti -host head:6 " + args }, "head"
				}
				test(s, l, func(args string) result {
					t.Helper()
					return s.run(command(regexp.MustCompile("PROGRAM").ReplaceAllString(args, l.build(t, "dynamic"))))
				}, last)
			})
		}
	})
}

func TestDynamicProcesses(t *testing.T) {
	forDynamics(t, func(s *shell, l library, run func(string) result, last string) {
		run("-n 2 PROGRAM spawn PROGRAM 4 child").succeeds().shows("^parent has 4 children$").shows("^child 3 of 4 app 0 on " + last + " in work with 'a b=c'")
		run("-n 1 PROGRAM spawn PROGRAM 2 nest").succeeds().shows("^child 0 of 1 ").shows("^parent has 2 children$")
		run("-n 1 PROGRAM multiple").succeeds().shows("^child 0 of 3 app 0 .* 'first'").shows("^child 2 of 3 app 1 .* 'second'")
		run("-n 3 PROGRAM server").succeeds().printsLines("parent has 2 children", "accepted")
		run("PROGRAM names").succeeds().printsLines("found a-port", "then nothing")

		s.write("sub/hosts", last+"\r\n")
		run("-n 1 -x B=inherited PROGRAM spawn PROGRAM 1 child host " + last + " wdir sub env A=given").exits(0).
			shows("^child 0 of 1 app 0 on " + last + " in sub with 'a b=c' given inherited")
		run("-n 1 PROGRAM spawn PROGRAM 1 child hostfile sub/hosts").succeeds().shows("^child 0 of 1 app 0 on " + last)
		if l == mpich5 { // Open MPI does not pass this key on
			s.run("ln -s %s/%s sub/renamed", binDir, l.build(s.t, "dynamic"))
			run("-n 1 PROGRAM spawn renamed 1 child path sub").succeeds().shows("^child 0 of 1 ")
		}
		if l != openMPI4 {
			run("PROGRAM sessions").succeeds().printsLines(slices.Repeat([]string{"session of 6 with its sets"}, 6)...)
		}
	})
}

func TestDynamicRequestsAreRefusedWell(t *testing.T) {
	forDynamics(t, func(s *shell, l library, run func(string) result, last string) {
		const refused = "^MPI_Comm_spawn was refused: "
		run("-n 2 --no-spawn PROGRAM spawn PROGRAM 1 child").exits(0).prints("spawn failed\n").says(refused+"it was turned off by --no-spawn", "--no-spawn=false")
		run("-n 2 --no-spawn PROGRAM names").succeeds().printsLines("found a-port", "then nothing")
		run("-n 2 --no-name-service --no-connect PROGRAM spawn PROGRAM 1 quiet").succeeds().prints("parent has 1 children\n")
		run("-n 1 --no-name-service PROGRAM names").exits(0).shows("found nothing").mentions("^tutti: MPI_Lookup_name was refused: it was turned off")
		run("-n 2 PROGRAM spawn PROGRAM 5 child").exits(0).prints("spawn failed\n").says(refused+"5 ranks do not fit in the 4 slots left", "--oversubscribe")
		run("-n 2 PROGRAM spawn PROGRAM 1 child host n9").exits(0).prints("spawn failed\n").says(refused+"n9 is not one of this launch's hosts", "add it")
		// The first program can start and the second cannot.
		run("-n 1 PROGRAM multiple ./missing").exits(0).prints("spawn failed\n").says("^MPI_Comm_spawn_multiple was refused: cannot find ./missing on ")
		run("-n 2 PROGRAM spawn true 1 x").exits(1).says("^rank 0 of spawned job 2 on .* exited without calling MPI_Init", "stopped")
		run("-n 2 PROGRAM spawn PROGRAM 1 crash host " + last).exits(139).mentions("^tutti: rank 0 of spawned job 2 on " + last + " was killed by SIGSEGV")
		if l != mpich5 {
			port := regexp.MustCompile(`\S+`).FindString(run("-n 1 PROGRAM open").succeeds().stdout)
			run("-n 2 PROGRAM connect "+port).exits(0).prints("connect failed\n").says("MPI_Comm_connect .* cannot connect two separate launches", "joined by ':'")
		}
		if l == openMPI5 {
			run("--no-sessions PROGRAM sessions").exits(0).shows("session of 0").says("^MPI_Comm_create_from_group was refused: it was turned off", "--no-sessions")
			run("--libpmix libpmix.so.2 PROGRAM sessions").exits(0).shows("session of 0").says("libpmix that tutti found is too old", "--libpmix")
			run("--libpmix " + testenv.Conda(s.t, "pmix6") + "/lib/libpmix.so.2 PROGRAM sessions").succeeds().shows("session of 6")
		}
	})
}

func TestAChildWithAnotherMPIIsRefused(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1").with(overOFI...)
	for _, pair := range [][2]library{{openMPI5, mpich5}, {mpich5, openMPI4}, {openMPI5, openMPI4}} {
		parent, child := pair[0].build(t, "dynamic"), pair[1].build(t, "dynamic")
		s.run("tutti -n 1 %s spawn %s 1 child", parent, child).exits(0).prints("spawn failed\n").
			says("^MPI_Comm_spawn was refused: .*mix MPI libraries: "+parent+" uses .*, and "+child, "its parent's MPI")
	}
}

func TestLibraryCannotDoIt(t *testing.T) {
	t.Parallel()
	s := newShell(t, "FATAL=1")
	s.run("tutti -n 1 %s spawn true 1 x", mpich4.build(t, "dynamic")).says("MPICH 4.0 cannot spawn over UCX", "ch4:ofi", "^rank 0")
	s.run("tutti -n 1 %s open", mpich4.build(t, "dynamic")).says("no ports over UCX", "ch4:ofi", "^rank 0")
	s.run("tutti -n 1 %s open", mpich5.build(t, "dynamic")).says("does not fit in a port name", "MPIR_CVAR_CH4_NETMOD=ofi", "^rank 0")
	s.run("tutti -n 1 %s spawn missing 1 x", mpich5.build(t, "dynamic")).says("was refused: cannot find missing", "neither on PATH", "^rank 0")
	newShell(t).run("tutti -n 1 %s names", mpich4.build(t, "dynamic")).succeeds().prints("found a-port\nthen nothing\n")
	s.run("tutti -n 1 echo no space for port_name").succeeds()
}

func TestSpawnWithDefaultsOnOneNode(t *testing.T) {
	forLibraries(t, []library{openMPI4, openMPI416, openMPI5, mpich5, mvapich, intelMPI}, func(t *testing.T, l library) {
		s, program := newShell(t), l.build(t, "dynamic")
		first, second := s.onTwoCores()
		// open-mpi/ompi#6130: with no slot free, children run unbound.
		s.run("tutti --oversubscribe -n 1 %s spawn %[1]s 3 child", program).succeeds().shows(fmt.Sprintf("^child 2 of 3 .* cpus %d[-,]%d$", first, second))
		s.with(quickInit...).run("tutti -n 1 --bind-to core %s spawn %[1]s 1 child", program).succeeds().shows(fmt.Sprintf("^child 0 of 1 .* cpus %d$", second))
	})
}

func TestEmbeddedPMIxSpawnsAndConnectsAcrossNodes(t *testing.T) {
	t.Parallel()
	s, program := newCluster(t, 3).with(quickInit...), openMPI416.build(t, "dynamic")
	for _, libpmix := range everyLibPMIx(t) {
		launch := "tutti -host n1:2,n2:2,n3:2 --libpmix " + libpmix
		s.run(launch+" -n 2 %s spawn %[1]s 4 child", program).succeeds().shows("^child 3 of 4 app 0 on n3 ")
		s.run(launch+" -n 3 %s server", program).succeeds().printsLines("parent has 2 children", "accepted")
	}
	s.run("PMIX_MCA_bfrops=v3 tutti -host n1,n2 -n 1 env %s spawn %[1]s 1 quiet", program).
		succeeds().prints("parent has 1 children\n")

	// With one node, the server still speaks to a later PMIx too.
	s.run("tutti --oversubscribe -n 1 %s spawn %s 1 quiet", program, openMPI4.build(t, "dynamic")).
		exits(0).prints("parent has 1 children\n")
}

func TestLaunchEndsWithItsLastJob(t *testing.T) {
	t.Parallel()
	newShell(t).run("tutti -l --oversubscribe -n 1 %s spawn %[1]s 1 linger", openMPI4.build(t, "dynamic")).succeeds().shows(`^\[0\] still here$`)
}

func TestDynamicsOverPMI2(t *testing.T) {
	t.Parallel()
	s, program := newCluster(t, 3).with("MPIR_CVAR_PMI_VERSION=2"), mvapich.build(t, "dynamic")
	s.run("tutti -host n1,n2,n3 -n 1 %s spawn %[1]s 1 child host n3 wdir / env A=1", program).succeeds().shows("^child 0 of 1 app 0 on n3 in  with 'a b=c' 1 ")
	s.run("tutti -host n1,n2,n3 -n 1 %s multiple", program).succeeds().shows("^child 2 of 3 app 1 on .* 'second'")
	s.run("tutti -host n1,n2,n3 %s names", program).succeeds().printsLines("found a-port", "then nothing")
	s.run("tutti -host n1 --no-spawn %s spawn true 1 x", program).exits(0).prints("spawn failed\n").says("turned off", "--no-spawn")
}

// Each child needs the slot of the one before.
func TestRepeatedSpawnsLeaveTheAgentFlat(t *testing.T) {
	forLibraries(t, []library{openMPI416, openMPI5, mpich5}, func(t *testing.T, l library) {
		// On so wide a machine, keeping one copy of the topology for each spawn would take 15 MiB.
		job := newShell(t, quickInit...).with(overOFI...).
			start("exec tutti -q --topology 'package:2 [numa] l3:4 core:16 pu:2' -host localhost:2 -n 1 %s repeat 300", l.build(t, "dynamic"))
		// In KiB, for what libpmix loses: most in version 4.2, which serves Open MPI 4.1.6.
		allowance := map[library]int{openMPI416: 5 << 10, openMPI5: 3 << 10, mpich5: 3 << 10}[l]
		var descriptors, resident [2]int
		for i := range 2 {
			agent := number(t, job.awaitOutput(`spawned \d+ under (\d+)`, i+1)[0][1])
			// The last child may still be ending.
			await(t, "the child to end", func() bool {
				children, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", agent))
				descriptors[i] = len(children)
				return i == 0 || descriptors[1] <= descriptors[0]
			})
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", agent))
			must(t, err)
			resident[i] = number(t, string(regexp.MustCompile(`RssAnon:\s+(\d+)`).FindSubmatch(status)[1]))
			job.press("\n")
		}
		if job.wait().succeeds(); resident[1] > resident[0]+allowance {
			t.Errorf("200 spawns took the agent from %d KiB to %d KiB", resident[0], resident[1])
		}
		t.Log(descriptors, resident)
	})
}

func TestWaitingSpawnsShareOneTimer(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	// Rank 0's child takes the last slot. The others then ask in turn, and each waits for a slot until it is refused.
	s.write("ask", `#!/bin/bash
[ $TUTTI_RANK = 0 ] || { until [ -e taken ]; do sleep .05; done; sleep $((TUTTI_RANK * 2))e-2; }
printf '%s\n' mcmd=spawn nprocs=1 execname=sleep totspawns=1 spawnssofar=1 arg1=1000 argcnt=1 endcmd >&$PMI_FD
head -1 <&$PMI_FD; touch taken; exec sleep 1000
`)
	job := s.start("exec tutti -host localhost:25 --topology 'core:25 pu:1' --pmi-fd -n 24 ./ask")
	job.awaitOutput("spawn_result", 24)
	if mib := residentMiB(t, job.cmd.Process.Pid); mib > 40 {
		t.Errorf("the launcher grew to %d MiB", mib)
	}
	job.signal(syscall.SIGTERM)
	job.wait().exits(143).mentions("MPI_Comm_spawn was refused")
}
