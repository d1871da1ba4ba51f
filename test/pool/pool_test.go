package pool

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

func TestAJobInAPoolIsAnOrdinaryLaunch(t *testing.T) {
	ForTransports(t, 2, func(t *testing.T, s *Shell, via Transport) {
		p := s.With(QuickInit...).OpenPool(via.Pool(2))
		p.Run("tutti -n 4 %s hello & mpirun -n 2 %s hello & mpiexec -n 1 %s hello; wait",
			OpenMPI5.Program(t), MPICH5.Program(t), OpenMPI4.Program(t)).
			Succeeds().PrintsLines(slices.Concat(Hellos(4), Hellos(2), Hellos(1))...)
		p.Run("tutti hostname").Succeeds().PrintsLines("n1", "n1", "n2", "n2")
		p.Run("tutti -N 1 hostname; tutti -host N2 -n 2 hostname").Succeeds().PrintsLines("n1", "n2", "n2", "n2")
		p.Run("tutti -host n2 hostname : -host n1 -n 2 echo other").Succeeds().PrintsLines("n2", "other", "other")
		p.Run("seq 300000 | tutti -n 2 cat | wc -l").Succeeds().Prints("300000\n")
		p.Run("tutti -n 1 sh -c 'echo ${TUTTI_POOL-none} $PATH'").Succeeds().
			Shows("^none (/[^:]+/tutti-container-[^:]+:)?" + BinDir + ":") // A wrapper's shims may come first.
		p.Run("umask 027; tutti -n 1 sh -c umask").Succeeds().Prints("0027\n")

		p.Run("tutti --report r.json -n 1 sh -c 'exit 3'; echo $?; cat r.json").Shows(`\A3\n.*"status": ?3`).
			Says("^rank 0 on n. exited with status 3")
		p.Run("tutti -n 1 ./absent").Exits(127)
		p.Run("tutti -n 5 true").Exits(125).Says("^5 ranks can never fit in the pool, which has 4 cores and 0 GPUs on 2 nodes", "--oversubscribe")
		p.Run("tutti --oversubscribe -n 5 echo ran | wc -l").Succeeds().Prints("5\n")
		p.Run("tutti -host n9 true").Exits(125).Says("n9 is not one of", "")
		p.Run("tutti pool true").Exits(125).Says("already inside a pool", "")

		job := p.Holder("-n 2")
		job.AwaitOutput(HeldSeat, 2)
		job.Signal(syscall.SIGINT)
		job.Wait().Exits(130)
		p.Close().Exits(0).Says()
		p.Run("tutti -n 1 true").Exits(125).Says("TUTTI_POOL names no pool", "")
	})
}

func TestJobsInAPoolWaitForCoresOfTheirOwn(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.OnTwoCores()
	p := s.OpenPool("exec tutti pool")

	first, second := p.Holder("-n 1"), p.Holder("-n 1 --bind-to none")
	one, other := first.AwaitOutput(HeldSeat, 1)[0][2], second.AwaitOutput(HeldSeat, 1)[0][2]
	if one == other || strings.ContainsAny(one+other, ",-") {
		t.Errorf("two jobs have the CPUs %s and %s", one, other)
	}

	began := time.Now()
	large := p.Start("exec tutti --timeout 5 --cpus-per-rank 2 -n 1 echo large")
	p.AwaitStatus("2 running, 1 waiting, 0 of 2 cores idle on 1 node")
	p.Run("tutti status").Shows(`^  job \d+\.\d+ has waited for .*echo large`).Shows(`^  job \d+\.\d+ has run on `)
	p.Run("tutti --dry-run -n 2 true").Succeeds().Shows("^  1 ")
	impatient := p.Holder("-n 1")
	p.AwaitStatus("2 running, 2 waiting")
	impatient.Signal(syscall.SIGTERM)
	impatient.Wait().Exits(143).Prints("")

	// A small job fills the gap that the large one cannot use.
	first.Finish().Succeeds()
	p.Run("tutti -n 1 echo small").Succeeds().Prints("small\n")
	time.Sleep(time.Until(began.Add(6 * time.Second))) // the large job's time limit has not begun
	second.Finish().Succeeds()
	large.Wait().Succeeds().Prints("large\n")
	p.Close().Succeeds()
}

