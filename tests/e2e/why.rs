//! `why`, `queues`, the recorder and unattended runs. `hangs.rs` has the many kinds of hang.

use serde_json::{Value, json};

use crate::support::*;

pub fn verdict(reply: &Value) -> String {
    ["verdict", "evidence", "suspects"].iter().filter_map(|key| reply[key].as_str()).collect::<Vec<_>>().join(" ")
}

/// Ranks take a moment to reach their hang.
#[track_caller]
pub fn await_verdict(site: &Site, arguments: &str, expected: &str) -> Value {
    eventually(|| {
        let ran = site.run(&format!("pdbg why --json --hang-after 0.4 {arguments}"));
        ran.json().pop().filter(|reply| verdict(reply) == expected && ran.status == 3).ok_or(format!("{ran:?}"))
    })
}

pub fn explanation(reply: &Value) -> &str {
    reply["explanation"].as_str().unwrap()
}

#[test]
fn a_hung_job_is_explained_without_gdb_or_preparation_and_an_attached_one_too() {
    let site = Site::cluster();
    let id = site.job("-N2 -n6", &format!("srun {}", site.build("hang.c", "openmpi")), 6);
    let reply = await_verdict(&site, &format!("{id} --gdb /no/gdb"), "deadlock source 2");
    let (recv, barrier) = (line("hang.c", "recv"), line("hang.c", "barrier"));
    assert_eq!(
        explanation(&reply),
        format!(
            "Deadlock. Rank 2 waits in MPI_Recv (hang.c:{recv}) for a message from rank 0 with tag 7.\n\
             Rank 0 will not send it: with ranks 1,3-5 it waits in MPI_Barrier (hang.c:{barrier}) for rank 2.\n\
             Look first at rank 2, hang.c:{recv}."
        )
    );
    assert_eq!(
        [&reply["waits"][0]["waits_for"], &reply["waits"][1]["waits_for"], &reply["waits"][1]["tag"]],
        [&json!("2"), &json!("0"), &json!(7)]
    );
    assert_has(
        explanation(&await_verdict(&site, &format!("{id} --ranks 1-5"), "stalled source")),
        &["Rank 0 is out of pdbg's sight"],
    );

    let mut pdbg = Session::start(&site, &format!("attach {id}"));
    let before = groups(&pdbg.ok("status"));
    assert_eq!(verdict(&pdbg.ok("why")), "deadlock source 2");
    assert_eq!(pdbg.ok("on 2 queues")["operations"][0]["tag"], 7);
    pdbg.ok("on 1-2 print 1");
    assert_eq!(verdict(&pdbg.ok("why")), "deadlock source 2");
    assert_eq!(groups(&pdbg.ok("status")), before);
    pdbg.finish();
    site.await_no_litter();
}

#[test]
fn a_slow_rank_and_one_that_a_signal_has_stopped_are_no_deadlock_and_the_job_finishes() {
    let site = Site::cluster();
    let id = site.job("-w node1 -n3", &format!("rm -f go; srun {} go", site.build("hang.c", "openmpi")), 3);
    assert_has(explanation(&await_verdict(&site, &id, "straggler source 0")), &["Rank 0", "outside MPI"]);
    let mut pdbg = Session::start(&site, &format!("attach {id}"));
    assert_eq!(verdict(&pdbg.ok("why")), "held source 0");
    let pid = pdbg.ok("on 2 ps")["processes"][0]["pid"].to_string();
    pdbg.finish();
    site.admin(&["on", "node1", "kill", "-STOP", &pid]);
    site.sh("touch go");
    assert_has(explanation(&await_verdict(&site, &id, "stalled source 2")), &["SIGCONT"]);
    // The calls that are being watched return now.
    let mut watching = site.command(&format!("pdbg why {id} --hang-after 3")).spawn().unwrap();
    site.admin(&[
        "on",
        "node1",
        "sh",
        "-c",
        &format!("until grep -qs 'TracerPid:.[1-9]' /proc/[0-9]*/status; do sleep 0.01; done; kill -CONT {pid}"),
    ]);
    site.await_output(&id, "finished 42", 3);
    watching.wait().unwrap();
    site.await_no_litter();
}

