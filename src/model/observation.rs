//! What an agent saw of a rank over a while: the evidence that a diagnosis rests on.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{BlockingCall, Evidence, FileLock, Frame, Ledger, NotRecorded, OutOfMemory, RankPlace, Task};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Observation {
    pub place: Arc<RankPlace>,
    pub progress: Progress,
    /// Of each thread inside MPI, or of a polling rank's polls.
    pub calls: Vec<BlockingCall>,
    /// First the thread that holds the rank up outside MPI, and then the threads and children that this waits for.
    pub tasks: Vec<Task>,
    /// A thread or a child that is not among `tasks`, nor inside MPI, can move.
    pub has_free_task: bool,
    pub held_locks: Vec<FileLock>,
    /// Nothing in it has computed or moved data.
    pub is_still: bool,
    /// Of a rank that does not move: how far it has come, from its outermost frame inwards.
    pub milestones: Vec<Milestone>,
    pub may_proceed: Option<MayProceed>,
    /// The MPI call that has called the user's code back, as a reduction does.
    pub callback_of: Option<String>,
    pub ledger: Result<Ledger, NotRecorded>,
    pub crash: Option<CrashDetail>,
    /// Its Python interpreter is gone, and with it any exception.
    pub has_ended_script: bool,
    /// For how long it has been in its call, or without a return from one, if the recorder knows.
    pub seconds: Option<u32>,
    /// The error that kept the agent from looking.
    pub failure: Option<String>,
}

impl Observation {
    /// `detail` is what was learnt at the crash itself.
    pub fn crashed(self, place: Arc<RankPlace>, detail: Option<CrashDetail>) -> Self {
        Self { place, crash: detail.or(self.crash), ..self }
    }
    pub fn new(place: Arc<RankPlace>, progress: Progress) -> Self {
        let (calls, tasks, has_free_task, held_locks, is_still, milestones, may_proceed, callback_of, crash, failure) =
            Default::default();
        Self {
            place,
            progress,
            calls,
            tasks,
            has_free_task,
            held_locks,
            is_still,
            milestones,
            may_proceed,
            callback_of,
            ledger: Err(NotRecorded::Unseen),
            crash,
            has_ended_script: false,
            seconds: None,
            failure,
        }
    }

    pub fn is_recorded(&self) -> bool {
        self.ledger.as_ref().is_ok_and(|ledger| ledger.evidence == Evidence::Recorded)
    }

    pub fn uses_mpi(&self) -> bool {
        self.ledger != Err(NotRecorded::NoMpi)
    }

    /// The first of its tasks, if the rank is outside MPI.
    pub fn outside_task(&self) -> Option<&Task> {
        self.tasks.first().filter(|_| self.progress != Progress::Stuck)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Progress {
    /// Shown to have stayed in the same instance of its calls.
    Stuck,
    /// Inside a call that may be new.
    Entered,
    /// Its calls return.
    Returning,
    Outside,
    Polling,
    /// Stopped by the user.
    Held,
    /// It has exited, or left `MPI_Finalize`.
    Finished,
    Unseen,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Milestone {
    /// With the line of its head.
    Loop {
        line: u32,
        pass: Option<LoopPass>,
    },
    Line(u32),
}

impl Milestone {
    pub fn line(&self) -> u32 {
        let (Self::Loop { line, .. } | Self::Line(line)) = self;
        *line
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LoopPass {
    pub counter: String,
    pub value: i64,
    /// It rises from pass to pass.
    pub order: i64,
}

/// Why a stuck rank may get on without any other's help.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MayProceed {
    MovesData,
    /// Its call has this many elements, and nothing shows that its partners are not done with it.
    Bulk(u64),
    /// A signal has stopped it, so the system does not run it.
    Suspended,
    /// Another thread runs, at this place, and may call MPI.
    Thread(Option<Frame>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CrashDetail {
    NullPointer,
    /// An access to this address, just above 0.
    NearNull(i64),
    StackOverflow,
    Access(i64),
    Arithmetic,
    /// What `catch fpe` has caught, in words.
    Operation(String),
    /// A sanitizer, valgrind or a compiler's check has found an error.
    Checker {
        checker: String,
        error: String,
    },
    OutOfMemory(OutOfMemory),
    /// The handler of the signal has not returned, nor ended the process.
    HandlerHangs,
    /// As the last line of its traceback. `printed_in` is the file that it was read from, if not from memory.
    Exception {
        text: String,
        printed_in: Option<String>,
    },
    /// Those of a language's runtime.
    LastWords(String),
    AbortCode(i64),
    /// The standard's name for its class, or else the class's number.
    MpiError(Result<String, i64>),
}

/// A traceback in a job's output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrintedException {
    pub text: String,
    /// From the innermost on.
    pub frames: Vec<Frame>,
}
