package nodes

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "tutti/test/harness"
)

const (
	onTwoNodes = "tutti -host n1:2,n2:2"
	saysPorts  = `ports (\d+),(\d+) secret (\d+)\n`
)

// shareNothing takes two matches of saysPorts.
func shareNothing(one, other []string) bool {
	return !slices.ContainsFunc(one, func(word string) bool { return slices.Contains(other, word) })
}

// The real library is not at hand. All these run the stand-in.
func TestCrayMPICH(t *testing.T) {
	CrayStandIn.Build(t, "greeter")
	OnOneCluster(t, 2, map[string]func(*Shell){
		"meets":        crayMeets,
		"wrong file":   crayFailsWithAWrongFile,
		"ports":        crayLaunchesHaveTheirOwnPorts,
		"pool":         crayJobsOfAPoolShareANode,
		"taken ports":  crayAvoidsTakenPorts,
		"failure":      crayFailureStopsTheOthers,
		"wrapper":      crayNeedsTheFlagBehindAWrapper,
		"others":       crayLeavesOtherProgramsAlone,
		"disagreement": crayRefusesNodesThatDisagree,
		"spawn":        crayCannotSpawnOrBeSpawned,
		"doctor":       crayIsTriedByTheDoctor,
	})
}

func crayMeets(s *Shell) {
	s.Run("%s greeter.cray", onTwoNodes).Succeeds().PrintsLines(Hellos(4)...)
	s.Run("%s -n 1 greeter.cray : -n 2 greeter.cray", onTwoNodes).Succeeds().PrintsLines(Hellos(3)...)
	s.Run("%s --pals -n 1 printenv PMI_CONTROL_PORT : -n 1 true", onTwoNodes).Succeeds().Shows(`^\d+,\d+,\d+$`)
	s.Run("tutti -host n2,localhost greeter.cray").Succeeds().Shows("^rank 0 of ")
	s.Run("%s --map-by node greeter.cray", onTwoNodes).Exits(0).PrintsLines(Hellos(4)...).
		Says("warning: Cray MPICH has been seen to hang")
}

func crayFailsWithAWrongFile(s *Shell) {
	// These are the offsets of the version, and of the first host's name in a job of two ranks.
	for offset, complaint := range map[int]string{0: "the wrong version", 200: "another host|does not resolve"} {
		s.Write("spoil", fmt.Sprintf("#!/bin/sh\nprintf x | dd of=$PALS_APINFO bs=1 seek=%d conv=notrunc status=none\n"+
			"exec greeter.cray\n", offset))
		s.Run("tutti -host n1:1,n2:1 --pals ./spoil").Exits(99).Prints("").Mentions("^stand-in: .*(" + complaint + ")")
	}
}

func crayLaunchesHaveTheirOwnPorts(s *Shell) {
	// The range has room for just two launches. The first has yet to bind its ports when the second chooses.
	const launch = onTwoNodes + " --port-range 21000-21003 --pals"
	const slow = "echo waits; until [ -e bind ]; do sleep .02; done; exec greeter.cray hold"
	late := s.Start("%s --report r.json sh -c '%s'", launch, slow)
	late.AwaitOutput("waits\n", 4)
	early := s.Start("%s greeter.cray hold", launch)
	first := early.AwaitOutput(saysPorts, 1)[0]
	s.Run("%s greeter.cray", launch).Exits(125).Prints("").
		Says("needs 2 ports that are free on all its nodes, and 21000-21003 has only 0", "--port-range")

	s.Run("%s --framework torch --port-range 21000-21003 true", onTwoNodes).Exits(125).
		Mentions("none of --port-range 21000-21003 can be had")

	s.Write("bind", "")
	second := late.AwaitOutput(saysPorts, 1)[0]
	if !shareNothing(first, second) {
		s.T.Errorf("two launches say %q and %q", first[0], second[0])
	}

	status := s.Run("tutti status").Succeeds().Shows("ranks 0-3.*running")
	status.Check(!strings.Contains(status.Stdout, "MPI_"), "no word of MPI_Init")
	s.Write("secret", second[3]+"\n")
	s.Run("grep -lsFf secret /proc/[0-9]*/cmdline").Prints("")

	s.Write("go", "")
	early.Wait().Succeeds()
	late.Wait().Succeeds()
	s.Run("grep -cFf secret r.json; rm go").Prints("0\n")
}

func crayJobsOfAPoolShareANode(s *Shell) {
	const line = "tutti --port-range 21010-21013 -n 1 greeter.cray hold"
	pool := s.Start("tutti pool -host n1:2 sh -c '%s & %[1]s && wait $!'", line)
	jobs := pool.AwaitOutput(saysPorts, 2)
	s.Run("MPICH_OFI_CXI_PID_BASE=9 tutti -host n1 --oversubscribe --pals printenv MPICH_OFI_CXI_PID_BASE").
		Prints("9\n")
	s.Write("go", "")
	pool.Wait().Succeeds().Check(shareNothing(jobs[0], jobs[1]), "other ports and another secret for each job")
	s.Run("rm go").Succeeds()
}

