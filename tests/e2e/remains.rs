//! `pdbg open` on core files, and on the dumps of `pdbg exec --dump`.

use serde_json::Value;

use crate::python::CLEAN;
use crate::support::*;
use crate::why::explanation;

const CROWDED: &str = "OMPI_MCA_rmaps_base_oversubscribe=1";

fn site() -> Site {
    let site = Site::cluster();
    site.sh("cp remains/* .");
    site
}

fn at(mark: &str) -> usize {
    line("remains/fails.c", mark)
}

#[track_caller]
fn why(site: &Site, files: &str) -> Value {
    let ran = site.run(&format!("pdbg open --json --batch -e why {files}"));
    ran.json().into_iter().find(|line| line["command"] == "why").unwrap_or_else(|| panic!("{ran:#?}"))
}

#[track_caller]
fn assert_crash_of_rank_1(why: &Value, line: usize) {
    assert_eq!(
        (&why["verdict"], &why["suspects"], &why["line"]),
        (&"crash".into(), &"1".into(), &line.into()),
        "{why}"
    );
}

/// The kernel's core of rank 1, in `folder`.
fn crash(site: &Site, program: &str, folder: &str, limit: &str) {
    site.run(&format!(
        "mkdir -p {folder}; cd {folder}; ulimit -c {limit}; {CROWDED} mpirun.openmpi -n 3 ../{program} segv"
    ));
}

/// The kernel names them as it is set to, and may give them to a service.
fn kernel_writes_cores_here() -> bool {
    !std::fs::read_to_string("/proc/sys/kernel/core_pattern").unwrap().starts_with(['|', '/', '@'])
}

/// A core of each rank of a job that hangs.
fn take_cores(site: &Site, program: &str, folder: &str) {
    let name = &program[2..].chars().take(15).collect::<String>();
    site.sh(&format!(
        "mkdir -p {folder}; rm -f out; {CROWDED} mpirun.openmpi -n 3 {program} hang >out & until grep -qs waiting out; do sleep 0.1; done; \
        sleep 1; for pid in $(pgrep -x {name}); do {CLEAN} gcore -o {folder}/core $pid; done; kill $!; wait; ls {folder}/core.*"
    ));
}

#[test]
fn the_kernels_core_names_the_crash_whole_packed_or_cut_short() {
    if !kernel_writes_cores_here() {
        return eprintln!("skipped: kernel.core_pattern sends cores elsewhere");
    }
    let site = site();
    let program = site.build("fails.c", "openmpi");
    crash(&site, &program, "whole", "unlimited");
    site.sh("echo notes >whole/notes.txt; mkdir gz zst lz4; \
        gzip -1 <whole/core* >gz/core.gz; zstd -1 <whole/core* >zst/core.zst; lz4 <whole/core* >lz4/core.lz4");
    for files in ["whole", "gz", "zst/core.zst", "lz4"] {
        assert_crash_of_rank_1(&why(&site, files), at("segv"));
    }
    let mut pdbg = Session::start(&site, "open whole");
    assert_eq!(groups(&pdbg.ok("status"))[0].split(' ').take(2).collect::<Vec<_>>(), ["0,2", "unknown"]);
    assert_eq!(values(&pdbg.ok("print *cell")), ["1={owner = 1, mass = 1.5}"]);
    assert_eq!(values(&pdbg.ok("print/x steps + 9")), ["1=0x10"]);
    pdbg.ok("up");
    assert_eq!(pdbg.ok("stats field[0]@100")["sum"], 14950.0);
    assert_has(&pdbg.error("next"), &["needs a live rank"]);
    pdbg.finish();

    crash(&site, &program, "cut", "3000");
    let ran = site.run("pdbg open --batch -e where cut");
    assert_has(&(ran.stdout + &ran.stderr), &["cut short", &format!("fails.c:{}", at("segv"))]);
    site.await_no_litter();
}

