//! Where the ranks of a node post their statuses, to be sent to the front end merged.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::mpsc::Sender;
use std::time::Duration;

use tokio::sync::Notify;

use crate::model::{ByRank, Fault, Rank, RankSet, RankStatus, State, fold_in};
use crate::wire::{Effect, FromAgent, Hit, NodeAnswer, Warning};

/// How long a change waits for those of ranks that are still running.
const GATHER: Duration = Duration::from_millis(40);

pub struct StateOutbox {
    sender: Sender<FromAgent>,
    statuses: RefCell<BTreeMap<Rank, RankStatus>>,
    hits: RefCell<Vec<(Hit, RankSet)>>,
    warnings: RefCell<ByRank<Warning>>,
    faults: RefCell<ByRank<Fault>>,
    unsent: Cell<bool>,
    /// How many messages with traced values the user has not been shown yet.
    unshown: Cell<u32>,
    changed: Notify,
}

impl StateOutbox {
    pub fn new(sender: Sender<FromAgent>) -> Self {
        Self {
            sender,
            statuses: RefCell::default(),
            hits: RefCell::default(),
            warnings: RefCell::default(),
            faults: RefCell::default(),
            unsent: Cell::new(false),
            unshown: Cell::new(0),
            changed: Notify::new(),
        }
    }

    pub fn post(&self, rank: Rank, status: RankStatus) {
        if self.status(rank).as_ref() != Some(&status) {
            let is_killed = status.place.is_killed();
            self.statuses.borrow_mut().insert(rank, status);
            self.touch();
            // The launcher is about to kill the others, and the session must learn who was first.
            if is_killed {
                self.flush();
            }
        }
    }

    pub fn post_hit(&self, rank: Rank, hit: Hit) {
        let mut hits = self.hits.borrow_mut();
        let new = fold_in(hits.iter_mut(), hit, rank);
        hits.extend(new);
        self.touch();
    }

    pub fn post_fault(&self, rank: Rank, fault: Fault) {
        self.faults.borrow_mut().add(fault, &RankSet::one(rank));
        self.touch();
    }

    pub fn warn(&self, rank: Rank, warning: impl Into<Warning>) {
        self.warnings.borrow_mut().add(warning.into(), &RankSet::one(rank));
        self.touch();
    }

    /// Tells the front end that what it waits for is slow, not dead.
    pub fn note_work(&self, text: String) {
        let _ = self.sender.send(FromAgent::Working(text));
    }

    fn touch(&self) {
        self.unsent.set(true);
        self.changed.notify_waiters();
    }

    pub fn status(&self, rank: Rank) -> Option<RankStatus> {
        self.statuses.borrow().get(&rank).cloned()
    }

    pub fn reply(&self, id: u64, answer: Result<NodeAnswer, String>) {
        self.send(FromAgent::Reply { id, answer });
    }

    /// Sends `message` after all changes so far.
    pub fn send(&self, message: FromAgent) {
        self.flush();
        let _ = self.sender.send(message);
    }

    fn flush(&self) {
        if !self.unsent.replace(false) {
            return;
        }
        for (warning, ranks) in self.warnings.take() {
            let _ = self.sender.send(FromAgent::Warning { ranks, warning });
        }
        for (fault, ranks) in self.faults.take() {
            let _ = self.sender.send(FromAgent::Found { ranks, fault });
        }
        let posted = self.statuses.borrow();
        let statuses: ByRank<RankStatus> =
            posted.iter().map(|(&rank, status)| (status.clone(), RankSet::one(rank))).collect();
        let hits = self.hits.take();
        self.unshown
            .update(|count| count + u32::from(hits.iter().any(|(hit, _)| matches!(hit.effect, Effect::Traced(_)))));
        let _ = self.sender.send(FromAgent::State { statuses: statuses.into_iter().collect(), hits });
    }

    pub fn note_traces_shown(&self) {
        self.unshown.update(|count| count.saturating_sub(1));
        self.changed.notify_waiters();
    }

    /// The user reads more slowly than ranks trace, so those are to wait.
    pub fn is_backlogged(&self) -> bool {
        const MESSAGES: u32 = 8;
        self.unshown.get() >= MESSAGES
    }

    pub async fn backlog_cleared(&self) {
        while self.is_backlogged() {
            self.changed.notified().await;
        }
    }

    /// Waits a moment for running ranks to stop, so that a quick step of all goes out as one message.
    pub async fn gather(&self) {
        let all_stopped = async {
            while self.statuses.borrow().values().any(|status| status.state() == State::Running) {
                self.changed.notified().await;
            }
        };
        let _ = tokio::time::timeout(GATHER, all_stopped).await;
    }

    /// Sends changes as they come.
    pub async fn publish(&self) {
        loop {
            while !self.unsent.get() {
                self.changed.notified().await;
            }
            self.gather().await;
            self.flush();
        }
    }
}
