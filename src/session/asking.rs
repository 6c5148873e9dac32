//! Puts a request to nodes or to ranks, and merges their answers.

use std::time::Duration;

use tokio::time::Instant;

use super::nodes::{Asked, Node, Replies, WRONG_ANSWER};
use super::saved;
use super::selection::by_position;
use super::state::Session;
use crate::job::slurm;
use crate::model::{ByRank, Position, RankSet, State};
use crate::transport::Contact;
use crate::wire::node_requests::StartGdbs;
use crate::wire::rank_requests::{NeedsGdb, StartGdb};
use crate::wire::{NodeRequest, RankAnswers, RankQuery, RankRequest, ToAgent};

/// For a node that shows no sign of work. Agents notice a hung gdb themselves.
const ANSWER_PATIENCE: Duration = Duration::from_secs(300);

/// As far as they come before the deadline or Ctrl-C. Only `--timeout` limits nodes that are working.
async fn gather<R: NodeRequest>(session: &mut Session, asked: Asked<R>) -> Replies<R::Answer> {
    let (timeout, hang_after) = (session.options.timeout, session.options.hang_after);
    let patience = timeout.map_or(ANSWER_PATIENCE, |timeout| timeout.max(Duration::from_secs(30)))
        + hang_after.max(Duration::from_secs(5));
    let mut since = Some(Instant::now());
    while let Some(start) = since.filter(|_| !session.nodes.is_answered(&asked) && !session.is_cancelled()) {
        session.pump_while(start + patience, |session| !session.nodes.is_answered(&asked)).await;
        since = session.nodes.last_work().filter(|&work| work > start && timeout.is_none());
    }
    session.nodes.close(asked)
}

/// Asks each linked node that is `wanted`.
pub async fn ask_nodes<R: NodeRequest>(
    session: &mut Session,
    request: R,
    wanted: impl FnMut(&Node) -> bool,
) -> Replies<R::Answer> {
    let asked = session.nodes.send(request, wanted);
    gather(session, asked).await
}

/// For what every node with ranks knows.
pub async fn ask_one_node<R: NodeRequest>(session: &mut Session, request: R) -> Option<R::Answer> {
    let mut is_open = true;
    Some(
        ask_nodes(session, request, |node| !node.ranks.is_empty() && std::mem::take(&mut is_open))
            .await
            .answers
            .pop()?
            .1,
    )
}

/// Every rank that was asked has either succeeded or failed.
pub struct Answers<A> {
    /// By lowest rank.
    pub answers: Vec<(A, RankSet)>,
    pub succeeded: RankSet,
    pub failures: ByRank<String>,
}

/// At the threads and frames that the user has chosen.
pub async fn ask_ranks<R: RankRequest>(session: &mut Session, ranks: &RankSet, request: R) -> Answers<R::Answer> {
    let positions = session.selection.positions().to_vec();
    ask_ranks_at(session, ranks, &positions, request).await
}

/// Ranks without a position have the default one.
pub async fn ask_ranks_at<R: RankRequest>(
    session: &mut Session,
    ranks: &RankSet,
    positions: &[(Position, RankSet)],
    request: R,
) -> Answers<R::Answer> {
    let query = request.into();
    let RankAnswers { answers, mut failures } = match session.source.snapshot() {
        Some(snapshot) => saved::answer(snapshot, ranks, positions, &query),
        None => ask_agents(session, ranks, positions, &query).await,
    };
    let mut typed = Vec::new();
    for (answer, its) in answers.by_lowest_rank() {
        match R::unpack(answer) {
            Some(answer) => typed.push((answer, its)),
            None => failures.add(WRONG_ANSWER.to_owned(), &its),
        }
    }
    Answers { answers: typed, succeeded: ranks - &failures.ranks(), failures }
}

async fn ask_agents(
    session: &mut Session,
    ranks: &RankSet,
    positions: &[(Position, RankSet)],
    query: &RankQuery,
) -> RankAnswers {
    let mut merged = RankAnswers::default();
    if query.stops_in_python() {
        merged
            .failures
            .add("pdbg cannot stop at a Python line; it stops in compiled extensions, and at Ctrl-C".to_owned(), ranks);
        return merged;
    }
    if query.may_do_without_gdb() {
        merged = ask_once(session, ranks, positions, query).await;
        let marker = StartGdb {}.pack(NeedsGdb);
        let lacking = merged.answers.ranks_where(|answer| *answer == marker);
        merged.answers.remove(&marker, &lacking);
        if !lacking.is_empty() {
            let RankAnswers { answers, failures } =
                ask_with_gdbs(session, (&lacking, &lacking), positions, query).await;
            // The order of a frame's variables is that of the lowest rank.
            let earlier = std::mem::take(&mut merged.answers);
            let (first, second) =
                if lacking.first() == ranks.first() { (answers, earlier) } else { (earlier, answers) };
            merged.answers.extend(first.into_iter().chain(second));
            merged.failures.extend(failures);
        }
        return merged;
    }
    let needing = match query {
        _ if !query.needs_gdb() => RankSet::default(),
        RankQuery::Move(_) if session.options.defers_gdb => RankSet::default(),
        query if query.is_about_frame() => ranks - &in_python_frames(session, ranks, positions),
        _ => ranks.clone(),
    };
    ask_with_gdbs(session, (ranks, &needing), positions, query).await
}

