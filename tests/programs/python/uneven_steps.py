# Deadlock; suspect 3, which had one batch fewer and is at the barrier's line. `batches` is 4 there and 5 elsewhere.
from mpi4py import MPI

comm = MPI.COMM_WORLD


def epoch(batches):
    for step in range(batches):
        comm.allreduce(step)
    comm.Barrier()


print("started", flush=True)
epoch(4 if comm.rank == 3 else 5)
