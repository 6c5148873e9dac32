//! The screen's state, and how keys and the session's notices change it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crossterm::event::KeyEvent;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::draw::Layout;
use super::keys::{self, Action, Tab};
use super::prompt::{Prompt, Step};
use super::scrollback::{self, Scrollback};
use super::source::{Highlighted, SourceView};
use crate::command;
use crate::model::{Body, Command, Event, Frame, Group, Rank, RankSet, Reason, Reply, State, View};
use crate::report::{self, Line, Role, text};
use crate::session::{Ending, Handle, Notice, Ticket};

/// A step that is over within this time never shows as running, so the screen does not flicker.
const PATIENCE: Duration = Duration::from_millis(200);
/// Values are read this long after a stop, so that quick steps do not queue behind them.
const VALUES_DELAY: Duration = Duration::from_millis(60);

pub struct App {
    pub session: Handle,
    pub view: Arc<View>,
    pub source: SourceView,
    pub prompt: Option<Prompt>,
    pub tab: Tab,
    pub zoomed: bool,
    /// Lines from the top of the pane; in Output and Log, from the bottom.
    pub scroll: usize,
    pub message: Line,
    pub values: Vec<Line>,
    why: Vec<Line>,
    queues: Vec<Line>,
    pub output: Scrollback,
    pub output_seen: u64,
    pub log: VecDeque<Line>,
    pub ending: Option<Ending>,
    pub quitting: bool,
    /// The chosen group is the one that holds this rank.
    anchor: Rank,
    /// The chosen group's frame, when the source view last followed it.
    followed: Option<Frame>,
    /// `message` came from an event since the last reply, so the next reply leaves it.
    message_is_news: bool,
    script: Vec<String>,
    history: Vec<String>,
    /// The user's commands that are unanswered, and since when one has been.
    unanswered: Vec<(Ticket, String)>,
    busy_since: Option<Instant>,
    values_ticket: Option<Ticket>,
    /// The epoch and the ranks that `values` are of, and when to read them again.
    values_of: (u64, RankSet),
    values_due: Option<Instant>,
}

impl App {
    pub fn new(session: Handle, script: Vec<String>) -> (Self, mpsc::UnboundedReceiver<Highlighted>) {
        let (source, highlighted) = SourceView::new();
        let app = Self {
            session,
            view: Arc::default(),
            source,
            prompt: None,
            tab: Tab::Values,
            zoomed: false,
            scroll: 0,
            message: Line::of(Role::Plain, "starting"),
            values: Vec::new(),
            why: vec![Line::of(Role::Faint, "w asks why the job hangs")],
            queues: Vec::new(),
            output: Scrollback::default(),
            output_seen: 0,
            log: VecDeque::new(),
            ending: None,
            quitting: false,
            anchor: 0,
            followed: None,
            script,
            history: Vec::new(),
            unanswered: Vec::new(),
            message_is_news: false,
            busy_since: None,
            values_ticket: None,
            values_of: Default::default(),
            values_due: None,
        };
        (app, highlighted)
    }

    /// The groups of the focus, then the others.
    pub fn groups(&self) -> impl Iterator<Item = &Group> + Clone {
        self.view.groups.iter().chain(&self.view.unfocused)
    }

    pub fn chosen(&self) -> Option<&Group> {
        self.groups().find(|group| group.ranks.contains(self.anchor)).or(self.view.groups.first())
    }

    /// The command that the user is kept waiting for.
    pub fn busy(&self) -> Option<&str> {
        self.unanswered
            .first()
            .map(|(_, text)| text.as_str())
            .filter(|_| self.busy_since.is_some_and(|since| since.elapsed() >= PATIENCE))
    }

    /// When the screen changes without any news.
    pub fn wake(&self) -> Option<Instant> {
        let now = Instant::now();
        let next_minute = |end: std::time::Instant| {
            now + Duration::from_secs(Instant::from(end).saturating_duration_since(now).as_secs() % 60 + 1)
        };
        let times =
            [self.busy_since.map(|since| since + PATIENCE), self.values_due, self.view.deadline.map(next_minute)];
        times.into_iter().flatten().filter(|&at| at > now).min()
    }

