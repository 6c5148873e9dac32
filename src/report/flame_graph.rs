//! A profile's stacks as a flame graph, with the outermost function at the top, and folded for other tools.

use std::collections::BTreeMap;

use html_escape::{encode_double_quoted_attribute, encode_text};
use itertools::Itertools;

use super::{Line, Role, printable};
use crate::model::{Profile, Sample, TimeUse};

const DEEPEST: usize = 24;

struct Bar {
    name: String,
    /// In parts of the whole.
    start: f64,
    width: f64,
    is_wait: bool,
}

/// Each path of names from the outermost, with its samples, and whether it ends in a wait for ranks.
fn paths(profile: &Profile) -> BTreeMap<Vec<String>, (u64, bool)> {
    let mut paths: BTreeMap<Vec<String>, (u64, bool)> = BTreeMap::new();
    for (Sample { place, time_use }, count) in &profile.stacks {
        let names =
            place.stack.frames.iter().rev().map(|frame| &frame.function).chain(&place.call).chain(&place.mpi_call);
        let names =
            names.map(|name| printable(name).replace(';', ",")).pad_using(1, |_| "(not in your code)".to_owned());
        let entry = paths.entry(names.collect()).or_default();
        *entry = (entry.0 + count, *time_use == TimeUse::Mpi);
    }
    paths
}

pub fn folded(profile: &Profile) -> String {
    paths(profile).iter().map(|(names, (count, _))| format!("{} {count}\n", names.join(";"))).collect()
}

fn rows(profile: &Profile) -> Vec<Vec<Bar>> {
    let (paths, weight) = (paths(profile).into_iter().collect_vec(), profile.weight());
    let row = |depth: usize| {
        let (mut bars, mut start) = (Vec::new(), 0.0);
        for alike in paths.chunk_by(|one, other| one.0.get(..=depth) == other.0.get(..=depth)) {
            let width = alike.iter().map(|(_, (count, _))| *count as f64).sum::<f64>() / weight;
            let is_wait = alike.iter().all(|(names, (_, is_wait))| *is_wait && names.len() == depth + 1);
            bars.extend(alike[0].0.get(depth).map(|name| Bar { name: name.clone(), start, width, is_wait }));
            start += width;
        }
        bars
    };
    (0..DEEPEST).map(row).take_while(|bars| !bars.is_empty()).collect()
}

pub fn lines(profile: &Profile, columns: usize) -> Vec<Line> {
    let column = |part: f64| (part * columns as f64).round() as usize;
    let line = |bars: Vec<Bar>| {
        let (mut line, mut used) = (Line::default(), 0);
        for Bar { name, start, width, is_wait } in bars {
            let (left, right) = (column(start), column(start + width));
            let Some(room) = right.checked_sub(left + 1) else { continue };
            let label = format!("{name} {:.0}% ", 100.0 * width);
            line = line.with(Role::Plain, " ".repeat(left.saturating_sub(used)));
            line = line.with(if is_wait { Role::Warning } else { Role::Location }, format!("│{label:─<room$.room$}"));
            used = right;
        }
        line
    };
    rows(profile).into_iter().map(line).take_while(|line| !line.spans().is_empty()).collect()
}

pub(super) fn html(profile: &Profile) -> String {
    let bar = |Bar { name, start, width, is_wait }: Bar| {
        let (class, left, width) = (if is_wait { "warning" } else { "location" }, 100.0 * start, 100.0 * width);
        let title = encode_double_quoted_attribute(&name);
        format!(
            "<span class={class} style='left:{left:.2}%;width:{width:.2}%' title=\"{title} {width:.1}%\">{}</span>",
            encode_text(&name)
        )
    };
    rows(profile)
        .into_iter()
        .map(|bars| format!("<div class=flames>{}</div>\n", bars.into_iter().map(bar).join("")))
        .collect()
}
