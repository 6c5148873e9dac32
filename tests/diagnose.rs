//! `diagnose` against a brute-force simulation of small random MPI programs, with file locks and threads among their steps.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use pdbg::diagnose::{Job, analyse};
use pdbg::model::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Message {
    sends: bool,
    /// `None` is a receive's wildcard.
    peer: Option<u32>,
    tag: i32,
    /// The send does not complete before it is received.
    is_large: bool,
}

#[derive(Clone, Debug)]
enum Step {
    /// One message is a blocking call; more are started, and waited for with `MPI_Waitall`.
    Exchange(Vec<Message>),
    Barrier,
    /// From rank 0, which does not wait for the others.
    Bcast,
    /// To rank 0, for which the others do not wait.
    Reduce,
    /// Takes as long as the test likes.
    Compute,
    /// Of a file.
    Lock(u64),
    Unlock(u64),
    /// The main thread joins another, which takes the lock on this file for a moment.
    Delegate(u64),
    /// The main thread waits for a mutex of a thread that waits for one of its own.
    CrossMutexes,
}

impl Step {
    fn call(&self) -> &'static str {
        match self {
            Step::Exchange(messages) if messages.len() > 1 => "MPI_Waitall",
            Step::Exchange(messages) if messages[0].sends => "MPI_Send",
            Step::Exchange(_) => "MPI_Recv",
            Step::Barrier => "MPI_Barrier",
            Step::Bcast => "MPI_Bcast",
            Step::Reduce => "MPI_Reduce",
            Step::Compute => "",
            Step::Lock(_) | Step::Unlock(_) | Step::Delegate(_) | Step::CrossMutexes => "lock",
        }
    }

    fn is_collective(&self) -> bool {
        matches!(self, Step::Barrier | Step::Bcast | Step::Reduce)
    }
}

type Programs = Vec<Vec<Step>>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct World {
    steps: Vec<usize>,
    /// Each rank's messages so far, and whether they are matched.
    posted: Vec<Vec<(Message, bool)>>,
}

impl World {
    fn start(programs: &Programs) -> Self {
        let mut world = World { steps: vec![0; programs.len()], posted: vec![Vec::new(); programs.len()] };
        (0..programs.len()).for_each(|rank| world.post(programs, rank));
        world
    }

    fn post(&mut self, programs: &Programs, rank: usize) {
        if let Some(Step::Exchange(messages)) = programs[rank].get(self.steps[rank]) {
            self.posted[rank].extend(messages.iter().map(|&message| (message, false)));
        }
    }

