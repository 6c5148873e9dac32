//! Completes a command line from the names that the session has met.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{find, summaries};
use crate::model::{Body, Names, Selector, State};

#[derive(Default)]
pub struct Vocabulary {
    pub names: Names,
    sets: BTreeSet<String>,
    variables: BTreeSet<String>,
    /// Of the expression that was last asked about.
    members: Option<(String, Vec<String>)>,
}

impl Vocabulary {
    pub fn learn(&mut self, body: &Body) {
        match body {
            Body::Names(names) => self.names = names.clone(),
            Body::Members(owner, names) => self.members = Some((owner.clone(), names.clone())),
            Body::Groups { .. } | Body::Frames(_) | Body::Focus(_) => self.members = None,
            Body::Set(name, _) => drop(self.sets.insert(name.clone())),
            Body::Variables(variables) => {
                let names = variables.iter().map(|variable| variable.name.clone());
                self.variables.extend(names.filter(|name| name.chars().all(is_in_name)));
            }
            _ => {}
        }
    }

    /// The expression whose members the end of `line` asks for, unless they are known.
    pub fn lacks_members_of<'a>(&self, line: &'a str) -> Option<&'a str> {
        owner(line).filter(|owner| self.members.as_ref().is_none_or(|(known, _)| known != owner))
    }

    /// The words that stand for rank sets.
    pub fn sets(&self) -> impl Iterator<Item = &str> {
        self.sets.iter().map(String::as_str).chain(["all", "diverged"]).chain(State::ALL.map(State::name))
    }

    /// Where the last word of `line` starts, and what it may become. The command's usage says what fits there.
    pub fn complete(&self, line: &str) -> (usize, Vec<String>) {
        let mut rest = line.trim_start();
        while let Some((set, inner)) = rest.strip_prefix("on ").map(|after| Selector::split(after.trim_start())) {
            if inner.is_empty() && (set.is_empty() || !rest.ends_with(' ')) {
                break;
            }
            rest = inner;
        }
        let (usage, is_first) = match rest.split_once(' ') {
            Some((command, arguments)) => {
                (find(command).map_or("", |entry| entry.usage), !arguments.trim_start().contains(' '))
            }
            None => ("COMMAND", true),
        };
        let locates = usage.contains("LOC") && (is_first || rest.contains("--stop-all") && !rest.contains(" if"));
        let start = line.trim_end_matches(|c: char| is_in_name(c) || (locates && ".:/-".contains(c))).len();
        let typed = if line[..start].ends_with('%') { line[start..].to_lowercase() } else { line[start..].to_owned() };
        let files = self.names.files.iter().filter_map(|file| file.file.as_deref()?.rsplit('/').next());
        let words: Vec<&str> = match usage {
            _ if locates => files.chain(self.names.functions.iter().map(String::as_str)).collect(),
            _ if let Some(owner) = owner(line) => self
                .members
                .iter()
                .filter(|(known, _)| known == owner)
                .flat_map(|(_, names)| names)
                .map(String::as_str)
                .collect(),
            _ if usage.contains("SET") && !rest.contains(" if") => self.sets().collect(),
            _ if usage.contains("EXPR") => self.variables.iter().map(String::as_str).collect(),
            "COMMAND" | "help [COMMAND]" => summaries().map(|(name, _)| name).collect(),
            _ => {
                usage.split([' ', '[', ']', '|']).skip(1).filter(|word| word.starts_with(char::is_lowercase)).collect()
            }
        };
        (start, words.into_iter().filter(|word| word.starts_with(&typed)).sorted().dedup().map(str::to_owned).collect())
    }
}

/// `a[i].b` in `print 2*a[i].b->c`.
fn owner(line: &str) -> Option<&str> {
    let before = line.trim_end_matches(is_in_name);
    let path = ["->", ".", "%"].iter().find_map(|sign| before.strip_suffix(sign))?.split_once(' ')?.1;
    let mut depth = 0;
    let is_outside = |&(at, c): &(usize, char)| {
        depth += i32::from(")]".contains(c)) - i32::from("([".contains(c));
        let is_arrow = path[at..].starts_with("->") || path[..at + c.len_utf8()].ends_with("->");
        depth < 0 || (depth == 0 && !is_in_name(c) && !".%:([".contains(c) && !is_arrow)
    };
    let start = path.char_indices().rev().find(is_outside).map_or(0, |(at, c)| at + c.len_utf8());
    Some(&path[start..]).filter(|owner| owner.starts_with(|c: char| c.is_alphabetic() || "_(".contains(c)))
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_argument_is_completed_from_its_own_kind_of_name() {
        let names = Names { files: Vec::new(), functions: vec!["relax".into()] };
        let vocabulary = Vocabulary {
            names,
            sets: ["rim".into()].into(),
            variables: ["residual".into()].into(),
            members: Some(("a[i + 1].b->c".into(), vec!["rho".into()])),
        };
        for (line, start, words) in [
            ("resta", 0, "restart"),
            ("b r", 2, "relax"),
            ("break relax if 2*r", 17, "residual"),
            ("focus all,!r", 11, "rim running"),
            ("on ri", 3, "rim"),
            ("on rim p r", 9, "residual"),
            ("on rim re", 7, "restart restore"),
            ("catch ", 6, "fpe throw"),
            ("p f(2*a[i + 1].b->c.r", 20, "rho"),
        ] {
            assert_eq!(vocabulary.complete(line), (start, words.split(' ').map(String::from).collect()), "{line}");
        }
    }
}
