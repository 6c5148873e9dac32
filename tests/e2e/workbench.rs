//! The panes, the finder, the mouse, themes and settings, on a pseudo-terminal.

use crate::screen::open;
use crate::support::*;

fn click(column: usize, row: usize) -> String {
    format!("\x1b[<0;{0};{1}M\x1b[<0;{0};{1}m", column + 1, row + 1)
}

/// A click on the first `text` of the screen.
fn click_on(screen: &mut Terminal, text: &str) {
    let shown = screen.shows(&[text]);
    let (row, line) = shown.lines().enumerate().find(|(_, line)| line.contains(text)).unwrap();
    screen.press(&click(line[..line.find(text).unwrap()].chars().count(), row));
}

#[test]
fn the_odd_value_is_found_by_opening_stats_and_the_heat_map() {
    let site = Site::any();
    let at = |mark| line("data.cpp", mark);
    let mut screen =
        open(&site, 120, 36, &format!("run -n 6 -e \"advance {}\" {}", at("body"), site.build("data.cpp", "mpich")));
    screen.shows(&["▁▁█▁▁▁ highest 93000 on 2", "▁▂▄▅▇█"]);
    screen.press("n").shows(&[&format!("▶ {}", at("ready"))]);
    screen.press("n").shows(&["*  i "]);
    click_on(&mut screen, "▸ first    = {id = 7, next = 0x…}");
    screen.shows(&["▾ first", "    id "]);
    screen.press("jj\r").shows(&["    ▸ id "]);
    screen.press(":stats field\r").shows(&["first in rank 2 at [600][40]"]);
    screen.press(":on 2 view field\r").shows(&["1000 x 1000  rank 2", "not finite", "█"]);
    screen.matches("heat-120x36");
    screen.press("\rjjl").shows(&["       2     3     4     5"]);
    screen.press("]").shows(&["number 1 of 2 that are not finite", "600   NaN   641"]);
    screen.press("]").shows(&["number 2 of 2", "900   NaN   902"]);
    screen.press("ml").shows(&["1000 x 1000  rank 3"]);
    screen.press("\r").shows(&["focus: 3"]);
}

#[test]
fn the_finder_search_completion_history_and_folded_output() {
    let site = Site::any();
    let at = |mark| line("steps.c", mark);
    let program = site.build("steps.c", "mpich");
    let mut screen = open(&site, 80, 24, &format!("run -n 4 {program}"));
    screen.shows(&["4 stopped"]);
    screen.press("\x10sqr").shows(&["▶ function square"]);
    screen.matches("finder-80x24");
    screen.press("\r").shows(&["int result"]);
    screen.press("/MINE +=\r").shows(&["next, previous", "mine += 100"]);
    click_on(&mut screen, &format!("{}   MPI_Barrier", at("barrier")));
    screen.shows(&[&format!("■{}", at("barrier"))]);
    screen.press(":b squ\t").shows(&[":b square"]);
    screen.press("\rc").shows(&["hit breakpoint 2"]);
    screen.press("c").shows(&["hit breakpoint 1"]);
    screen.press(":call (int) puts(argv[0] + 10)\r").shows(&["[0-3] 6"]);
    screen.press("4").shows(&["[0-3] mpich", "[1] rank 1 of 4"]);
    screen.press(":focus 2-3\r").until(|_, text| text.contains("[2-3] mpich") && !text.contains("rank 1 of"));
    screen.press("q");
    screen.finish();
    let mut screen = open(&site, 80, 24, &format!("run -n 1 --plain {program}"));
    screen.shows(&["(pdbg)"]);
    screen.press("\x1b[A").shows(&["(pdbg) focus 2-3"]);
    screen.press("\x15tbreak squ\t").shows(&["(pdbg) tbreak square"]);
}

#[test]
fn the_why_pane_draws_the_cycle_and_a_stack_branch_can_be_focused() {
    let site = Site::any();
    let mut screen = open(&site, 80, 24, "open format-1.pdbg");
    screen.shows(&["(snapshot)", "w why"]);
    screen.press("w").shows(&["Deadlock. Rank 2"]);
    screen.press("6z").matches("why-80x24");
    screen.press("7").shows(&["from 0, tag 7"]);
    screen.press("2\r").shows(&["focus: 2"]);
    screen.press("z|").shows(&["MPI_Recv(&value", "MPI_Barrier(MPI_COMM_WORLD)"]);
    for (columns, rows) in [(1, 1), (2, 30), (200, 3), (12, 7), (111, 5)] {
        screen.resize(columns, rows);
        screen.press("1z2z3z4z5z6z7z8zmzjlz\x10x\x03?x");
    }
    screen.resize(80, 24);
    screen.press("\x0cq").shows(&["status 0"]);
}

#[test]
fn settings_themes_and_plain_terminals() {
    let site = Site::any();
    site.sh(r#"printf '\357\273\277theme = "Light"\r\n\r\n[keys]\r\n"Ctrl-G" = "why"\r\nw = "none"\r\nF5 = ":focus 2"\r\n' >own.toml"#);
    let mut screen = open(&site, 80, 24, "open format-1.pdbg --config own.toml");
    screen.until(|screen, text| {
        text.contains("^G why") && screen.cell(5, 40).unwrap().bgcolor() == vt100::Color::Idx(231)
    });
    screen.press("\x1b[15~\x07").shows(&["focus: 2", "Deadlock"]);

    let screen = Terminal::open(&site, 80, 24, "NO_COLOR=1 LC_ALL=C pdbg open format-1.pdbg --theme dark");
    screen.until(|screen, text| {
        let cells = (0..24)
            .flat_map(|row| (0..80).map(move |column| (row, column)))
            .map(|(row, column)| screen.cell(row, column).unwrap());
        let is_plain = { cells }.all(|cell| (cell.fgcolor(), cell.bgcolor()) == Default::default());
        is_plain && text.is_ascii() && text.contains("# 2") && text.contains("o 0-1") && text.contains("MPI_Barrier(")
    });

    for (text, words) in [
        ("\\n\\nthem = 1", "unknown field `them`"),
        ("\\n\\nhang-after = -1", "above 0"),
        ("\\n\\ntheme = \"pink\"", "no theme 'pink'"),
        ("\\n[keys]\\nx = \"nxt\"", "no action"),
        ("\\n[keys]\\nctrl-foo = \"next\"", "no key"),
        ("\\n[keys]\\nx = \":prnt x\"", "did you mean"),
    ] {
        site.run(&format!("printf '{text}' >bad.toml; pdbg open format-1.pdbg --batch --config bad.toml"))
            .fails(2, &["bad.toml", "line 3", words]);
    }
}

#[test]
fn moved_and_newer_sources_are_found_and_named() {
    let site = Site::any();
    site.sh("rm -rf old new; mkdir old && sed 's/$/\r/' steps.c >old/moved.c && mpicc.mpich -g -O0 -o moved $PWD/old/moved.c && mv old new");
    site.run("pdbg run -n 1 --batch -e list ./moved").fails(1, &["--source-map"]);
    let ran =
        site.run("touch -d '+1 minute' new/moved.c; pdbg run -n 1 --batch -e list --source-map $PWD/old=new ./moved");
    ran.fails(0, &["moved.c is newer than the program"]);
    assert!(ran.stdout.contains("MPI_Init(&argc, &argv);\n"), "{ran:?}");
}