    fn collectives<'a>(&self, programs: &'a Programs, rank: usize) -> Vec<&'a Step> {
        programs[rank].iter().take(self.steps[rank] + 1).filter(|step| step.is_collective()).collect()
    }

    fn holds(&self, programs: &Programs, rank: usize, file: u64) -> bool {
        let mut done = programs[rank].iter().take(self.steps[rank]);
        matches!(
            done.rfind(|step| matches!(step, Step::Lock(its) | Step::Unlock(its) if *its == file)),
            Some(Step::Lock(_))
        )
    }

    fn can_return(&self, programs: &Programs, rank: usize, computes: bool) -> bool {
        let Some(step) = programs[rank].get(self.steps[rank]) else { return false };
        let number = self.collectives(programs, rank).len();
        let has_come = |other: usize| {
            self.collectives(programs, other).get(number - 1).is_some_and(|its| its.call() == step.call())
        };
        match step {
            Step::Exchange(messages) => self.posted[rank]
                .iter()
                .rev()
                .take(messages.len())
                .all(|(message, matched)| *matched || (message.sends && !message.is_large)),
            Step::Bcast => has_come(0),
            Step::Reduce if rank != 0 => true,
            Step::Barrier | Step::Reduce => (0..programs.len()).all(has_come),
            Step::Compute => computes,
            Step::Lock(file) | Step::Delegate(file) => {
                !(0..programs.len()).any(|other| self.holds(programs, other, *file))
            }
            Step::Unlock(_) => true,
            Step::CrossMutexes => false,
        }
    }

    fn successors(&self, programs: &Programs, computes: bool) -> Vec<World> {
        let mut next = Vec::new();
        for rank in 0..programs.len() {
            if self.can_return(programs, rank, computes) {
                let mut world = self.clone();
                world.steps[rank] += 1;
                world.post(programs, rank);
                next.push(world);
            }
            // Messages do not overtake: the oldest of a tag goes to the oldest receive that fits it.
            for (to, tag) in (0..programs.len()).flat_map(|to| [(to, 0), (to, 1)]) {
                let oldest = |owner: usize, sends: bool, peer: usize| {
                    self.posted[owner].iter().position(|(message, matched)| {
                        !matched
                            && message.sends == sends
                            && message.tag == tag
                            && message.peer.is_none_or(|its| its == peer as u32)
                    })
                };
                if let (Some(send), Some(receive)) = (oldest(rank, true, to), oldest(to, false, rank)) {
                    let mut world = self.clone();
                    (world.posted[rank][send].1, world.posted[to][receive].1) = (true, true);
                    next.push(world);
                }
            }
        }
        next
    }

    /// The ranks that are inside a call, and leave it in no future at all.
    fn doomed(&self, programs: &Programs) -> RankSet {
        let (mut seen, mut fresh) = (HashSet::from([self.clone()]), vec![self.clone()]);
        while let Some(world) = fresh.pop() {
            fresh.extend(world.successors(programs, true).into_iter().filter(|next| seen.insert(next.clone())));
        }
        let stays = |&rank: &usize| {
            self.steps[rank] < programs[rank].len() && seen.iter().all(|world| world.steps[rank] == self.steps[rank])
        };
        (0..programs.len()).filter(stays).map(|rank| rank as u32).collect()
    }

    /// What an agent would see of a rank.
    fn observation(&self, programs: &Programs, rank: usize, is_recorded: bool) -> Observation {
        let mut observation = Observation::new(Arc::new(RankPlace::bare(State::Waiting)), Progress::Stuck);
        let step = programs[rank].get(self.steps[rank]);
        let name = step.map_or("MPI_Finalize", Step::call);
        let comm = Arc::new(Communicator::world());
        let root = |step: &Step| if let Step::Barrier = step { Given::Any } else { Given::Is(0) };
        let transfer = |kind, peer, tag, number| Transfer {
            kind,
            comm: comm.clone(),
            peer,
            tag,
            number: Some(number).filter(|_| is_recorded),
            ..Transfer::unknown(name)
        };

        let mut channels = BTreeMap::new();
        let mut numbered = Vec::new();
        for (Message { sends, peer, tag, .. }, _) in self.posted[rank].iter().copied() {
            let tag_class = if peer.is_some() { tag } else { 0 };
            let fresh = Channel { comm: 0, peer, tag_class, sent: 0, posted: 0, last_tag: tag, last_site: None };
            let channel = channels.entry((peer, tag_class)).or_insert(fresh);
            let count = if sends { &mut channel.sent } else { &mut channel.posted };
            *count += 1;
            let kind = if sends { TransferKind::Send } else { TransferKind::Receive };
            numbered.push(transfer(kind, peer.map_or(Given::Any, Given::Is), Given::Is(tag), *count));
        }
        let collectives = self.collectives(programs, rank);
        let transfers = match step {
            Some(Step::Exchange(messages)) if messages.len() > 1 && !is_recorded => vec![Transfer::unknown(name)],
            Some(Step::Exchange(messages)) => numbered.split_off(numbered.len() - messages.len()),
            Some(step) if step.is_collective() => {
                vec![transfer(TransferKind::Collective, root(step), Given::Unknown, collectives.len() as u64)]
            }
            _ => Vec::new(),
        };
        if is_recorded {
            let recent = collectives.iter().rev().map(|step| PastCollective {
                call: step.call().into(),
                root: root(step),
                site: None,
                payload: None,
                has_failed: false,
            });
            let histories = vec![CollectiveHistory { comm, begun: collectives.len() as u64, recent: recent.collect() }];
            observation.ledger = Ok(Ledger {
                evidence: Evidence::Recorded,
                arrived: Vec::new(),
                pending: transfers.clone(),
                channels: channels.into_values().collect(),
                is_miscounted: false,
                histories,
            });
        }
        let lock = |id| FileLock { file: LockedFile { path: "file".into(), id }, bytes: None, is_exclusive: true };
        let task = |number, wait, needs| Task {
            name: TaskName::Thread(number),
            place: None,
            call: None,
            wait: Some(wait),
            needs,
            is_sure: true,
        };
        let on_file =
            |number, file| task(number, Wait::FileLock { lock: lock(file), other_holder: None }, Needs::FileHolder);
        let on_thread = |number, kind, other| task(number, Wait::Lock(kind), Needs::OneOf(vec![other]));
        observation.held_locks = (0..2).filter(|&file| self.holds(programs, rank, file)).map(lock).collect();
        observation.tasks = match step {
            Some(Step::Lock(file)) => vec![on_file(1, *file)],
            Some(Step::Delegate(file)) => vec![on_thread(1, Lock::Join, 1), on_file(2, *file)],
            Some(Step::CrossMutexes) => vec![on_thread(1, Lock::Mutex, 1), on_thread(2, Lock::Mutex, 0)],
            _ => Vec::new(),
        };
        match step {
            Some(step) if matches!(step.call(), "" | "lock") => observation.progress = Progress::Outside,
            _ => {
                observation.calls = vec![BlockingCall {
                    name: name.into(),
                    place: None,
                    transfers,
                    awaited: Awaited::All,
                    evidence: Evidence::Source,
                    unknown: None,
                }]
            }
        }
        observation
    }
}

