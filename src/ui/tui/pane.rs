//! The lower pane's state: which tab it shows, that tab's rows, and the chosen one.

use std::collections::VecDeque;

use super::keys::Tab;
use super::row::{Row, Target};
use super::scrollback::{self, Scrollback};
use super::values::ValueTree;
use crate::model::{Diagnosis, Grid, Profile, View};
use crate::report::{self, Line, Role, flame_graph, profile, text, why};

impl From<Line> for Row {
    fn from(line: Line) -> Self {
        Self { line, target: Target::Nothing }
    }
}

pub struct ArrayView {
    pub expression: String,
    pub grid: Box<Grid>,
    /// Where the user has scrolled to; the grid follows.
    pub origin: (u64, u64),
    /// The position along each dimension beyond two.
    pub planes: Vec<u64>,
    pub shows_heat: bool,
    /// Why the grid is out of date.
    pub failure: Option<String>,
}

impl ArrayView {
    /// Along the third dimension, or with `is_outer` the fourth. Gives false if there is none.
    pub fn move_plane(&mut self, step: i32, is_outer: bool) -> bool {
        let planes = &self.grid.planes;
        let at = if self.grid.is_fortran {
            Some(is_outer.into())
        } else {
            planes.len().checked_sub(1 + usize::from(is_outer))
        };
        let Some((at, plane)) = at.and_then(|at| Some((at, planes.get(at)?))) else { return false };
        self.planes.resize(planes.len(), 0);
        self.planes[at] = self.planes[at].saturating_add_signed(step.into()).min(plane.count - 1);
        true
    }

    /// Puts the next or the previous NaN or infinity into the table's corner, and says which it is.
    pub fn go_to_oddity(&mut self, step: i32) -> String {
        let all = &self.grid.oddities;
        let here = all.iter().position(|&at| at == self.origin && !self.shows_heat);
        let index = here.map_or(0, |here| (here as i32 + step).rem_euclid(all.len() as i32) as usize);
        let Some(&at) = all.get(index) else { return "every element is finite".to_owned() };
        (self.origin, self.shows_heat) = (at, false);
        let more = if all.len() == Grid::ODDITIES { " or more" } else { "" };
        format!("at the top left: number {} of {}{more} that are not finite", index + 1, all.len())
    }
}

pub struct Pane {
    pub tab: Tab,
    /// The tab's rows as of the last frame.
    pub rows: Vec<Row>,
    pub cursor: usize,
    /// The first row in sight; in Output and Log, the rows below the last.
    pub scroll: usize,
    pub values: ValueTree,
    pub output: Scrollback,
    pub output_seen: u64,
    pub log: VecDeque<Line>,
    pub diagnosis: Option<Box<Diagnosis>>,
    pub profile: Option<std::sync::Arc<Profile>>,
    pub queues: Vec<Line>,
    pub array: Option<ArrayView>,
}

impl Pane {
    pub fn new() -> Self {
        let (rows, values, output, log, queues) = Default::default();
        Self {
            tab: Tab::Values,
            rows,
            cursor: 0,
            scroll: 0,
            values,
            output,
            output_seen: 0,
            log,
            diagnosis: None,
            profile: None,
            queues,
            array: None,
        }
    }

    pub fn show(&mut self, tab: Tab) {
        if std::mem::replace(&mut self.tab, tab) != tab || self.reads_upwards() {
            (self.cursor, self.scroll) = (0, 0);
        }
    }

    pub fn reads_upwards(&self) -> bool {
        matches!(self.tab, Tab::Output | Tab::Log)
    }

    pub fn has_cursor(&self) -> bool {
        matches!(self.tab, Tab::Values | Tab::Stacks | Tab::Breakpoints)
    }

    pub fn target(&self) -> Target {
        self.rows.get(self.cursor).filter(|_| self.has_cursor()).map_or(Target::Nothing, |row| row.target.clone())
    }

    pub fn add_to_log(&mut self, lines: impl IntoIterator<Item = Line>) {
        self.log.extend(lines);
        self.log.drain(..self.log.len().saturating_sub(scrollback::LINES));
    }

