//! The screen's state, and how the session's notices change it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;

use super::areas::Layout;
use super::colours::Colours;
use super::keys::Tab;
use super::pane::{ArrayView, Pane};
use super::prompt::{Kind, Prompt};
use super::rank_map::RankMap;
use super::readings::Readings;
use super::source::{Highlighted, SourceView};
use super::{Guide, Looks, finder};
use crate::command::{self, Vocabulary};
use crate::model::{
    Aftermath, Body, BreakKind, Command, Diagnosis, Event, Frame, Group, Rank, RankSet, Reason, Reply, Selector, State,
    View,
};
use crate::report::{Line, Role, text};
use crate::session::{Ending, Handle, Notice, Ticket};
use crate::system::History;

/// A step that is over within this time never shows as running, so the screen does not flicker.
const PATIENCE: Duration = Duration::from_millis(200);

/// The part of the screen that the arrows move in.
#[derive(Clone, Copy, PartialEq)]
pub enum Active {
    Source,
    Map,
    Pane,
}

pub struct App<'a> {
    pub session: Handle,
    pub looks: &'a Looks,
    pub guide: Option<&'a mut dyn Guide>,
    pub view: Arc<View>,
    pub layout: Layout,
    pub source: SourceView,
    pub pane: Pane,
    pub map: RankMap,
    pub colours: Colours,
    pub prompt: Option<Prompt>,
    pub active: Active,
    pub zoomed: bool,
    /// Until the user says, it depends on the room.
    pub side_by_side: Option<bool>,
    pub search: String,
    pub message: Line,
    pub vocabulary: Vocabulary,
    pub history: History,
    pub readings: Readings,
    pub ending: Option<Ending>,
    pub quitting: bool,
    /// The main loop gives the terminal to an editor for this place.
    pub to_edit: Option<Frame>,
    /// The question for the last session's breakpoints.
    offer: Option<Ticket>,
    /// The chosen group is the one that holds this rank.
    pub anchor: Rank,
    /// The chosen group's frame, when the source view last followed it.
    pub followed: Option<Frame>,
    /// The view and the room that `map` was made for.
    mapped: (Arc<View>, ratatui::layout::Rect),
    /// `message` came from an event since the last reply, so the next reply leaves it.
    message_is_news: bool,
    /// The last word of progress, and the message that comes back when that work is over.
    covered_message: Option<(Line, Line)>,
    script: Vec<String>,
    /// The user's commands that are unanswered, and since when one has been.
    unanswered: Vec<(Ticket, String, Command)>,
    busy_since: Option<Instant>,
}

impl<'a> App<'a> {
    pub fn new(
        session: Handle,
        script: Vec<String>,
        looks: &'a Looks,
        guide: Option<&'a mut dyn Guide>,
    ) -> (Self, mpsc::UnboundedReceiver<Highlighted>) {
        let (source, highlighted) = SourceView::new();
        let app = Self {
            session,
            looks,
            guide,
            view: Arc::default(),
            layout: Layout::default(),
            source,
            pane: Pane::new(),
            map: RankMap::default(),
            colours: Colours::default(),
            prompt: None,
            active: Active::Source,
            zoomed: false,
            side_by_side: None,
            search: String::new(),
            message: Line::of(Role::Plain, "starting"),
            vocabulary: Vocabulary::default(),
            history: History::load(),
            readings: Readings::default(),
            ending: None,
            quitting: false,
            to_edit: None,
            offer: None,
            anchor: 0,
            followed: None,
            mapped: Default::default(),
            message_is_news: false,
            covered_message: None,
            script,
            unanswered: Vec::new(),
            busy_since: None,
        };
        (app, highlighted)
    }

    pub fn chosen(&self) -> Option<&Group> {
        self.view.all_groups().find(|group| group.ranks.contains(self.anchor)).or(self.view.groups.first())
    }

    /// The place of the largest group that the source view cannot show.
    pub fn elsewhere(&self, also_far_away: bool) -> Option<&Frame> {
        let is_hidden = |frame: &&Frame| {
            let is_far = frame.line.is_some_and(|line| line.abs_diff(self.source.cursor) > self.source.height / 2);
            frame.path.is_some() && (frame.path.as_deref() != self.source.path() || (also_far_away && is_far))
        };
        let hidden = self
            .view
            .all_groups()
            .filter_map(|group| Some((group.ranks.len(), group.selected_frame().filter(is_hidden)?)));
        hidden.max_by_key(|&(size, _)| size).map(|(_, frame)| frame)
    }

