//! One command on its way: its focus, the ranks that it leaves out, and how it asks the rest.

use super::core::Session;
use crate::model::{Aftermath, Body, ByRank, Cause, RankSet, Reason, State, Value};
use crate::wire::{Answer, Operation, Outcome};

pub struct Execution<'a> {
    pub session: &'a mut Session,
    pub focus: RankSet,
    pub skipped: ByRank<String>,
}

impl Execution<'_> {
    pub fn groups(&self, reason: Option<Reason>) -> Body {
        Body::Groups { reason, groups: self.session.groups(&self.focus), aftermath: Aftermath::default() }
    }

    /// `ranks` without those that have exited or are lost, which are noted as skipped.
    pub fn reachable(&mut self, ranks: &RankSet) -> RankSet {
        let mut reachable = ranks.clone();
        for (standing, gone) in self.session.fleet.standings.iter() {
            let why = match (standing.state(), &standing.situation.cause) {
                (State::Exited, _) => "exited".to_owned(),
                (State::Lost, Some(Cause::Other(why))) => format!("lost: {why}"),
                _ => continue,
            };
            self.skipped.add(why, &(gone & ranks));
            reachable -= gone;
        }
        reachable
    }

    /// The outcomes of the ranks that are there before and after.
    pub async fn outcomes(&mut self, ranks: &RankSet, operation: Operation) -> Vec<(Outcome, RankSet)> {
        let ranks = self.reachable(ranks);
        let outcomes = self.session.ask_ranks(&ranks, operation).await;
        let failed = outcomes.ranks_where(Result::is_err);
        let gone = &failed - &self.reachable(&failed);
        outcomes.into_iter().map(|(outcome, ranks)| (outcome, &ranks - &gone)).collect::<ByRank<_>>().by_lowest_rank()
    }

    /// The answers of `ranks`. Those that fail are noted as skipped.
    pub async fn ask_quietly(&mut self, ranks: &RankSet, operation: Operation) -> Vec<(Answer, RankSet)> {
        let outcomes = self.outcomes(ranks, operation).await;
        self.successes(outcomes)
    }

    pub fn successes(&mut self, outcomes: Vec<(Outcome, RankSet)>) -> Vec<(Answer, RankSet)> {
        let mut answers = Vec::new();
        for (outcome, ranks) in outcomes {
            match outcome {
                Ok(answer) => answers.push((answer, ranks)),
                Err(why) => self.skipped.add(why, &ranks),
            }
        }
        answers
    }

    /// The answers of the focus, or an error if there are none.
    pub async fn ask(&mut self, operation: Operation) -> Result<Vec<(Answer, RankSet)>, String> {
        let answers = self.ask_quietly(&self.focus.clone(), operation).await;
        if answers.is_empty() { Err(self.why_nobody()) } else { Ok(answers) }
    }

    pub fn why_nobody(&self) -> String {
        let reasons = self.skipped.clone().by_lowest_rank();
        reasons.iter().take(4).map(|(why, ranks)| format!("{}: {why}", ranks.named())).collect::<Vec<_>>().join("; ")
    }

    pub async fn values(&mut self, operation: Operation) -> Result<Vec<(Value, RankSet)>, String> {
        let text = |answer: Answer| if let Answer::Text(text) = answer { text } else { String::new() };
        let outcomes = self.outcomes(&self.focus.clone(), operation).await;
        if outcomes.is_empty() {
            return Err(self.why_nobody());
        }
        Ok(outcomes.into_iter().map(|(outcome, ranks)| (outcome.map(text), ranks)).collect())
    }
}
