//! `pdbg open`: a session whose ranks are those of a snapshot.

use std::sync::Arc;

use itertools::Itertools;

use crate::job::Host;
use crate::model::{Activity, Event, JobSummary, RankStatus, Snapshot};
use crate::session::ranks::Ranks;
use crate::session::source::Source;
use crate::session::state::Session;

pub fn open(session: &mut Session, snapshot: Arc<Snapshot>) {
    session.ranks = Ranks::of(
        snapshot.hosts.iter().map(|(_, ranks)| ranks).chain(snapshot.places.iter().map(|(_, ranks)| ranks)).sum(),
    );
    // Those that had left no core are on no host.
    let elsewhere = (String::new(), session.ranks.all() - &snapshot.hosts.iter().map(|(_, ranks)| ranks).sum());
    let nodes = snapshot
        .hosts
        .iter()
        .chain([&elsewhere])
        .map(|(name, ranks)| (session.nodes.add(Host::named(name.clone())), ranks.clone()))
        .collect_vec();
    for (node, ranks) in &nodes {
        let statuses =
            snapshot.places.iter().map(|(place, its)| (RankStatus::new(place.clone(), Activity::Idle), its & ranks));
        session.ranks.note_statuses(*node, statuses.collect());
    }
    session.nodes.assign(nodes);
    for (path, excerpts) in snapshot.excerpts.iter().into_group_map_by(|excerpt| &excerpt.path) {
        let mut lines: Vec<&str> = Vec::new();
        for excerpt in excerpts {
            lines.resize((excerpt.first_line as usize).saturating_sub(1), "~");
            lines.extend(excerpt.lines.iter().map(String::as_str));
        }
        session.source_files.keep(path.clone(), lines.join("\n").into());
    }
    session.selection.set_focus(session.ranks.all().clone());
    session.job.announce(JobSummary { saved_as: Some("snapshot"), ..snapshot.job.clone() });
    snapshot.output.iter().for_each(|output| session.notices.event(Event::Output(output.clone())));
    session.source = Source::Saved(snapshot);
}
