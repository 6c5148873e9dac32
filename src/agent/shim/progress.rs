//! Tells ranks that are slow on their way to the main program from ranks that are stuck.

use std::collections::HashMap;
use std::time::Duration;

use nix::unistd::Pid;
use procfs::process::Process;

use crate::agent::processes;
use crate::system;

#[derive(Default)]
pub struct StartProgress {
    /// For each process, how many bytes it had read and written, and how many pages it had fetched.
    amounts: HashMap<Pid, (u64, u64)>,
    gdb_time: Duration,
}

impl StartProgress {
    /// What the ranks and their children are doing, if it is work. Using the processor is not: a script that polls does.
    pub fn look(&mut self, ranks: Vec<Pid>) -> Option<String> {
        /// More than the tools of a polling script read.
        const BULK: u64 = 1 << 20;
        let amounts = |pid: Pid| {
            let process = Process::new(pid.as_raw()).ok()?;
            let io = process.io().ok()?;
            Some((pid, (io.rchar + io.wchar, process.stat().ok()?.majflt)))
        };
        if ranks.is_empty() {
            return None;
        }
        let before = std::mem::replace(
            &mut self.amounts,
            ranks.into_iter().flat_map(system::with_descendants).filter_map(amounts).collect(),
        );
        let has_moved = self
            .amounts
            .iter()
            .any(|(pid, now)| before.get(pid).is_some_and(|old| now.0 > old.0 + BULK || now.1 > old.1));
        let wait = self.amounts.keys().find_map(|&pid| system::file_wait(pid)).map(|wait| wait.to_string());
        let work = wait.or_else(|| has_moved.then(|| "reads or writes files".to_owned()));
        work.map(|work| format!("a rank {work}")).or(self.gdb_work())
    }

    /// gdb reads each library that a rank loads.
    fn gdb_work(&mut self) -> Option<String> {
        let gdbs = system::with_descendants(Pid::this()).into_iter().skip(1).filter_map(processes::stat);
        let now = gdbs.map(|stat| processes::cpu_time(&stat)).sum();
        (std::mem::replace(&mut self.gdb_time, now) < now).then(|| "gdb is working".to_owned())
    }
}
