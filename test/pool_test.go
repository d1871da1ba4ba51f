package test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"tutti/test/testenv"
)

// pool is a running pool, and a shell whose launches submit to it.
type pool struct {
	*shell
	process *running
}

// openPool takes a script that ends in `tutti pool` and its flags. The command ends well at the end of its stdin, and
// fails if it reads a word.
func (s *shell) openPool(script string) *pool {
	s.t.Helper()
	s.write("stay", "#!/bin/sh\necho $PPID $TUTTI_POOL $TUTTI_POOL_BIN; read word; test -z $word\n")
	process := s.start(script + " ./stay")
	found := process.awaitOutput(`(\d+) (@\S+) (\S+)\n`, 1)[0]
	env := []string{
		"POOL_PID=" + found[1], "TUTTI_POOL=" + found[2], "TUTTI_POOL_BIN=" + found[3],
		"PATH=" + found[3] + ":" + s.env.Get("PATH"), "TUTTI_OVERSUBSCRIBE=",
	}
	return &pool{s.with(env...), process}
}

// pool returns a script that opens one on two cores of each of the first nodes.
func (via transport) pool(nodes int) string {
	if via == overSSH {
		return fmt.Sprintf("exec tutti pool -host 'n[1-%d]:2'", nodes)
	}
	return via.tutti(nodes, "pool")
}

func (p *pool) close() result {
	p.t.Helper()
	must(p.t, p.process.stdin.Close())
	return p.process.wait()
}

func (p *pool) awaitStatus(pattern string) {
	p.t.Helper()
	await(p.t, pattern, func() bool {
		return p.run("tutti status | grep -q \"^pool $POOL_PID: %s\"", pattern).status == 0
	})
}

// holder is a job that shows its ranks' places, and runs until its stdin ends.
func (p *pool) holder(flags string) *running {
	return p.start(`exec tutti --stdin all %s sh -c 'echo $(hostname) $(grep Cpus_allowed_list /proc/$$/status) $$; cat'`, flags)
}

const heldSeat = `(\S+) Cpus_allowed_list: (\S+) (\d+)\n`

func (r *running) finish() result {
	r.t.Helper()
	must(r.t, r.stdin.Close())
	return r.wait()
}

func TestAJobInAPoolIsAnOrdinaryLaunch(t *testing.T) {
	forTransports(t, 2, func(t *testing.T, s *shell, via transport) {
		p := s.with(quickInit...).openPool(via.pool(2))
		p.run("tutti -n 4 %s hello & mpirun -n 2 %s hello & mpiexec -n 1 %s hello; wait",
			openMPI5.program(t), mpich5.program(t), openMPI4.program(t)).
			succeeds().printsLines(slices.Concat(hellos(4), hellos(2), hellos(1))...)
		p.run("tutti hostname").succeeds().printsLines("n1", "n1", "n2", "n2")
		p.run("tutti -N 1 hostname; tutti -host N2 -n 2 hostname").succeeds().printsLines("n1", "n2", "n2", "n2")
		p.run("tutti -host n2 hostname : -host n1 -n 2 echo other").succeeds().printsLines("n2", "other", "other")
		p.run("seq 300000 | tutti -n 2 cat | wc -l").succeeds().prints("300000\n")
		p.run("tutti -n 1 sh -c 'echo ${TUTTI_POOL-none} $PATH'").succeeds().
			shows("^none (/dev/shm/tutti-[^:]+/bin:)?" + binDir + ":") // A wrapper's shims may come first.
		p.run("umask 027; tutti -n 1 sh -c umask").succeeds().prints("0027\n")

		p.run("tutti --report r.json -n 1 sh -c 'exit 3'; echo $?; cat r.json").shows(`\A3\n.*"status": ?3`).
			says("^rank 0 on n. exited with status 3")
		p.run("tutti -n 1 ./absent").exits(127)
		p.run("tutti -n 5 true").exits(125).says("^5 ranks can never fit in the pool, which has 4 cores and 0 GPUs on 2 nodes", "--oversubscribe")
		p.run("tutti --oversubscribe -n 5 echo ran | wc -l").succeeds().prints("5\n")
		p.run("tutti -host n9 true").exits(125).says("n9 is not one of", "")
		p.run("tutti pool true").exits(125).says("already inside a pool", "")

		job := p.holder("-n 2")
		job.awaitOutput(heldSeat, 2)
		job.signal(syscall.SIGINT)
		job.wait().exits(130)
		p.close().exits(0).says()
		p.run("tutti -n 1 true").exits(125).says("TUTTI_POOL names no pool", "")
	})
}

