//! A process as its gdb shows it: stopped or running, with threads, stacks and stops.

mod loading;
mod set_up;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::time::{sleep, timeout};

use super::failure::Failure;
use super::file_search::FileSearch;
use super::frames::{self, list_frames};
use super::libraries::Libraries;
use super::liveness::{HUNG_AFTER, Liveness};
use super::stepped_stack::SteppedStack;
use super::stop::{Stop, StopReader};
use crate::agent::context::Context;
use crate::agent::protect::{PatchSpace, TrapHandler, UNPROTECTED};
use crate::agent::tracee::HoldError;
use crate::gdbmi::{Fields, Gdb, MiCommand, Notification, Response};
use crate::model::Rank;
use crate::symbols::{Backtrace, LOOK_DEPTH, PythonFrames, Symbols};
use crate::system;
use crate::target::{LiveTarget, NATIVE, Registers, Target};

pub struct Inferior {
    /// As in `LiveTarget`. For a core, both are the agent's own.
    pub process: Pid,
    pub pid: Pid,
    pub context: Rc<Context>,
    /// False if this gdb cannot be told to keep from calling functions.
    pub forbids_calls: bool,
    /// Its version and its path.
    pub description: String,
    version: Option<(u32, u32)>,
    gdb: Gdb,
    files: FileSearch,
    trap_handler: Option<TrapHandler>,
    pub patch_space: Option<PatchSpace>,
    blocks_signals: bool,
    /// gdb reaches it through valgrind.
    pub is_remote: bool,
    running: bool,
    pub last_stopped: u32,
    /// gdb is inside a function call, and hears nothing until that ends.
    calling: bool,
    threads: BTreeSet<u32>,
    target: Arc<dyn Target>,
    pub libraries: Libraries,
    stepped_stack: SteppedStack,
    pub stops: StopReader,
}

impl Inferior {
    pub const MAIN_THREAD: u32 = 1;

    /// For a stop that is due.
    pub async fn await_stop(&mut self) -> Result<Stop, Failure> {
        let (context, gdb) = (self.context.clone(), self.gdb.pid());
        Liveness { outbox: &context.outbox, rank: Some(self.pid) }.unless_hung(gdb, self.next_stop()).await
    }

    /// Comes before the rank is resumed.
    pub async fn prepare_to_run(&mut self, rank: Rank) -> Result<(), Failure> {
        let Some(function) = self.trap_handler.and_then(|handler| handler.reinstaller(self.pid)) else { return Ok(()) };
        if let Err(why) = Failure::tolerate(self.call_alone(function, 0).await)? {
            self.trap_handler = None;
            self.context.outbox.warn(rank, format!("{UNPROTECTED}: its handler for that is gone ({why})"));
        }
        Ok(())
    }

    /// Has an attached rank set these masks of MXCSR again by itself, should a trap come after gdb is gone.
    pub async fn guard_float_traps(&mut self, masks: u32) -> Result<(), Failure> {
        match self.trap_handler {
            Some(handler) => self.call_alone(handler.float_guard(), masks).await,
            None if self.context.settings.launch.is_some() => Ok(()),
            None => {
                Err(Failure::Refused("it has no handler that would keep it alive if its gdb were killed".to_owned()))
            }
        }
    }

    /// A function of pdbg's own, in the main thread.
    async fn call_alone(&mut self, function: u64, argument: u32) -> Result<(), Failure> {
        let call = MiCommand::new("-data-evaluate-expression --language c")
            .text(&format!("((long (*)(long)) {function:#x})({argument})"));
        self.try_run(&MiCommand::console("set scheduler-locking on")).await?;
        let called = Failure::tolerate(self.run_call(&call.in_frame(Self::MAIN_THREAD, 0), HUNG_AFTER).await)?;
        self.try_run(&MiCommand::console("set scheduler-locking replay")).await?;
        called.map(drop).map_err(Failure::Refused)
    }

    /// cuda-gdb cannot.
    pub async fn can_step_alone(&mut self) -> bool {
        let locked = self.try_run(&MiCommand::console("set scheduler-locking on")).await;
        let _ = self.try_run(&MiCommand::console("set scheduler-locking replay")).await;
        locked.is_ok_and(|response| response.is_some())
    }

