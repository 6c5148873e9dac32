//! The two mini-applications, `heat` in Fortran and `shock` in C++: their data, their stepping and their planted faults.
//! `TEST_FC` and `TEST_CXX` name other compilers.

use serde_json::{Value, json};

use crate::support::*;

fn build(site: &Site, name: &str) {
    let chosen = |variable: &str, usual: &str| std::env::var(variable).unwrap_or(usual.to_owned());
    let command = match name {
        "heat" => format!(
            "{} *.f90 -I/usr/include/$(gcc -dumpmachine)/mpich -lmpichfort -lmpich",
            chosen("TEST_FC", "gfortran")
        ),
        _ => format!("OMPI_CXX={} mpicxx.openmpi -std=c++20 -DOMPI_SKIP_MPICXX *.cpp", chosen("TEST_CXX", "g++")),
    };
    site.sh(&format!("cd {name} && {command} -g -O0 {} -o app", chosen("TEST_FLAGS", "")));
}

/// `FILE:LINE` of a mark in one of the application's files.
fn at(file: &str, mark: &str) -> String {
    format!("{}:{}", file.split_once('/').unwrap().1, line(file, mark))
}

fn start<'a>(site: &'a Site, name: &str, size: u32) -> Session<'a> {
    build(site, name);
    Session::start(site, &format!("run -n 2 {name}/app {size}"))
}

