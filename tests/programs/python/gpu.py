# Waits for a stand-in GPU in every step. With an argument, that wait never ends.
import ctypes
import sys

cuda = ctypes.CDLL("./libcudart.so")
print("started", flush=True)
while True:
    cuda.cudaStreamSynchronize(len(sys.argv) - 1)
