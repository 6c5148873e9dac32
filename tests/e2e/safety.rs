//! Whatever fails, the job is not harmed, nothing is left behind, and the prompt answers.

use crate::support::*;

const WAYS: [&str; 2] = ["ssh", "srun"];

/// Signals the rank, or its gdb, by pid on its node.
fn signal_rank(site: &Site, pdbg: &mut Session, rank: usize, signal: &str, gdb: bool) {
    let row = pdbg.ok("ps")["processes"][rank].clone();
    let pid = if gdb {
        format!("$(awk '/TracerPid/ {{print $2}}' /proc/{}/status)", row["pid"])
    } else {
        row["pid"].to_string()
    };
    site.admin(&["on", row["host"].as_str().unwrap(), "sh", "-c", &format!("kill -{signal} {pid}")]);
}

#[test]
fn an_attached_job_outlives_the_front_end_however_that_dies() {
    let site = Site::cluster();
    let ring = Ring::start(&site, "");
    for via in WAYS {
        for (signal, running) in [("KILL", false), ("KILL", true), ("HUP", true), ("TERM", false)] {
            let pdbg = ring.attach(via, running);
            pdbg.signal(signal);
            pdbg.finish();
            site.await_no_litter();
        }
        // While it attaches, and while the gdbs start.
        for sign in ["pgrep -u hpc -f 'agent [0-9]'", "pgrep -u hpc -x gdb"] {
            let mut pdbg = Session::spawn(&site, "", &format!("attach {} --via {via} -e 'break mix'", ring.id));
            site.admin(&["on", "node1", "timeout", "60", "sh", "-c", &format!("until {sign} >/dev/null; do :; done")]);
            pdbg.send("continue");
            pdbg.signal("KILL");
            pdbg.finish();
            site.await_no_litter();
        }
    }
    ring.ends_unharmed();
}

#[test]
fn a_launched_job_ends_with_the_front_end_and_frees_its_allocation() {
    let site = Site::cluster();
    let program = site.build("ring.c", "openmpi");
    for (via, launcher, signal, moment) in [
        ("ssh", "salloc -N2 -n4 srun", "KILL", "stopped"),
        ("srun", "salloc -N2 -n4 srun", "KILL", "running"),
        ("ssh", "srun -N2 -n4", "HUP", "running"),
        ("srun", "srun -N2 -n4", "TERM", "stopped"),
        ("ssh", "srun -N2 -n4", "KILL", "starting"),
        ("srun", "salloc -N2 -n4 mpirun.openmpi", "KILL", "starting"),
        ("auto", "mpirun.openmpi -n 2", "KILL", "running"),
    ] {
        let mut pdbg = Session::spawn(&site, "", &format!("run --via {via} {launcher} {program} never"));
        match moment {
            "starting" => drop(site.admin(&[
                "on",
                "node1",
                "timeout",
                "60",
                "sh",
                "-c",
                "until pgrep -u hpc -f 'pdbg shim' >/dev/null; do :; done",
            ])),
            "stopped" => drop(pdbg.ok("advance mix")),
            _ => drop((pdbg.ok("continue &"), pdbg.event_with("output", "started"))),
        }
        pdbg.signal(signal);
        pdbg.finish();
        site.await_empty_queue();
        site.await_no_litter();
        for host in ["login", "node1", "node2"] {
            site.await_none_of(host, "ring|orted|mpirun");
        }
    }
}

#[test]
fn a_node_that_drops_off_is_named_and_lets_its_ranks_go_by_itself() {
    let site = Site::cluster();
    let cases = [("ssh", true), ("ssh", false), ("srun", true), ("srun", false)];
    let rings = cases.map(|_| Ring::start(&site, ""));
    let mut sessions: Vec<Session> =
        rings.iter().zip(cases).map(|(ring, (via, running))| ring.attach(via, running)).collect();
    site.admin(&["cut", "node2"]);
    for pdbg in &mut sessions {
        assert_eq!(pdbg.event_with("warning", "node2 stopped answering")["ranks"], "2-3");
        pdbg.ok("interrupt");
        assert_has(&pdbg.ok("on lost where").to_string(), &["ring.c"]);
        let reply = pdbg.ok("print 5");
        assert_eq!((values(&reply), &reply["skipped"]), (vec!["0-1=5".to_owned()], &"2-3".into()));
    }
    assert_eq!(sessions[0].ok("continue")["reason"], "lost");
    site.await_none_of("node2", "gdb|pdbg");
    for mut pdbg in sessions {
        // By now the session has been idle for longer than an agent waits.
        assert_has(&groups(&pdbg.ok("on 0 interrupt"))[0], &["0 stopped"]);
        assert_eq!(pdbg.finish(), 0);
    }
    site.admin(&["heal", "node2"]);
    rings.into_iter().for_each(Ring::ends_unharmed);
}

#[test]
fn the_end_of_the_allocation_is_said_in_those_words() {
    let site = Site::cluster();
    for (via, running, command, words) in [
        ("ssh", false, "scancel ID", "was cancelled"),
        ("srun", false, "scancel ID", "was cancelled"),
        ("ssh", true, "scancel ID", "was cancelled"),
        ("srun", true, "scontrol update JobId=ID EndTime=now", "ran out of time"),
    ] {
        let ring = Ring::start(&site, "-t 4");
        let mut pdbg = ring.attach(via, running);
        pdbg.event_with("warning", "runs out of time in");
        pdbg.ok("where");
        site.admin(&["on", "login", "sh", "-c", &command.replace("ID", &ring.id)]);
        pdbg.event_with("warning", &format!("job {} {words}", ring.id));
        assert_has(&pdbg.ok("where").to_string(), &["ring.c"]);
        assert_has(&pdbg.error("print rank"), &[words]);
        assert_eq!(pdbg.finish(), 0);
        site.await_empty_queue();
        site.await_no_litter();
    }
}

