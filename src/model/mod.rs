//! The words that every other layer speaks. No I/O.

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
mod place;
mod program;
mod rank_set;
mod regrouping;
mod reply;
mod selector;
mod sighting;
mod snapshot;
mod stack_tree;
mod view;

pub use arrays::{Grid, Holders, Index, Number, Statistics, Summary, truth};
pub use by_rank::{ByRank, fold_in};
pub use check::{Check, Health};
pub use command::{BreakKind, BreakRequest, Command, FrameChoice, Motion};
pub use diagnosis::{Diagnosis, Pending, Verdict, WaitFor};
pub use event::{Event, JobSummary, Output, Stream};
pub use group::{Group, groups};
pub use place::{Activity, Cause, Frame, Situation, Stack, Standing, State};
pub use program::{MemoryGrant, Names, ProcessRow, Program, SlurmStep, SourceMap};
pub use rank_set::{Rank, RankSet};
pub use regrouping::{Regrouping, regroupings};
pub use reply::{Aftermath, Body, Breakpoint, Listing, Reason, Reply, ThreadRow, Value, Variable};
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

/// The parts of an expression or a printed value between those `separator`s that no bracket or quote holds.
pub fn split_outside_brackets(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut depth, mut angles, mut quote, mut is_escaped, mut at_start) = (0, 0, None, false, true);
    text.split(move |c: char| {
        match (quote, c) {
            (Some(_), _) if is_escaped || c == '\\' => is_escaped = !is_escaped,
            (Some(open), _) => quote = Some(open).filter(|&open| open != c),
            (None, '"' | '\'') => quote = Some(c),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth -= 1,
            // Only where a part starts is `<` sure to be a bracket: gdb's name for a base class.
            (None, '<') if at_start || angles > 0 => angles += 1,
            (None, '>') if angles > 0 => angles -= 1,
            _ => {}
        }
        let splits = c == separator && quote.is_none() && depth == 0 && angles == 0;
        at_start = splits || (at_start && c == ' ');
        splits
    })
}