#[test]
fn a_rank_that_has_only_just_joined_a_deadlock_is_not_left_out() {
    let site = Site::cluster();
    let id = site.job("-N1 -n3", &format!("rm -f join; srun pdbg exec {}", site.build("latecomer.c", "openmpi")), 3);
    let why = |first: &str| {
        let ran = site.run(&format!("{first}; pdbg why --json --hang-after 2 {id}"));
        explanation(&ran.json().pop().unwrap()).to_owned()
    };
    assert_has(&why("true"), &["Deadlock.", "Look first at ranks 0-1"]);
    assert_has(&why("touch join; sleep 0.5"), &["Deadlock.", "with rank 2 it waits in MPI_Recv"]);
}

#[test]
fn a_long_reduction_that_some_ranks_have_left_is_never_a_deadlock() {
    let site = Site::cluster();
    site.job("-N1 -n3", &format!("srun --mpi=pmi2 {}", site.build("bulk.c", "mpich")), 3);
    for _ in 0..6 {
        let reply = site.run("pdbg why $(squeue -ho %A) --json --hang-after 0.02").json().pop().unwrap();
        assert!(["progressing", "stalled", "straggler"].contains(&reply["verdict"].as_str().unwrap()), "{reply}");
    }
}

#[test]
fn continue_answers_deadlock_and_queues_speak_in_world_ranks() {
    let site = Site::any();
    for mpi in MPIS {
        let program = site.build("traffic.c", mpi);
        let alone = site.sh(&format!("OMPI_MCA_rmaps_base_oversubscribe=1 timeout 60 mpirun.{mpi} -n 3 {program}"));
        let mut pdbg = Session::start(&site, &format!("run -n 3 {program} hang"));
        let reply = pdbg.ok("continue");
        assert_eq!(
            (&reply["reason"], verdict(&reply["why"])),
            (&json!("deadlock"), "deadlock recorded 0".into()),
            "{reply}"
        );
        assert_has(explanation(&reply["why"]), &["but with tag 8, not 9"]);
        pdbg.event_with("output", &alone);
        let queues = pdbg.ok("on 0-1 queues");
        let rows: Vec<_> = queues["operations"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| json!([row["rank"], row["kind"], row["peer"], row["tag"], row["line"]]))
            .collect();
        let (post, send) = (line("traffic.c", "post"), line("traffic.c", "send"));
        assert_eq!(
            rows,
            [json!([0, "recv", 0, 9, post]), json!([0, "send", 1, 8, send]), json!([1, "recv", 0, 9, post])]
        );
        assert_has(
            queues["operations"][0]["comm"].as_str().unwrap(),
            &[&format!("traffic.c:{}", line("traffic.c", "split"))],
        );
    }
}

#[test]
fn step_passes_over_the_recorder_and_a_breakpoint_in_mpi_stops_once_a_call() {
    let site = Site::any();
    let mut pdbg = Session::start(&site, &format!("run -n 2 {}", site.build("steps.c", "openmpi")));
    pdbg.ok("break MPI_Barrier");
    assert_eq!(
        pdbg.moves("continue", "stopped"),
        [format!("0-1 stopped MPI_Barrier main:{}", line("steps.c", "barrier"))]
    );
    assert_eq!(pdbg.moves("next", "stopped"), [format!("0-1 stopped main:{}", line("steps.c", "reduce"))]);
    assert_eq!(pdbg.moves("step", "stopped"), [format!("0-1 stopped main:{}", line("steps.c", "loop"))]);
    assert_eq!(verdict(&pdbg.ok("why")), "held recorded 0-1");
}

#[test]
fn ranks_that_are_each_rank_0_of_1_and_a_recorder_that_cannot_load_are_warned_of() {
    let site = Site::cluster();
    let program = site.build("steps.c", "mpich");
    for option in ["", "--no-record"] {
        let ran = site.run(&format!("pdbg run --unattended {option} srun -n2 --mpi=none {program}"));
        ran.fails(0, &["started 2 processes", "rank 0 of 1", "srun --mpi=pmi2"]);
    }
    site.sh("echo 'int main() {}' | gcc -g -static -xc -o static -");
    site.run("pdbg run --unattended -n 1 ./static").fails(0, &["MPI calls are not recorded"]);
    assert_eq!(site.run("pdbg exec --log /nowhere/log sh -c 'exit 7'").status, 7);
}

