//! What one thread is blocked on.

use serde::{Deserialize, Serialize};

use super::{CallKind, Evidence, Frame, Transfer, Unknown, shared_parts};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Wait {
    Call(BlockingCall),
    Sleep,
    /// Asleep, between tests of whether a file is there.
    FilePoll {
        path: String,
        exists: bool,
    },
    /// From a worker of PyTorch's DataLoader.
    Batch,
    Lock(Lock),
    FileLock {
        lock: FileLock,
        /// A process of its node that has some lock on the file.
        other_holder: Option<String>,
    },
    Pipe {
        end: PipeEnd,
        path: Option<String>,
    },
    StandardInput,
    StandardOutput,
    /// With its other end.
    Socket(Option<String>),
    /// For a child process to end.
    Child,
    Signal,
    /// `poll` and its like.
    Descriptors,
    /// With the file, if that is known.
    Io(Option<String>),
    /// The same, but it cannot be stopped meanwhile.
    FileSystem(Option<String>),
    /// It cannot be stopped meanwhile.
    Kernel,
    OtherSystemCall,
    /// A signal such as SIGSTOP has stopped it.
    Suspended,
}

impl Wait {
    /// As JSON names it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Call(call) => call.kind().name(),
            Self::Sleep | Self::FilePoll { .. } | Self::Signal | Self::Suspended => "sleep",
            Self::Lock(_) => "lock",
            Self::FileLock { .. } => "file-lock",
            Self::Pipe { .. } | Self::StandardInput | Self::StandardOutput => "pipe",
            Self::Socket(_) => "socket",
            Self::Child | Self::Batch => "child",
            Self::Descriptors | Self::Io(_) | Self::FileSystem(_) | Self::Kernel | Self::OtherSystemCall => "io",
        }
    }

    pub fn path(&self) -> Option<&str> {
        match self {
            Self::FileLock { lock, .. } => Some(&lock.file.path),
            Self::Pipe { path, .. } | Self::Io(path) | Self::FileSystem(path) => path.as_deref(),
            Self::StandardInput => Some("/dev/stdin"),
            Self::FilePoll { path, .. } => Some(path),
            _ => None,
        }
    }
}

/// Something in memory that threads wait on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Lock {
    Mutex,
    ReadWrite,
    Condition,
    /// The end of another thread.
    Join,
    Barrier,
    Semaphore,
    OpenMpLock,
    OpenMpCritical,
    OpenMpOrdered,
    /// Also the end of a parallel region, and the wait for the next.
    OpenMpBarrier,
    /// One of `threading`'s.
    Python,
    /// The same, in a forked child that has no other thread to release it.
    Inherited,
    /// Python's global one.
    Interpreter,
    Other,
}

impl Lock {
    pub fn is_openmp(self) -> bool {
        matches!(self, Self::OpenMpLock | Self::OpenMpCritical | Self::OpenMpOrdered | Self::OpenMpBarrier)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PipeEnd {
    Reading,
    Writing,
    /// Of a named pipe whose other end nobody has opened.
    Opening,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LockedFile {
    pub path: String,
    /// Equal for all that share its locks.
    pub id: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileLock {
    pub file: LockedFile,
    /// The first and the last. `None` for `flock`, whose locks never meet those of `fcntl`.
    pub bytes: Option<(i64, i64)>,
    pub is_exclusive: bool,
}

impl FileLock {
    pub fn excludes(&self, other: &Self) -> bool {
        let overlaps = match (self.bytes, other.bytes) {
            (Some(ours), Some(theirs)) => ours.0 <= theirs.1 && theirs.0 <= ours.1,
            (ours, theirs) => ours == theirs,
        };
        self.file.id == other.file.id && overlaps && (self.is_exclusive || other.is_exclusive)
    }
}

/// A call of any `CallKind`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlockingCall {
    pub name: String,
    pub place: Option<Frame>,
    #[serde(with = "shared_parts")]
    pub transfers: Vec<Transfer>,
    pub awaited: Awaited,
    pub evidence: Evidence,
    pub unknown: Option<Unknown>,
}

/// What a call's transfers are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Awaited {
    /// All that it waits for, of which some may be complete.
    All,
    /// Those that it waits for and that are not complete.
    Incomplete,
    /// None is complete, and it waits for some of them.
    Some,
}

impl BlockingCall {
    /// Nothing is known of what it waits for.
    pub fn bare(name: &str, place: Option<Frame>) -> Self {
        let transfers = vec![Transfer::unknown(name)];
        Self {
            name: name.to_owned(),
            place,
            transfers,
            awaited: Awaited::All,
            evidence: Evidence::Stacks,
            unknown: None,
        }
    }
    pub const FINALIZE: &str = "MPI_Finalize";

    pub fn kind(&self) -> CallKind {
        CallKind::of(&self.name).unwrap_or(CallKind::Mpi)
    }

    /// One of its transfers is enough to end it.
    pub fn needs_one(&self) -> bool {
        self.name.ends_with("any") || self.name.ends_with("some")
    }
}
