//! A diagnosis and the queues as text.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Line, Role, values};
use crate::model::{
    ByRank, CallKind, Diagnosis, Frame, Given, Pending, Rank, RankSet, State, TransferKind, Variable, Verdict, WaitFor,
    through,
};

const VALUE_WIDTH: usize = 56;
const RANKS_WIDTH: usize = 24;

pub fn role(verdict: Verdict) -> Role {
    match verdict {
        Verdict::Lost | Verdict::Crash | Verdict::Deadlock => Role::Error,
        Verdict::Held | Verdict::Straggler | Verdict::Stalled => Role::Warning,
        Verdict::Progressing => Role::State(State::Stopped),
    }
}

pub fn explanation(diagnosis: &Diagnosis) -> Vec<Line> {
    let (verdict, rest) = diagnosis.explanation.split_once(' ').unwrap_or_default();
    let mut lines = Line::all(Role::Plain, rest);
    if let Some(first) = lines.first_mut() {
        *first = Line::of(role(diagnosis.verdict), format!("{verdict} ")).join(first.clone());
    }
    if !diagnosis.variables.is_empty() {
        lines.push(Line::of(Role::Faint, "Its variables:"));
        let line = |variable: &Variable| {
            let value = values::summary(&variable.values).to_string();
            let cut = if value.chars().count() > VALUE_WIDTH { "…" } else { "" };
            Line::of(Role::Function, format!("  {} = ", variable.name))
                .with(Role::Plain, format!("{value:.VALUE_WIDTH$}{cut}"))
        };
        lines.extend(diagnosis.variables.iter().map(line));
    }
    lines
}

fn location(frame: Option<&Frame>) -> String {
    frame.map(Frame::label).unwrap_or_default()
}

/// Who waits for whom, from the suspects on. A bracket closes a cycle.
pub fn diagram(diagnosis: &Diagnosis) -> Vec<Line> {
    let (mut left, mut chain): (Vec<&WaitFor>, Vec<&WaitFor>) = (diagnosis.waits.iter().collect(), Vec::new());
    while !left.is_empty() {
        let wanted = chain.last().map_or(&diagnosis.suspects, |last| &last.waits_for);
        chain.push(left.remove(left.iter().position(|row| row.ranks.overlaps(wanted)).unwrap_or(0)));
    }
    let linked = 1 + chain.windows(2).take_while(|pair| pair[0].waits_for.overlaps(&pair[1].ranks)).count();
    let closer = chain.iter().take(linked).rposition(|row| row.waits_for.overlaps(&chain[0].ranks));
    let closer = closer.filter(|_| diagnosis.verdict == Verdict::Deadlock);
    let named = |ranks: &RankSet| match ranks.overlaps(&diagnosis.suspects) {
        true => Line::of(Role::Diverged, format!("◆ {}", ranks.abridged(RANKS_WIDTH))),
        false => Line::of(Role::Ranks, format!("● {}", ranks.abridged(RANKS_WIDTH))),
    };
    let mut lines = Vec::new();
    for (index, row) in chain.into_iter().enumerate() {
        let (upper, lower) = match closer {
            Some(closer) if index <= closer => {
                (if index == 0 { "╭▶ " } else { "│  " }, if index == closer { "╰────┴" } else { "│    ╰" })
            }
            Some(_) => ("   ", "     ╰"),
            None => ("", "  ╰"),
        };
        let call = Line::of(Role::Function, format!("  {}  ", through(row.call.as_deref(), &row.name)))
            .with(Role::Location, location(row.place.as_ref()));
        lines.push(Line::of(Role::Error, upper).join(named(&row.ranks)).join(call));
        let need = match row.kind {
            _ if CallKind::of(&row.name) == Some(CallKind::Gpu) => "the GPU",
            _ if row.waits_for.is_empty() && row.kind == TransferKind::Collective => "nobody is known to be missing",
            _ if row.waits_for.is_empty() => "unknown",
            TransferKind::Send | TransferKind::SyncSend => "a receive by",
            TransferKind::Receive | TransferKind::Probe => "a message from",
            TransferKind::SharedLock | TransferKind::ExclusiveLock => "a lock held by",
            TransferKind::Collective | TransferKind::Unknown => "the arrival of",
        };
        let whom = match row.offset {
            Some(offset) => format!("rank{offset:+}"),
            None => format!("{}{}", if row.any { "any of " } else { "" }, row.waits_for.abridged(RANKS_WIDTH)),
        };
        let arrow = Line::of(
            if closer.is_some_and(|closer| index <= closer) { Role::Error } else { Role::Faint },
            format!("{lower}─▶ "),
        );
        let tag = row.tag.map(|tag| format!(", tag {tag}")).unwrap_or_default();
        lines.push(arrow.with(Role::Plain, format!("{need} ")).with(Role::Ranks, whom).with(Role::Faint, tag));
    }
    let end =
        |(doing, ranks): &(String, RankSet)| named(ranks).with(Role::Plain, format!("  {}", ranks.conjugate(doing)));
    lines.extend(diagnosis.ends.iter().map(end));
    lines
}

/// Equal operations of many ranks are one row, and the unmatched come first.
pub fn queues(operations: &[Pending]) -> Vec<Line> {
    if operations.is_empty() {
        return vec![Line::of(Role::Faint, "nothing is pending")];
    }
    let line = |operation: &Pending| {
        let peer = match (operation.peer, operation.kind) {
            (Given::Is(root), TransferKind::Collective) => format!("root {root}"),
            (_, TransferKind::Collective) => String::new(),
            (peer, kind) if kind.locks() => peer.value().map_or("on all".to_owned(), |target| format!("on {target}")),
            (peer, kind) => {
                let whom = peer
                    .value()
                    .map_or(if peer == Given::Any { "any" } else { "?" }.to_owned(), |peer| peer.to_string());
                let tag = operation.tag.map_or("any".to_owned(), |tag| tag.to_string());
                format!("{} {whom}, tag {tag}", if kind.sends() { "to" } else { "from" })
            }
        };
        let comm = operation.comm.as_deref().filter(|comm| *comm != crate::model::Communicator::WORLD);
        Line::of(
            Role::Function,
            format!("{:<15}", operation.mpi_call.clone().unwrap_or_else(|| format!("({})", operation.kind.name()))),
        )
        .with(Role::Plain, format!("{peer:<18} "))
        .with(Role::Warning, format!("{:<10}", if operation.matched == Some(false) { "unmatched" } else { "" }))
        .with(Role::Location, location(operation.site.as_ref()))
        .with(Role::Faint, comm.map(|comm| format!("  on {comm}")).unwrap_or_default())
    };
    let ordered = operations.iter().sorted_by_key(|operation| operation.matched != Some(false));
    // A rank may have the same operation several times, and each is a row.
    let mut seen: HashMap<(Line, Rank), usize> = HashMap::new();
    let rows = ByRank::of_each(ordered.map(|operation| {
        let earlier = seen.entry((line(operation), operation.rank)).and_modify(|count| *count += 1).or_default();
        ((line(operation), *earlier), operation.rank)
    }));
    super::columns::by_rank(&rows.into_iter().collect_vec(), |(line, _)| vec![line.clone()])
}
