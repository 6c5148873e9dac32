//! Who is missing from a collective, and whether it can end without them.
//!
//! Ranks may leave `MPI_Bcast` or `MPI_Reduce` before others have come. So a rank that is elsewhere
//! may be ahead and not behind, and only the recorder's counts tell which.

use super::graph::{Node, NodeId};
use super::job::{Job, needs_another_rank, transfers};
use crate::model::{Given, Members, Observation, PastCollective, Rank, RankSet, Transfer, TransferKind};

/// Whom a rank's part in a collective cannot do without.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reliance {
    /// And nobody leaves before everyone has come.
    Everyone,
    /// The root needs everyone, but the others may have left.
    Contributors,
    Root(Rank),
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
    /// Behind, or passed.
    Elsewhere,
}

pub fn attendance<'a>(member: &'a Observation, transfer: &Transfer) -> Attendance<'a> {
    let is_same = |other: &Transfer| {
        other.kind == TransferKind::Collective
            && other.call == transfer.call
            && other.comm.may_equal(&transfer.comm)
            && other.peer.may_equal(transfer.peer)
            // Blocking calls of one kind match in most libraries even if the counts have slipped.
            && (other.number == transfer.number || !transfer.call.starts_with("MPI_I"))
    };
    if transfers(member).any(is_same) {
        return Attendance::Present;
    }
    let history =
        member.ledger.iter().flat_map(|ledger| &ledger.histories).find(|history| history.comm.id == transfer.comm.id);
    let Some((history, number)) = history.zip(transfer.number) else { return Attendance::Elsewhere };
    match history.begun.checked_sub(number).map(|since| history.recent.get(since as usize)) {
        None => Attendance::Behind,
        Some(Some(past)) if past.call != transfer.call || !past.root.may_equal(transfer.peer) => {
            Attendance::Differs(past)
        }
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
            Attendance::Behind | Attendance::Differs(_) => absent.push(member as NodeId),
            Attendance::Elsewhere => elsewhere.push(member as NodeId),
        }
    }
    let (node, is_sure) = match reliance {
        _ if transfer.comm.members == Members::Unknown => (Node::free([elsewhere, lively].concat()), false),
        Reliance::Everyone | Reliance::Contributors if !absent.is_empty() => (Node::all_of(absent), true),
        Reliance::Root(root) if absent.contains(&(root as NodeId)) => (Node::all_of(vec![root as NodeId]), true),
        _ if absent.is_empty() && !lively.is_empty() => (Node::free([lively, elsewhere].concat()), false),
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