func TestJobsInAPoolHaveGPUsOfTheirOwn(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	p := s.OpenPool("exec tutti pool " + s.WithGPUs())
	const show = "exec tutti --gpus-per-rank 1 -n 1 sh -c 'echo gpu $CUDA_VISIBLE_DEVICES; cat'"
	var jobs []*Running
	for _, gpu := range []string{"0", "1"} {
		jobs = append(jobs, p.Start(show))
		jobs[len(jobs)-1].AwaitOutput("gpu "+gpu, 1)
	}

	third := p.Start(show)
	p.AwaitStatus("2 running, 1 waiting, 6 of 8 cores idle")
	jobs[1].Finish().Succeeds()
	third.Finish().Succeeds().Prints("gpu 1\n")
	jobs[0].Finish().Succeeds()
	p.Run("tutti --gpus-per-rank 3 -n 1 true").Exits(125).Says("can never fit", "")
	p.Close().Succeeds()
}

func TestAFaultInAPoolCostsOnlyItsOwnJob(t *testing.T) {
	ForTransports(t, 2, func(t *testing.T, s *Shell, via Transport) {
		p := s.OpenPool(via.Pool(2))
		bystander := p.Holder("-host n1 -n 1")
		bystander.AwaitOutput(HeldSeat, 1)
		start := func() (*Running, int) {
			job := p.Holder("-host n2 -n 2")
			return job, Number(t, job.AwaitOutput(HeldSeat, 2)[0][3])
		}

		job, rank := start()
		job.Signal(syscall.SIGKILL)
		job.Wait()
		p.Run("tutti -host n2 -n 2 test ! -e /proc/%d", rank).Succeeds()

		job, rank = start()
		Must(t, syscall.Kill(ParentOf(t, rank), syscall.SIGKILL))
		job.Wait().Exits(125).Mentions("lost n2: tutti's agent was killed by SIGKILL")

		// One client stops reading, while another's output takes the same way.
		deaf := p.Start("exec tutti -host n2 -n 1 sh -c 'echo ready; exec yes >&2' 2>/dev/null")
		deaf.AwaitOutput("ready", 1)
		deaf.Signal(syscall.SIGSTOP)
		p.Run("tutti -host n2 -n 1 seq 1000000 | wc -l").Succeeds().Prints("1000000\n")
		deaf.Signal(syscall.SIGKILL)
		deaf.Wait()

		job, rank = start()
		waiting := p.Holder("-host n2 -n 1")
		p.AwaitStatus("2 running, 1 waiting")
		daemon := ParentOf(t, ParentOf(t, ParentOf(t, rank)))
		Must(t, syscall.Kill(daemon, syscall.SIGKILL))
		job.Wait().Exits(125).Mentions("lost n2")
		waiting.Wait().Exits(125).Says("can never fit", "")

		p.Run("tutti -n 1 hostname").Succeeds().Prints("n1\n")
		bystander.Finish().Succeeds()
		p.Close().Exits(0).Says("^warning: lost n2", "the pool goes on with 2 cores")
	})
}

