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
AFTER_INIT = "spin.c:11"
FOUR_NODES = "-N4 --ntasks-per-node=16"


def report(name: str, ours: float, baseline_name: str, baseline: float) -> None:
    ratio = f"{baseline / ours:.1f} times faster" if ours < baseline else f"{ours / baseline:.2f} times as long"
    print(f"{name}: {ours * 1000:.1f} ms; {baseline_name}: {baseline * 1000:.1f} ms; {ratio}", flush=True)


def pipes_on_node(pids: list[str]) -> None:
    """One gdb a rank on plain pipes, on the ranks' own node. Answers each command on standard input with its time."""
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
    commands = {"next": run("-exec-next", "*stopped"), "print odd": run("-data-evaluate-expression odd", "^done")}
    for line in sys.stdin:
        print("took", seconds(commands[line.strip()]), flush=True)
    for gdb in gdbs:
        gdb.communicate("-gdb-exit\n")


def step() -> None:
    """next and print on 64 ranks, in turns with bare GDB/MI pipes"""
    with job("-N1 -n16", "srun -O -n64 ./spin", 64) as other, job(FOUR_NODES, "srun ./spin", 64) as job_id, Pdbg("attach", job_id) as pdbg:
        pids = re.findall(r"started (\d+)", output_of(other))
        pipes = piped("srun", "--jobid", other, "--overlap", "-n1", "python3", "cluster.py", "_pipes", *pids)

        def bare(command: str) -> float:
            send(pipes, command)
            return float(read_until(pipes, "took").split()[1])

        pdbg.ask("print go=1")
        pdbg.ask(f"advance {LOOP}")
        for command in ["next", "print odd"]:
            turns = [(bare(command), seconds(lambda: pdbg.ask(command))) for _ in range(61)]
            baseline, ours = map(statistics.median, zip(*turns))
            report(f"{command}, 64 ranks on 4 nodes", ours, "bare pipes", baseline)
        pdbg.ask("kill --yes")
        pipes.communicate()


def on_each_node(job_id: str, command: str) -> Callable[[], None]:
    """Runs `command`, with $p the pid, for every rank at once over ssh."""
    pids: dict[str, list[str]] = {}
    for row in json.loads(sh(f"./pdbg ps --json {job_id}"))["processes"]:
        pids.setdefault(row["host"], []).append(str(row["pid"]))
    each = [f"ssh {host} 'for p in {' '.join(some)}; do {command} >/dev/null 2>&1 & done; wait' &" for host, some in pids.items()]
    return lambda: print(sh(" ".join(each) + " wait"), end="")


def until_groups(job_id: str) -> float:
    start = time.perf_counter()
    with Pdbg("attach", job_id) as pdbg:
        assert len(pdbg.ask("status")["groups"]) == 2
        return time.perf_counter() - start


def stacks() -> None:
    """pdbg stacks and attach on 64 hung ranks, beside gdb and eu-stack over ssh"""
    with job(FOUR_NODES, "srun ./hang", 64) as job_id:
        until(lambda: len(json.loads(sh(f"./pdbg stacks --json {job_id}"))["groups"]) == 2, "the hang")
        ours = median_seconds(lambda: sh(f"./pdbg stacks {job_id}"), 9)
        report("attach until groups show", statistics.median(until_groups(job_id) for _ in range(9)), "stacks", ours)
        report("stacks, 64 hung ranks", ours, "eu-stack", median_seconds(on_each_node(job_id, "eu-stack -p $p"), 5))
        report("stacks, 64 hung ranks", ours, "gdb", seconds(on_each_node(job_id, "gdb -batch -p $p -ex bt")))


def node() -> None:
    """the pause by pdbg stacks, and the agent's memory, with 128 sleeping ranks on one node"""
    with job("-N1 -n64", "srun -O -n128 ./spin", 128) as job_id:
        pauses = [json.loads(sh(f"./pdbg stacks --json {job_id}"))["longest_pause_ms"] for _ in range(9)]
        print(f"longest pause of a rank: median {statistics.median(pauses):.1f} ms, worst {max(pauses):.1f} ms")
        with Pdbg("attach", job_id) as pdbg:
            pdbg.ask("where all")
            print_agent_memory(pdbg)


