"""Benchmarks on the test cluster, each beside its baseline. Started by scripts/bench."""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

from harness import Pdbg, job, median_seconds, output_of, piped, read_until, seconds, send, sh, until

LOOP = "spin.c:15"
FOUR_NODES = "-N4 --ntasks-per-node=16"


def report(name: str, ours: float, baseline_name: str, baseline: float) -> None:
    ratio = f"{baseline / ours:.1f} times faster" if ours < baseline else f"{ours / baseline:.2f} times as long"
    print(f"{name}: {ours * 1000:.1f} ms; {baseline_name}: {baseline * 1000:.1f} ms; {ratio}", flush=True)


def bare_pipes(job_id: str) -> tuple[float, float]:
    """One gdb a rank on plain pipes, on the ranks' own node."""
    pids = re.findall(r"started (\d+)", output_of(job_id))
    next_time, print_time = sh(f"srun --jobid {job_id} --overlap -n1 python3 cluster.py _pipes {' '.join(pids)}").split()
    return float(next_time), float(print_time)


def pipes_on_node(pids: list[str]) -> None:
    gdbs = [piped("gdb", "-q", "-nx", "-i", "mi2", "-iex", "set debug-file-directory") for _ in pids]

    def everyone(commands: list[str], end: str) -> None:
        for gdb, command in zip(gdbs, commands):
            send(gdb, command)
        for gdb in gdbs:
            read_until(gdb, end)

    def run(command: str, end: str) -> Callable[[], None]:
        return lambda: everyone([command] * len(gdbs), end)

    everyone([f"-target-attach {pid}" for pid in pids], "*stopped")
    run("1-data-evaluate-expression go=1", "1^done")()
    run(f"2-break-insert -t {LOOP}", "2^done")()
    run("-exec-continue", "*stopped")()
    print(median_seconds(run("-exec-next", "*stopped"), 41), median_seconds(run("-data-evaluate-expression odd", "^done"), 41))
    run("3-data-evaluate-expression go=0", "3^done")()
    for gdb in gdbs:
        gdb.communicate("kill\n-gdb-exit\n")


def step() -> None:
    """next and print on 64 ranks, beside bare GDB/MI pipes"""
    with job("-N1 -n64", "srun ./spin", 64) as job_id:
        bare = bare_pipes(job_id)
    with job(FOUR_NODES, "srun ./spin", 64) as job_id, Pdbg("attach", job_id) as pdbg:
        pdbg.ask("print go=1")
        pdbg.ask(f"advance {LOOP}")
        report("next, 64 ranks on 4 nodes", median_seconds(lambda: pdbg.ask("next"), 41), "bare pipes", bare[0])
        report("print, 64 ranks on 4 nodes", median_seconds(lambda: pdbg.ask("print odd"), 41), "bare pipes", bare[1])
        pdbg.ask("kill --yes")


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in [step]}

if __name__ == "__main__":
    names = sys.argv[1:]
    if names[:1] == ["_pipes"]:
        pipes_on_node(names[1:])
    elif names and set(names) <= set(BENCHMARKS):
        sh("mpicc.openmpi -g -O0 -o spin spin.c && mpicc.openmpi -g -O0 -o hang hang.c")
        for name in names:
            BENCHMARKS[name]()
    else:
        sys.exit("\n".join(f"{name:8} {benchmark.__doc__}" for name, benchmark in BENCHMARKS.items()))
