//! What a diagnosis rests on.

use serde::{Deserialize, Serialize};

/// From weakest to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Evidence {
    Stacks,
    Source,
    /// The requests and communicators in the MPI library's own memory.
    Library,
    Recorded,
}

impl Evidence {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stacks => "stacks",
            Self::Source => "source",
            Self::Library => "library",
            Self::Recorded => "recorded",
        }
    }
}
