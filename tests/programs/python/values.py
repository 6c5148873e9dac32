# Has a value of every kind in `show`, and sleeps there under a C library's callback. A second thread waits for a lock.
import collections
import ctypes
import dataclasses
import enum
import os
import pathlib
import threading
import time

import numpy

RANK = int(os.environ["SLURM_PROCID"])
Point = collections.namedtuple("Point", "x y")


class Mode(enum.Enum):
    FAST = 1


@dataclasses.dataclass
class Config:
    rate: float
    layers: list
    LIMIT = 7

    @property
    def depth(self):
        return len(self.layers)


class Slotted:
    __slots__ = ("a", "unset")


class Trainer:
    def __init__(self, step):
        self.config = Config(0.1, [4, 2])
        library.relax(CALLBACK(lambda sweeps: self.show(step, sweeps)), 3)  # @relax

    def show(self, step, sweeps, *rest, flag=True):
        plain = [None, False, -(2**70), 0.1, 1e22, 1 - 2j, "it's\n", "é€😀", b"a\xff", bytearray(b"b"), range(3), (1,), {3, 1}, set()]
        table = {"dt": 0.5, 2: [], (1, 2): {}, "gone": 0}
        del table["gone"]
        others = [Point(1, 2), Mode.FAST, pathlib.Path("/a/b"), collections.deque(range(70), 3), KeyError("k")]
        slotted, opened, cycle, long = Slotted(), Config(1.5, []), [], list(range(1000))
        slotted.a = vars(opened)["extra"] = 5
        cycle.append(cycle)
        grid = numpy.arange(600.0).reshape(20, 30) + RANK
        if RANK == 1:
            grid[2, 3] = numpy.nan
        small, turned, scalar = numpy.array([[1, 2], [3, 4]], "i2"), grid.T[::-1], numpy.float32(0.1)
        closure = lambda: step
        print("started", flush=True)
        time.sleep(600)  # @sleep


def wait_for(lock):
    lock.acquire()  # @lock


CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int)
library = ctypes.CDLL("./libextension.so")
held = threading.Lock()
held.acquire()
threading.Thread(target=wait_for, args=(held,)).start()
Trainer(41 if RANK == 1 else 40)  # @top
