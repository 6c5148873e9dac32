//! `pdbg run`: every form of launch, and launches that fail.

use crate::support::*;

/// Launch, break, step and read a value, whatever started the ranks.
#[track_caller]
pub fn debug_steps(pdbg: &mut Session, last: u32) {
    let at = |mark| line("steps.c", mark);
    assert_eq!(groups(&pdbg.ok("status")), [format!("0-{last} stopped main:{}", at("start"))]);
    pdbg.ok(&format!("break steps.c:{}", at("print")));
    assert_eq!(pdbg.moves("continue", "stopped"), [format!("0-{last} stopped main:{}", at("print"))]);
    assert_eq!(values(&pdbg.ok("print size")), [format!("0-{last}={}", last + 1)]);
    assert_eq!(values(&pdbg.ok("on 0,3 print rank")), ["0=0", "3=3"]);
    assert_eq!(pdbg.moves("next", "stopped"), [format!("0-{last} stopped main:{}", at("branch"))]);
    let output = pdbg.event_with("output", "rank 3 of");
    assert_eq!((output["rank"].as_u64(), output["stream"].as_str()), (Some(3), Some("stdout")));
}

#[test]
fn one_machine_with_more_ranks_than_cores_runs_to_the_end() {
    let site = Site::any();
    for mpi in MPIS {
        let mut pdbg = Session::start(&site, &format!("run -n 5 {}", site.build("steps.c", mpi)));
        assert_eq!(pdbg.event("ready")["via"], "local");
        debug_steps(&mut pdbg, 4);
        let end = pdbg.ok("continue");
        assert_eq!((groups(&end), &end["groups"][0]["code"]), (vec!["0-4 exited".to_owned()], &0.into()));
        assert_eq!(pdbg.event_with("output", "sum 130")["stream"], "stderr");
        assert_eq!(pdbg.event("exit")["launcher_status"], 0);
        assert_eq!(pdbg.finish(), 0);
    }
}

#[test]
fn the_users_own_launch_lines_work_across_nodes() {
    let site = Site::cluster();
    let (open, mpich) = (site.build("steps.c", "openmpi"), site.build("steps.c", "mpich"));
    for (prefix, line) in [
        ("salloc -N2 -n4", format!("/usr/bin/mpirun.openmpi -n 4 --map-by node {open}")),
        ("salloc -N2 -n4", format!("mpiexec.mpich -l -n 1 {mpich} : -n 3 -- {mpich}")),
        ("salloc -N2 -n4", format!("srun -n1 mpirun.openmpi --oversubscribe --tag-output -n 4 {open}")),
        ("", format!("srun -N2 -n4 --label --mpi=pmi2 {mpich}")),
        ("", format!("salloc -N2 -n4 srun {open}")),
        ("", format!("mpirun.openmpi --host node1:2,node2:2 {open}")),
    ] {
        let mut pdbg = Session::start_behind(&site, prefix, &format!("run {line}"));
        let domain = if line.contains("--host") { ".cluster.test" } else { "" };
        assert_eq!(pdbg.event("ready")["hosts"], format!("node[1-2]{domain}"), "{line}");
        debug_steps(&mut pdbg, 3);
        assert_eq!(pdbg.finish(), 0);
        site.await_empty_queue();
        site.await_no_litter();
    }
}

