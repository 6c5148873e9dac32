//! The answer to one command.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    BreakKind, BreakRequest, Check, Diagnosis, Difference, Frame, Grid, Group, Names, Pending, ProcessRow, Profile,
    RankSet, Regrouping, Stack, Statistics, Value, Variable,
};

#[derive(Clone, Debug)]
pub struct Reply {
    /// As the user gave it.
    pub command: String,
    /// Set when the command failed on every rank.
    pub error: Option<String>,
    pub body: Body,
    /// The ranks that could not take the command, and why.
    pub skipped: Vec<(String, RankSet)>,
}

impl Reply {
    pub fn failure(command: &str, error: String) -> Self {
        Self { command: command.to_owned(), error: Some(error), body: Body::Done, skipped: Vec::new() }
    }
}

#[derive(Clone, Debug)]
pub enum Body {
    Done,
    Text(String),
    Groups {
        reason: Option<Reason>,
        groups: Vec<Group>,
        aftermath: Aftermath,
    },
    Focus(RankSet),
    Expected(RankSet),
    Set(String, RankSet),
    Sets(Vec<(String, RankSet)>),
    Statistics(Box<Statistics>),
    Grid(Box<Grid>),
    Threads(Vec<(ThreadRow, RankSet)>),
    Names(Names),
    /// An expression, and what may follow it and a point.
    Members(String, Vec<String>),
    /// The first lines that hold a text, and how many there are.
    Matches(Vec<(Frame, String)>, u64),
    /// For the front end to open in an editor.
    Edit(Frame),
    Breakpoint(Breakpoint),
    Breakpoints(Vec<Breakpoint>),
    /// `pause` is the longest that a rank was held, for a job that has gone on running.
    Stacks {
        stacks: Vec<(Stack, RankSet)>,
        pause: Option<Duration>,
    },
    /// The chosen frames, each with its number.
    Frames(Vec<((usize, Frame), RankSet)>),
    Listing(Listing),
    Values(Vec<(Value, RankSet)>),
    Variables(Vec<Variable>),
    GdbOutput(Vec<(Value, RankSet)>),
    Processes(Vec<ProcessRow>),
    Checks(Vec<Check>),
    Diagnosis(Box<Diagnosis>),
    Profile(std::sync::Arc<Profile>),
    Queues(Vec<Pending>),
    /// A sentence that says what was done.
    Note(String),
}

/// What a move has brought about, beside the new groups.
#[derive(Clone, Debug, Default)]
pub struct Aftermath {
    pub deadlock: Option<Box<Diagnosis>>,
    pub difference: Option<Box<Difference>>,
    pub regroupings: Vec<Regrouping>,
    pub displays: Vec<Variable>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ThreadRow {
    /// gdb's, from 1 for the main thread.
    pub number: u32,
    /// It gives the rank its place.
    pub is_chosen: bool,
    pub frame: Frame,
    pub mpi_call: Option<String>,
}

/// Why a command that moves ranks was answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Stopped,
    Blocked,
    Deadlock,
    Crash,
    Lost,
    Interrupted,
    Timeout,
    Differs,
    Finding,
}

impl Reason {
    pub const ALL: [Self; 9] = [
        Self::Stopped,
        Self::Blocked,
        Self::Deadlock,
        Self::Crash,
        Self::Lost,
        Self::Interrupted,
        Self::Timeout,
        Self::Differs,
        Self::Finding,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Stopped => "stopped",
            Self::Blocked => "blocked",
            Self::Deadlock => "deadlock",
            Self::Crash => "crash",
            Self::Lost => "lost",
            Self::Interrupted => "interrupted",
            Self::Timeout => "timeout",
            Self::Differs => "differs",
            Self::Finding => "finding",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Breakpoint {
    pub number: u32,
    pub request: BreakRequest,
    pub enabled: bool,
    pub ranks: RankSet,
    pub hits: u64,
    /// How often its condition was tested.
    pub tested: u64,
    /// Where gdb put it; `None` while it waits for a library.
    pub resolved: Option<Frame>,
}

impl Breakpoint {
    pub fn is_pending(&self) -> bool {
        self.resolved.is_none() && !self.request.kind.is_watch() && self.request.kind != BreakKind::FloatError
    }
}

#[derive(Clone, Debug)]
pub struct Listing {
    /// The file, and the line that was asked for.
    pub frame: Frame,
    pub first_line: u32,
    /// Each line's text, and the groups that are on it.
    pub lines: Vec<(String, Vec<Group>)>,
}
