//! Puts a verdict into words.

use itertools::Itertools;

use super::collective::{Attendance, attendance};
use super::job::{Job, is_finished};
use super::waits::{Hindrance, Waits};
use crate::model::{
    ByRank, Cause, Communicator, Conduct, Diagnosis, Frame, Given, Leeway, MpiCall, Rank, RankSet, Sighting, State,
    TransferKind, Verdict, WaitFor, count,
};

/// How many sentences of one kind are told. The reply's `waits` have them all.
const TOLD: usize = 6;
const RECORD: &str = "Start the job with `pdbg run` or `pdbg exec`, which record its MPI calls, and ask again.";

pub fn explain(job: &Job<'_>, waits: &Waits<'_>, diagnosis: &mut Diagnosis) {
    let Diagnosis { verdict, suspects, .. } = &*diagnosis;
    let doings =
        |ranks: &RankSet| ByRank::of_each(ranks.iter().map(|rank| (doing(job.rank(rank)), rank))).by_lowest_rank();
    let told =
        |doings: &[(String, RankSet)]| capped(doings.iter().map(|(doing, ranks)| sentence(ranks, doing)).collect());
    let waiters: RankSet = diagnosis.waits.iter().map(|row| &row.ranks).sum();
    let ends = match verdict {
        Verdict::Lost | Verdict::Crash | Verdict::Held | Verdict::Straggler => suspects.clone(),
        Verdict::Deadlock => {
            &diagnosis.waits.iter().map(|row| &row.waits_for).sum::<RankSet>() & &job.ranks_where(is_finished)
        }
        Verdict::Stalled => &(&job.all - &waiters) | &job.ranks_where(|sighting| sighting.leeway.is_some()),
        Verdict::Progressing => &job.all - &waiters,
    };
    let rows_of = |ranks: &RankSet| {
        let mut rows: Vec<&WaitFor> = diagnosis.waits.iter().filter(|row| row.ranks.overlaps(ranks)).collect();
        rows.sort_by_key(|row| !row.ranks.overlaps(suspects));
        told_waits(&rows, *verdict == Verdict::Deadlock)
    };
    let ends = doings(&ends);
    let mut lines = match verdict {
        Verdict::Lost | Verdict::Crash => {
            let others = doings(&(&job.all - suspects));
            let first = others
                .iter()
                .any(|(_, ranks)| ranks.iter().any(|rank| job.rank(rank).situation.state == State::Crashed));
            [told(&ends), first.then(|| "That came before the rest.".to_owned()).into_iter().collect(), told(&others)]
                .concat()
        }
        Verdict::Deadlock => {
            [rows_of(&waits.deadlocked), told(&ends), mismatches(job, waits), doubts(job, &waits.deadlocked)].concat()
        }
        Verdict::Held | Verdict::Straggler => [told(&ends), rows_of(&job.all), mismatches(job, waits)].concat(),
        Verdict::Stalled => [rows_of(&job.all), told(&ends), unknowns(job)].concat(),
        Verdict::Progressing => [told(&ends), rows_of(&job.all)].concat(),
    };
    let blind = job.ranks_where(|sighting| sighting.conduct == Conduct::Polling && sighting.ledger.is_err());
    if !blind.is_empty() && (*verdict == Verdict::Progressing || blind.overlaps(suspects)) {
        lines.push(format!("It is unknown what the polls are for, and whether any succeeds. {RECORD}"));
    }
    if *verdict == Verdict::Held {
        lines.push(format!("Nothing is shown to be wrong: continue {}, and ask again.", suspects.named()));
    } else if !suspects.is_empty() && *verdict != Verdict::Lost {
        let places = suspects.iter().filter_map(|rank| job.place_of(rank)?.location()).unique().take(3).join(" and ");
        lines.push(format!("Look first at {}{}{places}.", suspects.named(), if places.is_empty() { "" } else { ", " }));
    }
    diagnosis.explanation = format!("{}. {}", capitalised(verdict.name()), lines.join("\n"));
    diagnosis.ends = ends;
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

fn at(place: Option<&Frame>) -> String {
    place.map(|place| format!(" ({})", place.label())).unwrap_or_default()
}

fn doing(sighting: &Sighting) -> String {
    let situation = &sighting.situation;
    let place = situation.place().map(|place| match place.location() {
        Some(location) => format!(" in {} ({location})", place.function),
        None => format!(" in {}", place.function),
    });
    let call = situation.mpi_call.as_ref().map(|call| format!(" in {call}{}", at(situation.place())));
    let whereabouts = call.or(place.clone()).unwrap_or_default();
    let detail = sighting.detail.as_deref();
    let particulars = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
    match (situation.state, &situation.cause, sighting.conduct, &sighting.leeway) {
        (State::Lost, Some(Cause::Other(why)), ..) if whereabouts.is_empty() => format!("is lost: {why}"),
        (State::Lost, Some(Cause::Other(why)), ..) => format!("is lost, last seen{whereabouts}: {why}"),
        (State::Crashed, Some(Cause::Signal(signal)), ..) if situation.is_killed() && !whereabouts.is_empty() => {
            format!("got {signal}, last seen{whereabouts}")
        }
        (State::Exited, Some(Cause::Signal(signal)), ..) => format!("has died of {signal}"),
        (State::Crashed, Some(Cause::Signal(signal)), ..) => format!("got {signal}{whereabouts}{particulars}"),
        (State::Crashed, Some(Cause::Other(call)), ..) if call.starts_with("MPI_") => {
            format!("called {call}{}{particulars}", place.unwrap_or_default())
        }
        (State::Crashed, Some(Cause::Other(cause)), ..) => format!("met {cause}{whereabouts}{particulars}"),
        (State::Exited, Some(Cause::Code(0)), ..) if !whereabouts.is_empty() => {
            format!("has exited{whereabouts} without MPI_Finalize")
        }
        (State::Exited, Some(Cause::Code(code)), ..) => format!("has exited with code {code}{whereabouts}"),
        (State::Exited, ..) => "has exited".to_owned(),
        (.., Conduct::Finished, _) => "has left MPI_Finalize".to_owned(),
        (.., Some(Leeway::Thread(place))) => {
            format!("has a thread outside MPI{}, which may yet call it", at(place.as_ref()))
        }
        (.., Some(Leeway::MovesData)) => format!("is moving data{whereabouts}, so the call may just be long"),
        (.., Some(Leeway::Bulk(elements))) => {
            format!("has {elements} elements to move{whereabouts}, so the call may just be long")
        }
        (.., Some(Leeway::Suspended(why))) => format!("is not running{whereabouts}: {why}"),
        (.., Conduct::Stuck | Conduct::Entered, _) => format!("is{whereabouts}"),
        (.., Conduct::Held, _) => format!("is stopped{whereabouts}"),
        (.., Conduct::Returning, _) => "keeps returning from MPI calls".to_owned(),
        (.., Conduct::Polling, _) => {
            let call = sighting.calls.first().map(|call| format!(" with {}{}", call.name, at(call.place.as_ref())));
            format!("keeps polling{}", call.unwrap_or(whereabouts))
        }
        (.., Conduct::Outside, _) => {
            let callback = sighting.callback_of.as_ref().map(|call| format!(", called back by {call}"));
            format!(
                "{}{}{}",
                detail.unwrap_or("is running"),
                place.unwrap_or_default(),
                callback.unwrap_or(", outside MPI".to_owned())
            )
        }
        (.., Conduct::Unseen, _) => format!("is out of pdbg's sight{particulars}"),
    }
}

fn told_waits(rows: &[&WaitFor], is_for_ever: bool) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let predicate = format!("waits in {}{}{}", row.mpi_call, at(row.place.as_ref()), object(row));
        let asked = index.checked_sub(1).map(|before| rows[before]).filter(|before| {
            is_for_ever
                && before.waits_for.len() == 1
                && !before.any
                && row.ranks.overlaps(&before.waits_for)
                && row.waits_for.overlaps(&before.ranks)
        });
        lines.push(match asked.filter(|asked| asked.kind != TransferKind::Collective && asked.ranks != row.ranks) {
            Some(WaitFor { waits_for: partner, kind, .. }) => {
                let (verb, others) = (if kind.sends() { "receive" } else { "send" }, &row.ranks - partner);
                let company = if others.is_empty() { String::new() } else { format!("with {} ", others.named()) };
                format!("{} will not {verb} it: {company}it {predicate}.", capitalised(&partner.named()))
            }
            None => sentence(&row.ranks, &predicate),
        });
    }
    capped(lines)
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
        TransferKind::Unknown => String::new(),
        TransferKind::Collective if row.waits_for.is_empty() => comm,
        TransferKind::Collective => format!("{comm} for {whom}"),
        TransferKind::Send | TransferKind::SyncSend => format!("{each} for {whom} to receive a message{tag}{comm}"),
        TransferKind::Receive | TransferKind::Probe => format!("{each} for a message from {whom}{tag}{comm}"),
    }
}