async fn ask_with_gdbs(
    session: &mut Session,
    (ranks, needing): (&RankSet, &RankSet),
    positions: &[(Position, RankSet)],
    query: &RankQuery,
) -> RankAnswers {
    match start_gdbs(session, needing).await {
        Ok(()) => ask_once(session, ranks, positions, query).await,
        Err(why) => RankAnswers { failures: [(why, ranks.clone())].into_iter().collect(), ..RankAnswers::default() },
    }
}

async fn ask_once(
    session: &mut Session,
    ranks: &RankSet,
    positions: &[(Position, RankSet)],
    query: &RankQuery,
) -> RankAnswers {
    let (mut merged, asked) = (RankAnswers::default(), session.send_to_ranks(ranks, positions, query));
    let Replies { mut answers, refusals } = gather(session, asked).await;
    // The order of a frame's variables must not depend on which node is quickest.
    answers.sort_by_key(|&(node, _)| session.nodes[node].ranks.first());
    let mut has_spoken = vec![false; session.nodes.ids().len()];
    for (node, RankAnswers { answers, failures }) in answers {
        has_spoken[node] = true;
        merged.answers.extend(answers);
        merged.failures.extend(failures);
    }
    for (node, why) in refusals {
        has_spoken[node] = true;
        merged.failures.add(why, &(ranks & &session.nodes[node].ranks));
    }
    let why = if session.is_cancelled() { "interrupted" } else { "its node gave no answer" };
    for node in session.nodes.ids().filter(|&node| !has_spoken[node]) {
        merged.failures.add(why.to_owned(), &(ranks & &session.nodes[node].ranks));
    }
    merged
}

fn in_python_frames(session: &Session, ranks: &RankSet, positions: &[(Position, RankSet)]) -> RankSet {
    let in_python = |(position, ranks): (Position, RankSet)| {
        &ranks
            & &session
                .ranks
                .matching(|status| status.place.stack.frames.get(position.frame).is_some_and(|frame| frame.is_python))
    };
    by_position(positions, ranks).into_iter().map(in_python).collect::<Vec<_>>().iter().sum()
}

/// Tells the agents the job's memory limit, which their gdbs must not pass.
pub async fn announce_memory_limit(session: &mut Session) {
    let Some(id) = session.job.slurm_id().filter(|_| session.options.checks_memory) else { return };
    if let Ok(Some(grant)) = session.pump_during(slurm::memory_grant(&id)).await {
        session.nodes.broadcast(&ToAgent::Limit(grant));
    }
}

/// Returns when all of `ranks` have one: a rank that moved sooner would busy-wait, and starve the
/// gdbs that are still starting.
async fn start_gdbs(session: &mut Session, ranks: &RankSet) -> Result<(), String> {
    let lacking = |session: &Session| {
        ranks
            & &session.ranks.matching(|status| {
                matches!(status.state(), State::Stopped | State::Running | State::Waiting) && !status.has_gdb
            })
    };
    let wanted = lacking(session);
    // A core gets its gdb when it needs one.
    if wanted.is_empty() || session.source.remains().is_some() {
        return Ok(());
    }
    announce_memory_limit(session).await;
    let asked = session.nodes.send(StartGdbs { ranks: wanted.clone() }, |node| node.ranks.overlaps(&wanted));
    let (mut left, mut progress) = (u64::MAX, Instant::now());
    while !session.nodes.is_answered(&asked) && !session.is_cancelled() {
        if std::mem::replace(&mut left, lacking(session).len()) != left {
            session.notices.progress(format!("starting gdb: {} of {}", wanted.len() - left, wanted.len()));
            progress = Instant::now();
        }
        if !session.pump(Some(session.nodes.last_sign_since(progress) + ANSWER_PATIENCE)).await {
            break;
        }
    }
    session.notices.progress(String::new());
    let replies = session.nodes.close(asked);
    match session.nodes.refusal(&replies) {
        Some(why) => Err(format!(
            "{why}. Choose a smaller focus first, such as `focus {}`, or start pdbg with --no-memory-check",
            wanted.first().unwrap_or(0)
        )),
        None if session.is_cancelled() => Err("interrupted".to_owned()),
        None => Ok(()),
    }
}
