//! An attached job survives SIGKILL of any of pdbg's processes, and of all of them at once.

use crate::support::*;

/// What an out-of-memory killer or an impatient user does.
#[derive(Clone, Copy, Debug)]
enum Victim {
    Gdbs,
    Agents,
    Srun,
    Step,
}

impl Victim {
    fn way(self) -> &'static str {
        if matches!(self, Self::Gdbs | Self::Agents) { "ssh" } else { "srun" }
    }

    fn kill(self, site: &Site) {
        let on_nodes = |pattern: &str| {
            for node in ["node1", "node2"] {
                site.admin(&["on", node, "pkill", "-KILL", "-u", "hpc", "-f", pattern]);
            }
        };
        match self {
            Self::Gdbs => on_nodes("interpreter=mi2"),
            Self::Agents => on_nodes("agent [0-9]"),
            Self::Srun => drop(site.admin(&["on", "login", "pkill", "-KILL", "-o", "-u", "hpc", "-x", "srun"])),
            Self::Step => drop(site.sh("scancel -s KILL $(squeue -h -s -o '%i %j' | sed -n 's/ pdbg$//p')")),
        }
    }
}

/// The ring's ranks have a handler for SIGTRAP.
fn have_handlers(site: &Site) -> bool {
    let masks = site.admin(&[
        "on",
        "node1",
        "sh",
        "-c",
        "for pid in $(pgrep ^ring); do grep -s SigCgt /proc/$pid/status; done; true",
    ]);
    masks.lines().any(|line| u64::from_str_radix(&line[8..], 16).unwrap() & 1 << (libc::SIGTRAP - 1) != 0)
}

fn survives(victim: Victim) {
    let site = Site::cluster();
    let ring = Ring::start(&site, "");
    for commands in [&["continue &"][..], &["next", "watch round"], &["watch round", "ignore 3 1000000", "continue &"]]
    {
        let mut pdbg = ring.attach(victim.way(), false);
        pdbg.ok("ignore 2 1000000");
        commands.iter().for_each(|command| drop(pdbg.ok(command)));
        victim.kill(&site);
        pdbg.event("warning");
        pdbg.finish();
        site.await_no_litter();
    }
    // The next session takes away what those have left.
    ring.attach(victim.way(), true).finish();
    site.await_no_litter();
    assert!(!have_handlers(&site));
    ring.ends_unharmed();
}

#[test]
fn breakpoints_and_watchpoints_do_no_harm_when_the_gdbs_are_killed() {
    survives(Victim::Gdbs);
}

#[test]
fn breakpoints_and_watchpoints_do_no_harm_when_the_agents_are_killed() {
    survives(Victim::Agents);
}

#[test]
fn breakpoints_and_watchpoints_do_no_harm_when_srun_is_killed() {
    survives(Victim::Srun);
}

#[test]
fn breakpoints_and_watchpoints_do_no_harm_when_the_step_is_cancelled() {
    survives(Victim::Step);
}

#[test]
fn a_job_meets_the_breakpoints_of_a_killed_step_and_finishes() {
    let site = Site::cluster();
    let ring = Ring::start(&site, "");
    let pdbg = ring.attach("srun", true);
    assert!(have_handlers(&site));
    Victim::Step.kill(&site);
    pdbg.finish();
    ring.ends_unharmed();
}

/// Rank 0 waits for the others, which are stopped, and meets the breakpoints only when its gdb is gone.
fn survives_breakpoints_at(site: &Site, options: &str, pointers: &[&str]) {
    let ring = Ring::start(site, "");
    for victim in [Victim::Step, Victim::Gdbs] {
        let mut pdbg = ring.attach(&format!("{} {options}", victim.way()), false);
        pdbg.ok("delete");
        pointers.iter().for_each(|pointer| drop(pdbg.ok(&format!("on 0 break *{pointer}"))));
        pdbg.ok("on 0 continue &");
        victim.kill(site);
        pdbg.event("warning");
        pdbg.finish();
        site.await_no_litter();
    }
    ring.ends_unharmed();
}

#[test]
fn breakpoints_in_code_that_no_file_holds_do_no_harm_when_gdb_is_killed() {
    survives_breakpoints_at(&Site::cluster(), "", &["made_code", "writable_code", "kernels_code"]);
}

