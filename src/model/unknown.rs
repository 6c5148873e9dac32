//! Where the evidence ends, and why.

use serde::{Deserialize, Serialize};

/// About one MPI call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unknown {
    /// Whom `MPI_Init` waits for.
    Launcher,
    Requests,
    /// The library leaves it to the network.
    RequestPeer,
    UnmodelledCall,
    Argument(Parameter, Unreadable),
    /// Calls that the recorder does not model have started them.
    SomeRequests,
    /// A call that the recorder does not model has made it.
    Communicator,
    WildcardMessage,
    /// Whether it has returned: only samples say no.
    Return,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Parameter {
    Source,
    Destination,
    Root,
    Tag,
    Communicator,
}

/// Why an argument has no value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unreadable {
    NoDebugInformation,
    Caller,
    SourceMissing(String),
    SourceChanged(String),
    ScriptChanged(String),
    CallNotOnLine,
    SeveralCalls,
    Expression(String),
    /// It has one, but the library's communicators cannot be read.
    NotWorld,
}

/// Why a rank has no ledger.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum NotRecorded {
    Unseen,
    NoMpi,
    NoRecorder,
    /// The program has MPI inside it.
    LinkedIn,
    /// The program ignores `LD_PRELOAD`.
    NotLoaded,
    OtherLayout,
    Unreadable,
    NotStarted,
    UnknownMpi,
    OtherRank {
        rank: i64,
        size: i64,
    },
    /// The recorder sees only the outermost call, which is this.
    Callback(String),
    /// The program has jumped out of a call, and the recorder has not noticed yet.
    AbandonedCall,
    TooLarge,
}