/// Correct programs, made of matching calls, with some of their steps then dropped or swapped.
fn programs() -> impl Strategy<Value = Programs> {
    let event = (0..12_usize, any::<[u8; 2]>(), 0..2, any::<bool>(), prop::bool::weighted(0.2), any::<bool>());
    (2..=4_usize, prop::collection::vec(event, 1..9), prop::collection::vec(any::<[u8; 3]>(), 0..3)).prop_map(
        |(size, events, faults)| {
            let mut programs: Programs = vec![Vec::new(); size];
            for (kind, [from, hop], tag, is_large, is_wild, joins) in events {
                let from = from as usize % size;
                let to = (from + 1 + hop as usize % (size - 1)) % size;
                match kind {
                    0..3 => programs
                        .iter_mut()
                        .for_each(|steps| steps.push([Step::Barrier, Step::Bcast, Step::Reduce][kind].clone())),
                    3 => programs[from].push(Step::Compute),
                    9 => {
                        // The lock is kept across the rank's last step.
                        let last = programs[from].pop();
                        programs[from].extend(
                            [Some(Step::Lock(tag as u64)), last, Some(Step::Unlock(tag as u64))].into_iter().flatten(),
                        );
                    }
                    10 => programs[from].push(if is_wild && joins {
                        Step::CrossMutexes
                    } else {
                        Step::Delegate(tag as u64)
                    }),
                    11 => programs[from].extend([Step::Lock(tag as u64), Step::Compute, Step::Unlock(tag as u64)]),
                    _ => {
                        for (owner, sends, peer) in
                            [(from, true, Some(to as u32)), (to, false, Some(from as u32).filter(|_| !is_wild))]
                        {
                            let message = Message { sends, peer, tag, is_large };
                            match programs[owner].last_mut() {
                                Some(Step::Exchange(messages)) if joins => messages.push(message),
                                _ => programs[owner].push(Step::Exchange(vec![message])),
                            }
                        }
                    }
                }
            }
            for [rank, first, second] in faults {
                let steps = &mut programs[rank as usize % size];
                match (steps.len(), second % 2) {
                    (0, _) => {}
                    (length, 0) => drop(steps.remove(first as usize % length)),
                    (length, _) => steps.swap(first as usize % length, second as usize % length),
                }
            }
            programs
        },
    )
}

