//! `pdbg attach` and `pdbg ps`: finding the job, and leaving it as it was.

use crate::support::*;

fn at(mark: &str) -> usize {
    line("hang.c", mark)
}

/// Attaches once the ranks have reached their hang.
#[track_caller]
pub fn attach_to_hang<'a>(site: &'a Site, arguments: &str, others: &str) -> Session<'a> {
    let hung = [
        format!("{others} stopped MPI_Barrier main:{}", at("barrier")),
        format!("2 stopped MPI_Recv receive:{} diverged", at("recv")),
    ];
    eventually(|| {
        let mut pdbg = Session::start(site, &format!("attach {arguments}"));
        let found = groups(&pdbg.ok("status"));
        if found == hung { Ok(pdbg) } else { Err(format!("{found:?}, then status {}", pdbg.finish())) }
    })
}

fn ranks_of(ran: &Ran) -> Vec<String> {
    let rows = ran.json().pop().unwrap_or_else(|| panic!("{ran:?}"));
    let describe = |row: &serde_json::Value| {
        format!("{} {} {}", row["rank"], row["host"].as_str().unwrap(), row["program"].as_str().unwrap())
    };
    rows["processes"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn next_from_deep_inside_mpi_arrives_on_the_next_line_and_quit_lets_the_job_finish() {
    let site = Site::cluster();
    for (mpi, launcher) in [("openmpi", "srun"), ("mpich", "mpirun.mpich")] {
        let go = format!("go-{mpi}");
        let id = site.job("-N2 -n4", &format!("{launcher} {} {go}", site.build("hang.c", mpi)), 4);
        let mut pdbg = eventually(|| {
            let mut pdbg = Session::start(&site, &format!("attach {id}"));
            let found = groups(&pdbg.ok("on 2 status"));
            if found[0].contains("MPI_Recv") { Ok(pdbg) } else { Err(format!("{found:?} {}", pdbg.finish())) }
        });
        assert_eq!(pdbg.ok("on 2 where")["groups"][0]["frames"][0].to_string(), r#"{"function":"MPI_Recv"}"#);
        site.sh(&format!("touch {go}"));
        pdbg.moves(&format!("on 0 advance {}", at("barrier")), "stopped");
        assert_eq!(pdbg.moves("on 2 next", "stopped"), [format!("2 stopped receive:{}", at("received"))]);
        assert_eq!(values(&pdbg.ok("on 2 print value")), ["2=42"]);
        pdbg.ok(&format!("break hang.c:{}", at("after")));
        pdbg.ok("quit");
        assert_eq!(pdbg.finish(), 0);
        site.await_output(&id, "finished 42", 4);
        site.await_no_litter();
        site.sh(&format!("scancel {id}"));
    }
}

#[test]
fn launchers_proxies_and_wrappers_are_never_ranks() {
    let site = Site::cluster();
    site.sh(r#"printf '#!/bin/bash\n"$@"\ntrue\n' >wrap && chmod +x wrap"#);
    for (mpi, launcher) in [
        ("openmpi", "srun -n1 mpirun.openmpi --oversubscribe -n 8"),
        ("mpich", "mpirun.mpich -n 8 ./wrap"),
        ("openmpi", "srun ./wrap"),
    ] {
        let program = site.build("hang.c", mpi);
        let id = site.job("-N2 --ntasks-per-node=4", &format!("{launcher} {program}"), 8);
        let per_node = if launcher.starts_with("srun -n1") { 5 } else { 4 };
        let expected: Vec<String> =
            (0..8).map(|rank| format!("{rank} node{} {}", 1 + rank / per_node, &program[2..])).collect();
        for via in ["ssh", "srun"] {
            assert_eq!(ranks_of(&site.run(&format!("pdbg ps --json --via {via} {id}"))), expected, "{launcher}");
        }
        site.sh(&format!("scancel {id}"));
        site.await_empty_queue();
    }
}

#[test]
fn jobs_and_steps_on_the_same_nodes_are_never_mixed() {
    let site = Site::cluster();
    let (open, mpich) = (site.build("hang.c", "openmpi"), site.build("hang.c", "mpich"));
    let script = format!(
        "srun --overlap -n3 {open} never-a & until grep -q started job-$SLURM_JOB_ID.out; do sleep 0.1; done; srun --overlap -n4 {open} never-b"
    );
    let two_steps = site.job("-N2 -n4 -w node[1-2]", &script, 7);
    let other = site.job("-N2 -n5 -w node[1-2]", &format!("mpirun.mpich {mpich} never-c"), 5);
    let count = |arguments: &str| ranks_of(&site.run(&format!("pdbg ps --json {arguments}"))).len();
    assert_eq!(count(&other), 5);
    assert_eq!(count(&format!("{two_steps}.0")), 3);
    assert_eq!(count(&format!("{two_steps} --name never-b")), 4);
    assert_eq!(count("--hosts 'node[1-3]' --name never-c"), 5);
    assert_eq!(count(&format!("{other} --ranks 1-2")), 2);
    site.run(&format!("pdbg attach --batch {two_steps}"))
        .fails(1, &["several parallel programs", &format!("{two_steps}.1"), "never-a"]);
    site.run(&format!("pdbg ps {other} --name nothing")).fails(1, &["'nothing'", "never-c"]);
    site.run("pdbg attach --batch").fails(1, &["name one of your Slurm jobs", &two_steps, &other]);

    let mut screen = Terminal::open(&site, 80, 24, "pdbg attach");
    let picker = screen.shows(&["Attach to which?", "node[1-2]"]);
    let other_is_second = picker.find(&format!(" {other} ")) > picker.find(&format!(" {two_steps} "));
    screen.press(if other_is_second { "j\r" } else { "\r" }).shows(&[&format!("job {other}"), "MPI_Barrier"]);
    screen.press("q");
    assert_eq!(screen.finish(), 0);
    site.await_no_litter();
}

#[test]
fn array_tasks_and_heterogeneous_components_are_found_by_their_ids() {
    let site = Site::cluster();
    let program = site.build("hang.c", "openmpi");
    let array = site.sh(&format!(
        "sbatch --parsable -a 3-4 -n 4 -o array-%a.out --wrap 'srun -n $SLURM_ARRAY_TASK_ID {program} never'"
    ));
    let mixed = site.sh(&format!(
        "sbatch --parsable -o /dev/null -n1 -w node3 : -n3 -w node4 --wrap 'srun --het-group=1 {program} never'"
    ));
    for (id, ranks) in [(format!("{array}_3"), 3), (format!("{array}_4"), 4), (format!("{mixed}+1"), 3)] {
        eventually(|| {
            let ran = site.run(&format!("pdbg ps --json --via srun {id}"));
            (ran.status == 0 && ranks_of(&ran).len() == ranks).then_some(()).ok_or(format!("{id}: {ran:?}"))
        });
    }
    site.run(&format!("pdbg ps {array}")).fails(1, &["is an array", &format!("{array}_3")]);
}

#[test]
fn with_no_argument_the_allocation_or_this_machine_is_meant() {
    let site = Site::cluster();
    let program = site.build("hang.c", "openmpi");
    let script = |launcher: &str| {
        format!(
            "rm -f hang.out; {launcher} {program} never >hang.out 2>&1 & until [ \"$(grep -o started hang.out | wc -l)\" = 3 ]; do sleep 0.1; done; pdbg ps --json; kill $!; wait"
        )
    };
    assert_eq!(
        ranks_of(&site.run(&format!("salloc -N3 bash -c '{}'", script("srun"))))[2],
        format!("2 node3 {}", &program[2..])
    );
    site.await_empty_queue();
    assert_eq!(
        ranks_of(&site.run(&script("mpirun.openmpi --oversubscribe -n 3")))[2],
        format!("2 login.cluster.test {}", &program[2..])
    );
}

#[test]
fn ranks_that_have_exited_are_named() {
    let site = Site::cluster();
    let id = site.job("-N2 -n4", "srun --wait=0 sh -c \"echo started; [ \\$SLURM_PROCID = 1 ] || sleep 200\"", 4);
    let ran = eventually(|| {
        Some(site.run(&format!("pdbg ps {id}")))
            .filter(|ran| ran.stdout.matches("sleep").count() == 3)
            .ok_or(String::new())
    });
    ran.fails(0, &["rank 1 not found", "exited"]);
}

#[test]
fn a_job_that_cannot_be_debugged_is_named_as_what_it_is() {
    let site = Site::cluster();
    site.run("pdbg attach --batch 987654").fails(1, &["no job 987654", "squeue"]);
    let held = site.sh("sbatch --parsable --hold -o /dev/null --wrap true");
    site.run(&format!("pdbg attach --batch {held}")).fails(1, &["pending"]);
    site.sh(&format!("scontrol release {held}"));
    site.await_empty_queue();
    site.run(&format!("pdbg attach --batch {held}")).fails(1, &["has finished"]);
    let idle = site.job("", "echo started; sleep 200", 1);
    site.run(&format!("pdbg attach --batch {idle}")).fails(1, &["no ranks of yours run"]);
    let roots = site.admin(&["on", "login", "sbatch", "--parsable", "--hold", "-o", "/dev/null", "--wrap", "true"]);
    let ran = site.run(&format!("pdbg attach --batch {roots}"));
    site.admin(&["on", "login", "scancel", &roots]);
    ran.fails(1, &["belongs to another user, root"]);
}

#[test]
fn kill_ends_every_rank_of_an_attached_job() {
    let site = Site::cluster();
    let id = site.job("-N2 -n4", &format!("srun --wait=0 {} never", site.build("hang.c", "openmpi")), 4);
    site.sh(&format!("pdbg attach {id} --ranks 0 --batch -e 'kill --yes'"));
    site.await_empty_queue();
    site.await_no_litter();
}
