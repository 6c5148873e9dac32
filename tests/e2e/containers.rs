//! Ranks in containers, and behind compiled and forking wrappers.

use crate::attach::attach_to_hang;
use crate::launch::debug_steps;
use crate::support::*;
use crate::why::{await_verdict, explanation};

const BOXES: [&str; 2] = ["./box.sh", "./ubox.sh"];

/// Builds `source` in the container, so that its paths are the container's, and leaves no copy outside it.
/// The nodes have other files at those paths.
fn build_image(site: &Site, source: &str, compiler: &str) {
    let flags = format!("-g -O0 {}", std::env::var("TEST_FLAGS").unwrap_or_default());
    site.sh(&format!("mkdir -p image && mv {source} image && ./box.sh {compiler}.openmpi {flags} -o app {source}"));
    let decoys = format!("mkdir -p /var/tmp/app && cp /bin/true /var/tmp/app/app && seq 99 >/var/tmp/app/{source}");
    site.sh(&format!("srun -N4 sh -c '{decoys}'"));
}

/// `wrapped` runs hang.c. It is attached to and explained, without the recorder and with it.
pub fn examine_hang(site: &Site, wrapped: &str) {
    for (exec, evidence) in [("", "source"), ("pdbg exec", "recorded")] {
        let id = site.job("-N2 -n4", &format!("srun -J app {exec} {wrapped}"), 4);
        assert_has(explanation(&await_verdict(site, &id, &format!("deadlock {evidence} 2"))), &["rank 0 with tag 7"]);
        let mut pdbg = attach_to_hang(site, &id, "0-1,3");
        assert_eq!(values(&pdbg.ok("on 1 print value")), ["1=42"]);
        assert_eq!(values(&pdbg.ok("on 2 print from")), ["2=0"]);
        assert_has(&pdbg.ok("on 2 list").to_string(), &["MPI_Recv(&value"]);
        assert_eq!(pdbg.finish(), 0);
        site.await_no_litter();
        assert_eq!(site.sh(&format!("pdbg ps --json {id} | grep -o '\"rank\"' | wc -l; scancel {id}")), "4");
    }
}

/// `wrapped` runs steps.c.
pub fn launch_to_the_end(site: &Site, wrapped: &str) {
    let mut pdbg = Session::start_behind(site, "salloc -N2 -n4", &format!("run srun {wrapped}"));
    debug_steps(&mut pdbg, 3);
    assert_has(&pdbg.ok("list").to_string(), &["@branch"]);
    pdbg.ok("queues");
    assert_eq!(pdbg.moves("continue", "stopped"), ["0-3 exited"], "{wrapped}");
    assert_eq!(pdbg.event("exit")["launcher_status"], 0);
    assert_eq!(pdbg.finish(), 0);
}

#[test]
fn a_hang_in_a_container_is_explained_and_attached_to() {
    let site = Site::cluster();
    build_image(&site, "hang.c", "mpicc");
    for container in BOXES {
        examine_hang(&site, &format!("{container} /var/tmp/app/app"));
    }
}

#[test]
fn a_program_in_a_container_is_launched() {
    let site = Site::cluster();
    build_image(&site, "steps.c", "mpicc");
    for container in BOXES {
        launch_to_the_end(&site, &format!("{container} /var/tmp/app/app"));
    }
}

#[test]
fn a_set_user_id_runtime_keeps_its_privileges() {
    let site = Site::cluster();
    build_image(&site, "steps.c", "mpicc");
    site.sh("cc -o plain privileged.c");
    let [plain, privileged] = ["plain", "privileged"].map(|name| site.path(name).display().to_string());
    site.admin(&["on", "login", "install", "-m", "4750", "-g", "hpc", &plain, &privileged]);
    launch_to_the_end(&site, "./privileged ./box.sh ./app");
    std::fs::remove_file(privileged).unwrap();
}

#[test]
fn a_plug_in_that_only_the_container_has_gets_its_breakpoint() {
    let site = Site::cluster();
    build_image(&site, "plug_host.c", "mpicc");
    site.sh("mv plug.c image && ./box.sh cc -g -shared -fPIC -o plug.so plug.c");
    let mut pdbg = Session::start(&site, "run srun -N2 -n2 ./box.sh ./app");
    pdbg.ok("break plugged_in");
    assert_eq!(pdbg.moves("continue", "stopped"), [format!("0-1 stopped plugged_in:{}", line("plug.c", "inside"))]);
    assert_eq!(values(&pdbg.ok("print x")), ["0-1=-1"]);
    pdbg.finish();
}

