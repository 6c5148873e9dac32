//! One row of a pane, and what choosing it leads to.

use crate::model::{Frame, RankSet};
use crate::report::Line;

/// What choosing a row leads to.
#[derive(Clone)]
pub enum Target {
    Nothing,
    Value { key: String, expression: Option<String>, has_parts: bool },
    Ranks(RankSet, Option<Frame>),
    Breakpoint(u32, Option<Frame>),
}

pub struct Row {
    pub line: Line,
    pub target: Target,
}
