//! The recorder by itself: `recorder/tests` runs on a fake MPI, and the real reader reads it.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use nix::unistd::Pid;

use super::recorded::Recorded;
use super::recorder::Recorder;
use super::recorder_layout::Layout;
use crate::model::{BlockingCall, Given, Ledger, NotRecorded};
use crate::symbols::{Binaries, Symbols};
use crate::target::{FixtureTarget, LiveTarget, Mappings, NATIVE, RECORDER_NAME, Target};

/// The memory of the scenario `mixed` under the first layout. It is never written again.
const FIRST_LAYOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/recorder/tests/layout-1.json");

/// A program that is blocked.
struct Scenario(Child);

impl Scenario {
    fn run(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        // LD_PRELOAD would split the real name at its colon.
        let script = r#"cc -shared -fPIC -o libmpi.so "$0/fake_mpi.c" && c++ -o app "$0/scenarios.cpp" "$PWD/libmpi.so" &&
            cp "$1" "$2" && ln -s "$2" recorder && LD_PRELOAD=$PWD/recorder exec ./app "$3""#;
        let (sources, library) =
            (concat!(env!("CARGO_MANIFEST_DIR"), "/recorder/tests"), concat!(env!("OUT_DIR"), "/recorder.so"));
        let mut command = Command::new("sh");
        command.args(["-c", script, sources, library, RECORDER_NAME, name]).current_dir(&folder).stdout(Stdio::piped());
        let mut scenario = Self(command.spawn().unwrap());
        assert_eq!(BufReader::new(scenario.0.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "blocked");
        scenario
    }

    fn pid(&self) -> i32 {
        self.0.id().cast_signed()
    }

    fn read(&self, call: &str) -> (BlockingCall, Ledger) {
        read(&LiveTarget::of(Pid::from_raw(self.pid())), self.pid(), call)
    }
}

impl Drop for Scenario {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

fn read(target: &dyn Target, thread: i32, call: &str) -> (BlockingCall, Ledger) {
    let binaries = Binaries::default();
    let (recorder, symbols) = (Recorder::find(target).unwrap(), Symbols::new(target, &binaries));
    let recorded = Recorded::read(&recorder, &symbols).unwrap();
    (recorded.waiting(thread, call, None).unwrap(), recorded.ledger())
}

fn assert_is_mixed((call, ledger): (BlockingCall, Ledger)) {
    let [receive] = &call.transfers[..] else { panic!("{call:?}") };
    assert_eq!(
        (&*receive.call, receive.peer, receive.tag, receive.number),
        ("MPI_Irecv", Given::Is(4), Given::Is(7), Some(1))
    );
    assert_eq!(receive.comm.name.as_deref(), Some("a communicator of MPI_Comm_dup"));
    assert_eq!(ledger.pending, call.transfers);
    let mut channels: Vec<_> =
        ledger.channels.iter().map(|channel| (channel.peer, channel.sent, channel.posted)).collect();
    channels.sort_unstable();
    assert_eq!(channels, [(Some(1), 0, 1), (Some(3), 1, 0), (Some(4), 0, 1)]);
    let past: Vec<&str> = ledger.histories[0].recent.iter().map(|past| &*past.call).collect();
    assert_eq!(past, ["MPI_Barrier", "MPI_Comm_dup"]);
}

#[test]
fn operations_counts_and_collectives_are_kept() {
    assert_is_mixed(Scenario::run("mixed").read("MPI_Waitall"));
}

#[test]
fn the_tables_grow() {
    let (call, ledger) = Scenario::run("large").read("MPI_Waitall");
    assert_eq!((call.transfers.len(), call.unknown, ledger.is_miscounted), (10_000, None, false));
    assert_eq!((ledger.channels.len(), ledger.histories.len()), (64 * 61 + 1, 602));
    assert_eq!(ledger.channels.iter().map(|channel| channel.sent).sum::<u64>(), 6400);
}

#[test]
fn a_call_that_an_error_handler_leaves_is_over() {
    for scenario in ["throw", "jump"] {
        let (call, ledger) = Scenario::run(scenario).read("MPI_Recv");
        assert_eq!(
            (call.transfers[0].tag, ledger.pending.len(), ledger.is_miscounted),
            (Given::Is(9), 1, true),
            "{scenario}"
        );
    }
}

type Frozen = (i32, String, Vec<(u64, String)>);

fn first_layout() -> (FixtureTarget, i32) {
    let (thread, table, pieces): Frozen = serde_json::from_slice(&std::fs::read(FIRST_LAYOUT).unwrap()).unwrap();
    let mut target = FixtureTarget::new(NATIVE);
    target.mappings = Mappings::parse(&table, Path::new("/app"));
    pieces.iter().for_each(|(address, bytes)| target.put(*address, &BASE64.decode(bytes).unwrap()));
    (target, thread)
}

#[test]
fn the_first_layout_is_still_read() {
    let (target, thread) = first_layout();
    assert_is_mixed(read(&target, thread, "MPI_Waitall"));
}

#[test]
fn a_later_layout_is_refused() {
    let mut target = FixtureTarget::new(NATIVE);
    target.put(0, bytemuck::cast_slice(&[u64::from_le_bytes(*b"pdbg-rec"), 99, 0]));
    assert_eq!(Layout::read(&target, 0).err(), Some(NotRecorded::OtherLayout));
}