#[test]
fn cpp_steps_over_the_standard_library_and_fortran_starts_in_its_main_program() {
    let site = Site::cluster();
    for mpi in MPIS {
        let at = |mark| line("steps.cpp", mark);
        let mut pdbg = Session::start_behind(&site, "salloc -N2 -n2", &format!("run {}", site.build("steps.cpp", mpi)));
        pdbg.moves(&format!("advance {}", at("call")), "stopped");
        assert_eq!(pdbg.moves("step", "stopped"), [format!("0-1 stopped mesh::Grid<int>::total:{}", at("total"))]);
        assert_eq!(pdbg.moves("step", "stopped"), [format!("0-1 stopped mesh::Grid<int>::total:{}", at("reduce"))]);
        assert_eq!(values(&pdbg.ok("print sum")), ["0=2", "1=3"]);
        pdbg.finish();

        let at = |mark| line("steps.f90", mark);
        let mut pdbg = Session::start_behind(&site, "salloc -N2 -n2", &format!("run {}", site.build("steps.f90", mpi)));
        // On the `program` line or on its first statement, as the compiler's flags have it.
        let start = pdbg.ok("status")["groups"][0].clone();
        assert!(start["function"] == "steps" && start["line"].as_u64().unwrap() as usize <= at("start"), "{start}");
        pdbg.moves(&format!("advance {}", at("call")), "stopped");
        assert_eq!(values(&pdbg.ok("print t(3:4)")), ["0=(3, 0)", "1=(3, 1)"]);
        assert_eq!(
            pdbg.moves("on 0 next", "blocked")[0],
            format!("0 waiting MPI_Barrier work::mpi_meet:{}", at("barrier"))
        );
        assert_eq!(pdbg.moves("on 1 next", "stopped"), [format!("0-1 stopped steps:{}", at("print"))]);
        assert_eq!(pdbg.ok("where")["groups"][0]["frames"].as_array().unwrap().len(), 1);
        pdbg.finish();
    }
}

