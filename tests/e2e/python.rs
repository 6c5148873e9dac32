//! Python ranks and mpi4py, with Debian's interpreter or the one that `TEST_PYTHON` names.

use crate::support::*;
use crate::why::{await_verdict, explanation};

/// The cluster's module would break any Python.
pub const CLEAN: &str = "env -u PYTHONHOME -u LD_LIBRARY_PATH";

fn python() -> String {
    format!("{CLEAN} {}", std::env::var("TEST_PYTHON").unwrap_or("/usr/bin/python3".to_owned()))
}

pub fn site() -> Site {
    let site = Site::cluster();
    site.sh("cp python/* . && cc -g -shared -fPIC -o libextension.so extension.c");
    site
}

fn at(file: &str, mark: &str) -> usize {
    line(&format!("python/{file}"), mark)
}

/// Of each group: its ranks, and its frames from the innermost on.
pub fn stacks(reply: &serde_json::Value) -> Vec<String> {
    let name = |frame: &serde_json::Value| {
        let line = frame["line"].as_u64().map(|line| format!(":{line}")).unwrap_or_default();
        format!(
            " {}{line}{}",
            frame["function"].as_str().unwrap(),
            if frame["language"] == "python" { "py" } else { "" }
        )
    };
    let group = |group: &serde_json::Value| {
        group["ranks"].as_str().unwrap().to_owned()
            + &group["frames"].as_array().unwrap().iter().map(name).collect::<String>()
    };
    reply["groups"].as_array().unwrap().iter().map(group).collect()
}

#[track_caller]
fn await_stacks(site: &Site, id: &str, expected: &[&str]) {
    eventually(|| {
        let ran = site.run(&format!("pdbg stacks --json {id}"));
        (ran.json().last().is_some_and(|reply| reply["ok"] == true && stacks(reply) == expected))
            .then_some(())
            .ok_or(format!("{ran:?}"))
    });
}

fn sleeping_stack() -> String {
    let [sleep, relax, top] = ["sleep", "relax", "top"].map(|mark| at("values.py", mark));
    format!(
        "0-1 show:{sleep}py <lambda>:{relax}py relax:{} __init__:{relax}py <module>:{top}py",
        at("extension.c", "report")
    )
}

