"""This build beside another, taking turns at the same work. Started by `scripts/bench --beside BINARY`."""

import json
import statistics
from collections.abc import Callable

from cluster import AFTER_INIT, FOUR_NODES, LOOP
from harness import Pdbg, job, median_seconds, seconds, sh, until

BUILDS = ["./pdbg", "./other/pdbg"]


def compare(names: str, measure: Callable[[str], list[float]], turns: int) -> None:
    runs: dict[str, list[list[float]]] = {build: [] for build in BUILDS}
    for turn in range(turns):
        for build in BUILDS[:: -1 if turn % 2 else 1]:
            runs[build].append(measure(build))
    ours, theirs = (map(statistics.median, zip(*runs[build])) for build in BUILDS)
    for name, this, other in zip(names.split(";"), ours, theirs):
        print(f"{name}: {this:.1f}; the other build: {other:.1f}; ratio {this / other:.2f}", flush=True)


def milliseconds(script: str) -> list[float]:
    return [1000 * seconds(lambda: sh(script))]


def steps(build: str) -> list[float]:
    with job(FOUR_NODES, "srun ./spin", 64) as job_id, Pdbg("attach", job_id, build=build) as pdbg:
        pdbg.ask("print go=1")
        pdbg.ask(f"advance {LOOP}")
        times = [1000 * median_seconds(lambda: pdbg.ask(command), 41) for command in ["next", "print odd"]]
        pdbg.ask("kill --yes")
        return times


def recorder(build: str) -> list[float]:
    _, call, _, halo = map(float, sh(f"timeout 100 mpirun.openmpi -n 2 {build} exec ./calls").split())
    return [call, 1000 * halo]


def main() -> None:
    sh("for name in spin hang; do mpicc.openmpi -g -O0 -o $name $name.c; done; mpicc.openmpi -O2 -o calls calls.c")
    with job(FOUR_NODES, "srun ./hang", 64) as job_id:
        until(lambda: len(json.loads(sh(f"./pdbg stacks --json {job_id}"))["groups"]) == 2, "the hang")
        compare("stacks, ms", lambda build: milliseconds(f"{build} stacks {job_id}"), 15)
        compare("why, ms", lambda build: milliseconds(f"{build} why {job_id} | grep ^Deadlock"), 5)
    with job("-N1 -n64", "srun -O -n128 ./spin", 128) as job_id:
        compare("pause, ms", lambda build: [json.loads(sh(f"{build} stacks --json {job_id}"))["longest_pause_ms"]], 15)
    compare("next, ms;print, ms", steps, 7)
    launch = f"run --batch -n 16 -e 'break {AFTER_INIT}' -e continue ./spin"
    compare("launch, ms", lambda build: milliseconds(f"{build} {launch}"), 3)
    compare("recorder on a call, ns;recorder on a halo step, ns", recorder, 7)


if __name__ == "__main__":
    main()
