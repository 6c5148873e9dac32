//! Plays every lesson to its end on an 80x24 terminal.

use crate::support::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/lessons");
const HOME: &str = "export HOME=$PWD/student XDG_STATE_HOME=";

fn play(site: &Site, number: usize, folder: &std::path::Path) {
    let lesson: toml::Table = std::fs::read_to_string(folder.join("lesson.toml")).unwrap().parse().unwrap();
    let read = |key: &str| std::fs::read_to_string(folder.join(lesson[key].as_str().unwrap())).unwrap();
    let (source, tasks) = (read("source"), lesson["task"].as_array().unwrap());
    let fill = |piece: &str| {
        piece.split_once('}').map_or(piece.to_owned(), |(text, rest)| {
            format!("{}{rest}", source.lines().position(|line| line.contains(text)).unwrap() + 1)
        })
    };
    std::fs::write(site.path("solution"), read("solution")).unwrap();

    let mpi = MPIS[number % 2];
    let script = format!(
        "unset PYTHONHOME LD_LIBRARY_PATH; {HOME} EDITOR='cp solution' MPICC=mpicc.{mpi} MPIFC=mpif90.{mpi}; pdbg learn {number} --hang-after 0.5; echo status $?"
    );
    let mut screen = Terminal::open(site, 80, 24, &script);
    let task = |index: usize| format!("task {} of {}", index + 1, tasks.len() + 1);
    for (index, step) in tasks.iter().enumerate() {
        screen.shows(&[&task(index)]);
        for answer in step["answer"].as_array().unwrap() {
            screen.press(&format!(":{}\r", answer.as_str().unwrap().split('{').map(fill).collect::<String>()));
        }
    }
    screen.shows(&[&task(tasks.len())]);
    screen.press("C").shows(&["Not right yet", &task(tasks.len()), "q quit"]);
    screen.press("E").shows(&["Your fix is right", "status 0"]);
}

fn play_share(share: usize) {
    let site = Site::any();
    site.sh("rm -rf student; mkdir student");
    let mut folders: Vec<_> = std::fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().path()).collect();
    folders.sort();
    assert!(folders.len() >= 9);
    let mine: Vec<_> = (1..).zip(&folders).skip(share).step_by(3).collect();
    mine.iter().for_each(|(number, folder)| play(&site, *number, folder));
    assert_eq!(
        site.sh(&format!("{HOME}; pdbg learn")).lines().filter(|line| line.ends_with(" done")).count(),
        mine.len()
    );
}

#[test]
fn the_first_lesson_and_every_third_are_played() {
    play_share(0);
}

#[test]
fn the_second_lesson_and_every_third_are_played() {
    play_share(1);
}

#[test]
fn the_third_lesson_and_every_third_are_played() {
    play_share(2);
}

#[test]
fn a_student_resumes_a_lesson_and_is_led_back_from_too_far() {
    let site = Site::any();
    site.sh("rm -rf student; mkdir student");
    let mut screen =
        Terminal::open(&site, 80, 24, &format!("{HOME} MPICC=mpicc.mpich; pdbg learn small-send --hang-after 0.5"));
    screen.shows(&["task 1 of"]);
    screen.press(":advance 24\r").shows(&["task 2 of"]);
    screen.press("q").shows(&["To take it up again"]);
    let mut screen =
        Terminal::open(&site, 80, 24, &format!("{HOME} MPICC=mpicc.mpich; pdbg learn small-send --hang-after 0.5"));
    screen.shows(&["task 2 of", "back where you left", ".c:24"]);
    screen.press("c").shows(&["gone too far"]);
    screen.press(":restart\r").shows(&["task 1 of", "back at its start"]);
}

