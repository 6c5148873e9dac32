//! Output, stacks and data without bounds get bounded answers.

use crate::support::*;

fn launch<'a>(site: &'a Site, kind: &str) -> Session<'a> {
    Session::start(site, &format!("run -n 1 {} {kind}", site.build("hostile.c", "mpich")))
}

fn peak_megabytes(site: &Site) -> u64 {
    site.sh("awk '/VmHWM/ {print int($2 / 1024)}' /proc/$(cat pid)/status").parse().unwrap()
}

#[test]
fn odd_output_stays_text() {
    let site = Site::any();
    let run = format!("pdbg run --batch -e continue -n 1 {} odd", site.build("hostile.c", "mpich"));
    let text = site.sh(&run);
    assert!(!text.contains(['\x1b', '\x07']));
    assert_has(
        &text,
        &[
            "[0] \\x1b[2J\\x1b]0;title\\x07\u{fffd}\u{fffd}\n",
            "[0] *stopped",
            "[0] @pdbg 0 =AAAA\n",
            "[0] @pdbg:0000000000 on evil;\n",
            "[0] no end\n",
            "exited with code 0",
        ],
    );

    let mut screen = Terminal::open(&site, 80, 24, &run.replace("--batch", ""));
    screen.shows(&["1 exited"]);
    screen.press("4z").shows(&["pdbg", "\\x1b[2J", "[0] no end"]);
    screen.press("q");
    assert_eq!(screen.finish(), 0);
}

#[test]
fn ranks_that_all_print_at_once_keep_every_byte_and_their_tags() {
    let site = Site::cluster();
    let program = site.build("hostile.c", "mpich");
    let expected: String = (0..20000).map(|i| format!("line {i} of a rank that talks a lot\n")).collect();
    for launcher in ["mpirun.openmpi --oversubscribe -n 4", "mpirun.mpich -n 4", "srun -N2 -n4"] {
        let mut printed = [const { String::new() }; 4];
        for event in site.run(&format!("pdbg run --json --batch -e continue {launcher} {program} chatter")).json() {
            if let Some(text) = event["text"].as_str() {
                printed[event["rank"].as_u64().unwrap_or_else(|| panic!("{launcher}: {event}")) as usize] += text;
            }
        }
        assert!(printed.iter().all(|text| *text == expected), "{launcher}");
    }
}

#[test]
fn a_line_that_a_flood_has_cut_is_shown_whole() {
    let site = Site::any();
    let ran = site.run(&format!("pdbg run --json --batch -e continue -n 1 {} cut", site.build("hostile.c", "mpich")));
    assert_has(&ran.stdout, &["first half, second half"]);
}

#[test]
fn a_flood_of_output_takes_bounded_memory_and_leaves_the_keys_working() {
    let site = Site::any();
    let script =
        format!("sh -c 'echo $$ >pid; exec pdbg run -e continue -n 1 {} flood'", site.build("hostile.c", "mpich"));
    let mut screen = Terminal::open(&site, 80, 24, &script);
    screen.shows(&["*4Out"]);
    screen.press("?").shows(&["Keys"]);
    screen.press(" 4").shows(&["[0] the end", "1 exited"]);
    assert!(peak_megabytes(&site) < 120, "100 MB went through");
    screen.press("q");
    assert_eq!(screen.finish(), 0);
}

#[test]
fn a_stack_of_100_000_frames_is_cut_and_can_be_stepped() {
    let site = Site::any();
    let mut pdbg = launch(&site, "deep");
    pdbg.ok("gdb watch huge[0]");
    assert_eq!(pdbg.moves("continue", "stopped"), [format!("0 stopped descend:{}", line("hostile.c", "call"))]);
    for command in ["where", "where all"] {
        let stack = &pdbg.ok(command)["groups"][0];
        assert_eq!((stack["frames"].as_array().unwrap().len(), &stack["cut"]), (256, &true.into()));
    }
    assert_eq!(pdbg.moves("step", "stopped"), [format!("0 stopped descend:{}", line("hostile.c", "top"))]);
    for command in ["next", "finish", "finish"] {
        assert_has(&pdbg.moves(command, "stopped")[0], &["0 stopped descend:"]);
    }
    // A gdb that has walked the whole stack takes a gigabyte.
    site.sh(&format!("awk '/TracerPid/ {{print $2}}' /proc/{}/status >pid", pdbg.ok("ps")["processes"][0]["pid"]));
    assert!(peak_megabytes(&site) < 200);
    pdbg.finish();
}

#[test]
fn a_corrupt_stack_is_cut() {
    let site = Site::any();
    let mut pdbg = launch(&site, "corrupt");
    let smashed = line("hostile.c", "smashed");
    assert_eq!(pdbg.moves(&format!("advance {smashed}"), "stopped"), [format!("0 stopped smash:{smashed}")]);
    assert_eq!(pdbg.ok("where")["groups"][0]["cut"], true);
    assert_has(&pdbg.moves("continue", "crash")[0], &["SIGSEGV"]);
    pdbg.finish();
}

#[test]
fn huge_and_cyclic_values_are_bounded() {
    let site = Site::any();
    let mut pdbg = launch(&site, "none");
    pdbg.moves(&format!("advance {}", line("hostile.c", "end")), "stopped");
    for expression in ["huge", "huge[5]@900000000"] {
        let value = values(&pdbg.ok(&format!("print {expression}"))).remove(0);
        assert!(value.len() < 1000 && value.contains("cut"), "{value}");
    }
    assert_has(&values(&pdbg.ok("print *cycle.next->next"))[0], &["number = 7"]);
    assert_has(&pdbg.ok("locals").to_string(), &["number = 7", r"\\033[2J"]);
    assert!(values(&pdbg.ok("gdb x/100000xb huge"))[0].ends_with("(cut)"));
    pdbg.finish();
}
