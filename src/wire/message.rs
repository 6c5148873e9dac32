//! The messages. Both ends are the same build, so they need no versioning of their own.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Token;
use super::framing::{Address, Decoder, SEVERAL, WireError};
use super::node_requests::{NodeAnswer, NodeQuery};
use crate::model::{Fault, Frame, HitDetail, MemoryGrant, NotRecorded, RankSet, RankStatus, SourceMap};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToAgent {
    /// Comes once, after nothing but heartbeats.
    Configure(AgentSettings),
    /// Comes before the first gdb is asked for.
    Limit(MemoryGrant),
    Ask {
        id: u64,
        query: NodeQuery,
    },
    /// The user has been shown the traced values of one more `State`.
    TracesShown,
    Heartbeat,
    Leave(Leaving),
}

/// What goes to the address `SEVERAL`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToSeveral {
    /// Numbered as ranks are.
    pub addresses: RankSet,
    pub message: ToAgent,
}

impl ToAgent {
    /// The message that `line` completes for the agent at `address`, if any.
    pub fn from_line(decoder: &mut Decoder, line: &[u8], address: Address) -> Result<Option<Self>, WireError> {
        match Decoder::address(line) {
            Some(SEVERAL) => Ok(decoder
                .push::<ToSeveral>(line)?
                .filter(|all| all.addresses.contains(address))
                .map(|all| all.message)),
            Some(own) if own == address => decoder.push(line),
            _ => Ok(None),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AgentSettings {
    /// The first that works on the node is used.
    pub gdb: Vec<String>,
    /// Those of `GDB_VARIABLES` that the user has set.
    pub gdb_variables: Vec<(String, OsString)>,
    pub checks_memory: bool,
    pub hang_after: Duration,
    pub user_code: Vec<String>,
    pub source_map: SourceMap,
    /// The launch that this session started, if any. Its ranks are ended with the session.
    pub launch: Option<Token>,
    /// Its ranks were given the recorder.
    pub records: bool,
    /// A finding stops no rank.
    pub is_unattended: bool,
    /// A launched rank gets its gdb only when it fails.
    pub defers_gdb: bool,
}

impl AgentSettings {
    /// What a module's gdb may need, and the system's may die of.
    pub const GDB_VARIABLES: [&str; 3] = ["LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH"];
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Leaving {
    Release,
    Kill,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FromAgent {
    Heartbeat,
    /// In place of a heartbeat: what is slow on the node, or nothing once that is over.
    Working(String),
    /// Every rank of the node. Sent before any reply that depends on it.
    State {
        statuses: Vec<(RankStatus, RankSet)>,
        /// Each rank's in their order.
        hits: Vec<(Hit, RankSet)>,
    },
    Reply {
        id: u64,
        answer: Result<NodeAnswer, String>,
    },
    Found {
        ranks: RankSet,
        fault: Fault,
    },
    Warning {
        ranks: RankSet,
        warning: Warning,
    },
    /// The agent has let its ranks go, and ends.
    Left {
        why: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hit {
    pub breakpoint: u32,
    pub frame: Option<Frame>,
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Effect {
    Stopped(Option<HitDetail>),
    /// `ignore` has passed over it.
    Passed,
    Traced(Vec<(String, String)>),
    /// A watched variable is gone with its frame.
    Expired,
    /// Its condition was tested so many more times.
    Tested(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Warning {
    Text(String),
    NotRecorded(NotRecorded),
}

impl From<String> for Warning {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}
