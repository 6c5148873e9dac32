//! What can happen to a stopped rank without its gdb noticing.

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use procfs::process::Process;
use tokio::time::{Instant, sleep_until};

use crate::agent::processes::{self, cause_of_end, signal_bit};
use crate::model::Cause;
use crate::wire::HEARTBEAT;

pub enum ExitEvent {
    Died(Cause),
    /// SIGTERM is pending: often the first sign that the job is being cancelled. Told once.
    ToldToEnd,
}

pub struct ExitMonitor {
    /// Stays with this process even if its pid is used again.
    process: Option<Process>,
    next_look: Instant,
    told_to_end: bool,
}

impl ExitMonitor {
    pub fn of(pid: Pid) -> Self {
        Self { process: Process::new(pid.as_raw()).ok(), next_look: Instant::now() + HEARTBEAT, told_to_end: false }
    }

    pub fn is_alive(&self) -> bool {
        self.process
            .as_ref()
            .is_some_and(|process| process.stat().is_ok() && processes::is_alive(Pid::from_raw(process.pid)))
    }

    /// Of a process that is dead. `None` once its parent has collected it.
    pub fn ending(&self) -> Option<Cause> {
        self.process.as_ref()?.stat().ok()?.exit_code.map(cause_of_end)
    }

    /// Waits for something to happen. Safe to cancel.
    pub async fn next_event(&mut self) -> ExitEvent {
        loop {
            sleep_until(self.next_look).await;
            self.next_look = Instant::now() + HEARTBEAT;
            let Some((stat, status)) =
                self.process.as_ref().and_then(|process| process.stat().ok().zip(process.status().ok()))
            else {
                return ExitEvent::Died(cause_of_end(libc::SIGKILL));
            };
            // A main thread that merely called pthread_exit is a zombie too, with a status of 0.
            if let ('Z', Some(code @ 1..)) = (stat.state, stat.exit_code) {
                return ExitEvent::Died(cause_of_end(code));
            }
            if status.shdpnd & signal_bit(Signal::SIGTERM) != 0 && !std::mem::replace(&mut self.told_to_end, true) {
                return ExitEvent::ToldToEnd;
            }
        }
    }
}
