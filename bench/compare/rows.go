package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

// peer is an MPI and its own launcher.
type peer struct{ name, build, launcher string }

func rows(conda, part string) (all []row) {
	const lines = " seq 100000000 106399999"
	hydra := conda + "/mpich5/bin/mpiexec"
	peers := []peer{
		{"Open MPI 5", "openmpi5", conda + "/openmpi5/bin/mpirun --oversubscribe"}, {"Open MPI 4", "openmpi4", "mpirun.openmpi --oversubscribe"}, {"Hydra 5", "mpich5", hydra},
	}
	switch part {
	case "local":
		for _, p := range peers {
			same := p.hello(2, 21)
			same.work, same.env = same.work+", same rank settings", trimmed("hello."+p.build)
			all = append(all, p.hello(2, 11), same)
		}
		return append(all,
			row{work: "512 × `true`, Hydra 5", ours: "tutti --oversubscribe -n 512 /bin/true", theirs: hydra + " -n 512 /bin/true", runs: 11},
			row{work: "512 × `true`, `posix_spawn` loop", ours: "tutti --oversubscribe -n 512 /bin/true", theirs: "spawnloop 512 /bin/true", runs: 11})
	case "wide":
		for _, p := range peers {
			all = append(all, p.hello(8, 3), p.hello(32, 3),
				row{work: "resident MiB, " + p.name, ours: "tutti -n 1 bench/resident", theirs: p.launcher + " -n 1 bench/resident", runs: 3, timesItself: true})
		}
	case "transfer":
		for _, p := range peers {
			all = append(all, p.transfers()...)
		}
	case "ssh":
		const sixteen, four = " -hosts n1,n2,n3,n4,n5,n6,n7,n8,n9,n10,n11,n12,n13,n14,n15,n16 -ppn 2 -n 32", " -hosts n1,n2,n3,n4 -ppn 1 -n 4" + lines
		return []row{
			{work: "`true` on 16 nodes × 2 over ssh, Hydra 5", ours: "tutti" + sixteen + " true", theirs: hydra + sixteen + " true", runs: 21},
			{work: "`env true` over ssh, Hydra 5", ours: "tutti" + sixteen + " env true", theirs: hydra + sixteen + " env true", runs: 11},
			{work: "256 MB of lines from 4 nodes over ssh, Hydra 5", ours: "tutti" + four, theirs: hydra + four, runs: 15, output: 256e6},
			{work: "the same with `--ssh-only`", ours: "tutti --ssh-only" + four, theirs: hydra + four, runs: 3, output: 256e6},
		}
	case "slurm16":
		const hello = " -n 32 hello.mpich5 32"
		return []row{
			{work: "`true` on 16 nodes × 2 in Slurm, Hydra 5", ours: "tutti -n 32 true", theirs: hydra + " -n 32 true", runs: 21},
			{work: "`true` on 16 nodes × 2 in Slurm, srun", ours: "tutti -n 32 true", theirs: "srun --mpi=none -n 32 true", runs: 11},
			{work: "`env true` in Slurm, Hydra 5", ours: "tutti -n 32 env true", theirs: hydra + " -n 32 env true", runs: 11},
			{work: "hello on 16 nodes × 2 in Slurm, Hydra 5", ours: "tutti" + hello, theirs: hydra + hello, runs: 3, env: []string{"UCX_MEM_EVENTS=no"}},
		}
	case "slurm4":
		return []row{{work: "256 MB of lines from 4 nodes in Slurm, Hydra 5", ours: "tutti -n 4" + lines, theirs: hydra + " -n 4" + lines, runs: 15, output: 256e6}}
	case "topology":
		if os.Getenv("SNAPSHOT") == "" {
			log.Fatal("set SNAPSHOT to a directory that holds a wide machine's sys and proc")
		}
		const hello = " --oversubscribe -n 112 hello.openmpi5 112"
		// The ranks believe that they have a core each, and would spin.
		env := append(trimmed("hello.openmpi5"), "OMPI_MCA_mpi_yield_when_idle=1", "HWLOC_FSROOT="+os.Getenv("SNAPSHOT"))
		return []row{{work: "hello, 112 ranks, no shared topology", ours: "tutti" + hello, theirs: "tutti --share-topology off" + hello, runs: 5, env: env}}
	default:
		log.Fatalf("there is no part called %s", part)
	}
	return all
}

func (p peer) hello(ranks, runs int) row {
	job := fmt.Sprintf(" -n %d hello.%s %[1]d", ranks, p.build)
	return row{work: fmt.Sprintf("hello, %d ranks, %s", ranks, p.name), ours: "tutti --oversubscribe" + job, theirs: p.launcher + job, runs: runs}
}

// transfers compares tutti with and without its trimming, in microseconds.
func (p peer) transfers() (all []row) {
	for _, operation := range []string{"send 8", "send 65536", "send 4194304", "put 8", "put 4194304", "spawn 0"} {
		runs := 15 // the same transfer can take twice as long, as the virtual CPUs happen to lie
		job := " -n 2 transfer." + p.build + " " + operation
		if operation == "spawn 0" {
			job, runs = " --oversubscribe"+job, 3
		}
		if operation != "spawn 0" || p.build != "mpich5" { // over UCX it cannot spawn either way
			all = append(all, row{work: p.build + ", " + operation, ours: "tutti" + job, theirs: "tutti --no-trim" + job, runs: runs, timesItself: true})
		}
	}
	return all
}

// trimmed returns the settings with which tutti spares a program's ranks their search for devices.
func trimmed(program string) []string {
	plan, err := exec.Command("tutti", "--dry-run", "-n", "2", program).Output()
	if err != nil {
		log.Fatalf("tutti --dry-run %s: %v", program, err)
	}
	return strings.Fields(strings.Join(regexp.MustCompile(` (OMPI_MCA_(pml|mtl|btl|osc|coll)|UCX_MEM_EVENTS)=\S+`).FindAllString(string(plan), -1), ""))
}