    pub fn on_view(&mut self, view: &Arc<View>) {
        if !self.quitting && self.busy_since.is_none_or(|since| since.elapsed() >= PATIENCE) {
            self.view = view.clone();
        }
        let frame = self.chosen().and_then(Group::selected_frame).cloned();
        if let Some(frame) = frame.filter(|frame| self.followed.as_ref() != Some(frame)) {
            self.show_source(&frame);
            self.followed = Some(frame);
        }
        self.refresh_values();
    }

    fn show_source(&mut self, frame: &Frame) {
        if self.source.go_to(frame) {
            self.session.fetch_source(frame.clone());
        }
    }

    fn refresh_values(&mut self) {
        let readable =
            |group: &&Group| matches!(group.situation.state, State::Stopped | State::Crashed | State::Waiting);
        let wanted = (self.view.epoch, self.view.groups.iter().filter(readable).map(|group| &group.ranks).sum());
        let is_idle = self.view.job.is_some()
            && self.values_ticket.is_none()
            && (self.unanswered.is_empty() || self.busy().is_some());
        if self.tab != Tab::Values || !is_idle || wanted == self.values_of {
            self.values_due = None;
        } else if *self.values_due.get_or_insert(Instant::now() + VALUES_DELAY) <= Instant::now() {
            match wanted.1.to_string().parse() {
                Ok(ranks) => {
                    self.values_ticket =
                        Some(self.session.submit("locals".to_owned(), Command::On(ranks, Box::new(Command::Locals))))
                }
                Err(_) => self.values = vec![Line::of(Role::Faint, "no rank of the focus is stopped")],
            }
            (self.values_of, self.values_due) = (wanted, None);
        }
    }

    /// Brings what depends on the screen's size in line with it, so that drawing changes nothing.
    pub fn fit(&mut self, layout: &Layout) {
        self.source.fit(layout.source.height.saturating_sub(2));
        let lines = match self.tab {
            Tab::Output => self.output.len(),
            Tab::Log => self.log.len(),
            _ => self.pane_lines().len(),
        };
        self.scroll = self.scroll.min(lines.saturating_sub(1));
        if self.tab == Tab::Output {
            self.output_seen = self.output.total();
        }
    }

    /// The lines of a pane that is read from its top.
    pub fn pane_lines(&self) -> Vec<Line> {
        match self.tab {
            Tab::Breakpoints => text::breakpoints(&self.view.breakpoints),
            Tab::Stacks => {
                let stacks =
                    self.view.groups.iter().map(|group| (group.situation.stack_with_call(), group.ranks.clone()));
                report::stack_tree(&stacks.collect::<Vec<_>>())
            }
            Tab::Why => self.why.clone(),
            Tab::Queues => self.queues.clone(),
            _ => self.values.clone(),
        }
    }

    /// Takes in `first` and the burst behind it.
    pub fn on_notices(&mut self, first: Notice) {
        const BURST: usize = 1000;
        let more: Vec<Notice> = std::iter::from_fn(|| self.session.try_notice()).take(BURST).collect();
        for notice in std::iter::once(first).chain(more) {
            match notice {
                Notice::Event(event) => self.on_event(event),
                Notice::Reply(ticket, reply) if self.values_ticket == Some(ticket) => {
                    (self.values, self.values_ticket) = (text::reply(&reply), None);
                }
                Notice::Reply(ticket, reply) => {
                    self.unanswered.retain(|(open, _)| *open != ticket);
                    self.busy_since = self.busy_since.filter(|_| !self.unanswered.is_empty());
                    self.on_reply(&reply);
                }
                Notice::Source { path, text } => self.source.note_text(path, text),
                Notice::Question(question, answer) => self.prompt = Some(Prompt::question(question, answer)),
                Notice::Ended(ending) => self.ending = Some(ending),
            }
        }
    }

    fn on_event(&mut self, event: Event) {
        let lines = text::event(&event);
        match event {
            Event::Output(output) => return self.output.push(output),
            Event::Progress(text) => self.message = Line::of(Role::Plain, text),
            Event::Stopped { ranks, .. } if !ranks.contains(self.anchor) => self.anchor = ranks.first().unwrap_or(0),
            Event::Ready(job) => {
                // Values need a gdb for each rank, and a job that hangs raises another question first.
                if !job.launched {
                    self.tab = Tab::Stacks;
                }
                // A warning from the start stays in sight.
                self.message = self.log.back().cloned().unwrap_or_else(|| lines[0].clone());
                self.add_to_log(lines);
                return std::mem::take(&mut self.script).iter().for_each(|line| self.run(line));
            }
            _ => {}
        }
        if let Some(first) = lines.first() {
            (self.message, self.message_is_news) = (first.clone(), true);
        }
        self.add_to_log(lines);
    }

