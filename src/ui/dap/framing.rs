//! The protocol's messages on standard input and output.

use std::io::{self, BufRead, Read, Write};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use tokio::sync::mpsc;

use crate::model::limits;
use crate::report::json::without_nulls;

#[derive(Debug, Default, Deserialize)]
pub struct Request {
    pub seq: i64,
    pub command: String,
    #[serde(default)]
    arguments: Json,
}

impl Request {
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T, String> {
        let given = if self.arguments.is_null() { json!({}) } else { self.arguments.clone() };
        serde_json::from_value(without_nulls(given))
            .map_err(|error| format!("the arguments of {} are wrong: {error}", self.command))
    }
}

/// `None` at the end of the input.
pub fn read(input: &mut impl BufRead) -> Option<Result<Request, String>> {
    const LONGEST_HEADER: u64 = 1024;
    const LENGTH: &str = "content-length:";
    let (mut length, mut has_header) = (None, false);
    loop {
        let mut line = Vec::new();
        input.take(LONGEST_HEADER).read_until(b'\n', &mut line).ok().filter(|&bytes| bytes > 0)?;
        let line = String::from_utf8_lossy(&line).to_lowercase();
        if line.trim().is_empty() && has_header {
            break;
        }
        has_header |= !line.trim().is_empty();
        // What is left of a damaged message may stand before the name.
        length = line.rsplit_once(LENGTH).and_then(|(_, number)| number.trim().parse::<u64>().ok()).or(length);
    }
    Some(match length {
        None => Err("a message has no Content-Length".to_owned()),
        Some(length) if length > limits::ADAPTER_MESSAGE_BYTES => {
            Err(format!("a message is past the limit of {} MB", limits::ADAPTER_MESSAGE_BYTES >> 20))
        }
        Some(length) => {
            let mut body = vec![0; length as usize];
            input.read_exact(&mut body).ok()?;
            serde_json::from_slice(&body).map_err(|error| format!("a message is no request: {error}"))
        }
    })
}

pub fn requests() -> mpsc::Receiver<Result<Request, String>> {
    let (sender, requests) = mpsc::channel(64);
    std::thread::spawn(move || {
        std::iter::from_fn(|| read(&mut io::stdin().lock())).try_for_each(|next| sender.blocking_send(next).ok())
    });
    requests
}

#[derive(Default)]
pub struct Editor {
    last_seq: i64,
    pub is_gone: bool,
}

impl Editor {
    fn send(&mut self, mut message: Json) {
        self.last_seq += 1;
        message["seq"] = self.last_seq.into();
        let (text, mut output) = (without_nulls(message).to_string(), io::stdout().lock());
        self.is_gone |=
            write!(output, "Content-Length: {}\r\n\r\n{text}", text.len()).and_then(|()| output.flush()).is_err();
    }

    pub fn respond(&mut self, request: &Request, outcome: Result<Json, String>) {
        let success = outcome.is_ok();
        let (message, body) = match outcome {
            Ok(body) => (None, body),
            Err(why) => {
                let error = json!({"error": {"id": 1, "format": "{text}", "variables": {"text": why}}});
                (Some(why), error)
            }
        };
        self.send(json!({
            "type": "response", "request_seq": request.seq, "command": request.command, "success": success, "message": message, "body": body,
        }));
    }

    pub fn event(&mut self, name: &str, body: Json) {
        self.send(json!({"type": "event", "event": name, "body": body}));
    }

    pub fn say(&mut self, text: &str) {
        if !text.is_empty() {
            self.event("output", json!({"category": "console", "output": format!("{text}\n")}));
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_good_message_is_read_after_any_bad_one() {
        let good = r#"{"seq":7,"command":"threads"}"#;
        for (bad, words) in [
            ("Content-Length: 3\r\n\r\n{]}", "no request"),
            ("Content-Length: 99999999999\r\n\r\n{\"seq\":", "past the limit"),
            ("Content-Length: -1\r\n\r\n", "no Content-Length"),
            ("hello\n\n", "no Content-Length"),
        ] {
            let text = format!("{bad}content-length:  {}\n\n{good}", good.len());
            let mut input = text.as_bytes();
            assert!(super::read(&mut input).unwrap().unwrap_err().contains(words), "{bad}");
            assert_eq!(super::read(&mut input).unwrap().unwrap().seq, 7, "{bad}");
            assert!(super::read(&mut input).is_none());
        }
    }
}
