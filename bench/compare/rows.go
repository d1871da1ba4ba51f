package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
)

// peer is an MPI and its own launcher.
type peer struct{ name, build, launcher string }

func rows(conda, part string) (all []row) {
	const many, lines = " -n 512 env true", " lines.mpich5 100000"
	const linesBytes = 4 * 100000 * 640
	quick := []string{"UCX_MEM_EVENTS=no"}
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
			row{
				work: "512 × `env true`, Hydra 5", ours: "tutti --oversubscribe" + many, theirs: hydra + many, runs: 11,
			})
	case "wide":
		for _, p := range peers {
			all = append(all, p.hello(8, 3), p.hello(32, 3),
				row{work: "resident MiB, " + p.name, ours: "tutti -n 1 bench/resident", theirs: p.launcher + " -n 1 bench/resident", runs: 3, timesItself: true})
		}
	case "transfer":
		for _, p := range peers {
			all = append(all, p.transfers()...)
		}
	case "backtrace":
		return traced(peers)
	case "summary":
		return []row{sampled("latency"), sampled("compute")}
	case "container": // with IMAGE set
		for _, p := range peers {
			all = append(all, p.inContainers(os.Getenv("IMAGE"))...)
		}
	case "spawns":
		for _, p := range peers[:2] { // MPICH searches for fabrics in each child, for a second
			spawns := "tutti --oversubscribe -n 1 spawns." + p.build
			all = append(all, row{
				work: "CPU time for 100 and 1,000 spawns, " + p.build, ours: spawns + " 100", theirs: spawns + " 1000",
				runs: 3, timesItself: true,
			})
		}
	case "ssh":
		const sixteen = " -hosts n1,n2,n3,n4,n5,n6,n7,n8,n9,n10,n11,n12,n13,n14,n15,n16 -ppn 2 -n 32"
		const four = " -hosts n1,n2,n3,n4 -ppn 1 -n 4"
		return []row{
			against(hydra, sixteen+" env true", row{work: "`env true` on 16 nodes × 2 over ssh", runs: 11}),
			against(hydra, sixteen+" hello.mpich5 32", row{
				work: "hello on 16 nodes × 2 over ssh", runs: 5, env: quick,
			}),
			against(hydra, four+lines, row{
				work: "256 MB from 4 nodes over ssh", runs: 7, env: quick, output: linesBytes,
			}),
		}
	case "slurm16":
		small := row{work: "hello, 2 ranks, in an allocation of 16 nodes", runs: 21, env: quick}
		return []row{
			against(hydra, " -n 2 hello.mpich5 2", small),
			against(hydra, " -n 32 env true", row{work: "`env true` on 16 nodes × 2 in Slurm", runs: 11}),
			against(hydra, " -n 32 hello.mpich5 32", row{work: "hello on 16 nodes × 2 in Slurm", runs: 5, env: quick}),
		}
	case "slurm4":
		bulk := row{work: "256 MB from 4 nodes in Slurm", runs: 7, env: quick, output: linesBytes}
		return []row{against(hydra, " -n 4"+lines, bulk)}
	case "spank": // inside an allocation of the test cluster
		return plainSteps(quick)
	case "pool": // inside one, and with PRRTE's DVM standing
		return inAPool(conda, hydra, quick)
	case "flux": // inside an instance, with RANKS set
		for _, p := range peers[1:] { // Without the plug-in flux-pmix, Flux cannot start Open MPI 5.
			all = append(all, p.asFluxTasks("2", 11)...)
			all = append(all, p.asFluxTasks(os.Getenv("RANKS"), 3)...)
		}
	case "training":
		return trainings(conda + "/torch/bin")
	case "topology":
		return sharedTopology()
	default:
		log.Fatalf("there is no part called %s", part)
	}
	return all
}

// plainSteps compares srun with the plug-in and without.
func plainSteps(env []string) (all []row) {
	for _, step := range []string{"-N 1 -n 1 true", "-N 2 -n 8 true", "-N 1 -n 1 ls", "-N 2 -n 2 hello.mpich5 2"} {
		srun := " srun --mpi=pmi2 " + step
		all = append(all, row{
			work: "`srun " + step + "`", ours: "bench/plugged on" + srun, theirs: "bench/plugged absent" + srun,
			runs: 101, env: env, timesItself: true,
		})
	}
	return all
}

// trainings gives tutti and torchrun the same command line. ROUNDS replaces the number of runs.
func trainings(bin string) (all []row) {
	const line = " --standalone --nproc-per-node 2 --max-restarts 1 examples/train.py"
	runs, _ := strconv.Atoi(os.Getenv("ROUNDS"))
	// By default torchrun keeps one store for all attempts, and this training's restart then often fails.
	env := []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1"}

	for _, from := range []string{"launch", "kill"} {
		all = append(all, row{
			work: "from a " + from + " to the first step, 2 ranks, torchrun",
			ours: "firststep " + from + " tutti" + line, theirs: "firststep " + from + " torchrun" + line,
			runs: cmp.Or(runs, 11), timesItself: true, env: env,
		})
	}
	return all
}