    fn add_to_log(&mut self, lines: Vec<Line>) {
        self.log.extend(lines);
        self.log.drain(..self.log.len().saturating_sub(scrollback::LINES));
    }

    fn on_reply(&mut self, reply: &Reply) {
        let lines = text::reply(reply);
        if !std::mem::take(&mut self.message_is_news) {
            self.message = Line::default();
        }
        match &reply.body {
            _ if reply.error.is_some() => self.message = lines.first().cloned().unwrap_or_default(),
            Body::Diagnosis(why) | Body::Groups { diagnosis: Some(why), .. } => {
                self.why = [report::why::explanation(why), report::why::diagram(why)].concat();
                (self.tab, self.scroll, self.anchor) = (Tab::Why, 0, why.suspects.first().unwrap_or(self.anchor));
            }
            Body::Queues(_) => (self.tab, self.scroll, self.queues) = (Tab::Queues, 0, lines.clone()),
            Body::Groups { reason, groups, .. } => self.on_groups(*reason, groups, reply),
            Body::Listing(listing) => self.show_source(&listing.frame),
            Body::Focus(ranks) if !ranks.contains(self.anchor) => self.anchor = ranks.first().unwrap_or(0),
            Body::Frames(_) | Body::Focus(_) => {}
            Body::Breakpoint(_) | Body::Done | Body::Note(_) => {
                self.message = lines.last().cloned().unwrap_or_default()
            }
            Body::Text(_) | Body::Processes(_) => (self.tab, self.scroll, self.zoomed) = (Tab::Log, 0, true),
            _ => (self.tab, self.scroll) = (Tab::Log, 0),
        }
        self.add_to_log(std::iter::once(Line::of(Role::Faint, format!("> {}", reply.command))).chain(lines).collect());
    }

    /// Chooses the group that the user will want to look at next.
    fn on_groups(&mut self, reason: Option<Reason>, groups: &[Group], reply: &Reply) {
        let wanted = match reason {
            Some(Reason::Crash) => State::Crashed,
            _ => State::Stopped,
        };
        let mut candidates = groups.iter().filter(|group| group.situation.state == wanted);
        if !candidates.clone().any(|group| group.ranks.contains(self.anchor)) {
            self.anchor = candidates.next().and_then(|group| group.ranks.first()).unwrap_or(self.anchor);
        }
        self.followed = None;
        let diverged: RankSet = groups.iter().filter(|group| group.diverged).map(|group| &group.ranks).sum();
        if let Some(headline) = reason.and_then(text::headline) {
            self.message = headline;
        } else if !diverged.is_empty() && groups.iter().any(|group| group.situation.state != State::Exited) {
            self.message = Line::of(Role::Diverged, format!("◆ {} diverged", diverged.named()));
        } else if let Some((why, ranks)) = reply.skipped.first().filter(|_| reason.is_none()) {
            self.message = Line::of(Role::Warning, format!("skipped {}: {why}", ranks.named()));
        }
    }

    fn run(&mut self, line: &str) {
        match command::parse(line) {
            Some(Ok(command)) => self.submit(line.trim().to_owned(), command),
            Some(Err(error)) => self.on_reply(&Reply::failure(line, error)),
            None => {}
        }
    }

    fn submit(&mut self, text: String, command: Command) {
        // Keys pressed in a long wait must not move the ranks when it ends at last.
        if command.waits_for_ranks() && self.busy_since.is_some_and(|since| since.elapsed() > 20 * PATIENCE) {
            self.message = Line::of(Role::Warning, "the ranks are still running; i interrupts them");
            return;
        }
        self.message = Line::default();
        self.unanswered.push((self.session.submit(text.clone(), command), text));
        self.busy_since.get_or_insert_with(Instant::now);
    }

    pub fn on_paste(&mut self, text: &str) {
        self.prompt.iter_mut().for_each(|prompt| prompt.paste(text));
    }

