//! Line mode: a prompt, a pipe or a script in; text or JSON Lines out.

mod above_prompt;
mod completer;
mod final_commands;
mod input;
mod printer;

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use self::completer::Completer;
use self::final_commands::FinalCommands;
use self::input::{Input, Typed};
use self::printer::Printer;
use crate::command;
use crate::model::{Body, Command, Event, Frame, RankSet, Reason, Reply};
use crate::report::text::NO_SUSPENSION;
use crate::session::{Ending, Handle, Notice, Question, Ticket};
use crate::system::{self, EndSignals};

#[derive(Default)]
pub struct Settings {
    pub json: bool,
    /// Commands to run first.
    pub script: Vec<String>,
    /// Stop at the first command that fails, and read no others.
    pub batch: bool,
    /// Print the replies and warnings alone, as the subcommands that answer one question do.
    pub terse: bool,
    /// After the script, let the job run, and explain its end.
    pub unattended: bool,
    /// Where to write a snapshot at the end.
    pub save: Option<PathBuf>,
}

#[derive(Default)]
pub struct Outcome {
    pub ending: Ending,
    /// A batch command failed, or pdbg was told to end.
    pub failed: bool,
    /// Standard input ended before any command.
    pub no_commands: bool,
}

/// Prints an answer that needed no session.
pub fn print_alone(reply: &Reply, json: bool) {
    Printer::new(json, true).reply(reply);
}

pub async fn run(mut session: Handle, settings: Settings) -> io::Result<Outcome> {
    drop(session.take_view());
    let mut interrupts = signal(SignalKind::interrupt())?;
    let mut end_signals = EndSignals::new(&[SignalKind::quit()])?;
    let mut suspensions = signal(SignalKind::from_raw(libc::SIGTSTP))?;
    let mut printer = Printer::new(settings.json, settings.terse);
    let (completer, mut wishes) = Completer::new();
    let input = if settings.batch { Input::none() } else { Input::open(&mut printer, settings.json, &completer)? };
    let mut mode = LineMode {
        session,
        printer,
        completer,
        lookups: Vec::new(),
        receipt: None,
        editing: None,
        input,
        lines: settings.script.into(),
        final_commands: FinalCommands::new(settings.unattended, settings.save),
        own: None,
        batch: settings.batch,
        is_subcommand: settings.terse,
        phase: Phase::Starting,
        had_command: false,
        repeat: None,
        confirmation: None,
        outcome: Outcome::default(),
    };
    loop {
        if let Some(Ok(Err(why))) = futures_util::future::OptionFuture::from(mode.editing.take()).await {
            mode.warn(&why);
        }
        mode.advance();
        tokio::select! {
            notice = mode.session.notice() => match notice {
                Notice::Ended(ending) => {
                    mode.printer.finish();
                    return Ok(Outcome { ending, ..mode.outcome });
                }
                notice => mode.on_notice(notice),
            },
            typed = mode.input.next() => mode.on_typed(typed),
            Some((owner, receipt)) = wishes.recv() => {
                mode.lookups.push(mode.session.submit(String::new(), Command::Members(owner)));
                mode.receipt = Some(receipt);
            }
            _ = interrupts.recv() => if !mode.report_first() { mode.session.interrupt() },
            () = end_signals.recv() => if !mode.report_first() { mode.give_up() },
            _ = suspensions.recv() => mode.warn(NO_SUSPENSION),
        }
    }
}

#[derive(PartialEq)]
enum Phase {
    Starting,
    Idle,
    Busy { ends_session: bool },
    Leaving,
}

struct LineMode {
    session: Handle,
    printer: Printer,
    completer: Completer,
    /// Asked only for the sake of completion.
    lookups: Vec<Ticket>,
    /// The line editor waits for members until this is dropped.
    receipt: Option<std::sync::mpsc::Sender<()>>,
    /// The user's editor, while it has the terminal.
    editing: Option<tokio::task::JoinHandle<Result<(), String>>>,
    input: Input,
    /// Read, and not yet run.
    lines: VecDeque<String>,
    final_commands: FinalCommands,
    /// The final_command under way.
    own: Option<Ticket>,
    batch: bool,
    is_subcommand: bool,
    phase: Phase,
    had_command: bool,
    /// What an empty line at the prompt stands for.
    repeat: Option<String>,
    confirmation: Option<oneshot::Sender<String>>,
    outcome: Outcome,
}

impl LineMode {
    /// Starts the next command if it is time for one, or asks for it.
    fn advance(&mut self) {
        if self.printer.is_broken() && self.phase != Phase::Leaving {
            self.give_up();
        }
        while self.phase == Phase::Idle {
            match self.lines.pop_front() {
                Some(line) => self.start(line.trim()),
                None if self.input.has_ended() => self.run_final_command(),
                None => return self.prompt("(pdbg) "),
            }
        }
        // A pipe is read while the job starts, so that an empty one is noticed before any rank is stopped.
        if self.phase == Phase::Starting && self.lines.is_empty() && !self.input.is_terminal() {
            self.input.request("");
        }
    }

    fn prompt(&mut self, text: &str) {
        if self.input.is_terminal() {
            self.printer.finish();
        }
        self.input.request(text);
    }

    fn run_final_command(&mut self) {
        let Some((text, command)) = self.final_commands.next() else { return self.leave() };
        (self.phase, self.own) = (Phase::Busy { ends_session: false }, Some(self.session.submit(text, command)));
    }

