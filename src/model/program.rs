//! Parallel programs and their processes, as agents find them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Frame, Rank, RankSet};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SlurmStep {
    pub job: u64,
    /// `None` in a batch script or an `salloc` shell.
    pub step: Option<u32>,
}

/// A Slurm job's memory limit, in bytes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum MemoryGrant {
    PerNode(u64),
    PerCpu(u64),
}

/// The ranks that one launch started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// The same on every node of one launch, and different between launches.
    pub key: String,
    pub ranks: RankSet,
    pub size: Option<u32>,
    /// How many of them the launcher put on the node that found this part.
    pub local_size: Option<u32>,
    /// The file name of the lowest rank's executable.
    pub name: String,
    /// The first word of the command line, from the working folder.
    pub executable: std::path::PathBuf,
    /// Each distinct command line, up to a few.
    pub command_lines: Vec<String>,
    pub steps: Vec<SlurmStep>,
    pub uses_mpi: bool,
    pub is_python: bool,
    pub in_container: bool,
    /// What is to be said of a Python that cannot be read.
    pub unread_python: Option<String>,
}

impl Program {
    const COMMAND_LINES: usize = 8;

    /// Adds what was found of the same launch elsewhere.
    pub fn absorb(&mut self, other: Self) {
        if other.ranks.first() < self.ranks.first() {
            (self.name, self.executable) = (other.name, other.executable);
        }
        self.ranks |= &other.ranks;
        self.size = self.size.max(other.size);
        self.uses_mpi |= other.uses_mpi;
        self.in_container |= other.in_container;
        self.unread_python = self.unread_python.take().or(other.unread_python);
        for line in other.command_lines {
            if self.command_lines.len() < Self::COMMAND_LINES && !self.command_lines.contains(&line) {
                self.command_lines.push(line);
            }
        }
        for step in other.steps {
            if !self.steps.contains(&step) {
                self.steps.push(step);
            }
        }
    }

    /// One program for each key.
    pub fn merge(parts: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut programs: Vec<Self> = Vec::new();
        for part in parts {
            match programs.iter_mut().find(|program| program.key == part.key) {
                Some(program) => program.absorb(part),
                None => programs.push(part),
            }
        }
        programs
    }

    /// As the launcher gives it, else as far as ranks were seen.
    pub fn world_size(&self) -> u32 {
        self.size.max(self.ranks.last().map(|rank| rank + 1)).unwrap_or(0)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProcessRow {
    pub rank: Rank,
    /// Filled in by the session, which knows the name that the user knows.
    pub host: String,
    pub pid: i32,
    /// The kernel's letter: `R`, `S`, `D`, `t`...
    pub state: char,
    pub cpu_percent: f64,
    pub rss_bytes: u64,
    /// If it has grown throughout that moment.
    pub rss_bytes_a_second: Option<u64>,
    pub program: String,
    pub children: Vec<ChildProcess>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChildProcess {
    pub pid: i32,
    pub program: String,
}

/// By the name of its file: `python`, `python3.12`, `platform-python3.6`.
pub fn is_python_program(name: &str) -> bool {
    let version = name.trim_start_matches("platform-").strip_prefix("python");
    version.is_some_and(|version| version.is_empty() || version.starts_with(|c: char| c.is_ascii_digit()))
}

/// What a program has to look up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Names {
    /// The first line of each source file.
    pub files: Vec<Frame>,
    pub functions: Vec<String>,
}

/// Folders that sources were compiled in, each with the folder that has them now.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SourceMap(pub Vec<(PathBuf, PathBuf)>);

impl SourceMap {
    pub fn apply(&self, path: &str) -> PathBuf {
        let moved = self.0.iter().find_map(|(from, to)| Some(to.join(Path::new(path).strip_prefix(from).ok()?)));
        moved.unwrap_or_else(|| path.into())
    }
}
