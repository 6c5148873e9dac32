//! The session's parts, and the one place where news from outside reaches them.
//!
//! Commands are plain async functions. Whenever one waits, it does so in `pump`, so the session
//! keeps hearing from its nodes, its launcher and its user.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::breakpoints::BreakpointTable;
use super::events::{JobEvent, JobEvents, TraceReceipt};
use super::faults::Faults;
use super::front_end::FrontEnd;
use super::handle::{Ending, Handle, Notice, Notices};
use super::job_control::JobControl;
use super::nodes::{Asked, Nodes};
use super::options::Options;
use super::ranks::Ranks;
use super::selection::Selection;
use super::source::Source;
use super::source_files::SourceFiles;
use super::stops::Stops;
use super::supervisor::Supervisor;
use super::trace_log::TraceLog;
use crate::model::{ByRank, Cause, Diagnosis, Event, Group, Position, RankSet, RankStatus, State, View, groups};
use crate::report;
use crate::report::unknowns::not_recorded_warning;
use crate::transport::{Connector, Contact, Delivery, NodeId};
use crate::wire::node_requests::AskRanks;
use crate::wire::rank_requests::Stop;
use crate::wire::{Effect, FromAgent, HEARTBEAT, Hit, Leaving, RankQuery, ToAgent, Warning};

const LEAVE_PATIENCE: Duration = Duration::from_secs(25);

pub struct Session {
    /// The last one that was taken.
    pub profile: Option<std::sync::Arc<crate::model::Profile>>,
    pub options: Options,
    pub source: Source,
    pub front_end: FrontEnd,
    pub notices: Notices,
    pub connector: Arc<Connector>,
    pub nodes: Nodes,
    pub job: JobControl,
    pub ranks: Ranks,
    pub selection: Selection,
    pub breakpoints: BreakpointTable,
    pub stops: Stops,
    pub faults: Faults,
    pub traces: TraceLog,
    pub source_files: SourceFiles,
    /// The last one, and the statuses that it is of.
    diagnosis: Option<(ByRank<RankStatus>, Diagnosis)>,
    started: Instant,
    has_met_trouble: bool,
    leaving: Option<Leaving>,
    deliveries: mpsc::UnboundedReceiver<Delivery>,
    events: (JobEvents, mpsc::UnboundedReceiver<JobEvent>),
}

impl Session {
    pub fn new(options: Options) -> std::io::Result<(Self, Handle)> {
        let (front_end, notices, handle) = FrontEnd::connect();
        let ((deliverer, deliveries), events) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let session = Self {
            profile: None,
            connector: Arc::new(Connector::new(options.route.clone(), Arc::new(notices.clone()), deliverer)?),
            job: JobControl::new(events.0.clone(), notices.clone()),
            options,
            source: Source::Live,
            front_end,
            notices,
            nodes: Nodes::default(),
            ranks: Ranks::default(),
            selection: Selection::default(),
            breakpoints: BreakpointTable::default(),
            stops: Stops::default(),
            faults: Faults::default(),
            traces: TraceLog::default(),
            source_files: SourceFiles::default(),
            diagnosis: None,
            started: Instant::now(),
            has_met_trouble: false,
            leaving: None,
            deliveries,
            events,
        };
        Ok((session, handle))
    }

    pub fn groups(&self, ranks: &RankSet) -> Vec<Group> {
        let mut groups = groups(self.ranks.statuses(), ranks, self.selection.expected());
        for group in &mut groups {
            group.selected = group.ranks.first().map_or(0, |rank| self.selection.position_of(rank).frame);
        }
        groups
    }

    pub fn is_cancelled(&self) -> bool {
        self.front_end.is_interrupted() || self.front_end.is_quitting()
    }

    /// When a command that begins now is to stop waiting for the ranks.
    pub fn timeout(&self) -> Option<Instant> {
        Some(if self.options.unattended { self.started } else { Instant::now() } + self.options.timeout?)
    }

    /// How long a start may go without a sign of work, outside the Slurm queue.
    pub fn start_patience(&self) -> Duration {
        self.options.timeout.map_or(Duration::from_secs(60), |timeout| timeout.max(Duration::from_secs(10)))
    }

    /// It counts for the exit status.
    pub fn note_trouble(&mut self, is_trouble: bool) {
        self.has_met_trouble |= is_trouble;
    }

    pub fn keep_diagnosis(&mut self, diagnosis: Diagnosis) {
        self.diagnosis = Some((self.ranks.statuses().clone(), diagnosis));
    }

    /// The last one, unless ranks have moved since.
    pub fn current_diagnosis(&self) -> Option<&Diagnosis> {
        let is_current = |statuses: &ByRank<RankStatus>| self.source.is_observed() || statuses == self.ranks.statuses();
        self.diagnosis.as_ref().filter(|(statuses, _)| is_current(statuses)).map(|(_, diagnosis)| diagnosis)
    }

