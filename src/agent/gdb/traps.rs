//! pdbg's own breakpoints: for aborts, fatal errors, early exits, findings and polling calls.
//!
//! They are set by address. gdb would look a name up again in every library, at every `dlopen`.

use std::collections::HashMap;

use super::failure::Failure;
use super::inferior::Inferior;
use super::{checkers, crash, crash_causes};
use crate::agent::preload;
use crate::gdbmi::MiCommand;
use crate::model::{Cause, CrashDetail, Fault, Frame, Rank, Stack, State};
use crate::observe::mpi::Recorder;
use crate::observe::python::uncaught_exception;
use crate::symbols::{Backtrace, LOOK_DEPTH, POLLING_CALLS, Symbols};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trap {
    Abort,
    FatalError,
    /// MPICH is about to call an error handler, fatal or not. It exports nothing further in.
    ErrorHandler,
    /// The first `write` after `ErrorHandler`. The fatal handler writes before it ends the job.
    Write,
    Poll,
    /// `MPI_Init` begins.
    Starting,
    /// The recorder has seen `MPI_Init` return.
    Started,
    Exit,
    /// A script has ended, and the interpreter has freed nothing yet.
    ScriptEnd,
    /// Where a step may end, and gdb would not stop by itself.
    StepEnd,
    /// A library returns, in which `catch fpe` was off.
    LibraryEnd,
    /// `--check` has a finding.
    Found,
    Sanitizer,
    /// gfortran's runtime is about to print what a check has found, and to exit.
    FortranCheck,
    /// These two are for a rank without a gdb: its main program begins; its MPI call returns.
    Main,
    CallEnd,
}

impl Trap {
    pub const FATAL_CALLS: [Self; 9] = [
        Self::Abort,
        Self::Exit,
        Self::ScriptEnd,
        Self::Started,
        Self::Found,
        Self::Sanitizer,
        Self::FortranCheck,
        Self::FatalError,
        Self::ErrorHandler,
    ];

    /// Of the functions at whose start it lies.
    pub fn addresses(self, symbols: &Symbols<'_>) -> Vec<u64> {
        let names: Vec<String> = match self {
            Self::Abort => vec!["PMPI_Abort".into()],
            Self::FatalError => {
                ["comm", "win", "file"].map(|kind| format!("ompi_mpi_errors_are_fatal_{kind}_handler")).into()
            }
            Self::ErrorHandler => ERROR_HANDLERS.iter().map(|&name| name.into()).collect(),
            Self::Write => vec!["write".into()],
            Self::Poll => POLLING_CALLS.iter().map(|call| format!("P{call}")).collect(),
            Self::Starting => vec!["PMPI_Init".into(), "PMPI_Init_thread".into()],
            Self::Started => vec![preload::STARTED.into()],
            Self::Exit => vec!["exit".into()],
            Self::ScriptEnd => vec!["Py_FinalizeEx".into()],
            Self::Found => vec![preload::FOUND.into()],
            Self::Sanitizer => vec![checkers::SANITIZER_SUMMARY.into()],
            Self::FortranCheck => vec![checkers::FORTRAN_CHECK.into()],

            Self::StepEnd | Self::LibraryEnd | Self::Main | Self::CallEnd => Vec::new(),
        };
        names.iter().flat_map(|name| symbols.addresses_of(name)).collect()
    }
}

/// Of a stop that no user has asked for.
#[derive(PartialEq)]
pub enum Consequence {
    RunsOn,
    Stops,
    Crashes(Cause),
}

const ERROR_HANDLERS: &[&str] = &["MPIR_Err_return_comm", "MPIR_Err_return_win"];

