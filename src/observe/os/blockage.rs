//! What an observer says of a thread that waits.

use crate::model::Wait;
use crate::target::ThreadId;

#[derive(Clone, Debug, PartialEq)]
pub struct Blockage {
    pub wait: Wait,
    pub ended_by: EndedBy,
    /// Unless those act, it cannot end. A timer, a signal handler, or a wake-up under way makes this false.
    pub is_sure: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EndedBy {
    Thread(ThreadId),
    /// Any other thread of the process.
    OwnThreads,
    /// The thread that would have had to is gone.
    Nobody,
    /// Any of these, which may include the thread's own.
    Processes(Vec<i32>),
    ForeignThread(ThreadId),
    FileHolder,
    Time,
    /// Something out of sight.
    Outside,
}

impl Blockage {
    /// One that may end at any time.
    pub fn open(wait: Wait) -> Self {
        let ended_by = if wait == Wait::Sleep { EndedBy::Time } else { EndedBy::Outside };
        Self { wait, ended_by, is_sure: false }
    }

    /// Whether only another thread of the process can wake this one.
    pub fn is_parked(&self) -> bool {
        matches!(self.ended_by, EndedBy::Thread(_) | EndedBy::OwnThreads | EndedBy::Nobody)
    }
}
