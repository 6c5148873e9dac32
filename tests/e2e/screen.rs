//! The full screen, typed into on a pseudo-terminal.

use crate::support::*;

const MAGENTA: vt100::Color = vt100::Color::Idx(5);

pub fn open(site: &Site, columns: u16, rows: u16, arguments: &str) -> Terminal {
    let script = format!(
        r#"before=$(stty -g); sh -c 'echo $$ >pid; exec pdbg --hang-after 0.5 {arguments}'; echo "status $?"; [ "$before" = "$(stty -g)" ] && echo restored"#
    );
    Terminal::open(site, columns, rows, &script)
}

fn assert_restored(screen: Terminal, status: i32) {
    screen.until(|screen, text| {
        !screen.alternate_screen() && !screen.hide_cursor() && text.contains(&format!("status {status}\nrestored"))
    });
    screen.finish();
}

#[test]
fn keys_break_and_step_and_a_diverged_rank_stands_out() {
    let site = Site::any();
    let at = |mark| line("steps.c", mark);
    let mut screen = open(&site, 80, 24, &format!("run -n 4 {}", site.build("steps.c", "mpich")));
    screen.shows(&[&format!("● 0-3   ▶ {}", at("start")), "rank = -1"]);
    screen.press(&"j".repeat(at("branch") - at("start"))).press("b").shows(&[&format!("■{}", at("branch"))]);
    screen.press("c").shows(&["hit breakpoint 1"]);
    screen.press("n").shows(&[&format!("◆ 2     ▶ {}", at("odd")), "mine ≠ [0] 0  [1] 1  [2] 4"]);
    screen.until(|screen, text| {
        let row = text.lines().position(|line| line.starts_with("│◆ 2     ▶")).unwrap() as u16;
        let colours: Vec<_> = (0..80).map(|column| screen.cell(row, column).unwrap().fgcolor()).collect();
        colours[1] == MAGENTA && colours[14..].iter().any(|&colour| colour != vt100::Color::Default)
    });
    screen.press("2").matches("diverged-80x24");
    screen.press("?").matches("help-80x24");
    screen.press(" n").shows(&["blocked", "waiting in MPI_Barrier"]);
    screen.press("f").shows(&["focus: 2", "not in focus"]);
    screen.press("n").shows(&["4 stopped", &format!("▶ {}", at("reduce"))]);
    screen.press(":on all p mine\r").shows(&["[2] 104"]);
    screen.press(":prnt\r").shows(&["did you mean 'print'?"]);
    screen.press(":focus all\r4").shows(&["[3] rank 3 of 4"]);
    screen.press("q");
    assert_restored(screen, 0);
}

#[test]
fn a_rank_that_is_late_for_a_breakpoint_is_told_with_the_others() {
    let site = Site::any();
    let mut screen = open(&site, 80, 24, &format!("run -n 2 {} spin", site.build("faults.c", "mpich")));
    screen.shows(&["2 stopped"]);
    screen.press(&format!(":break {}\r", line("faults.c", "barrier"))).shows(&["reakpoint 1"]);
    screen.press("c").shows(&["continue…", "1 stopped"]);
    screen.press(":on 1 p rank + 40\r").shows(&["[1] 41"]);
    screen.press(":on 1 set var fault = fault + 1\r").shows(&["ranks 0-1 hit breakpoint 1"]);
    screen.press("q");
    assert_restored(screen, 0);
}

#[test]
fn a_hung_job_on_a_wide_screen() {
    let site = Site::cluster();
    let id = site.job("-N2 -n8", &format!("srun {}", site.build("hang.c", "openmpi")), 8);
    crate::attach::attach_to_hang(&site, &id, "0-1,3-7").finish();
    let mut screen = open(&site, 120, 32, &format!("attach {id}"));
    screen.shows(&[&format!("job {id}"), "8 ranks on node[1-2]", "m left", "▲ ◆ 2 at"]);
    screen.press("\t2").matches("hung-120x32");
    screen.press("q");
    assert_restored(screen, 0);
}

#[test]
fn keys_work_while_ranks_run_and_at_any_size() {
    let site = Site::any();
    let mut screen = open(&site, 80, 24, &format!("run -n 2 {} spin", site.build("faults.c", "mpich")));
    screen.shows(&["2 stopped"]);
    screen.press("c").shows(&["continue…", "1 waiting"]);
    screen.press(":on 1 p rank + 40\r").shows(&["[1] 41", "continue…"]);
    for (columns, rows) in [(1, 1), (3, 50), (200, 2), (20, 6), (80, 24)] {
        screen.resize(columns, rows);
        screen.press("?x12345zz");
    }
    screen.press("\x0c\x1a").shows(&["does not suspend"]);
    screen.press("\x03").shows(&["interrupted", "2 stopped"]);
    site.sh("kill -TERM $(cat pid)");
    screen.until(|screen, text| !screen.alternate_screen() && text.contains("restored"));
}

#[test]
fn a_failed_launch_stays_on_the_screen() {
    let site = Site::any();
    let screen = open(&site, 80, 24, "run mpirun.mpich -no-such-option -n 1 true");
    screen.shows(&["the launch failed", "match_arg"]);
    assert_restored(screen, 1);
}
