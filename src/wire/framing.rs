//! Messages as addressed lines of text.
//!
//! One srun step serves every node: it broadcasts its input, and keeps output lines whole only up
//! to 1,024 bytes. So a message is cut into lines `@pdbg ADDRESS +BASE64`, the last with `=` for
//! `+`. Lines without the mark, such as a login shell's greeting, are not ours. Every transport
//! uses this one framing.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD as BASE64;
use bytes::{Bytes, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::HashMap;
use std::io;
use tokio::io::AsyncRead;
use tokio_util::codec::FramedRead;

use crate::model::limits;

const MARK: &[u8] = b"@pdbg ";
const CHUNK_BYTES: usize = 720;

/// An agent's number on its stream.
pub type Address = u32;

/// Every agent of an srun step gets every line. So what is the same for several is sent once, to this address, or the traffic
/// would grow with the square of the nodes.
pub const SEVERAL: Address = Address::MAX;

#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error("a message is past the limit of {} MB", limits::MESSAGE_BYTES >> 20)]
    TooLarge,
    #[error("a message is damaged")]
    Damaged,
}

/// The lines that carry `message` to or from the agent at `address`.
pub fn encode(address: Address, message: &impl Serialize) -> Result<Vec<u8>, WireError> {
    let bytes = postcard::to_stdvec(message).map_err(|_| WireError::Damaged)?;
    if bytes.len() > limits::MESSAGE_BYTES {
        return Err(WireError::TooLarge);
    }
    let mut lines = Vec::new();
    let mut chunks = bytes.chunks(CHUNK_BYTES).peekable();
    while let Some(chunk) = chunks.next() {
        let flag = if chunks.peek().is_some() { '+' } else { '=' };
        lines.extend_from_slice(MARK);
        lines.extend_from_slice(format!("{address} {flag}{}\n", BASE64.encode(chunk)).as_bytes());
    }
    Ok(lines)
}

/// The address, the flag and the rest of a marked line. A greeting may precede the mark.
fn split(line: &[u8]) -> Option<(Address, u8, &[u8])> {
    let start = line.windows(MARK.len()).position(|window| window == MARK)?;
    let rest = &line[start + MARK.len()..];
    let space = rest.iter().position(|&byte| byte == b' ')?;
    let address = str::from_utf8(&rest[..space]).ok()?.parse().ok()?;
    let (&flag, payload) = rest[space + 1..].trim_ascii_end().split_first()?;
    Some((address, flag, payload))
}

/// What a node says before any message. It is plain text because a shell script must be able to say it.
#[derive(Debug, PartialEq)]
pub enum Greeting {
    /// The node of this name is about to run the file at pdbg's own path.
    Starting { host: String },
    /// An agent runs on the host of this name, perhaps as part of a Slurm job. The first release names no build.
    Ready { host: String, job: Option<u64>, build: String },
    /// The node of this name reads the build next.
    Upload { host: String },
    /// What some node has run has ended.
    Ended,
}

impl Greeting {
    pub fn line(&self, address: &str) -> String {
        match self {
            Self::Starting { host } => format!("@pdbg {address} .{host}"),
            Self::Ready { host, job, build } => format!("@pdbg {address} !{host} {} {build}", job.unwrap_or(0)),
            Self::Upload { host } => format!("@pdbg {address} ?{host}"),
            Self::Ended => format!("@pdbg {address} -"),
        }
    }

    pub fn parse(line: &[u8]) -> Option<(Address, Self)> {
        let (address, flag, rest) = split(line)?;
        let mut words = str::from_utf8(rest).ok()?.split(' ');
        let host = words.next()?.to_owned();
        let greeting = match flag {
            b'.' => Self::Starting { host },
            b'!' => Self::Ready {
                host,
                job: words.next().and_then(|job| job.parse().ok()).filter(|&job| job > 0),
                build: words.collect(),
            },
            b'?' => Self::Upload { host },
            b'-' => Self::Ended,
            _ => return None,
        };
        Some((address, greeting))
    }
}

/// Puts messages together again from the lines of any number of agents.
#[derive(Default)]
pub struct Decoder {
    partial: HashMap<Address, Vec<u8>>,
}

impl Decoder {
    /// The address of a line that is part of a message.
    pub fn address(line: &[u8]) -> Option<Address> {
        split(line).filter(|(_, flag, _)| b"+=".contains(flag)).map(|(address, ..)| address)
    }

    /// The message that `line` completes, if any.
    pub fn push<T: DeserializeOwned>(&mut self, line: &[u8]) -> Result<Option<T>, WireError> {
        let Some((address, flag @ (b'+' | b'='), payload)) = split(line) else { return Ok(None) };
        let mut bytes = self.partial.remove(&address).unwrap_or_default();
        BASE64.decode_vec(payload, &mut bytes).map_err(|_| WireError::Damaged)?;
        if bytes.len() > limits::MESSAGE_BYTES {
            return Err(WireError::TooLarge);
        }
        if flag == b'+' {
            self.partial.insert(address, bytes);
            return Ok(None);
        }
        postcard::from_bytes(&bytes).map(Some).map_err(|_| WireError::Damaged)
    }
}

/// Lines of bytes with their newlines. One that has no end is broken, so memory stays bounded.
pub fn lines<R: AsyncRead>(reader: R) -> FramedRead<R, Lines> {
    FramedRead::new(reader, Lines)
}

pub struct Lines;

impl tokio_util::codec::Decoder for Lines {
    type Item = Bytes;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Bytes>> {
        const LONGEST: usize = limits::OUTPUT_LINE_BYTES;
        let newline = buffer.iter().take(LONGEST).position(|&byte| byte == b'\n');
        let length = newline.map(|at| at + 1).or((buffer.len() >= LONGEST).then_some(LONGEST));
        Ok(length.map(|length| buffer.split_to(length).freeze()))
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Bytes>> {
        Ok(self.decode(buffer)?.or_else(|| (!buffer.is_empty()).then(|| buffer.split().freeze())))
    }
}
