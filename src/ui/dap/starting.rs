//! What `launch` and `attach` ask for.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use serde::Deserialize;

use crate::job::slurm::JobId;
use crate::model::{Checks, host_list, limits};
use crate::session::{JobChoice, LaunchRequest, Options, Start};

/// Editors that ask the user for a number pass it on as text.
#[derive(Deserialize)]
#[serde(untagged)]
enum NumberOrText {
    Number(i64),
    Text(String),
}

impl NumberOrText {
    fn text(self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text.trim().to_owned(),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    program: String,
    #[serde(default)]
    args: Vec<NumberOrText>,
    cwd: Option<PathBuf>,
    #[serde(default)]
    env: BTreeMap<String, NumberOrText>,
    ranks: Option<NumberOrText>,
    #[serde(default)]
    launcher: Vec<NumberOrText>,
    check: Option<String>,
    #[serde(default)]
    pub stop_on_entry: bool,
}

impl Launch {
    pub fn start(self, options: &mut Options) -> Result<Start, String> {
        let count = |text: String| {
            let count = text.parse().ok().filter(|count| (1..=limits::RANKS).contains(count));
            count.ok_or(format!("\"ranks\" must be a number from 1 up, not '{text:.20}'"))
        };
        let ranks = self.ranks.map(NumberOrText::text).map(count).transpose()?;
        match (ranks, self.launcher.is_empty()) {
            (Some(_), false) => {
                return Err(
                    "give \"ranks\" or \"launcher\", not both: the launcher has its own number of ranks".to_owned()
                );
            }
            (None, true) if JobId::current().is_none() => {
                return Err("outside an allocation, give \"ranks\" or \"launcher\"".to_owned());
            }
            _ => {}
        }
        if let Some(name) = self.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(format!("\"env\": '{name:.20}' is no name of a variable; write {{\"NAME\": \"value\"}}"));
        }
        if let Some(folder) = &self.cwd {
            std::env::set_current_dir(folder)
                .map_err(|error| format!("\"cwd\": cannot enter {}: {error}", folder.display()))?;
        }
        options.checks = self.check.map(|list| list.parse::<Checks>()).transpose()?;
        options.records |= options.checks.is_some();
        let text = |word: NumberOrText| if let NumberOrText::Text(text) = word { text } else { word.text() };
        let words = self.launcher.into_iter().map(text).chain([self.program]).chain(self.args.into_iter().map(text));
        let environment = self.env.into_iter().map(|(name, value)| (name, text(value))).collect();
        Ok(Start::Launch(LaunchRequest { ranks, words: words.map(OsString::from).collect(), input: None, environment }))
    }
}

/// Gives the start for the files of a job that has ended, and the programs that have moved since.
pub type Opener<'a> = &'a dyn Fn(Vec<PathBuf>, Vec<PathBuf>, Option<String>) -> anyhow::Result<Start>;

#[derive(Deserialize)]
pub struct Attach {
    job: Option<NumberOrText>,
    hosts: Option<String>,
    /// `--name`. Editors have taken `name` for the title of a configuration.
    matching: Option<String>,
    #[serde(default)]
    files: Vec<PathBuf>,
    program: Option<PathBuf>,
}

impl Attach {
    pub fn start(self, open: Opener<'_>) -> Result<Start, String> {
        let job = self.job.map(NumberOrText::text).filter(|job| !job.is_empty());
        match [job.is_some(), self.hosts.is_some(), !self.files.is_empty()] {
            [false, false, true] => open(self.files, self.program.into_iter().collect(), self.matching)
                .map_err(|error| format!("{error:#}")),
            [_, false, false] | [false, true, false] => Ok(Start::Attach(JobChoice {
                job: job.map(|job| job.parse()).transpose().map_err(|why| format!("\"job\": {why}"))?,
                hosts: self
                    .hosts
                    .as_deref()
                    .map(host_list::expand)
                    .transpose()
                    .map_err(|why| format!("\"hosts\": {why}"))?,
                name: self.matching,
            })),
            _ => Err("give only one of \"job\", \"hosts\" and \"files\"".to_owned()),
        }
    }
}
