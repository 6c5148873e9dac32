//! Reads the stacks of a rank that the agent itself holds.

use std::time::Duration;

use itertools::Itertools;
use nix::unistd::Pid;

use crate::agent::capture::Capture;
use crate::agent::context::Context;
use crate::agent::gdb::{self, CoreFile};
use crate::agent::registers;
use crate::agent::tracee::{HoldError, Tracee};
use crate::model::Rank;
use crate::observe::{HeldThread, ThreadStacks};
use crate::symbols::{Binaries, End, Symbols};
use crate::system;
use crate::target::{LiveTarget, Target, Thread, valgrind};

/// Holds a rank that is to run on while `work` reads it. If a file is slow to open or to parse, the rank runs
/// meanwhile, and `work` starts again.
pub async fn hold_briefly<T>(
    context: &Context,
    mut target: LiveTarget,
    work: impl AsyncFn(&Tracee, LiveTarget) -> T,
) -> Result<(Tracee, T), HoldError> {
    let mut patience = Duration::from_millis(100);
    loop {
        let tracee = Tracee::hold(target.process).await?;
        let result = tokio::select! {
            biased;
            result = work(&tracee, target.clone()) => Some(result),
            () = context.symbols.delayed_by(patience) => None,
        };
        if let Some(result) = result {
            return Ok((tracee, result));
        }
        drop(tracee);
        // Work that is long in itself must get through in the end.
        if system::file_wait(Pid::this()).is_none() {
            patience *= 2;
        }
        context.symbols.run(|_| ()).await;
        target = LiveTarget::of(target.process);
    }
}

pub struct UnwoundTarget {
    pub target: LiveTarget,
    pub threads: Vec<HeldThread>,
    /// The mappings that were known of it did not suffice.
    pub is_outdated: bool,
}

impl UnwoundTarget {
    pub fn of(target: LiveTarget, binaries: &Binaries, unwind: fn(&Symbols<'_>) -> Vec<HeldThread>) -> Self {
        let threads = unwind(&Symbols::new(&target, binaries));
        if threads.iter().all(|thread| thread.unwound.end != End::Failed) {
            return Self { target, threads, is_outdated: false };
        }
        let target = target.with_current_mappings();
        Self { threads: unwind(&Symbols::new(&target, binaries)), target, is_outdated: true }
    }
}

/// Bare addresses: all that needs the process to be held.
pub struct Unwinding {
    target: LiveTarget,
    threads: Vec<HeldThread>,
    /// For gdb, if the agent could not unwind the first thread.
    core: Option<CoreFile>,
}

impl Unwinding {
    /// `target` may have been read while the process still ran.
    pub async fn of(context: &Context, tracee: &Tracee, target: LiveTarget) -> Self {
        let held = with_registers(&target, tracee);
        let UnwoundTarget { target, threads, .. } =
            context.symbols.run(|binaries| UnwoundTarget::of(held, binaries, ThreadStacks::unwind)).await;
        let needs_gdb = threads.first().is_some_and(|first| first.unwound.end == End::Failed)
            && !target.mappings().is_under_valgrind;
        Self { core: needs_gdb.then(|| CoreFile::of(&target)).flatten(), target, threads }
    }

    /// The process may run again by now. Fails only if gdb is needed and does not work.
    pub async fn name(self, context: &Context, rank: Rank) -> Result<Capture, String> {
        let by_gdb = match self.core {
            Some(core) => {
                let python = self.threads.iter().map(|thread| thread.python.clone()).collect();
                // Its state is large, and few ranks need it.
                Box::pin(gdb::unwind_core(context, rank, core, &self.target, python)).await?
            }
            None => Vec::new(),
        };
        let by_gdb = by_gdb
            .into_iter()
            .zip(&self.threads)
            .map(|(stack, own)| (own.unwound.end == End::Failed).then_some(stack))
            .collect();
        Capture::name(context, &self.target, self.threads, by_gdb, None).await
    }
}

/// For a rank that stays held meanwhile.
pub async fn capture(context: &Context, rank: Rank, tracee: &Tracee, target: LiveTarget) -> Result<Capture, String> {
    Unwinding::of(context, tracee, target).await.name(context, rank).await
}

pub fn with_registers(target: &LiveTarget, tracee: &Tracee) -> LiveTarget {
    let thread = |(id, number): (Pid, u32)| {
        let registers = match target.mappings().is_under_valgrind {
            true => valgrind::registers(target, id.as_raw()),
            false => registers::general(id).and_then(|general| target.arch().registers_from_kernel(&general)),
        };
        Thread { id: id.as_raw(), number, is_main: id == target.process, registers }
    };
    target.with_threads(
        tracee.threads().into_iter().sorted_by_key(|&id| (id != tracee.pid, id)).zip(1..).map(thread).collect_vec(),
    )
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::process::{Command, Stdio};

    use super::*;

    #[tokio::test]
    async fn a_process_that_has_become_another_program_since_it_was_read_is_unwound() {
        tokio::spawn(crate::agent::tracee::watch_children().unwrap());
        let mut command = Command::new("sh");
        command.args(["-c", "printf a; read _; exec cat"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        output.read_exact(&mut [0]).unwrap();
        let earlier = LiveTarget::of(Pid::from_raw(child.id().cast_signed()));
        input.write_all(b"\nb").unwrap();
        output.read_exact(&mut [0]).unwrap();

        let tracee = Tracee::hold(earlier.process).await.unwrap();
        let unwound = UnwoundTarget::of(with_registers(&earlier, &tracee), &Binaries::default(), ThreadStacks::unwind);
        drop((tracee, input));
        assert!(child.wait().unwrap().success());
        assert_eq!((unwound.is_outdated, unwound.threads[0].unwound.end), (true, End::Outermost));
    }
}
