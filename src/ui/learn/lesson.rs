//! A lesson as its folder holds it. `docs/teaching.md` describes the format.

use std::path::Path;

use include_dir::{Dir, include_dir};
use itertools::Itertools;
use serde::Deserialize;

use super::goal::Goal;
use super::source_lines::line_of;
use crate::model::{Checks, RankSet, limits};
use crate::{command, system};

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/assets/lessons");
const GUIDE: &str = "lesson.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lesson {
    /// Its folder's, without a leading number.
    #[serde(skip)]
    pub name: String,
    /// The text of `source`.
    #[serde(skip)]
    pub original: String,
    pub title: String,
    pub source: String,
    /// Further files of the program, and their texts.
    #[serde(default)]
    pub other_sources: Vec<String>,
    #[serde(skip)]
    pub other_originals: Vec<String>,
    #[serde(default, rename = "solution")]
    _solution: String,
    pub ranks: std::num::NonZeroU16,
    #[serde(default)]
    pub attach: bool,
    /// As `--check` takes it.
    pub check: Option<String>,
    #[serde(rename = "task")]
    pub tasks: Vec<Task>,
    pub fix: Fix,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub say: String,
    pub done: Goal,
    #[serde(default)]
    pub then: String,
    #[serde(default)]
    pub hints: Vec<String>,
    #[serde(default)]
    pub answer: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fix {
    pub say: String,
    #[serde(default)]
    pub hints: Vec<String>,
    pub output: Vec<String>,
    #[serde(default)]
    pub then: String,
}

/// `text` with each `{TEXT}` as the number that `find` gives it, or the first TEXT that has none.
pub fn fill_in(text: &str, find: impl Fn(&str) -> Option<u32>) -> Result<String, String> {
    let fill = |part: &str| {
        let mut pieces = part.split('{');
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.try_fold(start, |text, piece| {
            let (wanted, rest) = piece.split_once('}').ok_or(piece)?;
            Ok::<_, String>(format!("{text}{}{rest}", find(wanted).ok_or(wanted)?))
        })
    };
    Ok(text.split("{{").map(fill).collect::<Result<Vec<_>, _>>()?.join("{"))
}

impl Lesson {
    pub fn built_in() -> Result<Vec<Self>, String> {
        let read = |folder: &Dir<'_>| {
            let text = |name: &str| {
                folder.get_file(folder.path().join(name)).and_then(|file| file.contents_utf8()).unwrap_or_default()
            };
            let lesson: Self =
                toml::from_str(text(GUIDE)).map_err(|error| format!("{}: {error}", folder.path().display()))?;
            lesson.completed(folder.path(), |name| Ok(text(name).to_owned()))
        };
        BUILT_IN.dirs().sorted_by_key(|folder| folder.path()).map(read).collect()
    }

    /// `choice` is a number, a name, or the path of a folder.
    pub fn find(choice: &str) -> Result<Self, String> {
        if choice.contains('/') {
            return Self::read(Path::new(choice.trim_end_matches(GUIDE)));
        }
        let (all, wanted) = (Self::built_in()?, choice.trim().to_lowercase());
        let names = all.iter().map(|lesson| &lesson.name).join(", ");
        let is_meant = |(number, lesson): &(usize, Self)| {
            wanted.parse() == Ok(*number) || wanted == lesson.name || wanted == format!("{number:02}-{}", lesson.name)
        };
        match (1..).zip(all).find(is_meant) {
            Some((_, lesson)) => Ok(lesson),
            None if Path::new(choice).is_dir() => Self::read(Path::new(choice)),
            None => Err(format!("there is no lesson '{choice}'; give its number, a folder, or one of {names}")),
        }
    }

    fn read(folder: &Path) -> Result<Self, String> {
        let lesson: Self = system::read_toml(&folder.join(GUIDE))?;
        let read = |name: &str| {
            let path = folder.join(name);
            system::read_text(&path, limits::SOURCE_BYTES)
                .map_err(|error| format!("cannot read the lesson's source {}: {error}", path.display()))
        };
        let mut lesson = lesson.completed(&folder.canonicalize().map_err(|error| error.to_string())?, read)?;
        if Self::built_in()?.iter().any(|other| other.name == lesson.name) {
            lesson.name.insert_str(0, "own-");
        }
        Ok(lesson)
    }

    fn completed(self, folder: &Path, read: impl Fn(&str) -> Result<String, String>) -> Result<Self, String> {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let name = name
            .split_once('-')
            .filter(|(number, _)| number.parse::<u32>().is_ok())
            .map_or(&*name, |(_, name)| name)
            .to_owned();
        let other_originals = self.other_sources.iter().map(|name| read(name)).try_collect()?;
        let lesson = Self { name, original: read(&self.source)?, other_originals, ..self };
        lesson.check().map_err(|why| format!("{}: {why}", folder.join(GUIDE).display()))?;
        Ok(lesson)
    }

    /// Each with its text, in the order in which they are compiled.
    pub fn files(&self) -> impl Iterator<Item = (&String, &String)> {
        self.other_sources.iter().zip(&self.other_originals).chain([(&self.source, &self.original)])
    }

    pub fn checks(&self) -> Result<Option<Checks>, String> {
        self.check.as_deref().map(str::parse).transpose()
    }

    /// A slip must stop the teacher now, not the student half way.
    fn check(&self) -> Result<(), String> {
        if self.files().any(|(name, _)| name.contains('/') || name.starts_with(['-', '.']))
            || self.name.trim_matches('.').is_empty()
        {
            return Err("source must be a plain file name, in a folder that has a name".to_owned());
        }
        self.checks()?;
        if self.fix.output.is_empty() {
            return Err("fix.output must have a line that the mended program prints".to_owned());
        }
        let filled = |text: &String| {
            fill_in(text, |wanted| line_of(&self.original, wanted))
                .map_err(|wanted| format!("no line of {} has '{wanted}'; write {{{{ for a brace", self.source))
        };
        let check = |task: &Task| {
            task.hints.iter().chain([&task.say, &task.then]).try_for_each(|text| filled(text).map(drop))?;
            task.answer.iter().try_for_each(|line| command::parse(&filled(line)?).transpose().map(drop))?;
            task.done.check(&self.original, &RankSet::below(self.ranks.get().into()))
        };
        (1..)
            .zip(&self.tasks)
            .try_for_each(|(number, task)| check(task).map_err(|why| format!("task {number}: {why}")))?;
        self.fix.hints.iter().chain([&self.fix.say, &self.fix.then]).try_for_each(|text| filled(text).map(drop))
    }
}
