//! What the ranks' checkers have found, with alike faults folded by rank set.

use std::time::Duration;

use tokio::time::Instant;

use crate::model::{Fault, Finding, RankSet};

#[derive(Default)]
pub struct Faults {
    all: Vec<Folded>,
    untold: Vec<Folded>,
    /// When the untold ones have waited long enough for their like in other ranks.
    due: Option<Instant>,
}

#[derive(Clone)]
struct Folded {
    /// Of the lowest rank.
    fault: Fault,
    ranks: RankSet,
    /// Those for which its text holds word for word.
    equal: RankSet,
}

impl Folded {
    fn finding(self) -> Finding {
        Finding::Checked { fault: self.fault, ranks: self.ranks, equal: self.equal }
    }
}

fn fold(list: &mut Vec<Folded>, fault: &Fault, ranks: &RankSet) {
    let Some(known) = list.iter_mut().find(|known| known.fault.is_like(fault)) else {
        return list.push(Folded { fault: fault.clone(), ranks: ranks.clone(), equal: ranks.clone() });
    };
    if known.fault == *fault {
        known.equal |= ranks;
    } else if ranks.first() < known.ranks.first() {
        (known.fault, known.equal) = (fault.clone(), ranks.clone());
    }
    known.ranks |= ranks;
}

impl Faults {
    /// It is told at the latest after `patience`.
    pub fn note(&mut self, fault: &Fault, ranks: &RankSet, patience: Duration) {
        fold(&mut self.all, fault, ranks);
        fold(&mut self.untold, fault, ranks);
        self.due.get_or_insert(Instant::now() + patience);
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    pub fn take_untold(&mut self) -> Vec<Finding> {
        self.due = None;
        self.untold.drain(..).map(Folded::finding).collect()
    }

    /// In the order in which they came, but those of `suspects` first: the others may only follow from them.
    pub fn all(&self, suspects: &RankSet) -> impl Iterator<Item = Finding> + use<> {
        let mut all = self.all.clone();
        all.sort_by_key(|folded| !folded.ranks.overlaps(suspects));
        all.into_iter().map(Folded::finding)
    }
}
