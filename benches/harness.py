"""What the benchmarks and the chaos script share: jobs, pdbg sessions and timing, on the cluster's login host."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def sh(script: str) -> str:
    return subprocess.run(script, shell=True, check=True, stdout=subprocess.PIPE, text=True, timeout=900).stdout.strip()


def until(condition: Callable[[], bool], what: str, patience: float = 300) -> None:
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(what)
        time.sleep(0.05)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work: Callable[[], object], times: int) -> float:
    return statistics.median(seconds(work) for _ in range(times))


def output_of(job_id: str) -> str:
    path = Path(f"job-{job_id}.out")
    return path.read_text() if path.exists() else ""


@contextmanager
def job(options: str, script: str, ranks: int) -> Iterator[str]:
    """A batch job whose ranks have all printed `started`."""
    job_id = sh(f"sbatch --parsable -t 30 -o job-%j.out {options} --wrap '{script}'")
    try:
        until(lambda: output_of(job_id).count("started") >= ranks, "the job's start")
        yield job_id
    finally:
        sh(f"scancel {job_id} 2>/dev/null")
        until(lambda: job_id not in sh("squeue -h -o %i").split(), "the job's end")


def piped(*words: str) -> "subprocess.Popen[str]":
    return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def send(process: "subprocess.Popen[str]", line: str) -> None:
    assert process.stdin
    process.stdin.write(line + "\n")
    process.stdin.flush()


def read_until(process: "subprocess.Popen[str]", start: str) -> str:
    assert process.stdout
    for line in process.stdout:
        if line.startswith(start):
            return line
    raise EOFError(f"{process.args!r} ended before {start}")


class Pdbg:
    def __init__(self, *arguments: str, build: str = "./pdbg") -> None:
        self.process = piped(build, "--json", *arguments)

    def ask(self, command: str) -> Json:
        send(self.process, command)
        reply: Json = json.loads(read_until(self.process, '{"command"'))
        assert reply["ok"], reply
        return reply

    def __enter__(self) -> "Pdbg":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate("quit\n")
