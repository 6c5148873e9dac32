//! Snapshots and reports: saving them, opening them, and files that are not what they should be.

use crate::support::*;

fn assert_shows_the_hang(site: &Site, file: &str) {
    let mut pdbg = Session::start(site, &format!("open {file} --gdb /no/gdb"));
    let recv = line("hang.c", "recv");
    assert_eq!(groups(&pdbg.ok("on 2 status")), [format!("2 waiting MPI_Recv receive:{recv}")]);
    assert_eq!(pdbg.ok("why")["suspects"], "2");
    assert_eq!(pdbg.ok("on 2 queues")["operations"][0]["tag"], 7);
    assert_eq!(values(&pdbg.ok("on 2 print from")), ["2=0"]);
    assert_has(&pdbg.ok("on 2 list").to_string(), &["MPI_Recv(&value"]);
    assert_eq!(pdbg.ok("on 2 up")["groups"][0]["function"], "main");
    assert_has(&pdbg.ok("where all").to_string(), &["libmpi"]);
    assert_has(&pdbg.error("next"), &["snapshot"]);
}

#[test]
fn a_saved_run_opens_without_its_job_or_source_and_a_failed_save_destroys_nothing() {
    let site = Site::any();
    site.sh("mkdir -p away && sed 's/finished/<script>/' hang.c >away/hang.c && mpicc.mpich -g -O0 -o away/hang away/hang.c");
    assert_eq!(
        site.run("pdbg run --unattended --hang-after 0.5 --save 'a b.pdbg' -n 3 away/hang; s=$?; rm -r away; exit $s")
            .status,
        3
    );
    assert_shows_the_hang(&site, "'a b.pdbg'");
    let outer = site.sh("pdbg open 'a b.pdbg' --batch -e 'focus 2' -e up -e locals -e 'print value'");
    assert_has(&outer, &["argc", "[2] 42"]);
    assert!(!outer.contains("from "), "{outer}");

    let page = site.sh("pdbg open 'a b.pdbg' --batch -e 'save page.HTML' >&2 && cat page.HTML");
    assert_has(&page, &["Deadlock", "&lt;script&gt;"]);
    assert!(!page.contains("<script") && !page.contains("http:") && !page.contains("https:"));
    site.run("trap '' XFSZ; ulimit -f 1; pdbg open 'a b.pdbg' --batch -e 'save page.HTML'")
        .fails(1, &["nothing was changed"]);
    assert_eq!(site.sh("cat page.HTML"), page);

    site.sh("pdbg open 'a b.pdbg' --batch -e 'save twice' -e 'save twice'");
    site.run("pdbg open twice --batch -e 'save hang.c'").fails(1, &["no snapshot", "hang.c.pdbg"]);
    site.run("pdbg run --unattended --save hang.c -n 1 true").fails(1, &["no snapshot"]);
    assert_has(&site.sh("cat hang.c"), &["#include <mpi.h>\n"]);

    for (make, words) in [
        ("head -c 500 'a b.pdbg'", "is damaged"),
        ("sed 's/\"version\":1/\"version\":99/' 'a b.pdbg'", "newer pdbg"),
        ("cat page.HTML", "in a browser"),
        ("cat hang.c", "not a pdbg snapshot"),
    ] {
        site.run(&format!("{make} >bad; pdbg open bad --batch")).fails(1, &[words]);
    }
    site.run("truncate -s 3G large; ulimit -v 1000000; pdbg open large --batch; s=$?; rm large; exit $s")
        .fails(1, &["past the limit"]);
    site.run("pdbg run --unattended --save /no/where/x -n 1 true").fails(1, &["cannot write in /no/where"]);
}

#[test]
fn a_snapshot_of_format_1_opens() {
    assert_shows_the_hang(&Site::any(), "format-1.pdbg");
}

#[test]
fn stacks_and_why_save_a_job_that_runs_on() {
    let site = Site::cluster();
    let id = site.job("-w node2 -n4", &format!("srun -J hang pdbg exec {}", site.build("hang.c", "openmpi")), 4);
    eventually(|| {
        let ran = site.run(&format!("pdbg why {id} --json --hang-after 0.4 --save why.pdbg"));
        (ran.json().len() == 1 && ran.stdout.contains("deadlock")).then_some(()).ok_or(format!("{ran:?}"))
    });
    // One look proves a deadlock that has stood for longer than that.
    site.sh(&format!("pdbg stacks {id} --hang-after 600 --save stacks.pdbg"));
    site.sh(&format!("pdbg stacks {id} --hang-after 0.4 --save proved.pdbg"));
    assert_has(&site.sh("pdbg open proved.pdbg --batch -e why"), &["Deadlock"]);
    assert_has(
        &site.sh("pdbg open why.pdbg --batch -e why -e queues -e 'on host:node2 status'"),
        &["Deadlock", "from 0, tag 7"],
    );
    site.run("pdbg open stacks.pdbg --batch -e 'list receive' -e why").fails(1, &["only stacks"]);
    site.sh(&format!("pdbg stacks {id} --all --save all.pdbg"));
    assert_has(&site.sh("pdbg open all.pdbg --batch -e 'on 2 status' -e 'where all'"), &["receive", "libmpi"]);
    site.await_no_litter();
}
