//! Who is missing from a collective, and whether it can end without them.
//!
//! Ranks may leave `MPI_Bcast` or `MPI_Reduce` before others have come. So a rank that is elsewhere
//! may be ahead and not behind, and only the recorder's counts tell which.

use std::sync::Arc;

use super::graph::{Node, NodeId};
use super::job::{Job, needs_another_rank, transfers};
use crate::model::{
    CallKind, Communicator, Frame, Given, Members, Observation, PastCollective, Payload, Rank, RankSet, Transfer,
    TransferKind,
};

/// Whom a rank's part in a collective cannot do without.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reliance {
    /// And nobody leaves before everyone has come.
    Everyone,
    /// The root needs everyone, but the others may have left.
    Contributors,
    Root(Rank),
    /// Everyone, and then this one, which meets the leader of another group.
    Leader(Rank),
    /// That is up to the library's algorithm.
    Some,
}

impl Reliance {
    pub fn of(rank: Rank, transfer: &Transfer) -> Self {
        const SYNCHRONISING: &[&str] =
            &["barrier", "all", "reduce_scatter", "comm_", "cart_", "graph_", "dist_", "intercomm_"];
        let name = transfer.call.trim_start_matches("MPI_").to_lowercase();
        let name = name.strip_prefix('i').filter(|_| !name.starts_with("intercomm")).unwrap_or(&name);
        let spreads = name.starts_with("bcast") || name.starts_with("scatter");
        match transfer.peer {
            // Any call of torch.distributed may have been started earlier, without a wait. So whoever can move may end this one.
            _ if !CallKind::is_mpi(&transfer.call) => Self::Some,
            Given::Is(root) if name.starts_with("intercomm") && root != rank => Self::Leader(root),
            Given::Is(root) if spreads && root != rank => Self::Root(root),
            Given::Is(root) if !spreads && root == rank => Self::Contributors,
            // With MPI_Alltoallv, ranks that exchange nothing need not wait for each other.
            _ if name.starts_with("alltoallv") || name.starts_with("alltoallw") => Self::Some,
            _ if SYNCHRONISING.iter().any(|start| name.starts_with(start)) => Self::Everyone,
            _ => Self::Some,
        }
    }
}

pub enum Attendance<'a> {
    Present,
    Passed,
    Behind,
    /// It has made another call in this one's turn.
    Differs(&'a PastCollective),
    /// It has left this call with an error, and so perhaps before doing its part.
    Failed(&'a PastCollective),
    /// It has made this call with more or less data.
    OtherSize,
    /// Behind, or passed.
    Elsewhere,
}

/// A library may run a collective on parts of its communicator, and without the recorder those can be mistaken for it.
fn is_nested(one: &Communicator, other: &Communicator) -> bool {
    match (&one.members, &other.members) {
        (Members::These(one), Members::These(other)) => {
            one != other && ((one - other).is_empty() || (other - one).is_empty())
        }
        (one, other) => one != other,
    }
}

/// The member's own payload and line in the turn of `transfer`, if that is known.
pub fn same_turn<'a>(member: &'a Observation, transfer: &Transfer) -> Option<(&'a Payload, &'a Option<Arc<Frame>>)> {
    if transfer.number.is_some() {
        let past = turn_in_history(member, transfer)?.1.filter(|past| past.call == transfer.call)?;
        return Some((past.payload.as_deref()?, &past.site));
    }
    // Without numbers, only a call that nobody can leave early is surely the same one.
    let is_same =
        |other: &&Transfer| (&other.call, &other.comm) == (&transfer.call, &transfer.comm) && other.comm.id.is_some();
    let own = member.calls.iter().flat_map(|call| &call.transfers).find(is_same);
    let own = own.filter(|own| own.peer == Given::Any && Reliance::of(0, own) == Reliance::Everyone)?;
    Some((own.payload.as_deref()?, &own.site))
}