#[derive(Default)]
pub struct Traps {
    set: HashMap<u32, Trap>,
    /// The numbers of those of `Trap::FATAL_CALLS`, by their addresses.
    fatal_calls: HashMap<u64, u32>,
    /// Of the last crash.
    pub particulars: Option<CrashDetail>,
    /// Where `exit` was called, and whether that was after `MPI_Finalize`, if the recorder knows.
    exit: Option<(Stack, Option<bool>)>,
    last_fault: Option<Fault>,
    failed_check: Option<CrashDetail>,
    /// How many valgrind had shown at the last stop, if it stops at each.
    valgrind_errors: Option<u32>,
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
            Some((stack, is_finalized)) if crash_causes::is_early_exit(*is_finalized, code) => stack.clone(),
            _ => Stack::default(),
        }
    }

    pub fn number_of(&self, trap: Trap) -> Option<u32> {
        self.set.iter().find_map(|(&number, &set)| (set == trap).then_some(number))
    }

    pub fn fatal_call_at(&self, address: u64) -> Option<u32> {
        self.fatal_calls.get(&address).copied().filter(|number| self.set.contains_key(number))
    }

    fn has(&self, trap: Trap) -> bool {
        self.number_of(trap).is_some()
    }

    async fn set(&mut self, inferior: &mut Inferior, trap: Trap, thread: Option<u32>) -> Result<(), Failure> {
        if self.has(trap) {
            return Ok(());
        }
        for address in inferior.with_symbols(move |symbols| trap.addresses(symbols)).await {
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
        self.fatal_calls.extend(number.filter(|_| Trap::FATAL_CALLS.contains(&trap)).map(|number| (address, number)));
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
        for trap in Trap::FATAL_CALLS {
            self.set(inferior, trap, None).await?;
        }
        if self.has(Trap::Started) && self.has(Trap::Abort) && inferior.context.settings.launch.is_some() {
            self.set(inferior, Trap::Starting, None).await?;
        }
        if inferior.is_remote && inferior.context.settings.launch.is_some() && self.valgrind_errors.is_none() {
            checkers::stop_at_valgrind_errors(inferior, true).await?;
            self.valgrind_errors = Some(checkers::valgrind_errors(inferior).await?);
        }
        Ok(())
    }

    pub async fn catch_poll(&mut self, inferior: &mut Inferior) -> Result<(), Failure> {
        self.set(inferior, Trap::Poll, None).await
    }

    pub fn stops_at_valgrind_errors(&self) -> bool {
        self.valgrind_errors.is_some()
    }

    /// After a pause, which may be valgrind's own.
    pub async fn on_pause(&mut self, inferior: &mut Inferior, rank: Rank) -> Result<Consequence, Failure> {
        let Some(before) = self.valgrind_errors else { return Ok(Consequence::RunsOn) };
        if *self.valgrind_errors.insert(checkers::valgrind_errors(inferior).await?) == before {
            return Ok(Consequence::RunsOn);
        }
        let stack = inferior.backtrace(inferior.last_stopped, LOOK_DEPTH).await?;
        let error = checkers::of_valgrind(inferior, &stack).await?;
        Ok(error.map_or(Consequence::RunsOn, |error| self.on_checker_error(inferior, rank, &stack, error)))
    }

    /// Unattended, the rank runs on where its checker lets it.
    fn on_checker_error(
        &mut self,
        inferior: &Inferior,
        rank: Rank,
        stack: &Backtrace,
        detail: CrashDetail,
    ) -> Consequence {
        let CrashDetail::Checker { checker, error } = &detail else { return Consequence::RunsOn };
        let (kind, place) = (Fault::SANITIZER.to_owned(), stack.user_frame(0).map(|(_, frame)| frame.clone()));
        let text = format!("has an error, says {checker}: {error}. The job's output has the whole report.");
        inferior.context.outbox.post_fault(rank, Fault { kind, place, text });
        let can_go_on = ["valgrind", "UndefinedBehaviorSanitizer", "ThreadSanitizer"].contains(&checker.as_str());
        if can_go_on && inferior.context.settings.is_unattended {
            return Consequence::RunsOn;
        }
        self.particulars = Some(detail);
        Consequence::Crashes(Cause::Other(Cause::CHECKER.to_owned()))
    }

    pub async fn on_hit(
        &mut self,
        inferior: &mut Inferior,
        trap: Trap,
        (rank, thread): (Rank, u32),
        stack: &Backtrace,
    ) -> Result<Consequence, Failure> {
        let crashes = |cause: Option<&str>| {
            cause.map_or(Consequence::RunsOn, |cause| Consequence::Crashes(Cause::Other(cause.to_owned())))
        };
        match trap {
            Trap::Abort => self.particulars = crash::of_abort(inferior, thread).await?,
            Trap::FatalError | Trap::ErrorHandler => self.particulars = crash::of_error(inferior, thread).await?,
            _ => {}
        }
        match trap {
            Trap::Abort => return Ok(crashes(Some(Cause::ABORT))),
            Trap::FatalError => return Ok(crashes(Some(Cause::MPI_ERROR))),
            Trap::ErrorHandler => self.set(inferior, Trap::Write, Some(thread)).await?,
            Trap::Exit => {
                let recorder = Recorder::find(inferior.target());
                self.exit = Some((
                    stack.place(State::Exited, None).stack,
                    recorder.ok().map(|recorder| recorder.is_finalized()),
                ));
                if let Some(error) = self.failed_check.take() {
                    self.on_checker_error(inferior, rank, stack, error);
                }
                return Ok(crashes(crash_causes::of_fortran(stack)));
            }
            Trap::ScriptEnd => {
                let stack = stack.clone();
                self.particulars = inferior.with_symbols(move |symbols| uncaught_exception(symbols, &stack)).await;
                return Ok(crashes(self.particulars.as_ref().map(|_| Cause::EXCEPTION)));
            }
            Trap::Poll | Trap::StepEnd | Trap::LibraryEnd => self.clear(inferior, trap).await?,
            Trap::Starting | Trap::Started => {
                self.clear(inferior, trap).await?;
                let setting = inferior.libraries.put_off(trap == Trap::Starting);
                inferior.try_run(&setting).await?;
            }
            Trap::Main | Trap::CallEnd => {}
            Trap::Write => {
                self.clear(inferior, trap).await?;
                let is_fatal = stack.library_frames().any(|frame| ERROR_HANDLERS.contains(&frame.function.as_str()));
                return Ok(crashes(is_fatal.then_some(Cause::MPI_ERROR)));
            }
            Trap::Found => match checkers::of_own(inferior, thread).await? {
                Some(notice) if notice.kind.is_empty() => {
                    inferior.context.outbox.warn(rank, format!("it {}", notice.text))
                }
                Some(fault) if self.last_fault.replace(fault.clone()).as_ref() != Some(&fault) => {
                    inferior.context.outbox.post_fault(rank, fault);
                    return Ok(if inferior.context.settings.is_unattended {
                        Consequence::RunsOn
                    } else {
                        Consequence::Stops
                    });
                }
                _ => {}
            },
            Trap::Sanitizer => {
                let error = checkers::of_sanitizer(inferior, thread).await?;
                return Ok(self.on_checker_error(inferior, rank, stack, error));
            }
            Trap::FortranCheck => self.failed_check = Some(checkers::of_fortran(inferior, thread).await?),
        }
        Ok(Consequence::RunsOn)
    }
}