#[test]
fn an_unattended_run_explains_a_crash_or_a_deadlock_and_ends_the_job() {
    let site = Site::any();
    for (mpi, fault, words) in [
        ("mpich", "segv", "got SIGSEGV in main"),
        ("mpich", "mpi_abort", "error code 9"),
        ("mpich", "mpi_error", "MPI_ERR_RANK"),
        ("openmpi", "mpi_error", "MPI_ERR_RANK"),
        ("openmpi", "no_epoch", "MPI_ERR_RMA_SYNC"),
        ("openmpi", "overrun", "an access to address"),
        ("mpich", "recursion", "a stack overflow"),
    ] {
        let ran = site.run(&format!("pdbg run --unattended --json -n 2 {} {fault}", site.build("faults.c", mpi)));
        let reply = ran.json().pop().unwrap();
        assert_eq!((ran.status, &reply["verdict"], &reply["suspects"]), (3, &json!("crash"), &json!("1")), "{ran:?}");
        assert_has(explanation(&reply), &[words, &format!("faults.c:{}", line("faults.c", fault)), "Rank 0"]);
        assert_has(&reply["variables"].to_string(), &[if fault == "recursion" { "depth" } else { "nowhere" }]);
    }
    let ran = site.run(&format!("pdbg run --unattended --hang-after 0.5 -n 3 {}", site.build("hang.c", "mpich")));
    assert!(ran.status == 3 && ran.stdout.contains("Deadlock. Rank 2"), "{ran:?}");
    let ran = site.run(&format!("pdbg run --unattended -e 'break square' -n 2 {}", site.build("steps.c", "mpich")));
    assert!(ran.status == 0 && ran.stdout.contains("sum 1"), "{ran:?}");
    assert_eq!(site.run(&format!("pdbg run --unattended -n 2 {} status", site.build("faults.c", "mpich"))).status, 4);
}

#[test]
fn an_unattended_run_needs_no_gdb_until_a_rank_fails() {
    let site = Site::any();
    let program = site.build_with("offspring.c", "mpich", "-g -O0 -pthread");
    let ran = site.run(&format!("pdbg run --unattended --hang-after 3 --gdb /no/gdb -n 2 {program}"));
    assert!(ran.status == 0 && ran.stdout.contains("statuses 20480, signals 20"), "{ran:?}");
    for (how, words) in [("mpi_abort", "error code 5"), ("abort", "SIGABRT"), ("main_gone", "SIGSEGV")] {
        for gdb in ["gdb", "/no/gdb"] {
            let ran = site.run(&format!("pdbg run --unattended --gdb {gdb} -n 2 {program} {how}"));
            assert_eq!(ran.status, 3, "{ran:?}");
            assert_has(&ran.stdout, &["Crash. Rank 1", words, &format!("offspring.c:{}", line("offspring.c", how))]);
        }
    }
    let ran = site.run(&format!("pdbg run --unattended --gdb /no/gdb -n 2 {} segv", site.build("faults.c", "mpich")));
    ran.fails(3, &["gets no gdb", "/no/gdb"]);
    assert_has(&ran.stdout, &["Crash. Rank 1", &format!("faults.c:{}", line("faults.c", "segv"))]);
    let ran = site
        .run(&format!("pdbg run --unattended --hang-after 0.5 --gdb /no/gdb -n 3 {}", site.build("hang.c", "mpich")));
    assert!(ran.status == 3 && ran.stdout.contains("Deadlock. Rank 2"), "{ran:?}");
    let mut pdbg = Session::start(
        &site,
        &format!("run --unattended --hang-after 0.5 -n 2 {} poll", site.build("faults.c", "mpich")),
    );
    // On a crowded machine, a slow start is told first.
    while !explanation(&pdbg.reply()).contains("MPI_Iprobe") {}
    pdbg.signal("TERM");
    pdbg.finish();
}

