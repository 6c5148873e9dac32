//! The fuzz targets: every parser of pdbg's own, given any bytes. None may panic, hang or fill the memory.

use std::path::Path;
use std::time::SystemTime;

use crate::evaluate::python::{Evaluator, Value};
use crate::evaluate::{Interpreter, StackFrame, accessor_body};
use crate::job::LaunchLine;
use crate::model::{RankSet, Selector, host_list};
use crate::observe::ThreadStacks;
use crate::observe::mpi::{Recorded, Recorder};
use crate::symbols::tokens::{Language, tokens};
use crate::symbols::{Binaries, SourceFile, Symbols};
use crate::target::{
    CoreContents, CoreTarget, CoreThread, FileFinder, FilePart, FixtureTarget, Mappings, NATIVE, RECORDER_NAME,
    write_core,
};
use crate::wire::{self, Decoder, FromAgent, Greeting, Mark, ToAgent, Token};
use crate::{command, gdbmi, python, report};

pub struct FuzzTarget {
    pub name: &'static str,
    pub run: fn(&[u8]),
    /// An input that gets far.
    pub seed: fn() -> Vec<u8>,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub const TARGETS: &[FuzzTarget] = &[
    FuzzTarget {
        name: "gdbmi",
        run: |bytes| drop(gdbmi::parse(bytes)),
        seed: || br#"7^done,stack=[frame={level="0",func="a\303\n"}],x={}"#.into(),
    },
    FuzzTarget {
        name: "wire",
        run: messages,
        seed: || wire::encode(1, &FromAgent::Working("slow".to_owned())).unwrap_or_default(),
    },
    FuzzTarget { name: "selector", run: selector, seed: || b"0-63:2,!4,host:n[1-2],stopped".into() },
    FuzzTarget { name: "hosts", run: hosts, seed: || b"r[1-2]n[08-11,20]-ib,login".into() },
    FuzzTarget {
        name: "command",
        run: |bytes| drop(command::parse(&command::decode(bytes))),
        seed: || b"on 1-3 break ring.c:12 if rank == 2".into(),
    },
    FuzzTarget {
        name: "snapshot",
        run: |bytes| drop(report::snapshot::decode(&text(bytes)).map(|snapshot| report::html::page(&snapshot, None))),
        seed: || br#"{"format":"pdbg-snapshot","version":1}"#.into(),
    },
    FuzzTarget { name: "marks", run: marks, seed: || b"1: @pdbg:0 out 1 aGk=;".into() },
    FuzzTarget {
        name: "launch-line",
        run: launch_line,
        seed: || b"/bin/true -n 2 --host=a -x A /bin/sh : -n 1 /bin/ls".into(),
    },
    FuzzTarget {
        name: "expression",
        run: expression,
        seed: || b"mod(-n ** 2, 7) > (long) 1.5e3 ? 'a' : a(1:n:2)%b[0]@3 << 1u".into(),
    },
    FuzzTarget {
        name: "source",
        run: source,
        seed: || {
            b"#define UP(r) ((r + 1) % n)\nMPI_Recv(b, 1, MPI_INT, UP(r) ? a[2].x : -1 << 3, &\n mod(7, 2));".into()
        },
    },
    FuzzTarget {
        name: "mappings",
        run: |bytes| drop(Mappings::parse(&text(bytes), Path::new("/app")).module_at(0x1800).cloned()),
        seed: || b"1000-2000 r-xp 00000000 08:01 12 /app (deleted)\n3000-4000 rw-s 00001000 00:01 9 /dev/shm/a".into(),
    },
    FuzzTarget { name: "recorder", run: recorder, seed: ledger },
    FuzzTarget {
        name: "python-text",
        run: python_text,
        seed: || {
            b"(1, 'ab')[-1][::2] if 3 // 2 > 0 else a.b(c, d=1)\nTraceback (most recent call last):\n  File \"a\", line 1, in <module>\nE".into()
        },
    },
    FuzzTarget { name: "python-objects", run: python_objects, seed: heap },
    FuzzTarget {
        name: "editor-message",
        run: |mut bytes| while crate::ui::dap::read_request(&mut bytes).is_some() {},
        seed: || b"Content-Length: 29\r\n\r\n{\"seq\":7,\"command\":\"threads\"}".into(),
    },
    FuzzTarget { name: "core", run: core, seed: small_core },
];

fn messages(bytes: &[u8]) {
    let mut decoder = Decoder::default();
    for line in bytes.split(|&byte| byte == b'\n') {
        drop((Greeting::parse(line), decoder.push::<FromAgent>(line)));
    }
    drop((postcard::from_bytes::<FromAgent>(bytes), postcard::from_bytes::<ToAgent>(bytes)));
}

fn selector(bytes: &[u8]) {
    let all = RankSet::below(100);
    if let Ok(Ok(chosen)) =
        text(bytes).parse::<Selector>().map(|selector| selector.evaluate(&all, |_| Ok(RankSet::one(3))))
    {
        assert!((&chosen - &all).is_empty());
    }
}

fn hosts(bytes: &[u8]) {
    if let Ok(names) = host_list::expand(&text(bytes)) {
        host_list::fold(names.iter().map(String::as_str));
    }
}

fn marks(bytes: &[u8]) {
    let token = Token::random();
    Mark::parser(token)(&text(bytes).replace('0', &token.to_string()));
}

fn launch_line(bytes: &[u8]) {
    if let Ok(line) = LaunchLine::parse(text(bytes).split(' ').map(Into::into).collect()) {
        drop((line.cluster(), line.redirects_output(), line.with_shim(&["shim".into()], true)));
    }
}

fn source(bytes: &[u8]) {
    // No input may name a real file.
    let text = text(bytes).replace("include", "exclude");
    for path in ["a.c", "a.F90", "a.f"] {
        let file = SourceFile::parse(&text, Path::new(path));
        file.calls("MPI_Recv").for_each(|call| _ = file.argument(call, 3, "source"));
    }
}

/// In the frame of a program without debug information, where every name is a constant.
fn expression(bytes: &[u8]) {
    let (mut target, binaries, text) = (FixtureTarget::new(NATIVE), Binaries::default(), text(bytes));
    target.mappings = Mappings::parse("1000-2000 r-xp 00000000 00:01 9 /app", Path::new("/app"));
    target.put(0x1000, &[0; 0x1000]);
    let symbols = Symbols::new(&target, &binaries);
    for is_fortran in [false, true] {
        let frame = StackFrame { is_fortran, ..StackFrame::at(&symbols, 0x1000, 0).expect("the program is mapped") };
        let interpreter = Interpreter::new(&frame, &|name| (name.len() == 1).then_some(3), true);
        drop((interpreter.printed(&text, None), interpreter.respelled(&text)));
    }
    drop(accessor_body(&tokens(&text, Language::C).code));
}

fn python_text(bytes: &[u8]) {
    let text = text(bytes);
    drop(Evaluator::new(None).evaluate(text.lines().next().unwrap_or_default()).map(|value| value.text()));
    python::source::calls(python::source::statement(&text, 1)).iter().for_each(|call| _ = call.argument(1, "d"));
    drop((python::source::loops_around(&text, 3), python::tracebacks::uncaught(&text)));
}

/// As far as `pdbg open` reads it before any command.
fn core(bytes: &[u8]) {
    let Ok(file) = crate::system::memory_file("core", bytes) else { return };
    let part = FilePart { file: file.into(), range: 0..bytes.len() as u64 };
    let (Ok(contents), Ok(finder)) = (CoreContents::read(&part, part.range.end), FileFinder::new(&[], Vec::new()))
    else {
        return;
    };
    let (target, binaries) =
        (CoreTarget::new(contents, part, finder.into(), SystemTime::UNIX_EPOCH, None), Binaries::default());
    let symbols = Symbols::new(&target, &binaries);
    drop((target.start_strings(), ThreadStacks::name(&symbols, ThreadStacks::unwind(&symbols), Vec::new())));
}

fn small_core() -> Vec<u8> {
    let mappings = Mappings::parse("1000-2000 r-xp 00000000 08:01 12 /nowhere/app", Path::new("/nowhere/app"));
    let thread = CoreThread { id: 7, registers: vec![0x1800; 34] };
    write_core(&[thread], &mappings.modules().collect::<Vec<_>>(), &[(0x1000, b"\x7fELF\x02\x01\x01".repeat(20))])
}

const HEAP_AT: u64 = 0x1000;

/// `bytes` are an interpreter's memory. They start with its version, and its first object follows.
fn python_objects(bytes: &[u8]) {
    let mut target = FixtureTarget::new(NATIVE);
    target.put(HEAP_AT, bytes);
    let Ok((layout, _)) = python::Layout::of(&target, |_| Some(HEAP_AT)) else { return };
    let object = python::Object { address: HEAP_AT + 8, memory: &target, layout: &layout };
    drop((Value::of(object).text(), Value::of(object).parts("").count(), python::PythonFrame(object).variables()));
    drop(python::Python::new(&target, &layout, HEAP_AT).frames_of(1));
}

/// A list that holds itself, and its class.
fn heap() -> Vec<u8> {
    let mut words = [0; 48];
    words[..6].copy_from_slice(&[0x030c_0000, 1, HEAP_AT + 48, 1, HEAP_AT + 40, HEAP_AT + 8]);
    (words[9], words[10], words[27]) = (HEAP_AT + 80, u64::from_le_bytes(*b"list\0\0\0\0"), 1 << 25);
    bytemuck::cast_slice(&words).to_vec()
}

const RECORDER_AT: u64 = 0x1000;

/// `bytes` are the recorder's memory, which the program may have overwritten.
fn recorder(bytes: &[u8]) {
    let (mut target, binaries) = (FixtureTarget::new(NATIVE), Binaries::default());
    let table = format!("{RECORDER_AT:x}-9000 r-xp 00000000 00:01 9 /memfd:{RECORDER_NAME} (deleted)");
    target.mappings = Mappings::parse(&table, Path::new("/app"));
    target.put(RECORDER_AT, bytes);
    let symbols = Symbols::new(&target, &binaries);
    if let Ok(recorder) = Recorder::find(&target)
        && let Ok(recorded) = Recorded::read(&recorder, &symbols)
    {
        drop((recorded.ledger(), recorded.waiting(1, "ledger", None)));
    }
}

/// All of its tables are one, with one row.
fn ledger() -> Vec<u8> {
    let (table, words) = (RECORDER_AT + 96, RECORDER_AT + 192);
    let head = [0, 0, 0, 32, u64::from_le_bytes(*b"pdbg-rec"), 1, words, 1, table, table, table, table];
    let rows = [0, 1, 1, 1, 3, 1, 1, 1, 1, 1, 1, 1];
    let layout = "ledger a b c status calls operations comms channels\ntable older used\ncall serial thread name\n\
        operation is_active comm kind peer tag awaited awaited_by\ncollective name site root\n\
        comm id size peers members collectives history\nchannel comm peer sent posted\n\0";
    head.iter().chain(&rows).flat_map(|word| word.to_ne_bytes()).chain(layout.bytes()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    proptest! {
        #[test]
        fn no_damaged_seed_makes_a_parser_panic(damage in prop::collection::vec(any::<(Index, u8)>(), 0..4)) {
            for target in super::TARGETS {
                let mut bytes = (target.seed)();
                damage.iter().for_each(|(index, byte)| *index.get_mut(&mut bytes) = *byte);
                (target.run)(&bytes);
            }
        }
    }
}
