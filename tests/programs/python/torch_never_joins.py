# torchrun --nproc-per-node 4: straggler; the rest wait at the rendezvous for rank 2, which sleeps in `fetch_data`.
import os
import time

import torch.distributed as dist


def fetch_data():
    time.sleep(3600)


print("started", flush=True)
if os.environ["RANK"] == "2":
    fetch_data()
dist.init_process_group("gloo")
