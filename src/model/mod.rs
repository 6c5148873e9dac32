//! The words that every other layer speaks. No I/O.

mod bitmap;
mod by_rank;
mod check;
mod command;
mod diagnosis;
mod event;
mod group;
pub mod host_list;
pub mod limits;
mod place;
mod program;
mod rank_set;
mod reply;
mod selector;
mod sighting;
mod snapshot;
mod stack_tree;
mod view;

pub use by_rank::ByRank;
pub use check::{Check, Health};
pub use command::{Command, FrameChoice, Motion};
pub use diagnosis::{Diagnosis, Pending, Verdict, WaitFor};
pub use event::{Event, JobSummary, Output, Stream};
pub use group::{Group, groups};
pub use place::{Activity, Cause, Frame, Situation, Stack, Standing, State};
pub use program::{MemoryGrant, ProcessRow, Program, SlurmStep};
pub use rank_set::{Rank, RankSet};
pub use reply::{Body, Breakpoint, Listing, Reason, Reply, Value, Variable};
pub use selector::{Selector, Term};
pub use sighting::{
    Channel, Communicator, Conduct, Evidence, Given, Ledger, Leeway, Members, MpiCall, PastCollective, Sighting, Tally,
    Transfer, TransferKind,
};
pub use snapshot::{Excerpt, Snapshot};
pub use stack_tree::StackTree;
pub use view::View;

/// `1 rank`, `2 ranks`.
pub fn count(number: u64, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}
