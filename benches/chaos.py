"""Attaches to a job, runs random commands, kills some of pdbg at a random moment, and checks the job.

Started by scripts/chaos. The seed fixes the choices, though not the timing.
"""

import random
import signal
import subprocess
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
    "break mix if value % 64 == 7", "tbreak mix if value > 9", "until", "awatch rank",
]
NODES = ["node1", "node2"]
GDBS, AGENTS = "interpreter=m[i]2", "agent [0-9]"
LITTER = "ps -u hpc -o stat=,comm= | grep -E \"^[tT]|gdb|pdbg\"; find /tmp -maxdepth 1 -name pdbg.\\* ! -size 0; true"


def listed_steps(was_srun_killed: bool) -> list[str]:
    """Slurm lists a step until its job ends if srun is killed between making it and launching it. It has no process."""
    steps = sh("squeue -h -s -o '%i %j' | sed -n 's/ pdbg$//p'").split()
    if not (steps and was_srun_killed):
        return steps
    launched = "".join(sh(f"ssh {node} 'ps -C slurmstepd -o args='; true") for node in NODES)
    return [step for step in steps if f"[{step}]" in launched]


def litter(was_srun_killed: bool) -> str:
    # ring.c forks, and a child may be seen in the instant before gdb lets go of it; `until` looks again.
    on_nodes = "".join(sh(f"ssh {node} '{LITTER}'") for node in NODES)
    return on_nodes + " ".join(listed_steps(was_srun_killed)) + sh("pgrep -ax pdbg; true")


def choose_attack(via: str, front: int, dice: random.Random) -> str:
    """A shell command that kills some of pdbg's processes, or all of them."""
    node = dice.choice(NODES)
    attacks = [
        f"kill -{dice.choice(['KILL', 'KILL', 'TERM', 'HUP'])} {front}",
        f"ssh {node} \"pkill -{dice.choice(['KILL', 'KILL', 'TERM'])} -f '{GDBS}'\"",
        f"ssh {node} \"pkill -KILL -n -f '{GDBS}'\"",
        f"ssh {node} \"pkill -KILL -f '{AGENTS}'\"",
        f"ssh {node} \"pkill -KILL -f '{AGENTS}|{GDBS}'\"",
    ]
    on_step = [
        f"pkill -{dice.choice(['KILL', 'TERM'])} -P {front} -x srun",
        "scancel -s KILL $(squeue -h -s -o '%i %j' | sed -n 's/ pdbg$//p')",
    ]
    return dice.choice(attacks + 3 * on_step if via == "srun" else attacks)


def one_round(job_id: str, dice: random.Random, earlier: list[str]) -> str:
    via = dice.choice(["ssh", "srun", "command"])
    options = [job_id, "--via", via, "--json", "--hang-after", "0.2"]
    if dice.random() < 0.1:
        verdict = sh(f"./pdbg why {' '.join(options)}; true")
        assert '"verdict"' in verdict and '"deadlock"' not in verdict, verdict
    if dice.random() < 0.2:
        commands = [dice.choice(["why", "why", "stacks"])]
        front, moment = piped("./pdbg", *commands, *options), dice.uniform(0, 0.5)
    else:
        commands = dice.choices(COMMANDS, k=dice.randint(1, 25))
        front = piped("./pdbg", "attach", *options, "--timeout", "0.5")
        send(front, "\n".join(commands))
        moment = dice.uniform(0, dice.choice([0.4, 2, 4]))
    attack = choose_attack(via, front.pid, dice)
    story = f"via {via}, `{attack}` after {moment:.2f} s of {commands}"
    time.sleep(moment)
    assert front.poll() is None or front.args[1] != "attach", f"pdbg ended by itself: {story}"
    # Its victim may not have started yet, or may have ended.
    subprocess.run(attack, shell=True, stderr=subprocess.DEVNULL, timeout=60)
    time.sleep(dice.uniform(0, 0.3))
    front.send_signal(signal.SIGTERM)
    front.communicate(timeout=60)
    was_srun_killed = any("pkill -KILL -P" in one for one in [*earlier, story])
    try:
        until(lambda: not litter(was_srun_killed), story, 40)
    except TimeoutError:
        raise AssertionError(f"{litter(was_srun_killed)} remains after: {story}") from None
    assert sh(f"squeue -h -j {job_id} -o %T") == "RUNNING", f"{output_of(job_id)} after: {story}"
    return story


def main(rounds: int, seed: int) -> None:
    sh("mpicc.openmpi -g -O0 -o ring ring.c")
    dice = random.Random(seed)
    for first in range(0, rounds, ROUNDS_PER_JOB):
        with job("-w node[1-2] --ntasks-per-node=2", f"srun ./ring stop-{first}", 4) as job_id:
            stories: list[str] = []
            for _ in range(min(ROUNDS_PER_JOB, rounds - first)):
                stories.append(one_round(job_id, dice, stories))
            Path(f"stop-{first}").touch()
            until(lambda: not sh("squeue -h"), f"the job hangs after: {stories}", 60)
            assert output_of(job_id).endswith("checksum 4006\n"), f"{output_of(job_id)} after: {stories}"
        print(f"seed {seed}: {first + len(stories)} of {rounds} rounds", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
