//! The snapshot file: one JSON object with the format's name, its version, and the snapshot.

use serde::Deserialize;
use serde_json::json;

use crate::model::{Snapshot, limits};

const FORMAT: &str = "pdbg-snapshot";
const VERSION: u64 = 1;

pub fn encode(snapshot: &Snapshot) -> String {
    json!({"format": FORMAT, "version": VERSION, "snapshot": snapshot}).to_string() + "\n"
}

pub fn is_begun_by(start: &[u8]) -> bool {
    start.starts_with(format!(r#"{{"format":"{FORMAT}""#).as_bytes())
}

/// The error completes a sentence about the file.
pub fn decode(text: &str) -> Result<Snapshot, String> {
    #[derive(Deserialize)]
    struct Head {
        format: String,
        version: u64,
    }
    #[derive(Deserialize)]
    struct Whole {
        snapshot: Snapshot,
    }
    let damaged = |why: &dyn std::fmt::Display| format!("is damaged ({why}); copy it again, or save a new one");
    match serde_json::from_str::<Head>(text) {
        Ok(Head { format, version: VERSION }) if format == FORMAT => {}
        Ok(Head { format, version }) if format == FORMAT => {
            return Err(format!(
                "has format version {version}, and this pdbg reads version {VERSION}; open it with a newer pdbg"
            ));
        }
        _ if text.starts_with("<!doctype html>") => {
            return Err(
                "is an HTML report; open it in a browser, or save under a name that does not end in .html".to_owned()
            );
        }
        Err(error) if text.contains(FORMAT) => return Err(damaged(&error)),
        _ => {
            return Err("is not a pdbg snapshot, a core file or a dump; `save FILE` and `--save FILE` write snapshots"
                .to_owned());
        }
    }
    let Whole { snapshot } = serde_json::from_str(text).map_err(|error| damaged(&error))?;
    let lines: u64 = snapshot.excerpts.iter().map(|excerpt| u64::from(excerpt.first_line)).sum();
    match lines > 4 * limits::SOURCE_BYTES || snapshot.places.is_empty() {
        true => Err(damaged(&"it has no ranks, or impossible line numbers")),
        false => Ok(snapshot),
    }
}
