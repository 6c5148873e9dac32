//! Tells a slow gdb from a hung one. Reading symbols, or opening one file, can take minutes.

use std::time::Duration;

use nix::unistd::Pid;
use tokio::time::sleep;

use super::failure::Failure;
use crate::agent::outbox::StateOutbox;
use crate::agent::processes;
use crate::system;
use crate::target::valgrind;

/// How long a gdb may owe an answer without any sign of work.
pub const HUNG_AFTER: Duration = Duration::from_secs(5);
const LOOK: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Liveness<'a> {
    pub outbox: &'a StateOutbox,
    /// The rank that gdb may have to wait for.
    pub rank: Option<Pid>,
}

impl Liveness<'_> {
    /// Awaits `work` for as long as the gdb is shown to be working, and says what it does.
    pub async fn unless_hung<T>(self, gdb: Pid, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let hung = async {
            let (mut used, mut idle) = (Duration::ZERO, Duration::ZERO);
            while idle < HUNG_AFTER {
                sleep(LOOK).await;
                match self.occupation(gdb, &mut used) {
                    // gdb 8 can spin for ever when its rank has died.
                    Some(_) if self.rank.is_some_and(|rank| !processes::is_alive(rank)) => idle += LOOK,
                    Some(text) => {
                        self.outbox.note_work(text);
                        idle = Duration::ZERO;
                    }
                    None => idle += LOOK,
                }
            }
        };
        tokio::select! {
            biased;
            result = work => result,
            () = hung => Err(Failure::Broken("its gdb stopped answering".to_owned())),
        }
    }

    /// `used` is gdb's processor time at the last look. What is called gdb may be a script that runs it.
    fn occupation(self, gdb: Pid, used: &mut Duration) -> Option<String> {
        let family = system::with_descendants(gdb);
        // Valgrind answers gdb for its rank.
        let servers = self.rank.filter(|&rank| valgrind::runs(rank));
        let stats: Vec<_> = family.iter().chain(&servers).filter_map(|&pid| processes::stat(pid)).collect();
        let now = stats.iter().map(processes::cpu_time).sum();
        let computes = std::mem::replace(used, now) != now || stats.iter().any(|stat| stat.state == 'R');
        let rank_wait = || {
            // A gdb that is stopped itself is hung, whatever its rank does.
            let rank = self.rank.filter(|_| stats.iter().all(|stat| !"Tt".contains(stat.state)))?;
            Some(format!("a rank {}", system::file_wait(rank)?))
        };
        let own_wait = family.into_iter().find_map(system::file_wait).map(|wait| format!("gdb {wait}"));
        own_wait.or_else(|| computes.then(|| "gdb is working".to_owned())).or_else(rank_wait)
    }
}
