//! The Values pane: displayed expressions and locals as a tree, with what the last move has changed.

use std::collections::{HashMap, HashSet};

use super::row::{Row, Target};
use crate::model::{RankSet, Value, Variable};
use crate::report::{Line, Role, values};

type Values = Vec<(Value, RankSet)>;

#[derive(Default)]
pub struct ValueTree {
    pub displays: Vec<Variable>,
    pub locals: Vec<Variable>,
    /// Shown in place of the locals.
    pub excuse: Option<String>,
    /// By expression.
    pub parts: HashMap<String, Result<Vec<Variable>, String>>,
    open: HashSet<String>,
    /// The function that the values were read in.
    pub function: String,
    /// The ranks that the values are of, if the focus has others too.
    pub subset: Option<RankSet>,
    /// By function and key, from before the last move.
    before: HashMap<(String, String), Values>,
}

/// A row's key is its expression where it has one.
fn key(parent: &str, variable: &Variable) -> String {
    variable.expression.clone().unwrap_or_else(|| format!("{parent}{}", variable.name))
}

impl ValueTree {
    /// Each variable in sight, with its depth and key.
    fn visible(&self) -> Vec<(usize, String, &Variable)> {
        let roots = self
            .displays
            .iter()
            .chain(self.locals.iter().filter(|local| self.displays.iter().all(|shown| shown.name != local.name)));
        let (mut ahead, mut rows): (Vec<_>, Vec<_>) =
            (roots.rev().map(|root| (0, key("", root), root)).collect(), Vec::new());
        while let Some((depth, own, variable)) = ahead.pop() {
            let parts = self
                .parts
                .get(&own)
                .filter(|_| self.open.contains(&own) && variable.expression.is_some())
                .and_then(|parts| parts.as_ref().ok());
            ahead
                .extend(parts.into_iter().flatten().rev().map(|part| (depth + 1, key(&format!("{own} "), part), part)));
            rows.push((depth, own, variable));
        }
        rows
    }

    /// The expressions among `variables` whose parts are wanted.
    pub fn open_among(&self, variables: &[Variable]) -> Vec<String> {
        variables
            .iter()
            .filter_map(|variable| variable.expression.clone())
            .filter(|expression| self.open.contains(expression))
            .collect()
    }

    /// Returns whether it is open now.
    pub fn toggle(&mut self, key: &str) -> bool {
        !self.open.remove(key) && self.open.insert(key.to_owned())
    }

    pub fn note_move(&mut self) {
        let seen = self
            .visible()
            .into_iter()
            .map(|(_, key, variable)| ((self.function.clone(), key), variable.values.clone()))
            .collect();
        self.before = seen;
    }

    fn has_changed(&self, key: &str, now: &Values) -> bool {
        let before = self.before.get(&(self.function.clone(), key.to_owned())).filter(|before| *before != now);
        before.is_some_and(|before| {
            let held: HashMap<&Value, &RankSet> = before.iter().map(|(value, ranks)| (value, ranks)).collect();
            let known: RankSet = held.values().copied().sum();
            now.iter().any(|(value, ranks)| {
                !(&(ranks & &known) - held.get(value).copied().unwrap_or(&RankSet::default())).is_empty()
            })
        })
    }

    pub fn rows(&self) -> Vec<Row> {
        let visible = self.visible();
        let width = visible
            .iter()
            .map(|(depth, _, variable)| 2 * depth + variable.name.chars().count())
            .max()
            .unwrap_or(0)
            .min(14);
        let mut rows = Vec::new();
        for (depth, key, variable) in visible {
            let shown = values::without_addresses(&variable.values);
            let (differs, is_open) = (shown.len() > 1, self.open.contains(&key));
            let handle = match is_open {
                _ if variable.expression.is_none() && !differs => ' ',
                true => '▾',
                false => '▸',
            };
            let is_cut = values::only_start_alike(&shown);
            let (role, mark) =
                if differs { (Role::Diverged, '≠') } else { (Role::Function, if is_cut { '≈' } else { '=' }) };
            let line = Line::of(Role::Changed, if self.has_changed(&key, &variable.values) { "*" } else { " " })
                .with(Role::Faint, format!("{}{handle} ", "  ".repeat(depth)))
                .with(role, format!("{:1$} {mark} ", variable.name, width.saturating_sub(2 * depth)))
                .join(values::summary(&shown));
            let expression = variable.expression.clone().or((depth == 0).then(|| variable.name.clone()));
            let indent = || Line::of(Role::Plain, "  ".repeat(depth + 2));
            rows.push(Row {
                line,
                target: Target::Value { key: key.clone(), expression, has_parts: variable.expression.is_some() },
            });
            match self.parts.get(&key) {
                _ if !is_open => {}
                Some(Err(why)) => rows.push(indent().with(Role::Error, why).into()),
                _ if variable.expression.is_none() && differs => rows.extend(shown.chunks(1).map(|one| Row {
                    line: indent().join(values::side_by_side(one)),
                    target: Target::Ranks(one[0].1.clone(), None),
                })),
                _ => {}
            }
        }
        rows.extend(self.excuse.iter().map(|why| Line::of(Role::Faint, why).into()));
        rows
    }
}