/// Calls that were likely meant to fit those that wait, and do not.
fn mismatches(job: &Job<'_>, waits: &Waits<'_>) -> Vec<String> {
    let stuck = waits.hindrances.iter().filter(|hindrance| job.rank(hindrance.rank).conduct == Conduct::Stuck);
    // A message that waits for its turn is no fault, so strays count only in a deadlock.
    let strays = stuck.clone().filter(|hindrance| waits.deadlocked.contains(hindrance.rank));
    let strays = strays.filter_map(|hindrance| stray_message(waits, hindrance)).take(2);
    strays.chain(stuck.take(64).find_map(|hindrance| collective_out_of_turn(job, hindrance))).collect()
}

fn stray_message(waits: &Waits<'_>, hindrance: &Hindrance<'_>) -> Option<String> {
    let (rank, wanted) = (hindrance.rank, hindrance.transfer.filter(|transfer| transfer.kind.receives())?);
    let peer = wanted.peer.value()?;
    let sent = waits.messages.unreceived(peer).filter(|(to, ..)| *to == rank);
    let sent =
        sent.map(|(_, channel, _)| (Some(channel.comm), Given::Is(channel.last_tag), channel.last_site.as_ref()));
    let offered =
        waits.messages.counterparts(rank, wanted).map(|(_, other)| (other.comm.id, other.tag, other.site.as_ref()));
    sent.chain(offered).find_map(|(comm, tag, site)| {
        let start = format!("Rank {peer} sends rank {rank} a message{}", at(site));
        match (tag, wanted.tag) {
            _ if comm.zip(wanted.comm.id).is_some_and(|(theirs, ours)| theirs != ours) => {
                Some(format!("{start}, but on another communicator."))
            }
            (Given::Is(sent), Given::Is(asked)) if sent != asked => {
                Some(format!("{start}, but with tag {sent}, not {asked}."))
            }
            _ => None,
        }
    })
}