func TestAPoolOutlivesANodeThatSlurmTakesAway(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 3)
	p := s.OpenPool("salloc -Q --no-kill -N 3 --ntasks-per-node 2 tutti pool")
	bystander, job := p.Holder("-host n2 -n 1"), p.Holder("-host n3 -n 1")
	bystander.AwaitOutput(HeldSeat, 1)
	job.AwaitOutput(HeldSeat, 1)

	s.Run("scontrol update NodeName=n3 State=DOWN Reason=test").Succeeds()
	job.Wait().Exits(125).Mentions("lost n3")
	p.AwaitStatus("1 running, 0 waiting, 3 of 4 cores idle")
	bystander.Finish().Succeeds()
	p.Run("tutti hostname").Succeeds().PrintsLines("n1", "n1", "n2", "n2")
	p.Close().Exits(0).Mentions("the pool goes on with 4 cores")
	s.Run("tutti -host n3 true").Succeeds() // which removes the files of the step that Slurm has killed
}

func TestSrunStartsAtMostOnePool(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Run("srun -Q -N 2 tutti pool tutti hostname").Exits(125).Prints("").Mentions("run tutti pool without srun")
	s.Run("srun -Q -w n1 -n 1 tutti pool tutti -n 1 hostname").Succeeds().Prints("n1\n")
}

func TestNothingOutlivesAPool(t *testing.T) {
	ForTransports(t, 2, func(t *testing.T, s *Shell, via Transport) {
		p := s.OpenPool(via.Pool(2))
		job := p.Holder("-n 4")
		job.AwaitOutput(HeldSeat, 4)
		waiting := p.Holder("-n 1")
		p.AwaitStatus("1 running, 1 waiting")
		_, err := io.WriteString(p.Process.Stdin, "fail\n")
		Must(t, err)
		p.Close().Exits(1)
		job.Wait().Exits(143)
		waiting.Wait().Exits(125).Says("the pool has ended", "")
		s.AwaitNothingLeft()

		p = s.OpenPool(via.Pool(2))
		job = p.Holder("-n 4")
		job.AwaitOutput(HeldSeat, 4)
		Must(t, syscall.Kill(Number(t, p.Env.Get("POOL_PID")), syscall.SIGKILL))
		job.Wait().Exits(125).Mentions("the pool has ended")
		p.Process.Wait()
	})
}

func TestAPoolRunsItsCommand(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("tutti pool sh -c 'exit 7' : a").Exits(7).Says()
	s.Run("echo 'mpirun -n 1 echo ran' | SHELL=/bin/bash tutti pool").Succeeds().Prints("ran\n")
	s.Run("tutti pool sh -c 'kill -USR1 $$'").Exits(138).Says("^the pool's command, sh, was killed by SIGUSR1$")
	s.Run("tutti pool ./absent").Exits(127)
	s.Run("tutti pool --report r true").Exits(125).Says("--report is for one job", "")

	s.Write("Makefile", "all: a b c d e f\n%:\n\t@mpiexec -n 2 echo $@\nMakefile: ;\n")
	s.Run("tutti pool make -j 6 | grep -v all | sort | uniq -c | xargs").Succeeds().Prints("2 a 2 b 2 c 2 d 2 e 2 f\n")

	command := s.Start("exec tutti pool sh -c 'tutti -n 1 sh -c \"echo ready; exec sleep 1000\"'")
	command.AwaitOutput("ready", 1)
	command.Signal(syscall.SIGTERM)
	command.Wait().Exits(143)
	s.AwaitNothingLeft()
}

func TestASpawnInAPoolTakesIdleCoresOrIsRefused(t *testing.T) {
	ForLibraries(t, MainLibraries, func(t *testing.T, l Library) {
		s := NewCluster(t, 2).With(QuickInit...).With(OverOFI...)
		p, program := s.OpenPool(OverSSH.Pool(2)), l.Build(t, "dynamic")
		p.Run("tutti -n 2 %s spawn %[1]s 2 child", program).Succeeds().Shows("^child 1 of 2 app 0 on n2 ")
		p.Run("yes | tutti -n 3 %s repeat 4", program).Shows("^spawned 4 ")
		p.Run("tutti -n 1 %s spawn %[1]s 4 child", program).Exits(0).Prints("spawn failed\n").
			Says("^MPI_Comm_spawn was refused: 4 ranks do not fit in the pool's 3 idle cores", "--oversubscribe")
		p.Run("tutti --oversubscribe -n 1 %s spawn %[1]s 4 quiet", program).Succeeds().Prints("parent has 4 children\n")
		p.Close().Succeeds()
	})
}