func sharedTopology() []row {
	if os.Getenv("SNAPSHOT") == "" {
		log.Fatal("set SNAPSHOT to a directory that holds a wide machine's sys and proc")
	}

	const hello = " --oversubscribe -n 112 hello.openmpi5 112"
	env := append(trimmed("hello.openmpi5"), "HWLOC_FSROOT="+os.Getenv("SNAPSHOT"))
	return []row{{
		work: "hello, 112 ranks, no shared topology", ours: "tutti" + hello,
		theirs: "tutti --share-topology off" + hello, runs: 5, env: env,
	}}
}

// against completes a row in which tutti and Hydra get the same arguments.
func against(hydra, arguments string, r row) row {
	r.work += ", Hydra 5"
	r.ours = "tutti" + arguments
	r.theirs = hydra + arguments
	return r
}

func (p peer) hello(ranks, runs int) row {
	job := fmt.Sprintf(" -n %d hello.%s %[1]d", ranks, p.build)
	return row{work: fmt.Sprintf("hello, %d ranks, %s", ranks, p.name), ours: "tutti --oversubscribe" + job, theirs: p.launcher + job, runs: runs}
}

// asFluxTasks gives plain flux run the settings that tutti would add for speed, so that only the launch differs.
func (p peer) asFluxTasks(ranks string, runs int) []row {
	run := "flux run -N 1 --tasks-per-node=" + ranks
	env := append(trimmed("hello."+p.build), "OMPI_MCA_mpi_yield_when_idle=1", "MPIR_CVAR_ENABLE_HEAVY_YIELD=1")
	rowOf := func(work, program string) row {
		job := fmt.Sprintf(" %s.%s %s", program, p.build, ranks)
		work = fmt.Sprintf("%s, %s ranks, %s", work, ranks, p.build)
		return row{work: work, ours: run + " tutti" + job, theirs: run + job, runs: runs, env: env}
	}

	inInit := rowOf("`MPI_Init`", "init")
	inInit.timesItself = true
	return []row{inInit, rowOf("hello", "hello")}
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
	plan, err := exec.Command("env", "-u", "TUTTI_POOL", "tutti", "--launcher", "local", "--dry-run", "-n", "2", program).Output()
	if err != nil {
		log.Fatalf("tutti --dry-run %s: %v", program, err)
	}
	return strings.Fields(strings.Join(regexp.MustCompile(` (OMPI_MCA_(pml|mtl|btl|osc|coll)|UCX_MEM_EVENTS)=\S+`).FindAllString(string(plan), -1), ""))
}

func (p peer) inContainers(image string) (all []row) {
	send := " transfer." + p.build + " send 4194304"
	for _, way := range [][2]string{{"shared", "--sharens "}, {"one each", ""}} {
		all = append(all, row{
			work:   "µs for a send of 4 MiB in a container, " + way[0] + ", and on the host, " + p.build,
			ours:   "tutti -n 2 apptainer exec --userns " + way[1] + image + send,
			theirs: "tutti -n 2" + send, runs: 7, timesItself: true,
		})
	}
	return all
}

func traced(peers []peer) (all []row) {
	for _, p := range peers {
		send := " -n 2 transfer." + p.build + " send 8"
		all = append(all, row{
			work: "µs for a send of 8 B with --backtrace and without, " + p.build,
			ours: "tutti --backtrace" + send, theirs: "tutti" + send, runs: 11, timesItself: true,
		})
	}
	const hello = " -n 2 hello.openmpi5 2"
	return append(all, row{
		work: "hello with --backtrace and without", ours: "tutti --backtrace" + hello, theirs: "tutti" + hello, runs: 21,
	})
}

func sampled(bound string) row {
	job := " -n 2 steady.openmpi5 " + bound
	return row{
		work: "ms of " + bound + "-bound work with --summary and without",
		ours: "tutti --summary" + job, theirs: "tutti" + job, runs: 9, timesItself: true,
	}
}

func inAPool(conda, hydra string, quick []string) []row {
	const hello = " -n 2 hello.openmpi5 2"
	settings := trimmed("hello.openmpi5")
	// prun passes on no variable unasked, and loses its last -x.
	prun := conda + "/openmpi5/bin/prun -x " + strings.Join(settings, " -x ") + " -x LAST=1"
	return []row{
		against(hydra, " -n 2 hello.mpich5 2", row{work: "hello, 2 ranks, in a pool of 4 nodes", runs: 41, env: quick}),
		{work: "the same, prun", ours: "tutti" + hello, theirs: prun + hello, runs: 41, env: settings},
	}
}