#[test]
fn cpp_containers_are_printed_in_a_container_too() {
    let site = Site::cluster();
    build_image(&site, "data.cpp", "mpicxx");
    let mut pdbg = Session::start(&site, "run srun -n1 ./box.sh ./app");
    pdbg.moves(&format!("advance {}", line("data.cpp", "ready")), "stopped");
    assert_has(&values(&pdbg.ok("print row"))[0], &["std::vector of length 3"]);
    pdbg.finish();
}

#[test]
fn compiled_and_forking_wrappers_lead_to_the_program() {
    let site = Site::cluster();
    let program = site.build("steps.c", "openmpi");
    site.sh("cc -o spawn spawn.c");
    for wrapper in ["numactl -l /usr/bin/time -p", "./spawn taskset -c 0"] {
        launch_to_the_end(&site, &format!("{wrapper} {program}"));
    }
    examine_hang(&site, &format!("./spawn /usr/bin/time {}", site.build("hang.c", "openmpi")));
}

#[test]
fn a_program_under_valgrind_is_launched_and_attached_to() {
    let site = Site::cluster();
    let valgrind = "valgrind -q --tool=none";
    let steps = format!("{valgrind} {}", site.build("steps.c", "openmpi"));
    if site.sh("env -u PYTHONHOME -u LD_LIBRARY_PATH gdb --configuration").contains("--without-expat") {
        let mut pdbg = Session::start_behind(&site, "salloc -N2 -n4", &format!("run srun {steps}"));
        debug_steps(&mut pdbg, 3);
        assert_has(&pdbg.event_with("warning", "without expat").to_string(), &["--gdb"]);
        pdbg.finish();
        let id = site.job("-N2 -n4", &format!("srun {valgrind} {}", site.build("hang.c", "openmpi")), 4);
        let mut pdbg = attach_to_hang(&site, &id, "0-1,3");
        assert_eq!(values(&pdbg.ok("on 1 print value")), ["1=42"]);
        pdbg.finish();
        return;
    }
    launch_to_the_end(&site, &steps);
    examine_hang(&site, &format!("{valgrind} {}", site.build("hang.c", "openmpi")));
}

#[test]
fn a_look_at_a_thread_under_valgrind_keeps_the_result_of_its_system_call() {
    let site = Site::any();
    if site.sh("env -u PYTHONHOME -u LD_LIBRARY_PATH gdb --configuration").contains("--without-expat") {
        return;
    }
    site.sh("rm -f late; mkfifo late");
    let program = site.build_with("late_read.c", "mpich", "-g -O0 -pthread");
    let mut pdbg = Session::start(&site, &format!("run --hang-after 60 -n 1 valgrind -q --tool=none {program}"));
    pdbg.moves(&format!("advance {}", line("late_read.c", "join")), "stopped");
    assert_has(
        &pdbg.ok("gdb thread apply all backtrace").to_string(),
        &[&format!("late_read.c:{}", line("late_read.c", "read"))],
    );
    site.sh("printf abc >late; sleep 1");
    assert_eq!(pdbg.moves("continue", "stopped"), ["0 exited"]);
    assert_has(&pdbg.event_with("output", "bytes").to_string(), &["read 3 bytes"]);
}

#[test]
fn fortran_in_containers_on_four_nodes_is_stepped_then_explained_and_left_running() {
    let site = Site::cluster();
    build_image(&site, "hang.f90", "mpif90");
    let at = |mark| line("hang.f90", mark);
    let mut pdbg = Session::start_behind(&site, "salloc -N4 -n4", "run srun ./box.sh ./app");
    pdbg.moves(&format!("advance {}", at("fill")), "stopped");
    assert_eq!(pdbg.moves("next", "stopped"), [format!("0-3 stopped hang:{}", at("filled"))]);
    assert_eq!(values(&pdbg.ok("print cells(2)")), ["0=0", "1=1", "2=2", "3=3"]);
    assert_eq!(pdbg.finish(), 0);
    site.await_empty_queue();

    let id = site.job("-N4 -n4", "srun ./box.sh ./app", 4);
    await_verdict(&site, &id, "deadlock source 2");
    let mut pdbg = Session::start(&site, &format!("attach {id}"));
    assert_eq!(values(&pdbg.ok("on 2 print cells")), ["2=(7, 2, 9)"]);
    assert_has(
        explanation(&pdbg.ok("why")),
        &[&format!("Rank 2 waits in MPI_Recv (hang.f90:{})", at("recv")), "tag 7"],
    );
    assert_eq!(pdbg.finish(), 0);
    site.await_no_litter();
    await_verdict(&site, &id, "deadlock source 2");
}
