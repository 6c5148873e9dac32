//! The lower pane: values, stacks, breakpoints, output, or the log of commands.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use unicode_width::UnicodeWidthChar;

use super::boxed;
use crate::report::{self, Role};
use crate::tui::app::App;
use crate::tui::keys::Tab;
use crate::tui::theme;

pub fn draw(frame: &mut Frame<'_>, area: Rect, app: &App) {
    let mut block = boxed(tabs(app, area.width));
    let inner = block.inner(area);
    let (width, height) = (usize::from(inner.width), usize::from(inner.height));
    let from_bottom = |newest_first: &mut dyn Iterator<Item = report::Line>| {
        let mut rows: Vec<Line<'_>> =
            newest_first.flat_map(|line| wrap(&line, width).into_iter().rev()).take(height).collect();
        rows.reverse();
        (rows, app.scroll)
    };
    let (mut rows, below) = match app.tab {
        Tab::Output => from_bottom(&mut app.output.newest_first(app.scroll)),
        Tab::Log => from_bottom(&mut app.log.iter().rev().skip(app.scroll).cloned()),
        _ => {
            let lines = app.pane_lines();
            (
                lines.iter().skip(app.scroll).take(height).map(theme::paint).collect(),
                lines.len().saturating_sub(app.scroll + height),
            )
        }
    };
    if rows.is_empty() && app.tab == Tab::Output {
        let launched = app.view.job.as_ref().is_some_and(|job| job.launched);
        let note = if launched { "no output yet" } else { "an attached job's output stays where it was going" };
        rows = wrap(&report::Line::of(Role::Faint, note), width);
    }
    if below > 0 {
        block = block.title_bottom(
            Line::styled(format!(" {below} more: J scrolls, z zooms "), theme::role(Role::Faint)).right_aligned(),
        );
    }
    frame.render_widget(Paragraph::new(rows).block(block), area);
}

fn tabs(app: &App, width: u16) -> Line<'static> {
    let tab = |(index, tab): (usize, Tab)| {
        let name = match tab {
            Tab::Values => "Values",
            Tab::Stacks => "Stacks",
            Tab::Breakpoints if width < 64 => "Breaks",
            Tab::Breakpoints => "Breakpoints",
            Tab::Output => "Output",
            Tab::Log => "Log",
            Tab::Why => "Why",
            Tab::Queues => "Queues",
        };
        let has_news = tab == Tab::Output && app.output.total() > app.output_seen;
        let style = match tab {
            _ if tab == app.tab => theme::CHOSEN,
            _ if has_news => theme::role(Role::Warning),
            _ => theme::role(Role::Faint),
        };
        [
            Span::styled(format!(" {}", index + 1), theme::KEY),
            Span::raw(if has_news { "*" } else { " " }),
            Span::styled(name, style),
        ]
    };
    Tab::ALL.into_iter().enumerate().flat_map(tab).chain([Span::raw(" ")]).collect()
}

/// Breaks at the pane's edge. ratatui's own wrapping cannot be counted from the bottom.
fn wrap(line: &report::Line, width: usize) -> Vec<Line<'static>> {
    let mut rows = Vec::new();
    let (mut row, mut used) = (Line::default(), 0);
    for (role, text) in line.spans() {
        let mut piece = String::new();
        for c in text.chars() {
            let cells = c.width().unwrap_or(0);
            if used + cells > width {
                row.push_span(Span::styled(std::mem::take(&mut piece), theme::role(*role)));
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            piece.push(c);
            used += cells;
        }
        row.push_span(Span::styled(piece, theme::role(*role)));
    }
    rows.push(row);
    rows
}