def pytorch() -> None:
    """pdbg stacks on 32 PyTorch ranks on 4 nodes, beside py-spy; the pause, and the agent's memory"""
    script = "OMP_NUM_THREADS=1 MASTER_ADDR=node1 MASTER_PORT=29500 srun pytorch/python torch_training.py checkpoint"
    with job("-N4 --ntasks-per-node=8", script, 32) as job_id:
        until(lambda: "[1-31]" in sh(f"./pdbg stacks {job_id}") and "barrier" in sh(f"./pdbg stacks {job_id}"), "the checkpoint")
        pauses: list[float] = []
        ours = median_seconds(lambda: pauses.append(json.loads(sh(f"./pdbg stacks --json {job_id}"))["longest_pause_ms"]), 9)
        spy = f"{os.getcwd()}/pytorch/py-spy dump --native --pid $p"
        first = json.loads(sh(f"./pdbg ps --json {job_id}"))["processes"][0]
        assert "save_checkpoint" in sh(f"ssh {first['host']} 'p={first['pid']}; {spy}'")
        report("stacks, 32 PyTorch ranks", ours, "py-spy", median_seconds(on_each_node(job_id, spy), 3))
        print(f"longest pause of a rank: median {statistics.median(pauses):.1f} ms, worst {max(pauses):.1f} ms")
        with Pdbg("attach", job_id) as pdbg:
            for command in ["where all", "locals", "why"]:
                pdbg.ask(command)
            print_agent_memory(pdbg)


def print_agent_memory(pdbg: Pdbg) -> None:
    host = pdbg.ask("ps")["processes"][0]["host"]
    peak = sh(f"ssh {host} 'grep VmHWM /proc/$(pgrep -x pdbg)/status'").split()[1]
    print(f"agent's peak memory without gdbs: {int(peak) / 1024:.0f} MB")


def wide() -> None:
    """pdbg stacks on 16 sleeping processes a node, beside an empty srun; NODES=128 sets the size"""
    nodes = int(sh("sinfo -h -o %D"))
    sh("cc -O2 -o bare_holds bare_holds.c")
    with job(f"-N{nodes} --ntasks-per-node=16", 'srun --mpi=none sh -c "echo started; exec sleep 1500"', 16 * nodes) as job_id:
        step = f"srun --jobid {job_id} --overlap --mpi=none -N{nodes} -n{nodes} --ntasks-per-node=1"
        empty = f"{step} true"

        def one_round() -> dict[str, float]:
            start, pdbg = time.perf_counter(), piped("./pdbg", "stacks", job_id)
            assert f"[0-{16 * nodes - 1}]" in read_until(pdbg, "")
            answered = time.perf_counter() - start
            assert pdbg.wait() == 0
            return {
                f"stacks, {16 * nodes} processes on {nodes} nodes": time.perf_counter() - start,
                "its answer, before Slurm has ended its step": answered,
                "a C program that only finds and stops them": seconds(lambda: sh(f"{step} ./bare_holds | grep -cx 16 | grep -x {nodes}")),
                "srun true": seconds(lambda: sh(empty)),
            }

        rounds = [one_round() for _ in range(15)]
        medians = {name: statistics.median(times[name] for times in rounds) for name in rounds[0]}
        baseline = medians.pop("srun true")
        for name, time_taken in medians.items():
            report(name, time_taken, "srun true", baseline)
        received = "srun --jobid {} --overlap --mpi=none -N1 -n1 -w node{} awk '/eth/ {{print $2}}' /proc/net/dev".format(job_id, nodes)
        for name, command in [("the count itself", "true"), ("srun true", empty), ("stacks", f"./pdbg stacks {job_id}")]:
            before, _, after = int(sh(received)), sh(command), int(sh(received))
            print(f"bytes that the last node receives for {name}: {after - before}")


