//! `pdbg stacks`, and the agent's own unwinder held against gdb.

use serde_json::Value;

use crate::support::*;

/// Each stack as `RANKS: FUNCTION:LINE < FUNCTION:LINE ...`.
fn stacks(reply: &Value) -> Vec<String> {
    let frame = |frame: &Value| {
        format!(
            "{}{}",
            frame["function"].as_str().unwrap(),
            frame["line"].as_u64().map(|line| format!(":{line}")).unwrap_or_default()
        )
    };
    let stack = |group: &Value| {
        let frames: Vec<String> = group["frames"].as_array().unwrap().iter().map(frame).collect();
        format!("{}: {}", group["ranks"].as_str().unwrap(), frames.join(" < "))
    };
    reply["groups"].as_array().unwrap_or_else(|| panic!("{reply}")).iter().map(stack).collect()
}

/// Waits until `pdbg stacks ARGUMENTS` gives `expected`: ranks take a moment to reach their hang.
#[track_caller]
fn await_stacks(site: &Site, arguments: &str, expected: &[String]) -> Value {
    eventually(|| {
        let ran = site.run(&format!("pdbg stacks --json {arguments}"));
        ran.json().pop().filter(|reply| reply["ok"] == true && stacks(reply) == expected).ok_or(format!("{ran:?}"))
    })
}

fn hang_stacks(others: &str) -> [String; 2] {
    let at = |mark| line("hang.c", mark);
    [
        format!("{others}: MPI_Barrier < main:{}", at("barrier")),
        format!("2: MPI_Recv < receive:{} < main:{}", at("recv"), at("call")),
    ]
}

fn gdbs(site: &Site) -> usize {
    ["node1", "node2"]
        .iter()
        .map(|node| site.admin(&["on", node, "sh", "-c", "pgrep -u hpc -x gdb; true"]).lines().count())
        .sum()
}

#[test]
fn stacks_need_no_gdb_lead_with_the_odd_rank_and_leave_the_job_running() {
    let site = Site::cluster();
    let id = site.job("-N2 -n6", &format!("srun {}", site.build("hang.c", "openmpi")), 6);
    for via in ["auto", "ssh", "srun"] {
        let reply = await_stacks(&site, &format!("{id} --via {via} --gdb /no/gdb"), &hang_stacks("0-1,3-5"));
        assert!(reply["command"] == "where" && reply["longest_pause_ms"].as_f64().unwrap() > 0.0, "{reply}");
    }
    let text = site.sh(&format!("pdbg stacks {id}"));
    assert!(text.lines().next().unwrap().ends_with("[2]"), "{text}");
    assert_has(&text, &["[0-1,3-5] 5 ranks", "no rank was paused for more than"]);
    assert_has(&site.sh(&format!("pdbg stacks --all {id}")), &["libmpi.so", "epoll_wait"]);
    site.await_no_litter();
}

#[test]
fn a_rank_gets_its_gdb_when_a_command_needs_it_and_stays_in_its_group() {
    let site = Site::cluster();
    let id = site.job("-w node[1-2] -N2 -n4", &format!("srun {}", site.build("hang.c", "openmpi")), 4);
    let mut pdbg = crate::attach::attach_to_hang(&site, &id, "0-1,3");
    let before = groups(&pdbg.ok("status"));
    for command in ["where all", "on 2 up", "list", "ps", "interrupt"] {
        pdbg.ok(command);
    }
    assert_eq!((values(&pdbg.ok("on 1-2 print value")), gdbs(&site)), (vec!["1-2=42".to_owned()], 0));
    assert_eq!(values(&pdbg.ok("on 1-2 print/x value")), ["1-2=0x2a"], "rank 2 keeps its chosen frame");
    assert_eq!((gdbs(&site), groups(&pdbg.ok("status"))), (2, before));
    pdbg.finish();
}

