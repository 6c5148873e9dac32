//! Values merged by rank set, as the editor's tree.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::job::{FrameOf, Job};
use crate::model::{Body, Command, RankSet, Value, Variable};

/// The most that one request gets.
const PAGE: usize = 200;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    variables_reference: usize,
    #[serde(default)]
    start: usize,
    #[serde(default)]
    count: usize,
    filter: Option<String>,
}

#[derive(Clone)]
enum Content {
    Locals,
    Parts(String),
    /// An array of which `print` shows only the start.
    Elements {
        array: String,
        first: i64,
        count: usize,
    },
    /// A value that differs between ranks.
    ByRank(Variable, String),
}

/// A reference is its index plus one.
#[derive(Default)]
pub struct Variables(Vec<(FrameOf, Content)>);

fn text(value: &Value) -> String {
    value.clone().unwrap_or_else(|why| format!("<{why}>"))
}

fn merged(values: &[(Value, RankSet)]) -> String {
    const SHOWN: usize = 6;
    let [(only, _)] = values else {
        let first = values
            .iter()
            .take(SHOWN)
            .map(|(value, ranks)| format!("[{}] {:.60}", ranks.abridged(24), text(value)))
            .join("; ");
        return first + if values.len() > SHOWN { "; …" } else { "" };
    };
    text(only)
}

fn is_fortran(job: &Job, frame: &FrameOf) -> bool {
    let group = job.groups().into_iter().find(|group| group.ranks.overlaps(&frame.ranks));
    let file = group.and_then(|group| group.place.stack.frames.get(frame.number)?.file.clone()).unwrap_or_default();
    file.rsplit('.').next().is_some_and(|ending| ending.starts_with(['f', 'F']))
}

/// From `int [500]`, `std::vector of length 500` or `real(kind=8) (0:499)`.
fn elements(expression: &str, value: &str, kind: &str) -> Option<Content> {
    let content = |array: String, first: i64, count: usize| Some(Content::Elements { array, first, count });
    if let Some(rest) = value.strip_prefix("std::vector of length ") {
        return content(format!("({expression})._M_impl._M_start"), 0, rest.split(',').next()?.parse().ok()?);
    }
    if let Some((_, rest)) = kind.split_once('[') {
        return content(format!("({expression})"), 0, rest.split(']').next()?.parse().ok()?);
    }
    let bounds = kind.rsplit_once('(')?.1.strip_suffix(')')?;
    let (first, last) = bounds.split_once(':').unwrap_or(("1", bounds));
    let (first, last): (i64, i64) = (first.parse().ok()?, last.parse().ok()?);
    content(expression.to_owned(), first, (last - first + 1).try_into().ok()?)
}

/// `[3]` or `[3..9]` of a slice, as of the whole array.
fn shifted(name: &str, by: usize) -> String {
    let subscripts =
        name.trim_matches(['[', ']']).split("..").map(|number| number.parse::<usize>().map(|number| number + by));
    subscripts.process_results(|mut all| format!("[{}]", all.join(".."))).unwrap_or_else(|_| name.to_owned())
}

impl Variables {
    pub fn forget(&mut self) {
        self.0.clear();
    }

    fn add(&mut self, frame: &FrameOf, content: Content) -> usize {
        self.0.push((frame.clone(), content));
        self.0.len()
    }

    fn get(&self, reference: usize) -> Result<(FrameOf, Content), String> {
        self.0
            .get(reference.wrapping_sub(1))
            .cloned()
            .ok_or_else(|| "that value is gone, since the ranks have moved".to_owned())
    }

    pub fn scopes(&mut self, frame: &FrameOf) -> Json {
        let name = format!("Locals of {}", frame.ranks.abridged(24));
        json!({"scopes": [{"name": name, "presentationHint": "locals", "variablesReference": self.add(frame, Content::Locals), "expensive": false}]})
    }

    /// The ranks and the expression that a child of this name stands for.
    pub fn child(&self, job: &Job, reference: usize, name: &str) -> Result<(FrameOf, String), String> {
        let (frame, content) = self.get(reference)?;
        Ok(match content {
            Content::Locals => (frame, name.to_owned()),
            Content::ByRank(Variable { values, .. }, expression) => {
                let own = values
                    .into_iter()
                    .find(|(_, ranks)| format!("[{ranks}]") == name)
                    .ok_or("there are no such ranks")?;
                (FrameOf { ranks: own.1, ..frame }, expression)
            }
            Content::Parts(whole) | Content::Elements { array: whole, .. } => {
                let expression = match name.chars().next() {
                    Some('*') => format!("*({whole})"),
                    Some('(') => format!("{whole}{name}"),
                    Some('[') => format!(
                        "({whole}){}",
                        name.split_once("..").map_or(name.to_owned(), |(first, _)| format!("{first}]"))
                    ),
                    _ if is_fortran(job, &frame) => format!("{whole}%{name}"),
                    _ => format!("({whole}).{name}"),
                };
                (frame, expression)
            }
        })
    }

