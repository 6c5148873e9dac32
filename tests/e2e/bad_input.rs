//! Each mistake gets one clear message, and a session that exists goes on.

use crate::support::*;

#[test]
fn wrong_usage_is_status_2_and_names_the_cure() {
    let site = Site::any();
    for (arguments, words) in [
        ("attach twelve", "123.4"),
        ("attach 1 --hosts a", "not both"),
        ("attach --hosts 'n[1-99999][1-99999]'", "limit"),
        ("attach --ranks 3-1", "write 1-3"),
        ("attach --timeout soon", "number of seconds"),
        ("run -n 0 true", "1..="),
        ("run true", "pdbg run -n 4 true"),
        ("run -n 2 mpirun true", "to the launcher"),
        ("run -n 1 true </dev/null", "--stdin"),
    ] {
        site.run(&format!("pdbg {arguments}")).fails(2, &[words]);
    }
}

#[test]
fn missing_things_are_named() {
    let site = Site::any();
    let program = site.build("steps.c", "mpich");
    for (arguments, words) in [
        ("-n 2 ./nothing".to_owned(), &["no program ./nothing"][..]),
        ("mpirun -n 2 ./nothing".to_owned(), &["no program ./nothing"]),
        ("-n 2 steps.c".to_owned(), &["not executable", "mpicc -g"]),
        (format!("/opt/none/mpirun -n 2 {program}"), &["no launcher /opt/none/mpirun"]),
        (format!("--gdb /no/gdb -n 2 {program}"), &["ranks 0-1", "cannot run /no/gdb", "--gdb PATH"]),
        (format!("--gdb false -n 2 {program}"), &["gdb ended"]),
        (format!("-x none.txt -n 2 {program}"), &["cannot read none.txt"]),
        (format!("--stdin none.txt -n 2 {program}"), &["cannot read none.txt"]),
    ] {
        site.run(&format!("pdbg run --batch {arguments}")).fails(1, words);
    }
}

#[test]
fn a_program_without_debug_information_can_still_be_run_and_placed() {
    let site = Site::any();
    let mut pdbg = Session::start(&site, &format!("run -n 3 {}", site.build_with("hang.c", "openmpi", "-O0")));
    pdbg.event_with("warning", "compile it with -g");
    assert_has(&pdbg.error("next"), &["-g"]);
    assert_has(&pdbg.error("list"), &["-g"]);
    pdbg.ok("on 2 break receive");
    assert_eq!(
        pdbg.moves("continue", "blocked"),
        ["0-1 waiting MPI_Barrier main:null", "2 stopped receive:null diverged"]
    );
    pdbg.finish();
}

#[test]
fn missing_source_and_mistyped_commands_do_not_end_the_session() {
    let site = Site::any();
    site.sh("mkdir -p gone && cp steps.c gone/moved.c && mpicc.openmpi -g -o moved gone/moved.c && rm -r gone");
    let mut pdbg = Session::start(&site, "run -n 2 ./moved");
    assert_has(&pdbg.error("list"), &["cannot read the source", "gone/moved.c"]);
    assert_eq!(pdbg.error("prnt x"), "unknown command 'prnt'; did you mean 'print'?");
    assert_has(&pdbg.error("break moved.c 12"), &["moved.c:12"]);
    assert_has(&pdbg.error("focus 7"), &["no rank 7"]);
    assert_has(&pdbg.error("print nothing"), &["No symbol"]);
    assert_has(&pdbg.error(r#"print "a\" ; -gdb-exit"#), &["string"]);
    site.sh("cp steps.c moved.c");
    assert_has(&pdbg.ok("list").to_string(), &["MPI_Init"]);
    assert_eq!(pdbg.finish(), 0);
}
