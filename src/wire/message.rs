//! The messages. Both ends are the same build, so they need no versioning of their own.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Token;
use crate::model::{
    BreakRequest, ByRank, Check, Frame, FrameChoice, Grid, MemoryGrant, Motion, Names, ProcessRow, Program, RankSet,
    Sighting, Situation, SourceMap, Stack, Standing, Summary, ThreadRow, Value,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToAgent {
    Configure(AgentSettings),
    /// Comes before the first gdb is asked for.
    Limit(MemoryGrant),
    Ask {
        id: u64,
        query: Query,
    },
    Heartbeat,
    Leave(Leaving),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AgentSettings {
    /// The first that works on the node is used.
    pub gdb: Vec<String>,
    /// Those of `GDB_VARIABLES` that the user has set.
    pub gdb_variables: Vec<(String, OsString)>,
    pub checks_memory: bool,
    pub hang_after: Duration,
    pub user_code: Vec<String>,
    pub source_map: SourceMap,
    /// The launch that this session started, if any. Its ranks are ended with the session.
    pub launch: Option<Token>,
    /// Its ranks were given the recorder.
    pub records: bool,
}

impl AgentSettings {
    /// What a module's gdb may need, and the system's may die of.
    pub const GDB_VARIABLES: [&str; 3] = ["LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH"];
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Leaving {
    Release,
    Kill,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Query {
    /// The shims of the session's launch, or else the user's parallel programs. Stops nothing.
    Find,
    /// Debug these ranks of a program that `Find` gave; with `observe`, without stopping them.
    Take { key: String, ranks: RankSet, observe: bool },
    /// The processes of a program that `Find` gave.
    Processes { key: String },
    /// The stacks of ranks that `Find` gave, which then run on.
    Snapshot { key: String, ranks: RankSet, all_threads: bool },
    /// Start a gdb for each of these ranks, unless that would pass a memory limit.
    StartGdbs { ranks: RankSet },
    /// What `pdbg doctor` asks of a node, and of the programs of these Slurm jobs, or of all.
    Examine { jobs: Vec<u64> },
    /// The files and functions of the program.
    Names,
    /// When the program was built.
    Built,
    /// As the ranks of a program that `Find` gave see it.
    ReadSource { key: String, path: String },
    /// Answered once the stalled ranks, or `everyone`, have had the time and the processor to get on, if they can.
    Settle { at_least: Duration, everyone: bool },
    /// Without `ranks`, for every rank of the node.
    Ranks { ranks: Option<RankSet>, operation: Operation },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Operation {
    StartGdb,
    Move(Motion),
    Stop,
    /// Find out where running ranks are.
    Look,
    AllStacks,
    /// A first look. A rank that is stopped inside MPI then runs, no further than the call's return.
    Watch,
    /// The second look, which tells what the rank has done since the first.
    Sight,
    Select(FrameChoice),
    Break {
        number: u32,
        request: BreakRequest,
    },
    Ignore {
        number: u32,
        count: u64,
    },
    Delete(Vec<u32>),
    Enable {
        numbers: Vec<u32>,
        enabled: bool,
    },
    /// The source line of a location.
    Resolve(String),
    Print {
        expression: String,
        format: Option<char>,
    },
    Locals,
    /// These expressions, as variables.
    Show(Vec<String>),
    Parts(String),
    Summarise(String),
    Sample {
        expression: String,
        origin: (u64, u64),
    },
    Call {
        expression: String,
        patience: Duration,
    },
    Threads,
    Thread(u32),
    Gdb(String),
}

impl Operation {
    /// A rank without a gdb is stopped and has no breakpoints, so the others need none.
    pub fn needs_gdb(&self) -> bool {
        !matches!(
            self,
            Self::Stop
                | Self::Look
                | Self::AllStacks
                | Self::Watch
                | Self::Sight
                | Self::Select(_)
                | Self::Delete(_)
                | Self::Enable { .. }
        )
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FromAgent {
    Heartbeat,
    /// In place of a heartbeat: what is slow on the node, or nothing once that is over.
    Working(String),
    /// Every rank of the node. Sent before any reply that depends on it.
    State {
        standings: Vec<(Standing, RankSet)>,
        /// Each rank's in their order.
        hits: Vec<(Hit, RankSet)>,
    },
    Reply {
        id: u64,
        response: Response,
    },
    Warning {
        ranks: RankSet,
        text: String,
    },
    /// The agent has let its ranks go, and ends.
    Left {
        why: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hit {
    pub breakpoint: u32,
    pub frame: Option<Frame>,
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Effect {
    /// With a watched value, before and after.
    Stopped(Option<(String, String)>),
    /// `ignore` has passed over it.
    Passed,
    Traced(Vec<(String, String)>),
    /// A watched variable is gone with its frame.
    Expired,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Response {
    /// To a query for ranks: every one of them answered `Answer::Done`.
    Done,
    Programs(Vec<Program>),
    Processes(Vec<ProcessRow>),
    Source(String),
    Names(Names),
    Built(SystemTime),
    Checks(Vec<Check>),
    Ranks(ByRank<Outcome>),
    Snapshot {
        stacks: ByRank<Outcome>,
        longest_pause: Duration,
    },
    Failed(String),
}

pub type Outcome = Result<Answer, String>;

/// A rank may give several: one for each thread, or for each variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Answer {
    Done,
    Text(String),
    Variable {
        name: String,
        /// For `Operation::Parts`, if it has any.
        expression: Option<String>,
        value: Value,
    },
    Stack(Stack),
    Situation(Arc<Situation>),
    Sighting(Box<Sighting>),
    /// Only gdb can stop a held rank at its call's return.
    NeedsGdb,
    Summary(Box<Summary>),
    Grid(Box<Grid>),
    Thread(ThreadRow),
    Frame(usize, Frame),
    /// `None` for a breakpoint that waits for a library.
    Location(Option<Frame>),
}