#[test]
fn an_error_is_caught_that_ends_a_long_call_of_another_thread() {
    let site = Site::any();
    for mpi in ["mpich", "openmpi"] {
        let program = site.build_with("offspring.c", mpi, "-g -O0 -pthread");
        let ran = site.run(&format!("pdbg run --unattended --hang-after 15 -n 2 {program} in_call"));
        let place = format!("offspring.c:{}", line("offspring.c", "in_call"));
        assert_has(&ran.stdout, &["Crash. Rank 1", "MPI_ERR_TRUNCATE", &place]);
    }
}

#[test]
fn a_rank_that_ends_early_is_blamed_and_not_those_that_the_launcher_kills() {
    let site = Site::any();
    let checked = site.build_with("bounds.f90", "openmpi", "-g -O0 -fcheck=bounds");
    for (program, words) in [
        (
            format!("{} exit", site.build("faults.c", "mpich")),
            format!("code 2 in main (faults.c:{})", line("faults.c", "exit")),
        ),
        (format!("{} return", site.build("faults.c", "openmpi")), "in main without MPI_Finalize".to_owned()),
        (checked, format!("Fortran runtime error in bounds (bounds.f90:{})", line("bounds.f90", "past"))),
    ] {
        let ran = site.run(&format!("rm -f early.pdbg; pdbg run --unattended --json --save early.pdbg -n 2 {program}"));
        let reply = ran.json().into_iter().find(|reply| reply["command"] == "why").unwrap();
        assert_eq!((ran.status, &reply["verdict"], &reply["suspects"]), (3, &json!("crash"), &json!("1")), "{ran:?}");
        assert_has(explanation(&reply), &[&words]);
        assert_has(&site.sh("pdbg open early.pdbg --batch -e why"), &[&words]);
    }
}

#[test]
fn an_unattended_rank_that_grows_and_is_killed_has_its_last_place() {
    let site = Site::any();
    let source = "#include <mpi.h>\n#include <signal.h>\n#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n\
        int main() { MPI_Init(0, 0);\n\
        for (int i = 0; i < 30; i++) memset(malloc(8 << 20), 1, 8 << 20), usleep(100000), MPI_Barrier(MPI_COMM_WORLD);\n\
        raise(SIGKILL); }\n";
    std::fs::write(site.path("killed.c"), source).unwrap();
    let ran = site.run(&format!("pdbg run --unattended mpirun.mpich -n 1 {}", site.build("killed.c", "mpich")));
    assert_has(&ran.stdout, &["Rank 0 got SIGKILL, last seen in", "killed.c:7"]);
}

#[test]
fn an_unattended_straggler_is_reported_once_and_again_when_the_time_is_up() {
    let site = Site::any();
    let program = site.build("hang.c", "mpich");
    let mut pdbg = Session::start(&site, &format!("run --unattended -n 3 {program} never"));
    assert_eq!(verdict(&pdbg.reply()), "straggler recorded 0");
    pdbg.signal("TERM");
    assert_eq!(verdict(&pdbg.reply()), "straggler recorded 0");
    assert_eq!(pdbg.finish(), 1);
    let ran = site.run(&format!("pdbg run --unattended --json --timeout 2 -n 3 {program} never"));
    assert!(ran.status == 3 && ran.json().pop().unwrap()["verdict"].is_string(), "{ran:?}");
    assert_has(&ran.stdout, &["--timeout is up"]);
}

#[test]
fn a_call_that_is_built_on_others_keeps_its_own_name() {
    let site = Site::any();
    site.copy_in(crate::hangs::FOLDER);
    let program = site.build("ordered_write_with_slow_rank.c", "mpich");
    let mut pdbg = Session::start(&site, &format!("run -n 2 {program}"));
    pdbg.ok("continue &");
    eventually(|| {
        let why = pdbg.ok("why");
        (why["waits"][0]["mpi_call"] == "MPI_File_write_ordered").then_some(()).ok_or(why.to_string())
    });
}