/// Whether the member has begun the turn of `transfer`, and with which call if that is still kept.
fn turn_in_history<'a>(member: &'a Observation, transfer: &Transfer) -> Option<(bool, Option<&'a PastCollective>)> {
    let history = member
        .ledger
        .iter()
        .flat_map(|ledger| &ledger.histories)
        .find(|history| history.comm.id == transfer.comm.id)?;
    let since = history.begun.checked_sub(transfer.number?);
    Some((since.is_some(), since.and_then(|since| history.recent.get(since as usize))))
}

pub fn attendance<'a>(member: &'a Observation, transfer: &Transfer) -> Attendance<'a> {
    let payloads = transfer.payload.as_ref().and_then(|ours| Some((ours, same_turn(member, transfer)?.0)));
    if transfer.number.is_some() && payloads.is_some_and(|(ours, theirs)| ours.differs_in_size(theirs)) {
        return Attendance::OtherSize;
    }
    let is_same = |other: &Transfer| {
        other.kind == TransferKind::Collective
            && other.call == transfer.call
            && (other.comm.may_equal(&transfer.comm) || (transfer.number.is_none() && is_nested(&other.comm, &transfer.comm)))
            && other.peer.may_equal(transfer.peer)
            // Blocking calls of one kind match in most libraries even if the counts have slipped.
            && (other.number == transfer.number || !transfer.call.starts_with("MPI_I"))
    };
    if transfers(member).any(is_same) {
        return Attendance::Present;
    }
    match turn_in_history(member, transfer) {
        None => Attendance::Elsewhere,
        Some((false, _)) => Attendance::Behind,
        Some((_, Some(past))) if past.call != transfer.call || !past.root.may_equal(transfer.peer) => {
            Attendance::Differs(past)
        }
        Some((_, Some(past))) if past.has_failed => Attendance::Failed(past),
        Some(_) => Attendance::Passed,
    }
}

pub struct Gathering {
    pub node: Node,
    pub missing: RankSet,
    /// It cannot have completed.
    pub is_sure: bool,
}

pub fn gathering(job: &Job<'_>, transfer: &Transfer, reliance: Reliance) -> Gathering {
    let (mut absent, mut elsewhere, mut passed, mut lively) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for member in job.members(&transfer.comm.members).iter() {
        let observation = job.rank(member);
        let is_called_back = observation.callback_of.as_deref() == Some(&transfer.call);
        match attendance(observation, transfer) {
            _ if is_called_back => lively.push(member as NodeId),
            Attendance::Present if needs_another_rank(observation) => {}
            Attendance::Present => lively.push(member as NodeId),
            Attendance::Passed => passed.push(member as NodeId),
            Attendance::Behind | Attendance::Differs(_) | Attendance::Failed(_) | Attendance::OtherSize => {
                absent.push(member as NodeId)
            }
            Attendance::Elsewhere => elsewhere.push(member as NodeId),
        }
    }
    let (node, is_sure) = match reliance {
        _ if transfer.comm.members == Members::Unknown => (Node::free([elsewhere, lively].concat()), false),
        Reliance::Everyone | Reliance::Contributors | Reliance::Leader(_) if !absent.is_empty() => {
            (Node::all_of(absent), true)
        }
        Reliance::Root(root) if absent.contains(&(root as NodeId)) => (Node::all_of(vec![root as NodeId]), true),
        _ if absent.is_empty() && !lively.is_empty() => (Node::free([lively, elsewhere].concat()), false),
        Reliance::Leader(leader) if passed.is_empty() && elsewhere.is_empty() => {
            (Node::all_of(vec![leader as NodeId]), false)
        }
        _ if absent.is_empty() && elsewhere.is_empty() => (Node::free(passed), false),
        Reliance::Everyone => (Node::all_of(elsewhere), false),
        _ => {
            let root = elsewhere.iter().copied().find(|&member| reliance == Reliance::Root(member as Rank));
            let blames = root.map_or_else(|| [&absent[..], &elsewhere].concat(), |root| vec![root]);
            (Node { blames, ..Node::one_of([absent, elsewhere, passed, lively].concat()) }, false)
        }
    };
    let is_shown = !node.needs.is_empty();
    Gathering { missing: node.blames.iter().filter(|_| is_shown).map(|&id| id as Rank).collect(), node, is_sure }
}
