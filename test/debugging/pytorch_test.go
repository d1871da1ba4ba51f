package debugging

import (
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// raiser has rank 1 raise an exception, close its connections, and then never end. Its victim thus ends first.
const raiser = `import atexit, signal, torch, torch.distributed as dist
dist.init_process_group("gloo")
dist.barrier()
if dist.get_rank() == 1:
    atexit.register(signal.pause)
    atexit.register(dist.destroy_process_group)
    torch.nn.Linear(2, 2)(torch.ones(3))
dist.barrier()
`

func TestTheVerdictOfATrainingGivesTheFirstException(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Write("train.py", raiser)
	s.Run("tutti --framework torch -n 2 %s train.py", testenv.Torch(t, "python")).Exits(1).
		Mentions(`^\[rank0\]: RuntimeError: .*Connection`).
		Says(`^rank 1 on \S+ raised an exception \(.*\): RuntimeError: mat1 and mat2 .* \(train.py:7\)$`, "^stopped the other").
		Mentions(`stopped the other rank\n\z`)
}

func TestARankThatOutlivesRankZeroIsToldWhyItCannotMakeAGroup(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Write("late.py", `import os, time, torch.distributed as dist
dist.init_process_group("gloo")
pids = [os.getpid()]
dist.broadcast_object_list(pids, src=0)
if dist.get_rank() == 1:
    while os.path.exists(f"/proc/{pids[0]}"):
        time.sleep(0.02)
    dist.new_group([1], use_local_synchronization=True)
`)
	s.Run("tutti --framework torch -n 2 %s late.py", testenv.Torch(t, "python")).Exits(1).
		Says(`^rank 1 .*DistNetworkError.* \(late.py:8\)$`, "store in rank 0, which had ended")
}

func TestAPyTorchProgramThatLacksItsRankIsToldOfTheFramework(t *testing.T) {
	t.Parallel()
	const join = `import torch.distributed as dist; dist.init_process_group("gloo")`
	NewShell(t).Run("tutti -n 1 %s -c '%s'", testenv.Torch(t, "python"), join).Exits(1).
		Says("RANK expected, but not set", "add `--framework torch`, which sets RANK$")
}

func TestARestartIsAnnouncedWithTheException(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("train.py", "raise ValueError('bad batch')\n")
	s.Run("tutti --framework torch --max-restarts 1 -n 1 %s train.py", testenv.Torch(t, "python")).Exits(1).
		Says(`status 1 .*: ValueError: bad batch \(train.py:1\); restart 1 of 1$`, `: ValueError: bad batch \(train.py:1\)$`)
}
