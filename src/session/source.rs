//! Where a session's answers come from, and what each source cannot do.

use std::sync::Arc;

use crate::model::{Command, RankPlace, RankSet, Snapshot};

pub enum Source {
    /// Ranks that pdbg has launched or attached to.
    Live,
    /// Ranks that run on, and where they were last seen.
    Observed {
        places: Vec<(RankPlace, RankSet)>,
    },
    Saved(Arc<Snapshot>),
}

impl Source {
    pub fn refusal(&self, command: &Command) -> Option<&'static str> {
        match self {
            Self::Saved(_) if !command.suits_snapshot() => {
                Some("a snapshot has no live ranks; try why, where, queues, locals or list")
            }
            _ => None,
        }
    }

    pub fn is_observed(&self) -> bool {
        matches!(self, Self::Observed { .. })
    }

    pub fn snapshot(&self) -> Option<&Snapshot> {
        if let Self::Saved(snapshot) = self { Some(snapshot) } else { None }
    }

    pub fn note_places(&mut self, seen: Vec<(RankPlace, RankSet)>) {
        if let Self::Observed { places } = self {
            *places = seen;
        }
    }
}
