//! Where the ranks of a node post their standings, to be sent to the front end merged.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::mpsc::Sender;
use std::time::Duration;

use tokio::sync::Notify;

use crate::model::{ByRank, Rank, RankSet, Standing, State, fold_in};
use crate::wire::{FromAgent, Hit, Response};

/// How long news waits for that of ranks that are still running.
const GATHER: Duration = Duration::from_millis(40);

pub struct Board {
    outbox: Sender<FromAgent>,
    standings: RefCell<BTreeMap<Rank, Standing>>,
    hits: RefCell<Vec<(Hit, RankSet)>>,
    warnings: RefCell<ByRank<String>>,
    unsent: Cell<bool>,
    changed: Notify,
}

impl Board {
    pub fn new(outbox: Sender<FromAgent>) -> Self {
        Self {
            outbox,
            standings: RefCell::default(),
            hits: RefCell::default(),
            warnings: RefCell::default(),
            unsent: Cell::new(false),
            changed: Notify::new(),
        }
    }

    pub fn post(&self, rank: Rank, standing: Standing) {
        if self.standing(rank).as_ref() != Some(&standing) {
            let is_killed = standing.situation.is_killed();
            self.standings.borrow_mut().insert(rank, standing);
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

    pub fn warn(&self, rank: Rank, text: String) {
        self.warnings.borrow_mut().add(text, &RankSet::one(rank));
        self.touch();
    }

    /// Tells the front end that what it waits for is slow, not dead.
    pub fn note_work(&self, text: String) {
        let _ = self.outbox.send(FromAgent::Working(text));
    }

    fn touch(&self) {
        self.unsent.set(true);
        self.changed.notify_waiters();
    }

    pub fn standing(&self, rank: Rank) -> Option<Standing> {
        self.standings.borrow().get(&rank).cloned()
    }

    pub fn reply(&self, id: u64, response: Response) {
        self.send(FromAgent::Reply { id, response });
    }

    /// Sends `message` after all news so far.
    pub fn send(&self, message: FromAgent) {
        self.flush();
        let _ = self.outbox.send(message);
    }

    fn flush(&self) {
        if !self.unsent.replace(false) {
            return;
        }
        for (text, ranks) in self.warnings.take() {
            let _ = self.outbox.send(FromAgent::Warning { ranks, text });
        }
        let posted = self.standings.borrow();
        let standings: ByRank<Standing> =
            posted.iter().map(|(&rank, standing)| (standing.clone(), RankSet::one(rank))).collect();
        let _ =
            self.outbox.send(FromAgent::State { standings: standings.into_iter().collect(), hits: self.hits.take() });
    }

    /// Waits a moment for running ranks to stop, so that a quick step of all goes out as one message.
    pub async fn gather(&self) {
        let all_stopped = async {
            while self.standings.borrow().values().any(|standing| standing.state() == State::Running) {
                self.changed.notified().await;
            }
        };
        let _ = tokio::time::timeout(GATHER, all_stopped).await;
    }

    /// Sends news as it comes.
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
