//! One sample of a running rank's main thread.
//!
//! Most of a pause's cost is work that finds the processor's caches cold. So a small stack is only copied in the
//! pause, and many such copies are unwound together.

use std::time::Duration;

use nix::unistd::Pid;

use super::unwinding::{UnwoundTarget, with_registers};
use crate::agent::context::Context;
use crate::agent::processes;
use crate::agent::tracee::{HoldError, Tracee};
use crate::model::{RankPlace, Sample, State, TimeUse};
use crate::observe::{ThreadStacks, time_use};
use crate::symbols::{Binaries, Symbols};
use crate::target::{LiveTarget, Target};

const LARGEST_COPY: u64 = 128 << 10;

pub enum Look {
    Named(Sample),
    /// The target has the thread's registers, and its stack as that was.
    Copied(LiveTarget),
    Unwound(UnwoundTarget),
}

pub struct SampledRank {
    pub target: LiveTarget,
    /// Where the frames of the main thread end.
    stack_end: u64,
}

impl SampledRank {
    pub fn of(pid: Pid) -> Self {
        Self { target: LiveTarget::of(pid), stack_end: processes::stat(pid).map_or(0, |stat| stat.startstack) }
    }

    /// The thread is in the system call `call`, if any. The other threads run on. Also gives the length of the pause.
    pub async fn look(&self, context: &Context, call: &[libc::c_long]) -> Result<(Look, Duration), String> {
        let unseen =
            |time_use| Ok((Look::Named(Sample { place: RankPlace::bare(State::Running), time_use }), Duration::ZERO));
        if processes::is_ended_by_a_stop(call) {
            return unseen(TimeUse::Sleep);
        }
        // A thread in the kernel stops only when that is done with it, which the other ranks' samples must not wait for.
        let patience = if call.is_empty() { Duration::from_secs(1) } else { Duration::from_millis(30) };
        let tracee = match Tracee::hold_one_thread(self.target.process, patience).await {
            Ok(tracee) => tracee,
            Err(HoldError::InKernel(_)) => {
                return unseen(if call.is_empty() { TimeUse::Computing } else { TimeUse::Io });
            }
            Err(why) => return Err(why.to_string()),
        };
        let held = with_registers(&self.target, &tracee);
        if let Some(stack_pointer) = self.small_stack(&held) {
            return Ok((Look::Copied(held.with_copy_of(stack_pointer..self.stack_end)), tracee.since.elapsed()));
        }
        // A file that is slow to open must not keep the rank.
        let unwinding = context.symbols.run(|binaries| unwind(held, binaries));
        let unwound = tokio::time::timeout(Duration::from_millis(100), unwinding).await;
        Ok((Look::Unwound(unwound.map_err(|_| "its files were slow to read")?), tracee.since.elapsed()))
    }

    /// Its stack pointer, if a small copy has all of its frames. Python keeps its own elsewhere.
    fn small_stack(&self, held: &LiveTarget) -> Option<u64> {
        let stack_pointer = held.threads().first()?.registers?.get(held.arch().stack_pointer)?;
        let is_small = self.stack_end.checked_sub(stack_pointer)? <= LARGEST_COPY;
        (is_small && held.mappings().interpreter().is_none()).then_some(stack_pointer)
    }
}

fn unwind(target: LiveTarget, binaries: &Binaries) -> UnwoundTarget {
    UnwoundTarget::of(target, binaries, ThreadStacks::unwind_without_read_ahead)
}

impl Look {
    /// For the symbol thread. Also gives whether the rank's mappings may be out of date.
    pub fn name(self, binaries: &Binaries, call: &[libc::c_long]) -> Option<(Sample, bool)> {
        let UnwoundTarget { target, threads, is_outdated } = match self {
            Self::Named(sample) => return Some((sample, false)),
            Self::Copied(target) => unwind(target, binaries),
            Self::Unwound(unwound) => unwound,
        };
        let stacks = ThreadStacks::name(&Symbols::new(&target, binaries), threads, Vec::new())?;
        let (place, innermost) = (stacks.place(State::Running), stacks.chosen_thread().stack.library_frames().next());
        Some((Sample { time_use: time_use(&place, innermost, call), place }, is_outdated))
    }
}
