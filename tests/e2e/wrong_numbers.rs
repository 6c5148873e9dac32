//! `catch fpe`, the reductions, `export`, and traces against an earlier run.

use serde_json::json;

use crate::checks::{at, site};
use crate::python::CLEAN;
use crate::support::*;

fn numbers(site: &Site, flags: &str) -> String {
    site.sh("cc -shared -fPIC harmless.c -o libharmless.so");
    site.sh(&format!("mpicc.openmpi -g {flags} -fopenmp numbers.c -o numbers -L. -lharmless -lm -Wl,-rpath,$PWD"));
    "./numbers".to_owned()
}

#[track_caller]
fn catches(pdbg: &mut Session<'_>, operation: &str, mark: &str) {
    let groups = pdbg.moves("continue", "stopped");
    assert_eq!(pdbg.event_with("stopped", operation)["ranks"], "2");
    assert_eq!(pdbg.ok("on 2 status")["groups"][0]["line"], at("numbers.c", mark), "{groups:?}");
}

#[test]
fn catch_fpe_stops_where_the_users_code_makes_a_nan() {
    let site = site();
    let program = numbers(&site, "-O0");
    for (way, operation, mark) in [("log", "log makes -inf", "log"), ("threads", "3e38", "overflow")] {
        let mut pdbg = Session::start(&site, &format!("run -n 4 {program} {way}"));
        pdbg.ok("catch fpe");
        catches(&mut pdbg, operation, mark);
        catches(&mut pdbg, "0 / 0 makes NaN", "divide");
        assert_eq!(values(&pdbg.ok("on 2 print volume")), ["2=0"]);
        pdbg.ok("on 2 finish");
        pdbg.moves("continue", "stopped");
        assert_eq!(pdbg.event("exit")["launcher_status"], 0);
        pdbg.event_with("output", "sum is NaN");
    }
    let unattended = |arguments: &str| site.run(&format!("pdbg run --unattended -n 4 -e 'catch fpe' {arguments}"));
    assert_has(&unattended("./numbers integer").stdout, &["Crash. Rank 2 got SIGFPE", "a division by zero"]);
    let ran = unattended(&format!("{} threads", numbers(&site, "-O2 -march=native")));
    assert_eq!(ran.status, 3);
    assert_has(
        &ran.stdout,
        &["Crash. Rank 2 got SIGFPE", "3e38", "makes inf", &format!("numbers.c:{}", at("numbers.c", "overflow"))],
    );
}

#[test]
fn an_attached_job_makes_its_nan_as_before_however_pdbg_ends() {
    let site = site();
    let program = numbers(&site, "-O0");
    let kill_on_node = |pattern: &str| format!("ssh node1 'kill -9 $(pgrep -u hpc -x \"{pattern}\")'");
    for ending in ["true".to_owned(), kill_on_node("gdb"), kill_on_node("gdb|pdbg.*")] {
        let id = site.job("-w node1 -n4", &format!("srun {program} late"), 4);
        let mut pdbg = Session::start(&site, &format!("attach {id} --via ssh"));
        pdbg.ok("catch fpe");
        pdbg.ok("continue &");
        site.sh(&ending);
        pdbg.finish();
        site.await_no_litter();
        site.sh("touch go");
        site.await_output(&id, "sum is NaN", 4);
        site.sh("rm go");
    }
}

#[test]
fn reductions_serve_as_values_and_conditions() {
    let site = site();
    let mut pdbg = Session::start(&site, &format!("run -n 2 --hang-after 0.5 {} 9 0", site.build("relax.c", "mpich")));
    let traced = at("relax.c", "traced");
    pdbg.ok(&format!("advance {}", traced - 1));
    assert_eq!(values(&pdbg.ok("print $sum(u)")), ["0-1=66.1"]);
    assert_eq!(values(&pdbg.ok("print $max(u[1]) - $min(u[0][1]@2)")), ["0-1=6"]);
    assert_eq!(pdbg.ok("stats u")["sum"], 132.2);
    // The first 63 bits of `sha1sum` for the doubles 1 to 4.
    let digest = site.sh(&format!("{CLEAN} /usr/bin/python3 -c \"import hashlib, struct; print('%#018x' % (int(hashlib.sha1(struct.pack('4d', 1, 2, 3, 4)).hexdigest()[:16], 16) >> 1))\""));
    assert_eq!(values(&pdbg.ok("display $checksum(u[0])")), [format!("0-1={digest}")]);
    assert_has(&pdbg.error("print $sum(argv)"), &["pointer"]);
    pdbg.ok(&format!("break {} if $nan(u)", traced - 1));
    pdbg.ok("continue");
    assert_eq!(values(&pdbg.ok("on 1 print step")), ["1=5"]);
    assert_eq!(pdbg.ok("on 1 defset bad if $nan(u)")["ranks"], "1");
}

