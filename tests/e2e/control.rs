//! Moving ranks together, and the reasons with which that is answered.

use crate::support::*;

fn at(mark: &str) -> usize {
    line("steps.c", mark)
}

fn steps<'a>(site: &'a Site, ranks: u32) -> Session<'a> {
    Session::start(site, &format!("run -n {ranks} {}", site.build("steps.c", "openmpi")))
}

#[test]
fn seven_wait_in_a_barrier_until_the_eighth_is_stepped() {
    let site = Site::cluster();
    for mpi in MPIS {
        let mut pdbg = Session::start_behind(&site, "salloc -N2 -n8", &format!("run {}", site.build("steps.c", mpi)));
        let barrier = at("barrier");
        pdbg.moves(&format!("advance {barrier}"), "stopped");
        let blocked = [format!("0-6 waiting MPI_Barrier main:{barrier}"), format!("7 stopped main:{barrier} diverged")];
        assert_eq!(pdbg.moves("on 0-6 next", "blocked"), blocked);
        // Looking at waiting ranks pauses them, which must not cost them their step.
        assert_eq!(values(&pdbg.ok("print size")), ["0-7=8"]);
        pdbg.ok("where all");
        assert_eq!(groups(&pdbg.ok("status")), blocked);
        assert_eq!(pdbg.moves("on 7 next", "stopped"), [format!("0-7 stopped main:{}", at("reduce"))]);
        pdbg.finish();
    }
}

#[test]
fn a_branch_diverges_and_rank_sets_follow_it() {
    let site = Site::any();
    let mut pdbg = steps(&site, 4);
    pdbg.moves(&format!("advance {}", at("branch")), "stopped");
    let split = [format!("0-1,3 stopped main:{}", at("barrier")), format!("2 stopped main:{} diverged", at("odd"))];
    assert_eq!(pdbg.moves("next", "stopped"), split);
    assert_eq!(values(&pdbg.ok("on diverged print mine")), ["2=4"]);
    assert_eq!(pdbg.ok("focus [all, !diverged, !0]")["ranks"], "1,3");
    assert_eq!(groups(&pdbg.ok("status")), [format!("1,3 stopped main:{}", at("barrier"))]);
    pdbg.ok("focus all");
    // Those already on the line stay, so nobody enters the barrier.
    assert_eq!(
        pdbg.moves(&format!("advance {}", at("barrier")), "stopped"),
        [format!("0-3 stopped main:{}", at("barrier"))]
    );
    pdbg.moves("on !2 next", "blocked");
    let joined = pdbg.ok("next");
    assert_eq!(
        (groups(&joined), &joined["skipped"]),
        (vec![format!("0-3 stopped main:{}", at("reduce"))], &"0-1,3".into())
    );
    pdbg.finish();
}

