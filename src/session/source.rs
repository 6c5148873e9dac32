//! Where a session's answers come from, and what each source cannot do.

use std::sync::Arc;

use crate::model::{Command, RankPlace, RankSet, Remains, Snapshot};

pub enum Source {
    /// Ranks that pdbg has launched or attached to.
    Live,
    /// Ranks that run on, and where they were last seen.
    Observed {
        places: Vec<(RankPlace, RankSet)>,
    },
    Saved(Arc<Snapshot>),
    /// Cores or dumps, which an agent on this host reads.
    Remains(Arc<Remains>),
}

impl Source {
    pub fn refusal(&self, command: &Command) -> Option<&'static str> {
        match self {
            Self::Saved(_) if !command.suits_snapshot() => {
                Some("a snapshot has no live ranks; try why, where, queues, locals or list")
            }
            Self::Remains(_) if command.needs_live_ranks() => {
                Some("that needs a live rank, and this job has ended; try why, where, queues, locals or print")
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

    pub fn remains(&self) -> Option<&Remains> {
        if let Self::Remains(remains) = self { Some(remains) } else { None }
    }

    pub fn note_places(&mut self, seen: Vec<(RankPlace, RankSet)>) {
        if let Self::Observed { places } = self {
            *places = seen;
        }
    }
}
