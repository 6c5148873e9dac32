//! What the front end and the agents say to each other, and how it is framed.

mod framing;
mod launch_marks;
mod message;
pub mod node_requests;
mod pairing;
pub mod rank_requests;

use std::time::Duration;

pub use framing::{Address, Decoder, Greeting, SEVERAL, WireError, encode, lines};
pub use launch_marks::{Mark, Token};
pub use message::{AgentSettings, Effect, FromAgent, Hit, Leaving, ToAgent, ToSeveral, Warning};
pub use node_requests::{NodeAnswer, NodeQuery, NodeRequest, RankAnswers};
pub use rank_requests::{NamedValue, RankAnswer, RankQuery, RankRequest, answers, done};

/// Both sides send one this often.
pub const HEARTBEAT: Duration = Duration::from_secs(1);
/// The heartbeats that the front end misses before it takes a node for lost.
pub const BEATS_UNTIL_LOST: u32 = 8;
/// The heartbeats that an agent misses before it lets its ranks go.
pub const BEATS_UNTIL_ABANDONED: u32 = 28;

/// Set in the environment of agents and their gdbs, so that they are never taken for ranks.
pub const AGENT_VARIABLE: &str = "PDBG_AGENT";
/// Makes an agent count from its given address by the number of its task in a job step.
pub const PER_TASK_FLAG: &str = "--per-task";