    /// The command that the user is kept waiting for.
    pub fn busy(&self) -> Option<&str> {
        self.unanswered
            .first()
            .map(|(_, text, _)| text.as_str())
            .filter(|_| self.busy_since.is_some_and(|since| since.elapsed() >= PATIENCE))
    }

    /// When the screen changes without any news. `now` is from before the last view was taken in, so that
    /// no moment falls between the two.
    pub fn wake(&self, now: Instant) -> Option<Instant> {
        let next_minute = |end: std::time::Instant| {
            now + Duration::from_secs(Instant::from(end).saturating_duration_since(now).as_secs() % 60 + 1)
        };
        let times = [self.busy_since.map(|since| since + PATIENCE), self.view.deadline.map(next_minute)];
        times.into_iter().flatten().filter(|&at| at > now).chain(self.readings.due).min()
    }

    pub fn on_view(&mut self, view: &Arc<View>) {
        if !self.quitting
            && self.busy_since.is_none_or(|since| since.elapsed() >= PATIENCE)
            && !Arc::ptr_eq(view, &self.view)
        {
            self.view = view.clone();
            // Ranks that run unseen are one group for a moment, which must not cost them their colours.
            if view.all_groups().all(|group| group.place.state != State::Running || group.place.frame().is_some()) {
                self.colours.update(view.all_groups());
            }
        }
        let frame = self.chosen().and_then(Group::selected_frame).cloned();
        if let Some(frame) = frame.filter(|frame| self.followed.as_ref() != Some(frame)) {
            self.show_source(&frame);
            self.followed = Some(frame);
        }
        let may_ask = self.view.job.is_some() && (self.unanswered.is_empty() || self.busy().is_some());
        let function = self.followed.as_ref().map_or("", |frame| &frame.function);
        self.readings.refresh(&mut self.session, &mut self.pane, &self.view, (self.anchor, function), may_ask);
        if let Some(guide) = self.guide.as_mut().filter(|_| self.unanswered.is_empty()) {
            guide.on_view(&self.view);
        }
    }

    pub fn show_source(&mut self, frame: &Frame) {
        self.source.go_to(frame);
        self.fetch(frame.clone());
    }

    fn fetch(&mut self, frame: Frame) {
        if self.source.needs(&frame) {
            self.session.fetch_source(frame);
        }
    }

    /// Brings what depends on the screen's size in line with it, so that drawing changes nothing.
    pub fn fit(&mut self, layout: Layout) {
        self.layout = layout;
        let Layout { source, beside, pane, map, .. } = self.layout;
        if !source.is_empty() {
            self.source.fit(source.height.saturating_sub(2));
        }
        self.elsewhere(true).filter(|_| !beside.is_empty()).cloned().into_iter().for_each(|frame| self.fetch(frame));
        let search = if self.active == Active::Pane { &self.search } else { "" };
        self.pane.fit(&self.view, search, pane.width.saturating_sub(2).into(), pane.height.saturating_sub(2).into());
        if !Arc::ptr_eq(&self.mapped.0, &self.view) || self.mapped.1 != map {
            (self.map, self.mapped) =
                (RankMap::new(&self.view, map.width.into(), map.height.into()), (self.view.clone(), map));
        }
    }

    /// Takes in `first` and the burst behind it.
    pub fn on_notices(&mut self, first: Notice) {
        const BURST: usize = 1000;
        let more: Vec<Notice> = std::iter::from_fn(|| self.session.try_notice()).take(BURST).collect();
        for notice in std::iter::once(first).chain(more) {
            match notice {
                Notice::Event(event) => self.on_event(event),
                Notice::Reply(ticket, reply) => self.on_answer(ticket, &reply),
                Notice::Source { path, text } => self.source.note_text(path, text),
                Notice::Question(question, answer) => self.prompt = Some(Prompt::new(Kind::Question(question, answer))),
                Notice::Ended(ending) => self.ending = Some(ending),
            }
        }
    }

