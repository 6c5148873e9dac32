//! Puts a verdict into words.

use itertools::Itertools;

use super::doing::{at, doing};
use super::findings::finding;
use super::tasks;
use super::unknowns::{RECORD, next_step, unknown_of_call};
use crate::model::{
    Analysis, Behind, ByRank, CallKind, Communicator, Diagnosis, End, Finding, Frame, OutsideWait, RankSet, State,
    ToldFinding, TransferKind, Verdict, WaitFor, duration, through,
};

/// How many sentences of one kind are told. The reply's `waits` have them all.
const TOLD: usize = 6;

/// A shorter one has begun about when pdbg was asked.
const LONG_WAIT: u32 = 10;

pub fn explain(analysis: Analysis<'_>) -> Diagnosis {
    let Analysis { verdict, suspects, .. } = &analysis;
    let doings = |ends: &[End<'_>]| {
        ends.iter().map(|end| (doing(end), end.ranks.clone())).collect::<ByRank<_>>().by_lowest_rank()
    };
    let told =
        |doings: &[(String, RankSet)]| capped(doings.iter().map(|(doing, ranks)| sentence(ranks, doing)).collect());
    let is_deadlock = *verdict == Verdict::Deadlock;
    let rows = analysis.waits.iter().filter(|row| !is_deadlock || row.ranks.overlaps(&analysis.deadlocked));
    let is_an_end = |row: &WaitFor| {
        *verdict == Verdict::Straggler && CallKind::of(&row.name) == Some(CallKind::Gpu) && row.ranks.overlaps(suspects)
    };
    let rows = rows.filter(|row| !is_an_end(row));
    let rows = told_waits(&rows.sorted_by_key(|row| !row.ranks.overlaps(suspects)).collect_vec(), is_deadlock);
    let ends = doings(&analysis.ends);
    let mut lines = match verdict {
        Verdict::Lost | Verdict::Crash => {
            let is_first = analysis.bystanders.iter().any(|end| end.observation.place.state == State::Crashed);
            let order = is_first.then(|| "That came before the rest.".to_owned());
            [told(&ends), order.into_iter().collect(), told(&doings(&analysis.bystanders))].concat()
        }
        Verdict::Deadlock | Verdict::Stalled => [rows, told(&ends)].concat(),
        Verdict::Held | Verdict::Straggler | Verdict::Progressing => [told(&ends), rows].concat(),
    };
    lines.extend(tasks::children_stacks(analysis.ends.iter().flat_map(|end| &end.observation.tasks)).take(TOLD));
    let findings = analysis.findings.iter().map(finding).unique();
    // The checks may have found what the recorder shows too.
    let is_checked = |(_, finding): &(usize, ToldFinding), earlier: &[Finding]| {
        earlier.iter().any(|one| matches!(one, Finding::Checked { fault, .. } if fault.kind == finding.kind && fault.place == finding.place))
    };
    let findings = findings
        .enumerate()
        .filter(|one| !is_checked(one, &analysis.findings[..one.0]))
        .map(|(_, one)| one)
        .collect_vec();
    lines.extend(findings.iter().map(|finding| finding.text.clone()));
    lines.extend(analysis.behind.as_ref().map(hint));
    lines.extend(capped(analysis.doubtful_calls.iter().copied().filter_map(unknown_of_call).unique().collect()));
    lines.extend(analysis.next_step.as_ref().map(next_step));
    if analysis.has_unrecorded_polls {
        lines.push(format!("It is unknown what the polls are for, and whether any succeeds. {RECORD}"));
    }
    if *verdict == Verdict::Held && findings.is_empty() {
        lines.push(format!("No hang is shown: continue {}, and ask again.", suspects.named()));
    } else if !suspects.is_empty() && !matches!(verdict, Verdict::Lost | Verdict::Held) {
        let places = analysis.suspect_places.iter().filter_map(Frame::location).join(" and ");
        lines.push(format!("Look first at {}{}{places}.", suspects.named(), if places.is_empty() { "" } else { ", " }));
    }
    let verdict = &if analysis.is_unproved { Verdict::Stalled } else { *verdict };
    Diagnosis {
        seconds: analysis.seconds,
        verdict: *verdict,
        evidence: analysis.evidence,
        explanation: format!("{}. {}", capitalised(verdict.name()), lines.join("\n")),
        suspects: analysis.suspects,
        place: analysis.place,
        findings,
        waits: analysis.waits,
        outside_waits: outside_waits(&analysis.ends),
        behind: analysis.behind.map(|behind| behind.ranks).unwrap_or_default(),
        ends,
        variables: Vec::new(),
    }
}

fn hint(Behind { ranks, place, passes }: &Behind<'_>) -> String {
    let how = passes.map_or("by place in the program".to_owned(), |(own, furthest)| {
        format!("with {} at {} where others have {}", own.counter, own.value, furthest.value)
    });
    format!("A hint, not a proof: {} {} furthest behind{}, {how}.", ranks.named(), ranks.conjugate("is"), at(*place))
}

