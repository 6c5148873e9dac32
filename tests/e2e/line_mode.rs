//! Scripts, the prompt, and exit statuses.

use crate::support::*;

#[test]
fn commands_run_in_order_from_either_side_of_the_subcommand() {
    let site = Site::any();
    site.sh(r"printf '\xef\xbb\xbf# comment\r\n\r\n  PRINT 2  \r\nprint 3' >script.txt");
    let ran = site.run(&format!(
        "pdbg --json -e 'print 1' run -x script.txt --batch -e 'print 4' -n 1 {} -e x",
        site.build("steps.c", "mpich")
    ));
    let lines = ran.json();
    assert_eq!((&lines[0]["event"], &lines[0]["version"], &lines[0]["size"]), (&"ready".into(), &1.into(), &1.into()));
    assert_eq!(lines[1..].iter().flat_map(values).collect::<Vec<_>>(), ["0=1", "0=2", "0=3", "0=4"]);
    assert_eq!(ran.status, 0);
}

#[test]
fn a_batch_runs_exit_status_says_what_it_met() {
    let site = Site::any();
    let program = site.build("faults.c", "openmpi");
    let batch = |options: &str, fault: &str| site.run(&format!("pdbg run --batch {options} -n 2 {program} {fault}"));
    assert_eq!(batch("-e continue", "none").status, 0);
    let failed = batch("-e 'print nothing' -e 'print 12345'", "none");
    assert!(failed.status == 1 && !failed.stdout.contains("12345"), "{failed:?}");
    let crashed = batch("-e continue -e where", "segv");
    assert_eq!(crashed.status, 3);
    assert_has(&crashed.stdout, &["✖ 1", "crashed: SIGSEGV", &format!("faults.c:{}", line("faults.c", "segv"))]);
    assert_eq!(batch("--timeout 1 -e continue", "spin").status, 3);
    assert_eq!(batch("-e detach", "status").status, 4);
}

#[test]
fn piped_commands_give_text_and_their_end_is_quit() {
    let site = Site::any();
    let script = format!(
        r"printf 'advance {}\noops\nprint mine\n' | pdbg run -n 3 {}",
        line("steps.c", "print"),
        site.build("steps.c", "mpich")
    );
    let ran = site.run(&script);
    ran.fails(0, &["unknown command 'oops'"]);
    assert_has(&ran.stdout, &["● 0-2  stopped  main  steps.c:", "[2] 4"]);
}

#[test]
fn at_the_prompt_an_empty_line_repeats_a_step_and_kill_asks() {
    let site = Site::any();
    let mut screen =
        Terminal::open(&site, 80, 40, &format!("pdbg run --plain -n 2 {}", site.build("steps.c", "mpich")));
    let mut answer = |keys: &str, shown: String| {
        screen.press(keys).until(|_, text| {
            text.contains(&shown) && ["(pdbg)", "(y or n)"].iter().any(|prompt| text.trim_end().ends_with(prompt))
        });
    };
    let start = line("steps.c", "start");
    answer("", format!("steps.c:{start}"));
    answer("n\r", format!("steps.c:{}", start + 1));
    answer("\r", format!("steps.c:{}", start + 2));
    answer("print 6 * 7\rprint 7 * 8\r", "[0-1] 56".to_owned());
    answer("kill\r", "Kill every rank".to_owned());
    answer("n\r", "nothing was killed".to_owned());
    screen.press("\x04");
    assert_eq!(screen.finish(), 0);
}

#[test]
fn the_prompt_takes_commands_while_the_job_floods_it() {
    let site = Site::any();
    let source = "#include <mpi.h>\n#include <stdio.h>\nint main() { MPI_Init(0, 0); for (;;) puts(\"chatter\"); }\n";
    std::fs::write(site.path("chatty.c"), source).unwrap();
    let mut screen =
        Terminal::open(&site, 80, 24, &format!("pdbg run --plain -n 1 {}", site.build("chatty.c", "mpich")));
    screen.shows(&["(pdbg)"]);
    screen.press("continue &\r").shows(&["[0] chatter"]);
    for round in 0..10 {
        screen.press(&format!("save round{round}\r"));
        eventually(|| std::fs::metadata(site.path(&format!("round{round}"))).map_err(|_| screen.shows(&[])));
    }
    screen.press("quit\r");
    assert_eq!(screen.finish(), 0);
}

#[test]
fn news_of_a_slow_gdb_leave_the_prompt_in_place() {
    let site = Site::any();
    let filter = r#"while read -r line; do case $line in *-stack-list-variables*) timeout 3 sh -c 'while :; do :; done'; : >answered;; esac; printf '%s\n' "$line"; done"#;
    std::fs::write(site.path("script"), format!("#!/bin/bash\nexec gdb \"$@\" < <({filter})\n")).unwrap();
    let script = format!(
        "install script slow-gdb; pdbg run --plain --gdb $PWD/slow-gdb -n 1 {}",
        site.build("steps.c", "mpich")
    );
    let mut screen = Terminal::open(&site, 80, 24, &script);
    screen.shows(&["(pdbg)"]);
    screen.press("next\r").shows(&[&format!("steps.c:{}", line("steps.c", "start") + 1)]);
    site.sh("until [ -e answered ]; do sleep 0.1; done");
    screen.until(|_, text| text.trim_end().ends_with("(pdbg)"));
    screen.press("\x04");
    assert_eq!(screen.finish(), 0);
}