#[test]
fn cores_of_a_hung_job_say_who_waits_and_need_the_build_that_ran() {
    let site = site();
    let program = site.build("fails.c", "openmpi");
    take_cores(&site, &program, "first");
    let answer = why(&site, "first");
    assert_eq!(answer["verdict"], "stalled", "{answer}");
    assert_has(explanation(&answer), &["Rank 1 waits in MPI_Recv", "rank 0", "cannot prove a deadlock"]);
    site.sh("pdbg open --batch -e 'save job.pdbg' first/core.*");
    assert_has(&site.sh("pdbg open --batch -e where job.pdbg"), &[&format!("fails.c:{}", at("hang"))]);
    let mut screen = Terminal::open(&site, 80, 24, "pdbg open first");
    screen.shows(&["(cores)", "MPI_Allreduce", "MPI_Recv"]);
    screen.press("q");
    assert_eq!(screen.finish(), 0);

    take_cores(&site, &program, "second");
    site.run("pdbg open --batch -e where first/core.* second/core.*").fails(1, &["2 different jobs"]);

    site.sh(&format!(
        "mv {program} kept; mv kept bin/kept; (echo; cat fails.c) >new.c; mpicc.openmpi -g -o {program} new.c"
    ));
    let ran = site.run("pdbg open --batch -e where first");
    assert!(!ran.stdout.contains(".c:"), "{ran:#?}");
    assert_has(&(ran.stdout + &ran.stderr), &["built again", "--program"]);
    site.run(&format!("pdbg open --batch -e where first --program {program}")).fails(1, &["another build"]);
    assert_has(
        &site.sh("pdbg open --batch -e where first --program bin/kept; rm bin/kept"),
        &[&format!("fails.c:{}", at("hang"))],
    );

    site.sh("mkdir none; head -c 200 $(ls first/core.* | head -1) >stub");
    site.run("pdbg open --batch -e where none").fails(1, &["no core file", "--dump"]);
    site.run("pdbg open --batch -e where stub").fails(1, &["stub", "cut short"]);
}

#[test]
fn each_way_to_fail_leaves_a_dump_of_every_rank_and_the_same_status() {
    let site = site();
    for mpi in MPIS {
        let program = site.build("fails.c", mpi);
        for how in ["segv", "abort", "mpi-abort", "mpi-error", "exit", "stop", "overflow"] {
            let launch =
                |prefix: &str| site.run(&format!("rm -rf dumps; {CROWDED} mpirun.{mpi} -n 3 {prefix} {program} {how}"));
            let (bare, ran) = (launch(""), launch("pdbg exec --dump dumps"));
            // Hydra's status depends on which of the ranks that it kills it sees first.
            assert!(
                ran.status == bare.status || (mpi == "mpich" && (ran.status != 0 || how == "stop")),
                "{bare:#?} {ran:#?}"
            );
            assert_has(&ran.stderr, &["pdbg: rank 1 ", "pdbg open dumps"]);
            let answer = why(&site, "dumps");
            assert_crash_of_rank_1(&answer, at(how));
            assert_has(explanation(&answer), &["Ranks 0,2 are in MPI_Allreduce"]);
        }
    }
    site.await_no_litter();
}

#[test]
fn a_crash_on_one_node_dumps_all_nodes_in_small_private_files() {
    let site = site();
    let program = site.build("fails.c", "openmpi");
    let ran = site.run(&format!("srun -K -N2 -n4 pdbg exec --dump new/dumps {program} segv"));
    assert_eq!(ran.stderr.matches("pdbg open new/dumps").count(), 1, "{ran:#?}");
    assert_eq!(site.sh("find new/dumps -type f -perm 600 -size -2048k | wc -l; ls -A new/dumps | wc -l"), "2\n2");
    let mut pdbg = Session::start(&site, "open new/dumps");
    assert_crash_of_rank_1(&pdbg.ok("why"), at("segv"));
    assert_eq!(values(&pdbg.ok("on 0,3 print field[2]")), ["0=2", "3=302"]);
    assert_eq!(values(&pdbg.ok("on 3 print/x rank + steps")), ["3=0xa"]);
    assert_eq!(values(&pdbg.ok("on 1 print/x cell->owner + 9")), ["1=0xa"], "gdb gets past the signal's handlers");
    assert_eq!(pdbg.ok("queues")["operations"].as_array().unwrap().len(), 3);
    pdbg.finish();

    // PMIx would kill the others at once.
    let ran = site.run(&format!(
        "srun --mpi=pmi2 -K0 -W8 -N1 -n2 pdbg exec --dump killed {} killed",
        site.build("fails.c", "mpich")
    ));
    assert_has(&ran.stderr, &["rank 1 was killed"]);
    assert_eq!(why(&site, "killed")["suspects"], "1");

    site.sh("set -- new/dumps/*; : >$1");
    let ran = site.run("pdbg open --batch -e why new/dumps");
    assert!(!ran.stdout.contains("Progressing") && !ran.stdout.contains("more time"), "{ran:#?}");
    assert_has(&(ran.stdout + &ran.stderr), &[".pdbg-dump is damaged", "Unless a file is lost, ranks 0-"]);
    site.await_no_litter();
}