    pub fn on_key(&mut self, key: KeyEvent) {
        match self.prompt.take().map(|prompt| prompt.on_key(key, &self.history)) {
            Some(Step::Stay(prompt)) => self.prompt = Some(prompt),
            Some(Step::Close) => {}
            Some(Step::Run(line)) if line.trim().is_empty() => {
                let repeats = |line: &&String| {
                    command::parse(line).is_some_and(|parsed| parsed.as_ref().is_ok_and(command::repeats))
                };
                self.history.last().filter(repeats).cloned().into_iter().for_each(|line| self.run(&line));
            }
            Some(Step::Run(line)) => {
                self.run(&line);
                self.history.push(line);
            }
            None => keys::action(key).into_iter().for_each(|action| self.act(action)),
        }
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Quit => self.quit(),
            Action::Interrupt => self.interrupt(),
            Action::Suspend => self.refuse_suspension(),
            Action::Help => self.prompt = Some(Prompt::Help),
            _ if self.view.job.is_none() => {}
            Action::Run(line) => self.run(line),
            Action::Type(text) => self.prompt = Some(Prompt::command(text)),
            Action::ToggleBreakpoint => self.toggle_breakpoint(),
            Action::AdvanceToCursor => self.run_at_cursor("advance"),
            Action::ToggleFocus => self.toggle_focus(),
            Action::NextGroup(step) => {
                let groups: Vec<&Group> = self.groups().collect();
                let index = groups.iter().position(|&group| Some(group) == self.chosen()).unwrap_or(0) as isize;
                let next = groups.get((index + step).rem_euclid(groups.len().max(1) as isize) as usize);
                (self.anchor, self.followed) = (next.and_then(|group| group.ranks.first()).unwrap_or(0), None);
            }
            Action::Cursor(lines) => self.source.move_cursor(lines),
            Action::Page(pages) => self.source.move_cursor(pages * self.source.height as i32),
            Action::Shift(columns) => self.source.shift = self.source.shift.saturating_add_signed(columns),
            Action::BackToPlace => (self.followed, self.source.shift) = (None, 0),
            Action::Show(Tab::Queues) => self.run("queues"),
            Action::Show(tab) => (self.tab, self.scroll) = (tab, 0),
            Action::Scroll(lines) => {
                let from_bottom = matches!(self.tab, Tab::Output | Tab::Log);
                self.scroll = self.scroll.saturating_add_signed(if from_bottom { -lines } else { lines });
            }
            Action::Zoom => self.zoomed = !self.zoomed,
        }
        // Whatever moves ranks or the cursor wants the source in sight.
        self.zoomed &=
            matches!(action, Action::Zoom | Action::Scroll(_) | Action::Show(_) | Action::Type(_) | Action::Help);
    }

    fn toggle_focus(&mut self) {
        let Some(ranks) = self.chosen().map(|group| group.ranks.clone()) else { return };
        let set = if ranks == self.view.focus { "all".to_owned() } else { ranks.to_string() };
        self.submit(format!("focus {set:.60}"), Command::Focus(set.parse().ok()));
    }

    fn toggle_breakpoint(&mut self) {
        let is_here = |place: &Frame| self.source.path().is_some_and(|path| place.is_at(path, self.source.cursor));
        let here = self.view.breakpoints.iter().filter(|breakpoint| breakpoint.resolved.as_ref().is_some_and(is_here));
        match here.map(|breakpoint| format!(" {}", breakpoint.number)).collect::<String>() {
            numbers if numbers.is_empty() => self.run_at_cursor("break"),
            numbers => self.run(&format!("delete{numbers}")),
        }
    }

    fn run_at_cursor(&mut self, verb: &str) {
        let Some((path, frame)) = self.source.path().zip(self.source.frame.as_ref()) else {
            self.message = Line::of(Role::Warning, format!("there is no source line here; type :{verb} FUNCTION"));
            return;
        };
        let shown = Frame { line: Some(self.source.cursor), ..frame.clone() }.location().unwrap_or_default();
        match command::parse(&format!("{verb} {}", Frame::gdb_location(path, self.source.cursor))) {
            Some(Ok(command)) => self.submit(format!("{verb} {shown}"), command),
            _ => self.message = Line::of(Role::Error, "gdb cannot take this file's name"),
        }
    }

    pub fn interrupt(&mut self) {
        self.session.interrupt();
    }

    pub fn refuse_suspension(&mut self) {
        self.message = Line::of(Role::Warning, text::NO_SUSPENSION);
    }

    pub fn quit(&mut self) {
        self.quitting = true;
        self.message = Line::of(Role::Plain, "leaving");
        self.session.quit();
    }
}
