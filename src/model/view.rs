//! A session at one moment, as a screen needs it.

use std::sync::Arc;
use std::time::Instant;

use super::{Breakpoint, Group, JobSummary, RankSet};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    /// `None` until the session is ready.
    pub job: Option<JobSummary>,
    pub all: RankSet,
    pub focus: RankSet,
    /// The groups of the focus.
    pub groups: Vec<Group>,
    /// The groups of the ranks outside the focus.
    pub unfocused: Vec<Group>,
    pub hosts: Arc<[(String, RankSet)]>,
    pub breakpoints: Vec<Breakpoint>,
    /// Rises whenever values that were read earlier may be out of date.
    pub epoch: u64,
    /// When the allocation's time runs out.
    pub deadline: Option<Instant>,
}

impl View {
    /// The groups of the focus, then the others.
    pub fn all_groups(&self) -> impl Iterator<Item = &Group> + Clone {
        self.groups.iter().chain(&self.unfocused)
    }
}
