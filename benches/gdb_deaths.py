"""Has each gdb of an attached job die at one of its own calls of ptrace, and checks the job.

Started by scripts/chaos-in-gdb, with the number of rounds, a seed and a gdb.
"""

import random
import sys
import time
from pathlib import Path

from harness import Pdbg, job, output_of, send, sh, until

RANKS, ROUNDS_PER_JOB, PATIENCE = 4, 10, 2.0
ORDER, LOG, GDB = (Path(name).resolve() for name in ["death-order", "deaths", "dying-gdb"])
# What is set, and what is then under way as gdb dies.
SCENES = [
    (["break mix if value % 3 == 1", "ignore 2 1000000"], ["continue &"]),
    (["break mix", "break *made_code", "ignore 2 1000000", "ignore 3 1000000"], ["continue &"]),
    (["watch round", "ignore 2 1000000"], ["continue &"]),
    (["break mix if value < 0"], ["step", "finish", *["next"] * 12]),
    (["break other_work_fails", "continue"], ["next"] * 12),
]


def one_round(job_id: str, dice: random.Random, stories: list[str]) -> int:
    """Gives the number of gdbs that died."""
    line = next(number for number, text in enumerate(Path("ring.c").read_text().splitlines(), 1) if "@round" in text)
    before, during = dice.choice(SCENES)
    ORDER.unlink(missing_ok=True)
    LOG.write_text("")
    with Pdbg("attach", job_id, "--via", "ssh", "--gdb", str(GDB), "--hang-after", "0.2", "--timeout", "0.5") as pdbg:
        for command in [f"break ring.c:{line}", "continue", "delete", *before]:
            pdbg.ask(command)
        ORDER.write_text(dice.choice(["15 1", "60 1", "300 0"]))
        send(pdbg.process, "\n".join(during))
        deadline = time.monotonic() + PATIENCE
        until(lambda: LOG.read_text().count("\n") == RANKS or time.monotonic() > deadline, "the deaths")
    deaths = LOG.read_text().splitlines()
    stories.append(f"{deaths} in {before + during}")
    return len(deaths)


def main(rounds: int, seed: int, gdb: str) -> None:
    # gdb 8 misreads DWARF 5.
    sh("mpicc.openmpi -gdwarf-4 -O0 -o ring ring.c && cc -shared -fPIC -o dying_gdb.so dying_gdb.c")
    preload = f"$LD_PRELOAD:{Path('dying_gdb.so').resolve()}"
    GDB.write_text(f'#!/bin/sh\nDEATH_ORDER={ORDER} DEATH_LOG={LOG} LD_PRELOAD={preload} exec {gdb} "$@"\n')
    GDB.chmod(0o755)
    dice, deaths = random.Random(seed), 0
    for first in range(0, rounds, ROUNDS_PER_JOB):
        stop = Path(f"stop-{seed}-{first}")
        stop.unlink(missing_ok=True)
        with job("-w node[1-2] --ntasks-per-node=2", f"srun ./ring {stop}", RANKS) as job_id:
            stories: list[str] = []
            try:
                deaths += sum(one_round(job_id, dice, stories) for _ in range(min(ROUNDS_PER_JOB, rounds - first)))
                stop.touch()
                until(lambda: not sh("squeue -h"), "the job's end", 60)
                assert output_of(job_id).endswith("checksum 4006\n")
            except (AssertionError, EOFError, TimeoutError) as error:
                raise AssertionError("\n".join([output_of(job_id), "after:", *stories])) from error
    assert deaths > rounds, f"only {deaths} gdbs died in {rounds} rounds"
    print(f"seed {seed}: {deaths} deaths of {gdb} without a loss", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
