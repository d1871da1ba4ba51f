"""Trains a small network with PyTorch's DistributedDataParallel, on CPUs.

It keeps a checkpoint in a directory that all nodes share, and goes on from that when it is started again:

    tutti --nproc-per-node 4 --max-restarts 5 --idle-timeout 10m train.py

However often it is restarted, it ends with the same weights, and prints their checksum.
"""

import argparse
import hashlib
import os

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

INPUTS, HIDDEN, BATCH = 16, 64, 32


def batch_of(step):
    """A batch depends only on its step and its rank, so a restart needs no state of a random generator."""
    generator = torch.Generator().manual_seed(step * dist.get_world_size() + dist.get_rank())
    inputs = torch.randn(BATCH, INPUTS, generator=generator)
    return inputs, inputs.sin().mean(dim=1, keepdim=True)


def save(path, state):
    """The rename replaces the last checkpoint only with a whole one."""
    with open(path + ".new", "wb") as file:
        torch.save(state, file)
        file.flush()
        os.fsync(file.fileno())
    os.replace(path + ".new", path)


def restore(path, model, optimizer):
    """Returns the number of steps that are done."""
    if not os.path.exists(path):
        return 0

    state = torch.load(path)
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    return state["step"]


def checksum(model):
    weights = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    return hashlib.sha256(bytes(weights.view(torch.uint8).tolist())).hexdigest()[:16]


def train(options):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(INPUTS, HIDDEN), torch.nn.Tanh(), torch.nn.Linear(HIDDEN, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)
    done = restore(options.checkpoint, model, optimizer)
    replica = DistributedDataParallel(model)
    leads = dist.get_rank() == 0
    print(f"rank {dist.get_rank()} (pid {os.getpid()}) begins after step {done}", flush=True)

    for step in range(done + 1, options.steps + 1):
        inputs, targets = batch_of(step)
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(replica(inputs), targets)
        loss.backward()
        optimizer.step()

        if leads:
            print(f"step {step}: loss {loss.item():.5f}", flush=True)
        if leads and step % options.every == 0:
            save(options.checkpoint, {"step": step, "model": model.state_dict(), "optimizer": optimizer.state_dict()})

    if leads:
        print("weights", checksum(model), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--every", type=int, default=10, help="steps between two checkpoints")
    parser.add_argument("--checkpoint", default="checkpoint.pt")
    options = parser.parse_args()

    dist.init_process_group("gloo")
    train(options)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
