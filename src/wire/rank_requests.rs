//! What the session can ask of a rank, each with its answer. A rank gives one for each variable or thread,
//! so that equal ones merge across ranks.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::pairing::requests;
use crate::model::{BreakRequest, Frame, Grid, Motion, Observation, RankSet, Stack, Summary, ThreadRow, Value};

requests! {
    RankRequest, RankQuery, RankAnswer: #[derive(PartialEq, Eq, Hash)]

    StartGdb {} => NeedsGdb;
    /// A step passes over the functions and files that `skipped` names.
    Move { motion: Motion, skipped: Vec<String> } => Nothing;
    Stop {} => Nothing;
    /// Find out where it is, if it runs.
    Look {} => Nothing;
    /// A rank without a gdb runs, held by nobody, until its next request.
    RunUntraced {} => Nothing;
    AllStacks {} => Stack;
    /// A first look. A rank that is stopped inside MPI then runs, no further than the call's return.
    BeginObservation {} => NeedsGdb;
    /// The second look, which tells what the rank has done since the first.
    EndObservation {} => Box<Observation>;
    /// Gives its place, unless it waits for a library.
    Break { number: u32, request: BreakRequest } => Frame;
    /// More of what the trace of this number has logged in an earlier run. A rank stops where it logs something else.
    Expect { number: u32, tolerance: f64, hits: Arc<[TracedValues]> } => Nothing;
    Ignore { number: u32, count: u64 } => Nothing;
    Delete { numbers: Vec<u32> } => Nothing;
    Enable { numbers: Vec<u32>, enabled: bool } => Nothing;
    /// The source line of a location, unless that is in a library that is not loaded.
    Resolve { location: String } => Frame;
    Print { expression: String, format: Option<char> } => String;
    TypeOf { expression: String, is_opened: bool } => String;
    /// Memory, in one of the formats of gdb's `x`.
    Examine { format: String, expression: String } => String;
    /// The names of a value's members, for completion.
    Members { expression: String } => String;
    Locals { only_arguments: bool } => NamedValue;
    Show { expressions: Vec<String> } => NamedValue;
    Parts { expression: String } => NamedValue;
    Summarise { expression: String } => Box<Summary>;
    Sample { expression: String, origin: (u64, u64), planes: Vec<u64> } => Box<Grid>;
    /// From the element at `first` on.
    Export { expression: String, format: ArrayFormat, first: u64 } => FilePart;
    Call { expression: String, patience: Duration } => String;
    Threads {} => ThreadRow;
    /// Take the rank's place from this thread, and step that.
    ChooseThread { number: u32 } => Nothing;
    Gdb { line: String } => String;
}

impl RankQuery {
    /// A rank without a gdb is stopped and has no breakpoints, so the others need none.
    pub fn needs_gdb(&self) -> bool {
        !matches!(
            self,
            Self::Stop(_)
                | Self::Look(_)
                | Self::RunUntraced(_)
                | Self::AllStacks(_)
                | Self::BeginObservation(_)
                | Self::EndObservation(_)
                | Self::Delete(_)
                | Self::Enable(_)
        )
    }

    /// It is about the chosen frame. In one of Python's it needs no gdb.
    pub fn is_about_frame(&self) -> bool {
        match self {
            Self::Move(request) => !matches!(request.motion, Motion::Continue | Motion::Advance(_)),
            Self::Print(_)
            | Self::TypeOf(_)
            | Self::Examine(_)
            | Self::Members(_)
            | Self::Locals(_)
            | Self::Show(_)
            | Self::Parts(_)
            | Self::Summarise(_)
            | Self::Sample(_)
            | Self::Export(_)
            | Self::Call(_) => true,
            _ => false,
        }
    }

    /// A rank without a gdb tries it, and answers `NeedsGdb` if it cannot.
    pub fn may_do_without_gdb(&self) -> bool {
        self.is_about_frame() && !matches!(self, Self::Move(_))
    }

    /// It would have a rank stop at a line of a script.
    pub fn stops_in_python(&self) -> bool {
        let location = match self {
            Self::Break(Break { request, .. }) if !request.kind.is_watch() => &request.location,
            Self::Move(Move { motion: Motion::Advance(location) | Motion::Until(Some(location)), .. }) => location,
            _ => return false,
        };
        location.rsplit_once(':').is_some_and(|(file, _)| file.trim_end_matches(['"', '\'']).ends_with(".py"))
    }
}

/// A rank's answers to `request`.
pub fn answers<R: RankRequest>(request: &R, answers: impl IntoIterator<Item = R::Answer>) -> Vec<RankAnswer> {
    answers.into_iter().map(|answer| request.pack(answer)).collect()
}

/// A rank's answer to a request that has none but success.
pub fn done(_: &impl RankRequest<Answer = Nothing>) -> Vec<RankAnswer> {
    Vec::new()
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Nothing {}

/// Only gdb can stop this held rank at its call's return. As the answer of `StartGdb` to another request: only gdb can read that.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NeedsGdb;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NamedValue {
    pub name: String,
    /// For `Parts`, if it has any.
    pub expression: Option<String>,
    pub value: Value,
}

pub type TracedValues = (Arc<[String]>, RankSet);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ArrayFormat {
    Npy,
    Csv,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FilePart {
    pub bytes: Vec<u8>,
    /// The first element of the next part.
    pub next: Option<u64>,
}
