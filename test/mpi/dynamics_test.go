package mpi

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// forDynamics runs a test for each main library on one node, and on three. run takes tutti's arguments, with
// PROGRAM for the library's build of programs/dynamic.c. There are 6 slots in either case, and last is the last host.
func forDynamics(t *testing.T, test func(s *Shell, l Library, run func(string) Result, last string)) {
	ForLibraries(t, MainLibraries, func(t *testing.T, l Library) {
		for _, via := range []Transport{"one node", OverSSH, Salloc} {
			t.Run(string(via), func(t *testing.T) {
				s, last := NewCluster(t, 3).With(QuickInit...).With(OverOFI...).With("TUTTI_OVERSUBSCRIBE=0", "TUTTI_QUIET=1"), "n3"
				command := func(args string) string { return via.Tutti(3, args) }
				if via == "one node" {
					command, last = func(args string) string { return "tutti -host head:6 " + args }, "head"
				}
				test(s, l, func(args string) Result {
					t.Helper()
					return s.Run(command(regexp.MustCompile("PROGRAM").ReplaceAllString(args, l.Build(t, "dynamic"))))
				}, last)
			})
		}
	})
}

func TestDynamicProcesses(t *testing.T) {
	forDynamics(t, func(s *Shell, l Library, run func(string) Result, last string) {
		run("-n 2 PROGRAM spawn PROGRAM 4 child").Succeeds().Shows("^parent has 4 children$").Shows("^child 3 of 4 app 0 on " + last + " in work with 'a b=c'")
		run("-n 1 PROGRAM spawn PROGRAM 2 nest").Succeeds().Shows("^child 0 of 1 ").Shows("^parent has 2 children$")
		run("-n 1 PROGRAM multiple").Succeeds().Shows("^child 0 of 3 app 0 .* 'first'").Shows("^child 2 of 3 app 1 .* 'second'")
		run("-n 3 PROGRAM server").Succeeds().PrintsLines("parent has 2 children", "accepted")
		run("PROGRAM names").Succeeds().PrintsLines("found a-port", "then nothing")

		s.Write("sub/hosts", last+"\r\n")
		run("-n 1 -x B=inherited PROGRAM spawn PROGRAM 1 child host " + last + " wdir sub env A=given").Exits(0).
			Shows("^child 0 of 1 app 0 on " + last + " in sub with 'a b=c' given inherited")
		run("-n 1 PROGRAM spawn PROGRAM 1 child hostfile sub/hosts").Succeeds().Shows("^child 0 of 1 app 0 on " + last)
		if l == MPICH5 { // Open MPI does not pass this key on
			s.Run("ln -s %s/%s sub/renamed", BinDir, l.Build(s.T, "dynamic"))
			run("-n 1 PROGRAM spawn renamed 1 child path sub").Succeeds().Shows("^child 0 of 1 ")
		}
		if l != OpenMPI4 {
			run("PROGRAM sessions").Succeeds().PrintsLines(slices.Repeat([]string{"session of 6 with its sets"}, 6)...)
		}
	})
}

func TestDynamicRequestsAreRefusedWell(t *testing.T) {
	forDynamics(t, func(s *Shell, l Library, run func(string) Result, last string) {
		const refused = "^MPI_Comm_spawn was refused: "
		run("-n 2 --no-spawn PROGRAM spawn PROGRAM 1 child").Exits(0).Prints("spawn failed\n").Says(refused+"it was turned off by --no-spawn", "--no-spawn=false")
		run("-n 2 --no-spawn PROGRAM names").Succeeds().PrintsLines("found a-port", "then nothing")
		run("-n 2 --no-name-service --no-connect PROGRAM spawn PROGRAM 1 quiet").Succeeds().Prints("parent has 1 children\n")
		run("-n 1 --no-name-service PROGRAM names").Exits(0).Shows("found nothing").Mentions("^tutti: MPI_Lookup_name was refused: it was turned off")
		run("-n 2 PROGRAM spawn PROGRAM 5 child").Exits(0).Prints("spawn failed\n").Says(refused+"5 ranks do not fit in the 4 slots left", "--oversubscribe")
		run("-n 2 PROGRAM spawn PROGRAM 1 child host n9").Exits(0).Prints("spawn failed\n").Says(refused+"n9 is not one of this launch's hosts", "add it")
		// The first program can start and the second cannot.
		run("-n 1 PROGRAM multiple ./missing").Exits(0).Prints("spawn failed\n").Says("^MPI_Comm_spawn_multiple was refused: cannot find ./missing on ")
		run("-n 2 PROGRAM spawn true 1 x").Exits(1).Says("^rank 0 of spawned job 2 on .* exited without calling MPI_Init", "stopped")
		run("-n 2 PROGRAM spawn PROGRAM 1 crash host " + last).Exits(139).Mentions("^tutti: rank 0 of spawned job 2 on " + last + " was killed by SIGSEGV")
		if l != MPICH5 {
			port := regexp.MustCompile(`\S+`).FindString(run("-n 1 PROGRAM open").Succeeds().Stdout)
			run("-n 2 PROGRAM connect "+port).Exits(0).Prints("connect failed\n").Says("MPI_Comm_connect .* cannot connect two separate launches", "joined by ':'")
		}
		if l == OpenMPI5 {
			run("--no-sessions PROGRAM sessions").Exits(0).Shows("session of 0").Says("^MPI_Comm_create_from_group was refused: it was turned off", "--no-sessions")
			run("--libpmix libpmix.so.2 PROGRAM sessions").Exits(0).Shows("session of 0").Says("libpmix that tutti found is too old", "--libpmix")
			run("--libpmix " + testenv.Conda(s.T, "pmix6") + "/lib/libpmix.so.2 PROGRAM sessions").Succeeds().Shows("session of 6")
		}
	})
}