/// Each command's values, or its error, must hold the text beside it. All misses are told at once.
fn answers(pdbg: &mut Session<'_>, expected: &[(&str, &str)]) {
    let miss = |&(command, text): &(&str, &str)| {
        pdbg.send(command);
        let reply = pdbg.reply();
        let answer = match reply["error"].as_str() {
            Some(error) => format!("error: {error}"),
            None if reply["variables"].is_array() => listed(&reply).join("; "),
            None if reply["groups"].is_array() => values(&reply).join(" "),
            None => reply.to_string(),
        };
        let fits = text.split('…').all(|part| format!("{answer}$").contains(part));
        (!fits).then(|| format!("{command}\n  wanted {text}\n  got    {answer:.600}"))
    };
    let misses: Vec<String> = expected.iter().filter_map(miss).collect();
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

fn listed(reply: &Value) -> Vec<String> {
    let each = |variable: &Value| format!("{} {}", variable["name"].as_str().unwrap(), values(variable).join(" "));
    reply["variables"].as_array().unwrap().iter().map(each).collect()
}

fn place(pdbg: &mut Session<'_>, command: &str) -> String {
    let reply = pdbg.ok(command);
    assert_eq!(reply["groups"].as_array().map(Vec::len), Some(1), "{reply}");
    format!(
        "{}:{}",
        reply["groups"][0]["file"].as_str().unwrap().rsplit('/').next().unwrap(),
        reply["groups"][0]["line"]
    )
}

#[test]
fn fortran_fields_of_ten_million_cells_are_read() {
    let site = Site::any();
    let mut pdbg = start(&site, "heat", 250);
    answers(&mut pdbg, &[("locals", "overall 0-1=<not set yet>…rank 0-1=<not set yet>")]);
    pdbg.moves(&format!("advance {}", at("heat/4_main.f90", "ready")), "stopped");
    let numbers = pdbg.ok("stats grid%conductivity");
    assert_eq!(
        json!([numbers["count"], numbers["max"], numbers["max_ranks"], numbers["max_index"]]),
        json!([19800000, 4000.0, "1", [7, 3, 2]])
    );
    answers(
        &mut pdbg,
        &[
            ("locals", "rank 0=0 1=1…overall 0-1=<not set yet>…grid 0-1=( …is_stable 0-1=.TRUE."),
            ("print grid%nx + grid%extent%ny", "0-1=398$"),
            ("print grid%label", "0-1='copper'$"),
            ("print grid%label(2:3) == 'op'", "0-1=.TRUE.$"),
            ("print grid%t(6:8, 3, 2)", "0-1=(2, 2.5, 2)$"),
            ("print grid%t", "(1, <repeats 200 times>)…(cut: the first 200 elements)"),
            ("print grid%t(200, 1, 1)", "error: 200 is outside the bounds 0:199"),
            ("print grid%spare", "0-1=<not allocated>$"),
            ("print allocated(grid%t) .and. .not. allocated(grid%spare)", "0-1=.TRUE.$"),
            ("print shape(grid%t)", "0-1=(200, 200, 250)$"),
            ("print lbound(grid%t, dim=1) + size(grid%probes)", "0-1=5$"),
            ("print maxloc(grid%conductivity)", "0=(1, 1, 1) 1=(7, 3, 2)$"),
            ("print count(grid%conductivity > 1 .and. .not. isnan(grid%t(1:198, :, :)))", "0=0 1=1$"),
            ("print maxval(abs(grid%probes%t - 45)) + sum(grid%probes%id, grid%probes%t > 30)", "0-1=44$"),
            ("print any(history > 119) .and. all(history > 0)", "0-1=.TRUE.$"),
            ("print sum(history, 1)", "along one dimension"),
            ("set var word = 'ab'", "0-1='ab      '$"),
            ("print grid%probes(:)%t", "0-1=(10, 20, 30, 40, 50)$"),
            ("print grid%probes(5:1:-2)%position(2)", "0-1=(10, 6, 2)$"),
            ("print grid%probes(2)", "0-1=( id = 2, t = 20, position = (2, 4, 6) )$"),
            ("print grid%nope", "error: There is no member named nope"),
            ("print spectrum(3)", "0-1=(5,12)$"),
            ("print/x planes", "0-1=0xfa$"),
            ("stats grid%probes%t", r#""count":10…"max":50.0…"max_index":5"#),
            ("stats grid%probes", "name a component: grid%probes%NAME"),
            ("stats grid%spare", "error: …grid%spare is not allocated"),
            ("stats grid%t(7, 3, 250:1:-1)", r#""count":500…"min_index":1"#),
            ("stats spectrum", r#""max":13.0"#),
            ("view grid%t", r#""plane":"(:,:,1)"…"shape":[200,200]"#),
            ("view grid%t(6:7, 3, 2:3)", r#""rows":[[2.0,3.0],[2.5,3.0]]"#),
            ("view history", r#""plane":"(:,:,1,1)"…"rows":[[1.0,3.0,5.0],[2.0,4.0,6.0]]"#),
            ("expand grid", "t 0-1=(((1, <repeats…spare 0-1=<not allocated>; probes 0-1=(( id = 1"),
            ("expand grid%t", "(:,:,2) 0-1=((2, "),
            ("expand grid%probes", "(5) 0-1=( id = 5, t = 50"),
            ("whatis grid%t", "(0:199,200,250)$"),
            ("ptype grid", "Type slab…:: conductivity…not allocated :: spare"),
            ("x/2fg grid%probes(2)%position", "0-1=+0: 2 4$"),
            ("set var grid%t(1, 1, 250) = 3 * grid%nx", "0-1=594$"),
            ("print grid%t(1, 1, 250)", "0-1=594$"),
            ("search conductivity(7", r#""count":1…4_main.f90"#),
        ],
    );
}

#[test]
fn fortran_names_mean_what_the_compiler_took_them_for() {
    let site = Site::any();
    let mut pdbg = start(&site, "heat", 3);
    let solver = |mark| at("heat/3_solver.f90", mark);
    pdbg.ok(&format!("tbreak {}", solver("reporting")));
    pdbg.moves("continue", "stopped");
    answers(
        &mut pdbg,
        &[
            ("print every", "0-1=1000$"),
            ("print backwards", "0-1=(50, 30, 10)$"),
            ("info args", "backwards 0-1=(50, 30, 10); spectrum 0-1=((3,4), (0,1), (5,12))$"),
            ("locals", "title 0-1='slab', ' ' <repeats 28 times>…every 0-1=1000"),
            ("print step", "error: step is not in scope here; write …clock::step…output::step"),
            ("print clock::step", "0-1=0$"),
            ("print sleep", r#"error: No symbol "sleep""#),
        ],
    );
    pdbg.moves("finish", "stopped");
    pdbg.moves(&format!("advance {}", solver("reporting")), "stopped");
    answers(&mut pdbg, &[("print backwards", "0-1=(2, 2, 2.5, 2, 2)$"), ("stats backwards", r#""max_index":3"#)]);

    assert_has(&pdbg.error(&format!("break {} if sleep == 2", solver("advancing"))), &["No symbol"]);
    pdbg.ok(&format!("break {} if step == 2", solver("advancing")));
    assert_eq!(place(&mut pdbg, "continue"), solver("advancing"));
    answers(
        &mut pdbg,
        &[
            ("print step", "0-1=2$"),
            ("print time + interval", "0-1=0.2"),
            ("locals", "change 0-1=<not set yet>…step 0-1=2…interval 0-1=0.1"),
            ("breakpoints", r#""hits":2…"tested":4"#),
            ("set var time = 5", "0-1=5$"),
        ],
    );
    pdbg.ok("delete");
    pdbg.ok(&format!("tbreak {} if at == 7 .and. j == 3", solver("contained")));
    assert_eq!(place(&mut pdbg, "continue"), solver("contained"));
    answers(&mut pdbg, &[("print j + 10*k + 100*step", "0-1=213$"), ("print field%nx", "0-1=198$")]);

    // The planted fault.
    pdbg.ok(&format!("break --stop-all {} if field%conductivity(i, j, k) > 1.5", solver("cell")));
    let stopped = pdbg.moves("continue", "stopped");
    assert!(
        stopped
            .iter()
            .any(|group| group.contains("1 stopped")
                && group.contains(&format!(":{}", line("heat/3_solver.f90", "cell")))),
        "{stopped:?}"
    );
    answers(&mut pdbg, &[("on 1 print 100*i + 10*j + k", "1=732$")]);
    pdbg.ok("delete");
    pdbg.ok("focus 1");
    pdbg.ok("watch hottest");
    pdbg.moves("continue", "stopped");
    answers(&mut pdbg, &[("print hottest > 1000", "1=.TRUE.$")]);
}

#[test]
fn cpp_containers_and_accessors_are_read_without_calls() {
    let site = Site::any();
    let mut pdbg = start(&site, "shock", 10_000);
    answers(&mut pdbg, &[("locals", "rank 0-1=<not set yet>; ranks 0-1=<not set yet>$")]);
    pdbg.moves(&format!("advance {}", at("shock/main.cpp", "ready")), "stopped");
    let numbers = pdbg.ok("stats domain.energy().values()");
    assert_eq!(
        json!([numbers["count"], numbers["min"], numbers["min_ranks"], numbers["min_index"]]),
        json!([20000000, -1.0, "1", 3007])
    );
    answers(
        &mut pdbg,
        &[
            ("locals", "total 0-1=<not set yet>; seed 0-1=<not set yet>$"),
            ("print domain.numElem()", "0-1=10000000$"),
            ("print domain.e(3, 7)", "0=1 1=-1$"),
            ("print domain.energy().rows() * kColumns", "0-1=10000000$"),
            ("print domain.gamma() > 1.5", "0=false 1=true$"),
            ("print domain.material()", r#"0="air" 1="helium"$"#),
            (r#"print domain.material() == "helium""#, "0=false 1=true$"),
            ("print domain.advanceCycle()", "error: pdbg never calls…`call`"),
            ("print smoothed(2)", "error: pdbg never calls"),
            ("print domain.cycle_", "0-1=0$"),
            (r#"print domain.constants["steam"]"#, "0-1=1.3$"),
            (r#"print domain.constants["neon"]"#, "no such key"),
            (r#"print domain.constants.count("air") + domain.constants.size()"#, "0-1=4$"),
            ("print domain.owners[8] + domain.owners.at(7)", "0-1=150$"),
            ("print domain.work[200] + domain.work.size()", "0-1=500$"),
            ("print domain.work[0]", "0-1=1$"),
            ("set var domain.work[1] = domain.work.size()", "0-1=299$"),
            ("print domain.work", "{1, 299, 3"),
            ("print ragged[0][1]", "outside the elements"),
            ("print domain.inlet->position[1]", "0-1=4$"),
            ("print domain.cells.back().t", "0-1=7.5$"),
            ("print domain.cells[0]@3.t", "0-1={0, 1.5, 3}$"),
            ("print table[1].size() == 3 && flags[1] && !flags[0]", "0-1=true$"),
            ("print/x domain.numElem()", "0-1=0x989680$"),
            ("stats domain.cells.t", r#""count":12…"max":7.5"#),
            ("stats domain.cells[0]@4.position[2]", r#""max":9.0"#),
            ("stats table", r#""count":12…"max_index":[1,2]"#),
            ("stats ragged", r#""count":6…"max_index":[2,1]"#),
            ("stats waves", r#""max":13.0"#),
            ("stats weights", r#""mean":1.5"#),
            ("stats window", r#""count":20…"min_index":7"#),
            ("stats ((float *) waves._M_impl._M_start)[0]@4", r#""max":12.0"#),
            ("view table", r#""rows":[[1.0,2.0,3.0],[4.0,5.0,6.0]]"#),
            ("view ragged", "differ in length"),
            ("view cube", r#""plane":"[0][:][:]"…"shape":[3,4]"#),
            ("whatis domain.cells[0].id", "0-1=shock::Index$"),
            ("whatis domain.e(1, 1)", "Real"),
            ("ptype shock::Cell", "position;"),
            ("x/2fg &cube[1][2][2]", "0-1=+0: 0 7$"),
            ("set var domain.e(0, 1) = domain.numElem()", "0-1=10000000$"),
            ("print domain.e(0, 1)", "0-1=10000000$"),
            ("defset odd if domain.e(3, 7) < 0", r#""ranks":"1""#),
            ("list field.hpp:1", "#pragma once"),
            ("search columns_ > 0", r#""count":1…field.hpp"#),
        ],
    );
}

#[test]
fn cpp_steps_pass_over_accessors_and_loops() {
    let site = Site::any();
    let mut pdbg = start(&site, "shock", 40);
    let (main, cell) = (|mark| at("shock/main.cpp", mark), at("shock/domain.cpp", "cell"));
    pdbg.moves(&format!("advance {}", main("ready")), "stopped");
    assert_eq!(pdbg.ok("step")["groups"][0]["function"], "smoothed");
    pdbg.moves("finish", "stopped");
    assert_eq!(place(&mut pdbg, "next"), main("seeded"));
    assert_has(pdbg.ok("skip rows")["text"].as_str().unwrap(), &["rows"]);
    assert_eq!(pdbg.ok("step")["groups"][0]["function"], "main");
    assert_eq!(place(&mut pdbg, &format!("until {}", main("sweeping"))), main("sweeping"));
    assert_eq!(place(&mut pdbg, "step"), cell);
    assert_eq!(pdbg.ok("until 8")["groups"][0]["function"], "main");

    // The planted fault.
    pdbg.ok(&format!("break --stop-all {cell} if energy_.values_[i * kColumns + j] < 0"));
    pdbg.moves("continue", "stopped");
    pdbg.ok("focus 1");
    answers(&mut pdbg, &[("info args", "i 1=3; j 1=7$"), ("print e(i, j)", "1=-1$")]);
    pdbg.ok("delete");
    pdbg.ok(&format!(r#"tbreak {cell} if j == 9 && e(i, j - 2) != e(i, j - 2) && material() == "helium""#));
    assert_eq!(place(&mut pdbg, "continue"), cell);
    answers(&mut pdbg, &[("info args", "i 1=3; j 1=9$")]);

    assert_eq!(pdbg.ok("rwatch e(5, 5)")["kind"], "rwatch");
    pdbg.moves("continue", "stopped");
    answers(&mut pdbg, &[("info args", "i 1=5; j 1=5$"), ("delete", ""), ("awatch e(6, 6)", r#""kind":"awatch""#)]);
    pdbg.moves("continue", "stopped");
    answers(&mut pdbg, &[("info args", "i 1=6; j 1=6$"), ("delete", "")]);
    pdbg.moves("finish", "stopped");
    let places: Vec<String> = (0..2).map(|_| place(&mut pdbg, "until")).collect();
    assert_eq!(places[1], main("swept"), "{places:?}");
}

#[test]
fn breakpoints_follow_their_lines_through_an_edit() {
    let site = Site::any();
    let mut pdbg = start(&site, "shock", 4);
    for mark in ["ready", "swept", "done"] {
        pdbg.ok(&format!("break {}", at("shock/main.cpp", mark)));
    }
    site.sh(r"sed -i -e '1i // one\n// two' -e '/@done/d' -e '/@swept/s/+ seed/- seed/' shock/main.cpp");
    build(&site, "shock");
    pdbg.ok("restart");
    pdbg.event_with("warning", "breakpoint 3 is deleted: its line of code");
    let lines: Vec<Value> =
        pdbg.ok("breakpoints")["breakpoints"].as_array().unwrap().iter().map(|point| point["line"].clone()).collect();
    assert_eq!(lines, ["ready", "swept"].map(|mark| line("shock/main.cpp", mark) + 2));
    assert_eq!(pdbg.ok("continue")["groups"][0]["line"], lines[0]);
    assert_has(&pdbg.error("restore"), &["no breakpoints"]);
}

#[test]
fn the_screen_finds_the_fortran_fault_and_offers_its_breakpoints_again() {
    let site = Site::any();
    build(&site, "heat");
    let run = "XDG_STATE_HOME=$PWD/state pdbg run -n 2 heat/app 250";
    let mut screen = Terminal::open(&site, 100, 30, run);
    screen.shows(&["4_main.f90", "<not set yet>"]);
    screen.press(&format!(":break {}\r", at("heat/4_main.f90", "ready"))).shows(&["breakpoint 1 at"]);
    screen.press("c").shows(&["hit breakpoint 1"]);
    screen.press(":display grid%la\t").shows(&["display grid%label"]);
    screen.press("\r").shows(&["'copper'"]);
    screen.press(":stats grid%conductivity\r").shows(&["4000", "(7,3,2)"]);
    screen.press(":view grid%t\r").shows(&["grid%t(:,:,1)"]);
    screen.press(">").shows(&["grid%t(:,:,2)", "2.5"]);
    screen.press(":view history\r").shows(&["history(:,:,1,1)"]);
    screen.press("}}>").shows(&["history(:,:,2,3)", "55"]);
    screen.press(":search curvature(\r").shows(&["3_solver.f90:25"]);
    screen.press("\r").shows(&["interval*change"]);
    screen.press(":3\r").shows(&["module state"]);
    screen.press("q");
    screen.finish();

    site.sh("sed -i '1i ! a new line' heat/4_main.f90");
    build(&site, "heat");
    let mut screen = Terminal::open(&site, 100, 30, run);
    screen.shows(&["The last session had 1 breakpoint and 1 display: R sets them again"]);
    screen.press("R").shows(&[&format!("4_main.f90:{}", line("heat/4_main.f90", "ready") + 1)]);
    screen.press("c").shows(&["'copper'"]);
    screen.press("q");
    screen.finish();
}

#[test]
fn the_screen_finds_the_cpp_fault_and_lends_the_terminal_to_an_editor() {
    let site = Site::any();
    build(&site, "shock");
    site.sh(r#"printf '#!/bin/sh\necho "editing $*"; read word; echo "$word" >typed\n' >editor; chmod +x editor"#);
    let run = "XDG_STATE_HOME=$PWD/state EDITOR=./editor pdbg run -n 2 shock/app 10000";
    let mut screen = Terminal::open(&site, 100, 30, run);
    screen.shows(&["main.cpp", "<not set yet>"]);
    screen.press("\x10field.h").shows(&["field.hpp"]);
    screen.press("\r").shows(&["#pragma once"]);
    screen
        .press(&format!(
            ":break --stop-all {} if this->energy_.values_[i * 1000 + j] < 0\r",
            at("shock/domain.cpp", "cell")
        ))
        .shows(&["breakpoint 1 at"]);
    screen.press("c").shows(&["hit breakpoint 1"]);
    screen.press(":on 1 print this->mate\t").shows(&["material_", "material("]);
    screen.press("()\r").shows(&["helium"]);
    screen.press("E").shows(&[&format!("editing +{} ", line("shock/domain.cpp", "cell")), "domain.cpp"]);
    screen.press("saved\r").shows(&["build it and type :restart"]);
    assert_eq!(site.sh("cat typed"), "saved");
    screen.press("q");
    screen.finish();
}

#[test]
fn members_complete_at_the_prompt() {
    let site = Site::any();
    build(&site, "shock");
    let mut prompt = Terminal::open(&site, 100, 30, "pdbg run --plain -n 1 shock/app 4");
    prompt.shows(&["(pdbg)"]);
    prompt
        .press(&format!("advance {}\r", at("shock/main.cpp", "ready")))
        .shows(&[&at("shock/main.cpp", "ready"), "stopped  main"]);
    prompt.until(|_, text| text.trim_end().ends_with("(pdbg)") && text.matches("stopped").count() == 2);
    prompt.press("print domain.inlet->pos\t").shows(&["domain.inlet->position"]);
    prompt.press("[2]\r").shows(&["[0] 6"]);
    prompt.press("quit\r");
    prompt.finish();
}
