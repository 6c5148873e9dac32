//! `--check mpi`, `--check heap`, and the checkers of others.

use serde_json::Value;

use crate::python::CLEAN;
use crate::support::*;

const CROWDED: &str = "OMPI_MCA_rmaps_base_oversubscribe=1";

pub fn site() -> Site {
    let site = Site::cluster();
    site.sh("cp checks/* .");
    site
}

pub fn at(file: &str, mark: &str) -> usize {
    line(&format!("checks/{file}"), mark)
}

/// Each with its kind, line and ranks. A slow rank's may come in an event of its own.
fn findings(ran: &Ran) -> Vec<(String, Vec<u32>, String)> {
    let mut all: Vec<(String, Vec<u32>, String)> = Vec::new();
    for event in ran.json().iter().filter(|line| line["event"] == "finding") {
        let name = format!("{} at {}", event["kind"].as_str().unwrap(), event["line"]);
        let ranks = ranks(event["ranks"].as_str().unwrap());
        match all.iter_mut().find(|(known, ..)| *known == name) {
            Some((_, known, _)) => known.extend(ranks),
            None => all.push((name, ranks, event["text"].as_str().unwrap().to_owned())),
        }
    }
    all.iter_mut().for_each(|(_, ranks, _)| ranks.sort());
    all.sort();
    all
}

fn ranks(set: &str) -> Vec<u32> {
    let range = |piece: &str| {
        piece.split('-').next().unwrap().parse().unwrap()..=piece.rsplit('-').next().unwrap().parse().unwrap()
    };
    set.split(',').flat_map(range).collect()
}

/// The findings are those that the comments of the source give as `KIND RANKS: WORDS`, and no others.
fn finds_what_comments_say(source: &str, checks: &str) {
    let site = site();
    let comment = |(number, line): (usize, &str)| {
        let comment = ["/* ", "// ", "! "]
            .iter()
            .find_map(|start| line.split_once(start).filter(|(code, _)| !code.is_empty()))?
            .1;
        let (kind, rest) = comment.trim_end_matches(" */").split_once(' ')?;
        let (set, words) = rest.split_once(": ")?;
        Some((format!("{kind} at {number}"), ranks(set), words.to_owned()))
    };
    let mut expected: Vec<_> =
        (1..).zip(std::fs::read_to_string(site.path(source)).unwrap().lines()).filter_map(comment).collect();
    expected.sort();
    assert!(expected.len() > 5);
    for mpi in MPIS {
        let program = site.build_with(source, mpi, "-g -O0 -w");
        let ran =
            site.run(&format!("{CROWDED} pdbg run --json --unattended --check {checks} mpirun.{mpi} -n 4 {program}"));
        let found = findings(&ran);
        let heads = |all: &[(String, Vec<u32>, String)]| {
            all.iter().map(|(name, ranks, _)| format!("{name} {ranks:?}")).collect::<Vec<_>>()
        };
        assert_eq!(heads(&found), heads(&expected), "{mpi}: {ran:#?}");
        found.iter().zip(&expected).for_each(|(found, expected)| assert_has(&found.2, &[&expected.2]));
        assert_eq!((ran.status, ran.stdout.matches("done").count()), (3, 4), "{ran:#?}");
    }
}

#[test]
fn misuse_of_mpi_is_found_in_c() {
    finds_what_comments_say("misuse.c", "mpi");
}

#[test]
fn misuse_of_mpi_and_the_heap_is_found_in_fortran() {
    finds_what_comments_say("misuse.f90", "MPI,heap");
}

#[test]
fn misuse_of_the_heap_is_found_in_cpp() {
    finds_what_comments_say("heap.cpp", "heap");
}

#[test]
fn legal_oddities_run_clean_with_the_same_results() {
    let site = site();
    for (source, flags, more) in [
        ("legal.c", "-g -O0 -w -lm", ""),
        ("legal.c", "-g -O2 -w -lm", "callback"),
        ("legal.f90", "-g -O0 -w", ""),
        ("legal.f90", "-g -O2 -w", ""),
    ] {
        for mpi in MPIS {
            let program = site.build_with(source, mpi, flags);
            let run = |prefix: &str| site.run(&format!("{CROWDED} mpirun.{mpi} -n 4 {prefix} {program} fault {more}"));
            let (bare, checked) = (run(""), run("pdbg exec --check mpi,heap"));
            assert!(bare.stdout.starts_with("total "), "{bare:#?}");
            assert_eq!(
                (checked.status, &checked.stdout, &checked.stderr),
                (0, &bare.stdout, &bare.stderr),
                "{program}"
            );
        }
    }
    site.await_no_litter();
}

#[test]
fn mpi4py_runs_clean_and_its_findings_have_python_lines() {
    let site = site();
    let script = "from mpi4py import MPI\nimport numpy\nworld = MPI.COMM_WORLD\ncells = numpy.ones(9)\n\
        world.Allreduce(MPI.IN_PLACE, cells)\nall = world.gather(world.sendrecv([world.rank], 1 - world.rank))\n\
        print(world.allreduce(cells.sum()), world.bcast(all))\n\
        world.Bcast(cells.view('i8' if world.rank else 'f8'))\n";
    std::fs::write(site.path("app.py"), script).unwrap();
    let ran = site.run(&format!("{CLEAN} mpirun.openmpi -n 2 pdbg exec --check mpi,heap /usr/bin/python3 app.py"));
    assert_eq!(
        (ran.status, ran.stdout.matches("[[1], [0]]").count(), ran.stderr.lines().count()),
        (0, 2, 1),
        "{ran:#?}"
    );
    assert_has(&ran.stderr, &["pdbg: type-mismatch at app.py:8: rank 1 gives MPI_Bcast 9 of MPI_LONG"]);
}

