//! What a checker has found in one rank while it ran.

use serde::{Deserialize, Serialize};

use super::Frame;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fault {
    /// As JSON names it. Empty for a notice of what cannot be checked.
    pub kind: String,
    pub place: Option<Frame>,
    /// It follows the rank's name, and starts with a verb in the singular.
    pub text: String,
}

impl Fault {
    /// The kind of every error that another checker has found.
    pub const SANITIZER: &str = "sanitizer";

    /// Whether it is the same mistake in the program, whatever the numbers.
    pub fn is_like(&self, other: &Self) -> bool {
        self.kind == other.kind && self.place == other.place && (self.place.is_some() || self.text == other.text)
    }
}

/// Those of `--check`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Checks {
    pub mpi: bool,
    pub heap: bool,
}

impl std::str::FromStr for Checks {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        list.to_lowercase().split(',').try_fold(Self::default(), |checks, name| match name.trim() {
            "mpi" => Ok(Self { mpi: true, ..checks }),
            "heap" => Ok(Self { heap: true, ..checks }),
            "both" => Ok(Self { mpi: true, heap: true }),
            _ => Err("the checks are mpi and heap; give one, or mpi,heap".to_owned()),
        })
    }
}

impl std::fmt::Display for Checks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(if self.mpi && self.heap {
            "mpi,heap"
        } else if self.mpi {
            "mpi"
        } else {
            "heap"
        })
    }
}
