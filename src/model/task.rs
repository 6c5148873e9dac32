//! A rank's threads and child processes, and which of them waits for which.

use serde::{Deserialize, Serialize};

use super::{Frame, Rank, Wait};

/// A thread, or a process that descends from the rank.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Task {
    pub name: TaskName,
    /// The innermost frame of the user's code.
    pub place: Option<Frame>,
    /// What that frame has called.
    pub call: Option<String>,
    /// `None` while it computes. An MPI call is bare here.
    pub wait: Option<Wait>,
    pub needs: Needs,
    /// Nothing but what it needs can end its wait.
    pub is_sure: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TaskName {
    /// As `threads` numbers it.
    Thread(u32),
    Child {
        command: String,
        /// Only until the agent has read `stack`.
        pid: Option<i32>,
        /// Innermost first.
        stack: Vec<Frame>,
    },
}

/// Who can end a task's wait.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Needs {
    /// Time, a device, or a process outside the job.
    NoTask,
    /// By their positions among the rank's tasks. With none, nobody can.
    OneOf(Vec<usize>),
    /// Whoever its MPI call waits for.
    MpiPartners,
    /// Whoever holds the lock on its file.
    FileHolder,
    /// A thread of another process of the node, until the agent has found its rank.
    ForeignThread(i32),
    Rank(Rank),
}

impl Task {
    /// Another rank may have to end its wait outside MPI.
    pub fn needs_rank(&self) -> bool {
        matches!(self.needs, Needs::FileHolder | Needs::Rank(_))
    }
}
