//! Has gdb do for `pdbg doctor` what a session would ask of it.

use std::rc::Rc;

use nix::unistd::Pid;

use super::evaluation;
use super::failure::Failure;
use super::inferior::Inferior;
use super::locations;
use super::scope::Scope;
use super::stop::Stop;
use crate::agent::context::Context;
use crate::agent::protect::{Protection, ResumeSignal, TrapHandler};
use crate::agent::tracee::Tracee;
use crate::gdbmi::MiCommand;

/// `pid` calls `exit` once `input` is dropped. Gives gdb's version and path, and what it has done.
pub async fn try_out(context: &Rc<Context>, pid: Pid, may_attach: bool, input: impl Sized) -> Result<String, String> {
    let mut tracee = if may_attach { Some(Tracee::hold(pid).await.map_err(|error| error.to_string())?) } else { None };
    let handler = match &mut tracee {
        Some(tracee) => TrapHandler::install(tracee).await.ok(),
        None => None,
    };
    let protection = ResumeSignal::arrange(pid).map(|resume| Protection::new(resume, handler));
    let protection = protection.map_err(|error| error.to_string())?;
    let mut inferior =
        Inferior::start(0, pid, context.clone(), Some(&protection)).await.map_err(|why| why.to_string())?;
    let result = match tracee {
        Some(tracee) => debug(&mut inferior, tracee, input).await.map(|()| "attaches, breaks, unwinds and prints"),
        None => Ok("starts"),
    };
    inferior.discard().await;
    protection.end(false).await;
    let description = &inferior.description;
    result
        .map(|deeds| format!("{description} {deeds}"))
        .map_err(|why| format!("{description} cannot debug a program: {why}"))
}

async fn debug(inferior: &mut Inferior, tracee: Tracee, input: impl Sized) -> Result<(), Failure> {
    inferior.attach(tracee).await?;
    locations::insert_qualified(inferior, "exit").await?;
    drop(input);
    inferior.run(&MiCommand::new("-exec-continue")).await?;
    let Stop::Breakpoint { thread, .. } = inferior.await_stop().await? else {
        return Err(Failure::Refused("it did not stop at a breakpoint".to_owned()));
    };
    let stack = inferior.backtrace(thread, 8).await?;
    match evaluation::evaluate(inferior, Scope::of(thread, &stack, 0), "6 * 7", None).await? {
        _ if stack.frames.len() < 2 => Err(Failure::Refused("it cannot unwind the C library".to_owned())),
        answer if answer != "42" => Err(Failure::Refused(format!("it takes 6 * 7 for {answer}"))),
        _ => Ok(()),
    }
}
