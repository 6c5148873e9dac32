//! Conditions that the rank tests by itself: they stop where gdb would, and leave the results as they were.

use crate::support::*;

const COUNT: u64 = 20_000_000;

fn start<'a>(site: &'a Site, flags: &str) -> (Session<'a>, String) {
    let program = site.build_with("hot.c", "mpich", flags);
    let result = site.sh(&format!("{program} {COUNT}"));
    (Session::start(site, &format!("run -n 1 {program} {COUNT}")), result)
}

#[test]
fn each_kind_of_comparison_stops_at_its_first_true_pass() {
    let site = Site::any();
    let (mut pdbg, result) = start(&site, "-g -O0 -fopenmp");
    let visit = line("hot.c", "visit");
    for (condition, first) in [
        ("wide >= -3.5", 1),
        ("wide == 0", 8),
        ("sample->single > 1.2", 12),
        ("sample->single > 1.30000008", 14),
        ("sample->values[i % 4] != sample->values[i % 4]", 15),
        ("sample->values[i % 4] == 0 && i % 2", 17),
        ("sample->values[i % 4] > 2 || i < 0", 18),
        ("sample->small > 200", 201),
        ("sample->small - 1 < 0 && !(i < 250)", 256),
        ("i - 600 < 0u || i / 100 == 5", 257),
        ("sample->small == 999", 700),
        ("i == 15000000", 15_000_000),
        ("wide > 9e6", 18_000_009),
    ] {
        pdbg.ok(&format!("break {visit} if {condition}"));
        pdbg.moves("continue", "stopped");
        assert_eq!(values(&pdbg.ok("print i")), [format!("0={first}")], "{condition}");
        pdbg.ok("delete");
    }
    pdbg.event_with("warning", "condition cannot be evaluated");
    pdbg.ok(&format!("break {visit} if i == -5 || i == 18000010 || i == 18000011"));
    for _ in 0..2 {
        pdbg.moves("continue", "stopped");
    }
    assert_eq!(pdbg.ok("breakpoints")["breakpoints"][0]["tested"], 2);
    pdbg.ok("continue");
    pdbg.event_with("output", &result);
}

#[test]
fn threads_and_interruptions_lose_no_hit_in_optimised_code() {
    let site = Site::any();
    for flags in ["-g -O0 -fopenmp", "-g -O2 -fopenmp"] {
        let (mut pdbg, result) = start(&site, flags);
        pdbg.moves("advance visit", "stopped");
        pdbg.ok("break visit if i == 19999999");
        for _ in 0..10 {
            pdbg.ok("continue &");
            let stop = pdbg.ok("interrupt");
            assert!(stop["groups"][0]["line"].is_number(), "{stop}");
            if pdbg.ok("breakpoints")["breakpoints"][0]["hits"] == 1 {
                break;
            }
        }
        if pdbg.ok("breakpoints")["breakpoints"][0]["hits"] == 0 {
            pdbg.moves("continue", "stopped");
        }
        assert_eq!(values(&pdbg.ok("print i")), ["0=19999999"]);
        pdbg.ok("delete");
        if flags.contains("-O0") {
            pdbg.ok(&format!("break {} if i % 2000000 == 5", line("hot.c", "team")));
            (0..10).for_each(|_| drop(pdbg.moves("continue", "stopped")));
            assert_eq!(pdbg.ok("breakpoints")["breakpoints"][0]["hits"], 10);
        }
        pdbg.ok("continue");
        pdbg.event_with("output", &result);
    }
}

#[test]
fn a_launched_job_that_is_let_go_meets_no_trap() {
    let site = Site::any();
    let (mut pdbg, result) = start(&site, "-g -O0 -fopenmp");
    pdbg.ok("break visit if i == 19999999 || i % 1000 == 999");
    pdbg.ok("ignore 1 1000000");
    pdbg.ok("continue &");
    pdbg.ok("detach");
    pdbg.event_with("output", &result);
}

#[test]
fn a_condition_is_tested_where_a_long_call_returns() {
    let site = Site::any();
    let mut pdbg = Session::start(&site, &format!("run -n 2 {}", site.build("long_barrier.c", "mpich")));
    let after = line("long_barrier.c", "after");
    pdbg.moves(&format!("advance {}", line("long_barrier.c", "sleep")), "stopped");
    pdbg.ok(&format!("break {after} if rank >= 0"));
    assert_eq!(pdbg.moves("continue", "stopped"), [format!("0-1 stopped main:{after}")]);
}
