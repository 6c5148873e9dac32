//! `pdbg profile`. The programs split their time by the clock, and the bounds allow for a crowded machine.

use serde_json::Value;

use crate::python::CLEAN;
use crate::support::*;
use crate::why::explanation;

fn start(site: &Site, how: &str, nodes: u32) -> String {
    site.job(&format!("-N{nodes} -n2"), &format!("srun {} {how}", site.build("uneven.c", "openmpi")), 2)
}

fn profile(site: &Site, arguments: &str) -> Value {
    let ran = site.run(&format!("pdbg profile --json {arguments}"));
    assert_eq!(ran.status, 0, "{ran:#?}");
    ran.json()
        .into_iter()
        .find(|line| line["command"].as_str().is_some_and(|name| name.starts_with("profile")))
        .unwrap()
}

/// Where other tests take the cores, a short profile shows that instead.
#[track_caller]
fn profile_saying(site: &Site, arguments: &str, words: &[&str]) -> Value {
    eventually(|| {
        let answer = profile(site, arguments);
        if words.iter().all(|part| explanation(&answer).contains(part)) { Ok(answer) } else { Err(answer.to_string()) }
    })
}

#[test]
fn the_rank_with_more_work_is_named_by_profile_by_why_and_on_the_screen() {
    let site = Site::cluster();
    let id = start(&site, "uneven", 2);
    let answer = profile_saying(&site, &format!("{id} --for 4 --save job.folded"), &["holds up"]);
    assert_eq!(
        (&answer["command"], &answer["slowest"], &answer["seconds"]),
        (&"profile".into(), &"1".into(), &4.0.into()),
        "{answer}"
    );
    let wait = format!("waiting for it in MPI_Allreduce (uneven.c:{})", line("uneven.c", "wait"));
    assert_has(explanation(&answer), &["Rank 1 holds up the rest", &wait, "in relax (uneven.c:"]);
    let first = &answer["places"][0];
    assert_eq!((&first["line"], &first["max_ranks"]), (&line("uneven.c", "work").into(), &"1".into()), "{answer}");
    assert_has(&site.sh("cat job.folded"), &["main;MPI_Allreduce ", "main;relax "]);
    profile(&site, &format!("{id} --for 0.5 --save job.html"));
    assert_has(&site.sh("cat job.html"), &["class=flames", "BY LINE"]);

    let mut screen = Terminal::open(&site, 80, 24, &format!("pdbg attach {id} -e 'profile 3'"));
    screen.shows(&["Computing takes", "│main 100%", "│relax"]);
    assert!(!site.processes().contains("gdb"));
    screen.press("\x1b").until(|_, text| text.lines().any(|line| line.contains('%') && line.contains("volatile")));
    screen.press("q");
    assert_eq!(screen.finish(), 0);

    let ask = || site.run(&format!("pdbg why {id}")).stdout;
    let answer = eventually(|| Some(ask()).filter(|answer| answer.contains("pdbg profile")).ok_or_else(ask));
    assert_has(&answer, &["Progressing", "Rank 1 holds up the rest"]);
    site.run(&format!("pdbg profile {id} --for 0")).fails(2, &["from 0.1 to 3600"]);
    site.sh(&format!("scancel {id}"));
    site.await_no_litter();
}

#[test]
fn a_job_in_balance_is_called_so_and_growing_memory_is_shown() {
    let site = Site::cluster();
    let id = start(&site, "even", 1);
    let answer = profile_saying(&site, &format!("{id} --for 4"), &["in balance", "The memory of rank 1 keeps growing"]);
    assert_eq!((&answer["slowest"], &answer["growing"]), (&Value::Null, &"1".into()), "{answer}");
    assert!(answer["sleep_percent"].as_f64() > answer["computing_percent"].as_f64(), "{answer}");
    eventually(|| {
        Some(site.sh(&format!("pdbg ps {id}")))
            .filter(|table| table.matches("growing").count() == 1)
            .ok_or(String::new())
    });
}

#[test]
fn bad_binding_and_too_many_threads_are_told_from_more_work() {
    let site = Site::cluster();
    for (how, words) in [("bound", "2 ranks share 1 core"), ("threads", "2 busy threads on 1 core")] {
        let id = start(&site, how, 1);
        profile_saying(&site, &format!("{id} --for 2"), &["Ranks 0-1", words]);
        site.sh(&format!("scancel {id}"));
        site.await_empty_queue();
    }
}

#[test]
fn a_session_runs_its_ranks_for_a_profile_and_stops_them_again() {
    let site = Site::cluster();
    let mut pdbg = Session::start(&site, &format!("run -n 2 {} uneven", site.build("uneven.c", "openmpi")));
    pdbg.ok("advance relax");
    let answer = pdbg.ok("profile 3");
    assert_has(&answer["functions"].to_string(), &["relax"]);
    assert!(groups(&pdbg.ok("status")).iter().all(|group| group.contains("stopped")));
    assert_has(&pdbg.error("profile soon"), &["seconds"]);
    pdbg.finish();
}

#[test]
fn a_library_that_is_loaded_meanwhile_and_a_large_frame_have_their_callers() {
    let site = Site::cluster();
    let library = "void late(void) { for (volatile int i = 0; i < 1000000; i++) continue; }\n";
    let program = "#include <dlfcn.h>\n#include <stdio.h>\n#include <time.h>\n\
        void large(void (*work)(void)) { volatile char cells[1 << 20]; cells[0] = 0; work(); }\n\
        int main() { puts(\"started\"); fflush(stdout); for (time_t start = time(0); time(0) < start + 3;) continue;\n\
        void (*late)(void) = dlsym(dlopen(\"./late.so\", RTLD_NOW), \"late\"); for (;;) late(), large(late); }\n";
    std::fs::write(site.path("late.c"), library).unwrap();
    std::fs::write(site.path("loader.c"), program).unwrap();
    site.sh("cc -g -shared -fPIC -o late.so late.c");
    let id = site.job("-n1", &format!("srun --mpi=none {}", site.build("loader.c", "mpich")), 1);
    profile(&site, &format!("{id} --for 7 --save job.folded"));
    let folded = site.sh("cat job.folded");
    assert_has(&folded, &["main;late ", "main;large;late "]);
    // The loader's own first steps in a library have no unwind tables.
    assert!(folded.lines().all(|line| line.starts_with("main") || line.ends_with(" 1")), "{folded}");
}

#[test]
fn python_has_its_lines_and_its_io() {
    let site = Site::cluster();
    let script = "import os\nprint('started', flush=True)\nzeros = os.open('/dev/zero', os.O_RDONLY)\ndef load():\n  os.read(zeros, 1 << 20)\nwhile True:\n  load()\n";
    std::fs::write(site.path("app.py"), script).unwrap();
    let id = site.job("-n1", &format!("srun {CLEAN} /usr/bin/python3 app.py"), 1);
    let answer = profile(&site, &format!("{id} --for 2"));
    let first = &answer["places"][0];
    assert_eq!(
        (&first["function"], &first["line"], &first["language"]),
        (&"load".into(), &5.into(), &"python".into()),
        "{answer}"
    );
    assert!(answer["io_percent"].as_f64() > Some(50.0), "{answer}");
}
