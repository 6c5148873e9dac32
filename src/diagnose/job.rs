//! The observations of a whole job, to be looked up by rank.

use std::sync::{Arc, LazyLock};

use crate::model::{
    BlockingCall, Evidence, Frame, MayProceed, Members, Observation, Progress, Rank, RankPlace, RankSet, State,
    TaskName, Transfer,
};

static UNSEEN: LazyLock<Observation> =
    LazyLock::new(|| Observation::new(Arc::new(RankPlace::bare(State::Running)), Progress::Unseen));

pub struct Job<'a> {
    pub observations: &'a [(Observation, RankSet)],
    pub all: RankSet,
    by_rank: Vec<&'a Observation>,
}

impl<'a> Job<'a> {
    /// A rank without a observation may do anything.
    pub fn new(observations: &'a [(Observation, RankSet)], size: u32) -> Self {
        let size = observations.iter().filter_map(|(_, ranks)| Some(ranks.last()? + 1)).fold(size, u32::max);
        let mut by_rank = vec![&*UNSEEN; size as usize];
        for (observation, ranks) in observations {
            ranks.iter().for_each(|rank| by_rank[rank as usize] = observation);
        }
        Self { observations, all: RankSet::below(size), by_rank }
    }

    pub fn size(&self) -> u32 {
        self.by_rank.len() as u32
    }

    pub fn rank(&self, rank: Rank) -> &'a Observation {
        self.by_rank.get(rank as usize).copied().unwrap_or(&UNSEEN)
    }

    pub fn each(&self) -> impl Iterator<Item = (Rank, &'a Observation)> + '_ {
        (0..).zip(self.by_rank.iter().copied())
    }

    pub fn ranks_where(&self, wanted: impl Fn(&Observation) -> bool) -> RankSet {
        self.each().filter(|(_, observation)| wanted(observation)).map(|(rank, _)| rank).collect()
    }

    /// Each observation with those of `ranks` that it is of.
    pub fn among(&self, ranks: &RankSet) -> Vec<(&'a Observation, RankSet)> {
        let seen = self.observations.iter().map(|(observation, its)| (observation, its & ranks));
        let unseen = ranks - &self.observations.iter().map(|(_, its)| its).sum();
        seen.chain([(&*UNSEEN, unseen)]).filter(|(_, ranks)| !ranks.is_empty()).collect()
    }

    /// Everybody, if it is not known who they are.
    pub fn members(&self, members: &Members) -> RankSet {
        match members {
            Members::These(ranks) => ranks & &self.all,
            Members::World | Members::Unknown => self.all.clone(),
        }
    }

    pub fn place_of(&self, rank: Rank) -> Option<&'a Frame> {
        let observation = self.rank(rank);
        if let Some(MayProceed::Thread(Some(place))) = &observation.may_proceed {
            return Some(place);
        }
        let tasks =
            observation.tasks.iter().filter(|_| observation.outside_task().is_some() && observation.crash.is_none());
        let outside = tasks
            .clone()
            .rfind(|task| !task.is_sure && matches!(task.name, TaskName::Thread(_)))
            .into_iter()
            .chain(tasks);
        observation
            .calls
            .iter()
            .map(|call| &call.place)
            .chain(outside.map(|task| &task.place))
            .find_map(Option::as_ref)
            .or(observation.place.frame().filter(|_| !observation.place.is_killed()))
    }
}

/// It will send and receive nothing more.
pub fn is_finished(observation: &Observation) -> bool {
    let finalizes = observation.calls.iter().any(|call| call.name == BlockingCall::FINALIZE);
    observation.progress == Progress::Finished || (needs_another_rank(observation) && finalizes)
}

/// Only another rank can set it free.
pub fn needs_another_rank(observation: &Observation) -> bool {
    observation.progress == Progress::Stuck && observation.may_proceed.is_none()
}

/// All that the rank is known to have under way.
pub fn transfers(observation: &Observation) -> impl Iterator<Item = &Transfer> {
    let recorded = observation.ledger.iter().flat_map(|ledger| &ledger.pending);
    recorded.chain(
        observation
            .calls
            .iter()
            .filter(|call| !observation.is_recorded() || call.evidence != Evidence::Recorded)
            .flat_map(|call| &call.transfers),
    )
}