func TestAChildWithAnotherMPIIsRefused(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1").With(OverOFI...)
	for _, pair := range [][2]Library{{OpenMPI5, MPICH5}, {MPICH5, OpenMPI4}, {OpenMPI5, OpenMPI4}} {
		parent, child := pair[0].Build(t, "dynamic"), pair[1].Build(t, "dynamic")
		s.Run("tutti -n 1 %s spawn %s 1 child", parent, child).Exits(0).Prints("spawn failed\n").
			Says("^MPI_Comm_spawn was refused: .*mix MPI libraries: "+parent+" uses .*, and "+child, "its parent's MPI")
	}
}

func TestLibraryCannotDoIt(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "FATAL=1")
	s.Run("tutti -n 1 %s spawn true 1 x", MPICH4.Build(t, "dynamic")).Says("MPICH 4.0 cannot spawn over UCX", "ch4:ofi", "^rank 0")
	s.Run("tutti -n 1 %s open", MPICH4.Build(t, "dynamic")).Says("no ports over UCX", "ch4:ofi", "^rank 0")
	s.Run("tutti -n 1 %s open", MPICH5.Build(t, "dynamic")).Says("does not fit in a port name", "MPIR_CVAR_CH4_NETMOD=ofi", "^rank 0")
	s.Run("tutti -n 1 %s spawn missing 1 x", MPICH5.Build(t, "dynamic")).Says("was refused: cannot find missing", "neither on PATH", "^rank 0")
	NewShell(t).Run("tutti -n 1 %s names", MPICH4.Build(t, "dynamic")).Succeeds().Prints("found a-port\nthen nothing\n")
	s.Run("tutti -n 1 echo no space for port_name").Succeeds()
}

func TestSpawnWithDefaultsOnOneNode(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, OpenMPI416, OpenMPI5, MPICH5, MVAPICH, IntelMPI}, func(t *testing.T, l Library) {
		s, program := NewShell(t), l.Build(t, "dynamic")
		first, second := s.OnTwoCores()
		// open-mpi/ompi#6130: with no slot free, children run unbound.
		s.Run("tutti --oversubscribe -n 1 %s spawn %[1]s 3 child", program).Succeeds().Shows(fmt.Sprintf("^child 2 of 3 .* cpus %d[-,]%d$", first, second))
		s.With(QuickInit...).Run("tutti -n 1 --bind-to core %s spawn %[1]s 1 child", program).Succeeds().Shows(fmt.Sprintf("^child 0 of 1 .* cpus %d$", second))
	})
}

func TestEmbeddedPMIxSpawnsAndConnectsAcrossNodes(t *testing.T) {
	t.Parallel()
	s, program := NewCluster(t, 3).With(QuickInit...), OpenMPI416.Build(t, "dynamic")
	later := OpenMPI4.Build(t, "dynamic")
	s.Write("hidden", Fill("#!/bin/sh\nexec %s spawn %[1]s 3 quiet\n", []any{program}))
	for _, libpmix := range EveryLibPMIx(t) {
		launch := "tutti -host n1:2,n2:2,n3:2 --libpmix " + libpmix
		s.Run(launch+" -n 2 %s spawn %[1]s 4 child", program).Succeeds().Shows("^child 3 of 4 app 0 on n3 ")
		s.Run(launch+" -n 3 %s server", program).Succeeds().PrintsLines("parent has 2 children", "accepted")
		s.Run(launch + " -n 3 ./hidden").Succeeds().Prints("parent has 3 children\n")
	}

	// A later PMIx may be a child of such a program, also on a node that has none of its ranks.
	s.Write("mixed", Fill("#!/bin/sh\nexec %s spawn %s 2 quiet\n", []any{program, later}))
	s.Run("tutti -host n1:2,n2 -n 1 ./mixed").Succeeds().Prints("parent has 2 children\n")

	// With one node, the server still speaks to a later PMIx too.
	s.Run("tutti --oversubscribe -n 1 %s spawn %s 1 quiet", program, later).Exits(0).Prints("parent has 1 children\n")
}