    pub fn move_by(&mut self, rows: i32) {
        let rows = rows as isize;
        match self.has_cursor() {
            true => self.cursor = self.cursor.saturating_add_signed(rows),
            false => self.scroll = self.scroll.saturating_add_signed(if self.reads_upwards() { -rows } else { rows }),
        }
    }

    /// Makes the rows for a pane of this size, and keeps the cursor among them and in sight.
    pub fn fit(&mut self, view: &View, search: &str, width: usize, height: usize) {
        let note = |text: &str| Line::of(Role::Faint, text).wrapped(width).into_iter().map(Row::from).collect();
        let wrapped = |lines: &[Line]| lines.iter().flat_map(|line| line.wrapped(width)).map(Row::from).collect();
        self.rows = match self.tab {
            Tab::Values => self.values.rows(),
            Tab::Stacks => {
                let stacks: Vec<_> =
                    view.groups.iter().map(|group| (group.place.stack_with_call(), group.ranks.clone())).collect();
                report::stack_rows(&stacks)
                    .into_iter()
                    .map(|(line, ranks, frame)| Row { line, target: Target::Ranks(ranks, frame) })
                    .collect()
            }
            Tab::Breakpoints if view.breakpoints.is_empty() => note("no breakpoints"),
            Tab::Breakpoints => {
                let rows = text::breakpoints(&view.breakpoints).into_iter().zip(&view.breakpoints);
                rows.map(|(line, point)| Row { line, target: Target::Breakpoint(point.number, point.resolved.clone()) })
                    .collect()
            }
            Tab::Output if self.output.total() == 0 => note(match &view.job {
                Some(job) if job.saved_as.is_some() => "no output was saved",
                Some(job) if !job.launched => "an attached job's output stays where it was going",
                _ => "no output yet",
            }),
            Tab::Output | Tab::Log => return self.fit_upwards(view, search, width, height),
            Tab::Why => match &self.diagnosis {
                Some(diagnosis) => {
                    wrapped(&[why::explanation(diagnosis), vec![Line::default()], why::diagram(diagnosis)].concat())
                }
                None => note("nobody has asked why yet"),
            },
            Tab::Profile => match &self.profile {
                Some(own) => wrapped(
                    &[
                        profile::summary(own),
                        vec![Line::default()],
                        flame_graph::lines(own, width),
                        profile::tables(own),
                    ]
                    .concat(),
                ),
                None => note("type :profile to sample the ranks"),
            },
            Tab::Queues => wrapped(&self.queues),
            Tab::Array if self.array.is_none() => note("choose an array among the values, or type :view EXPR"),
            Tab::Array => Vec::new(),
        };
        self.cursor = self.cursor.min(self.rows.len().saturating_sub(1));
        if self.has_cursor() {
            // Two more rows stay in sight, for the parts of one that is opened.
            self.scroll = self.scroll.max((self.cursor + 3).saturating_sub(height)).min(self.cursor);
        }
        self.scroll = self.scroll.min(self.rows.len().saturating_sub(height));
    }

    /// Only the rows in sight are made. A search leaves only the lines that have its text.
    fn fit_upwards(&mut self, view: &View, search: &str, width: usize, height: usize) {
        let lines = || -> Box<dyn Iterator<Item = Line>> {
            match self.tab {
                Tab::Output => Box::new(self.output.newest_first(&view.focus, search)),
                _ => Box::new(
                    self.log
                        .iter()
                        .rev()
                        .filter(|line| super::source::find(&line.to_string(), search).is_some())
                        .cloned(),
                ),
            }
        };
        let rows = || lines().flat_map(|line| line.wrapped(width).into_iter().rev());
        let scroll = self.scroll.min(rows().take(self.scroll.saturating_add(height)).count().saturating_sub(height));
        let mut shown: Vec<Row> = rows().skip(scroll).take(height).map(Row::from).collect();
        shown.reverse();
        (self.rows, self.scroll) = (shown, scroll);
        if self.tab == Tab::Output {
            self.output_seen = self.output.total();
        }
    }
}
