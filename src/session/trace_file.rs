//! The file of `--trace-to` and `--trace-against`: JSON Lines, with a version.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::{RankSet, Selector, limits};
use crate::system;

const FORMAT: &str = "pdbg-trace";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Head {
    format: String,
    version: u32,
    #[serde(default)]
    ranks: u32,
}

/// `trace` counts the `trace` commands from 1.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Row {
    Hit { trace: usize, ranks: String, values: Vec<String> },
    Command { trace: usize, expressions: Vec<String> },
}

pub struct StoredTrace {
    pub expressions: Vec<String>,
    /// Each rank's in their order.
    pub hits: Vec<(Arc<[String]>, RankSet)>,
}

pub struct StoredRun {
    pub path: PathBuf,
    pub size: u32,
    pub traces: Vec<StoredTrace>,
}

impl StoredRun {
    pub fn read(path: &Path) -> Result<Self, String> {
        let text = system::read_text(path, limits::TRACE_BYTES)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        Self::parse(path, &text).map_err(|why| format!("{} {why}", path.display()))
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, String> {
        let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        let head = lines.next().and_then(|(_, line)| serde_json::from_str::<Head>(line).ok());
        let head = head.filter(|head| head.format == FORMAT).ok_or("is no trace; --trace-to writes one")?;
        if head.version > VERSION {
            return Err("is from a newer pdbg; use that one".to_owned());
        }
        let (all, mut traces) = (RankSet::below(head.ranks.min(limits::RANKS)), Vec::<StoredTrace>::new());
        for (number, line) in lines {
            let mut add = || match serde_json::from_str(line).ok()? {
                Row::Command { trace, expressions } => (trace == traces.len() + 1 && !expressions.is_empty())
                    .then(|| traces.push(StoredTrace { expressions, hits: Vec::new() })),
                Row::Hit { trace, ranks, values } => {
                    let ranks = ranks.parse::<Selector>().ok()?.evaluate(&all, |_| Err(String::new())).ok()?;
                    let trace = traces.get_mut(trace.checked_sub(1)?)?;
                    (values.len() == trace.expressions.len()).then(|| trace.hits.push((values.into(), ranks)))
                }
            };
            add().ok_or_else(|| {
                format!("is damaged in line {number}; remove that line and those after it, or trace the good run again")
            })?;
        }
        Ok(Self { path: path.to_owned(), size: head.ranks, traces })
    }
}

/// Refuses a file that holds anything else, or that cannot be written.
pub fn check_writable(path: &Path) -> Result<(), String> {
    let mut start = Vec::new();
    let _ = path.is_file().then(|| File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)));
    if !start.is_empty() && !String::from_utf8_lossy(&start).contains(FORMAT) {
        return Err(format!("{} exists and is no trace, so it is left alone; give another name", path.display()));
    }
    let trial = match path.exists() {
        true => File::options().append(true).open(path),
        false => std::path::absolute(path).and_then(|path| tempfile::tempfile_in(path.with_file_name(""))),
    };
    trial.map(drop).map_err(|error| format!("cannot write {}: {}", path.display(), error.kind()))
}

pub struct TraceWriter(BufWriter<File>);

impl TraceWriter {
    pub fn create(path: &Path, size: u32) -> std::io::Result<Self> {
        let mut writer = Self(BufWriter::new(File::create(path)?));
        writer.write(&Head { format: FORMAT.to_owned(), version: VERSION, ranks: size }).map(|()| writer)
    }

    fn write(&mut self, row: &impl Serialize) -> std::io::Result<()> {
        writeln!(self.0, "{}", serde_json::to_string(row)?)
    }

    pub fn add_command(&mut self, trace: usize, expressions: &[String]) -> std::io::Result<()> {
        self.write(&Row::Command { trace, expressions: expressions.to_vec() })
    }

    pub fn add_hit(&mut self, trace: usize, ranks: &RankSet, values: &[String]) -> std::io::Result<()> {
        self.write(&Row::Hit { trace, ranks: ranks.to_string(), values: values.to_vec() })
    }

    pub fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIXTURE: &str = include_str!("../../tests/programs/trace-1.jsonl");

    #[test]
    fn version_1_is_read_whole_however_it_was_saved() {
        for text in [FIXTURE.to_owned(), FIXTURE.replace('\n', " \r\n\r\n")] {
            let (run, copy) =
                (StoredRun::parse(Path::new("good"), &text).unwrap(), tempfile::NamedTempFile::new().unwrap());
            let mut writer = TraceWriter::create(copy.path(), run.size).unwrap();
            for (number, trace) in (1..).zip(&run.traces) {
                writer.add_command(number, &trace.expressions).unwrap();
                trace.hits.iter().for_each(|(values, ranks)| writer.add_hit(number, ranks, values).unwrap());
            }
            writer.flush().unwrap();
            assert_eq!(std::fs::read_to_string(copy.path()).unwrap(), FIXTURE);
        }
    }

    #[test]
    fn other_files_are_refused_with_the_cause() {
        let why = |text: &str| StoredRun::parse(Path::new("good"), text).err().unwrap();
        assert!(why("step 1\n").contains("no trace"));
        assert!(why(&FIXTURE.replace("\"version\":1", "\"version\":2")).contains("newer"));
        assert!(why(&FIXTURE[..FIXTURE.len() - 5]).contains("line 7"));
    }
}