fn verdict(observations: impl Iterator<Item = Observation>) -> Diagnosis {
    let observations: Vec<_> = observations.zip((0..).map(RankSet::one)).collect();
    pdbg::report::explain(analyse(&Job::new(&observations, observations.len() as u32), &RankSet::default()))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: ProptestConfig::default().cases.max(3000), rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_deadlock_is_never_false_and_with_the_recorder_never_missed(programs in programs(), mut seed: u64, computes: bool) {
        let mut world = World::start(&programs);
        while let Some(mut next) = Some(world.successors(&programs, computes)).filter(|next| !next.is_empty()) {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
            world = next.swap_remove((seed >> 33) as usize % next.len());
        }
        let doomed = world.doomed(&programs);
        let calls: Vec<_> = (0..programs.len()).map(|rank| programs[rank].get(world.steps[rank]).map(Step::call)).collect();
        let turns: HashSet<_> = (0..programs.len()).map(|rank| (calls[rank], world.collectives(&programs, rank).len())).collect();
        // Real libraries match blocking collectives of one kind even when their turns differ. The simulation does not.
        let has_slipped = turns.iter().any(|a| turns.iter().any(|b| a != b && a.0 == b.0 && matches!(a.0, Some("MPI_Barrier" | "MPI_Bcast" | "MPI_Reduce"))));
        // Beside an MPI_Waitall, counts cannot always tell which messages wildcards have taken.
        let has_open_wildcard = calls.contains(&Some("MPI_Waitall")) && world.posted.iter().flatten().any(|(message, _)| message.peer.is_none());
        for is_recorded in [false, true] {
            let diagnosis = verdict((0..programs.len()).map(|rank| world.observation(&programs, rank, is_recorded)));
            let is_deadlock = diagnosis.verdict == Verdict::Deadlock;
            prop_assert!(!is_deadlock || (!doomed.is_empty() && !diagnosis.suspects.is_empty()), "false: {}", diagnosis.explanation);
            // While a rank computes, what it will do is unknown.
            if is_recorded && !calls.contains(&Some("")) && !has_slipped && !doomed.is_empty() {
                let names_wildcard = has_open_wildcard && diagnosis.explanation.contains("A wildcard");
                prop_assert!(is_deadlock || names_wildcard, "missed: {}", diagnosis.explanation);
            }
        }
    }
}

#[test]
fn a_ring_of_4096_reads_as_one_sentence() {
    let receive =
        |peer| vec![Step::Exchange(vec![Message { sends: false, peer: Some(peer), tag: 1, is_large: false }])];
    let programs: Programs = (0..4096).map(|rank| receive((rank + 1) % 4096)).collect();
    let world = World::start(&programs);
    let diagnosis = verdict((0..4096).map(|rank| world.observation(&programs, rank, true)));
    assert_eq!(
        diagnosis.explanation,
        "Deadlock. Ranks 0-4095 wait in MPI_Recv, each for a message from the next rank with tag 1.\nLook first at ranks 0-4095."
    );
    assert_eq!(diagnosis.waits.len(), 1);
}

#[test]
fn a_message_that_was_received_by_name_is_not_on_offer_to_a_wildcard() {
    let message = |sends, peer, tag| Message { sends, peer, tag, is_large: true };
    let programs = vec![
        vec![Step::Exchange(vec![message(false, Some(1), 0)]), Step::Exchange(vec![message(false, None, 0)])],
        vec![Step::Exchange(vec![message(true, Some(0), 0), message(true, Some(0), 1)])],
    ];
    let mut world = World::start(&programs);
    while let Some(next) = world.successors(&programs, false).pop() {
        world = next;
    }
    assert_eq!(verdict((0..2).map(|rank| world.observation(&programs, rank, true))).verdict, Verdict::Deadlock);
}
