//! `pdbg open`: a session whose ranks are those of a snapshot, and that has no agents.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::core::Session;
use crate::job::Host;
use crate::model::{
    Activity, Body, ByRank, Command, Event, Frame, FrameChoice, JobSummary, Names, RankSet, Snapshot, Standing,
    Variable,
};

pub fn open(session: &mut Session, snapshot: Arc<Snapshot>) {
    for (name, ranks) in &snapshot.hosts {
        let node = session.fleet.add(Host::named(name.clone()));
        let standings = snapshot
            .situations
            .iter()
            .map(|(situation, its)| (Standing::new(situation.clone(), Activity::Idle), its & ranks));
        session.fleet.nodes[node].ranks = ranks.clone();
        session.fleet.note_standings(node, standings.collect());
        session.fleet.all |= ranks;
    }
    for (path, excerpts) in snapshot.excerpts.iter().into_group_map_by(|excerpt| &excerpt.path) {
        let mut lines: Vec<&str> = Vec::new();
        for excerpt in excerpts {
            lines.resize((excerpt.first_line as usize).saturating_sub(1), "~");
            lines.extend(excerpt.lines.iter().map(String::as_str));
        }
        session.sources.provide(path.clone(), lines.join("\n").into());
    }
    let job = JobSummary { is_saved: true, ..snapshot.job.clone() };
    (session.focus, session.job, session.saved) = (session.fleet.all.clone(), Some(job.clone()), Some(snapshot));
    session.hosts = session.fleet.hosts().into();
    session.notices.event(Event::Ready(job));
}

fn frames(snapshot: &Snapshot) -> impl Iterator<Item = &Frame> + Clone {
    snapshot.situations.iter().flat_map(|(situation, _)| &situation.stack.frames)
}

/// `location` is a function, or `FILE:1`.
pub fn resolve(snapshot: &Snapshot, location: &str) -> Result<Frame, String> {
    let file = location.strip_suffix(":1");
    let is_meant = |frame: &&Frame| {
        frame.function == location
            || frame.path.as_ref().zip(file).is_some_and(|(path, file)| Path::new(path).ends_with(file))
    };
    let found = frames(snapshot).find(is_meant).cloned();
    found.ok_or_else(|| "a snapshot has only the files and functions of its stacks".to_owned())
}

fn within<T: Clone>(entries: &[(T, RankSet)], focus: &RankSet) -> Vec<(T, RankSet)> {
    entries.iter().map(|(value, ranks)| (value.clone(), ranks & focus)).filter(|(_, ranks)| !ranks.is_empty()).collect()
}

/// `None` for a command that needs no agent anyway.
pub fn answer(session: &mut Session, command: &Command, focus: &RankSet) -> Option<Result<Body, String>> {
    let snapshot = session.saved.clone()?;
    let variables = || {
        let each = snapshot
            .variables
            .iter()
            .map(|variable| Variable { values: within(&variable.values, focus), ..variable.clone() });
        each.filter(|variable| !variable.values.is_empty())
    };
    Some(match command {
        Command::Why => snapshot
            .diagnosis
            .clone()
            .map(|diagnosis| Body::Diagnosis(Box::new(diagnosis)))
            .ok_or_else(|| "this snapshot holds only stacks; `pdbg why --save FILE` saves a verdict too".to_owned()),
        Command::Queues => snapshot.queues.clone().map(|mut operations| {
            operations.retain(|operation| focus.contains(operation.rank));
            Body::Queues(operations)
        }),
        Command::Where { all: true } => Ok(Body::Stacks { stacks: within(&snapshot.threads, focus), pause: None }),
        Command::Locals => Ok(Body::Variables(variables().collect())),
        Command::Print { expression, .. } => {
            let variable = variables().find(|variable| variable.name == *expression);
            variable
                .map(|mut variable| {
                    let others = focus - &variable.values.iter().map(|(_, ranks)| ranks).sum();
                    variable
                        .values
                        .extend((!others.is_empty()).then(|| (Err("not in the snapshot".to_owned()), others)));
                    Body::Values(variable.values)
                })
                .ok_or_else(|| "a snapshot has only the variables that `locals` lists".to_owned())
        }
        Command::Names => {
            let frames = frames(&snapshot);
            let files =
                frames.clone().filter(|frame| frame.path.is_some()).unique_by(|frame| &frame.path).cloned().collect();
            Ok(Body::Names(Names { files, functions: frames.map(|frame| frame.function.clone()).unique().collect() }))
        }
        Command::Select(choice) => select(session, *choice, focus),
        command if command.needs_no_rank() => return None,
        _ => Err("a snapshot has no live ranks; try why, where, queues, locals or list".to_owned()),
    })
}

fn select(session: &mut Session, choice: FrameChoice, focus: &RankSet) -> Result<Body, String> {
    let (mut frames, mut refusal) = (ByRank::default(), String::new());
    for (standing, ranks) in session.fleet.standings.clone() {
        let ranks = &ranks & focus;
        match choice.apply(standing.selected, standing.situation.stack.frames.len()) {
            Ok(selected) => {
                frames.add((selected, standing.situation.stack.frames[selected].clone()), &ranks);
                session.fleet.standings.remove(&standing, &ranks);
                session.fleet.standings.add(Standing { selected, ..standing }, &ranks);
            }
            Err(why) => refusal = why,
        }
    }
    if frames.is_empty() { Err(refusal) } else { Ok(Body::Frames(frames.by_lowest_rank())) }
}