#[test]
fn frames_values_and_source() {
    let site = Site::any();
    let mut pdbg = steps(&site, 2);
    pdbg.moves(&format!("advance {}", at("call")), "stopped");
    assert_eq!(pdbg.moves("step", "stopped"), [format!("0-1 stopped square:{}", at("square"))]);
    let frames = serde_json::json!([
        {"function": "square", "file": "steps.c", "line": at("square")},
        {"function": "main", "file": "steps.c", "line": at("call")},
    ]);
    assert_eq!(pdbg.ok("bt")["groups"][0]["frames"], frames);
    assert_eq!(values(&pdbg.ok("info locals")["variables"][0]), ["0=0", "1=1"]);
    assert_eq!(pdbg.ok("on 1 up")["groups"][0]["function"], "main");
    assert_eq!(values(&pdbg.ok("p/x size + 14")), [r#"0=No symbol "size" in current context."#, "1=0x10"]);
    assert_has(&pdbg.error("on 1 up"), &["outermost"]);
    pdbg.ok("frame 0");
    assert_has(&pdbg.error("print square(2)"), &["never calls"]);
    let listing = pdbg.ok("list");
    let marked: Vec<_> = listing["lines"].as_array().unwrap().iter().filter(|line| line["ranks"] == "0-1").collect();
    assert_has(marked[0]["text"].as_str().unwrap(), &["x * x"]);
    assert_has(&pdbg.ok("list main").to_string(), &["MPI_Init"]);
    assert_eq!(values(&pdbg.ok("gdb whatis x")), ["0-1=type = int"]);
    assert_eq!(pdbg.moves("finish", "stopped"), [format!("0-1 stopped main:{}", at("call"))]);
    assert_eq!(pdbg.moves("next 2", "stopped"), [format!("0-1 stopped main:{}", at("branch"))]);
    pdbg.finish();
}

#[test]
fn breakpoints_are_numbered_conditional_temporary_and_switched() {
    let site = Site::any();
    let mut pdbg = steps(&site, 3);
    assert_eq!(pdbg.ok("tbreak square")["breakpoint"], 1);
    assert_has(&pdbg.error("break steps.c:9999"), &["9999"]);
    assert_has(&pdbg.error("break square if nothing == 1"), &["nothing"]);
    let second = pdbg.ok(&format!("on 0-1 break {} if i == 5", at("body")));
    assert_eq!((&second["breakpoint"], &second["ranks"]), (&2.into(), &"0-1".into()));
    pdbg.ok(&format!("break {}", at("reduce")));
    pdbg.ok("disable 3");
    pdbg.moves("continue", "stopped");
    assert_eq!(pdbg.event("stopped").to_string(), r#"{"event":"stopped","ranks":"0-2","breakpoint":1}"#);
    assert_eq!(pdbg.moves("continue", "blocked")[0], format!("0-1 stopped main:{}", at("body")));
    assert_eq!(values(&pdbg.ok("on stopped print i")), ["0-1=5"]);
    let list = pdbg.ok("breakpoints");
    let summary: Vec<_> = list["breakpoints"]
        .as_array()
        .unwrap()
        .iter()
        .map(|b| format!("{} {} {}", b["breakpoint"], b["hits"], b["enabled"]))
        .collect();
    assert_eq!(summary, ["2 2 true", "3 0 false"]);
    assert_has(&pdbg.error("delete 1"), &["no breakpoint 1"]);
    pdbg.ok("delete");
    assert_eq!(pdbg.moves("continue", "stopped"), ["0-2 exited"]);
    assert_has(&pdbg.error("next"), &["exited"]);
    pdbg.finish();
}

#[test]
fn every_kind_of_crash_is_caught_where_it_happens() {
    let site = Site::any();
    for mpi in MPIS {
        let program = site.build("faults.c", mpi);
        for (fault, call, cause) in [
            ("segv", "", "SIGSEGV"),
            ("abort", "", "SIGABRT"),
            ("mpi_abort", "MPI_Abort ", "MPI_Abort"),
            ("mpi_error", "MPI_Send ", "a fatal MPI error"),
        ] {
            let mut pdbg = Session::start(&site, &format!("run -n 2 {program} {fault}"));
            let found = pdbg.moves("continue", "crash");
            assert!(found[0].starts_with("0 stopped"), "{found:?}");
            assert_eq!(found[1], format!("1 crashed {call}main:{} {cause} diverged", line("faults.c", fault)));
            assert_eq!(values(&pdbg.ok("on crashed print rank")), ["1=1"]);
            pdbg.finish();
        }
        let mut pdbg = Session::start(&site, &format!("run -n 2 {program} handled"));
        assert_eq!(pdbg.moves("continue", "stopped"), ["0-1 exited"], "an error that the program handles is no crash");
        pdbg.finish();

        let mut pdbg = Session::start(&site, &format!("run -n 1 {program} init"));
        assert_eq!(
            pdbg.moves("continue", "crash"),
            [format!("0 crashed MPI_Init main:{} SIGSEGV", line("faults.c", "init"))]
        );
        assert_has(&pdbg.ok("where all").to_string(), &["getenv", "libmpi"]);
        pdbg.finish();
    }
}

#[test]
fn a_crash_that_has_taken_its_course_keeps_its_place() {
    let site = Site::any();
    let mut pdbg = Session::start(&site, &format!("run -n 2 {} abort", site.build("faults.c", "openmpi")));
    pdbg.moves("continue", "crash");
    pdbg.ok("continue");
    let why = pdbg.ok("why");
    assert!(why["suspects"] == "1" && why["line"] == line("faults.c", "abort"), "{why}");
}

#[test]
fn a_rank_that_dies_while_its_gdb_hangs_is_a_crash() {
    let site = Site::any();
    let mut pdbg = Session::start(&site, &format!("run -n 2 {} spin", site.build("faults.c", "mpich")));
    pdbg.moves(&format!("advance {}", line("faults.c", "init") + 1), "stopped");
    let pid = pdbg.ok("ps")["processes"][1]["pid"].clone();
    pdbg.ok("on 1 continue &");
    site.sh(&format!("kill -STOP $(sed -n 's/^TracerPid:.//p' /proc/{pid}/status) && kill -KILL {pid}"));
    let why = eventually(|| Some(pdbg.ok("why")).filter(|why| why["verdict"] != "progressing").ok_or(String::new()));
    assert!(why["verdict"] == "crash" && why.to_string().contains("SIGKILL"), "{why}");
}

#[test]
fn a_rank_that_is_killed_while_why_watches_it_is_a_crash() {
    let site = Site::any();
    let program = site.build("faults.c", "mpich");
    let mut pdbg = Session::start(&site, &format!("run -n 2 {program} spin"));
    pdbg.moves(&format!("advance {}", line("faults.c", "init") + 1), "stopped");
    let pids = pdbg.ok("ps")["processes"].clone();
    pdbg.ok("continue &");
    pdbg.send("why");
    site.sh(&format!("kill -KILL {} {}", pids[0]["pid"], pids[1]["pid"]));
    // On a busy machine the first answer may come before the kill.
    let first = pdbg.reply();
    assert_eq!(first["ok"], true, "{first}");
    assert_eq!(pdbg.ok("why")["verdict"], "crash");
}

#[test]
fn polling_in_vain_for_a_stopped_rank_is_blocked() {
    let site = Site::any();
    let mut pdbg = Session::start(&site, &format!("run -n 2 {} poll", site.build("faults.c", "mpich")));
    pdbg.ok(&format!("on 0 break {}", line("faults.c", "barrier")));
    assert!(pdbg.moves("continue", "blocked")[1].starts_with("1 running"));
    pdbg.finish();
}

#[test]
fn an_endless_loop_is_ended_by_the_timeout_or_ctrl_c() {
    let site = Site::any();
    let spin = line("faults.c", "spin");
    let program = site.build("faults.c", "openmpi");
    let mut pdbg = Session::start(&site, &format!("run --timeout 1 -n 2 {program} spin"));
    pdbg.ok(&format!("tbreak {}", line("faults.c", "ready")));
    pdbg.ok("continue &");
    pdbg.event("stopped");
    pdbg.moves("on 1 next", "stopped");
    assert_eq!(pdbg.moves("on 1 next", "timeout"), [format!("1 running main:{spin}")]);
    assert_eq!(pdbg.moves("on 1 interrupt", "interrupted"), [format!("1 stopped main:{spin}")]);
    pdbg.finish();

    let mut pdbg = Session::start(&site, &format!("run -n 2 {program} spin"));
    assert!(pdbg.ok("continue &")["reason"].is_null());
    eventually(|| {
        Some(groups(&pdbg.ok("status")))
            .filter(|found| found[0].starts_with("0 waiting MPI_Barrier"))
            .ok_or(String::new())
    });
    pdbg.send("wait");
    // A signal may overtake the command, and then only stops the ranks.
    pdbg.signal("INT");
    let reply = pdbg.reply();
    assert!(["interrupted", "stopped"].contains(&reply["reason"].as_str().unwrap()), "{reply}");
    assert_eq!(groups(&reply)[1], format!("1 stopped main:{spin} diverged"));
    pdbg.finish();
}

#[test]
fn detach_waits_for_a_launched_job_and_kill_ends_it() {
    let site = Site::any();
    let mut pdbg = steps(&site, 3);
    pdbg.ok("break square");
    pdbg.ok("detach");
    pdbg.event_with("output", "sum 105");
    assert_eq!(pdbg.event("exit")["launcher_status"], 0);
    assert_eq!(pdbg.finish(), 0);

    let mut pdbg = steps(&site, 3);
    assert_has(&pdbg.error("kill"), &["kill --yes"]);
    assert!(groups(&pdbg.ok("on 0 kill --yes"))[0].starts_with("0-2 exited"));
    assert_eq!(pdbg.finish(), 0);
}