/// The lines of `source` in gdb's own backtraces of all threads, each as `FUNCTION:LINE`.
fn gdbs_frames(backtraces: &str, source: &str) -> Vec<(String, u64)> {
    let frame = |text: &str| {
        let (head, line) = text.rsplit_once(&format!("{source}:"))?;
        let head =
            head.split_once(" in ").filter(|(address, _)| address.contains("0x")).map_or(&head[4..], |(_, rest)| rest);
        Some((head.split(" (").next()?.to_owned(), line.parse().ok()?))
    };
    backtraces.lines().filter(|text| text.starts_with('#')).filter_map(frame).collect()
}

#[test]
fn the_unwinder_agrees_with_gdb_frame_for_frame() {
    let site = Site::cluster();
    for (source, ranks) in [("nest.c", 3), ("nest.cpp", 1), ("nest.f90", 1)] {
        for (mpi, flags) in MPIS.into_iter().flat_map(|mpi| [(mpi, "-g -O0"), (mpi, "-g -O2")]) {
            let id = site.job(
                &format!("-N1 -n{ranks}"),
                &format!("mpirun.{mpi} {}", site.build_with(source, mpi, flags)),
                ranks,
            );
            let (mut pdbg, ours) = eventually(|| {
                let mut pdbg = Session::start(&site, &format!("attach {id}"));
                let ours = pdbg.ok("where");
                let has_hung = stacks(&ours)
                    .iter()
                    .all(|stack| ["MPI_Barrier <", "MPI_Recv <", "on_signal"].iter().any(|top| stack.contains(top)));
                if has_hung {
                    Ok((pdbg, ours))
                } else {
                    Err(format!("{source} {mpi} {flags}: {ours} {}", pdbg.finish()))
                }
            });
            assert_eq!(gdbs(&site), 0, "{source} {mpi} {flags} fell back to gdb");
            for group in ours["groups"].as_array().unwrap() {
                let mut theirs = gdbs_frames(
                    &values(&pdbg.ok(&format!("on {} gdb bt", group["ranks"].as_str().unwrap())))[0],
                    source,
                );
                // gfortran's own `main` is none of the user's code.
                theirs.retain(|(function, _)| source != "nest.f90" || function != "main");
                let frames: Vec<&Value> =
                    group["frames"].as_array().unwrap().iter().filter(|frame| frame["file"] == source).collect();
                let context = format!("{source} {mpi} {flags}: {group} against {theirs:?}");
                assert!(!frames.is_empty() && frames.len() == theirs.len(), "{context}");
                for (ours, (function, line)) in frames.iter().zip(&theirs) {
                    assert!(ours["line"] == *line && ours["function"] == **function, "{context}");
                }
            }
            assert_eq!(pdbg.ok("where"), ours, "the same frames come through gdb");
            pdbg.finish();
            site.admin(&["reset"]);
        }
    }
}

#[test]
fn separate_debug_files_and_files_replaced_since_the_start_are_read() {
    let site = Site::cluster();
    site.sh(
        "mkdir -p split && mpicc.openmpi -g -gz -o split/app hang.c && objcopy --only-keep-debug split/app split/app.debug &&
         strip split/app && objcopy --add-gnu-debuglink=split/app.debug split/app &&
         mpicc.openmpi -g -o split/old hang.c && cp -L /usr/lib/x86_64-linux-gnu/libmpi.so.40 split",
    );
    let separate = site.job("-n3", "srun split/app", 3);
    await_stacks(&site, &format!("{separate} --gdb /no/gdb"), &hang_stacks("0-1"));
    site.admin(&["reset"]);
    let replaced = site.job("-n3", "LD_LIBRARY_PATH=split srun split/old", 3);
    site.sh("rm split/old && mpicc.openmpi -g -o split/old steps.c");
    await_stacks(&site, &format!("{replaced} --gdb /no/gdb"), &hang_stacks("0-1"));
    assert_has(&site.sh(&format!("pdbg attach --batch -e 'on 2 print from' {replaced}")), &["[2] 0"]);
    // A deleted library has lost its names, but not the way out of it.
    site.sh("rm split/libmpi.so.40");
    let nameless = hang_stacks("0-1").map(|stack| stack.replace("MPI_Barrier", "MPI").replace("MPI_Recv", "MPI"));
    await_stacks(&site, &format!("{replaced} --gdb /no/gdb"), &nameless);
}

