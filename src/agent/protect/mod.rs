//! Keeps an attached rank alive when pdbg's processes are killed, one of them or all at once.
//!
//! Nothing here relies on a process that survives: Slurm kills all of a step together. A SIGTRAP handler
//! in the rank undoes what a dead gdb leaves, and the kernel itself sends the SIGCONT that may be owed.

mod gdb_libraries;
#[cfg(target_arch = "x86_64")]
mod leftovers;
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only the trap handler takes jumps out"))]
mod patch_space;
mod resume_signal;
#[cfg(target_arch = "x86_64")]
pub mod system_call;
#[cfg(target_arch = "x86_64")]
mod trap_handler;
#[cfg(not(target_arch = "x86_64"))]
mod unsupported;

use nix::sys::signal::{SigSet, Signal};
use tokio::process::Command;

pub use self::gdb_libraries::GdbLibraries;
pub use self::patch_space::PatchSpace;
pub use self::resume_signal::ResumeSignal;
#[cfg(target_arch = "x86_64")]
pub use self::trap_handler::TrapHandler;
#[cfg(not(target_arch = "x86_64"))]
pub use self::unsupported::{TrapHandler, system_call};
use crate::system;

/// The risk to a rank without the handler.
pub const UNPROTECTED: &str = "if its gdb is killed while it runs, it can die at a breakpoint";

pub struct Protection {
    resume: ResumeSignal,
    /// `None` if the rank could not be given one.
    pub handler: Option<TrapHandler>,
}

impl Protection {
    pub fn new(resume: ResumeSignal, handler: Option<TrapHandler>) -> Self {
        Self { resume, handler }
    }

    /// After gdb has ended, in whichever way.
    pub async fn end(&self, is_alive: bool) {
        self.resume.cancel();
        if let Some(handler) = self.handler.filter(|_| is_alive) {
            handler.remove().await;
        }
    }

    /// Prepares the command of the rank's gdb.
    pub fn extend_to(&self, gdb: &mut Command) {
        system::pass_on(gdb, self.resume.descriptors().map(|descriptor| (descriptor, descriptor)).into());
        let Some(handler) = self.handler else { return };
        gdb.env("PDBG_BREAKPOINT_LOG", handler.breakpoint_log().to_string());
        // A gdb that gets one of these just as it resumes its rank takes it for Ctrl-C, and passes it on.
        // It ends with its input anyway.
        let ending = SigSet::from_iter([Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP]);
        // SAFETY: pthread_sigmask is async-signal-safe.
        unsafe { gdb.pre_exec(move || Ok(ending.thread_block()?)) };
    }
}
