"""Rank 1 reads address 0, while the others wait for it."""

import ctypes

from mpi4py import MPI


def load(address: int, sizes: list[int]) -> bytes:
    return ctypes.string_at(address)  # @segv


if MPI.COMM_WORLD.rank == 1:
    load(0, [3, 4])
MPI.COMM_WORLD.Barrier()  # @wait