    /// An unattended job that is told to end is explained as it runs, beside the `continue` that waits.
    fn report_first(&mut self) -> bool {
        let reports = self.final_commands.is_running() && self.own.is_some();
        if reports {
            self.outcome.failed = true;
            self.final_commands.give_up();
            self.run_final_command();
        }
        reports
    }

    fn on_final_command_done(&mut self, ticket: Ticket, reply: &Reply) {
        match &reply.body {
            Body::Note(text) => self.printer.aside(text),
            _ if reply.command == "continue" && !self.final_commands.note_run(reply) => {}
            _ => {
                self.outcome.failed |= reply.error.is_some();
                self.printer.reply(reply);
            }
        }
        if self.own == Some(ticket) && self.phase != Phase::Leaving {
            self.phase = Phase::Idle;
        }
    }

    fn start(&mut self, line: &str) {
        let Some(parsed) = command::parse(line) else { return };
        self.had_command = true;
        self.repeat = parsed.as_ref().is_ok_and(command::repeats).then(|| line.to_owned());
        match parsed {
            Ok(command) => {
                self.phase = Phase::Busy { ends_session: command.leaves() };
                // A subcommand's answer has its name alone.
                let name = command::verb(line).filter(|&name| self.is_subcommand && name == "profile");
                self.session.submit(name.unwrap_or(line).to_owned(), command);
            }
            Err(error) => self.on_reply(&Reply::failure(line, error)),
        }
    }

    fn on_reply(&mut self, reply: &Reply) {
        self.printer.reply(reply);
        if reply.error.is_some() && self.batch {
            self.give_up();
        } else if self.phase == (Phase::Busy { ends_session: true }) && reply.error.is_none() {
            self.leave();
        } else if self.phase != Phase::Leaving {
            self.phase = Phase::Idle;
        }
    }

    fn on_notice(&mut self, notice: Notice) {
        match notice {
            // It would take the prompt's line.
            Notice::Event(Event::Progress(_)) if self.input.shows_prompt() => {}
            Notice::Event(event) => {
                self.printer.event(&event);
                if let (Event::Ready(_), Phase::Starting) = (&event, &self.phase) {
                    self.phase = Phase::Idle;
                    self.lookups
                        .extend(self.input.is_terminal().then(|| self.session.submit(String::new(), Command::Names)));
                    if self.input.is_terminal() && self.lines.is_empty() {
                        self.lines.push_back("status".to_owned());
                    }
                }
            }
            Notice::Reply(ticket, reply) => {
                self.completer.vocabulary.lock().iter_mut().for_each(|vocabulary| vocabulary.learn(&reply.body));
                self.receipt.take_if(|_| matches!(reply.body, Body::Members(..)));
                if let Body::Edit(Frame { path: Some(path), line, .. }) = reply.body.clone()
                    && self.input.is_terminal()
                {
                    self.editing = Some(tokio::task::spawn_blocking(move || system::edit(path.as_ref(), line)));
                }
                if self.lookups.extract_if(.., |open| *open == ticket).count() > 0 {
                    return;
                }
                // Ranks that have moved have their gdbs, so their variables' names cost little.
                if self.input.is_terminal() && matches!(reply.body, Body::Groups { reason: Some(Reason::Stopped), .. })
                {
                    self.lookups.push(self.session.submit(String::new(), Command::Locals));
                }
                if self.final_commands.is_running()
                    && matches!(reply.body, Body::Groups { reason: Some(Reason::Timeout), .. })
                {
                    self.warn("the time of --timeout is up, so the job is ended after this report");
                }
                self.final_commands.note(&reply);
                if self.own.is_some() { self.on_final_command_done(ticket, &reply) } else { self.on_reply(&reply) }
            }
            Notice::Question(Question::Confirm(prompt), answer) if self.input.is_terminal() => {
                self.confirmation = Some(answer);
                self.prompt(&format!("{prompt} (y or n) "));
            }
            Notice::Question(Question::Secret(prompt), answer) => {
                self.printer.finish();
                std::thread::spawn(move || rpassword::prompt_password(prompt).map(|secret| answer.send(secret)));
            }
            Notice::Question(..) | Notice::Source { .. } | Notice::Ended(_) => {}
        }
    }

    fn on_typed(&mut self, typed: Typed) {
        if let Some(answer) = self.confirmation.take() {
            let agreed =
                matches!(&typed, Typed::Line(line) if ["y", "yes"].contains(&line.trim().to_lowercase().as_str()));
            let _ = answer.send(if agreed { "y" } else { "n" }.to_owned());
            return;
        }
        match typed {
            Typed::Line(line) if line.trim().is_empty() && self.input.is_terminal() => {
                self.lines.extend(self.repeat.clone())
            }
            Typed::Line(line) => self.lines.extend(command::parse(&line).map(|_| line)),
            Typed::Interrupt => self.session.interrupt(),
            Typed::End if !self.had_command && !self.input.is_terminal() => {
                self.outcome.no_commands = true;
                self.leave();
            }
            Typed::End => {}
        }
    }

    fn warn(&mut self, text: &str) {
        self.printer.event(&Event::Warning { ranks: RankSet::default(), text: text.to_owned() });
    }

    fn leave(&mut self) {
        self.phase = Phase::Leaving;
        self.session.quit();
    }

    fn give_up(&mut self) {
        self.outcome.failed = true;
        self.leave();
    }
}