#[test]
fn wrapper_scripts_and_odd_paths_lead_to_the_program() {
    let site = Site::cluster();
    let program = site.build("steps.c", "openmpi");
    site.sh(&format!(
        r#"mkdir -p "d'é j" && cp {program} "d'é j/app" && printf '#!/bin/sh\nx=$(dirname "$0"); exec "$@"\n' >execs &&
        printf '#!/bin/bash\nhostname >/dev/null\n"$@"\necho wrapper ends\n' >forks && chmod +x execs forks"#
    ));
    for wrapper in ["./execs", "./forks", "env A=1 ./forks ./execs"] {
        let mut pdbg = Session::start_behind(
            &site,
            "salloc -N2 -n4",
            &format!(r#"run srun {wrapper} "d'é j/app" 'a "b" $c ü' -n"#),
        );
        assert_eq!(values(&pdbg.ok("print *argv[1]@11")), [r#"0-3="a \"b\" $c ü""#]);
        debug_steps(&mut pdbg, 3);
        assert_eq!(pdbg.moves("continue", "stopped"), ["0-3 exited"]);
        assert_eq!(pdbg.event("exit")["launcher_status"], 0);
        pdbg.finish();
    }
}

#[test]
fn only_rank_0_reads_the_input_file() {
    let site = Site::cluster();
    site.sh("echo hello >input.txt");
    for launcher in ["srun -N2 -n2", "mpirun.openmpi -n 2", "mpirun.mpich -n 1"] {
        let output = site.sh(&format!("pdbg run --batch -e continue --stdin input.txt {launcher} cat"));
        assert_eq!(
            output.lines().filter(|line| line.ends_with("hello")).collect::<Vec<_>>(),
            ["[0] hello"],
            "{launcher}"
        );
    }
}

#[test]
fn output_that_the_launcher_sends_to_files_stays_clean() {
    let site = Site::cluster();
    site.sh(&format!("pdbg run --batch -e continue srun -N2 -n2 -o out.%t {}", site.build("steps.c", "openmpi")));
    assert_eq!(site.sh("cat out.1"), "rank 1 of 2");
}

#[test]
fn ranks_outside_the_chosen_set_run_free() {
    let site = Site::any();
    let mut pdbg = Session::start(&site, &format!("run --ranks 1,3 -n 4 {}", site.build("steps.c", "mpich")));
    let call = line("steps.c", "call");
    assert_eq!(pdbg.moves(&format!("advance {call}"), "stopped"), [format!("1,3 stopped main:{call}")]);
    pdbg.event_with("output", "rank 2 of 4");
    assert_has(&pdbg.error("on 0 print rank"), &["no rank 0"]);
    pdbg.finish();
}

#[test]
fn breakpoints_in_mpi_and_in_a_plug_in_that_is_not_loaded_yet_are_hit() {
    let site = Site::any();
    site.sh("mkdir -p plugs && cc -g -shared -fPIC -o plugs/plug.so plug.c");
    let mut pdbg = Session::start(
        &site,
        &format!("run mpirun.mpich -n 2 -wdir plugs $PWD/{}", site.build("plug_host.c", "mpich")),
    );
    assert_eq!(pdbg.ok("break plugged_in")["pending"], true);
    pdbg.ok("break MPI_Barrier");
    assert_eq!(
        pdbg.moves("continue", "stopped"),
        [format!("0-1 stopped MPI_Barrier main:{}", line("plug_host.c", "barrier"))]
    );
    assert_eq!(pdbg.moves("continue", "stopped"), [format!("0-1 stopped plugged_in:{}", line("plug.c", "inside"))]);
    assert_eq!(pdbg.ok("breakpoints")["breakpoints"][0]["pending"], false);
    pdbg.finish();
}

#[test]
fn the_plug_ins_that_mpi_init_loads_are_known_within_it_and_after_it() {
    let site = Site::any();
    let program = site.build("plug_host.c", "openmpi");
    let mut pdbg = Session::start(&site, &format!("run -n 2 {program}"));
    let barrier = line("plug_host.c", "barrier");
    pdbg.moves(&format!("advance {barrier}"), "stopped");
    assert_eq!(pdbg.ok("break mca_pml_ob1_irecv")["pending"], false);
    pdbg.finish();

    let source = "__attribute__((constructor)) void begin(void) {\n  *(volatile int *)0 = 1;\n}\n";
    std::fs::write(site.path("faulty.c"), source).unwrap();
    site.sh("mkdir -p mca && cc -g -shared -fPIC -o mca/mca_pml_ob1.so faulty.c");
    let mut pdbg = Session::start_behind(
        &site,
        "env OMPI_MCA_mca_base_component_path=$PWD/mca:$(ompi_info --path pkglibdir --parsable | cut -d: -f3)",
        &format!("run -n 1 {program}"),
    );
    pdbg.moves("continue", "crash");
    assert_has(&pdbg.ok("where all").to_string(), &["begin", "faulty.c", "MPI_Init"]);
    pdbg.finish();
}

#[test]
fn a_failed_launch_shows_the_launchers_words_and_the_ranks_that_never_started() {
    let site = Site::cluster();
    let program = site.build("steps.c", "openmpi");
    site.run(&format!("pdbg run --batch srun -p nowhere -n2 {program}"))
        .fails(1, &["invalid partition", "No rank started"]);
    site.admin(&["on", "node1", "sh", "-c", "cp /bin/true /tmp/only-here"]);
    site.run("pdbg run --batch srun -N2 -n2 -D /tmp ./only-here")
        .fails(1, &["rank 1 ended before", "cannot run ./only-here on node2"]);
    site.sh(r#"printf '#!/bin/sh\n[ $SLURM_PROCID = 1 ] && echo stuck on a mount >&2 && sleep 200\nexit 0\n' >stall && chmod +x stall"#);
    let stalled = site.run(&format!("pdbg run --batch --timeout 3 srun -N2 -n2 --task-prolog=$PWD/stall {program}"));
    stalled.fails(1, &["started no rank for", "rank 1 never started"]);
    site.await_empty_queue();
    site.await_no_litter();
}

#[test]
fn waiting_in_the_queue_is_shown_as_that() {
    let site = Site::cluster();
    let program = site.build("steps.c", "openmpi");
    let blocker = site.job("-N4 --exclusive", "echo started; sleep 200", 1);
    let ran = site.run(&format!(
        "pdbg run --batch -e status srun -n2 {program} 2>queue.log & until grep -q 'waiting in the Slurm queue' queue.log; do sleep 0.1; done
         scancel {blocker}; wait $!"
    ));
    assert_has(&ran.stdout, &["0-1  stopped"]);
}
