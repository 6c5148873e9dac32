//! A process's variables. A node has hundreds of processes with hundreds each, so none is copied.

use std::ffi::OsStr;

use nix::unistd::Pid;

use crate::system;

/// As in /proc/PID/environ.
pub struct Environment(String);

impl Environment {
    /// Empty if it cannot be read.
    pub fn of(pid: Pid) -> Self {
        Self(system::proc_text(pid, "environ"))
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split('\0').filter_map(|variable| variable.split_once('='))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables().find_map(|(own, value)| (own == name).then_some(value))
    }
}

impl<Text: AsRef<OsStr>> FromIterator<(Text, Text)> for Environment {
    fn from_iter<Variables: IntoIterator<Item = (Text, Text)>>(variables: Variables) -> Self {
        let text = |(name, value): (Text, Text)| format!("{}={}\0", name.as_ref().display(), value.as_ref().display());
        Self(variables.into_iter().map(text).collect())
    }
}