fn collective_out_of_turn(job: &Job<'_>, hindrance: &Hindrance<'_>) -> Option<String> {
    let ours = hindrance.transfer.filter(|transfer| transfer.kind == TransferKind::Collective)?;
    let named = |call: &str, root: Given<Rank>, site: Option<&Frame>| {
        format!("{call}{}{}", root.value().map(|root| format!(" with root {root}")).unwrap_or_default(), at(site))
    };
    let differing = job
        .members(&ours.comm.members)
        .iter()
        .filter_map(|member| match attendance(job.rank(member), ours) {
            Attendance::Differs(past) => Some((past, member)),
            _ => None,
        })
        .collect::<Vec<_>>();
    let (theirs, ranks) = ByRank::of_each(differing).into_iter().next()?;
    Some(format!(
        "The collectives do not match: as number {} on {}, rank {} calls {}, and {} {} {}.",
        ours.number?,
        ours.comm.name.as_deref()?,
        hindrance.rank,
        named(&ours.call, ours.peer, ours.site.as_ref()),
        ranks.named(),
        ranks.conjugate("calls"),
        named(&theirs.call, theirs.root, theirs.site.as_ref()),
    ))
}

fn doubts(job: &Job<'_>, ranks: &RankSet) -> Vec<String> {
    let doubt =
        |call: &MpiCall| Some(format!("Of {}{}, {}.", call.name, at(call.place.as_ref()), call.doubt.as_ref()?));
    capped(ranks.iter().flat_map(|rank| &job.rank(rank).calls).filter_map(doubt).unique().collect())
}

/// For a stalled job: where the evidence ends, and how to get more.
fn unknowns(job: &Job<'_>) -> Vec<String> {
    let mut lines = doubts(job, &job.all);
    let unrecorded = job.ranks_where(|sighting| sighting.conduct == Conduct::Stuck && sighting.ledger.is_err());
    let unseen = job.ranks_where(|sighting| sighting.conduct == Conduct::Unseen);
    let wild = job.ranks_where(|sighting| {
        let mut channels = sighting.ledger.iter().flat_map(|ledger| &ledger.channels).flatten();
        channels.any(|channel| channel.peer.is_none())
    });
    let awaits_several =
        job.sightings.iter().flat_map(|(sighting, _)| &sighting.calls).any(|call| call.transfers.len() > 1);
    if !unseen.is_empty() {
        lines.push(format!("No verdict is sure without {}: give pdbg the whole job.", count(unseen.len(), "rank")));
    } else if unrecorded.iter().any(|rank| job.rank(rank).calls.iter().any(|call| call.name.starts_with("MPI_Init"))) {
        lines.push("It may just be slow; if not, check the launcher and the network between the nodes.".to_owned());
    } else if !lines.is_empty() {
        lines.push(
            if unrecorded.is_empty() { "Compare its arguments across the ranks with `print`." } else { RECORD }
                .to_owned(),
        );
    } else if job.sightings.iter().any(|(sighting, _)| sighting.leeway.is_some()) {
        lines.push("Ask again later, or with a longer --hang-after.".to_owned());
    } else if awaits_several && !wild.is_empty() {
        lines.push(format!(
            "A wildcard of {} may have taken a message that was meant for another receive; print its MPI_SOURCE.",
            wild.named()
        ));
    } else {
        let unless = if unrecorded.is_empty() {
            "their counts or datatypes differ"
        } else {
            "they are different turns of one call, or their counts differ"
        };
        lines.push(format!(
            "The calls match. Unless they are just long, or {unless}, the fault is in the network or the MPI library."
        ));
    }
    lines
}