    /// Takes in the next burst of news. Returns false if `deadline` comes first. Safe to cancel.
    pub async fn pump(&mut self, deadline: Option<Instant>) -> bool {
        self.publish();
        let faults_due = self.faults.due();
        tokio::select! {
            Some(()) = async { sleep_until(faults_due?).await; Some(()) } => self.tell_faults(),
            () = self.front_end.listen() => {}
            Some(delivery) = self.deliveries.recv() => {
                self.on_delivery(delivery);
                while let Ok(delivery) = self.deliveries.try_recv() {
                    self.on_delivery(delivery);
                }
                self.look_for_crash();
            }
            Some(event) = self.events.1.recv() => self.on_event(event),
            Some(()) = async { sleep_until(deadline?).await; Some(()) } => return false,
        }
        true
    }

    /// Takes in news for as long as `waits` holds, the user does not cancel, and `deadline` has not come.
    pub async fn pump_while(&mut self, deadline: Instant, waits: impl Fn(&Self) -> bool) {
        while waits(self) && !self.is_cancelled() && self.pump(Some(deadline)).await {}
    }

    /// Awaits `work` unless the user cancels it.
    pub async fn pump_during<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        let mut work = std::pin::pin!(work);
        while !self.is_cancelled() {
            tokio::select! {
                result = &mut work => return Ok(result),
                _ = self.pump(None) => {}
            }
        }
        bail!("interrupted")
    }

    fn on_delivery(&mut self, delivery: Delivery) {
        match delivery {
            Delivery::Message(node, _) | Delivery::Closed(node, _) if !self.nodes[node].is_linked() => {}
            Delivery::Message(node, FromAgent::State { statuses, hits }) => {
                if !self.selection.positions().is_empty() {
                    self.selection.set_position(Position::default(), &self.ranks.with_other_stacks(node, &statuses));
                }
                self.ranks.note_statuses(node, statuses);
                self.front_end.invalidate_values();
                self.on_hits(node, hits);
            }
            Delivery::Message(node, FromAgent::Reply { id, answer }) => self.nodes.note_reply(node, id, answer),
            Delivery::Message(_, FromAgent::Found { ranks, fault }) => {
                self.has_met_trouble = true;
                self.faults.note(
                    &fault,
                    &ranks,
                    Duration::from_millis(if self.options.unattended { 3000 } else { 500 }),
                );
            }
            Delivery::Message(_, FromAgent::Warning { ranks, warning }) => {
                let text = match warning {
                    Warning::Text(text) => text,
                    Warning::NotRecorded(why) => not_recorded_warning(&why),
                };
                self.notices.warn_of(ranks, text);
                self.job.check_allocation();
            }
            Delivery::Message(_, FromAgent::Working(text)) if text.is_empty() => self.notices.progress(text),
            Delivery::Message(node, FromAgent::Working(text)) => {
                self.nodes.note_work();
                self.notices.progress(format!("on {}, {text}", self.nodes[node].host.name));
            }
            Delivery::Message(_, FromAgent::Heartbeat | FromAgent::Left { .. }) => {}
            Delivery::Closed(node, why) => self.on_closed(node, &why),
        }
    }

    fn on_hits(&mut self, node: NodeId, hits: Vec<(Hit, RankSet)>) {
        let mut receipt = None;
        for (hit, ranks) in hits {
            if self.breakpoints.note_hit(&hit, &ranks) {
                self.stops.note_halt();
                self.stop_ranks(&self.ranks.moving());
            }
            let breakpoint = hit.breakpoint;
            match hit.effect {
                Effect::Stopped(detail) => self.stops.note_hit(breakpoint, detail, &ranks),
                Effect::Traced(values) => {
                    self.traces.note_hit(
                        breakpoint,
                        &ranks,
                        &values.iter().map(|(_, value)| value.clone()).collect::<Vec<_>>(),
                    );
                    let receipt = receipt.get_or_insert_with(|| Arc::new(TraceReceipt(self.events.0.clone(), node)));
                    self.notices.event_with_receipt(Event::Trace { breakpoint, ranks, values }, receipt.clone());
                }
                Effect::Expired => {
                    self.notices.warn_of(
                        ranks,
                        format!("watchpoint {breakpoint} is gone: its variable's function has returned"),
                    );
                }
                Effect::Passed | Effect::Tested(_) => {}
            }
        }
        self.traces.flush().into_iter().for_each(|why| self.notices.warn(why));
    }

    /// With somebody there to look, a finding stops every rank.
    pub fn tell_faults(&mut self) {
        let findings = self.faults.take_untold();
        if !findings.is_empty() && !self.options.unattended && self.leaving.is_none() {
            self.stops.note_finding();
            self.stop_ranks(&self.ranks.moving());
        }
        findings.iter().for_each(|finding| self.notices.event(Event::Finding(report::finding(finding).into())));
    }

    fn on_closed(&mut self, node: NodeId, why: &str) {
        let (state, cause) = match self.leaving {
            Some(Leaving::Kill) => (State::Exited, Cause::Signal("SIGKILL".to_owned())),
            Some(Leaving::Release) => (State::Lost, Cause::Other("detached".to_owned())),
            None => (State::Lost, Cause::Other(format!("{} {why}", self.nodes[node].host.name))),
        };
        self.nodes.unlink(node);
        let ranks = self.ranks.retire(node, state, &cause);
        if let (None, Cause::Other(text), false) = (self.leaving, cause, ranks.is_empty()) {
            self.notices.warn_of(ranks, text);
            self.has_met_trouble = true;
            self.job.check_allocation();
        }
    }

    /// A crash stops every rank, whatever the session is doing.
    fn look_for_crash(&mut self) {
        if self.leaving.is_none() && self.stops.note_crashed(self.ranks.in_state(State::Crashed)) {
            self.has_met_trouble = true;
            self.stop_ranks(&self.ranks.moving());
            if !self.ranks.matching(|status| status.place.is_killed()).is_empty() {
                self.job.check_allocation();
            }
        }
    }

    fn on_event(&mut self, event: JobEvent) {
        self.job.note(&event);
        match event {
            JobEvent::TracesShown(node) => self.nodes.tell(node, &ToAgent::TracesShown),
            JobEvent::AllocationEnded(text) => {
                let unfinished = self.ranks.all() - &self.ranks.in_state(State::Exited);
                if self.leaving.is_none() && !unfinished.is_empty() {
                    self.notices.warn_of(unfinished, text.clone());
                    self.has_met_trouble = true;
                    self.nodes.broadcast(&ToAgent::Leave(Leaving::Release));
                    for node in self.nodes.ids() {
                        self.nodes.unlink(node);
                        self.ranks.retire(node, State::Lost, &Cause::Other(text.clone()));
                    }
                }
            }
            _ => {}
        }
    }

    /// One message for each node that has some of `ranks`.
    pub fn send_to_ranks(
        &mut self,
        ranks: &RankSet,
        positions: &[(Position, RankSet)],
        query: &RankQuery,
    ) -> Asked<AskRanks> {
        let everyone = ranks == self.ranks.all();
        let request =
            AskRanks { ranks: (!everyone).then(|| ranks.clone()), positions: positions.to_vec(), query: query.clone() };
        self.nodes.send(request, |node| if everyone { !node.ranks.is_empty() } else { node.ranks.overlaps(ranks) })
    }

    /// Does not wait for the ranks.
    pub fn tell_ranks(&mut self, ranks: &RankSet, query: impl Into<RankQuery>) {
        let asked = self.send_to_ranks(ranks, &[], &query.into());
        self.nodes.close(asked);
    }

    pub fn stop_ranks(&mut self, ranks: &RankSet) {
        self.tell_ranks(ranks, Stop {});
    }

    /// Says what the session waits for, unless a node is saying why.
    pub fn tell_wait(&self, text: String) {
        if self.nodes.last_work().is_none_or(|work| work.elapsed() > 2 * HEARTBEAT) {
            self.notices.progress(text);
        }
    }

    /// Tells of breakpoint hits, and with `others_too` of ranks that stopped for another reason.
    pub fn tell_stops(&mut self, others_too: bool) {
        self.stops.take_untold(&self.ranks, others_too).into_iter().for_each(|event| self.notices.event(event));
    }

    pub fn publish(&self) {
        let (all, focus) = (self.ranks.all(), self.selection.focus());
        self.front_end.publish(|| View {
            job: self.job.summary().cloned(),
            all: all.clone(),
            focus: focus.clone(),
            groups: self.groups(focus),
            unfocused: self.groups(&(all - focus)),
            hosts: self.nodes.hosts().clone(),
            breakpoints: self.breakpoints.all(),
            epoch: 0,
            deadline: self.job.deadline(),
        });
    }

    /// Has the agents release or kill their ranks, and waits until they have.
    pub async fn leave(&mut self, leaving: Leaving) {
        self.leaving = Some(leaving);
        self.job.stop_listening(leaving == Leaving::Kill);
        self.nodes.broadcast(&ToAgent::Leave(leaving));
        let deadline = Instant::now() + LEAVE_PATIENCE;
        while self.nodes.is_any_linked() && self.pump(Some(deadline)).await {}
        self.nodes.ids().for_each(|node| self.on_closed(node, ""));
        // An agents' step must be over before the allocation that it runs in is given up.
        let _ = tokio::time::timeout(Duration::from_secs(5), self.connector.wait_until_closed()).await;
        if leaving == Leaving::Kill {
            self.job.end_launcher().await;
        }
    }

    /// After `leave`: forgets the job, and keeps what the user has set up.
    pub fn forget_job(&mut self) {
        while self.events.1.try_recv().is_ok() {}
        self.selection.set_position(Position::default(), self.ranks.all());
        self.nodes.clear();
        self.job.forget_launcher();
        self.traces.forget_traces();
        (self.leaving, self.diagnosis, self.ranks, self.stops, self.faults, self.source_files) = Default::default();
    }

    pub async fn end(mut self, error: Option<String>) {
        let launcher_status = self.job.launcher().and_then(Supervisor::own_status);
        self.leave(if self.job.launcher().is_some() { Leaving::Kill } else { Leaving::Release }).await;
        self.tell_faults();
        self.traces.flush().into_iter().for_each(|why| self.notices.warn(why));
        self.notices.send(Notice::Ended(Ending { error, trouble: self.has_met_trouble, launcher_status }));
    }
}
