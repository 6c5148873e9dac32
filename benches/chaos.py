"""Attaches to a job, runs random commands, kills the front end at a random moment, and checks the job.

Started by scripts/chaos [ROUNDS [SEED]]. The seed fixes the choices, though not the timing.
"""

import random
import signal
import sys
import time
from pathlib import Path

from harness import job, output_of, piped, send, sh, until

ROUNDS_PER_JOB = 10
COMMANDS = [
    "status", "where all", "next", "next", "step", "finish", "continue", "continue &", "interrupt", "locals",
    "print rank", "break mix", "tbreak other_work_fails", "break MPI_Allreduce", "break mix if value < 0", "delete",
    "on 1 next", "on !2 continue &", "on 0 advance mix", "up", "gdb stepi", "wait",
    "why", "why", "watch rank", "trace mix value", "stats rank", "threads",
]
LITTER = "ps -u hpc -o stat=,comm= | grep -E \"^[tT]|gdb|pdbg\"; ls -d /tmp/pdbg.* 2>/dev/null; true"


def litter() -> str:
    # ring.c forks, and a child may be seen in the instant before gdb lets go of it; `until` looks again.
    on_nodes = sh(f"for node in node1 node2; do ssh $node '{LITTER}'; done")
    return on_nodes + sh("squeue -h -s -o %j | grep -x pdbg; pgrep -x pdbg; true")


def one_round(job_id: str, dice: random.Random) -> str:
    via = dice.choice(["ssh", "srun", "command"])
    commands = dice.choices(COMMANDS, k=dice.randint(1, 25))
    death = dice.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
    moment = dice.uniform(0, dice.choice([0.4, 1.5, 3]))
    options = [job_id, "--via", via, "--json", "--hang-after", "0.2", "--timeout", "0.5"]
    if dice.random() < 0.3:
        verdict = sh(f"./pdbg why {' '.join(options)}; true")
        assert '"verdict"' in verdict and '"deadlock"' not in verdict, verdict
    front = piped("./pdbg", "attach", *options)
    send(front, "\n".join(commands))
    time.sleep(moment)
    story = f"via {via}, {death.name} after {moment:.2f} s of {commands}"
    assert front.poll() is None, f"pdbg ended by itself: {story}"
    front.send_signal(death)
    front.communicate(timeout=60)
    until(lambda: not litter(), f"litter remains: {story}", 40)
    return story


def main(rounds: int = 200, seed: int = 1) -> None:
    sh("mpicc.openmpi -g -O0 -o ring ring.c")
    dice = random.Random(seed)
    for first in range(0, rounds, ROUNDS_PER_JOB):
        with job("-w node[1-2] --ntasks-per-node=2", f"srun ./ring stop-{first}", 4) as job_id:
            stories = [one_round(job_id, dice) for _ in range(min(ROUNDS_PER_JOB, rounds - first))]
            Path(f"stop-{first}").touch()
            until(lambda: not sh("squeue -h"), f"the job hangs after: {stories}", 60)
            assert output_of(job_id).endswith("checksum 4006\n"), f"{output_of(job_id)} after: {stories}"
        print(f"{first + len(stories)} rounds without a loss", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
