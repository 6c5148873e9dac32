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

/// In nanoseconds before now.
#[derive(Clone, Copy)]
pub struct Ages {
    pub last_begun: i64,
    /// Other than from a poll in vain.
    pub last_return: i64,
    /// Of the calls that have not returned.
    youngest_call: Option<i64>,
    /// Between two returns so far.
    pub longest_silence: i64,
}

impl Ages {
    /// For how long nothing has come of MPI.
    pub fn of_wait(self, is_blocked: bool) -> i64 {
        self.youngest_call.filter(|_| is_blocked).map_or(self.last_return, |call| call.min(self.last_return))
    }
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

    /// `None` if the recorder is too old to know, or the target has no clock.
    pub fn ages(&self) -> Option<Ages> {
        let (now, head) = (self.target.clock().filter(|_| self.head.last_return != 0)?, &self.head);
        let age = |time: i64| now.saturating_sub(time).max(0);
        let youngest_call = self.calls.iter().map(|call| age(call.begun)).min();
        Some(Ages {
            last_begun: age(head.last_begun),
            last_return: age(head.last_return),
            youngest_call,
            longest_silence: head.longest_silence,
        })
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
