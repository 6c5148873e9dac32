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
use crate::symbols::End;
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
        let mut target = with_registers(&target, tracee);
        let mut threads = context.symbols.read(&target, ThreadStacks::unwind).await;
        if threads.iter().any(|thread| thread.unwound.end == End::Failed) {
            // It may have lacked a library.
            target = with_registers(&LiveTarget::of(target.process), tracee);
            threads = context.symbols.read(&target, ThreadStacks::unwind).await;
        }
        let needs_gdb = threads.first().is_some_and(|first| first.unwound.end == End::Failed)
            && !target.mappings().is_under_valgrind;
        Self { core: needs_gdb.then(|| CoreFile::of(&target)).flatten(), target, threads }
    }

    /// The process may run again by now. Fails only if gdb is needed and does not work.
    pub async fn name(self, context: &Context, rank: Rank) -> Result<Capture, String> {
        let by_gdb = match self.core {
            Some(core) => {
                gdb::unwind_core(
                    context,
                    rank,
                    core,
                    &self.target,
                    self.threads.iter().map(|thread| thread.python.clone()).collect(),
                )
                .await?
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
