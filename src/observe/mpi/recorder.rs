//! Finds the recorder in a rank, and tells which calls its threads are in.

use super::recorder_layout::{self as layout, Call, Head, Layout};
use crate::model::NotRecorded;
use crate::target::{Target, ThreadId};

const MOST_CALLS: usize = 1 << 14;
const LONGEST_NAME: usize = 64;
/// The offset of the entry point in an ELF file.
const ENTRY_AT: u64 = 24;

#[derive(Clone, Copy)]
pub struct CallCounts {
    pub begun: i64,
    /// Other than from a poll in vain.
    pub returned: i64,
}

pub struct Recorder<'a> {
    target: &'a dyn Target,
    pub(super) layout: Layout<'a>,
    pub(super) head: Head,
    /// Those that have not returned.
    pub(super) calls: Vec<Call>,
}

impl<'a> Recorder<'a> {
    pub fn find(target: &'a dyn Target) -> Result<Self, NotRecorded> {
        let start = target.mappings().recorder().ok_or(NotRecorded::NoRecorder)?.range.start;
        let address = start.wrapping_add(target.word(start.wrapping_add(ENTRY_AT)).ok_or(NotRecorded::Unreadable)?);
        let layout = Layout::read(target, address)?;
        let head: Head = layout.record(address)?;
        let mut calls: Vec<Call> = layout.rows(head.calls, MOST_CALLS)?;
        calls.retain(|call| call.serial != 0);
        match head.status {
            layout::NOT_STARTED => Err(NotRecorded::NotStarted),
            layout::UNKNOWN_MPI => Err(NotRecorded::UnknownMpi),
            _ => Ok(Self { target, layout, head, calls }),
        }
    }

    /// Its rank and size, as MPI gave them.
    pub fn identity(&self) -> (i64, i64) {
        (self.head.rank, self.head.size)
    }

    pub fn is_finalized(&self) -> bool {
        self.head.status == layout::FINALIZED
    }

    /// Several threads may be inside MPI at once.
    pub fn is_multiple(&self) -> bool {
        self.head.is_multiple != 0
    }

    pub fn counts(&self) -> CallCounts {
        CallCounts { begun: self.head.calls_begun, returned: self.head.calls_returned }
    }

    /// The name of a call.
    pub(super) fn name_at(&self, address: u64) -> String {
        layout::text(self.target, address, LONGEST_NAME).unwrap_or_default()
    }

    fn any_call_of(&self, thread: ThreadId) -> Option<&Call> {
        let thread = i64::from(self.target.own_id(thread));
        self.calls.iter().find(|call| call.thread == thread)
    }

    /// The call that `thread` is in, if it has this name.
    pub fn call_of(&self, thread: ThreadId, name: &str) -> Option<&Call> {
        self.any_call_of(thread).filter(|call| self.name_at(call.name) == name)
    }

    /// The stack pointer from which `thread` has made the call that it is in.
    pub fn caller_frame(&self, thread: ThreadId) -> Option<u64> {
        Some(self.any_call_of(thread)?.frame)
    }
}
