//! When a task is done: conditions on the debugger's state, and on an answer that the student got.

use serde::Deserialize;

use super::source_lines::line_of;
use crate::command;
use crate::model::{Body, Frame, RankSet, Reason, Reply, Selector, State, Verdict, View};
use crate::report::text;

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Goal {
    at: Option<String>,
    breakpoint: Option<String>,
    groups: Option<usize>,
    focus: Option<String>,
    state: Option<String>,
    command: Option<String>,
    reason: Option<String>,
    verdict: Option<String>,
    shows: Option<String>,
}

/// An absent condition holds.
fn is(wanted: &Option<String>, actual: Option<&str>) -> bool {
    wanted.as_ref().is_none_or(|wanted| actual.is_some_and(|actual| wanted.trim().eq_ignore_ascii_case(actual)))
}

fn ranks(set: &str, all: &RankSet) -> Result<RankSet, String> {
    set.parse::<Selector>()?.evaluate(all, |_| Err("focus takes only numbers, ranges and all".to_owned()))
}

impl Goal {
    pub fn check(&self, source: &str, all: &RankSet) -> Result<(), String> {
        let one_of = |key: &str, wanted: &Option<String>, names: &[&str]| match names
            .iter()
            .any(|name| is(wanted, Some(name)))
        {
            true => Ok(()),
            false => Err(format!("{key} must be one of {}", names.join(", "))),
        };
        if *self == Self::default() {
            return Err("done has no condition".to_owned());
        }
        if let Some(text) = self.at.iter().chain(&self.breakpoint).find(|text| line_of(source, text).is_none()) {
            return Err(format!("no line of the source has '{text}'"));
        }
        self.focus.iter().try_for_each(|set| ranks(set, all).map(drop))?;
        one_of("state", &self.state, &State::ALL.map(State::name))?;
        one_of("reason", &self.reason, &Reason::ALL.map(Reason::name))?;
        one_of("verdict", &self.verdict, &Verdict::ALL.map(Verdict::name))?;
        one_of("command", &self.command, &command::summaries().map(|(name, _)| name).collect::<Vec<_>>())
    }

    pub fn needs_place(&self) -> bool {
        self.at.is_some()
    }

    pub fn needs_restart(&self) -> bool {
        self.command.is_some() && is(&self.command, Some("restart"))
    }

    pub fn needs_reply(&self) -> bool {
        [&self.command, &self.reason, &self.verdict, &self.shows].iter().any(|condition| condition.is_some())
    }

    pub fn is_met_by(&self, reply: &Reply) -> bool {
        let (reason, diagnosis) = match &reply.body {
            Body::Groups { reason, aftermath, .. } => (*reason, aftermath.deadlock.as_ref()),
            Body::Diagnosis(diagnosis) => (None, Some(diagnosis)),
            _ => (None, None),
        };
        let shows = |wanted: &String| {
            reply.command.contains(wanted) || text::reply(reply).iter().any(|line| line.to_string().contains(wanted))
        };
        reply.error.is_none()
            && is(&self.command, command::verb(&reply.command))
            && is(&self.reason, reason.map(Reason::name))
            && is(&self.verdict, diagnosis.map(|diagnosis| diagnosis.verdict.name()))
            && self.shows.as_ref().is_none_or(shows)
    }

    /// `find` gives the line that has a text.
    pub fn holds_in(&self, view: &View, find: impl Fn(&str) -> Option<u32>) -> bool {
        let is_on = |frame: Option<&Frame>, text: &str| {
            frame.is_some_and(|frame| frame.line.is_some() && frame.line == find(text))
        };
        let states = || view.all_groups().map(|group| group.place.state);
        let is_focus = |set: &String| ranks(set, &view.all).as_ref() == Ok(&view.focus);
        view.job.is_some()
            && self.at.as_ref().is_none_or(|text| view.groups.iter().all(|group| is_on(group.place.frame(), text)))
            && self
                .breakpoint
                .as_ref()
                .is_none_or(|text| view.breakpoints.iter().any(|point| is_on(point.resolved.as_ref(), text)))
            && self
                .groups
                .is_none_or(|count| states().count() == count && states().all(|state| state != State::Running))
            && self.focus.as_ref().is_none_or(is_focus)
            && states().any(|state| is(&self.state, Some(state.name())))
    }
}
