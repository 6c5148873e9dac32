//! What a rank exchanges with each member in a collective.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Payload {
    pub count: i64,
    /// `None` unless it is one of MPI's own.
    pub datatype: Option<Datatype>,
    /// Every member of a reduction must give the same count, whatever the datatype.
    pub is_reduction: bool,
    /// `None` unless it is one of MPI's own.
    pub operation: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Datatype {
    pub name: Option<String>,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disagreement {
    Count,
    Datatype,
    Operation,
}

impl Payload {
    /// Only what MPI surely forbids. Types of equal size may well be meant for each other.
    pub fn disagreement(&self, other: &Self) -> Option<Disagreement> {
        let bytes = |payload: &Self| Some(i128::from(payload.count) * i128::from(payload.datatype.as_ref()?.bytes));
        let differs = bytes(self)
            .zip(bytes(other))
            .map_or(self.is_reduction && self.count != other.count, |(ours, theirs)| ours != theirs);
        match (&self.operation, &other.operation) {
            _ if differs && self.count == other.count => Some(Disagreement::Datatype),
            _ if differs => Some(Disagreement::Count),
            (Some(ours), Some(theirs)) if ours != theirs => Some(Disagreement::Operation),
            _ => None,
        }
    }

    /// The ranks will not get the data that they wait for.
    pub fn differs_in_size(&self, other: &Self) -> bool {
        matches!(self.disagreement(other), Some(Disagreement::Count | Disagreement::Datatype))
    }
}