fn outside_waits(ends: &[End<'_>]) -> Vec<OutsideWait> {
    let each = ends
        .iter()
        .flat_map(tasks::rows)
        .map(|row| (OutsideWait { ranks: RankSet::default(), ..row.clone() }, row.ranks));
    each.collect::<ByRank<_>>().by_lowest_rank().into_iter().map(|(row, ranks)| OutsideWait { ranks, ..row }).collect()
}

fn capitalised(text: &str) -> String {
    text[..1].to_uppercase() + &text[1..]
}

fn capped(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > TOLD + 1 {
        let more = lines.split_off(TOLD).len();
        lines.push(format!("There are {more} more such groups."));
    }
    lines
}

/// `predicate` starts with a verb in the singular.
fn sentence(ranks: &RankSet, predicate: &str) -> String {
    format!("{} {}.", capitalised(&ranks.named()), ranks.conjugate(predicate))
}

fn told_waits(rows: &[&WaitFor], is_for_ever: bool) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let (place, object) = (at(row.place.as_ref()), object(row));
        let predicate = match &row.call {
            Some(library) if row.kind == TransferKind::Collective => {
                format!("waits in {library}, which is collective, and there in {}{place}{object}", row.name)
            }
            None if let Some(purpose) = hidden_purpose(&row.name) => {
                format!("waits in {}{place}, {purpose},{object}", row.name).trim_end_matches(',').to_owned()
            }
            library => format!("waits in {}{place}{object}", through(library.as_deref(), &row.name)),
        };
        let asked = index.checked_sub(1).map(|before| rows[before]).filter(|before| {
            is_for_ever
                && before.waits_for.len() == 1
                && !before.any
                && row.ranks.overlaps(&before.waits_for)
                && row.waits_for.overlaps(&before.ranks)
        });
        let predicate = predicate
            + &row
                .seconds
                .filter(|&seconds| seconds >= LONG_WAIT)
                .map(|seconds| format!(" ({} so far)", duration(seconds)))
                .unwrap_or_default();
        lines.push(
            match asked.filter(|asked| (asked.kind.sends() || asked.kind.receives()) && asked.ranks != row.ranks) {
                Some(WaitFor { waits_for: partner, kind, .. }) => {
                    let (verb, others) = (if kind.sends() { "receive" } else { "send" }, &row.ranks - partner);
                    let company = if others.is_empty() { String::new() } else { format!("with {} ", others.named()) };
                    format!("{} will not {verb} it: {company}it {predicate}.", capitalised(&partner.named()))
                }
                None => sentence(&row.ranks, &predicate),
            },
        );
    }
    capped(lines)
}

/// Of the calls that do not show that they involve other ranks.
fn hidden_purpose(call: &str) -> Option<&'static str> {
    Some(match call {
        "backward" => "where DDP exchanges gradients",
        "forward" => "where DDP broadcasts buffers",
        "DistributedDataParallel" => "where DDP compares and broadcasts parameters",
        "init_process_group" | "new_group" => "at the rendezvous",
        _ => return None,
    })
}

/// What a row waits for, to follow the name of its call.
fn object(row: &WaitFor) -> String {
    let is_message = row.kind != TransferKind::Collective;
    let whom = match (row.offset, row.waits_for.len()) {
        (Some(1), _) => "the next rank".to_owned(),
        (Some(-1), _) => "the rank before".to_owned(),
        (Some(offset @ 0..), _) => format!("the rank {offset} above"),
        (Some(offset), _) => format!("the rank {} below", -offset),
        (_, 0) => "an unknown rank".to_owned(),
        (_, 2..) if row.any => format!("any of {}", row.waits_for.named()),
        (_, 2..) if is_message && row.ranks.len() > 1 => format!("a partner among {}", row.waits_for.named()),
        _ => row.waits_for.named(),
    };
    let each = if row.offset.is_some() { ", each" } else { "" };
    let tag = row.tag.map(|tag| format!(" with tag {tag}")).unwrap_or_default();
    let comm = row
        .comm
        .as_ref()
        .filter(|name| *name != Communicator::WORLD)
        .map(|name| format!(" on {name}"))
        .unwrap_or_default();
    match row.kind {
        _ if CallKind::of(&row.name) == Some(CallKind::Gpu) => " for the GPU".to_owned(),
        TransferKind::Unknown => String::new(),
        TransferKind::SharedLock | TransferKind::ExclusiveLock => {
            format!(" for a lock{comm}, which {} {}", row.waits_for.named(), row.waits_for.conjugate("holds"))
        }
        TransferKind::Collective if row.waits_for.is_empty() => comm,
        TransferKind::Collective => format!("{comm} for {whom}"),
        TransferKind::Send | TransferKind::SyncSend => format!("{each} for {whom} to receive a message{tag}{comm}"),
        TransferKind::Receive | TransferKind::Probe => format!("{each} for a message from {whom}{tag}{comm}"),
    }
}
