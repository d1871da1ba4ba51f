package rendezvous

import (
	"fmt"
	"strings"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

const showPlace = `--no-python sh -c 'echo $RANK/$WORLD_SIZE $LOCAL_RANK $GROUP_RANK $(hostname) $0' `

// torchrun starts tutti by that name on a host.
func (m meeting) torchrun(host, words string, args ...any) *Running {
	m.T.Helper()
	return m.AsTesterOn(host).Start("exec -a torchrun tutti -q --nnodes %d %s", m.nodes, Fill(words, args))
}

func (m meeting) c10d(endpoint string) string {
	return fmt.Sprintf("--rdzv-backend c10d --rdzv-id 7 --rdzv-endpoint %s:%d ", endpoint, m.port)
}

func indexesAreDealt(m meeting) {
	m = m.of(3)
	line := m.c10d("10.77.0.2") + "--node-rank 0 --nproc-per-node %d " + showPlace + "%s"
	last := m.torchrun("n3", line, 1, "c")
	first := m.torchrun("n2", line, 1, "a")
	m.awaitAdmissionAt("n2", "n3")
	finish(first, m.torchrun("n1", line, 2, "b"), last).Succeeds().
		PrintsLines("0/4 0 0 n2 a", "1/4 0 1 n1 b", "2/4 1 1 n1 b", "3/4 0 2 n3 c")
}

func tuttisOwnIndexesAreDealt(m meeting) {
	const line = "tutti -q --nnodes 2 --rendezvous n2:%d -ppn 1 sh -c 'echo $TUTTI_RANK $(hostname)'"
	other := m.shellOf(0).Start(line, m.port)
	finish(m.shellOf(1).Start(line, m.port), other).Succeeds().PrintsLines("0 n2", "1 n1")

	m.shellOf(0).Run("tutti --nnodes 2 --rendezvous n2:%d --join-timeout 0.2 true", m.port).Exits(125).
		Says("^node 0 was not reached at n2:", "--node-rank 0")
}

func torchrunTwiceOnOneMachine(m meeting) {
	line := m.c10d("localhost") + showPlace + "x"
	one, other := m.torchrun("n1", line), m.torchrun("n1", line)
	first, second := one.Wait().Succeeds(), other.Wait().Succeeds()
	first.Stdout += second.Stdout
	first.PrintsLines("0/2 0 0 n1 x", "1/2 0 1 n1 x")
}

func everyTorchrunHasTheJobsStatus(m meeting) {
	const line = "--master-port %d %s --no-python sh -c 'exit $((RANK * 3))'"
	other := m.torchrun("n2", line, m.port, "--master-addr n1 --node-rank 1")
	m.torchrun("n1", line, m.port, "--master-addr localhost").Wait().Exits(3).Mentions("rank 1 on n2 exited")
	other.Wait().Exits(3).Says(`^the job has failed; node 0 \(n1\) has its output and the cause$`)
}

// holdsPort has rank 0 listen as PyTorch's store does.
const holdsPort = `import os, socket, time
env = os.environ
if env["RANK"] == "0":
    store = socket.create_server(("", int(env["MASTER_PORT"])))
os.write(1, ("attempt {TORCHELASTIC_RESTART_COUNT} at {MASTER_ADDR}:{MASTER_PORT}\n".format(**env)).encode())
while not os.path.exists("go"):
    time.sleep(0.05)
`

func aTorchrunComesBackToTheStoresPort(m meeting) {
	m.Write("train.py", holdsPort)
	line := fmt.Sprintf("--master-addr n1 --master-port %d --max-restarts 1 train.py", m.port)
	first, lost := m.torchrun("n1", line), m.torchrun("n2", line)
	first.AwaitOutput(fmt.Sprintf("attempt 0 at n1:%d", m.port), 2)

	kill(lost)
	replacement := m.torchrun("n3", line)
	first.AwaitOutput(fmt.Sprintf("attempt 1 at n1:%d", m.port), 2)
	m.Write("go", "")
	finish(first, replacement).Exits(0)
}

// allReduce names the endpoint itself, as scripts may under torchrun.
const allReduce = `import os, sys, torch, torch.distributed as dist
rank = int(os.environ["RANK"])
dist.init_process_group("gloo", sys.argv[1], rank=rank, world_size=2)
total = torch.tensor(rank + 1)
dist.all_reduce(total)
os.write(1, f"rank {rank} has {total}\n".encode())
dist.destroy_process_group()
`

func glooUnderSrunAndTorchrun(m meeting) {
	m.Write("train.py", allReduce)
	m.Run("ln -s $(command -v tutti) torchrun").Succeeds()
	const line = "srun -Q --mpi=none -w n2,n3 -N2 ./torchrun --nnodes 2 --rdzv-endpoint n2:%d train.py tcp://n2:%[1]d"
	m.With("PYTHON_EXEC="+testenv.Torch(m.T, "python")).Run(line, m.port).Exits(0).
		Shows("^rank 0 has 3$").Shows("^rank 1 has 3$")
}

func torchrunNeedsASecretOutsideSlurm(m meeting) {
	r := m.shellOf(1).Run("HOME=/none exec -a torchrun tutti --nnodes 2 --node-rank 1 --master-addr n1 train.py")
	r.Exits(125).Says("^cannot make the secret", "--secret-file").Check(strings.Count(r.Stderr, "\n") == 2, "two lines")
}

func slurmsSignalsReachEachRankOnce(m meeting) {
	m.Write("rank", `#!/usr/bin/python3
import os, signal
signals = [signal.SIGUSR1, signal.SIGTERM]
signal.pthread_sigmask(signal.SIG_BLOCK, signals)
got = "ready"
while got != "SIGTERM":
    os.write(1, f"{got} in {os.environ['SLURM_JOB_ID']}\n".encode())
    got = signal.sigwait(signals).name
os.write(1, b"saved\n")
`)
	step := m.Start("srun -Q -w n1,n3 -N2 tutti -q --nnodes 2 %s --no-python ./rank", m.c10d("n1"))
	id := step.AwaitOutput(`ready in (\d+)`, 2)[0][1]
	m.Run("scancel -s USR1 %s.0", id).Succeeds()
	step.AwaitOutput("SIGUSR1", 2)
	m.Run("scancel -s TERM %s.0", id).Succeeds()

	ready, warned := "ready in "+id, "SIGUSR1 in "+id
	step.Wait().Exits(143).PrintsLines(ready, ready, warned, warned, "saved", "saved")
}

// aRefusedTaskEndsItsStep would otherwise last until --join-timeout.
func aRefusedTaskEndsItsStep(m meeting) {
	const step = "srun -Q -N3 bash -c 'tutti --nnodes 3 --master-addr n1 --master-port %d %s --no-python true'"
	m.Run(step, m.port, "--rdzv-id $((SLURM_PROCID / 2))").Exits(125).
		Mentions("runs another command").Mentions("the job cannot begin, since its task on n3 was refused")
	m.Run(step, m.port, "--node-rank 0").Exits(125).Mentions("already there").Mentions("the job cannot begin")
}

func aStepFindsItsPortInUse(m meeting) {
	m.Write("train.py", holdsPort)
	line := fmt.Sprintf("--master-addr n1 --master-port %d train.py", m.port)
	first, other := m.torchrun("n1", line), m.torchrun("n2", line)
	first.AwaitOutput("attempt 0", 2)

	m.Run("srun -Q -K -w n1,n2 -N2 tutti --nnodes 2 %s", line).Mentions(`port \d+ is in use on n1`)
	m.Write("go", "")
	finish(first, other).Succeeds()
}

func aForgottenCountIsRefused(m meeting) {
	const step = "srun -Q -N2 tutti -q %s --no-python printenv WORLD_SIZE"
	m.Run(step, m.c10d("n1")).Exits(125).Prints("").Mentions("give --nnodes 2 for one job")
	m.Run(step, m.c10d("n1")+"--nnodes 1").Succeeds().Prints("1\n1\n")
	m.Run(step, m.c10d("localhost")).Succeeds().Prints("1\n1\n")
}
