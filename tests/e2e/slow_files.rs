//! A file system that stalls is waited for, and only a launch that is really stuck is given up.
//!
//! `STALL=60` stalls for that many seconds. The default is just past the time in which a silent node is lost.

use crate::attach::attach_to_hang;
use crate::launch::debug_steps;
use crate::support::*;

/// Arms a stall on the compute nodes.
fn stall(site: &Site, operation: &str, file: &str) {
    site.admin(&["stall", &std::env::var("STALL").unwrap_or_else(|_| "12".to_owned()), operation, file]);
}

/// The tests' folder on the mount that can stall.
fn slow_folder(site: &Site) -> String {
    format!("{}/e2e", site.admin(&["slow-home"]))
}

#[track_caller]
fn assert_no_warning(pdbg: &Session) {
    assert_eq!(pdbg.events.iter().find(|event| event["event"] == "warning"), None);
}

#[test]
fn a_launch_waits_for_a_program_that_is_slow_to_open_and_says_so() {
    let site = Site::cluster();
    site.sh("mpicc.openmpi -g -O0 -o app steps.c");
    stall(&site, "open", "/app");
    let ran = site.run(&format!(
        "pdbg run --batch -e 'advance {}' -e 'print size' srun -N2 -n4 {}/app",
        line("steps.c", "print"),
        slow_folder(&site)
    ));
    ran.fails(0, &["waits for the file system"]);
    assert_has(&ran.stdout, &["[0-3] 4"]);
}

#[test]
fn a_library_that_is_slow_to_read_loses_no_gdb_and_no_launched_job() {
    let site = Site::cluster();
    let slow = slow_folder(&site);
    site.sh("cc -g -shared -fPIC -o plug.so plug.c");
    let mut pdbg = Session::start(
        &site,
        &format!("run srun -N2 -n2 -D {slow} {}", site.path(&site.build("plug_host.c", "openmpi")).display()),
    );
    pdbg.ok("break plugged_in");
    stall(&site, "read", "/plug.so");
    assert_eq!(pdbg.moves("continue", "stopped"), [format!("0-1 stopped plugged_in:{}", line("plug.c", "inside"))]);
    assert_eq!(pdbg.moves("continue", "stopped"), ["0-1 exited"]);
    assert_no_warning(&pdbg);
    pdbg.finish();
}

#[test]
fn an_agent_and_a_gdb_that_wait_for_a_file_are_not_lost() {
    let site = Site::cluster();
    site.sh("mpicc.openmpi -g -O0 -o app hang.c");
    let id = site.job("-N2 -n4", &format!("srun {}/app", slow_folder(&site)), 4);
    stall(&site, "open", "/app");
    let mut pdbg = attach_to_hang(&site, &id, "0-1,3");
    stall(&site, "open", "/app");
    assert_eq!(values(&pdbg.ok("on 2 print from")), ["2=0"]);
    assert_no_warning(&pdbg);
    assert_eq!(pdbg.finish(), 0);
}

#[test]
fn a_rank_that_cannot_be_stopped_is_named_and_not_left_frozen() {
    let site = Site::cluster();
    let id = site.job("-N1 -n2", &format!("srun {}", site.build("unstoppable.c", "openmpi")), 2);
    assert_has(&site.sh(&format!("pdbg stacks {id} 2>&1; true")), &["MPI_Barrier", "waits for the file system"]);
    // The agent has given up on the rank, and is still there when it wakes.
    let why = Session::spawn(&site, "", &format!("why {id} --hang-after 200"));
    site.admin(&[
        "on",
        "node1",
        "timeout",
        "60",
        "sh",
        "-c",
        "until pgrep -u hpc -f 'agent [0-9]'; do sleep 0.1; done; sleep 7",
    ]);
    site.sh("touch go");
    site.await_output(&id, "finished", 2);
    site.run("kill $(cat pid)");
    why.finish();
}

#[test]
fn an_attached_rank_that_cannot_be_stopped_stops_when_it_wakes() {
    let site = Site::cluster();
    let id = site.job("-N1 -n2", &format!("srun {}", site.build("unstoppable.c", "openmpi")), 2);
    let mut pdbg = Session::start(&site, &format!("attach {id}"));
    assert_eq!(pdbg.event_with("warning", "stops when that is over")["ranks"], "1");
    assert_eq!(values(&pdbg.ok("on 0 print rank")), ["0=0"]);
    site.sh("touch go");
    eventually(|| {
        Some(groups(&pdbg.ok("on 1 status"))).filter(|found| found[0].contains("stopped")).ok_or(String::new())
    });
    assert_eq!(values(&pdbg.ok("on 1 print rank")), ["1=1"]);
    assert_eq!(pdbg.finish(), 0);
    site.await_output(&id, "finished", 2);
}

#[test]
fn a_node_on_which_pdbg_is_slow_to_start_gets_a_copy() {
    let site = Site::cluster();
    let prefix = format!("salloc -N2 -n4 env PATH={}/bin:/usr/bin", slow_folder(&site));
    stall(&site, "open", "/pdbg");
    let mut pdbg = Session::start_behind(&site, &prefix, &format!("run {}", site.build("steps.c", "openmpi")));
    debug_steps(&mut pdbg, 3);
    assert_eq!(pdbg.finish(), 0);
}

#[test]
fn a_silent_node_does_not_keep_the_copy_from_the_others() {
    let site = Site::cluster();
    let id = site.job("-N3 -n3", "srun sh -c \"echo started; exec sleep 200\"", 3);
    site.sh("mkdir -p /tmp/unshared && cp bin/pdbg /tmp/unshared");
    site.admin(&["cut", "node3"]);
    let ran = site.run(&format!("/tmp/unshared/pdbg ps --via srun {id}"));
    ran.fails(0, &["cannot reach node3"]);
    assert_has(&ran.stdout, &["node1", "node2"]);
}

#[test]
fn a_launch_that_is_stuck_behind_its_shims_fails_and_says_where() {
    let site = Site::cluster();
    site.sh(r#"printf '#!/bin/sh\n[ $SLURM_PROCID = 1 ] && sleep 200\nexec "$@"\n' >stuck && chmod +x stuck"#);
    site.run(&format!("pdbg run --batch --timeout 4 srun -N2 -n2 ./stuck {}", site.build("steps.c", "openmpi")))
        .fails(1, &["rank 1 on node2 did not reach the main program", "--timeout"]);
    site.await_empty_queue();
    site.await_no_litter();
}
