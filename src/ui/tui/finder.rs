//! The fuzzy finder: one list of files, functions, commands and rank sets.

use std::cmp::Reverse;

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;

use crate::command::{self, Vocabulary};
use crate::model::Frame;

const SHOWN: usize = 100;

#[derive(Clone)]
pub enum Choice {
    File(Frame),
    Run(String),
    /// A command that needs more words.
    Type(String),
}

#[derive(Clone)]
pub struct Item {
    pub kind: &'static str,
    pub name: String,
    pub note: &'static str,
    pub choice: Choice,
}

/// The lines that `search` has found.
pub fn matches(lines: &[(Frame, String)]) -> Vec<Item> {
    let item = |(place, text): &(Frame, String)| {
        let name = format!("{}  {text:.200}", place.location().unwrap_or_default());
        Item { kind: "line", name, note: "", choice: Choice::File(place.clone()) }
    };
    lines.iter().map(item).collect()
}

/// The best matches first.
pub fn find(vocabulary: &Vocabulary, pattern: &str) -> Vec<Item> {
    let matcher = SkimMatcherV2::default().ignore_case();
    let pattern: String = pattern.split_whitespace().collect();
    let mut found: Vec<(i64, Item)> = Vec::new();
    let mut offer = |kind: &'static str, name: &str, note: &'static str, choice: &dyn Fn() -> Choice| {
        // A command is also found by a word of what it does.
        let score =
            matcher.fuzzy_match(name, &pattern).or(note.to_lowercase().contains(&pattern.to_lowercase()).then_some(0));
        found.extend(score.map(|score| (score, Item { kind, name: name.to_owned(), note, choice: choice() })));
    };
    for file in &vocabulary.names.files {
        offer("file", file.file.as_deref().unwrap_or_default(), "", &|| Choice::File(file.clone()));
    }
    for function in &vocabulary.names.functions {
        offer("function", function, "", &|| Choice::Run(format!("list {function}")));
    }
    for set in vocabulary.sets() {
        offer("set", set, "", &|| Choice::Run(format!("focus {set}")));
    }
    for (name, summary) in command::summaries() {
        // What would act on everything, or end the job, is offered on the command line first.
        let is_whole = command::parse(name).is_some_and(|parsed| parsed.is_ok())
            && !["delete", "detach", "display", "expect", "focus", "quit", "restart", "skip", "undisplay"]
                .contains(&name);
        offer("command", name, summary, &|| {
            if is_whole { Choice::Run(name.to_owned()) } else { Choice::Type(format!("{name} ")) }
        });
    }
    found.sort_by_key(|(score, item)| (Reverse(*score), if pattern.is_empty() { 0 } else { item.name.len() }));
    found.into_iter().take(SHOWN).map(|(_, item)| item).collect()
}