func TestJobsInAPoolWaitForCoresOfTheirOwn(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.onTwoCores()
	p := s.openPool("exec tutti pool")

	first, second := p.holder("-n 1"), p.holder("-n 1 --bind-to none")
	one, other := first.awaitOutput(heldSeat, 1)[0][2], second.awaitOutput(heldSeat, 1)[0][2]
	if one == other || strings.ContainsAny(one+other, ",-") {
		t.Errorf("two jobs have the CPUs %s and %s", one, other)
	}

	began := time.Now()
	large := p.start("exec tutti --timeout 5 --cpus-per-rank 2 -n 1 echo large")
	p.awaitStatus("2 running, 1 waiting, 0 of 2 cores idle on 1 node")
	p.run("tutti status").shows(`^  job \d+ has waited for .*echo large`).shows(`^  job \d+ has run on `)
	p.run("tutti --dry-run -n 2 true").succeeds().shows("^  1 ")
	impatient := p.holder("-n 1")
	p.awaitStatus("2 running, 2 waiting")
	impatient.signal(syscall.SIGTERM)
	impatient.wait().exits(143).prints("")

	// A small job fills the gap that the large one cannot use.
	first.finish().succeeds()
	p.run("tutti -n 1 echo small").succeeds().prints("small\n")
	time.Sleep(time.Until(began.Add(6 * time.Second))) // the large job's time limit has not begun
	second.finish().succeeds()
	large.wait().succeeds().prints("large\n")
	p.close().succeeds()
}

func TestJobsInAPoolHaveGPUsOfTheirOwn(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	p := s.openPool("exec tutti pool " + s.withGPUs())
	const show = "exec tutti --gpus-per-rank 1 -n 1 sh -c 'echo gpu $CUDA_VISIBLE_DEVICES; cat'"
	var jobs []*running
	for _, gpu := range []string{"0", "1"} {
		jobs = append(jobs, p.start(show))
		jobs[len(jobs)-1].awaitOutput("gpu "+gpu, 1)
	}

	third := p.start(show)
	p.awaitStatus("2 running, 1 waiting, 6 of 8 cores idle")
	jobs[1].finish().succeeds()
	third.finish().succeeds().prints("gpu 1\n")
	jobs[0].finish().succeeds()
	p.run("tutti --gpus-per-rank 3 -n 1 true").exits(125).says("can never fit", "")
	p.close().succeeds()
}

func TestAFaultInAPoolCostsOnlyItsOwnJob(t *testing.T) {
	forTransports(t, 2, func(t *testing.T, s *shell, via transport) {
		p := s.openPool(via.pool(2))
		bystander := p.holder("-host n1 -n 1")
		bystander.awaitOutput(heldSeat, 1)
		start := func() (*running, int) {
			job := p.holder("-host n2 -n 2")
			return job, number(t, job.awaitOutput(heldSeat, 2)[0][3])
		}

		job, rank := start()
		job.signal(syscall.SIGKILL)
		job.wait()
		p.run("tutti -host n2 -n 2 test ! -e /proc/%d", rank).succeeds()

		job, rank = start()
		must(t, syscall.Kill(parentOf(t, rank), syscall.SIGKILL))
		job.wait().exits(125).mentions("lost n2: tutti's agent was killed by SIGKILL")

		// One client stops reading, while another's output takes the same way.
		deaf := p.start("exec tutti -host n2 -n 1 sh -c 'echo ready; exec yes >&2' 2>/dev/null")
		deaf.awaitOutput("ready", 1)
		deaf.signal(syscall.SIGSTOP)
		p.run("tutti -host n2 -n 1 seq 1000000 | wc -l").succeeds().prints("1000000\n")
		deaf.signal(syscall.SIGKILL)
		deaf.wait()

		job, rank = start()
		waiting := p.holder("-host n2 -n 1")
		p.awaitStatus("2 running, 1 waiting")
		daemon := parentOf(t, parentOf(t, parentOf(t, rank)))
		must(t, syscall.Kill(daemon, syscall.SIGKILL))
		job.wait().exits(125).mentions("lost n2")
		waiting.wait().exits(125).says("can never fit", "")

		p.run("tutti -n 1 hostname").succeeds().prints("n1\n")
		bystander.finish().succeeds()
		p.close().exits(0).says("^warning: lost n2", "the pool goes on with 2 cores")
	})
}

