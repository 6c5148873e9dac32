"""Rank 1 reads address 0, or with an argument raises an exception, while the others wait for it."""

import ctypes
import sys
import time

from mpi4py import MPI


def load(address: int, sizes: list[int]) -> bytes:
    return ctypes.string_at(address)  # @segv


MPI.COMM_WORLD.Barrier()
if MPI.COMM_WORLD.rank == 1:
    time.sleep(1)
    if sys.argv[1:]:
        raise KeyError(sys.argv[1])  # @raise
    load(0, [3, 4])
MPI.COMM_WORLD.Barrier()  # @wait
