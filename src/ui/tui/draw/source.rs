//! The merged source view: a file, with each group's ranks beside its line.

use std::collections::BTreeMap;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Wrap};
use unicode_width::UnicodeWidthStr;

use super::parts::{badge, boxed};
use crate::model::{self, Group, RankSet, State};
use crate::report::printable;
use crate::ui::tui::app::{Active, App};
use crate::ui::tui::source::{File, find};
use crate::ui::tui::theme::Part;

struct Label {
    text: String,
    style: Style,
    stands_out: bool,
}

const PERCENT_WIDTH: usize = 5;

type Labels = BTreeMap<u32, Label>;

pub fn draw(frame: &mut Frame<'_>, app: &App<'_>) {
    let (source, layout) = (&app.source, &app.layout);
    file(frame, layout.source, app, source.frame.as_ref(), source.top, Some(source.cursor));
    if let Some(other) = app.elsewhere(true).filter(|_| !layout.beside.is_empty()) {
        let top = other.line.unwrap_or(1).saturating_sub(u32::from(layout.beside.height.saturating_sub(2)) / 2).max(1);
        file(frame, layout.beside, app, Some(other), top, None);
    }
}

/// The labels of a file in a box of this width, and the widths of the labels and of the line numbers.
fn gutter(app: &App<'_>, path: &str, width: u16) -> (Labels, usize, usize) {
    let labels = labels(app, path, (usize::from(width) / 5).clamp(8, 24));
    let lines = if let Some(File::Loaded { lines, .. }) = app.source.file(path) { lines.len() } else { 0 };
    let label_width = labels.values().map(|label| label.text.chars().count()).max().unwrap_or(0).max(7);
    let label_width = label_width + if app.pane.profile.is_some() { PERCENT_WIDTH } else { 0 };
    (labels, label_width, lines.to_string().len())
}

pub fn gutter_width(app: &App<'_>) -> usize {
    let (_, labels, digits) = gutter(app, app.source.path().unwrap_or_default(), app.layout.source.width);
    labels + digits + 3
}

