//! The words that every other layer speaks. No I/O.

mod analysis;
mod arrays;
mod bitmap;
mod by_rank;
mod check;
mod command;
mod diagnosis;
mod event;
mod group;
pub mod host_list;
pub mod limits;
mod line_anchor;
mod observation;
mod place;
mod program;
mod rank_set;
mod regrouping;
mod reply;
mod selector;
mod shared_parts;
mod snapshot;
mod stack_tree;
mod task;
mod transfer;
mod unknown;
mod variable;
mod view;
mod wait;
mod words;

pub use analysis::{Analysis, End, Finding, NextStep};
pub use arrays::{Grid, Holders, Index, Number, Plane, Statistics, Summary, truth};
pub use by_rank::{ByRank, fold_in};
pub use check::{Check, Health};
pub use command::{BreakKind, BreakRequest, Command, FrameChoice, Motion, Position};
pub use diagnosis::{Diagnosis, OutsideWait, Pending, Verdict, WaitFor};
pub use event::{Event, JobSummary, Output, Stream};
pub use group::{Group, groups};
pub use line_anchor::LineAnchor;
pub use observation::{CrashDetail, MayProceed, Observation, Progress};
pub use place::{Activity, Cause, Frame, RankPlace, RankStatus, Stack, State, through};
pub use program::{MemoryGrant, Names, ProcessRow, Program, SlurmStep, SourceMap};
pub use rank_set::{Rank, RankSet};
pub use regrouping::{Regrouping, regroupings};
pub use reply::{Aftermath, Body, Breakpoint, Listing, Reason, Reply, ThreadRow};
pub use selector::{Selector, Term};
pub use snapshot::{Excerpt, Snapshot};
pub use stack_tree::StackTree;
pub use task::{Needs, Task, TaskName};
pub use transfer::{
    Channel, CollectiveHistory, Communicator, Given, Ledger, Members, PastCollective, Transfer, TransferKind,
};
pub use unknown::{NotRecorded, Parameter, Unknown, Unreadable};
pub use variable::{Value, Variable};
pub use view::View;
pub use wait::{Evidence, FileLock, Lock, LockedFile, MpiCall, PipeEnd, Wait};
pub use words::{count, split_outside_brackets};
