# torchrun --nproc-per-node 2: suspect 1, which waits for its DataLoader worker; that waits in __getitem__ for a lock copied by fork.
import threading

import torch
import torch.distributed as dist

cache = threading.Lock()


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        with cache:
            return torch.ones(1)


dist.init_process_group("gloo")
print("started", flush=True)
if dist.get_rank() == 1:
    cache.acquire()
for batch in torch.utils.data.DataLoader(Samples(), num_workers=1):
    dist.all_reduce(batch)