fn file(frame: &mut Frame<'_>, area: Rect, app: &App<'_>, shown: Option<&model::Frame>, top: u32, cursor: Option<u32>) {
    let theme = &app.looks.theme;
    let name = shown.map_or("Source", |shown| shown.file.as_deref().unwrap_or(&shown.function));
    let mut block = boxed(app, format!(" {} ", printable(name)), false);
    let path = shown.and_then(|shown| shown.path.as_deref()).unwrap_or_default();
    let (lines, pieces) = match app.source.file(path) {
        Some(File::Loaded { lines, pieces }) => (lines, pieces),
        file => {
            let note = match file {
                Some(File::Missing(why)) => printable(why),
                Some(_) => "reading the source".to_owned(),
                None if app.view.job.as_ref().is_some_and(|job| job.saved_as.is_some()) => {
                    "There is no source line for this place. That needs the build that ran, with -g; the log says if it is missing.".to_owned()
                }
                None => "There is no source line for this place. If it is your code, compile it with -g.".to_owned(),
            };
            return frame.render_widget(Paragraph::new(note).wrap(Wrap { trim: true }).block(block), area);
        }
    };

    let inner = block.inner(area);
    let (labels, label_width, digits) = gutter(app, path, area.width);
    let shown = top..(top + u32::from(inner.height)).min(lines.len() as u32 + 1).max(top);
    block = block.title_top(out_of_sight("▲", labels.range(..shown.start).rev()));
    block = block.title_bottom(out_of_sight("▼", labels.range(shown.end..)));
    frame.render_widget(block, area);

    let gutter = |number: u32| {
        let percent = app.pane.profile.as_ref().map(|profile| profile.share_of_line(path, number));
        let label_width = label_width - percent.map_or(0, |_| PERCENT_WIDTH);
        let percent = match percent {
            Some(percent @ 0.5..) => Span::styled(format!("{percent:>3.0}% "), theme.style(Part::Warning)),
            Some(_) => Span::raw(" ".repeat(PERCENT_WIDTH)),
            None => Span::default(),
        };
        let label = labels.get(&number).map_or_else(
            || Span::raw(" ".repeat(label_width + 2)),
            |label| {
                let style = if label.stands_out { label.style.patch(theme.style(Part::Chosen)) } else { label.style };
                Span::styled(format!("{:label_width$} ▶", label.text), style)
            },
        );
        let here = app
            .view
            .breakpoints
            .iter()
            .filter(|point| point.resolved.as_ref().is_some_and(|place| place.is_at(path, number)));
        let mark = here.map(|point| point.enabled).max().map_or(" ", |enabled| if enabled { "■" } else { "□" });
        let style = theme.style(if Some(number) == cursor { Part::Chosen } else { Part::Faint });
        Line::from(vec![
            percent,
            label,
            Span::styled(mark, theme.style(Part::Breakpoint)),
            Span::styled(format!("{number:digits$}"), style),
        ])
    };
    let code = |number: u32| {
        let index = number as usize - 1;
        let line: Line<'_> = match pieces.get(index) {
            Some(pieces) => pieces
                .iter()
                .map(|(part, text)| Span::styled(text, part.map(|part| theme.style(part)).unwrap_or_default()))
                .collect(),
            None => Line::raw(&lines[index]),
        };
        if labels.contains_key(&number) { line.patch_style(Modifier::BOLD) } else { line }
    };
    let [left, right] = Layout::horizontal([Length((label_width + digits + 4) as u16), Fill(1)]).areas(inner);
    frame.render_widget(Paragraph::new(shown.clone().map(gutter).collect::<Vec<_>>()), left);
    frame.render_widget(
        Paragraph::new(shown.clone().map(code).collect::<Vec<_>>()).scroll((0, app.source.shift)),
        right,
    );

    let searched = shown
        .filter(|_| !app.search.is_empty() && app.active == Active::Source)
        .map(|number| &lines[number as usize - 1]);
    for (y, line) in (right.y..).zip(searched) {
        let column = find(line, &app.search)
            .and_then(|at| u16::try_from(line[..at].width()).ok()?.checked_sub(app.source.shift));
        let found = column.map(|column| {
            Rect::new(right.x.saturating_add(column), y, app.search.width() as u16, 1).intersection(right)
        });
        found.into_iter().for_each(|found| frame.buffer_mut().set_style(found, theme.style(Part::Found)));
    }
}

/// The label of each line of `path` that a group is on. Ranks outside the focus yield to those in it.
fn labels(app: &App<'_>, path: &str, width: usize) -> Labels {
    let mut labels = Labels::new();
    for (groups, in_focus) in [(&app.view.unfocused, false), (&app.view.groups, true)] {
        let mut lines: BTreeMap<u32, Vec<&Group>> = BTreeMap::new();
        for group in groups {
            let frame = group.selected_frame().filter(|frame| frame.path.as_deref() == Some(path));
            frame.and_then(|frame| frame.line).into_iter().for_each(|line| lines.entry(line).or_default().push(group));
        }
        labels.extend(lines.into_iter().filter_map(|(line, groups)| {
            let odd = crate::report::text::oddest(&groups)?;
            let ((symbol, style), ranks) = (badge(app, odd), groups.iter().map(|group| &group.ranks).sum::<RankSet>());
            let stands_out = in_focus && (odd.diverged || odd.place.state == State::Crashed);
            Some((line, Label { text: format!("{symbol} {}", ranks.abridged(width - 2)), style, stands_out }))
        }));
    }
    labels
}

/// The nearest groups beyond one edge of the view, for that edge's border.
fn out_of_sight<'a>(arrow: &str, labels: impl Iterator<Item = (&'a u32, &'a Label)>) -> Line<'static> {
    let span = |(line, label): (&u32, &Label)| Span::styled(format!(" {arrow} {} at {line} ", label.text), label.style);
    labels.take(2).map(span).collect::<Line<'_>>().right_aligned()
}