func TestAPoolOutlivesANodeThatSlurmTakesAway(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 3)
	p := s.openPool("salloc -Q --no-kill -N 3 --ntasks-per-node 2 tutti pool")
	bystander, job := p.holder("-host n2 -n 1"), p.holder("-host n3 -n 1")
	bystander.awaitOutput(heldSeat, 1)
	job.awaitOutput(heldSeat, 1)

	s.run("scontrol update NodeName=n3 State=DOWN Reason=test").succeeds()
	job.wait().exits(125).mentions("lost n3")
	p.awaitStatus("1 running, 0 waiting, 3 of 4 cores idle")
	bystander.finish().succeeds()
	p.run("tutti hostname").succeeds().printsLines("n1", "n1", "n2", "n2")
	p.close().exits(0).mentions("the pool goes on with 4 cores")
	s.run("tutti -host n3 true").succeeds() // which removes the files of the step that Slurm has killed
}

func TestSrunStartsAtMostOnePool(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	s.run("srun -Q -N 2 tutti pool tutti hostname").exits(125).prints("").mentions("run tutti pool without srun")
	s.run("srun -Q -w n1 -n 1 tutti pool tutti -n 1 hostname").succeeds().prints("n1\n")
}

func TestNothingOutlivesAPool(t *testing.T) {
	forTransports(t, 2, func(t *testing.T, s *shell, via transport) {
		p := s.openPool(via.pool(2))
		job := p.holder("-n 4")
		job.awaitOutput(heldSeat, 4)
		waiting := p.holder("-n 1")
		p.awaitStatus("1 running, 1 waiting")
		_, err := io.WriteString(p.process.stdin, "fail\n")
		must(t, err)
		p.close().exits(1)
		job.wait().exits(143)
		waiting.wait().exits(125).says("the pool has ended", "")
		s.awaitNothingLeft()

		p = s.openPool(via.pool(2))
		job = p.holder("-n 4")
		job.awaitOutput(heldSeat, 4)
		must(t, syscall.Kill(number(t, p.env.Get("POOL_PID")), syscall.SIGKILL))
		job.wait().exits(125).mentions("the pool has ended")
		p.process.wait()
	})
}

func TestAPoolRunsItsCommand(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("tutti pool sh -c 'exit 7' : a").exits(7).says()
	s.run("echo 'mpirun -n 1 echo ran' | SHELL=/bin/bash tutti pool").succeeds().prints("ran\n")
	s.run("tutti pool sh -c 'kill -USR1 $$'").exits(138).says("^the pool's command, sh, was killed by SIGUSR1$")
	s.run("tutti pool ./absent").exits(127)
	s.run("tutti pool -n 2 true").exits(125).says("-n is for a job", "")

	s.write("Makefile", "all: a b c d e f\n%:\n\t@mpiexec -n 2 echo $@\nMakefile: ;\n")
	s.run("tutti pool make -j 6 | grep -v all | sort | uniq -c | xargs").succeeds().prints("2 a 2 b 2 c 2 d 2 e 2 f\n")

	command := s.start("exec tutti pool sh -c 'tutti -n 1 sh -c \"echo ready; exec sleep 1000\"'")
	command.awaitOutput("ready", 1)
	command.signal(syscall.SIGTERM)
	command.wait().exits(143)
	s.awaitNothingLeft()
}

