//! A stopped rank with its stacks read, whoever has stopped it.

use std::sync::Arc;

use super::context::Context;
use crate::model::Rank;
use crate::observe::{HeldThread, Moment, ThreadStacks};
use crate::symbols::{Backtrace, Symbols};
use crate::target::Target;

#[derive(Clone)]
pub struct Capture {
    pub target: Arc<dyn Target>,
    pub stacks: Arc<ThreadStacks>,
}

impl Capture {
    /// `by_gdb` is as for `ThreadStacks::name`. `chosen` overrules the choice of the thread that gives the place.
    pub async fn name(
        context: &Context,
        target: &dyn Target,
        unwound: Vec<HeldThread>,
        by_gdb: Vec<Option<Backtrace>>,
        chosen: Option<usize>,
    ) -> Result<Self, String> {
        let stacks = context.symbols.read(target, |symbols| ThreadStacks::name(symbols, unwound, by_gdb)).await;
        let stacks = stacks.ok_or("it has exited")?;
        Ok(Self {
            target: target.share(),
            stacks: ThreadStacks { chosen: chosen.unwrap_or(stacks.chosen), ..stacks }.into(),
        })
    }

    /// The rank must still be stopped.
    pub async fn observe<T: Send + 'static>(
        &self,
        context: &Context,
        rank: Rank,
        observer: impl FnOnce(&Moment<'_>) -> T + Send + 'static,
    ) -> T {
        let (Self { target, stacks }, size) = (self.clone(), context.job_size.get());
        let job = move |binaries: &crate::symbols::Binaries| {
            observer(&Moment::new((rank, size), &Symbols::new(&*target, binaries), &stacks))
        };
        context.symbols.run(job).await
    }
}