#[test]
fn in_a_session_a_finding_stops_the_job_at_its_place() {
    let site = site();
    let mut pdbg = Session::start(
        &site,
        &format!("run --check heap srun -N2 -n4 {}", site.build_with("heap.cpp", "openmpi", "-g -O0 -w")),
    );
    pdbg.ok("advance overflow");
    pdbg.moves("on 1 continue", "finding");
    assert_eq!(pdbg.event("finding")["ranks"], "1");
    assert_eq!(values(&pdbg.ok("on 1 print i")), ["1=100"]);
    let why = pdbg.ok("why");
    assert_eq!(
        (&why["verdict"], &why["findings"][0]["kind"], &why["findings"][0]["line"]),
        (&"held".into(), &"heap-overflow".into(), &15.into())
    );
    pdbg.finish();

    let program = site.build_with("misuse.c", "openmpi", "-g -O0 -w");
    let ran = site.run(&format!("pdbg run --json --unattended --hang-after 1 --check mpi -n 4 {program} root"));
    // On a crowded machine, a slow start is told first.
    let why = ran.json().into_iter().rfind(|line| line["command"] == "why").unwrap();
    assert_eq!(
        (ran.status, &why["verdict"], &why["findings"][0]["kind"]),
        (3, &"deadlock".into(), &"root-mismatch".into())
    );
    assert_eq!(
        (&why["findings"][0]["ranks"], &why["findings"][0]["line"]),
        (&"2".into(), &at("misuse.c", "root").into())
    );
    site.run("pdbg run --check mpl -n 1 true").fails(2, &["mpi and heap"]);
    site.run("pdbg --check mpi run --no-record -n 1 true").fails(2, &["leave out --no-record"]);
}

#[test]
fn a_collective_too_many_is_found_and_the_job_still_ends() {
    let site = site();
    let source = "#include <mpi.h>\nint main() { int rank; MPI_Init(0, 0); MPI_Comm_rank(MPI_COMM_WORLD, &rank);\n\
        if (rank) MPI_Reduce(&rank, 0, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);\nMPI_Finalize(); }\n";
    std::fs::write(site.path("extra.c"), source).unwrap();
    site.run(&format!("timeout 60 mpirun.openmpi -n 2 pdbg exec --check mpi {}", site.build("extra.c", "openmpi")))
        .fails(0, &["collective-order at extra.c:3: rank 1 calls MPI_Reduce where rank 0 calls MPI_Finalize"]);
}

#[test]
fn a_program_that_runs_out_of_guards_is_told_so_and_runs_on() {
    let site = site();
    let source = "#include <mpi.h>\n#include <stdlib.h>\nvoid *all[200000];\nint main() { MPI_Init(0, 0);\n\
        for (int i = 0; i < 200000; i++) *(int *)(all[i] = malloc(4)) = i;\n\
        for (int i = 0; i < 200000; i++) free(all[i]);\nMPI_Finalize(); }\n";
    std::fs::write(site.path("many.c"), source).unwrap();
    let ran = site.run(&format!("mpirun.mpich -n 1 pdbg exec --check heap {}", site.build("many.c", "mpich")));
    assert_eq!((ran.status, ran.stderr.lines().count()), (0, 1), "{ran:#?}");
    assert_has(&ran.stderr, &["rank 0 has run out of guards", "vm.max_map_count"]);
}

#[track_caller]
fn assert_checker_error(why: &Value, line: usize, words: &[&str]) {
    let finding = why["findings"].as_array().unwrap().last().unwrap();
    assert_eq!(
        (&why["verdict"], &why["suspects"], &why["line"]),
        (&"crash".into(), &"1".into(), &line.into()),
        "{why}"
    );
    assert_eq!(
        (&finding["kind"], &finding["ranks"], &finding["line"]),
        (&"sanitizer".into(), &"1".into(), &line.into()),
        "{why}"
    );
    assert_has(finding["text"].as_str().unwrap(), words);
}

#[test]
fn other_checkers_stop_the_job_live_at_their_errors() {
    let site = site();
    for (source, flags, prefix, words) in [
        ("checked.c", "-g -fsanitize=address", "", "AddressSanitizer: heap-buffer-overflow"),
        ("checked.f90", "-g -fcheck=bounds", "", "Index '4' of dimension 2 of array 'cells' above upper bound of 3"),
        ("checked.c", "-g -O0", "valgrind -q", "Invalid write of size 4"),
    ] {
        let mut pdbg =
            Session::start(&site, &format!("run -n 2 {prefix} {}", site.build_with(source, "openmpi", flags)));
        pdbg.moves("continue", "crash");
        assert_checker_error(&pdbg.ok("why"), at(source, "past"), &[words]);
        assert_eq!(values(&pdbg.ok("on 1 print rank")), ["1=1"]);
        pdbg.finish();
    }
    let program = site.build_with("checked.c", "openmpi", "-g -fsanitize=undefined");
    let mut pdbg = Session::start(&site, &format!("run -n 2 {program} overflow"));
    for mark in ["first", "second"] {
        pdbg.moves("continue", "crash");
        assert_checker_error(&pdbg.ok("why"), at("checked.c", mark), &["signed-integer-overflow"]);
    }
    pdbg.finish();
    let ran = site.run(&format!("pdbg run --json --unattended -n 2 {program} overflow"));
    assert_eq!((ran.status, findings(&ran).len(), ran.stdout.matches("done").count()), (3, 2, 2), "{ran:#?}");
}