func crayAvoidsTakenPorts(s *Shell) {
	const take = `exec python3 -c 'import socket, sys
held = [socket.create_server(("", port)) for port in range(%d, %d)]
print("taken", flush=True)
sys.stdin.read()'`
	for node, first := range map[string]int{"n1": 21100, "n2": 21152} {
		taker := s.On(node).Start(take, first, first+50)
		taker.AwaitOutput("taken\n", 1)
		defer taker.Finish()
	}

	s.Run("%s --port-range 21100-21201 --pals sh -c 'echo $PMI_CONTROL_PORT; exec greeter.cray'", onTwoNodes).
		Succeeds().Shows("^(21150,21151|21151,21150)$").Shows("^rank 3 of 4 ")
}

func crayFailureStopsTheOthers(s *Shell) {
	s.Run("%s greeter.cray fail", onTwoNodes).Exits(7).
		Says(`rank 1 on n1 exited with status 7 \(greeter.cray`, "stopped the other 3 ranks")

	again := s.Start("%s --max-restarts 1 greeter.cray fail", onTwoNodes)
	attempts := again.AwaitOutput(saysPorts, 2)
	result := again.Wait().Exits(0)
	result.Check(shareNothing(attempts[0], attempts[1]), "other ports and another secret in the second attempt")
}

func crayNeedsTheFlagBehindAWrapper(s *Shell) {
	const wrapped = "sh -c 'greeter.cray hold; :'"
	s.Run("%s %s", onTwoNodes, wrapped).Exits(125).
		Mentions("cannot join its job .*: greeter.cray uses Cray MPICH, and has no launch file").
		Mentions("add --pals").Mentions("--allow-singletons")
	s.Run("%s -n 1 %s : -n 1 sleep 1000", onTwoNodes, wrapped).Exits(125).Mentions("add --pals")
	s.Run("%s --pals env -u PALS_APINFO greeter.cray hold", onTwoNodes).Exits(125).
		Mentions("must then keep the variables")
	s.Run("TUTTI_PALS=1 %s sh -c 'greeter.cray; :'", onTwoNodes).Succeeds().PrintsLines(Hellos(4)...)

	// A lone rank needs the file too, for its network profiles.
	s.Run("tutti -n 1 %s", wrapped).Exits(125).Mentions("add --pals")
	s.Run("tutti -n 1 --pals sh -c 'greeter.cray; :'").Succeeds().PrintsLines(Hellos(1)...)
	s.Run("tutti -n 1 --allow-singletons sh -c 'greeter.cray; :'").Succeeds().PrintsLines(Hellos(1)...)
}

func crayLeavesOtherProgramsAlone(s *Shell) {
	other := MPICH5.Program(s.T)
	s.Run("PALS_APID=1 %s env | grep -E '^(PALS|PMI_CONTROL|PMI_SHARED)'", onTwoNodes).Prints("")
	s.Run("tutti --dry-run --pals -n 2 %s | grep PALS_", other).Prints("")

	s.Run("%s -n 1 greeter.cray : -n 1 %s", onTwoNodes, other).Exits(125).Prints("").Mentions("cannot mix MPI libraries")
	s.Run("%s -n 1 greeter.cray : -n 1 env greeter.cray", onTwoNodes).Exits(125).Prints("").
		Says("greeter.cray on n1 uses Cray MPICH, .* env on n1 links no MPI", "add --pals")
	s.Run("%s --pals -n 1 greeter.cray : -n 1 env greeter.cray", onTwoNodes).Succeeds().PrintsLines(Hellos(2)...)
	s.Run("srun -Q --mpi=pmi2 -w n1,n2 -n 2 sh -c 'exec tutti $([ $SLURM_PROCID = 0 ] || echo env) greeter.cray'").
		Exits(125).Prints("").Mentions("env on n2 links no MPI")
}

func crayRefusesNodesThatDisagree(s *Shell) {
	for node, program := range map[string]string{"n1": "greeter.cray", "n2": MPICH5.Program(s.T)} {
		s.On(node).Run("ln -s %s/%s /run/app", BinDir, program).Succeeds()
	}
	s.Run("%s /run/app", onTwoNodes).Exits(125).Prints("").
		Mentions("/run/app on n1 uses Cray MPICH, and /run/app on n2 uses MPICH")
}

func crayCannotSpawnOrBeSpawned(s *Shell) {
	s.Run("tutti -n 2 %s spawn", CrayStandIn.Build(s.T, "composed")).Exits(125).Prints("").
		Says("composed.cray has a call of MPI_Comm_spawn", "--no-spawn")

	// The program spawns whatever its first word names.
	s.With(QuickInit...).Run("tutti -n 1 bash -c 'exec -a greeter.cray %s spawn'", OpenMPI5.Build(s.T, "composed")).
		Mentions("MPI_Comm_spawn was refused: greeter.cray uses Cray MPICH, which tutti cannot spawn")
}

func crayIsTriedByTheDoctor(s *Shell) {
	s.Run("mkdir -p pe/bin pe/lib && touch pe/bin/cc pe/bin/ftn && cp %s/libmpi_gnu_123.so.12 pe/lib", BinDir).Succeeds()
	for _, line := range []string{
		"tutti doctor -host n1,n2 greeter.cray",
		"PATH=$PWD/pe/bin:$PATH CRAY_MPICH_DIR=$PWD/pe tutti doctor -host n1,n2",
	} {
		s.Run("%s | tr -s ' \n' ' '", line).
			Shows("MPI init two ranks started and talked, on a stand-in for Cray MPICH").
			Shows("spawn, connect, names were not tried").Shows(" 0 failures")
	}
}