#[test]
fn frames_and_values_are_read_without_gdb() {
    let site = site();
    let id = site.job("-N2 -n2", &format!("srun {} values.py", python()), 2);
    await_stacks(&site, &id, &[&sleeping_stack()]);
    let all = site.sh(&format!("pdbg stacks --all {id}"));
    assert!(
        all.contains(&format!("wait_for  values.py:{}", at("values.py", "lock"))) && !all.contains("PyEval"),
        "{all}"
    );

    let mut pdbg = Session::start(&site, &format!("attach {id} --gdb /no/gdb"));
    for (expression, expected) in [
        ("step", "0=40 1=41"),
        ("RANK + 1 == 2", "0=False 1=True"),
        (
            "plain",
            r#"0-1=[None, False, -1180591620717411303424, 0.1, 1e+22, (1-2j), "it's\n", 'é€😀', b'a\xff', bytearray(b'b'), range(0, 3), (1,), {1, 3}, set()]"#,
        ),
        ("table, table['dt'], table[1, 2]", "0-1=({'dt': 0.5, 2: [], (1, 2): {}}, 0.5, {})"),
        ("others", "0-1=[Point(x=1, y=2), Mode.FAST, PosixPath('/a/b'), deque([67, 68, 69]), KeyError('k')]"),
        ("self.config, self.config.LIMIT, others[0].y", "0-1=(Config(rate=0.1, layers=[4, 2]), 7, 2)"),
        ("slotted, opened.extra, cycle, long[-2:], len(long)", "0-1=(Slotted(a=5), 5, [[...]], [998, 999], 1000)"),
        ("os.sep, closure", "0-1=('/', <function Trainer.show.<locals>.<lambda>>)"),
        ("grid, scalar", "0-1=(array(shape=(20, 30), dtype=float64), 0.1)"),
        ("small.T", "0-1=array([[1, 3], [2, 4]], shape=(2, 2), dtype=int16)"),
        ("turned[0, 1], turned.shape", "0=(59.0, (30, 20)) 1=(60.0, (30, 20))"),
    ] {
        assert_eq!(values(&pdbg.ok(&format!("print {expression}"))).join(" "), expected);
    }
    assert!(values(&pdbg.ok("print long"))[0].ends_with("198, 199, ...]"));
    let names = |reply: serde_json::Value| {
        reply["variables"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one["name"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let mut arguments = names(pdbg.ok("info args"));
    arguments.sort();
    assert_eq!(arguments, ["flag", "rest", "self", "step", "sweeps"]);
    assert_eq!(names(pdbg.ok("expand self.config")), ["rate", "layers"]);
    let numbers = pdbg.ok("stats grid");
    assert_eq!(
        serde_json::json!([numbers["count"], numbers["max"], numbers["nan_ranks"], numbers["nan_index"]]),
        serde_json::json!([1200, 600.0, "1", [2, 3]])
    );
    assert_eq!(pdbg.ok("view turned")["rows"][1][2], 88.0);
    for (command, words) in [
        ("print nothing", "name 'nothing' is not defined"),
        ("print self.config.depth", "is a property"),
        ("print table.keys()", "runs no code"),
        ("set var step = 1", "assigns nothing"),
        ("next", "does not step Python"),
        ("break values.py:5", "cannot stop at a Python line"),
    ] {
        assert_has(&pdbg.error(command), &[words]);
    }
    pdbg.ok("frame 4");
    assert_eq!(names(pdbg.ok("locals")), ["RANK", "library", "held"]);
    assert_has(&pdbg.ok("list").to_string(), &["@top"]);
    assert_eq!(pdbg.finish(), 0);

    site.sh(&format!("pdbg attach {id} --batch -e 'save job.pdbg'"));
    let mut saved = Session::start(&site, "open job.pdbg");
    assert_eq!(stacks(&saved.ok("where")), [sleeping_stack()]);
    assert_eq!(values(&saved.ok("print step")), ["0=40", "1=41"]);
}

#[test]
fn a_script_is_read_in_a_container_and_in_a_virtual_environment() {
    let site = site();
    site.sh(&format!("mkdir image && mv values.py libextension.so image && {} -m venv --copies --without-pip --system-site-packages venv", python()));
    let id = site.job("-N2 -n2", &format!("srun ./box.sh {CLEAN} $PWD/venv/bin/python values.py"), 2);
    await_stacks(&site, &id, &[&sleeping_stack()]);
    let mut pdbg = Session::start(&site, &format!("attach {id}"));
    assert_has(&pdbg.ok("list").to_string(), &["@sleep"]);
    let threads = pdbg.ok("threads");
    let waiter = threads["threads"].as_array().unwrap().iter().find(|thread| thread["function"] == "wait_for").unwrap();
    pdbg.ok(&format!("thread {}", waiter["thread"]));
    assert_eq!(values(&pdbg.ok("whatis lock")), ["0-1=_thread.lock"]);
}

#[test]
fn a_script_is_launched_and_its_extension_is_stepped() {
    let site = site();
    let mut pdbg = Session::start_behind(&site, CLEAN, &format!("run -n 2 {} extended.py", &python()[CLEAN.len()..]));
    assert_eq!(groups(&pdbg.ok("status")), ["0-1 stopped <module>:1"]);
    assert_has(&pdbg.error("step"), &["does not step Python"]);
    pdbg.ok(&format!("break extension.c:{}", at("extension.c", "report")));
    pdbg.moves("continue", "stopped");
    assert_eq!(values(&pdbg.ok("print done")), ["0=1", "1=2"]);
    pdbg.ok("up");
    assert_eq!(values(&pdbg.ok("print step, seen")), ["0-1=(0, [])"]);
    pdbg.ok("down");
    assert_eq!(pdbg.moves("next", "stopped"), [format!("0-1 stopped relax:{}", at("extension.c", "end"))]);
    assert_eq!(pdbg.moves("finish", "stopped"), [format!("0-1 stopped <module>:{}", at("extended.py", "relax"))]);
    assert_eq!(values(&pdbg.ok("print seen")), ["0=[1]", "1=[2]"]);
    pdbg.ok("delete");
    assert_eq!(pdbg.moves("continue", "stopped"), ["0-1 exited"]);
    pdbg.event_with("output", "total 6");
    assert!(pdbg.events.iter().all(|event| event["event"] != "warning"), "{:?}", pdbg.events);
}

#[test]
fn mpi4py_hangs_are_explained_with_python_lines() {
    let site = site();
    for (script, verdict, words) in [
        ("uneven_steps.py", "deadlock source 3", "Ranks 0-2 wait in MPI_Allreduce (uneven_steps.py:9) for rank 3."),
        ("messages.py ring", "deadlock source 0-3", "each for a message from the next rank with tag 7"),
        ("messages.py roots", "deadlock source 0", "Rank 0 waits in MPI_Bcast (messages.py:14) for rank 1."),
        (
            "messages.py half",
            "deadlock library 1",
            "Rank 1 waits in MPI_Allreduce (messages.py:17) on `half` for rank 3.",
        ),
        ("messages.py slow", "straggler source 2", "Rank 2 is asleep in <module> (messages.py:21)"),
    ] {
        let (kind, suspects) = (verdict.split(' ').next().unwrap(), verdict.rsplit(' ').next().unwrap());
        for (exec, verdict) in [("", verdict.to_owned()), ("pdbg exec", format!("{kind} recorded {suspects}"))] {
            let id = site.job("-N2 -n4", &format!("srun {exec} {} {script}", python()), 4);
            assert_has(explanation(&await_verdict(&site, &id, &verdict)), &[words]);
            site.sh(&format!("scancel {id}"));
        }
    }
    let id = site.job("-N2 -n4", &format!("srun {} messages.py healthy", python()), 4);
    assert_has(&site.sh(&format!("pdbg why {id}")), &["Progressing"]);
}

#[test]
fn an_uncaught_exception_is_a_crash() {
    let site = site();
    let ran = site.run(&format!("{CLEAN} pdbg run --unattended --json -n 4 {} exception.py", &python()[CLEAN.len()..]));
    let launched = ran.json().into_iter().find(|line| line["verdict"] == "crash").unwrap_or_else(|| panic!("{ran:?}"));
    assert_eq!((ran.status, &launched["variables"][0]["groups"][0]["value"]), (3, &"{}".into()));
    let id = site.job("-N2 -n4", &format!("srun {} exception.py", python()), 4);
    for reply in [launched, await_verdict(&site, &id, "crash source 2")] {
        assert_has(explanation(&reply), &["Rank 2 raised KeyError in load (exception.py:8)", "KeyError: 'dt'"]);
        assert_eq!(
            serde_json::json!([reply["findings"][0]["kind"], reply["line"], reply["language"]]),
            serde_json::json!(["exception", 8, "python"])
        );
    }
}

#[test]
fn polling_for_a_file_and_spinning_for_a_gpu_are_no_progress() {
    let site = site();
    let id = site.job("-N2 -n2", &format!("srun {} stale_lock.py", python()), 2);
    let wait = &await_verdict(&site, &id, "stalled stacks")["waits"][0];
    assert_eq!([&wait["ranks"], &wait["function"], &wait["path"]], ["0-1", "wait_for_build", "build.lock"]);

    site.sh(&format!("scancel {id}; cc -shared -fPIC -o libcudart.so gpu_stand_in.c"));
    let id = site.job("-N2 -n2", &format!("srun {} gpu.py", python()), 2);
    assert_has(&site.sh(&format!("pdbg why {id} && scancel {id}")), &["Progressing"]);
    let id = site.job("-N2 -n2", &format!("srun {} gpu.py for-ever", python()), 2);
    let wait = &await_verdict(&site, &id, "stalled stacks")["waits"][0];
    assert_eq!([&wait["kind"], &wait["call"]], ["gpu", "cudaStreamSynchronize"]);
}

#[test]
#[ignore = "needs a Python that pdbg cannot read"]
fn an_unknown_interpreter_gives_its_c_frames_and_one_line() {
    let site = site();
    let id = site.job("-N2 -n2", &format!("srun {} stale_lock.py", python()), 2);
    let ran = site.run(&format!("pdbg stacks {id}"));
    assert_eq!((ran.stdout.clone() + &ran.stderr).matches("only C frames are shown").count(), 1, "{ran:?}");
    assert_has(&ran.stdout, &["_PyEval_EvalFrameDefault"]);
}