    /// One instruction of one thread, while the others stay stopped.
    pub async fn step_alone(&mut self, thread: u32) -> Result<Stop, Failure> {
        let last_stopped = self.last_stopped;
        self.run(&MiCommand::console("set scheduler-locking on")).await?;
        self.run(&MiCommand::new("-exec-step-instruction").in_thread(thread)).await?;
        let stop = self.await_stop().await?;
        self.last_stopped = last_stopped;
        self.try_run(&MiCommand::console("set scheduler-locking replay")).await.map(|_| stop)
    }

    pub fn is_older_than(&self, major: u32) -> bool {
        self.version.is_some_and(|version| version.0 < major)
    }

    /// gdb 8 passes over the hit of the thread that it was last asked about, if that waits at the same breakpoint.
    pub fn continue_command(&self) -> MiCommand {
        self.threads
            .get(&self.last_stopped)
            .into_iter()
            .copied()
            .fold(MiCommand::new("-exec-continue"), MiCommand::in_thread)
    }

    pub fn is_running(&self) -> bool {
        self.running
    }

    pub fn threads(&self) -> Vec<u32> {
        self.threads.iter().copied().collect()
    }

    pub async fn run(&mut self, command: &MiCommand) -> Result<Response, Failure> {
        let liveness = Liveness { outbox: &self.context.outbox, rank: Some(self.pid) };
        let response = liveness.unless_hung(self.gdb.pid(), async { Ok(self.gdb.run(command).await?) }).await?;
        self.running |= response.running;
        self.libraries.has_loaded &= !response.running;
        self.stepped_stack.note_command(command, response.running);
        Ok(response)
    }

    /// Runs a command that calls a function of the program. gdb is deaf until that returns, so after
    /// `patience` a signal makes it give the call up.
    pub async fn run_call(&mut self, command: &MiCommand, patience: Duration) -> Result<Response, Failure> {
        let pid = self.pid;
        let alarm = async {
            sleep(patience).await;
            let _ = kill(pid, Signal::SIGSTOP);
            sleep(HUNG_AFTER).await;
        };
        self.try_run(&MiCommand::console("set may-call-functions on")).await?;
        self.calling = true;
        let result = tokio::select! {
            result = self.gdb.run(command) => result.map_err(Failure::from),
            () = alarm => Err(Failure::Broken("its gdb stopped answering".to_owned())),
        };
        self.calling = false;
        self.try_run(&MiCommand::console("set may-call-functions off")).await?;
        // The stop that ended the call is none of the rank's own.
        self.take_notifications();
        result
    }

    /// `None` if gdb refuses the command.
    pub async fn try_run(&mut self, command: &MiCommand) -> Result<Option<Response>, Failure> {
        Ok(Failure::tolerate(self.run(command).await)?.ok())
    }

    /// Stops the running process. Something else may stop it first, so the stop must be looked at.
    /// One that waits for a file system is refused, and stops when that is over.
    pub async fn pause(&mut self) -> Result<Stop, Failure> {
        if self.is_remote {
            self.try_run(&MiCommand::new("-exec-interrupt")).await?;
            return self.await_stop().await;
        }
        let pid = self.pid;
        let stuck = async {
            loop {
                // Again, since anybody's SIGCONT takes it back.
                let _ = kill(pid, Signal::SIGSTOP);
                sleep(HUNG_AFTER / 2).await;
                if let Some(wait) = system::file_wait(pid) {
                    return Failure::Refused(HoldError::InKernel(Some(wait)).to_string());
                }
            }
        };
        tokio::select! {
            stop = self.await_stop() => stop,
            refusal = stuck => Err(refusal),
        }
    }

    /// Safe to cancel.
    pub async fn next_stop(&mut self) -> Result<Stop, Failure> {
        loop {
            let Notification { class, fields } = self.gdb.notification().await?;
            let stop = match class.as_str() {
                "stopped" => {
                    self.last_stopped = fields.number("thread-id").unwrap_or(Self::MAIN_THREAD);
                    self.stepped_stack.note_stop(self.last_stopped, &fields);
                    self.stops.read(&fields, self.last_stopped, self.is_remote)
                }
                "error" => Stop::Failed(fields.text("msg").unwrap_or_default().to_owned()),
                _ => {
                    self.note(&class, &fields);
                    continue;
                }
            };
            self.running = false;
            return Ok(stop);
        }
    }

