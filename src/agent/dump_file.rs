//! The file that `pdbg exec --dump` leaves for one node: a line of JSON, the recorder's library as gzip has packed it,
//! and a small ELF core for each rank.
//!
//! A field may be added with a default. Any other change needs a new version, and pdbg must go on reading the old.

use std::io::{BufRead, BufReader, Read};

use serde::{Deserialize, Serialize};

use crate::model::{Rank, limits};
use crate::target::SignalInfo;
use crate::wire::node_requests::ErrorOutput;

pub const ENDING: &str = "pdbg-dump";
const VERSION: u32 = 1;
const LONGEST_HEAD: u64 = 16 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct Head {
    format: String,
    version: u32,
    #[serde(flatten)]
    pub node: NodeDump,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct NodeDump {
    /// The same on every node of one launch.
    pub key: String,
    /// Slurm's job and step.
    pub job: Option<String>,
    pub size: Option<u32>,
    pub program: String,
    pub command_line: String,
    pub host: String,
    /// In milliseconds since 1970.
    pub time: u64,
    /// As the ranks had it mapped, and its packed length.
    pub library: (String, u64),
    pub ranks: Vec<RankDump>,
    /// The tracebacks of a Python job.
    #[serde(default)]
    pub errors: Vec<ErrorOutput>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RankDump {
    pub rank: Rank,
    /// Of its core. 0 if it could not be read.
    pub bytes: u64,
    /// What the recorder's clock showed, in nanoseconds.
    pub clock: i64,
    pub failure: Option<Failure>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Failure {
    /// In milliseconds since 1970.
    pub time: u64,
    /// As the rank numbers it.
    pub thread: i32,
    pub kind: FailureKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    Signal(SignalInfo),
    Exit(i32),
    Abort(i32),
    MpiError(i32),
    /// It was gone without a word.
    Vanished,
}

pub fn is_begun_by(start: &[u8]) -> bool {
    start.starts_with(format!(r#"{{"format":"{ENDING}""#).as_bytes())
}

pub fn encode(node: NodeDump) -> Vec<u8> {
    let mut line = serde_json::to_vec(&Head { format: ENDING.to_owned(), version: VERSION, node }).unwrap_or_default();
    line.push(b'\n');
    line
}

/// With the length of its line. The error completes a sentence about the file.
pub fn decode(file: impl Read) -> Result<(NodeDump, u64), String> {
    #[derive(Deserialize)]
    struct Version {
        version: u32,
    }
    let mut line = Vec::new();
    BufReader::new(file.take(LONGEST_HEAD))
        .read_until(b'\n', &mut line)
        .map_err(|error| format!("cannot be read: {error}"))?;
    let damaged = |error: serde_json::Error| format!("is damaged ({error}); copy it again");
    if serde_json::from_slice::<Version>(&line).map_err(damaged)?.version > VERSION {
        return Err("is from a newer pdbg; use that one".to_owned());
    }
    let Head { node, .. } = serde_json::from_slice(&line).map_err(damaged)?;
    let is_possible = node.ranks.iter().map(|rank| rank.rank).chain(node.size).all(|rank| rank < limits::RANKS);
    is_possible.then_some((node, line.len() as u64)).ok_or_else(|| "is damaged: it has impossible ranks".to_owned())
}
