//! Where a launched rank's gdb begins: at its first instruction, or wherever the agent has run it to.

use nix::unistd::Pid;

use super::GdbRank;
use crate::agent::gdb::failure::Failure;
use crate::agent::gdb::goal::Goal;
use crate::agent::gdb::locations;
use crate::agent::gdb::stall::StallWatch;
use crate::agent::gdb::stop::Stop;
use crate::model::Activity;
use crate::symbols::{FORTRAN_MAINS, Symbols};

/// What a rank was doing without a gdb.
pub struct Course {
    pub activity: Activity,
    pub watch: StallWatch,
    /// Threads, each with a signal that was kept from it.
    pub signals: Vec<(Pid, i32)>,
}

pub fn main_function(symbols: &Symbols<'_>) -> Option<&'static str> {
    let program = symbols.executable()?;
    FORTRAN_MAINS.into_iter().chain(["main"]).find(|name| program.offset_of(name).is_some())
}

impl GdbRank {
    /// Sets out for the start of the main program.
    pub async fn start_program(&mut self) -> Result<(), Failure> {
        let main = self.inferior.with_symbols(main_function).await.unwrap_or("__libc_start_main");
        let number = locations::insert_qualified(&mut self.inferior, main).await?;
        self.set_goal(Some(Goal::Start(number))).await
    }

    pub async fn take_over(&mut self, Course { activity, watch, signals }: Course) -> Result<(), Failure> {
        for (thread, signal) in signals {
            // SAFETY: takes no pointer.
            unsafe { libc::syscall(libc::SYS_tgkill, self.inferior.process.as_raw(), thread.as_raw(), signal) };
        }
        self.locate().await?;
        match activity {
            Activity::Starting => return self.start_program().await,
            Activity::Idle => return Ok(()),
            _ => self.set_goal(Some(Goal::Continue)).await?,
        }
        self.watch = watch;
        self.traps.catch_fatal_calls(&mut self.inferior).await?;
        let Some((thread, number)) = self.hit_on_entry().await? else { return Ok(()) };
        self.on_stop(Stop::Breakpoint { thread, numbers: vec![number], change: None }).await
    }
}