#[test]
fn a_gdb_that_dies_or_hangs_costs_only_its_rank() {
    let site = Site::cluster();
    let ring = Ring::start(&site, "");
    for (via, signal, words) in [("ssh", "KILL", "gdb ended"), ("srun", "STOP", "gdb stopped answering")] {
        let mut pdbg = ring.attach(via, false);
        pdbg.ok("interrupt");
        signal_rank(&site, &mut pdbg, 1, signal, true);
        let reply = pdbg.ok("print 5");
        assert_eq!((values(&reply), &reply["skipped"]), (vec!["0,2-3=5".to_owned()], &"1".into()));
        assert_has(&reply["skipped_groups"].to_string(), &[words]);
        assert_eq!(pdbg.finish(), 0);
        site.await_no_litter();
    }
    ring.ends_unharmed();
}

#[test]
fn a_rank_that_is_killed_or_traced_by_another_costs_only_itself() {
    let site = Site::cluster();
    let id = site.job("-N2 -n4", "srun --wait=0 sh -c \"echo started; exec sleep 200\"", 4);
    let other = Session::start(&site, &format!("attach {id} --ranks 3 -e status"));
    for (via, rank, with_gdb) in [("ssh", 0, false), ("srun", 1, true)] {
        let mut pdbg = Session::start(&site, &format!("attach {id} --via {via} --ranks {rank}-3"));
        assert_eq!(pdbg.event_with("warning", "already traced by")["ranks"], "3");
        if with_gdb {
            pdbg.ok("print 1");
        }
        signal_rank(&site, &mut pdbg, 0, "KILL", false);
        let killed =
            |found: &Vec<String>| found[0].starts_with(&format!("{rank} crashed")) && found[0].contains("SIGKILL");
        eventually(|| Some(groups(&pdbg.ok("status"))).filter(killed).ok_or(String::new()));
        assert_eq!(values(&pdbg.ok("on 2 print 5")), ["2=5"]);
        assert_eq!(pdbg.finish(), 0);
    }
    other.finish();
    site.await_no_litter();
}

#[test]
fn ctrl_z_is_refused_and_a_forced_suspension_ends_the_session_safely() {
    let site = Site::cluster();
    let ring = Ring::start(&site, "");
    let mut pdbg = ring.attach("ssh", false);
    pdbg.signal("TSTP");
    pdbg.event_with("warning", "does not suspend");
    pdbg.signal("STOP");
    for node in ["node1", "node2"] {
        site.await_none_of(node, "gdb|pdbg");
    }
    pdbg.signal("CONT");
    pdbg.event_with("warning", "heard nothing from pdbg");
    eventually(|| {
        Some(groups(&pdbg.ok("status")))
            .filter(|found| found.iter().all(|group| group.contains("lost")))
            .ok_or(String::new())
    });
    assert_eq!(pdbg.finish(), 0);
    ring.ends_unharmed();
}

#[test]
fn gdbs_that_would_pass_the_memory_limit_are_refused_with_the_figures() {
    let site = Site::cluster();
    let script = format!("srun {}", site.build("hang.c", "openmpi"));
    let id = site.job("-N2 --ntasks-per-node=2 --mem=130", &script, 4);
    for via in WAYS {
        let mut pdbg = Session::start(&site, &format!("attach {id} --via {via}"));
        assert_has(&pdbg.error("print 5"), &["2 gdbs", "limit of 130 MB", "focus", "--no-memory-check"]);
        assert_eq!(values(&pdbg.ok("on 0,2 print 5")), ["0,2=5"]);
        assert_eq!(pdbg.finish(), 0);
    }
    assert_has(&site.sh(&format!("pdbg attach {id} --no-memory-check --batch -e 'print 5'")), &["[0-3] 5"]);
    site.await_no_litter();
    assert_eq!(site.sh(&format!("squeue -h -j {id} -o %T")), "RUNNING");
    site.run(&format!("pdbg run --batch srun -N1 -n4 --mem=130 {}", site.build("steps.c", "openmpi")))
        .fails(1, &["4 gdbs", "limit of 130 MB", "--ranks"]);
}

#[test]
fn a_program_with_signals_and_children_behaves_the_same_while_it_is_stepped() {
    let site = Site::any();
    let mut pdbg = Session::start(&site, &format!("run -n 2 {} ring.c", site.build("ring.c", "mpich")));
    pdbg.moves(&format!("advance {}", line("ring.c", "sigwait")), "stopped");
    // The child calls mix too, and must not meet the breakpoint.
    pdbg.ok("break mix");
    assert!(pdbg.moves("next 4", "stopped")[0].starts_with("0-1 stopped other_work_fails"));
    pdbg.ok("delete");
    assert_eq!(pdbg.moves("continue", "stopped"), ["0-1 exited"]);
    pdbg.event_with("output", "checksum 2001");
    pdbg.finish();
}

#[test]
fn no_port_is_opened() {
    let site = Site::cluster();
    let ring = Ring::start(&site, "");
    let pdbg = ring.attach("ssh", false);
    for host in ["login", "node1"] {
        let listeners = site.admin(&["on", host, "ss", "-Hltuxp"]);
        assert!(
            listeners.contains("sshd") && !listeners.contains("\"pdbg") && !listeners.contains("\"gdb"),
            "{listeners}"
        );
    }
    pdbg.finish();
}
