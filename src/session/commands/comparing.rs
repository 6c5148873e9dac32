//! Gives the ranks the values that a trace has logged in an earlier run.

use crate::model::{BreakKind, BreakRequest, RankSet};
use crate::session::asking::ask_ranks;
use crate::session::state::Session;
use crate::wire::rank_requests::{Expect, StartGdb};

const MESSAGE_BYTES: usize = 4 << 20;

/// Comes before the trace is set, since a rank that runs may hit it at once. Does nothing for other breakpoints.
pub async fn prepare(
    session: &mut Session,
    number: u32,
    request: &BreakRequest,
    ranks: &RankSet,
) -> Result<(), String> {
    let BreakKind::Trace(expressions) = &request.kind else { return Ok(()) };
    let Some(hits) = session.traces.next_expected(expressions)?.map(|stored| stored.hits.clone()) else {
        return Ok(());
    };
    ask_ranks(session, ranks, StartGdb {}).await;
    let (tolerance, by_node) =
        (session.traces.tolerance, session.nodes.iter().map(|node| &node.ranks & ranks).collect::<Vec<_>>());
    for ranks in by_node.iter().filter(|ranks| !ranks.is_empty()) {
        let (mut part, mut bytes) = (Vec::new(), 0);
        for (values, theirs) in hits.iter().filter(|(_, theirs)| theirs.overlaps(ranks)) {
            part.push((values.clone(), theirs & ranks));
            bytes += values.iter().map(|value| value.len() + 16).sum::<usize>();
            if bytes > MESSAGE_BYTES {
                session.tell_ranks(ranks, Expect { number, tolerance, hits: std::mem::take(&mut part).into() });
                bytes = 0;
            }
        }
        session.tell_ranks(ranks, Expect { number, tolerance, hits: part.into() });
    }
    Ok(())
}
