# torchrun --nproc-per-node 4: deadlock; suspect 1, whose extra batch waits in backward() for ranks that are at the barrier.
import torch
import torch.distributed as dist

dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
print("started", flush=True)
for batch in range(4 if dist.get_rank() == 1 else 3):
    model(torch.ones(2, 4)).sum().backward()
dist.barrier()