#[test]
fn a_rank_without_unwind_tables_falls_back_to_gdb() {
    let site = Site::cluster();
    let program = site.build_with("hang.c", "openmpi", "-g -O0 -fno-asynchronous-unwind-tables");
    let id = site.job("-N2 -n3", &format!("srun {program}"), 3);
    await_stacks(&site, &id, &hang_stacks("0-1"));
    site.sh(&format!("pdbg stacks {id} --save by-gdb.pdbg"));
    assert_has(&site.sh("pdbg open by-gdb.pdbg --batch -e 'where all'"), &["libmpi", "epoll_wait"]);
    site.run(&format!("pdbg stacks --gdb /no/gdb {id}")).fails(1, &["cannot run /no/gdb"]);
    site.await_no_litter();
}

#[test]
fn gdbs_that_only_unwind_keep_to_the_memory_limit_too() {
    let site = Site::cluster();
    let program = site.build_with("hang.c", "openmpi", "-g -O0 -fno-asynchronous-unwind-tables");
    let id = site.job("-N1 -n3 --mem=70", &format!("srun {program}"), 3);
    assert_has(&site.run(&format!("pdbg stacks {id}")).stderr, &["its stack is cut", "limit of 70 MB"]);
    await_stacks(&site, &format!("{id} --no-memory-check"), &hang_stacks("0-1"));
}

#[test]
fn a_place_names_the_library_function_that_the_user_has_called() {
    let site = Site::cluster();
    site.sh("mpicc.openmpi -DLIBRARY -shared -fPIC -o libsolve.so library_user.c");
    let program = site.build_with("library_user.c", "openmpi", "-g -L. -lsolve -Wl,-rpath,.");
    let id = site.job("-N1 -n3", &format!("srun {program}"), 3);
    let place = format!("library_user.c:{}", line("library_user.c", "solve"));
    eventually(|| {
        Some(site.sh(&format!("pdbg stacks {id}")))
            .filter(|text| text.contains("SolveSystem → MPI_Allreduce"))
            .ok_or(id.clone())
    });
    assert_has(
        &site.run(&format!("pdbg why {id}")).stdout,
        &["in SolveSystem, which is collective, and there in MPI_Allreduce", &place, "inside sleep"],
    );
    let mut pdbg = Session::start(&site, &format!("attach {id}"));
    for _with_gdb in [false, true] {
        let status = pdbg.ok("status");
        let calls = [0, 1]
            .map(|group| (status["groups"][group]["call"].as_str(), status["groups"][group]["mpi_call"].as_str()));
        assert_eq!(calls, [(Some("SolveSystem"), Some("MPI_Allreduce")), (Some("sleep"), None)]);
        pdbg.ok("print rank");
    }
    let why = pdbg.ok("why");
    assert_eq!(why["waits"][0]["call"], "SolveSystem", "{why}");
}

#[test]
fn a_fortran_call_without_a_line_of_its_own_is_shown_broken_at_and_stepped() {
    let site = Site::any();
    for mpi in MPIS {
        let at = |mark| line("lineless.f90", mark);
        let mut pdbg = Session::start(&site, &format!("run -n 2 {}", site.build("lineless.f90", mpi)));
        pdbg.ok(&format!("break {}", at("first")));
        assert_eq!(pdbg.moves("continue", "stopped"), [format!("0-1 stopped exchange:{}", at("first"))]);
        for line in [at("second"), at("second") + 1] {
            assert_eq!(pdbg.moves("next", "stopped"), [format!("0-1 stopped exchange:{line}")]);
        }
        let hung = [
            format!("0 waiting MPI_Barrier exchange:{}", at("barrier")),
            format!("1 waiting MPI_Finalize lineless:{} diverged", at("finalize")),
        ];
        assert_eq!(pdbg.moves("continue", "deadlock"), hung);
    }
}
