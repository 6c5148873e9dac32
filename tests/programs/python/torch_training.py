# Trains without end. With an argument, rank 0 or 1 then does what that names. `spawn` starts four ranks by itself.
import os
import sys
import time

import torch
import torch.distributed as dist


def save_checkpoint():
    time.sleep(600)


def train(fault):
    rank = dist.get_rank()
    layers = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.BatchNorm1d(3))
    model = torch.nn.parallel.DistributedDataParallel(layers)
    pair = dist.new_group([0, 1]) if fault == "group" else None
    weights = torch.arange(24.0).reshape(2, 3, 4)[1].T
    halves, loss = torch.tensor([1.5, -2], dtype=torch.bfloat16), torch.tensor(0.25, dtype=torch.float16)
    print("started", flush=True)
    for step in range(10**9):
        if step == 3 and fault == "forward" and rank != 1:
            dist.recv(weights.contiguous(), src=1)
        model(torch.ones(2, 4)).sum().backward()
        if step == 3 and fault in ("checkpoint", "spawn"):
            if rank == 0:
                save_checkpoint()
            dist.barrier()
        if step == 3 and fault == "group" and rank == 0:
            dist.all_reduce(halves, group=pair)
        time.sleep(0.05)


def spawned(index, port):
    rank, size = 4 * int(os.environ.get("SLURM_PROCID", 0)) + index, 4 * int(os.environ.get("SLURM_NTASKS", 1))
    dist.init_process_group("gloo", f"tcp://{os.environ['MASTER_ADDR']}:{port}", rank=rank, world_size=size)
    train("spawn")


if __name__ == "__main__" and sys.argv[1:] == ["spawn"]:
    torch.multiprocessing.spawn(spawned, (29511,), nprocs=4)
elif __name__ == "__main__":
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        os.environ.update(RANK=os.environ["SLURM_PROCID"], WORLD_SIZE=os.environ["SLURM_NTASKS"])
    dist.init_process_group("gloo")
    train("".join(sys.argv[1:]))
