//! Starts agents on hosts and carries their messages.

pub mod bootstrap;
mod channel;
mod connector;
mod contact;
mod process;
mod ssh;

pub use channel::{Channel, Delivery, Link, NodeId, open};
pub use connector::{Connector, Refusals, Route, Via, Way, explain};
pub use contact::Contact;

/// Why one way to a host failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{text}")]
pub struct Refusal {
    pub text: String,
    pub kind: RefusalKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RefusalKind {
    /// Another ssh client would fare no better.
    Unreachable,
    /// The host's key is not the known one. No ssh client may go on, and the user must hear of it.
    WrongKey,
    Other,
}

impl Refusal {
    fn new(text: impl ToString) -> Self {
        Self { text: text.to_string(), kind: RefusalKind::Other }
    }
}
