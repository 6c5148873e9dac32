//! Values as text, merged by rank set.

use serde::{Deserialize, Serialize};

use super::RankSet;

/// A value as gdb prints it, or why it cannot be read.
pub type Value = Result<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub values: Vec<(Value, RankSet)>,
    /// For `expand`, if it has parts.
    #[serde(skip)]
    pub expression: Option<String>,
}
