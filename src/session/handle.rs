//! A front end's side of a session: what it can ask, and what it is told.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

use crate::model::{Command, Event, Frame, Output, RankSet, Reply, View};
use crate::transport::Contact;

/// How many lines of output may wait for the front end before the program has to.
const OUTPUT_BACKLOG: usize = 512;

/// How many a snapshot keeps.
const KEPT_OUTPUT: usize = 200;

/// Matches a reply to its command.
pub type Ticket = u64;

pub(super) enum Task {
    Command { ticket: Ticket, text: String, command: Command },
    Source(Frame),
}

pub(super) enum Input {
    Task(Task),
    Interrupt,
    Quit,
}

pub enum Notice {
    Event(Event),
    Reply(Ticket, Box<Reply>),
    Source {
        path: String,
        text: Result<Arc<str>, String>,
    },
    /// A front end that has nobody to ask drops the sender.
    Question(Question, oneshot::Sender<String>),
    Ended(Ending),
}

#[derive(Clone, Debug)]
pub enum Question {
    /// Answered with the index of a choice.
    Choose(Vec<String>),
    /// Answered with `y` or anything else.
    Confirm(String),
    Secret(String),
}

#[derive(Clone, Debug, Default)]
pub struct Ending {
    /// Why the session could not start.
    pub error: Option<String>,
    /// It met a crash, a lost rank or a timeout.
    pub trouble: bool,
    /// Of a launcher that ended by itself.
    pub launcher_status: Option<i32>,
}

/// With something that is dropped once the front end has taken the notice.
type Post = (Notice, Option<Box<dyn Send + Sync>>);

pub struct Handle {
    inputs: mpsc::UnboundedSender<Input>,
    notices: mpsc::UnboundedReceiver<Post>,
    view: Option<watch::Receiver<Arc<View>>>,
    tickets: Ticket,
}

pub(super) fn connect() -> (Handle, mpsc::UnboundedReceiver<Input>, Notices, watch::Sender<Arc<View>>) {
    let (inputs, inbox) = mpsc::unbounded_channel();
    let (sender, notices) = mpsc::unbounded_channel();
    let (views, view) = watch::channel(Arc::default());
    let backlog = Arc::new(Semaphore::new(OUTPUT_BACKLOG));
    (
        Handle { inputs, notices, view: Some(view), tickets: 0 },
        inbox,
        Notices { sender, backlog, last_output: Arc::default() },
        views,
    )
}

impl Handle {
    pub fn submit(&mut self, text: String, command: Command) -> Ticket {
        self.tickets += 1;
        let _ = self.inputs.send(Input::Task(Task::Command { ticket: self.tickets, text, command }));
        self.tickets
    }

    /// Answered by `Notice::Source`.
    pub fn fetch_source(&self, frame: Frame) {
        let _ = self.inputs.send(Input::Task(Task::Source(frame)));
    }

    /// Ctrl-C: ends the command in hand, drops those behind it, and stops the ranks.
    pub fn interrupt(&self) {
        let _ = self.inputs.send(Input::Interrupt);
    }

    pub fn quit(&self) {
        let _ = self.inputs.send(Input::Quit);
    }

    /// Views are made only while the receiver lives.
    pub fn take_view(&mut self) -> Option<watch::Receiver<Arc<View>>> {
        self.view.take()
    }

    /// Safe to cancel.
    pub async fn notice(&mut self) -> Notice {
        let failed = || {
            Notice::Ended(Ending {
                error: Some("the session failed; this is a bug in pdbg".into()),
                ..Ending::default()
            })
        };
        self.notices.recv().await.map_or_else(failed, |(notice, _receipt)| notice)
    }

    pub fn try_notice(&mut self) -> Option<Notice> {
        self.notices.try_recv().ok().map(|(notice, _receipt)| notice)
    }
}

/// The session's side of the notices.
#[derive(Clone)]
pub(super) struct Notices {
    sender: mpsc::UnboundedSender<Post>,
    backlog: Arc<Semaphore>,
    last_output: Arc<Mutex<VecDeque<Output>>>,
}

impl Notices {
    pub fn send(&self, notice: Notice) {
        let _ = self.sender.send((notice, None));
    }

    pub fn event(&self, event: Event) {
        self.send(Notice::Event(event));
    }

    pub fn warn_of(&self, ranks: RankSet, text: String) {
        self.event(Event::Warning { ranks, text });
    }

    /// Waits while the front end is behind.
    pub async fn output(&self, output: Output) {
        if let Ok(mut last) = self.last_output.lock() {
            last.push_back(output.clone());
            let surplus = last.len().saturating_sub(KEPT_OUTPUT);
            last.drain(..surplus);
        }
        let permit = self.backlog.clone().acquire_owned().await.ok();
        self.event_with_receipt(Event::Output(output), permit);
    }

    pub fn last_output(&self) -> Vec<Output> {
        self.last_output.lock().map(|last| last.iter().cloned().collect()).unwrap_or_default()
    }

    pub fn event_with_receipt(&self, event: Event, receipt: impl Send + Sync + 'static) {
        let _ = self.sender.send((Notice::Event(event), Some(Box::new(receipt))));
    }

    pub fn ask(&self, question: Question) -> BoxFuture<'static, Option<String>> {
        let (sender, answer) = oneshot::channel();
        self.send(Notice::Question(question, sender));
        answer.map(Result::ok).boxed()
    }
}

impl Contact for Notices {
    fn progress(&self, text: String) {
        self.event(Event::Progress(text));
    }

    fn warn(&self, text: String) {
        self.warn_of(RankSet::default(), text);
    }

    fn passphrase(&self, prompt: String) -> BoxFuture<'static, Option<String>> {
        self.ask(Question::Secret(prompt))
    }
}
