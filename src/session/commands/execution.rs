//! One command on its way: its focus, the ranks that it leaves out, and how it asks the rest.

use std::pin::Pin;

use crate::model::{Aftermath, Body, ByRank, Cause, RankSet, Reason, State, Value};
use crate::session::asking::{Answers, ask_ranks};
use crate::session::handle::Task;
use crate::session::state::Session;
use crate::wire::RankRequest;

/// Carries out another task while a command waits.
pub type ServeAside = for<'a> fn(&'a mut Session, Task) -> Pin<Box<dyn Future<Output = ()> + 'a>>;

pub struct Execution<'a> {
    pub session: &'a mut Session,
    pub focus: RankSet,
    pub skipped: ByRank<String>,
    pub serve_aside: ServeAside,
}

impl Execution<'_> {
    pub fn groups(&self, reason: Option<Reason>) -> Body {
        Body::Groups { reason, groups: self.session.groups(&self.focus), aftermath: Aftermath::default() }
    }

    /// `ranks` without those that have exited or are lost, which are noted as skipped.
    pub fn reachable(&mut self, ranks: &RankSet) -> RankSet {
        let mut reachable = ranks.clone();
        for (status, gone) in self.session.ranks.statuses().iter() {
            let why = match (status.state(), &status.place.cause) {
                (State::Exited, _) => "exited".to_owned(),
                (State::Lost, Some(Cause::Other(why))) => format!("lost: {why}"),
                (State::Unknown, Some(Cause::Other(why))) => why.clone(),
                _ => continue,
            };
            self.skipped.add(why, &(gone & ranks));
            reachable -= gone;
        }
        reachable
    }

    /// Its failures are those of the ranks that are there before and after.
    async fn ask_reachable<R: RankRequest>(&mut self, ranks: &RankSet, request: R) -> Answers<R::Answer> {
        let ranks = self.reachable(ranks);
        let answers = ask_ranks(self.session, &ranks, request).await;
        let still_there = self.reachable(&answers.failures.ranks());
        Answers {
            failures: answers.failures.into_iter().map(|(why, ranks)| (why, &ranks & &still_there)).collect(),
            ..answers
        }
    }

    /// Ranks that fail are noted as skipped.
    pub async fn ask_quietly<R: RankRequest>(&mut self, ranks: &RankSet, request: R) -> Answers<R::Answer> {
        let answers = self.ask_reachable(ranks, request).await;
        self.skipped.extend(answers.failures.clone());
        answers
    }

    /// Asks the focus. It is an error if no rank succeeds.
    pub async fn ask<R: RankRequest>(&mut self, request: R) -> Result<Answers<R::Answer>, String> {
        let answers = self.ask_quietly(&self.focus.clone(), request).await;
        if answers.succeeded.is_empty() { Err(self.why_nobody()) } else { Ok(answers) }
    }

    pub fn why_nobody(&self) -> String {
        let reasons = self.skipped.clone().by_lowest_rank();
        reasons.iter().take(4).map(|(why, ranks)| format!("{}: {why}", ranks.named())).collect::<Vec<_>>().join("; ")
    }

    /// Asks the focus. A rank's failure is its value.
    pub async fn values<R: RankRequest<Answer = String>>(
        &mut self,
        request: R,
    ) -> Result<Vec<(Value, RankSet)>, String> {
        let Answers { answers, failures, .. } = self.ask_reachable(&self.focus.clone(), request).await;
        let failures = failures.into_iter().map(|(why, ranks)| (Err(why), ranks));
        let mut values: Vec<_> = answers.into_iter().map(|(text, ranks)| (Ok(text), ranks)).chain(failures).collect();
        values.sort_by_key(|(_, ranks)| ranks.first());
        if values.is_empty() { Err(self.why_nobody()) } else { Ok(values) }
    }
}
