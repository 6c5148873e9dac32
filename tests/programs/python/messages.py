# Hangs in the way that its argument names.
import sys
import time

import numpy
from mpi4py import MPI

comm = MPI.COMM_WORLD
half = comm.Split(comm.rank % 2)
print("started", flush=True)
if sys.argv[1] == "ring":
    comm.recv(source=(comm.rank + 1) % comm.Get_size(), tag=7)
elif sys.argv[1] == "roots":
    comm.Bcast(numpy.zeros(100000), root=1 if comm.rank == 0 else 0)
elif sys.argv[1] == "half":
    if comm.rank != 3:
        half.allreduce(1)
    comm.barrier()
elif sys.argv[1] == "slow":
    if comm.rank == 2:
        time.sleep(600)
    comm.gather(comm.rank)
    comm.allreduce(1)
else:
    while True:
        comm.allreduce(comm.bcast(1))
