//! Programs that are right to do what they do, although few do it.

use serde_json::Value;

use crate::support::*;
use crate::why::{await_verdict, explanation, verdict};

fn assert_verdict(site: &Site, exec: &str, way: &str, expected: &str) -> Value {
    let program = site.build_with("unusual.cpp", "mpich", "-g -O0 -pthread");
    let id = site.job("-N1 -n2", &format!("srun --mpi=pmi2 {exec} {program} {way}"), 2);
    let reply = await_verdict(site, &id, expected);
    site.sh(&format!("scancel {id}"));
    site.await_empty_queue();
    reply
}

#[test]
fn a_call_that_an_error_handler_has_left_is_not_taken_for_a_later_one() {
    let site = Site::cluster();
    for (way, expected) in [("throw", "deadlock recorded 0-1"), ("jump", "deadlock source 0-1")] {
        assert_has(explanation(&assert_verdict(&site, "pdbg exec", way, expected)), &["tag 9"]);
    }
}

#[test]
fn waits_that_something_outside_can_end_are_told_apart() {
    let site = Site::cluster();
    assert_has(explanation(&assert_verdict(&site, "", "poll", "straggler source 0")), &["for input or output"]);
    assert_has(explanation(&assert_verdict(&site, "", "timed", "straggler source 0")), &["for a semaphore"]);
    assert_verdict(&site, "", "shared", "straggler source 0-1");
}

#[test]
fn a_rank_whose_main_thread_has_ended_is_found() {
    assert_verdict(&Site::cluster(), "", "main-exits", "deadlock source 0-1");
}

#[test]
fn ten_thousand_pending_receives_are_a_deadlock_and_all_counted() {
    let site = Site::any();
    let mut pdbg =
        Session::start(&site, &format!("run -n 2 {} many", site.build_with("unusual.cpp", "mpich", "-g -O0 -pthread")));
    assert_eq!(verdict(&pdbg.ok("continue")["why"]), "deadlock recorded 0-1");
    let queues = pdbg.ok("on 0 queues");
    let count = |operation: &Value| operation["count"].as_u64().unwrap_or(1);
    assert_eq!(queues["operations"].as_array().unwrap().iter().map(count).sum::<u64>(), 10_000);
}

#[test]
fn arguments_are_read_from_split_debug_information() {
    let site = Site::cluster();
    site.sh("mpicc.openmpi -g -gsplit-dwarf -c hang.c -o split.o && mpicc.openmpi -o split split.o");
    let id = site.job("-N1 -n3", "srun ./split", 3);
    assert_has(explanation(&await_verdict(&site, &id, "deadlock source 2")), &["from rank 0 with tag 7"]);
}

#[test]
fn a_program_that_is_overwritten_during_a_session_loses_no_node() {
    let site = Site::cluster();
    site.sh("mpicc.openmpi -g -o stripped hang.c && objcopy --only-keep-debug stripped stripped.debug &&
        objcopy -g --add-gnu-debuglink=stripped.debug stripped");
    let id = site.job("-N1 -n3", "srun ./stripped", 3);
    let mut pdbg = crate::attach::attach_to_hang(&site, &id, "0-1");
    site.sh(": >stripped.debug");
    assert_ne!(pdbg.ok("why")["verdict"], "progressing");
    assert!(groups(&pdbg.ok("status")).iter().all(|group| group.contains("stopped")));
    assert_eq!(pdbg.finish(), 0);
}

#[test]
fn exec_leaves_sigpipe_as_it_was() {
    let site = Site::any();
    for trap in ["trap '' PIPE", ":"] {
        let ignored = |exec| site.sh(&format!("{trap}; {exec} grep SigIgn /proc/self/status"));
        assert_eq!(ignored("pdbg exec"), ignored(""));
    }
}
