//! Which lessons the student has begun and finished.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::system;

const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Started,
    Done,
}

#[derive(Serialize, Deserialize)]
pub struct Progress {
    version: u32,
    /// By name.
    #[serde(default)]
    pub lessons: BTreeMap<String, Stage>,
    /// How many tasks were done when the student left.
    #[serde(default)]
    pub tasks: BTreeMap<String, usize>,
}

fn path() -> Result<PathBuf, String> {
    Ok(system::state_folder().ok_or("there is no home folder; set HOME")?.join("progress.toml"))
}

impl Progress {
    pub fn load() -> Result<Self, String> {
        let path = path()?;
        let progress = if path.exists() {
            system::read_toml(&path).map_err(|why| format!("{why}\nMend that file, or remove it."))?
        } else {
            Self { version: VERSION, lessons: BTreeMap::new(), tasks: BTreeMap::new() }
        };
        match progress.version {
            VERSION => Ok(progress),
            _ => Err(format!("{} is from a newer pdbg; use that one", path.display())),
        }
    }

    /// Never takes a stage back, and never overwrites a file that it cannot read.
    pub fn note(lesson: &str, stage: Stage, tasks: usize) -> Result<(), String> {
        let (mut progress, path) = (Self::load()?, path()?);
        let known = progress.lessons.entry(lesson.to_owned()).or_insert(stage);
        *known = stage.max(*known);
        progress.tasks.insert(lesson.to_owned(), tasks);
        let text = toml::to_string(&progress).map_err(|error| error.to_string())?;
        let written = std::fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| system::replace_file(&path, text.as_bytes()));
        written.map_err(|error| format!("cannot write {}: {error}", path.display()))
    }
}