    fn on_answer(&mut self, ticket: Ticket, reply: &Reply) {
        self.vocabulary.learn(&reply.body);
        if let (Body::Names(_), Some(prompt)) = (&reply.body, &mut self.prompt) {
            prompt.refresh(&self.vocabulary);
        }
        if let (Body::Members(..), Some(prompt)) = (&reply.body, &mut self.prompt) {
            prompt.finish_completion(&self.vocabulary);
        }
        if self.offer == Some(ticket) {
            return self.on_offer(reply);
        }
        if self.readings.on_reply(&mut self.session, &mut self.pane, ticket, reply) {
            // Opening that pane is as good as typing the command.
            if let (Body::Queues(_), Some(guide)) = (&reply.body, &mut self.guide) {
                guide.on_reply(&Reply { command: "queues".to_owned(), ..reply.clone() });
            }
            return;
        }
        let command = self.unanswered.extract_if(.., |(open, ..)| *open == ticket).next().map(|(.., command)| command);
        self.busy_since = self.busy_since.filter(|_| !self.unanswered.is_empty());
        self.on_reply(reply, command.as_ref().map(Command::innermost));
    }

    fn on_offer(&mut self, reply: &Reply) {
        let line = match (&reply.body, &reply.error) {
            (_, Some(why)) => Line::of(Role::Warning, why),
            (Body::Note(kept), _) if !kept.is_empty() => Line::of(
                Role::Plain,
                format!("The last session had {kept}: {} sets them again", self.looks.keymap.label("restore")),
            ),
            _ => return,
        };
        self.pane.add_to_log([line.clone()]);
        self.message = line;
    }

    pub fn on_edited(&mut self, outcome: Result<(), String>) {
        let advice = "to run the new code, build it and type :restart";
        self.message = outcome.map_or_else(|why| Line::of(Role::Error, why), |()| Line::of(Role::Plain, advice));
    }

    fn on_progress(&mut self, text: &str) {
        let covered = self.covered_message.take().filter(|(progress, _)| *progress == self.message);
        let earlier = covered.map_or_else(|| self.message.clone(), |(_, earlier)| earlier);
        self.message = if text.is_empty() { earlier.clone() } else { Line::of(Role::Plain, text) };
        self.covered_message = Some((self.message.clone(), earlier));
    }

    fn on_event(&mut self, event: Event) {
        let lines = text::event(&event);
        match event {
            Event::Output(output) => return self.pane.output.push(output),
            Event::Progress(text) => self.on_progress(&text),
            Event::Stopped { ranks, .. } if !ranks.contains(self.anchor) => self.anchor = ranks.first().unwrap_or(0),
            Event::Finding(finding) => self.anchor = finding.ranks.first().unwrap_or(0),
            Event::Ready(job) => {
                // Values need a gdb for each rank, and a job that hangs raises another question first.
                if !job.launched {
                    self.pane.tab = Tab::Stacks;
                }
                // A warning from the start stays in sight.
                self.message = self
                    .pane
                    .log
                    .back()
                    .filter(|_| self.view.job.is_none())
                    .cloned()
                    .unwrap_or_else(|| lines[0].clone());
                self.pane.add_to_log(lines);
                // After `restart` the files may have been edited.
                self.source.forget();
                self.pane.profile = None;
                if self.pane.array.take().is_some() && self.pane.tab == Tab::Array {
                    (self.pane.tab, self.zoomed) = (Tab::Values, false);
                }
                (self.followed, self.vocabulary.names) = Default::default();
                if self.offer.is_none() && self.guide.is_none() && job.saved_as.is_none() {
                    self.offer = Some(self.session.submit(String::new(), Command::OfferKept));
                }
                return std::mem::take(&mut self.script).iter().for_each(|line| self.run(line));
            }
            _ => {}
        }
        if let Some(first) = lines.first() {
            (self.message, self.message_is_news) = (first.clone(), true);
        }
        self.pane.add_to_log(lines);
    }

