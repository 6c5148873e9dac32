//! Every thread of a rank under gdb.

use super::failure::Failure;
use super::frames;
use super::inferior::Inferior;
use crate::agent::capture::Capture;
use crate::gdbmi::MiCommand;
use crate::model::{Stack, ThreadRow};
use crate::observe::ThreadStacks;
use crate::symbols::LOOK_DEPTH;
use crate::target::{LiveTarget, Thread};

pub async fn stacks(inferior: &mut Inferior) -> Result<Vec<Stack>, Failure> {
    let mut stacks = Vec::new();
    for thread in inferior.threads() {
        stacks.push(inferior.backtrace(thread, LOOK_DEPTH).await?.whole());
    }
    Ok(stacks)
}

pub async fn list(inferior: &mut Inferior, chosen: u32) -> Result<Vec<ThreadRow>, Failure> {
    let mut rows = Vec::new();
    for number in inferior.threads() {
        rows.push(inferior.backtrace(number, LOOK_DEPTH).await?.thread_row(number, number == chosen));
    }
    Ok(rows)
}

/// `chosen` is gdb's number for the thread that gives the rank its place.
pub async fn capture(inferior: &mut Inferior, chosen: u32) -> Result<Capture, Failure> {
    let (context, process) = (inferior.context.clone(), inferior.process);
    let (mut threads, mut by_gdb, mut index) = (Vec::new(), Vec::new(), None);
    for listed in inferior.run(&MiCommand::new("-thread-info")).await?.fields.list("threads") {
        let Some(number) = listed.number("id") else { continue };
        let id = frames::thread_id(listed).unwrap_or(inferior.pid.as_raw());
        index = index.or((number == chosen).then_some(threads.len()));
        threads.push(Thread {
            id,
            number,
            is_main: id == process.as_raw(),
            registers: inferior.registers(number, 0).await?,
        });
        // gdb hides an inlined frame that a step has not entered yet, and the rank's place must not change.
        by_gdb.push(Some(inferior.backtrace(number, LOOK_DEPTH).await?));
    }
    let target = LiveTarget::of(process).with_threads(threads);
    let unwound = context.symbols.read(&target, ThreadStacks::unwind).await;
    Capture::name(&context, &target, unwound, by_gdb, index).await.map_err(Failure::Refused)
}