    fn note(&mut self, class: &str, fields: &Fields) {
        match (class, fields.number("id"), fields.child("bkpt")) {
            ("thread-created", Some(thread), _) => drop(self.threads.insert(thread)),
            ("thread-exited", Some(thread), _) => drop(self.threads.remove(&thread)),
            ("library-loaded" | "library-unloaded", ..) => self.libraries.note(fields),
            ("breakpoint-modified", _, Some(breakpoint)) => self.stops.note_modified(breakpoint),
            _ => {}
        }
    }

    /// Of a rank that is stopped. Any stop among them is dropped.
    fn take_notifications(&mut self) {
        while let Some(Ok(_)) = self.next_stop().now_or_never() {}
    }

    /// Without threads: only gdb has their registers.
    pub fn target(&mut self) -> &dyn Target {
        if std::mem::take(&mut self.libraries.have_changed) {
            self.target = LiveTarget::of(self.process).share();
        }
        &*self.target
    }

    pub async fn with_symbols<T: Send + 'static>(&mut self, job: impl FnOnce(&Symbols<'_>) -> T + Send + 'static) -> T {
        self.context.clone().symbols.read(self.target(), job).await
    }

    /// The innermost `depth` frames of a thread. Empty if gdb can give none.
    pub async fn backtrace(&mut self, thread: u32, depth: u32) -> Result<Backtrace, Failure> {
        self.target();
        if let Some(search) = self.files.update(self.target.mappings()) {
            self.try_run(&search).await?;
        }
        let mut listed = match self.stepped_stack.take(thread).filter(|_| depth == LOOK_DEPTH) {
            Some(listed) => listed,
            None => list_frames(thread, depth, &mut async |command| self.try_run(command).await).await?,
        };
        if listed.0.iter().any(|raw| self.libraries.is_unread(raw.address)) {
            self.read_libraries().await?;
            listed = list_frames(thread, depth, &mut async |command| self.try_run(command).await).await?;
        }
        self.stepped_stack = SteppedStack::Listed(thread, listed.clone());
        let mut id = None;
        if self.target.mappings().interpreter().is_some() {
            let threads = self.try_run(&MiCommand::new("-thread-info").number(thread)).await?;
            id = threads.and_then(|response| frames::thread_id(response.fields.list("threads").next()?));
        }
        let (id, is_main) = (id.unwrap_or(self.pid.as_raw()), thread == Self::MAIN_THREAD);
        Ok(self
            .with_symbols(move |symbols| frames::backtrace(symbols, listed, PythonFrames::of(symbols, id, is_main)))
            .await)
    }

    /// The value of a C expression of pdbg's own, if it is a whole number.
    pub async fn number<T: std::str::FromStr>(
        &mut self,
        thread: u32,
        level: usize,
        expression: &str,
    ) -> Result<Option<T>, Failure> {
        let evaluate =
            MiCommand::new("-data-evaluate-expression --language c").text(expression).in_frame(thread, level);
        Ok(self.try_run(&evaluate).await?.and_then(|response| response.fields.text("value")?.parse().ok()))
    }

    pub async fn registers(&mut self, thread: u32, level: usize) -> Result<Option<Registers>, Failure> {
        let list = MiCommand::new("-data-list-register-values x").numbers(NATIVE.gdb_numbers.iter().copied());
        let response = self.try_run(&list.in_frame(thread, level)).await?;
        Ok(response.and_then(|response| {
            Registers::of(response.fields.list("register-values").map(|register| register.address("value")))
        }))
    }

    pub async fn stack_pointer(&mut self, thread: u32, level: usize) -> Result<Option<u64>, Failure> {
        self.number(thread, level, "(unsigned long) $sp").await
    }

    /// Leaves the process running without breakpoints, and ends gdb.
    pub async fn release(&mut self) {
        if self.running || self.calling {
            let _ = timeout(Duration::from_secs(2), self.pause()).await;
        }
        // With the handler in it, a rank survives the SIGKILL of its gdb.
        self.gdb.terminate(if self.blocks_signals { Signal::SIGKILL } else { Signal::SIGTERM }).await;
        // Takes back a SIGSTOP that is still on its way, or that gdb never got to see.
        let _ = kill(self.pid, Signal::SIGCONT);
    }

    /// Ends the gdb of a process that is dead.
    pub async fn discard(&mut self) {
        self.gdb.kill().await;
    }
}
