//! The files of a process as it sees them. In a container, a path means nothing on the node.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use nix::unistd::Pid;

#[derive(Clone, Copy, Debug)]
pub struct Root {
    pub pid: Pid,
    /// It has other mounts than the agent.
    pub is_container: bool,
}

impl Root {
    pub fn of(pid: Pid) -> Self {
        static OWN_MOUNTS: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::fs::read_link("/proc/self/ns/mnt").ok());
        let mounts = std::fs::read_link(format!("/proc/{pid}/ns/mnt")).ok();
        Self { pid, is_container: mounts.is_some() && mounts != *OWN_MOUNTS }
    }

    /// The agent's way to what the process calls `path`.
    pub fn resolve(self, path: &Path) -> PathBuf {
        /// The kernel's limit too.
        const LINKS: usize = 40;
        if path.is_relative() {
            return Path::new(&format!("/proc/{}/cwd", self.pid)).join(path);
        }
        if !self.is_container {
            return path.to_owned();
        }
        // The kernel would follow a link that starts with a slash from the agent's root.
        let root = PathBuf::from(format!("/proc/{}/root", self.pid));
        let (mut inside, mut rest, mut links) = (PathBuf::new(), names(path), 0);
        while let Some(name) = rest.pop_front() {
            match std::fs::read_link(root.join(&inside).join(&name)) {
                _ if name == ".." => drop(inside.pop()),
                Ok(target) if links < LINKS => {
                    links += 1;
                    if target.is_absolute() {
                        inside.clear();
                    }
                    rest = names(&target).into_iter().chain(rest).collect();
                }
                _ => inside.push(name),
            }
        }
        root.join(inside)
    }

    /// Where to look for a source file: a program in a container may have been built outside it.
    pub fn source_paths(self, path: &Path) -> impl Iterator<Item = PathBuf> {
        std::iter::once(self.resolve(path)).chain(self.is_container.then(|| path.to_owned()))
    }
}

fn names(path: &Path) -> VecDeque<OsString> {
    let named = path.components().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
    named.map(|part| part.as_os_str().to_owned()).collect()
}
