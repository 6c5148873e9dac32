# Crash; rank 2 raised KeyError('dt') in `load`, and now hangs in MPI_Finalize.
from mpi4py import MPI

comm = MPI.COMM_WORLD


def load(settings):
    return settings["dt"]


print("started", flush=True)
comm.allreduce(load({} if comm.rank == 2 else {"dt": 0.1}))