#[test]
fn a_teachers_own_lesson_gives_hints_and_keeps_the_students_work() {
    let site = Site::any();
    let guide = "title = 'Mine'\r\nsource = 'steps.c'\r\nranks = 2\r\n[[task]]\r\nsay = 'Break on line {@branch}.'\r\n\
        done = { breakpoint = '@branch' }\r\nhints = ['Press b.']\r\n[fix]\r\nsay = 'Make it 7.'\r\noutput = ['sum 7']\r\n";
    site.sh("rm -rf student own; mkdir student own; cp steps.c own");
    std::fs::write(site.path("own/lesson.toml"), guide).unwrap();
    let learn = |arguments: &str| format!("{HOME} MPICC=mpicc.mpich; pdbg learn {arguments}");
    let mut screen = Terminal::open(&site, 80, 24, &learn("./own"));
    screen.shows(&[&format!("Break on line {}.", line("steps.c", "branch"))]);
    screen.press("E").shows(&["That skips to the last task", "task 1 of 2"]);
    screen.press("H").shows(&["Hint: Press b."]);
    screen.press("HH").shows(&["Make it 7."]);
    screen.press("q").shows(&["To take it up again"]);

    let ran = site.run(&learn("./own --check"));
    assert!(ran.status == 1 && ran.stdout.contains("should print 'sum 7', but prints 'sum 1'"), "{ran:?}");
    site.sh("echo '/* new */' >>own/steps.c");
    assert_has(&site.sh(&format!("{} && cat student/pdbg-lessons/own/steps.c", learn("./own"))), &["/* new */"]);
    site.sh(r"sed -i 's/MPI_Finalize();/for (;;);/' student/pdbg-lessons/own/steps.c");
    let mut screen = Terminal::open(&site, 80, 24, &learn("./own"));
    screen.shows(&["You have edited your copy", "2 stopped"]);
    screen.press("C").shows(&["Ctrl-C gives up"]);
    eventually(|| if site.run("pgrep -f '^/.*/own/steps$'").status == 0 { Ok(()) } else { Err(String::new()) });
    screen.press("\x03").shows(&["Not right yet", "2 stopped"]);
    screen.press("q").shows(&["To take it up again"]);
    site.sh("echo oops >>student/pdbg-lessons/own/steps.c");
    site.run(&learn("./own")).fails(1, &["does not compile", "--reset"]);
    assert_has(
        &site.sh(&format!("{} && cat student/pdbg-lessons/own/old1-steps.c", learn("./own --reset"))),
        &["2. Make it 7.", "oops"],
    );

    std::fs::write(site.path("own/lesson.toml"), guide.replace("= '@branch'", "= 'no such'")).unwrap();
    site.run(&learn("./own")).fails(1, &["task 1", "'no such'"]);
    site.run(&learn("99")).fails(1, &["no lesson '99'"]);
    site.sh(r#"printf 'version = 1\n\n[lessons]\nbranch = "started"\nranks = "done"\n' >student/.local/state/pdbg/progress.toml"#);
    assert_has(&site.sh(&learn("")), &["done\n", "started\n", "Next: pdbg learn 2"]);
}

#[test]
fn a_lesson_may_have_several_source_files() {
    let site = Site::any();
    site.sh(r#"rm -rf student parts; mkdir student parts; cd parts
        echo 'int seven(void);' >seven.h; echo 'int seven(void) { return 6; }' >seven.c
        printf '#include <mpi.h>\n#include <stdio.h>\n#include "seven.h"\nint main() { MPI_Init(0, 0); printf("%%d\\n", seven()); MPI_Finalize(); }\n' >main.c
        printf 'title = "Parts"\nsource = "seven.c"\nother_sources = ["main.c", "seven.h"]\nranks = 1\ntask = []\n[fix]\nsay = "7"\noutput = ["7"]\n' >lesson.toml"#);
    let check = || site.run(&format!("{HOME} MPICC=mpicc.mpich; pdbg learn ./parts --check"));
    assert_has(&check().stdout, &["but prints '6'"]);
    site.sh("sed -i s/6/7/ student/pdbg-lessons/parts/seven.c");
    assert_has(&check().stdout, &["Your fix is right"]);
}