    /// Its value, and the way to its parts.
    async fn describe(&mut self, job: &mut Job, frame: &FrameOf, variable: &Variable, expression: String) -> Json {
        let content = match (&variable.values[..], &variable.expression) {
            ([_, _, ..], _) => Some(Content::ByRank(variable.clone(), expression.clone())),
            ([(Ok(value), _)], Some(whole)) if value.ends_with("...}") || value.ends_with("...)") => {
                let kind = job.in_frame(frame, Command::TypeOf { expression: whole.clone(), is_opened: false }).await;
                let kind = if let Ok(Body::Values(kinds)) = kind { merged(&kinds) } else { String::new() };
                elements(whole, value, &kind).or(Some(Content::Parts(whole.clone())))
            }
            (_, whole) => whole.clone().map(Content::Parts),
        };
        let indexed = match &content {
            Some(Content::Elements { count, .. }) => Some(*count),
            Some(Content::ByRank(Variable { values, .. }, _)) => Some(values.len()).filter(|&count| count > PAGE),
            _ => None,
        };
        json!({
            "name": variable.name, "value": merged(&variable.values), "evaluateName": expression, "indexedVariables": indexed,
            "variablesReference": content.map_or(0, |content| self.add(frame, content)),
        })
    }

    pub async fn page(&mut self, job: &mut Job, asked: &Page) -> Result<Json, String> {
        let (frame, content) = self.get(asked.variables_reference)?;
        let (mut start, most) = (asked.start, if asked.count == 0 { PAGE } else { asked.count.min(PAGE) });
        let listed = |body: Body| if let Body::Variables(all) = body { all } else { Vec::new() };
        let is_indexed = matches!(&content, Content::Elements { .. })
            || matches!(&content, Content::ByRank(whole, _) if whole.values.len() > PAGE);
        let all = match content {
            _ if asked.filter.as_deref() == Some(if is_indexed { "named" } else { "indexed" }) => Vec::new(),
            Content::Locals => listed(job.in_frame(&frame, Command::Locals).await?),
            Content::Parts(whole) => listed(job.in_frame(&frame, Command::Expand(whole)).await?),
            Content::Elements { count, .. } if start >= count => Vec::new(),
            Content::Elements { array, first, count } => {
                let (skipped, length) = (std::mem::take(&mut start), most.min(count - asked.start));
                let from = first + skipped as i64;
                let slice = if is_fortran(job, &frame) {
                    format!("{array}({from}:{})", from + length as i64 - 1)
                } else {
                    format!("{array}[{from}]@{length}")
                };
                let parts = listed(job.in_frame(&frame, Command::Expand(slice)).await?);
                parts.into_iter().map(|part| Variable { name: shifted(&part.name, skipped), ..part }).collect()
            }
            Content::ByRank(whole, _) => {
                let own = |value: &(Value, RankSet)| Variable {
                    name: format!("[{}]", value.1),
                    values: vec![value.clone()],
                    ..whole.clone()
                };
                whole.values.iter().map(own).collect()
            }
        };
        let mut described = Vec::new();
        for variable in all.iter().skip(start).take(most) {
            let (frame, expression) = self.child(job, asked.variables_reference, &variable.name)?;
            described.push(self.describe(job, &frame, variable, expression).await);
        }
        Ok(json!({"variables": described}))
    }

    pub async fn evaluate(&mut self, job: &mut Job, frame: &FrameOf, expression: String) -> Result<Json, String> {
        let print = Command::Print { expression: expression.clone(), format: None };
        let Body::Values(values) = job.in_frame(frame, print).await? else { return Err("it has no value".to_owned()) };
        let has_parts = values
            .iter()
            .flat_map(|(value, _)| value)
            .any(|text| text.starts_with("0x") || text.ends_with(['}', ')', ']']));
        let whole = Some(expression.clone()).filter(|expression| has_parts && !Command::assigns(expression));
        let described =
            self.describe(job, frame, &Variable { name: String::new(), values, expression: whole }, expression).await;
        Ok(
            json!({"result": described["value"], "variablesReference": described["variablesReference"], "indexedVariables": described["indexedVariables"]}),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_arrays_of_each_language_have_their_bounds() {
        for (value, kind, expected) in [
            ("{1...}", "int [500][2]", Some("(u) 0 500")),
            (
                "std::vector of length 900, capacity 1024 = {1...}",
                "std::vector<int>",
                Some("(u)._M_impl._M_start 0 900"),
            ),
            ("(1, ...)", "real(kind=8), allocatable (-1:498)", Some("u -1 500")),
            ("(1, ...)", "integer(kind=4) (300)", Some("u 1 300")),
            ("((1, ...)", "integer(kind=4) (300,2)", None),
        ] {
            let Some(Content::Elements { array, first, count }) = elements("u", value, kind) else {
                assert_eq!(expected, None);
                continue;
            };
            assert_eq!(Some(format!("{array} {first} {count}").as_str()), expected);
        }
        assert_eq!(shifted("[0..29]", 200), "[200..229]");
    }
}
