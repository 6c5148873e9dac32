//! The lines that launch shims write into the launcher's output.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD as BASE64;
use serde::{Deserialize, Serialize};

use crate::model::{Rank, Stream};

/// Tells one launch from every other, and its marks from anything that a program prints.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Token(u64);

impl Token {
    pub fn random() -> Self {
        Self(fastrand::u64(..1 << 40))
    }

    /// The process name of a shim that is ready to be seized.
    pub fn shim_name(self) -> String {
        format!("shim:{self}")
    }

    /// The process name of this launch's agents.
    pub fn agent_name(self) -> String {
        format!("pdbg:{self}")
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:010x}", self.0)
    }
}

impl FromStr for Token {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

#[derive(Debug, PartialEq)]
pub enum Mark {
    /// A shim waits on this host.
    Waiting {
        host: String,
    },
    Output {
        rank: Rank,
        stream: Stream,
        bytes: Vec<u8>,
    },
}

impl Mark {
    /// The most output in one mark: srun keeps lines whole only up to 1,024 bytes.
    pub const OUTPUT_BYTES: usize = 700;

    pub fn line(&self, token: Token) -> String {
        match self {
            Self::Waiting { host } => format!("@pdbg:{token} on {host};\n"),
            Self::Output { rank, stream, bytes } => {
                let stream = if *stream == Stream::Stdout { "out" } else { "err" };
                format!("@pdbg:{token} {stream} {rank} {};\n", BASE64.encode(bytes))
            }
        }
    }

    /// Finds marks among whatever labels the launcher put around them.
    pub fn parser(token: Token) -> impl Fn(&str) -> Option<Self> {
        let start = format!("@pdbg:{token} ");
        move |line| {
            let (mark, _) = line.split_once(&start)?.1.split_once(';')?;
            let stream = match mark.split_once(' ')? {
                ("on", host) => return Some(Self::Waiting { host: host.to_owned() }),
                ("out", _) => Stream::Stdout,
                _ => Stream::Stderr,
            };
            let (rank, payload) = mark.split_once(' ')?.1.split_once(' ')?;
            Some(Self::Output { rank: rank.parse().ok()?, stream, bytes: BASE64.decode(payload).ok()? })
        }
    }
}
