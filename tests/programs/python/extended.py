# Calls a C library that calls back, and ends well.
import ctypes

from mpi4py import MPI

comm, seen = MPI.COMM_WORLD, []
report = ctypes.CFUNCTYPE(None, ctypes.c_int)(lambda done: seen.append(done))
for step in range(2):
    ctypes.CDLL("./libextension.so").relax(report, comm.rank + 1)  # @relax
print("total", comm.allreduce(sum(seen)), flush=True)
