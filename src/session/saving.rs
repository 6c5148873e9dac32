//! `save`: writes what is known of the job as a snapshot or a report.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::core::Session;
use super::values;
use super::{listing, motion, why};
use crate::model::{Excerpt, Frame, RankSet, Situation, Snapshot, Stack, State};
use crate::wire::Operation;
use crate::{report, system};

/// Lines kept on either side of each place.
const CONTEXT: u32 = 20;
/// Without gdbs so far, one rank of this many groups gets one for its variables.
const SAMPLED_GROUPS: usize = 4;

pub async fn take(session: &mut Session, threads: Vec<(Stack, RankSet)>) -> Result<Snapshot, String> {
    let all = session.fleet.all.clone();
    let is_current = |session: &Session| {
        session.observes || session.diagnosis.as_ref().is_some_and(|(of, _)| *of == session.fleet.standings)
    };
    if !is_current(session) {
        why::why(session).await?;
    }
    let diagnosis = session.diagnosis.as_ref().map(|(_, diagnosis)| diagnosis.clone());
    let queues = match diagnosis {
        Some(_) => why::queues(session, &all).await.map(|(operations, _)| operations),
        None => Err("`pdbg stacks` does not read the queues; use `pdbg why --save`".to_owned()),
    };
    let (mut situations, mut locals) = (session.observed.clone(), Vec::new());
    if !session.observes {
        motion::look(session, &all).await;
        let groups = session.groups(&all);
        let stopped = groups.iter().filter(|group| group.situation.state == State::Stopped);
        let sample: RankSet = stopped.take(SAMPLED_GROUPS).filter_map(|group| group.ranks.first()).collect();
        let readable =
            &sample | &session.fleet.ranks_where(|standing| standing.has_gdb && standing.state() != State::Exited);
        situations = groups.into_iter().map(|group| (Situation::clone(&group.situation), group.ranks)).collect();
        locals = values::readable(session, &readable, Operation::Locals).await;
    }
    let mut frames: Vec<Frame> = situations.iter().flat_map(|(situation, _)| situation.stack.frames.clone()).collect();
    frames.extend(queues.iter().flatten().filter_map(|operation| operation.site.clone()));
    Ok(Snapshot {
        job: session.job.clone().unwrap_or_default(),
        hosts: session.fleet.hosts(),
        excerpts: excerpts(session, frames).await,
        situations,
        threads,
        diagnosis,
        queues,
        variables: locals,
    })
}

async fn excerpts(session: &mut Session, frames: Vec<Frame>) -> Vec<Excerpt> {
    let mut files: BTreeMap<String, Vec<Frame>> = BTreeMap::new();
    for frame in frames {
        frame.path.clone().into_iter().for_each(|path| files.entry(path).or_default().push(frame.clone()));
    }
    let mut excerpts = Vec::new();
    for (path, frames) in files {
        let Ok(text) = listing::source(session, &frames[0]).await else { continue };
        let lines: Vec<u32> = frames.iter().filter_map(|frame| frame.line).sorted().dedup().collect();
        for near in lines.chunk_by(|a, b| b - a <= 2 * CONTEXT + 1) {
            let (first_line, last) =
                (near[0].saturating_sub(CONTEXT).max(1), near[near.len() - 1].saturating_add(CONTEXT));
            let lines = text.lines().take(last as usize).skip(first_line as usize - 1).map(str::to_owned).collect();
            excerpts.push(Excerpt { path: path.clone(), first_line, lines });
        }
    }
    excerpts
}

const PAGE_ENDINGS: [&str; 2] = ["html", "htm"];

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

/// `save app` is an easy slip, and must not cost the program or its source.
pub fn check_replaceable(path: &Path) -> Result<(), String> {
    if has_ending(path, &PAGE_ENDINGS) || has_ending(path, &["pdbg", "json"]) || !path.is_file() {
        return Ok(());
    }
    let mut start = Vec::new();
    match File::open(path).and_then(|file| file.take(100).read_to_end(&mut start)) {
        Ok(_) if start.is_empty() || report::snapshot::is_begun_by(&start) => Ok(()),
        _ => Err(format!("{0} exists and is no snapshot, so it is left alone; save as {0}.pdbg", path.display())),
    }
}

/// Returns a sentence that says what was written.
pub async fn write(snapshot: &Snapshot, path: PathBuf) -> Result<String, String> {
    check_replaceable(&path)?;
    let is_page = has_ending(&path, &PAGE_ENDINGS);
    let (text, name) = (
        if is_page { report::html::page(snapshot) } else { report::snapshot::encode(snapshot) },
        path.display().to_string(),
    );
    let written = tokio::task::spawn_blocking(move || system::replace_file(&path, text.as_bytes())).await;
    written
        .unwrap_or_else(|error| Err(error.into()))
        .map_err(|error| format!("cannot write {name}: {error}; nothing was changed"))?;
    Ok(format!("saved {name}; {}", if is_page { "open it in a browser" } else { "`pdbg open` shows it" }))
}
