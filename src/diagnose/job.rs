//! The sightings of a whole job, to be looked up by rank.

use std::sync::{Arc, LazyLock};

use crate::model::{Conduct, Frame, Leeway, Members, MpiCall, Rank, RankSet, Sighting, Situation, State, Transfer};

static UNSEEN: LazyLock<Sighting> =
    LazyLock::new(|| Sighting::new(Arc::new(Situation::bare(State::Running)), Conduct::Unseen));

pub struct Job<'a> {
    pub sightings: &'a [(Sighting, RankSet)],
    pub all: RankSet,
    by_rank: Vec<&'a Sighting>,
}

impl<'a> Job<'a> {
    /// A rank without a sighting may do anything.
    pub fn new(sightings: &'a [(Sighting, RankSet)], size: u32) -> Self {
        let size = sightings.iter().filter_map(|(_, ranks)| Some(ranks.last()? + 1)).fold(size, u32::max);
        let mut by_rank = vec![&*UNSEEN; size as usize];
        for (sighting, ranks) in sightings {
            ranks.iter().for_each(|rank| by_rank[rank as usize] = sighting);
        }
        Self { sightings, all: RankSet::below(size), by_rank }
    }

    pub fn size(&self) -> u32 {
        self.by_rank.len() as u32
    }

    pub fn rank(&self, rank: Rank) -> &'a Sighting {
        self.by_rank.get(rank as usize).copied().unwrap_or(&UNSEEN)
    }

    pub fn each(&self) -> impl Iterator<Item = (Rank, &'a Sighting)> + '_ {
        (0..).zip(self.by_rank.iter().copied())
    }

    pub fn ranks_where(&self, wanted: impl Fn(&Sighting) -> bool) -> RankSet {
        self.each().filter(|(_, sighting)| wanted(sighting)).map(|(rank, _)| rank).collect()
    }

    /// Everybody, if it is not known who they are.
    pub fn members(&self, members: &Members) -> RankSet {
        match members {
            Members::These(ranks) => ranks & &self.all,
            Members::World | Members::Unknown => self.all.clone(),
        }
    }

    pub fn place_of(&self, rank: Rank) -> Option<&'a Frame> {
        let sighting = self.rank(rank);
        if let Some(Leeway::Thread(Some(place))) = &sighting.leeway {
            return Some(place);
        }
        sighting
            .calls
            .iter()
            .find_map(|call| call.place.as_ref())
            .or(sighting.situation.place().filter(|_| !sighting.situation.is_killed()))
    }
}

/// It will send and receive nothing more.
pub fn is_finished(sighting: &Sighting) -> bool {
    let finalizes = sighting.calls.iter().any(|call| call.name == MpiCall::FINALIZE);
    sighting.conduct == Conduct::Finished || (is_fast_stuck(sighting) && finalizes)
}

/// Only another rank can set it free.
pub fn is_fast_stuck(sighting: &Sighting) -> bool {
    sighting.conduct == Conduct::Stuck && sighting.leeway.is_none()
}

/// All that the rank is known to have under way.
pub fn transfers(sighting: &Sighting) -> impl Iterator<Item = &Transfer> {
    let recorded = sighting.ledger.iter().flat_map(|ledger| &ledger.pending);
    recorded.chain(sighting.calls.iter().filter(|_| sighting.ledger.is_err()).flat_map(|call| &call.transfers))
}
