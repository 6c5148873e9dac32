//! `save`: writes what is known of the job as a snapshot or a report.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{listing, pausing, stacks, values, why};
use crate::model::{Excerpt, Frame, Position, RankPlace, RankSet, Snapshot, State, Variable, limits};
use crate::session::asking::{ask_ranks, ask_ranks_at};
use crate::session::source::Source;
use crate::session::state::Session;
use crate::wire::rank_requests::{AllStacks, Locals};
use crate::{report, system};

/// Lines kept on either side of each place.
const CONTEXT: u32 = 20;
/// Without gdbs so far, one rank of this many groups gets one for its variables.
const SAMPLED_GROUPS: usize = 4;

/// Returns a sentence that says what was written.
pub async fn save(session: &mut Session, path: PathBuf) -> Result<String, String> {
    check_replaceable(&path)?;
    let (is_page, profile) = (has_ending(&path, &PAGE_ENDINGS), session.profile.clone());
    if has_ending(&path, &[FOLDED_ENDING]) {
        let profile = profile.ok_or("a .folded file holds a profile; take one first, with `profile`")?;
        return write(report::flame_graph::folded(&profile), path, "flame-graph tools read it").await;
    }
    let encode = |snapshot: &Snapshot| {
        if is_page { report::html::page(snapshot, profile.as_deref()) } else { report::snapshot::encode(snapshot) }
    };
    let text = match session.source.snapshot() {
        Some(snapshot) => encode(snapshot),
        None if let Some(before) = session.job.before_time_limit() => encode(before),
        None => encode(&take(session).await?),
    };
    write(text, path, if is_page { "open it in a browser" } else { "`pdbg open` shows it" }).await
}

pub async fn take(session: &mut Session) -> Result<Snapshot, String> {
    let all = session.ranks.all().clone();
    let diagnosis = match session.current_diagnosis().cloned() {
        None if !session.source.is_observed() => Some(why::why(session).await?),
        None => why::without_watching(session).await,
        known => known,
    };
    let queues = match diagnosis {
        Some(_) => why::queues(session, &all).await.map(|(operations, _)| operations),
        None => Err("`pdbg stacks` does not read the queues; use `pdbg why --save`".to_owned()),
    };
    let (places, threads, mut variables) = if let Source::Observed { places } = &session.source {
        let (known, now) = (places.clone(), stacks::of_running_job(session, true).await);
        (if known.is_empty() { now.places.by_lowest_rank() } else { known }, now.threads.by_lowest_rank(), Vec::new())
    } else {
        let mut threads = ask_ranks(session, &session.ranks.alive(), AllStacks {}).await.answers;
        pausing::look(session, &all).await;
        // A lost rank still has its last known stack.
        let others = session.groups(&(&all - &threads.iter().map(|(_, ranks)| ranks).sum()));
        threads.extend(
            others
                .into_iter()
                .map(|group| (group.place.stack_with_call(), group.ranks))
                .filter(|(stack, _)| !stack.frames.is_empty()),
        );
        let places = session.groups(&all).into_iter().map(|group| (RankPlace::clone(&group.place), group.ranks));
        (places.collect(), threads, variables_by_frame(session).await)
    };
    let mut frames: Vec<Frame> = places.iter().flat_map(|(place, _)| place.stack.frames.clone()).collect();
    frames.extend(queues.iter().flatten().filter_map(|operation| operation.site.clone()).unique());
    Ok(Snapshot {
        job: session.job.summary().cloned().unwrap_or_default(),
        hosts: session.nodes.hosts().to_vec(),
        output: session.notices.last_output(),
        excerpts: excerpts(session, frames).await,
        places,
        threads,
        diagnosis,
        queues,
        outer_variables: variables.split_off(variables.len().min(1)),
        variables: variables.pop().unwrap_or_default(),
    })
}

/// From the innermost frame outwards. Ranks that fail are left out without a word.
async fn variables_by_frame(session: &mut Session) -> Vec<Vec<Variable>> {
    let groups = session.groups(session.ranks.all());
    let stopped = groups
        .iter()
        .filter(|group| matches!(group.place.state, State::Stopped | State::Crashed) && !group.place.is_killed());
    let sample: RankSet = stopped.take(SAMPLED_GROUPS).filter_map(|group| group.ranks.first()).collect();
    let defers_gdb = session.options.defers_gdb;
    let readable =
        &sample | &session.ranks.matching(|status| (status.has_gdb || defers_gdb) && status.state() != State::Exited);
    let mut by_frame = Vec::new();
    for frame in 0..limits::SAVED_FRAMES {
        let in_python = session.ranks.matching(|status| {
            status.state() == State::Stopped && status.place.stack.frames.get(frame).is_some_and(|own| own.is_python)
        });
        let ranks = &(&readable | &in_python)
            & &session.ranks.matching(|status| frame < status.place.stack.frames.len().max(1));
        if ranks.is_empty() {
            break;
        }
        let positions = [(Position { thread: None, frame }, ranks.clone())];
        by_frame.push(values::variables(
            ask_ranks_at(session, &ranks, &positions, Locals { only_arguments: false }).await.answers,
        ));
    }
    by_frame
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

const FOLDED_ENDING: &str = "folded";
const PAGE_ENDINGS: [&str; 2] = ["html", "htm"];

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

/// `save app` is an easy slip, and must not cost the program or its source.
pub fn check_replaceable(path: &Path) -> Result<(), String> {
    if has_ending(path, &PAGE_ENDINGS) || has_ending(path, &["pdbg", "json", FOLDED_ENDING]) || !path.is_file() {
        return Ok(());
    }
    let mut start = Vec::new();
    match File::open(path).and_then(|file| file.take(100).read_to_end(&mut start)) {
        Ok(_) if start.is_empty() || report::snapshot::is_begun_by(&start) => Ok(()),
        _ => Err(format!("{0} exists and is no snapshot, so it is left alone; save as {0}.pdbg", path.display())),
    }
}

async fn write(text: String, path: PathBuf, next_step: &str) -> Result<String, String> {
    let name = path.display().to_string();
    let written = tokio::task::spawn_blocking(move || system::replace_file(&path, text.as_bytes())).await;
    written
        .unwrap_or_else(|error| Err(error.into()))
        .map_err(|error| format!("cannot write {name}: {error}; nothing was changed"))?;
    Ok(format!("saved {name}; {next_step}"))
}
