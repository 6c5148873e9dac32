//! The merged source view: one file, with each group's ranks beside its line.

use std::collections::BTreeMap;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Modifier;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Wrap};

use super::boxed;
use crate::model::{Group, State};
use crate::report::{Role, printable, text};
use crate::tui::app::App;
use crate::tui::source::File;
use crate::tui::theme;

type Labels = BTreeMap<u32, (Role, String)>;

pub fn draw(frame: &mut Frame<'_>, area: Rect, app: &App) {
    let source = &app.source;
    let name = source.frame.as_ref().map_or("Source", |shown| shown.file.as_deref().unwrap_or(&shown.function));
    let mut block = boxed(format!(" {} ", printable(name)));
    let (path, lines, pieces) = match (source.path(), source.file()) {
        (Some(path), Some(File::Loaded { lines, pieces })) => (path, lines, pieces),
        (_, file) => {
            let note = match file {
                Some(File::Missing(why)) => printable(why),
                Some(_) => "reading the source".to_owned(),
                None => "There is no source line for this place. If it is your code, compile it with -g.".to_owned(),
            };
            return frame.render_widget(Paragraph::new(note).wrap(Wrap { trim: true }).block(block), area);
        }
    };

    let inner = block.inner(area);
    let labels = labels(app, path, (usize::from(inner.width) / 5).clamp(8, 24));
    let shown = source.top..(source.top + u32::from(inner.height)).min(lines.len() as u32 + 1).max(source.top);
    block = block.title_top(out_of_sight("▲", labels.range(..shown.start).rev()));
    block = block.title_bottom(out_of_sight("▼", labels.range(shown.end..)));
    frame.render_widget(block, area);

    let label_width = labels.values().map(|(_, label)| label.chars().count()).max().unwrap_or(0).max(7);
    let digits = lines.len().to_string().len();
    let gutter = |number: u32| {
        let label = match labels.get(&number) {
            Some((role, label)) => {
                let stands_out = matches!(role, Role::Diverged | Role::State(State::Crashed));
                let style = if stands_out { theme::role(*role).patch(theme::CHOSEN) } else { theme::role(*role) };
                Span::styled(format!("{label:label_width$} ▶"), style)
            }
            None => Span::raw(" ".repeat(label_width + 2)),
        };
        let here = app
            .view
            .breakpoints
            .iter()
            .filter(|breakpoint| breakpoint.resolved.as_ref().is_some_and(|place| place.is_at(path, number)));
        let mark =
            here.map(|breakpoint| breakpoint.enabled).max().map_or(" ", |enabled| if enabled { "■" } else { "□" });
        let style = if number == source.cursor { theme::CHOSEN } else { theme::role(Role::Faint) };
        Line::from(vec![label, Span::styled(mark, theme::BREAKPOINT), Span::styled(format!("{number:digits$}"), style)])
    };
    let code = |number: u32| {
        let index = number as usize - 1;
        let line: Line<'_> = match pieces.get(index) {
            Some(pieces) => pieces.iter().map(|(syntax, text)| Span::styled(text, theme::syntax(*syntax))).collect(),
            None => Line::raw(&lines[index]),
        };
        if labels.contains_key(&number) { line.patch_style(Modifier::BOLD) } else { line }
    };
    let [left, right] = Layout::horizontal([Length((label_width + digits + 4) as u16), Fill(1)]).areas(inner);
    frame.render_widget(Paragraph::new(shown.clone().map(gutter).collect::<Vec<_>>()), left);
    frame.render_widget(Paragraph::new(shown.map(code).collect::<Vec<_>>()).scroll((0, source.shift)), right);
}

/// The label of each line of `path` that a group is on. Ranks outside the focus yield to those in it.
fn labels(app: &App, path: &str, width: usize) -> Labels {
    let of = |groups: &[Group]| -> Labels {
        let mut lines: BTreeMap<u32, Vec<&Group>> = BTreeMap::new();
        for group in groups {
            let frame = group.selected_frame().filter(|frame| frame.path.as_deref() == Some(path));
            frame.and_then(|frame| frame.line).into_iter().for_each(|line| lines.entry(line).or_default().push(group));
        }
        lines.into_iter().filter_map(|(line, groups)| Some((line, text::gutter_label(&groups, width)?))).collect()
    };
    let faint = |(line, (_, label)): (u32, (Role, String))| {
        (line, (Role::Faint, "·".chars().chain(label.chars().skip(1)).collect()))
    };
    of(&app.view.unfocused).into_iter().map(faint).chain(of(&app.view.groups)).collect()
}

/// The nearest groups beyond one edge of the view, for that edge's border.
fn out_of_sight<'a>(arrow: &str, labels: impl Iterator<Item = (&'a u32, &'a (Role, String))>) -> Line<'static> {
    let span = |(line, (role, label)): (&u32, &(Role, String))| {
        Span::styled(format!(" {arrow} {label} at {line} "), theme::role(*role))
    };
    labels.take(2).map(span).collect::<Line<'_>>().right_aligned()
}