func TestJobsInAPoolShareNamesAndConnect(t *testing.T) {
	t.Parallel()
	cluster := NewCluster(t, 3).With(QuickInit...).With(OverOFI...)
	for _, l := range []Library{OpenMPI4, OpenMPI416, OpenMPI5, MPICH5, MVAPICH, IntelMPI} {
		t.Run(string(l), func(t *testing.T) {
			s, program := cluster.In(t), l.Build(t, "dynamic")
			p := s.OpenPool(OverSSH.Pool(3))
			server := p.Start("exec tutti -n 3 %s welcome 2", program)
			server.AwaitOutput("published", 1)
			p.Run("tutti -n 3 %s visit", program).Succeeds().Prints("met 3 of 6\n")
			p.Run("tutti -n 1 %s visit", program).Succeeds().Prints("met 3 of 4\n")
			server.Wait().Succeeds().Prints("published\nmet 3 of 6\nmet 1 of 4\n")
			p.Close().Succeeds()

			p = s.OpenPool("exec tutti pool")
			server = p.Start("exec tutti -n 1 %s welcome 1", program)
			server.AwaitOutput("published", 1)
			p.Run("tutti -n 1 %s visit", program).Succeeds().Prints("met 1 of 2\n")
			server.Wait().Succeeds()
			p.Close().Succeeds()
		})
	}
}

func TestAPoolOnATerminal(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Write("app", "#!/bin/sh\necho pid $$\nread word <$1$TUTTI_RANK\necho done\n")
	s.Write("jobs", "--node-timeout 10 -n 2 ./app b\n")
	s.Run("mkfifo a0 a1 b0 b1 c0").Succeeds()
	screen := s.Terminal()

	for i, work := range []string{"tutti --node-timeout 10 -n 2 ./app a", "-q --jobs jobs"} {
		screen.Press("tutti pool -host n1,n2 --node-timeout 10 " + work + "\n")
		pids := screen.AwaitOutput(`pid (\d+)\r`, 2*(i+1))
		screen.Press("\x1a")
		screen.AwaitOutput(fmt.Sprintf(`\[%d\]\+ +Stopped`, i+1), 1)
		s.AwaitStopped(pids)
	}

	// This launcher falls silent later, with no notice. So once its node has given up, the pools' timeout has passed.
	control := s.Start("exec tutti -host n1 --node-timeout 15 -n 1 ./app c")
	rank := Number(t, control.AwaitOutput(`pid (\d+)\n`, 1)[0][1])
	control.Signal(syscall.SIGSTOP)
	Await(t, "the silent launcher's rank to be killed", func() bool { return syscall.Kill(rank, 0) != nil })
	control.Signal(syscall.SIGCONT)
	control.Wait().Exits(125)

	for i, fifo := range []string{"a", "b"} {
		screen.Press(fmt.Sprintf("fg %%%d; echo status $?.\n", i+1))
		s.Start("echo >%s0; echo >%[1]s1", fifo)
		status := screen.AwaitOutput(`status (\d+)\.`, i+1)[i][1]
		if status != "0" {
			t.Fatalf("got status %s after a long suspension, want 0\n%s", status, screen.Stdout.String())
		}
		screen.AwaitOutput("done\r", 2*(i+1))
	}

	counter := Compile(t, testenv.Tool(t, "gcc"), "sigcount", "sigcount")
	screen.Press("tutti pool -host n1,n2 tutti -n 2 " + counter + "\n")
	screen.AwaitOutput("ready", 2)
	screen.Press("\x03")
	screen.AwaitOutput(`counted 1\r`, 2)
	screen.AwaitOutput(`stopped 2 ranks\s+\$ `, 1)
}
