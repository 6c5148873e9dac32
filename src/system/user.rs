//! The user's own folders, terminal, and history of commands.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use super::{read_text, replace_file};

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn folder(name: &str, in_home: &str) -> Option<PathBuf> {
    Some(variable(name).map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(in_home)))?.join("pdbg"))
}

pub fn config_folder() -> Option<PathBuf> {
    folder("XDG_CONFIG_HOME", ".config")
}

pub fn state_folder() -> Option<PathBuf> {
    folder("XDG_STATE_HOME", ".local/state")
}

pub fn wants_colour() -> bool {
    variable("NO_COLOR").is_none()
}

pub fn has_unicode() -> bool {
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable);
    locale.is_some_and(|locale| locale.to_lowercase().replace('-', "").contains("utf8"))
}

/// Shared by the screen and the prompt. A history that cannot be kept is no reason to fail.
pub struct History {
    pub lines: Vec<String>,
    path: Option<PathBuf>,
}

impl History {
    const LINES: usize = 1000;

    pub fn load() -> Self {
        let path = state_folder().map(|folder| folder.join("history"));
        let text =
            path.as_ref().and_then(|path| read_text(path, crate::model::limits::SCRIPT_BYTES).ok()).unwrap_or_default();
        let mut lines: Vec<String> =
            text.lines().filter(|line| !line.contains(char::is_control)).map(str::to_owned).collect();
        if let Some(path) = path.as_ref().filter(|_| lines.len() > 2 * Self::LINES) {
            lines.drain(..lines.len() - Self::LINES);
            let _ = replace_file(path, (lines.join("\n") + "\n").as_bytes());
        }
        Self { lines, path }
    }

    pub fn add(&mut self, line: String) {
        if line.trim().is_empty() || self.lines.last() == Some(&line) {
            return;
        }
        if let Some(path) = &self.path {
            let _ = std::fs::create_dir_all(path.with_file_name(""));
            let _ = OpenOptions::new()
                .append(true)
                .create(true)
                .mode(0o600)
                .open(path)
                .and_then(|mut file| file.write_all(format!("{line}\n").as_bytes()));
        }
        self.lines.push(line);
    }
}