#[test]
fn numpy_reads_what_export_writes() {
    let site = site();
    let source = "program arrays\nuse mpi\ninteger :: e, i\nreal :: a(2, 3)\ninteger(8), allocatable :: big(:, :)\ncomplex(8) :: z(2)\n\
        call MPI_Init(e)\na = reshape([(i, i = 1, 6)], [2, 3]); z = (1, -2)\nallocate (big(1000, 700))\n\
        do i = 1, 700; big(:, i) = i; end do\ncall MPI_Finalize(e)\nend\n";
    std::fs::write(site.path("arrays.f90"), source).unwrap();
    let mut pdbg = Session::start(&site, &format!("run srun -N2 -n2 {}", site.build("arrays.f90", "openmpi")));
    pdbg.ok("advance 11");
    assert_has(&pdbg.error("export a a.npy"), &["{rank}"]);
    assert_has(&pdbg.error("export a a{rank}.txt"), &[".npy or .csv"]);
    assert_has(&pdbg.error("on 0 export a nowhere/a.npy"), &["cannot write nowhere/a.npy"]);
    for rest in
        ["a a{rank}.npy", "a 'a {rank}.CSV'", "a(2, 3:1:-1) row{rank}.npy", "z z{rank}.csv", "big big{rank}.npy"]
    {
        pdbg.ok(&format!("export {rest}"));
    }
    pdbg.finish();
    site.sh(&format!(
        "pdbg run --batch -n 1 -e 'advance 11' -e 'export u u.npy' {} 8 0",
        site.build("relax.c", "mpich")
    ));
    let check = "from numpy import *\na = array([[1, 3, 5], [2, 4, 6]])\n\
        assert load('a1.npy').dtype == float32 and load('a1.npy').flags.f_contiguous and (load('a1.npy') == a).all()\n\
        assert (loadtxt('a 0.CSV', delimiter=',') == a).all() and list(load('row0.npy')) == [6, 4, 2]\n\
        assert list(loadtxt('z0.csv', complex)) == [1 - 2j] * 2 and (load('big1.npy') == arange(1, 701)[None, :]).all()\n\
        assert load('big1.npy').shape == (1000, 700) and load('u.npy')[2].tolist() == [9, 10, 11, 0.1]\n";
    std::fs::write(site.path("check.py"), check).unwrap();
    site.sh(&format!("{CLEAN} /usr/bin/python3 check.py"));
}

#[test]
fn a_run_stops_at_its_first_difference_from_a_good_one() {
    let site = site();
    let (program, traced) = (site.build("relax.c", "mpich"), at("relax.c", "traced"));
    let run = |options: &str, rest: &str| {
        site.run(&format!("pdbg run --json --unattended -e 'trace {traced} step, $sum(u)' {options} mpirun.mpich -n 4 {program} {rest}"))
    };
    assert_eq!(run("--trace-to good", "8 0").status, 0);
    assert_eq!(run("--trace-against good --tolerance 1e-9", "3 5").status, 0);
    let difference = |ran: Ran| {
        (ran.status, ran.json().into_iter().find(|line| line["reason"] == "differs").unwrap()["difference"].clone())
    };
    let fewer = json!({"ranks": "0-3", "breakpoint": 1, "expression": "step", "hit": 10, "expected": "9"});
    assert_eq!(difference(run("--trace-against good", "8 0 9")), (3, fewer));
    assert_eq!(difference(run("--trace-against good", "8 0 11")).1["got"], "10");

    // Rank 0 is the quickest to differ, but rank 3 does so after fewer hits. The line may have moved.
    site.sh("(echo; cat relax.c) >moved.c");
    let mut pdbg = Session::start(
        &site,
        &format!("run --trace-against good mpirun.mpich -n 4 {} 3 5", site.build("moved.c", "mpich")),
    );
    assert_has(&pdbg.error("continue"), &["step, $sum(u)", "not set yet"]);
    assert_has(&pdbg.error(&format!("trace {} step", traced + 1)), &["other expressions: step, $sum(u)"]);
    pdbg.ok(&format!("trace {} step,$sum( u )", traced + 1));
    for again in [false, true] {
        again.then(|| pdbg.ok("restart"));
        let first = json!({"ranks": "3", "breakpoint": 1, "expression": "$sum( u )", "hit": 6, "expected": "84.1", "got": "84.100000001"});
        assert_eq!(pdbg.ok("continue")["difference"], first);
        assert_eq!(values(&pdbg.ok("on 3 print step")), ["3=5"]);
    }
    pdbg.finish();
    site.run(&format!("pdbg run --batch --trace-against good mpirun.mpich -n 2 {program} 8 0"))
        .fails(1, &["4 ranks", "has 2"]);
    run("--trace-against relax.c", "8 0").fails(1, &["relax.c is no trace"]);
    run("--trace-to relax.c", "8 0").fails(1, &["left alone"]);
    run("--trace-to good --trace-against ./good", "8 0").fails(1, &["would overwrite"]);
}