#[test]
fn a_dump_never_harms_the_job_and_a_clean_run_leaves_nothing() {
    let site = site();
    let program = site.build("fails.c", "openmpi");
    let run =
        |folder: &str, how: &str| site.run(&format!("mpirun.openmpi -n 2 pdbg exec --dump {folder} {program} {how}"));
    assert_eq!((run("clean", "not").status, site.path("clean").exists()), (0, false));
    assert_eq!(run("/proc/nowhere", "not").status, 0);
    run("/proc/nowhere", "exit").fails(6, &["no dump could be written"]);
    let full = "unshare -rm sh -c 'mount -t tmpfs -o size=64k none full; \
        mpirun.mpich -n 2 pdbg exec --dump full \"$0\" mpi-abort; echo status $?; ls -A full'";
    let ran = site.run(&format!("mkdir full; {full} {}", site.build("fails.c", "mpich")));
    assert_has(&ran.stderr, &["no dump could be written to full"]);
    assert!(
        ran.stdout.contains("status ") && !ran.stdout.contains("dump") && !ran.stdout.contains("unfinished"),
        "{ran:#?}"
    );

    let ran = run("handled", "handled");
    assert_eq!((ran.status, ran.stdout.contains("checkpoint")), (42, true), "{ran:#?}");
    assert_crash_of_rank_1(&why(&site, "handled"), at("segv"));
    site.await_no_litter();
}

/// One job runs out its minute. The others spin, so their time is cut short.
#[test]
fn at_the_time_limit_a_hung_job_is_told_from_a_slow_one() {
    let site = site();
    let program = site.build("fails.c", "openmpi");
    let submit = |script: String| {
        let id = site.sh(&format!("sbatch --parsable -t 1 -N2 -n2 -o job-%j.out --wrap '{script}'"));
        site.await_output(&id, "waiting", 1);
        id
    };
    let hung = submit(format!("srun pdbg exec --dump hung {program} hang checkpoint"));
    let slow = submit(format!("srun pdbg exec --dump slow {program} slow"));
    let watched = submit(format!("pdbg run --unattended --save watched.pdbg srun {program} slow"));
    site.admin(&["nice"]);
    site.sh("sleep 6");
    site.admin(&["on", "login", "scontrol", "update", &format!("JobId={hung},{slow}"), "EndTime=now"]);
    site.sh("timeout 150 sh -c 'while squeue -h | grep -q .; do sleep 1; done'");
    site.await_empty_queue();
    assert_has(&site.job_output(&hung), &["DUE TO TIME LIMIT", "pdbg open hung"]);
    assert_eq!(site.job_output(&hung).matches("checkpoint").count(), 2);
    let answer = why(&site, "hung");
    assert_eq!(answer["verdict"], "deadlock", "{answer}");
    assert_has(explanation(&answer), &["time limit", "It had been hung since", "Rank 1 waits in MPI_Recv"]);
    let answer = why(&site, "slow");
    assert_eq!(answer["verdict"], "progressing", "{answer}");
    assert_has(explanation(&answer), &["needed more time"]);
    assert_has(&site.job_output(&watched), &["time", "Progressing"]);
    assert_has(&site.sh("pdbg open --batch -e where watched.pdbg"), &["fails.c:"]);
    site.await_no_litter();
}

