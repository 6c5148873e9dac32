//! The editor's lists of breakpoints. Each request replaces one list, and those that stay keep their counts.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::job::{FrameOf, Job};
use crate::model::{Body, BreakKind, BreakRequest, Breakpoint, Command, Frame, RankSet, Selector};

/// One of any kind: each kind has only its own fields.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wish {
    line: Option<u32>,
    name: Option<String>,
    data_id: Option<String>,
    access_type: Option<String>,
    condition: Option<String>,
    hit_condition: Option<String>,
    log_message: Option<String>,
}

#[derive(Deserialize)]
struct Source {
    path: String,
}

#[derive(Deserialize)]
pub struct List {
    source: Option<Source>,
    #[serde(default)]
    breakpoints: Vec<Wish>,
    #[serde(default)]
    filters: Vec<String>,
}

#[derive(Default)]
pub struct Breakpoints {
    /// By the request's name and its file.
    lists: HashMap<(String, String), Vec<(Wish, Breakpoint)>>,
}

pub fn filters() -> Json {
    json!([{"filter": "throw", "label": "C++ throw"}, {"filter": "fpe", "label": "A NaN or an infinity is made"}])
}

pub fn data_id(frame: &FrameOf, expression: &str) -> String {
    format!("{} {} {expression}", frame.ranks, frame.number)
}

fn parse_data_id(id: &str, all: &RankSet) -> Option<(FrameOf, String)> {
    let mut words = id.splitn(3, ' ');
    let ranks = words.next()?.parse::<Selector>().ok()?.evaluate(all, |_| Err(String::new())).ok()?;
    Some((FrameOf { ranks, number: words.next()?.parse().ok()? }, words.next()?.to_owned()))
}

/// How many hits to pass over, and whether only the next one stops.
fn parse_hits(text: &str) -> Result<(u64, bool), String> {
    let (operator, number) = text.trim().split_at(text.trim().find(|c: char| c.is_ascii_digit()).unwrap_or(0));
    match (operator.trim(), number.parse::<u64>()) {
        ("" | ">=", Ok(hit @ 1..)) => Ok((hit - 1, false)),
        ("=" | "==", Ok(hit @ 1..)) => Ok((hit - 1, true)),
        (">", Ok(hit)) => Ok((hit, false)),
        _ => Err(format!("'{text:.40}' is no hit count; give 5, >= 5, > 5 or == 5")),
    }
}

async fn set(
    job: &mut Job,
    wish: &Wish,
    (list, path): &(String, String),
    first_line: u32,
) -> Result<Breakpoint, String> {
    let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
    let (passed, is_once) = given(&wish.hit_condition).map_or(Ok((0, false)), |text| parse_hits(&text))?;
    let condition = given(&wish.condition);
    if let Some(text) = condition.as_ref().filter(|text| Command::assigns(text)) {
        return Err(format!("'{text:.60}' would assign; write == to compare"));
    }
    let mut frame = FrameOf { ranks: job.view().all.clone(), number: 0 };
    let (location, kind) = match (wish.line, wish.name.as_deref(), &wish.data_id) {
        (_, Some("fpe"), _) if list == "setExceptionBreakpoints" => ("fpe".to_owned(), BreakKind::FloatError),
        (_, Some("throw"), _) if list == "setExceptionBreakpoints" => ("throw".to_owned(), BreakKind::Throw),
        (Some(line), ..) => (Frame::gdb_location(path, line.saturating_add(1 - first_line)), BreakKind::Plain),
        (_, Some(function), _) => (function.trim().to_owned(), BreakKind::Plain),
        (.., id) => {
            let (own, expression) = id
                .as_deref()
                .and_then(|id| parse_data_id(id, &frame.ranks))
                .ok_or("a breakpoint needs a line, a name or a dataId")?;
            frame = own;
            job.choose(&frame).await;
            let kinds = [("read", BreakKind::ReadWatch), ("readWrite", BreakKind::AccessWatch)];
            (
                expression,
                kinds
                    .into_iter()
                    .find(|(name, _)| wish.access_type.as_deref() == Some(name))
                    .map_or(BreakKind::Watch, |(_, kind)| kind),
            )
        }
    };
    let kind = match (given(&wish.log_message), kind) {
        (Some(message), _) => {
            let expressions = message.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.to_owned()));
            BreakKind::Trace(itertools::Itertools::pad_using(expressions, 1, |_| "0".to_owned()).collect())
        }
        (None, BreakKind::Plain) if is_once => BreakKind::Once,
        (None, kind) => kind,
    };
    let request = BreakRequest { location, condition, stops_all: kind == BreakKind::FloatError, kind };
    let Body::Breakpoint(breakpoint) = job.on(&frame.ranks, Command::Break(request)).await? else {
        return Err("it was not set".to_owned());
    };
    job.log_messages.extend(given(&wish.log_message).map(|message| (breakpoint.number, message)));
    if passed > 0 {
        job.run(Command::Ignore { number: breakpoint.number, count: passed }).await?;
    }
    Ok(breakpoint)
}

impl Breakpoints {
    pub async fn replace(&mut self, job: &mut Job, name: &str, list: List, first_line: u32) -> Json {
        let key = (name.to_owned(), list.source.map(|source| source.path).unwrap_or_default());
        let filters = list.filters.into_iter().map(|name| Wish { name: Some(name), ..Wish::default() });
        let wishes: Vec<Wish> = list.breakpoints.into_iter().chain(filters).collect();
        let (mut kept, gone): (Vec<_>, Vec<_>) =
            self.lists.remove(&key).unwrap_or_default().into_iter().partition(|(wish, _)| wishes.contains(wish));
        for (_, breakpoint) in gone {
            // The user may have deleted it in the console.
            let _ = job.run(Command::Delete(vec![breakpoint.number])).await;
        }
        let mut answers = Vec::new();
        for wish in wishes {
            let outcome = match kept.iter().find(|(known, _)| *known == wish) {
                Some((_, breakpoint)) => Ok(breakpoint.clone()),
                None => set(job, &wish, &key, first_line)
                    .await
                    .inspect(|breakpoint| kept.push((wish.clone(), breakpoint.clone()))),
            };
            answers.push(match outcome {
                Ok(own) => json!({
                    "id": own.number, "verified": !own.is_pending(), "message": own.is_pending().then_some("it waits for a library to be loaded"),
                    "line": own.resolved.and_then(|place| place.line).map(|line| (line + first_line).saturating_sub(1)),
                }),
                Err(why) => json!({"verified": false, "message": why}),
            });
        }
        self.lists.insert(key, kept);
        json!({"breakpoints": answers})
    }
}
