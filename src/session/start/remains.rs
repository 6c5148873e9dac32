//! `pdbg open` on cores or dumps: an agent on this host serves them as ranks.

use anyhow::{Result, anyhow, bail};

use super::steps::{self, Found};
use crate::job::Host;
use crate::model::{Activity, Cause, JobSummary, RankPlace, RankSet, RankStatus, State, host_list};
use crate::session::asking::ask_nodes;
use crate::session::source::Source;
use crate::session::state::Session;
use crate::system;
use crate::transport::Contact;
use crate::wire::node_requests::OpenRemains;

pub async fn open(session: &mut Session, request: OpenRemains) -> Result<()> {
    steps::connect(session, vec![Host::named(system::host_name())], None).await?;
    if let Some(text) = steps::unreached(session, |_| true) {
        bail!(text);
    }
    session.notices.progress("reading the files".to_owned());
    let mut replies = ask_nodes(session, request, |_| true).await;
    let refusal = replies.refusals.pop().map(|(_, why)| why);
    let (node, remains) = replies
        .answers
        .pop()
        .ok_or_else(|| anyhow!(refusal.unwrap_or("they could not be read to the end".to_owned())))?;
    let program = &remains.program;
    session.nodes.name_hosts(remains.hosts.clone());
    steps::choose_ranks(session, Found(vec![(node, program.clone())]), program)?;
    let (found, missing) = (session.ranks.all().clone(), &RankSet::below(program.world_size()) - &program.ranks);
    let missing = if session.options.ranks.is_some() { RankSet::default() } else { missing };
    session.ranks = crate::session::ranks::Ranks::of(&found | &missing);
    session.ranks.note_first_crash(remains.first_failed.clone());
    steps::take(session, &found, false).await?;
    let unknown =
        RankPlace { cause: Some(Cause::Other(format!("no {}", remains.noun()))), ..RankPlace::bare(State::Unknown) };
    let nowhere = session.nodes.add(Host::named(String::new()));
    session.ranks.note_statuses(nowhere, vec![(RankStatus::new(unknown, Activity::Idle), missing.clone())]);
    session.selection.set_focus(session.ranks.all().clone());
    session.job.announce(JobSummary {
        slurm_id: remains.job.clone(),
        program: program.name.clone(),
        size: program.world_size(),
        hosts: host_list::fold(remains.hosts.iter().map(|(name, _)| name.as_str())),
        via: "local".to_owned(),
        launched: false,
        saved_as: Some(if remains.are_dumps { "dumps" } else { "cores" }),
    });
    remains.warnings.iter().for_each(|text| session.notices.warn(text.clone()));
    if !missing.is_empty() {
        let text = format!(
            "{} {} left no {}, so it is unknown what became of {}",
            missing.named(),
            missing.conjugate("has"),
            remains.noun(),
            if missing.len() == 1 { "it" } else { "them" }
        );
        session.notices.warn_of(missing, text);
    }
    session.source = Source::Remains(remains.into());
    Ok(())
}