func TestASpawnInAPoolTakesIdleCoresOrIsRefused(t *testing.T) {
	forLibraries(t, mainLibraries, func(t *testing.T, l library) {
		s := newCluster(t, 2).with(quickInit...).with(overOFI...)
		p, program := s.openPool(overSSH.pool(2)), l.build(t, "dynamic")
		p.run("tutti -n 2 %s spawn %[1]s 2 child", program).succeeds().shows("^child 1 of 2 app 0 on n2 ")
		p.run("yes | tutti -n 3 %s repeat 4", program).shows("^spawned 4 ")
		p.run("tutti -n 1 %s spawn %[1]s 4 child", program).exits(0).prints("spawn failed\n").
			says("^MPI_Comm_spawn was refused: 4 ranks do not fit in the pool's 3 idle cores", "--oversubscribe")
		p.run("tutti --oversubscribe -n 1 %s spawn %[1]s 4 quiet", program).succeeds().prints("parent has 4 children\n")
		p.close().succeeds()
	})
}

func TestJobsInAPoolShareNamesAndConnect(t *testing.T) {
	t.Parallel()
	cluster := newCluster(t, 3).with(quickInit...).with(overOFI...)
	for _, l := range []library{openMPI4, openMPI416, openMPI5, mpich5, mvapich, intelMPI} {
		t.Run(string(l), func(t *testing.T) {
			s, program := cluster.in(t), l.build(t, "dynamic")
			p := s.openPool(overSSH.pool(3))
			server := p.start("exec tutti -n 3 %s welcome 2", program)
			server.awaitOutput("published", 1)
			p.run("tutti -n 3 %s visit", program).succeeds().prints("met 3 of 6\n")
			p.run("tutti -n 1 %s visit", program).succeeds().prints("met 3 of 4\n")
			server.wait().succeeds().prints("published\nmet 3 of 6\nmet 1 of 4\n")
			p.close().succeeds()

			p = s.openPool("exec tutti pool")
			server = p.start("exec tutti -n 1 %s welcome 1", program)
			server.awaitOutput("published", 1)
			p.run("tutti -n 1 %s visit", program).succeeds().prints("met 1 of 2\n")
			server.wait().succeeds()
			p.close().succeeds()
		})
	}
}

func TestAPoolOnATerminal(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	s.write("app", "#!/bin/sh\necho pid $$\nread word <$1$TUTTI_RANK\necho done\n")
	s.write("jobs", "--node-timeout 10 -n 2 ./app b\n")
	s.run("mkfifo a0 a1 b0 b1 c0").succeeds()
	screen := s.terminal()

	for i, work := range []string{"tutti --node-timeout 10 -n 2 ./app a", "-q --jobs jobs"} {
		screen.press("tutti pool -host n1,n2 --node-timeout 10 " + work + "\n")
		pids := screen.awaitOutput(`pid (\d+)\r`, 2*(i+1))
		screen.press("\x1a")
		screen.awaitOutput(fmt.Sprintf(`\[%d\]\+ +Stopped`, i+1), 1)
		s.awaitStopped(pids)
	}

	// This launcher falls silent later, with no notice. So once its node has given up, the pools' timeout has passed.
	control := s.start("exec tutti -host n1 --node-timeout 15 -n 1 ./app c")
	rank := number(t, control.awaitOutput(`pid (\d+)\n`, 1)[0][1])
	control.signal(syscall.SIGSTOP)
	await(t, "the silent launcher's rank to be killed", func() bool { return syscall.Kill(rank, 0) != nil })
	control.signal(syscall.SIGCONT)
	control.wait().exits(125)

	for i, fifo := range []string{"a", "b"} {
		screen.press(fmt.Sprintf("fg %%%d; echo status $?.\n", i+1))
		s.start("echo >%s0; echo >%[1]s1", fifo)
		status := screen.awaitOutput(`status (\d+)\.`, i+1)[i][1]
		if status != "0" {
			t.Fatalf("got status %s after a long suspension, want 0\n%s", status, screen.stdout.String())
		}
		screen.awaitOutput("done\r", 2*(i+1))
	}

	counter := compile(t, testenv.Tool(t, "gcc"), "sigcount", "sigcount")
	screen.press("tutti pool -host n1,n2 tutti -n 2 " + counter + "\n")
	screen.awaitOutput("ready", 2)
	screen.press("\x03")
	screen.awaitOutput(`counted 1\r`, 2)
	screen.awaitOutput(`stopped 2 ranks\s+\$ `, 1)
}
