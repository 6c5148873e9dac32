//! The breakpoints and displays that are kept from one session with a program to the next.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::model::{BreakRequest, LineAnchor};
use crate::system;

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    version: u32,
    pub displays: Vec<String>,
    pub breakpoints: Vec<KeptBreakpoint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeptBreakpoint {
    pub request: BreakRequest,
    pub enabled: bool,
    /// `None` for all.
    pub ranks: Option<String>,
    /// For one on a line: the file's path, and the line.
    pub line: Option<(String, LineAnchor)>,
}

/// Below the state folder, the program's own path is repeated.
fn path(program: &Path) -> Option<PathBuf> {
    let mut inner = PathBuf::new();
    for part in program.components() {
        match part {
            Component::Normal(name) => inner.push(name),
            Component::ParentDir => _ = inner.pop(),
            _ => {}
        }
    }
    Some(system::state_folder()?.join("breakpoints").join(inner).with_added_extension("toml"))
}

impl Kept {
    pub fn new(displays: Vec<String>, breakpoints: Vec<KeptBreakpoint>) -> Self {
        Self { version: VERSION, displays, breakpoints }
    }

    pub fn is_empty(&self) -> bool {
        self.displays.is_empty() && self.breakpoints.is_empty()
    }

    pub fn load(program: &Path) -> Result<Self, String> {
        path(program)
            .filter(|path| path.exists())
            .map_or_else(|| Ok(Self::new(Vec::new(), Vec::new())), |path| Self::read(&path))
    }

    fn read(path: &Path) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Head {
            version: u32,
        }
        let cure = |why: String| format!("{why}\nMend that file, or remove it.");
        match system::read_toml::<Head>(path).map_err(cure)?.version {
            VERSION => system::read_toml(path).map_err(cure),
            _ => Err(format!("{} is from a newer pdbg; use that one", path.display())),
        }
    }

    pub fn store(&self, program: &Path) -> Result<(), String> {
        let path = path(program).ok_or("there is no home folder; set HOME")?;
        let text = toml::to_string(self).map_err(|error| error.to_string())?;
        let written = std::fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| system::replace_file(&path, text.as_bytes()));
        written.map_err(|error| format!("cannot write {}: {error}", path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_read_whole() {
        let path = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/breakpoints-1.toml"));
        let kept = Kept::read(path).unwrap();
        assert_eq!((kept.displays.len(), kept.breakpoints.len()), (1, 3));
        assert_eq!(toml::to_string(&kept).unwrap(), std::fs::read_to_string(path).unwrap());
    }
}
