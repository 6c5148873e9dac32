//! What pdbg does by itself when the given commands are through: run the job, say why it ended, save.

use std::path::PathBuf;

use crate::model::{Body, Command, Motion, Reason, Reply, Selector, State};

#[derive(Default)]
pub struct FinalCommands {
    /// `--unattended`, until the job has ended or is given up.
    runs: bool,
    explains: bool,
    /// The last groups that were seen had all exited.
    is_over: bool,
    save: Option<PathBuf>,
}

impl FinalCommands {
    pub fn new(unattended: bool, save: Option<PathBuf>) -> Self {
        Self { runs: unattended, explains: false, is_over: false, save }
    }

    pub fn note(&mut self, reply: &Reply) {
        use Reason::{Crash, Deadlock, Interrupted, Lost, Timeout};
        let is_own = reply.command == "continue";
        if let Body::Groups { groups, .. } = &reply.body {
            self.is_over = groups.iter().all(|group| group.place.state == State::Exited);
        }
        match reply.body {
            Body::Groups { reason: Some(Deadlock | Crash | Lost | Timeout), .. } => self.give_up(),
            Body::Groups { reason: Some(Reason::Differs), .. } => self.runs = false,
            Body::Groups { reason: Some(Interrupted), .. } if is_own => self.give_up(),
            _ => {}
        }
    }

    /// After the reply to `next`'s own `continue`. Gives whether that has something to say that `why` will not.
    pub fn note_run(&mut self, reply: &Reply) -> bool {
        self.runs &= reply.error.is_none() && !self.is_over;
        match &reply.body {
            Body::Groups { aftermath, .. } => aftermath.difference.is_some(),
            _ => !self.is_over,
        }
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