#[test]
fn breakpoints_that_gdb_has_not_logged_do_no_harm_when_it_is_killed() {
    let site = Site::cluster();
    site.sh(r#"printf '#!/bin/sh\nexec env -u PDBG_BREAKPOINT_LOG %s "$@"\n' "$(command -v gdb)" >unlogged; chmod +x unlogged"#);
    survives_breakpoints_at(&site, "--gdb $PWD/unlogged", &["MPI_Allreduce"]);
}

#[test]
fn a_rank_whose_gdb_was_killed_at_a_watchpoint_can_be_stopped_by_the_next() {
    let site = Site::cluster();
    let ring = Ring::start(&site, "");
    for victim in [Victim::Gdbs, Victim::Step] {
        let mut pdbg = ring.attach(victim.way(), false);
        for command in ["delete", "watch round", "continue"] {
            pdbg.ok(command);
        }
        victim.kill(&site);
        pdbg.event("warning");
        pdbg.finish();
        site.await_no_litter();
        let mut pdbg = Session::start(&site, &format!("attach {}", ring.id));
        pdbg.ok("continue &");
        assert_eq!(values(&pdbg.ok("print alarms > 0")), ["0-3=1"]);
        pdbg.finish();
    }
    ring.ends_unharmed();
}

#[test]
fn a_rank_that_blocks_every_signal_survives_its_gdb_after_a_step() {
    let site = Site::cluster();
    let source = "#include <signal.h>\n#include <stdio.h>\n#include <unistd.h>\n\
        int main() { sigset_t all; sigfillset(&all); sigprocmask(SIG_BLOCK, &all, 0); puts(\"started\"); fflush(stdout);\n\
        while (access(\"stop\", F_OK)) for (volatile int i = 0; i < 1000000; i++) continue;\n\
        puts(\"unharmed\"); }\n";
    std::fs::write(site.path("masked.c"), source).unwrap();
    let id = site.job("-w node[1-2] -n2", &format!("srun --mpi=none {}", site.build("masked.c", "mpich")), 2);
    let mut pdbg = Session::start(&site, &format!("attach {id} --via ssh"));
    pdbg.ok("gdb stepi");
    pdbg.ok("wait");
    Victim::Gdbs.kill(&site);
    pdbg.event("warning");
    pdbg.finish();
    site.sh("touch stop");
    site.await_empty_queue();
    assert_eq!(site.job_output(&id), "started\nstarted\nunharmed\nunharmed\n");
}

#[test]
fn a_gdb_that_stays_in_one_command_lets_go_of_its_rank_when_the_agent_is_killed() {
    let site = Site::cluster();
    let ring = Ring::start(&site, "");
    let mut pdbg = ring.attach("ssh", false);
    pdbg.send("on 3 gdb python import os; os.mkdir(os.path.expanduser('~/e2e/busy')); sum(range(10**15))");
    site.sh("until [ -d busy ]; do sleep 0.05; done");
    Victim::Agents.kill(&site);
    pdbg.finish();
    ring.ends_unharmed();
}

#[test]
fn a_call_that_why_was_watching_returns_unharmed_after_pdbg_is_killed() {
    let site = Site::cluster();
    let program = site.build("hang.c", "openmpi");
    for (victim, command) in
        [(Victim::Agents, "why"), (Victim::Srun, "why"), (Victim::Step, "why"), (Victim::Step, "attach -e why")]
    {
        let id = site.job("-w node[1-2] -N2 -n4", &format!("srun {program} go-$SLURM_JOB_ID"), 4);
        let pdbg = Session::spawn(&site, "", &format!("{command} {id} --via {} --hang-after 100", victim.way()));
        let watching =
            "until ls -l /proc/$(pgrep -nu hpc -f 'agent [0-9]')/fd | grep -q perf_event; do sleep 0.05; done";
        site.admin(&["on", "node2", "timeout", "60", "sh", "-c", watching]);
        victim.kill(&site);
        site.sh(&format!("touch go-{id}"));
        site.await_output(&id, "finished 42", 4);
        site.run("kill $(cat pid)");
        pdbg.finish();
        site.await_empty_queue();
    }
}

#[test]
fn a_rank_that_tests_a_condition_itself_survives_and_loses_its_jump() {
    let site = Site::cluster();
    let ring = Ring::start(&site, "");
    for victim in [Victim::Gdbs, Victim::Step] {
        let mut pdbg = ring.attach(victim.way(), false);
        pdbg.ok("delete");
        pdbg.ok("break mix if value % 64 == 7");
        pdbg.ok("ignore 3 1000000");
        pdbg.ok("continue &");
        victim.kill(&site);
        pdbg.event("warning");
        pdbg.finish();
        site.await_no_litter();
    }
    let mut pdbg = ring.attach("ssh", false);
    let code = values(&pdbg.ok("x/8i mix")).concat();
    assert!(code.contains("push") && !code.contains("jmp"), "{code}");
    pdbg.finish();
    ring.ends_unharmed();
}
