//! A snapshot in the place of the agents: it answers the same requests, as far as it can.

use std::path::Path;

use itertools::Itertools;

use super::selection::by_position;
use crate::model::{Frame, Names, Position, RankSet, Snapshot, Variable};
use crate::wire::{NamedValue, RankAnswer, RankAnswers, RankQuery, RankRequest};

fn frames(snapshot: &Snapshot) -> impl Iterator<Item = &Frame> + Clone {
    snapshot.places.iter().flat_map(|(place, _)| &place.stack.frames)
}

pub fn names(snapshot: &Snapshot) -> Names {
    let files = frames(snapshot).filter(|frame| frame.path.is_some()).unique_by(|frame| &frame.path).cloned().collect();
    Names { files, functions: frames(snapshot).map(|frame| frame.function.clone()).unique().collect() }
}

/// `location` is a function, or `FILE:1`.
fn resolve(snapshot: &Snapshot, location: &str) -> Result<Frame, String> {
    let file = location.strip_suffix(":1");
    let is_meant = |frame: &&Frame| {
        frame.function == location
            || frame.path.as_ref().zip(file).is_some_and(|(path, file)| Path::new(path).ends_with(file))
    };
    frames(snapshot)
        .find(is_meant)
        .cloned()
        .ok_or_else(|| "a snapshot has only the files and functions of its stacks".to_owned())
}

fn variables(snapshot: &Snapshot, Position { frame, .. }: Position) -> Result<&[Variable], String> {
    let kept = frame.checked_sub(1).map_or(Some(&snapshot.variables), |outer| snapshot.outer_variables.get(outer));
    Ok(kept.ok_or_else(|| format!("this snapshot has no variables beyond frame {}", snapshot.outer_variables.len()))?)
}

pub fn answer(
    snapshot: &Snapshot,
    ranks: &RankSet,
    positions: &[(Position, RankSet)],
    query: &RankQuery,
) -> RankAnswers {
    let mut merged = RankAnswers::default();
    for (position, ranks) in by_position(positions, ranks) {
        match answer_at(snapshot, position, &ranks, query) {
            Ok(answers) => {
                for (answer, its) in answers {
                    match answer {
                        Ok(answer) => merged.answers.add(answer, &(&its & &ranks)),
                        Err(why) => merged.failures.add(why, &(&its & &ranks)),
                    }
                }
            }
            Err(why) => merged.failures.add(why, &ranks),
        }
    }
    merged
}

type Outcomes = Vec<(Result<RankAnswer, String>, RankSet)>;

fn answer_at(snapshot: &Snapshot, position: Position, ranks: &RankSet, query: &RankQuery) -> Result<Outcomes, String> {
    Ok(match query {
        RankQuery::Look(_) => Vec::new(),
        RankQuery::Resolve(request) => vec![(Ok(request.pack(resolve(snapshot, &request.location)?)), ranks.clone())],
        RankQuery::AllStacks(request) => {
            snapshot.threads.iter().map(|(stack, its)| (Ok(request.pack(stack.clone())), its.clone())).collect()
        }
        RankQuery::Locals(request) => {
            let values = variables(snapshot, position)?
                .iter()
                .flat_map(|variable| variable.values.iter().map(move |value| (&variable.name, value)));
            let answer =
                |name: &String, value| request.pack(NamedValue { name: name.clone(), expression: None, value });
            values.map(|(name, (value, its))| (Ok(answer(name, value.clone())), its.clone())).collect()
        }
        RankQuery::Print(request) => {
            let is_meant = |variable: &&Variable| {
                variable.name == request.expression && variable.values.iter().any(|(_, its)| its.overlaps(ranks))
            };
            let variable = variables(snapshot, position)?.iter().find(is_meant);
            let values = &variable.ok_or("a snapshot has only the variables that `locals` lists")?.values;
            let others = (Err("not in the snapshot".to_owned()), ranks - &values.iter().map(|(_, its)| its).sum());
            values
                .iter()
                .map(|(value, its)| (value.clone().map(|text| request.pack(text)), its.clone()))
                .chain([others])
                .collect()
        }
        _ => return Err("a snapshot has no live ranks".to_owned()),
    })
}
