//! Data across ranks: statistics, parts, sets, watchpoints, traces, calls, threads and restart.

use serde_json::{Value, json};

use crate::support::*;

fn at(mark: &str) -> usize {
    line("data.cpp", mark)
}

fn ready<'a>(site: &'a Site, source: &str, arguments: &str) -> Session<'a> {
    let mut pdbg = Session::start(site, &format!("run -n 3 {} {arguments}", site.build(source, "mpich")));
    pdbg.moves(&format!("advance {}", line(source, "ready")), "stopped");
    pdbg
}

fn gdb_version(site: &Site) -> u32 {
    site.sh(r"env -u PYTHONHOME -u LD_LIBRARY_PATH gdb --version | sed -n 's/.*GNU gdb.* \([0-9]*\)\..*/\1/p'")
        .parse()
        .unwrap()
}

fn fields(reply: &Value, names: &str) -> Value {
    names.split(' ').map(|name| reply[name].clone()).collect()
}

fn variables(list: &Value) -> Vec<String> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|variable| format!("{} {}", variable["name"].as_str().unwrap(), values(variable).join(" ")))
        .collect()
}

#[test]
fn stats_find_the_one_nan_and_values_open_in_cpp() {
    let site = Site::any();
    let mut pdbg = ready(&site, "data.cpp", "");
    let all = "count min max max_index nan nan_ranks nan_index inf";
    assert_eq!(fields(&pdbg.ok("stats field"), all), json!([3000000, 0.0, 1998.0, [999, 999], 2, "2", [600, 40], 0]));
    assert_eq!(fields(&pdbg.ok("stats flat[600000]@1000"), "count min nan nan_index"), json!([3000, 600.0, 1, 600040]));
    assert_eq!(fields(&pdbg.ok("on 0 stats flat[0]@1000@2"), "mean max_index"), json!([500.0, [1, 999]]));
    assert_eq!(fields(&pdbg.ok("stats row"), "count max max_ranks min_ranks"), json!([9, 5.0, "2", "0-2"]));
    assert_eq!(fields(&pdbg.ok("stats rank * 2"), "count mean max_ranks"), json!([3, 2.0, "2"]));
    assert_has(&pdbg.error("stats flat"), &["flat[0]@100"]);
    assert_has(&pdbg.error("stats first"), &["no number"]);
    assert_has(&pdbg.error("stats flat[0]@999999999"), &["cannot be read"]);
    assert_eq!(pdbg.ok("on 2 view field[600]")["rows"][40], json!(["NaN"]));

    let parts = pdbg.ok("expand first");
    let next = parts["variables"][1]["expression"].as_str().unwrap();
    assert_eq!(variables(&pdbg.ok(&format!("expand {next}"))["variables"]), ["id 0=0 1=1 2=2", "next 0-2=0x0"]);
    assert_eq!(variables(&pdbg.ok("expand row")["variables"])[2], "[2] 0=3 1=4 2=5");
    assert_eq!(variables(&pdbg.ok("expand ages")["variables"]), [r#"["a, b"] 0-2=1"#]);

    assert_eq!(pdbg.ok("defset hot if residual > 1")["ranks"], "2");
    assert_eq!(pdbg.ok("defset cold all,!hot")["ranks"], "0-1");
    assert_eq!(pdbg.ok("sets")["sets"], json!([{"ranks": "2", "name": "hot"}, {"ranks": "0-1", "name": "cold"}]));
    pdbg.ok("on hot set var residual = 0.01");
    assert_eq!(values(&pdbg.ok("print residual")), ["0-2=0.01"]);
    assert_has(&pdbg.error("print twice(rank)"), &["`call`"]);
    assert_eq!(values(&pdbg.ok("on cold call twice(rank)")), ["0=0", "1=2"]);
}

#[test]
fn fortran_arrays_keep_their_bounds() {
    let site = Site::any();
    let mut pdbg = ready(&site, "data.f90", "");
    assert_eq!(fields(&pdbg.ok("stats u"), "count max max_ranks max_index"), json!([3000000, 7.0, "2", [10, 20]]));
    assert_eq!(fields(&pdbg.ok("stats u(10, 30:2:-2)"), "count max_index"), json!([45, 20]));
    assert_eq!(fields(&pdbg.ok("stats m%x"), "max max_index"), json!([3.0, 1]));
    assert_has(&pdbg.error("stats u(0:1000,1)"), &["outside the bounds"]);
    assert_eq!(pdbg.ok("on 1 view u(9:11,19:21)")["rows"][1], json!([1.0, 6.0, 1.0]));
    assert_eq!(pdbg.ok("expand m")["variables"][1]["expression"], "m%x");
    assert_eq!(variables(&pdbg.ok("expand m%x")["variables"]), ["(-1) 0-2=1", "(0) 0-2=2", "(1) 0-2=3"]);
    assert_eq!(values(&pdbg.ok("on 1 print u(9:11,20)")), ["1=(1, 6, 1)"]);
    assert_eq!(values(&pdbg.ok("on 1 print u(10:11,20:22:2)")), ["1=((6, 1) (1, 1))"]);
    assert_eq!(pdbg.ok("expand u")["variables"][0]["name"], "(:,1)");
    // gdb 8 has none of Fortran's intrinsics.
    let odd = if gdb_version(&site) < 9 { "rank" } else { "mod(rank, 2)" };
    assert_eq!(pdbg.ok(&format!("defset odd if {odd} .eq. 1"))["ranks"], "1");
    pdbg.ok("on 0 set var rank = 2");
    pdbg.ok(&format!("break {} if rank == 2", line("data.f90", "last")));
    assert_eq!(pdbg.moves("continue", "stopped")[0], format!("0,2 stopped data:{}", line("data.f90", "last")));
}

#[test]
fn references_stand_for_their_values_and_stats_take_other_kinds_of_numbers() {
    let site = Site::any();
    let mut pdbg = ready(&site, "kinds.cpp", "");
    assert_eq!(values(&pdbg.ok("print sum")), ["0-2=1"]);
    assert_eq!(values(&pdbg.ok("set var sum += 1")), ["0-2=2"]);
    assert!(variables(&pdbg.ok("locals")["variables"]).contains(&"step 0-2=2".to_owned()));
    assert_eq!(fields(&pdbg.ok("stats wave"), "count max nan nan_index"), json!([6, 5.0, 3, 1]));
    assert_eq!(fields(&pdbg.ok("stats flags"), "count min_index"), json!([9, 1]));
    assert_eq!(fields(&pdbg.ok("stats close"), "count max_index"), json!([6, 1]));
    for atoms in ["atoms", "pair", "pair[0]@2"] {
        assert_eq!(fields(&pdbg.ok(&format!("stats {atoms}.id")), "count max max_index"), json!([6, 9.0, 1]));
    }
    assert_eq!(fields(&pdbg.ok("stats atoms.at"), "count max max_index"), json!([12, 4.0, [1, 0]]));
    assert_eq!(fields(&pdbg.ok("stats atoms.at[1]"), "count max"), json!([6, 3.0]));
    assert_has(&pdbg.error("stats atoms"), &["struct Atom; name a member: atoms.NAME"]);
    assert_has(&pdbg.error("stats atoms.far[0]"), &["outside the elements"]);
    assert_has(&pdbg.error("defset odd if sum = 0"), &["write =="]);

    pdbg.ok(&format!("break {} if *(int *) 0", line("kinds.cpp", "added")));
    pdbg.ok("watch sum");
    pdbg.moves("continue", "stopped");
    assert_eq!(fields(&pdbg.event_with("stopped", "old"), "old new"), json!(["2", "4"]));
    assert_has(&pdbg.event_with("warning", "text").to_string(), &["condition cannot be evaluated"]);
}

#[test]
fn members_of_a_fortran_class_are_read_and_watched() {
    let site = Site::any();
    let mut pdbg = ready(&site, "kinds.f90", "");
    assert_eq!(values(&pdbg.ok("print self%u(2) + self%dt")), ["0-2=3"]);
    assert_eq!(fields(&pdbg.ok("stats self%u"), "count max_index"), json!([9, 3]));
    assert_eq!(fields(&pdbg.ok("stats loc"), "count max"), json!([6, 4.0]));
    assert_eq!(fields(&pdbg.ok("stats many%dt"), "count max max_index"), json!([12, 5.0, 2]));
    assert_eq!(fields(&pdbg.ok("stats many(1:2)%u"), "count max max_index"), json!([18, 9.0, [2, 1]]));
    assert_eq!(pdbg.ok("stats none")["count"], 0);
    assert_eq!(fields(&pdbg.ok("stats backwards"), "min min_index max_index"), json!([1.0, 3, 1]));
    for (offset, watched) in [(1, "self%dt"), (2, "self%u(2)")] {
        pdbg.ok(&format!("watch {watched}"));
        let place = format!("0-2 stopped solvers::advance:{}", line("kinds.f90", "ready") + offset);
        assert_eq!(pdbg.moves("continue", "stopped"), [place]);
    }
}

#[test]
fn a_breakpoint_on_a_fortran_end_stops_after_the_last_statement() {
    let site = Site::any();
    let mut pdbg = Session::start(&site, &format!("run -n 1 {}", site.build("kinds.f90", "mpich")));
    let end = line("kinds.f90", "end");
    pdbg.ok(&format!("break {end}"));
    assert_eq!(pdbg.moves("continue", "stopped"), [format!("0 stopped solvers::advance:{end}")]);
    assert_eq!(values(&pdbg.ok("print self%u(2)")), ["0=7"]);
}

#[test]
fn user_code_takes_files_and_folders_and_says_when_nothing_matches() {
    let site = Site::any();
    site.sh("mkdir -p code/mine && cp steps.c code/mine && mpicc.mpich -g -o in-folder code/mine/steps.c");
    let status = |glob: &str| site.run(&format!("pdbg run --batch -e status --user-code '{glob}' -n 1 ./in-folder"));
    for glob in ["./code/mine/*", "code/", "*.c"] {
        assert_has(&status(glob).stdout, &["main  steps.c:"]);
    }
    assert_has(&status("theirs").stderr, &["matches --user-code theirs"]);
}

#[test]
fn an_empty_array_with_a_huge_extent_does_not_hang_gdb() {
    let site = Site::any();
    let mut pdbg = ready(&site, "data.f90", "");
    assert_eq!(variables(&pdbg.ok("locals")["variables"])[0], "hollow 0-2=()");
    assert_eq!(values(&pdbg.ok("print hollow")), ["0-2=()"]);
}

#[test]
fn watch_trace_ignore_catch_and_stop_all() {
    let site = Site::any();
    let mut pdbg = ready(&site, "data.cpp", "linger");
    assert_has(&pdbg.error("watch field"), &["hardware"]);
    pdbg.ok("watch total");
    pdbg.ok("display total");
    assert_eq!(variables(&pdbg.ok("continue")["displays"]), ["total 0-2=1"]);
    assert_eq!(fields(&pdbg.event_with("stopped", "old"), "ranks old new"), json!(["0-2", "0", "1"]));
    pdbg.ok("delete 1");

    pdbg.ok(&format!("on 0 trace {} i, total", at("body")));
    pdbg.ok(&format!("break {}", at("body")));
    pdbg.ok("ignore 3 2");
    pdbg.moves("continue", "stopped");
    assert_eq!(values(&pdbg.ok("print i")), ["0-2=4"]);
    let traces: Vec<_> =
        pdbg.events.iter().filter(|event| event["event"] == "trace").map(|event| event["values"].clone()).collect();
    assert_eq!(traces, [("2", "1"), ("3", "3"), ("4", "6")].map(|(i, total)| json!({"i": i, "total": total})));

    pdbg.ok("catch throw");
    assert_eq!(pdbg.moves("on 1 continue", "stopped"), [format!("1 stopped main:{}", at("throw"))]);
    pdbg.ok(&format!("break --stop-all {}", at("end")));
    assert!(pdbg.moves("continue", "stopped").iter().all(|group| group.contains(" stopped ")));
}

#[test]
fn a_call_that_never_returns_is_given_up() {
    let site = Site::any();
    let mut pdbg = Session::start(&site, &format!("run --timeout 3 -n 1 {}", site.build("data.cpp", "mpich")));
    let before = groups(&pdbg.ok("status"));
    assert_has(&pdbg.error("call forever()"), &["given up"]);
    assert_eq!(groups(&pdbg.ok("status")), before);
    assert_eq!(values(&pdbg.ok("print argc")), ["0=1"]);
    assert_has(&pdbg.error("print twice(1)"), &["never calls"]);
}

#[test]
fn splits_and_rejoins_are_told_and_restart_keeps_breakpoints_and_sets() {
    let site = Site::any();
    let at = |mark| line("steps.c", mark);
    let mut pdbg = Session::start(&site, &format!("run -n 4 {}", site.build("steps.c", "mpich")));
    pdbg.ok(&format!("break {}", at("branch")));
    pdbg.moves("continue", "stopped");
    let split = &pdbg.ok("next")["regroupings"][0];
    assert_eq!(
        (fields(split, "kind line"), fields(&split["groups"][1], "ranks line")),
        (json!(["split", at("branch")]), json!(["2", at("odd")]))
    );
    pdbg.ok("defset odd diverged");
    pdbg.ok("expect odd");
    assert!(groups(&pdbg.ok("status")).iter().all(|group| !group.contains("diverged")));
    assert_eq!(
        fields(&pdbg.ok(&format!("advance {}", at("barrier")))["regroupings"][0], "kind line"),
        json!(["rejoin", at("barrier")])
    );

    let (program, before) = (site.build("steps.c", "mpich"), groups(&pdbg.ok("status")));
    site.sh(&format!("mv {program} moved"));
    let refusal = pdbg.error("restart");
    site.sh(&format!("mv moved {program}"));
    assert_has(&refusal, &["no program", "left as it was"]);
    assert_eq!(groups(&pdbg.ok("status")), before);
    assert_eq!(groups(&pdbg.ok("restart")), [format!("0-3 stopped main:{}", at("start"))]);
    assert_eq!(pdbg.moves("continue", "stopped"), [format!("0-3 stopped main:{}", at("branch"))]);
    assert_eq!(values(&pdbg.ok("on odd print mine")), ["2=4"]);
    assert_eq!(pdbg.finish(), 0);
}

#[test]
fn a_step_from_a_breakpoint_moves_although_other_threads_stop_first() {
    let site = Site::any();
    let at = |mark| line("team.c", mark);
    let program = site.build_with("team.c", "mpich", "-g -O0 -fopenmp");
    let mut pdbg = Session::start(&site, &format!("run -n 1 {program} again"));
    pdbg.ok(&format!("break {}", at("first")));
    for _ in 0..40 {
        pdbg.moves("continue", "stopped");
        assert_eq!(pdbg.moves("next", "stopped"), [format!("0 stopped main._omp_fn.0:{}", at("second"))]);
    }
}

#[test]
fn a_step_in_a_parallel_region_stays_with_its_thread_and_comes_out_in_the_main_one() {
    let site = Site::any();
    let at = |mark| line("team.c", mark);
    let mut pdbg =
        Session::start(&site, &format!("run -n 2 {}", site.build_with("team.c", "mpich", "-g -O0 -fopenmp")));
    pdbg.ok(&format!("on 0 break {} if me == 0", at("first")));
    pdbg.ok(&format!("on 1 break {} if me == 2", at("first")));
    assert_eq!(pdbg.moves("continue", "stopped"), [format!("0-1 stopped main._omp_fn.0:{}", at("first"))]);
    assert_eq!(
        pdbg.ok("on 1 threads")["threads"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["current"] == true && row["thread"] != 1)
            .count(),
        1
    );
    assert_has(&pdbg.ok("where all").to_string(), &["libgomp"]);
    pdbg.ok(&format!("break {}", at("first")));
    assert_eq!(pdbg.moves("next", "stopped"), [format!("0-1 stopped main._omp_fn.0:{}", at("second"))]);
    assert_eq!(values(&pdbg.ok("print me")), ["0=0", "1=2"]);
    pdbg.ok("delete");
    let places = pdbg.moves("finish", "stopped");
    assert!(places.len() == 1 && places[0].starts_with("0-1 stopped main:"), "{places:?}");
    pdbg.ok("thread 2");
    assert_has(&pdbg.error("thread 99"), &["`threads`"]);
}

#[test]
fn ranks_in_a_parallel_region_of_a_cpp_function_are_one_group_whatever_their_threads() {
    let site = Site::any();
    site.sh(
        "sed 's/ main(/ work(/' team.c >team.cpp && echo 'int main(int c, char **v) { return work(c, v); }' >>team.cpp",
    );
    let program = site.build_with("team.cpp", "mpich", "-g -O0 -fopenmp");
    let mut pdbg = Session::start(&site, &format!("run -n 2 {program}"));
    let first = line("team.c", "first");
    assert_eq!(pdbg.ok(&format!("on 0 break {first} if me == 0"))["function"], "work._omp_fn.0");
    pdbg.ok(&format!("on 1 break {first} if me == 2"));
    assert_eq!(pdbg.moves("continue", "stopped"), [format!("0-1 stopped work._omp_fn.0:{first}")]);
}

#[test]
fn restart_keeps_ignore_counts() {
    let site = Site::any();
    let mut pdbg = Session::start(&site, &format!("run -n 1 {} deep", site.build("hostile.c", "mpich")));
    for command in ["break descend", "ignore 1 3", "restart", "continue"] {
        pdbg.ok(command);
    }
    assert_eq!(values(&pdbg.ok("print depth")), ["0=99997"]);
}

#[test]
fn fortran_construct_names_show_only_while_they_mean_something() {
    let site = Site::any();
    let mut pdbg = ready(&site, "associate.f90", "");
    assert_eq!(values(&pdbg.ok("print sample%decay + special%decay")), ["0-2=1"]);
    assert_eq!(values(&pdbg.ok("print table")), ["0-2=((1, 1, 1) ...) (its length is unknown; give a slice)"]);
    pdbg.ok(&format!("until {}", line("associate.f90", "first")));
    let locals = variables(&pdbg.ok("locals")["variables"]);
    assert_eq!(locals[..2], ["column 0-2=<not set yet>", "id 0-2=<not set yet>"]);
    assert_has(&pdbg.error("print id"), &["not set yet", "next line"]);
    pdbg.ok("next");
    assert_eq!(values(&pdbg.ok("print sum(column) + id")), ["0-2=8"]);
}