#[test]
fn a_dump_has_pythons_frames_and_variables() {
    let site = site();
    site.run(&format!("{CLEAN} mpirun.openmpi -n 2 pdbg exec --dump dumps /usr/bin/python3 fails.py"));
    let mut pdbg = Session::start(&site, "open dumps");
    let answer = pdbg.ok("why");
    assert_crash_of_rank_1(&answer, line("remains/fails.py", "segv"));
    assert_has(explanation(&answer), &[&format!("fails.py:{}", line("remains/fails.py", "wait"))]);
    assert_eq!(values(&pdbg.ok("on 1 print sizes")), ["1=[3, 4]"]);
    pdbg.finish();
}

#[test]
fn a_dump_of_a_job_that_an_exception_has_hung_names_the_exception() {
    let site = site();
    site.sh(&format!(
        "rm -f errors; {CLEAN} mpirun.openmpi -n 2 pdbg exec --dump dumps /usr/bin/python3 fails.py dt 2>errors &
        until grep -q KeyError errors && pdbg stacks --name fails.py | grep -q MPI_Finalize; do sleep 0.2; done
        kill $(pgrep -P $!); wait; rm errors"
    ));
    let answer = why(&site, "dumps");
    assert_crash_of_rank_1(&answer, line("remains/fails.py", "raise"));
    assert_has(explanation(&answer), &["KeyError: 'dt'"]);
}

#[test]
fn the_last_words_of_a_runtime_are_told_and_a_recursion_is_folded() {
    let site = site();
    let (throws, fails) = (site.build("throws.cpp", "mpich"), site.build("fails.c", "mpich"));
    let bounds = site.build_with("bounds.f90", "mpich", "-g -O0 -fcheck=bounds");
    for (line, words) in [
        (throws.clone(), "nothing caught an exception, solver::Singular: no pivot in row 3"),
        (format!("{throws} number"), "nothing caught an exception, int."),
        (bounds, "Index '4' of dimension 1 of array 'cells' above upper bound of 3"),
    ] {
        assert_has(&site.run(&format!("pdbg run --unattended -n 2 {line}")).stdout, &["Crash. Rank 1", words]);
        site.run(&format!("rm -rf dumps; mpirun.mpich -n 2 pdbg exec --dump dumps {line}"));
        assert_has(explanation(&why(&site, "dumps")), &["Crash. Rank 1", words]);
    }
    site.run(&format!("rm -rf dumps; mpirun.mpich -n 2 pdbg exec --dump dumps {fails} overflow"));
    let stacks = site.sh("pdbg open --batch -e where dumps");
    assert!(stacks.contains("(the same frame 25") && stacks.lines().count() < 12, "{stacks}");
}

/// Its program and libraries are gone, so it has only what the recorder knew.
#[test]
fn a_dump_of_version_1_opens() {
    let answer = why(&site(), "format-1.pdbg-dump.gz");
    assert_eq!((&answer["verdict"], &answer["suspects"]), (&"crash".into(), &"1".into()), "{answer}");
    assert_has(explanation(&answer), &["SIGSEGV"]);
}

#[test]
fn values_that_are_read_without_gdb_are_in_gdbs_words() {
    let site = site();
    let c = [
        "rank",
        "nine",
        "ten",
        "eleven",
        "runs",
        "grid",
        "inside",
        "table",
        "reals",
        "none",
        "endless",
        "*pointer",
        "point.name",
    ];
    for (source, names) in
        [("values.c", &c[..]), ("values.f90", &["ten", "eleven", "grid", "field", "wave", "name", "flag"])]
    {
        let id = site.job("-N1 -n2", &format!("srun {}", site.build_with(source, "openmpi", "-g -O0 -w")), 2);
        let mut pdbg = Session::start(&site, &format!("attach {id}"));
        let all = |pdbg: &mut Session| {
            let printed: Vec<_> = names.iter().map(|name| values(&pdbg.ok(&format!("print {name}")))).collect();
            (printed, pdbg.ok("locals")["variables"].clone())
        };
        let without = all(&mut pdbg);
        assert!(!site.processes().contains("gdb"), "{source}: {}", site.processes());
        pdbg.ok("whatis rank");
        assert!(site.processes().contains("gdb"));
        assert_eq!(without, all(&mut pdbg));
        pdbg.finish();
        site.sh(&format!("scancel {id}"));
    }
}
