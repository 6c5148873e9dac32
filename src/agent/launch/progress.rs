//! Tells ranks that are slow on their way to the main program from ranks that are stuck.

use std::collections::HashMap;

use nix::unistd::Pid;
use procfs::process::Process;

use crate::system;

/// For each process, how many bytes it had read and written, and how many pages it had fetched.
#[derive(Default)]
pub struct StartProgress(HashMap<Pid, (u64, u64)>);

impl StartProgress {
    /// What the ranks and their children are doing, if it is work. Using the processor is not: a script that polls does.
    pub fn look(&mut self, ranks: impl Iterator<Item = Pid>) -> Option<String> {
        /// More than the tools of a polling script read.
        const BULK: u64 = 1 << 20;
        let amounts = |pid: Pid| {
            let process = Process::new(pid.as_raw()).ok()?;
            let io = process.io().ok()?;
            Some((pid, (io.rchar + io.wchar, process.stat().ok()?.majflt)))
        };
        let before =
            std::mem::replace(&mut self.0, ranks.flat_map(system::with_descendants).filter_map(amounts).collect());
        let has_moved =
            self.0.iter().any(|(pid, now)| before.get(pid).is_some_and(|old| now.0 > old.0 + BULK || now.1 > old.1));
        let wait = self.0.keys().find_map(|&pid| system::file_wait(pid));
        wait.or_else(|| has_moved.then(|| "reads or writes files".to_owned())).map(|work| format!("a rank {work}"))
    }
}
