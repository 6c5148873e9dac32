//! The adapter's hold on a session: commands that it waits for, and what the session says meanwhile.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use itertools::Itertools;
use serde_json::json;
use tokio::sync::{mpsc, watch};

use super::framing::{Editor, Request};
use crate::command::Vocabulary;
use crate::model::{
    Body, Command, Event, Frame, FrameChoice, Group, Output, RankSet, Reply, Selector, State, Stream, View,
};
use crate::report::{Line, text};
use crate::session::{Ending, Handle, Notice, Ticket};
use crate::system::EndSignals;

/// A frame of a group, as its ranks were when the editor asked.
#[derive(Clone, Debug, PartialEq)]
pub struct FrameOf {
    pub ranks: RankSet,
    pub number: usize,
}

/// What the main loop has to act on.
pub enum Work {
    Request(Request),
    Ready,
    Reply(Ticket, Box<Reply>),
    Source(Result<Arc<str>, String>),
    Ended(Ending),
}

pub struct Job {
    pub editor: Editor,
    requests: Option<mpsc::Receiver<Result<Request, String>>>,
    signals: EndSignals,
    session: Option<(Handle, watch::Receiver<Arc<View>>)>,
    queue: VecDeque<Work>,
    pub vocabulary: Vocabulary,
    /// Each log point's message, by its breakpoint's number.
    pub log_messages: HashMap<u32, String>,
    /// Since the last move began: the ranks, the breakpoint and the words.
    pub hits: Vec<(RankSet, u32, String)>,
    pub launcher_status: Option<i32>,
    /// The ranks whose last output has not ended its line.
    in_line: RankSet,
}

pub fn joined(lines: &[Line]) -> String {
    lines.iter().join("\n")
}

impl Job {
    pub fn new(requests: mpsc::Receiver<Result<Request, String>>) -> std::io::Result<Self> {
        Ok(Self {
            editor: Editor::default(),
            requests: Some(requests),
            signals: EndSignals::new(&[tokio::signal::unix::SignalKind::interrupt()])?,
            session: None,
            queue: VecDeque::new(),
            vocabulary: Vocabulary::default(),
            log_messages: HashMap::new(),
            hits: Vec::new(),
            launcher_status: None,
            in_line: RankSet::default(),
        })
    }

    pub fn begin(&mut self, mut handle: Handle) {
        self.session = handle.take_view().map(|view| (handle, view));
    }

    pub fn handle(&mut self) -> Result<&mut Handle, String> {
        Ok(&mut self.session.as_mut().ok_or("there is no job; launch or attach first")?.0)
    }

    pub fn view(&self) -> Arc<View> {
        self.session.as_ref().map(|(_, view)| view.borrow().clone()).unwrap_or_default()
    }

    /// The groups that are threads.
    pub fn groups(&self) -> Vec<Group> {
        let view = self.view();
        view.all_groups()
            .filter(|group| group.place.state != State::Exited)
            .sorted_by_key(|group| group.ranks.first())
            .cloned()
            .collect()
    }

    pub fn group_of(&self, thread: u32) -> Result<Group, String> {
        let found = self.groups().into_iter().find(|group| group.ranks.contains(thread.wrapping_sub(1)));
        found.ok_or_else(|| format!("there is no thread {thread}"))
    }

    pub fn is_deserted(&self) -> bool {
        self.requests.is_none() && self.session.is_none()
    }

    /// `None` once the editor and the session are both gone. Safe to cancel.
    pub async fn next_work(&mut self) -> Option<Work> {
        while self.queue.is_empty() && !self.is_deserted() {
            self.listen().await;
        }
        self.queue.pop_front()
    }

    /// Takes in one request or notice.
    async fn listen(&mut self) {
        let (requests, session) = (self.requests.as_mut(), self.session.as_mut());
        tokio::select! {
            Some(request) = async { Some(requests?.recv().await) } => match request {
                Some(Ok(request)) => self.queue.push_back(Work::Request(request)),
                Some(Err(why)) => self.editor.respond(&Request::default(), Err(why)),
                None => self.desert(),
            },
            Some(notice) = async { Some(session?.0.notice().await) } => self.on_notice(notice),
            () = self.signals.recv() => self.desert(),
        }
        if self.editor.is_gone {
            self.desert();
        }
    }

