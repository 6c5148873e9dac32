//! What one thread is blocked on, and who can end that.

use serde::{Deserialize, Serialize};

use super::{Frame, Transfer, Unknown, shared_parts};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Wait {
    Mpi(MpiCall),
    Sleep,
    /// A mutex, a condition, or the end of another thread.
    Lock(EndedBy),
    /// Inside an OpenMP runtime, whose barriers spin before they sleep.
    OpenMp,
    /// `poll` and its like.
    Descriptors,
    Io,
    /// With the file, if that is known. It cannot be stopped meanwhile.
    FileSystem(Option<String>),
    /// It cannot be stopped meanwhile.
    Kernel,
    OtherSystemCall,
    /// A signal such as SIGSTOP has stopped it.
    Suspended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum EndedBy {
    /// Those that its transfers name.
    Ranks,
    OwnThreads,
    Time,
    /// Another process, a device, or the kernel.
    Outside,
}

impl Wait {
    pub fn ended_by(&self) -> EndedBy {
        match self {
            Self::Mpi(_) => EndedBy::Ranks,
            Self::Sleep => EndedBy::Time,
            Self::Lock(ended_by) => *ended_by,
            Self::OpenMp => EndedBy::OwnThreads,
            Self::Descriptors
            | Self::Io
            | Self::FileSystem(_)
            | Self::Kernel
            | Self::OtherSystemCall
            | Self::Suspended => EndedBy::Outside,
        }
    }
}

/// From weakest to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Evidence {
    Stacks,
    Source,
    Recorded,
}

impl Evidence {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stacks => "stacks",
            Self::Source => "source",
            Self::Recorded => "recorded",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MpiCall {
    pub name: String,
    pub place: Option<Frame>,
    #[serde(with = "shared_parts")]
    pub transfers: Vec<Transfer>,
    pub evidence: Evidence,
    pub unknown: Option<Unknown>,
}

impl MpiCall {
    pub const FINALIZE: &str = "MPI_Finalize";

    /// One of its transfers is enough to end it.
    pub fn needs_one(&self) -> bool {
        self.name.ends_with("any") || self.name.ends_with("some")
    }
}