func TestLaunchEndsWithItsLastJob(t *testing.T) {
	t.Parallel()
	NewShell(t).Run("tutti -l --oversubscribe -n 1 %s spawn %[1]s 1 linger", OpenMPI4.Build(t, "dynamic")).Succeeds().Shows(`^\[0\] still here$`)
}

func TestDynamicsOverPMI2(t *testing.T) {
	t.Parallel()
	s, program := NewCluster(t, 3).With("MPIR_CVAR_PMI_VERSION=2"), MVAPICH.Build(t, "dynamic")
	s.Run("tutti -host n1,n2,n3 -n 1 %s spawn %[1]s 1 child host n3 wdir / env A=1", program).Succeeds().Shows("^child 0 of 1 app 0 on n3 in  with 'a b=c' 1 ")
	s.Run("tutti -host n1,n2,n3 -n 1 %s multiple", program).Succeeds().Shows("^child 2 of 3 app 1 on .* 'second'")
	s.Run("tutti -host n1,n2,n3 %s names", program).Succeeds().PrintsLines("found a-port", "then nothing")
	s.Run("tutti -host n1 --no-spawn %s spawn true 1 x", program).Exits(0).Prints("spawn failed\n").Says("turned off", "--no-spawn")
}

// Each child needs the slot of the one before.
func TestRepeatedSpawnsLeaveTheAgentFlat(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI416, OpenMPI5, MPICH5}, func(t *testing.T, l Library) {
		// On so wide a machine, keeping one copy of the topology for each spawn would take 15 MiB.
		job := NewShell(t, QuickInit...).With(OverOFI...).
			Start("exec tutti -q --topology 'package:2 [numa] l3:4 core:16 pu:2' -host localhost:2 -n 1 %s repeat 300", l.Build(t, "dynamic"))
		// In KiB, for what libpmix loses: most in version 4.2, which serves Open MPI 4.1.6.
		allowance := map[Library]int{OpenMPI416: 5 << 10, OpenMPI5: 3 << 10, MPICH5: 3 << 10}[l]
		var descriptors, resident [2]int
		for i := range 2 {
			agent := Number(t, job.AwaitOutput(`spawned \d+ under (\d+)`, i+1)[0][1])
			// The last child may still be ending.
			Await(t, "the child to end", func() bool {
				children, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", agent))
				descriptors[i] = len(children)
				return i == 0 || descriptors[1] <= descriptors[0]
			})
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", agent))
			Must(t, err)
			resident[i] = Number(t, string(regexp.MustCompile(`RssAnon:\s+(\d+)`).FindSubmatch(status)[1]))
			job.Press("\n")
		}
		job.Wait().Succeeds()
		if resident[1] > resident[0]+allowance {
			t.Errorf("200 spawns took the agent from %d KiB to %d KiB", resident[0], resident[1])
		}
		t.Log(descriptors, resident)
	})
}

func TestWaitingSpawnsShareOneTimer(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	// Rank 0's child takes the last slot. The others then ask in turn, and each waits for a slot until it is refused.
	s.Write("ask", `#!/bin/bash
[ $TUTTI_RANK = 0 ] || { until [ -e taken ]; do sleep .05; done; sleep $((TUTTI_RANK * 2))e-2; }
printf '%s\n' mcmd=spawn nprocs=1 execname=sleep totspawns=1 spawnssofar=1 arg1=1000 argcnt=1 endcmd >&$PMI_FD
head -1 <&$PMI_FD; touch taken; exec sleep 1000
`)
	job := s.Start("exec tutti -host localhost:25 --topology 'core:25 pu:1' --pmi-fd -n 24 ./ask")
	job.AwaitOutput("spawn_result", 24)
	if mib := ResidentMiB(t, job.Cmd.Process.Pid); mib > 40 {
		t.Errorf("the launcher grew to %d MiB", mib)
	}
	job.Signal(syscall.SIGTERM)
	job.Wait().Exits(143).Mentions("MPI_Comm_spawn was refused")
}
