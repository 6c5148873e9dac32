//! Each kind of finding as a sentence, with the name and the place that JSON gives it.

use super::doing::at;
use crate::model::{Disagreement, Fault, Finding, OutOfMemory, PastCollective, Payload, RankSet, ToldFinding, count};

pub fn finding(finding: &Finding) -> ToldFinding {
    let (kind, ranks, site, text) = match finding {
        Finding::Checked { fault: Fault { kind, place, text }, ranks, equal } => {
            let others = Some(ranks - equal).filter(|others| !others.is_empty());
            let others = others
                .map(|others| format!(" The same kind of fault, with other particulars, is in {}.", others.named()))
                .unwrap_or_default();
            let start = place.as_ref().map_or("R".to_owned(), |place| format!("At {}, r", place.label()));
            let text = format!("{start}{} {}{others}", &equal.named()[1..], equal.conjugate(text));
            return ToldFinding { kind: kind.clone(), ranks: ranks.clone(), text, place: place.clone() };
        }
        Finding::OutOfMemory { ranks, sizes: OutOfMemory { bytes, limit }, site } => {
            let limit = limit.map_or("the node's memory was full".to_owned(), |limit| {
                format!("its control group has a limit of {} MB", limit >> 20)
            });
            let text = format!(
                "The kernel has killed {} for memory: it had grown to {} MB or more, and {limit}.",
                ranks.named(),
                bytes >> 20
            );
            ("out-of-memory", ranks.clone(), site, text)
        }
        Finding::Exception { ranks, text, site } => (
            "exception",
            ranks.clone(),
            site,
            format!("The exception of {}{}: {text}", ranks.named(), at(site.as_deref())),
        ),
        Finding::FailedCollective { ranks, call } => {
            let text = format!(
                "{} has returned an error to {}, and the others still wait in it.",
                collective(call),
                ranks.named()
            );
            ("collective-failed", ranks.clone(), &call.site, text)
        }
        Finding::StrayMessage { sender, receiver, send_site, receive_site, tags, odd_end } => {
            let receive = at(receive_site.as_deref());
            let difference = tags
                .map_or(format!("on another communicator than its receive{receive}"), |(sent, asked)| {
                    format!("with tag {sent}, not {asked} as its receive{receive} wants")
                });
            let usual = tags.zip(*odd_end).map(|((sent, asked), odd)| {
                format!(
                    " Other ranks use tag {}, so rank {odd} is likely the one that is wrong.",
                    if odd == *sender { asked } else { sent }
                )
            });
            let text = format!(
                "Rank {sender} sends rank {receiver} a message{}, but {difference}.{}",
                at(send_site.as_deref()),
                usual.unwrap_or_default()
            );
            let site = if *odd_end == Some(*sender) { send_site } else { receive_site };
            let ranks = odd_end.map_or_else(|| [*sender, *receiver].into_iter().collect(), RankSet::one);
            (if tags.is_some() { "tag-mismatch" } else { "message-unreceived" }, ranks, site, text)
        }
        Finding::CollectiveOrder { number, comm, rank, ours, others, theirs } => {
            let text = format!(
                "The collectives do not match: as number {number} on {comm}, rank {rank} calls {}, and {} {} {}.",
                collective(ours),
                others.named(),
                others.conjugate("calls"),
                collective(theirs),
            );
            let kind = if ours.call == theirs.call { "root-mismatch" } else { "collective-order" };
            (kind, others | &RankSet::one(*rank), &theirs.site, text)
        }
        Finding::CollectiveArguments { what, call, ranks, site, odd, others, usual } => {
            let (kind, subject) = match what {
                Disagreement::Count => ("count-mismatch", "counts"),
                Disagreement::Datatype => ("type-mismatch", "datatypes"),
                Disagreement::Operation => ("op-mismatch", "operations"),
            };
            let gives = |ranks: &RankSet, given: &Payload| {
                format!("{} {} {}", ranks.named(), ranks.conjugate("gives"), payload(given, *what))
            };
            let text = format!(
                "The {subject} of {call}{} differ: {}, and {}.",
                at(site.as_deref()),
                gives(ranks, odd),
                gives(others, usual)
            );
            (kind, ranks.clone(), site, text)
        }
    };
    ToldFinding { kind: kind.to_owned(), ranks, text, place: site.as_deref().cloned() }
}

fn collective(PastCollective { call, root, site, .. }: &PastCollective) -> String {
    format!(
        "{call}{}{}",
        root.value().map(|root| format!(" with root {root}")).unwrap_or_default(),
        at(site.as_deref())
    )
}

fn payload(payload: &Payload, what: Disagreement) -> String {
    let elements = count(payload.count.max(0).cast_unsigned(), "element");
    match (&payload.operation, &payload.datatype) {
        (Some(operation), _) if what == Disagreement::Operation => operation.clone(),
        (_, Some(datatype)) => {
            format!("{elements} of {}", datatype.name.clone().unwrap_or_else(|| count(datatype.bytes, "byte")))
        }
        _ => elements,
    }
}