    /// No further request is read, and the session ends as after `quit`.
    pub fn desert(&mut self) {
        self.requests = None;
        self.session.iter().for_each(|(handle, _)| handle.quit());
    }

    fn on_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Event(event) => self.on_event(event),
            Notice::Reply(ticket, reply) => {
                self.vocabulary.learn(&reply.body);
                self.queue.push_back(Work::Reply(ticket, reply));
            }
            Notice::Source { text, .. } => self.queue.push_back(Work::Source(text)),
            Notice::Question(..) => {}
            Notice::Ended(ending) => {
                self.session = None;
                self.queue.push_back(Work::Ended(ending));
            }
        }
    }

    fn on_event(&mut self, event: Event) {
        let words = joined(&text::event(&event));
        match event {
            Event::Output(output) => return self.on_output(&output),
            Event::Trace { breakpoint, ranks, values } if let Some(message) = self.log_messages.get(&breakpoint) => {
                let filled = values
                    .iter()
                    .fold(message.clone(), |text, (name, value)| text.replace(&format!("{{{name}}}"), value));
                return self.editor.say(&format!("[{}] {filled}", ranks.abridged(40)));
            }
            // Counts of nodes and ranks would fill the console.
            Event::Progress(text) if text.contains("queue") => return self.editor.say(&text),
            Event::Ready(_) => self.queue.push_back(Work::Ready),
            Event::Stopped { ranks, breakpoint: Some(number), .. } => self.hits.push((ranks, number, words.clone())),
            Event::Exit { launcher_status } => self.launcher_status = Some(launcher_status),
            _ => {}
        }
        self.editor.say(&words);
    }

    fn on_output(&mut self, Output { rank, stream, text }: &Output) {
        let label =
            rank.filter(|&rank| !self.in_line.contains(rank)).map(|rank| format!("[{rank}] ")).unwrap_or_default();
        self.in_line = rank.iter().copied().filter(|_| !text.ends_with('\n')).collect();
        let category = if *stream == Stream::Stdout { "stdout" } else { "stderr" };
        self.editor.event("output", json!({"category": category, "output": label + text, "data": {"rank": rank}}));
    }

    async fn await_work(&mut self, is_wanted: impl Fn(&Work) -> bool) -> Result<Work, String> {
        loop {
            if let Some(work) = self.queue.iter().position(&is_wanted).and_then(|index| self.queue.remove(index)) {
                return Ok(work);
            }
            let leaves = |work: &Work| matches!(work, Work::Request(request) if request.command == "disconnect");
            let is_left = self.queue.iter().any(leaves);
            let handle = self.handle()?;
            if is_left {
                handle.interrupt();
            }
            self.listen().await;
        }
    }

    pub async fn reply_to(&mut self, ticket: Ticket) -> Result<Reply, String> {
        match self.await_work(|work| matches!(work, Work::Reply(own, _) if *own == ticket)).await? {
            Work::Reply(_, reply) => reply.error.clone().map_or(Ok(*reply), Err),
            _ => Err("the session has ended".to_owned()),
        }
    }

    pub async fn source(&mut self, frame: Frame) -> Result<Arc<str>, String> {
        self.handle()?.fetch_source(frame);
        match self.await_work(|work| matches!(work, Work::Source(_))).await? {
            Work::Source(text) => text,
            _ => Err("the session has ended".to_owned()),
        }
    }

    pub async fn run(&mut self, command: Command) -> Result<Reply, String> {
        let ticket = self.handle()?.submit(String::new(), command);
        self.reply_to(ticket).await
    }

    pub async fn on(&mut self, ranks: &RankSet, command: Command) -> Result<Body, String> {
        Ok(self.run(Command::On(Selector::exactly(ranks.clone()), command.into())).await?.body)
    }

    pub async fn in_frame(&mut self, frame: &FrameOf, command: Command) -> Result<Body, String> {
        self.choose(frame).await;
        self.on(&frame.ranks, command).await
    }

    /// A rank outside the user's code has no frame to choose, and still has its globals.
    pub async fn choose(&mut self, frame: &FrameOf) {
        let _ = self.on(&frame.ranks, Command::Select(FrameChoice::Number(frame.number))).await;
    }
}