    fn on_reply(&mut self, reply: &Reply, command: Option<&Command>) {
        let lines = text::reply(reply);
        if !std::mem::take(&mut self.message_is_news) {
            self.message = Line::default();
        }
        let fits_message = lines.len() == 1 && lines[0].to_string().chars().count() < self.layout.message.width.into();
        match (&reply.body, command) {
            _ if reply.error.is_some() && fits_message => self.message = lines[0].clone(),
            _ if reply.error.is_some() => self.show(Tab::Log),
            (Body::Diagnosis(diagnosis), _) => self.on_diagnosis(diagnosis),
            (Body::Groups { reason, groups, aftermath }, _) => self.on_groups(*reason, groups, aftermath, reply),
            (Body::Listing(listing), _) => {
                self.show_source(&listing.frame);
                self.active = Active::Source;
            }
            (Body::Edit(place), _) => self.to_edit = Some(place.clone()),
            (Body::Matches(matches, _), _) if !matches.is_empty() => {
                self.prompt = Some(Prompt::among(finder::matches(matches)))
            }
            (Body::Focus(ranks), _) if !ranks.contains(self.anchor) => self.anchor = ranks.first().unwrap_or(0),
            (Body::Frames(_) | Body::Focus(_), _) => {}
            (Body::Queues(_), _) => self.show(Tab::Queues),
            (Body::Profile(profile), _) => {
                self.pane.profile = Some(profile.clone());
                self.show(Tab::Profile);
                self.anchor = profile.imbalance.as_ref().and_then(|found| found.slowest.first()).unwrap_or(self.anchor);
                (self.active, self.zoomed) = (Active::Pane, self.layout.pane.height < 12);
            }
            (Body::Grid(grid), Some(Command::View { expression, .. })) => {
                let shows_heat = grid.axes.len() > 1;
                self.pane.array = Some(ArrayView {
                    expression: expression.clone(),
                    grid: grid.clone(),
                    origin: (0, 0),
                    planes: Vec::new(),
                    shows_heat,
                    failure: None,
                });
                self.show(Tab::Array);
                (self.anchor, self.active, self.zoomed) = (grid.rank, Active::Pane, self.layout.pane.height < 12);
            }
            (_, Some(Command::Display(_) | Command::Undisplay(_))) => self.show(Tab::Values),
            (Body::Breakpoint(_) | Body::Done | Body::Note(_) | Body::Set(..) | Body::Expected(_), _) => {
                self.message = lines.last().cloned().unwrap_or_default()
            }
            _ => {
                self.show(Tab::Log);
                if lines.len() + 2 > self.layout.pane.height.into() && !self.zoomed {
                    (self.active, self.zoomed) = (Active::Pane, true);
                }
                // The start of a long answer is what the user reads first.
                self.pane.scroll = (lines.len() + 1)
                    .saturating_sub(self.layout.hints.y.saturating_sub(4 + self.layout.guide.height).into());
                if let Body::Statistics(numbers) = &reply.body {
                    self.anchor = numbers
                        .nan
                        .as_ref()
                        .or(numbers.inf.as_ref())
                        .and_then(|odd| odd.ranks.first())
                        .unwrap_or(self.anchor);
                }
            }
        }
        self.pane.add_to_log(std::iter::once(Line::of(Role::Faint, format!("> {}", reply.command))).chain(lines));
        if let Some(guide) = &mut self.guide {
            guide.on_reply(reply);
        }
    }

    fn show(&mut self, tab: Tab) {
        self.pane.show(tab);
        if self.active == Active::Pane {
            self.search.clear();
        }
    }

    fn on_diagnosis(&mut self, diagnosis: &Diagnosis) {
        self.pane.diagnosis = Some(Box::new(diagnosis.clone()));
        self.show(Tab::Why);
        (self.anchor, self.followed, self.pane.scroll) = (diagnosis.suspects.first().unwrap_or(self.anchor), None, 0);
    }

