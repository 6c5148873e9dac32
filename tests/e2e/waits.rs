//! Waits outside MPI and in unprepared jobs, in JSON, in a session and across nodes. `hangs.rs` has their many kinds.

use serde_json::{Value, json};

use crate::hangs::FOLDER;
use crate::support::*;
use crate::why::{await_verdict, explanation, verdict};

fn build(site: &Site, source: &str, mpi: &str) -> String {
    site.copy_in(FOLDER);
    site.build_with(source, mpi, "-g -O2 -pthread")
}

fn rows(reply: &Value, list: &str, keys: &str) -> Vec<String> {
    let word = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let row = |row: &Value| keys.split(' ').filter_map(|key| row.get(key)).map(word).collect::<Vec<_>>().join(" ");
    reply[list].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn a_cycle_of_mutexes_is_a_deadlock_for_continue_and_right_after_attach() {
    let site = Site::cluster();
    let program = build(&site, "mutex_order.c", "mpich");
    let mut pdbg = Session::start(&site, &format!("run --hang-after 0.4 -n 3 {program}"));
    let reply = pdbg.ok("continue");
    assert_eq!((&reply["reason"], verdict(&reply["why"])), (&json!("deadlock"), "deadlock recorded 2".to_owned()));
    // The deadlock may be found before the other ranks count as waiting.
    let waits = rows(&reply["why"], "waits", "ranks kind function line");
    assert_eq!(waits[waits.len() - 2..], ["2 lock main 28", "2 lock flush 15"]);
    assert_eq!(reply["why"]["waits"][waits.len() - 1]["holder"], "thread 1");
    pdbg.finish();

    let id = site.job("-N2 -n3", &format!("srun --mpi=pmi2 {program}"), 3);
    await_verdict(&site, &id, "deadlock source 2");
    let mut pdbg = Session::start(&site, &format!("attach {id}"));
    assert_eq!(verdict(&pdbg.ok("why")), "deadlock source 2");
    pdbg.ok("save locked.pdbg");
    pdbg.finish();
    let saved = site.run("pdbg open locked.pdbg --json --batch -e why").json().pop().unwrap();
    assert_eq!(rows(&saved, "waits", "kind"), ["mpi", "lock", "lock"]);
}

#[test]
fn a_file_lock_is_followed_to_its_rank_on_another_node() {
    let site = Site::cluster();
    let id = site.job("-N3 -n3", &format!("srun {}", build(&site, "flock_across_barrier.c", "openmpi")), 3);
    let reply = await_verdict(&site, &id, "deadlock source 0");
    assert_eq!(rows(&reply, "waits", "ranks kind holder waits_for"), ["0 mpi 1-2", "1-2 file-lock rank 0 0"]);
    assert_has(reply["waits"][1]["path"].as_str().unwrap(), &["/kept.lock"]);
}

#[test]
fn requests_on_a_split_communicator_are_read_from_the_library() {
    for (mpi, option, operations) in
        [("openmpi", "", &["2 recv 0 8 false", "0 send 2 7 false"][..]), ("mpich", "--mpi=pmi2", &["2 recv 0 8 false"])]
    {
        let site = Site::cluster();
        let id = site.job("-N2 -n4", &format!("srun {option} {}", build(&site, "split_halo_odd_receive.c", mpi)), 4);
        let reply = await_verdict(&site, &id, "deadlock library 2");
        assert_has(explanation(&reply), &["for a message from rank 0 with tag 8"]);
        assert_eq!(rows(&reply, "findings", "kind").len(), operations.len() - 1);
        let mut pdbg = Session::start(&site, &format!("attach {id}"));
        let mut queues = rows(&pdbg.ok("queues"), "operations", "rank kind peer tag matched");
        queues.retain(|row| !row.contains("collective"));
        assert_eq!(queues, operations);
        pdbg.finish();
    }
}

#[test]
fn counts_that_differ_are_a_finding() {
    let site = Site::any();
    let program = build(&site, "allreduce_count_mismatch.c", "openmpi");
    let reply =
        site.run(&format!("pdbg run --unattended --json --hang-after 0.4 -n 4 {program}")).json().pop().unwrap();
    assert_eq!(rows(&reply, "findings", "kind ranks function line"), ["count-mismatch 2 main 12"]);
    assert_eq!((verdict(&reply), &reply["line"]), ("deadlock recorded 2".to_owned(), &json!(12)));
}

#[test]
fn a_job_that_has_ended_is_not_progressing() {
    let site = Site::any();
    let mut pdbg = Session::start(&site, &format!("run -n 2 {}", site.build("steps.c", "mpich")));
    pdbg.ok("continue");
    assert_eq!(explanation(&pdbg.ok("why")), "Stalled. Ranks 0-1 have exited with code 0.\nThe job has ended.");
}

#[test]
fn ranks_that_read_a_file_which_never_comes_are_stalled() {
    let site = Site::cluster();
    site.sh("echo 1 >input.dat");
    site.admin(&["stall", "100", "read", "/input.dat"]);
    let script = format!(r#"srun sh -c "echo started; exec cat {}/e2e/input.dat""#, site.admin(&["slow-home"]));
    let id = site.job("-N2 -n2", &script, 2);
    let reply = await_verdict(&site, &id, "stalled stacks");
    assert_eq!(rows(&reply, "waits", "ranks kind"), ["0-1 io"]);
    assert_has(explanation(&reply), &["for the file system", "/input.dat"]);
}

#[test]
fn ranks_with_and_without_the_recorder_meet_in_one_collective() {
    let site = Site::cluster();
    let program = build(&site, "split_barrier_with_slow_rank.c", "openmpi");
    site.sh(&format!(r#"echo '[ $SLURM_PROCID = 0 ] && exec pdbg exec {program}; exec {program}' >some.sh"#));
    let id = site.job("-N2 -n4", "srun sh some.sh", 4);
    await_verdict(&site, &id, "straggler recorded 2");
}
