//! What pdbg does by itself when the given commands are through: run the job, say why it ended, save.

use std::path::PathBuf;

use crate::model::{Body, Command, Motion, Reason, Reply, Selector, State};

#[derive(Default)]
pub struct FinalCommands {
    /// `--unattended`, until the job has ended or is given up.
    runs: bool,
    explains: bool,
    save: Option<PathBuf>,
}

impl FinalCommands {
    pub fn new(unattended: bool, save: Option<PathBuf>) -> Self {
        Self { runs: unattended, explains: false, save }
    }

    pub fn note(&mut self, reply: &Reply) {
        use Reason::{Crash, Deadlock, Interrupted, Lost, Timeout};
        let is_own = reply.command == "continue";
        match reply.body {
            Body::Groups { reason: Some(Deadlock | Crash | Lost | Timeout), .. } => self.give_up(),
            Body::Groups { reason: Some(Reason::Differs), .. } => self.runs = false,
            Body::Groups { reason: Some(Interrupted), .. } if is_own => self.give_up(),
            _ => {}
        }
    }

    /// After the reply to `next`'s own `continue`.
    pub fn note_run(&mut self, reply: &Reply) {
        self.runs &= match &reply.body {
            Body::Groups { groups, .. } => groups.iter().any(|group| group.place.state != State::Exited),
            _ => false,
        };
    }

    /// The same after a difference or an error. Gives whether that error is more than the end of the job.
    pub fn note_last_run(&mut self, reply: &Reply) -> bool {
        self.runs = false;
        reply.error.as_ref().is_some_and(|error| !error.starts_with("rank"))
    }

    /// The job is to be explained and ended.
    pub fn give_up(&mut self) {
        self.explains |= std::mem::take(&mut self.runs);
    }

    pub fn is_running(&self) -> bool {
        self.runs
    }

    pub fn next(&mut self) -> Option<(String, Command)> {
        if self.runs {
            let run = Command::Move { motion: Motion::Continue, times: 1, background: false };
            Some(("continue".to_owned(), Command::On(Selector::all(), Box::new(run))))
        } else if std::mem::take(&mut self.explains) {
            Some(("why".to_owned(), Command::Why))
        } else {
            self.save.take().map(|path| (format!("save {}", path.display()), Command::Save(path)))
        }
    }
}