    /// Chooses the group that the user will want to look at next.
    fn on_groups(&mut self, reason: Option<Reason>, groups: &[Group], aftermath: &Aftermath, reply: &Reply) {
        let wanted = if reason == Some(Reason::Crash) { State::Crashed } else { State::Stopped };
        // Those that the launcher has killed for another's failure are of no interest.
        let failure = groups.iter().find(|group| wanted == State::Crashed && group.place.has_failed());
        let mut candidates = groups
            .iter()
            .filter(|group| failure.map_or(group.place.state == wanted, |failure| group.ranks == failure.ranks));
        if !candidates.clone().any(|group| group.ranks.contains(self.anchor)) {
            self.anchor = candidates.next().and_then(|group| group.ranks.first()).unwrap_or(self.anchor);
        }
        self.followed = None;
        // An answer in the log has been read by the time of the next move, unless traces go there.
        let traces = self.view.breakpoints.iter().any(|point| matches!(point.request.kind, BreakKind::Trace(_)));
        if reason.is_some() && self.pane.tab == Tab::Log && self.active != Active::Pane && !traces {
            self.show(Tab::Values);
        }
        let diverged: RankSet = groups.iter().filter(|group| group.diverged).map(|group| &group.ranks).sum();
        let is_quiet = self.message.spans().is_empty();
        if reason == Some(Reason::Blocked) && !is_quiet {
            self.message = Line::of(Role::Warning, "blocked: ").join(std::mem::take(&mut self.message));
        } else if let Some(difference) = &aftermath.difference {
            (self.anchor, self.message) = (difference.ranks.first().unwrap_or(0), text::difference(difference));
        } else if reason == Some(Reason::Finding) {
            self.show(Tab::Log);
        } else if let Some(news) = reason.and_then(|reason| text::headline(reason, groups)).or(aftermath
            .regroupings
            .first()
            .map(text::regrouping)
            .filter(|_| is_quiet))
        {
            self.message = news;
        } else if is_quiet && !diverged.is_empty() && groups.iter().any(|group| group.place.state != State::Exited) {
            self.message = Line::of(Role::Diverged, format!("◆ {} diverged", diverged.named()));
        } else if let Some((why, ranks)) = reply.skipped.first().filter(|_| reason.is_none()) {
            self.message = Line::of(Role::Warning, format!("skipped {}: {why}", ranks.named()));
        }
        // An answer about an earlier moment would mislead.
        if reason.is_some_and(|reason| reason != Reason::Interrupted)
            && self.pane.diagnosis.take().is_some()
            && self.pane.tab == Tab::Why
        {
            self.show(Tab::Values);
        }
        aftermath.deadlock.iter().for_each(|diagnosis| self.on_diagnosis(diagnosis));
    }

    pub fn run(&mut self, line: &str) {
        match command::parse(line) {
            Some(Ok(command)) => self.submit(line.trim().to_owned(), command),
            Some(Err(error)) => self.on_reply(&Reply::failure(line, error), None),
            None => {}
        }
    }

    pub fn submit(&mut self, text: String, command: Command) {
        let command = match command {
            Command::View { .. } => Command::On(Selector::exactly(RankSet::one(self.anchor)), Box::new(command)),
            // On the screen, the place is the cursor's.
            Command::Edit(None) => {
                Command::Edit(self.source.path().map(|path| Frame::gdb_location(path, self.source.cursor)))
            }
            Command::List(Some(line)) if let (Ok(line), Some(path)) = (line.parse(), self.source.path()) => {
                let frame = Frame {
                    path: Some(path.to_owned()),
                    line: Some(line),
                    ..self.source.frame.clone().unwrap_or_default()
                };
                (self.active, self.message) = (Active::Source, Line::default());
                return self.show_source(&frame);
            }
            command => command,
        };
        if command.waits_for_ranks() {
            // Keys pressed in a long wait must not move the ranks when it ends at last.
            if self.busy_since.is_some_and(|since| since.elapsed() > 20 * PATIENCE) {
                let key = self.looks.keymap.label("interrupt");
                self.message = Line::of(Role::Warning, format!("the ranks are still running; {key} interrupts them"));
                return;
            }
            self.pane.values.note_move();
        }
        self.message = Line::default();
        self.unanswered.push((self.session.submit(text.clone(), command.clone()), text, command));
        if self.busy_since.is_none() {
            self.busy_since = Some(Instant::now());
            self.colours.keep();
        }
    }

    pub fn quit(&mut self) {
        self.quitting = true;
        self.message = Line::of(Role::Plain, "leaving");
        self.session.quit();
    }
}
