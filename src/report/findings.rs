//! Each kind of finding as a sentence.

use super::doing::at;
use crate::model::{Finding, PastCollective};

pub fn finding(finding: &Finding) -> String {
    match finding {
        Finding::StrayMessage { sender, receiver, site, tags } => {
            let difference = tags
                .map_or("on another communicator".to_owned(), |(sent, asked)| format!("with tag {sent}, not {asked}"));
            format!("Rank {sender} sends rank {receiver} a message{}, but {difference}.", at(site.as_deref()))
        }
        Finding::CollectiveOrder { number, comm, rank, ours, others, theirs } => format!(
            "The collectives do not match: as number {number} on {comm}, rank {rank} calls {}, and {} {} {}.",
            collective(ours),
            others.named(),
            others.conjugate("calls"),
            collective(theirs),
        ),
    }
}

fn collective(PastCollective { call, root, site }: &PastCollective) -> String {
    format!(
        "{call}{}{}",
        root.value().map(|root| format!(" with root {root}")).unwrap_or_default(),
        at(site.as_deref())
    )
}