def launch() -> None:
    """from launch to the first breakpoint with 16 ranks on one host, beside mdb"""

    def ours() -> float:
        start = time.perf_counter()
        with Pdbg("run", "-n", "16", "./spin") as pdbg:
            pdbg.ask(f"break {AFTER_INIT}")
            assert pdbg.ask("continue")["groups"][0]["ranks"] == "0-15"
            return time.perf_counter() - start

    def mdb() -> float:
        os.environ["PATH"] += ":" + os.path.abspath("../mdb/bin")
        os.environ.update(PYTHONUNBUFFERED="1", OMPI_MCA_rmaps_base_oversubscribe="1")
        start = time.perf_counter()
        server = subprocess.Popen(
            ["mdb", "launch", "-b", "gdb", "-n", "16", "-t", "./spin", "-h", "127.0.0.1", "--mpi-command", "mpirun.openmpi"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        until(lambda: bool(sh("ss -Hltn sport = 2000")), "mdb's server")
        client = piped("mdb", "attach", "-h", "127.0.0.1")
        for command in [f"command break {AFTER_INIT}", "command continue"]:
            send(client, command)
        assert client.stdout
        next(line for line in client.stdout if "hit Breakpoint" in line)
        taken = time.perf_counter() - start
        client.communicate("quit\n")
        server.terminate()
        server.wait()
        until(lambda: not sh("pgrep -x spin; true"), "the end of mdb's ranks")
        return taken

    report("launch to first breakpoint, 16 ranks", statistics.median(ours() for _ in range(3)), "mdb", mdb())


def unattended() -> None:
    """a short job under run --unattended, beside the bare job; and pdbg's memory on a node of a longer one"""
    sh("mpicc.openmpi -g -O2 -o halo halo.c")
    for name, allocation, launcher in [("16 ranks on 4 nodes", "salloc -Q -N4 -n16", "srun"), ("2 ranks", "", "mpirun.openmpi -n 2")]:
        steps = 20_000 if not allocation else 10
        job_line = f"{launcher} ./halo {steps}"
        turns = sh(f"{allocation} python3 cluster.py _turns '{job_line}' './pdbg run --unattended {job_line}'")
        bare, ours = map(float, turns.split())
        report(f"run --unattended, {name}", ours, "bare", bare)
    with job("-N1 -n16", "./pdbg run --unattended srun ./spin", 16) as job_id:
        time.sleep(5)
        host = sh(f"squeue -h -o %N -j {job_id}")
        own = 'for p in $(pgrep -f "^[^ ]*pdbg[^ ]* (agent|shim) "); do grep ^Pss: /proc/$p/smaps_rollup; done'
        sizes = [int(line.split()[1]) for line in sh(f"ssh {host} '{own}'").splitlines()]
        print(f"the agent and the shims of 16 ranks: {len(sizes)} processes in {sum(sizes) / 1024:.0f} MB")


def take_turns(commands: list[str]) -> None:
    turns = [[seconds(lambda: sh(f"{command} 2>&1")) for command in commands] for _ in range(9)]
    print(*map(statistics.median, zip(*turns)))


def recorder() -> None:
    """the recorder's cost for one call and for a halo exchange, beside the same calls without it"""
    for mpi in ["openmpi", "mpich"]:
        sh(f"mpicc.{mpi} -O2 -o calls calls.c")
        runs = [map(float, sh(f"timeout 100 mpirun.{mpi} -n 2 ./pdbg exec ./calls").split()) for _ in range(7)]
        call, more, halo, longer = map(statistics.median, zip(*runs))
        print(f"{mpi}: a call takes {call:.0f} ns, and {more:.0f} ns more when recorded")
        print(f"{mpi}: a halo step takes {halo:.1f} us, and {longer / halo:.1%} more when recorded", flush=True)


def why() -> None:
    """pdbg why on 64 hung ranks, beside pdbg stacks"""
    for prefix in ["", "./pdbg exec"]:
        with job(FOUR_NODES, f"srun {prefix} ./hang", 64) as job_id:
            time.sleep(5)
            ours = median_seconds(lambda: sh(f"./pdbg why {job_id} | grep ^Deadlock"), 3)
            report(f"why {prefix}", ours, "stacks", median_seconds(lambda: sh(f"./pdbg stacks {job_id}"), 3))


def stats() -> None:
    """stats on a million doubles in each of 4 ranks, beside gdb's own search through one such array"""
    sh("mpicxx.mpich -g -O0 -o data data.cpp")
    with Pdbg("run", "-n", "4", "./data") as pdbg:
        pdbg.ask("advance 26")
        ours = median_seconds(lambda: pdbg.ask("stats field"), 11)
        report("stats", ours, "gdb's find", median_seconds(lambda: pdbg.ask("gdb find /g &field, +sizeof(field), -1"), 11))


def component() -> None:
    """stats on a Fortran component of 10^7 doubles in each of 2 ranks, beside the same data as a plain array"""
    sh("mpif90.mpich -g -O0 -o component component.f90")
    with Pdbg("run", "-n", "2", "./component") as pdbg:
        pdbg.ask("advance 14")
        turns = [[seconds(lambda: pdbg.ask(f"stats {name}")) for name in ["grid%density", "plain"]] for _ in range(11)]
        ours, plain = map(statistics.median, zip(*turns))
        report("stats on a component", ours, "a plain array", plain)


def condition() -> None:
    """the time for 10,000 passes of a breakpoint whose condition is false, beside a bare gdb"""
    sh("mpicc.mpich -g -O0 -fopenmp -o hot hot.c")
    launch = "gdb -q -batch -ex 'break hot.c:18 if i == {0}' -ex run -ex 'print i' --args ./hot 1000000000 | grep '= {0}$'"
    bare = (seconds(lambda: sh(launch.format(50_000))) - seconds(lambda: sh(launch.format(0)))) / 5
    for name, test, passes in [
        ("a variable", "i == {0}", 100_000_000),
        ("through a pointer", "sample && sample->single > 0 && i == {0}", 5_000_000),
        ("left to gdb", "i * 1.0 == {0}", 50_000),
    ]:
        with Pdbg("run", "-n", "1", "./hot", "1000000000") as pdbg:
            pdbg.ask("advance visit")
            pdbg.ask(f"break 18 if {test.format(passes)}")
            ours = seconds(lambda: pdbg.ask("continue"))
            assert pdbg.ask("print i")["groups"][0]["value"] == str(passes)
            report(f"{name} ({passes / ours:,.0f} a second, gdb {10_000 / bare:,.0f})", ours * 10_000 / passes, "gdb", bare)


def checks() -> None:
    """a halo exchange with --check mpi, beside none; a stencil with --check heap, beside valgrind"""

    def timed(mpi: str, prefix: str) -> float:
        return float(sh(f"timeout 300 mpirun.{mpi} -n 2 {prefix} ./halo {steps}"))

    for mpi in ["openmpi", "mpich"]:
        sh(f"mpicc.{mpi} -g -O2 -o halo halo.c")
        steps = 20_000
        turns = [[timed(mpi, prefix) for prefix in ["./pdbg exec --check mpi", ""]] for _ in range(7)]
        checked, bare = map(statistics.median, zip(*turns))
        report(f"{mpi}: halo with --check mpi", checked, "unchecked", bare)
    steps = 5_000
    turns = [[timed(mpi, prefix) for prefix in ["./pdbg exec --check heap", "valgrind -q --log-file=/dev/null"]] for _ in range(3)]
    checked, by_valgrind = map(statistics.median, zip(*turns))
    report("stencil with --check heap", checked, "valgrind", by_valgrind)


def cores() -> None:
    """the stacks of 256 cores, beside a gdb for each"""
    sh("mpicc.openmpi -g -O0 -o crash crash.c && rm -rf cores && mkdir cores")
    sh("cd cores; ulimit -c unlimited; srun --mpi=none -K0 -N4 --ntasks-per-node=64 -O ../crash 2>/dev/null; ls 255/core*")
    ours = median_seconds(lambda: sh("./pdbg open --batch -e where cores/*/core*"), 5)
    by_gdb = seconds(lambda: sh("ls cores/*/core* | xargs -P $(nproc) -n1 gdb -nx -batch -ex bt ./crash 2>&1"))
    report("stacks of 256 cores", ours, "a gdb for each", by_gdb)
    with Pdbg("open", *sh("ls cores/*/core*").split()) as pdbg:
        assert len(pdbg.ask("where")["groups"]) == 4
        pids = [str(pdbg.process.pid), *sh(f"pgrep -P {pdbg.process.pid}").split()]
        peaks = [int(sh(f"grep VmHWM /proc/{pid}/status").split()[1]) for pid in pids]
        print(f"peak memory of the front end and the agent: {sum(peaks) / 1024:.0f} MB")
    sh("rm -rf cores")


def profile() -> None:
    """the shares of `pdbg profile`, beside those that the program has timed; and the time that it takes from the ranks"""
    sh("mpicc.openmpi -g -O0 -o shares shares.c")
    losses: dict[bool, list[float]] = {True: [], False: []}
    errors: list[float] = []
    for is_sampled in [True, False] * 10:
        ranks = piped("timeout", "60", "mpirun.openmpi", "-n", "2", "./shares", "5.5")
        read_until(ranks, "started")
        sampled = json.loads(sh("./pdbg profile --json --name ./shares 2>/dev/null").splitlines()[-1]) if is_sampled else None
        *timed, lost = map(float, ranks.communicate()[0].splitlines()[-1].split())
        losses[is_sampled].append(lost)
        if sampled:
            errors.append(max(abs(sampled[f"{name}_percent"] - own) for name, own in zip(["computing", "mpi", "sleep"], timed)))
    print(f"time lost by the ranks: {statistics.median(losses[True]):.1f}%; unsampled: {statistics.median(losses[False]):.1f}%")
    print(f"largest error of a share: {max(errors):.1f} points")


def first_print() -> None:
    """the first print after attach on 64 ranks, without gdbs and with them"""
    with job(FOUR_NODES, "srun ./spin", 64) as job_id, Pdbg("attach", job_id) as pdbg:
        pdbg.ask("status")
        ours = seconds(lambda: pdbg.ask("print go"))
        report("first print, 64 ranks", ours, "one that needs gdb", seconds(lambda: pdbg.ask("print/x go")))


def large() -> None:
    """the agent's memory while 128 ranks of a program with 500 MB of debug information are browsed on one node"""
    sh("echo '#include <bits/stdc++.h>' | c++ -std=c++20 -g -fno-eliminate-unused-debug-types -c -xc++ -o types.o -")
    copies = 1 + (500 << 20) // int(sh("size -A types.o | awk '$1 == \".debug_info\" {print $2}'"))
    sh(f"mpicc.openmpi -g -O0 -o large {'types.o ' * copies} spin.c -lstdc++")
    with job("-N1 -n64", "srun -O -n128 ./large", 128) as job_id, Pdbg("attach", job_id) as pdbg:
        for command in ["status", "where all", "list", "locals", "print even", "print go"]:
            print(f"{command}: {seconds(lambda: pdbg.ask(command)):.2f} s")
        print_agent_memory(pdbg)
    sh("rm large")


BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in [step, stacks, node, pytorch, wide, launch, unattended, recorder, why, stats, component, condition, checks, cores, profile, first_print, large]
}

if __name__ == "__main__":
    names = sys.argv[1:]
    if names[:1] == ["_pipes"]:
        pipes_on_node(names[1:])
    elif names[:1] == ["_turns"]:
        take_turns(names[1:])
    elif names and set(names) <= set(BENCHMARKS):
        sh("mpicc.openmpi -g -O0 -o spin spin.c && mpicc.openmpi -g -O0 -o hang hang.c")
        for name in names:
            BENCHMARKS[name]()
    else:
        sys.exit("\n".join(f"{name:10} {benchmark.__doc__}" for name, benchmark in BENCHMARKS.items()))
