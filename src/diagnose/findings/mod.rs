//! The kinds of fault that pdbg can show, one a file.

mod collective_arguments;
mod collective_order;
mod exception;
mod failed_collective;
mod out_of_memory;
mod stray_message;

use super::job::Job;
use super::waits::Waits;
use crate::model::{Finding, Verdict};

type Finder = fn(&Job<'_>, &Waits<'_>, Verdict) -> Vec<Finding>;

/// In the order in which their findings are told.
const FINDERS: &[Finder] = &[
    out_of_memory::find,
    exception::find,
    stray_message::find,
    collective_arguments::find,
    collective_order::find,
    failed_collective::find,
];

pub fn all(job: &Job<'_>, waits: &Waits<'_>, verdict: Verdict) -> Vec<Finding> {
    FINDERS.iter().flat_map(|find| find(job, waits, verdict)).collect()
}
