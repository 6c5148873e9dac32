//! One finding of `pdbg doctor`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Health {
    Ok,
    /// pdbg works, though not in every way.
    Warning,
    Failed,
}

impl Health {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Failed => "failed",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub health: Health,
    pub hosts: Option<String>,
    pub detail: String,
    pub remedy: Option<String>,
}

impl Check {
    pub fn passed(name: &str, detail: impl Into<String>) -> Self {
        Self { name: name.to_owned(), health: Health::Ok, hosts: None, detail: detail.into(), remedy: None }
    }

    pub fn faulty(health: Health, name: &str, detail: impl Into<String>, remedy: &str) -> Self {
        Self { health, remedy: Some(remedy.to_owned()), ..Self::passed(name, detail) }
    }
}
