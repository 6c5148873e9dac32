//! pdbg's own breakpoints: for aborts, fatal errors, early exits and polling calls.
//!
//! They are set by address. gdb would look a name up again in every library, at every `dlopen`.

use std::collections::HashMap;

use super::crash;
use super::failure::Failure;
use super::inferior::Inferior;
use crate::agent::preload;
use crate::gdbmi::MiCommand;
use crate::model::{Cause, CrashDetail, Frame, Stack, State};
use crate::observe::mpi::Recorder;
use crate::observe::python::uncaught_exception;
use crate::symbols::{Backtrace, POLLING_CALLS};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trap {
    Abort,
    FatalError,
    /// MPICH is about to call an error handler, fatal or not. It exports nothing further in.
    ErrorHandler,
    /// The first `write` after `ErrorHandler`. The fatal handler writes before it ends the job.
    Write,
    Poll,
    /// The recorder has seen `MPI_Init` return.
    Started,
    Exit,
    /// A script has ended, and the interpreter has freed nothing yet.
    ScriptEnd,
    /// Where a step may end, and gdb would not stop by itself.
    StepEnd,
}

const ERROR_HANDLERS: &[&str] = &["MPIR_Err_return_comm", "MPIR_Err_return_win"];

#[derive(Default)]
pub struct Traps {
    set: HashMap<u32, Trap>,
    /// Of the last crash.
    pub particulars: Option<CrashDetail>,
    /// Where `exit` was called, and whether that was after `MPI_Finalize`, if the recorder knows.
    exit: Option<(Stack, Option<bool>)>,
}

impl Traps {
    pub fn get(&self, number: u32) -> Option<Trap> {
        self.set.get(&number).copied()
    }

    /// Where the rank left with this code, if it should not have. Else empty.
    pub fn early_exit(&self, code: i32) -> Stack {
        match &self.exit {
            Some((stack, Some(false))) if stack.frames.is_empty() => {
                Stack { frames: vec![Frame { function: "main".to_owned(), ..Frame::default() }], cut: false }
            }
            Some((stack, is_finalized)) if !is_finalized.unwrap_or(code == 0) => stack.clone(),
            _ => Stack::default(),
        }
    }

    fn has(&self, trap: Trap) -> bool {
        self.set.values().any(|&set| set == trap)
    }

    async fn set(
        &mut self,
        inferior: &mut Inferior,
        trap: Trap,
        symbols: &[&str],
        thread: Option<u32>,
    ) -> Result<(), Failure> {
        if self.has(trap) {
            return Ok(());
        }
        let names: Vec<String> = symbols.iter().map(|&name| name.to_owned()).collect();
        let addresses = inferior
            .with_symbols(move |symbols| names.iter().flat_map(|name| symbols.addresses_of(name)).collect::<Vec<_>>());
        for address in addresses.await {
            self.set_at(inferior, trap, address, thread, 0).await?;
        }
        Ok(())
    }

    /// It passes over the first `skipped` hits.
    pub async fn set_at(
        &mut self,
        inferior: &mut Inferior,
        trap: Trap,
        address: u64,
        thread: Option<u32>,
        skipped: u32,
    ) -> Result<(), Failure> {
        let mut insert = MiCommand::new("-break-insert");
        if let Some(thread) = thread {
            insert = insert.flag("-p").number(thread).flag("-i").number(skipped);
        }
        let response = inferior.try_run(&insert.text(&format!("*{address:#x}"))).await?;
        let number = response.and_then(|response| response.fields.child("bkpt")?.number("number"));
        self.set.extend(number.map(|number| (number, trap)));
        Ok(())
    }

    pub async fn clear(&mut self, inferior: &mut Inferior, trap: Trap) -> Result<(), Failure> {
        if self.has(trap) {
            let numbers = self.set.extract_if(|_, set| *set == trap).map(|(number, _)| number);
            inferior.try_run(&MiCommand::new("-break-delete").numbers(numbers)).await?;
        }
        Ok(())
    }

    /// Does nothing until MPI is loaded, and nothing after the first time.
    pub async fn catch_fatal_calls(&mut self, inferior: &mut Inferior) -> Result<(), Failure> {
        if self.has(Trap::Abort) {
            return Ok(());
        }
        self.set(inferior, Trap::Abort, &["PMPI_Abort"], None).await?;
        self.set(inferior, Trap::Exit, &["exit"], None).await?;
        self.set(inferior, Trap::ScriptEnd, &["Py_FinalizeEx"], None).await?;
        self.set(inferior, Trap::Started, &[preload::STARTED], None).await?;
        let handlers = ["comm", "win", "file"].map(|kind| format!("ompi_mpi_errors_are_fatal_{kind}_handler"));
        self.set(inferior, Trap::FatalError, &handlers.each_ref().map(String::as_str), None).await?;
        self.set(inferior, Trap::ErrorHandler, ERROR_HANDLERS, None).await
    }

    pub async fn catch_poll(&mut self, inferior: &mut Inferior) -> Result<(), Failure> {
        let symbols: Vec<String> = POLLING_CALLS.iter().map(|call| format!("P{call}")).collect();
        self.set(inferior, Trap::Poll, &symbols.iter().map(String::as_str).collect::<Vec<_>>(), None).await
    }

    /// Deals with a hit. Returns the cause if the rank is about to end the job.
    pub async fn on_hit(
        &mut self,
        inferior: &mut Inferior,
        trap: Trap,
        thread: u32,
        stack: &Backtrace,
    ) -> Result<Option<&'static str>, Failure> {
        const MPI_ERROR: &str = "a fatal MPI error";
        match trap {
            Trap::Abort => self.particulars = crash::of_abort(inferior, thread).await?,
            Trap::FatalError | Trap::ErrorHandler => self.particulars = crash::of_error(inferior, thread).await?,
            _ => {}
        }
        match trap {
            Trap::Abort => return Ok(Some(Cause::ABORT)),
            Trap::FatalError => return Ok(Some(MPI_ERROR)),
            Trap::ErrorHandler => self.set(inferior, Trap::Write, &["write"], Some(thread)).await?,
            Trap::Exit => {
                let recorder = Recorder::find(inferior.target());
                self.exit = Some((
                    stack.place(State::Exited, None).stack,
                    recorder.ok().map(|recorder| recorder.is_finalized()),
                ));
                return Ok(crash::of_fortran(stack));
            }
            Trap::ScriptEnd => {
                let stack = stack.clone();
                self.particulars = inferior.with_symbols(move |symbols| uncaught_exception(symbols, &stack)).await;
                return Ok(self.particulars.as_ref().map(|_| Cause::EXCEPTION));
            }
            Trap::Poll | Trap::Started | Trap::StepEnd => self.clear(inferior, trap).await?,
            Trap::Write => {
                self.clear(inferior, trap).await?;
                return Ok(stack
                    .library_frames()
                    .any(|frame| ERROR_HANDLERS.contains(&frame.function.as_str()))
                    .then_some(MPI_ERROR));
            }
        }
        Ok(None)
    }
}
