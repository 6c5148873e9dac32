//! The list of groups, and the chosen group's stack.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::boxed;
use crate::model::{Group, count};
use crate::report::{self, Role, text};
use crate::tui::app::App;
use crate::tui::theme;

const ROWS_PER_GROUP: usize = 3;

pub fn list(frame: &mut Frame<'_>, area: Rect, app: &App) {
    let total = app.groups().count();
    let block = boxed(format!(" {} ", if total > 1 { count(total as u64, "group") } else { "Groups".to_owned() }));
    let inner = block.inner(area);
    // With many groups each gives up a row, and the list scrolls to keep the chosen one in sight.
    let roomy = total * ROWS_PER_GROUP <= usize::from(inner.height);
    let room = (usize::from(inner.height) / if roomy { ROWS_PER_GROUP } else { 2 }).max(1);
    let chosen = app.chosen();
    let position = app.groups().position(|group| Some(group) == chosen).unwrap_or(0);
    let shown = app.groups().enumerate().skip((position + 1).saturating_sub(room)).take(room + 1);
    let rows = shown.flat_map(|(index, group)| {
        rows(group, index < app.view.groups.len(), index == position && total > 1, roomy, inner.width.into())
    });
    frame.render_widget(Paragraph::new(rows.collect::<Vec<_>>()).block(block), area);
}

fn rows(group: &Group, in_focus: bool, is_chosen: bool, roomy: bool, width: usize) -> Vec<Line<'static>> {
    let situation = &group.situation;
    let (role, symbol) = if in_focus { (text::role(group), text::symbol(group)) } else { (Role::Faint, "·") };
    let note = match (in_focus, group.diverged) {
        _ if !roomy => situation.mpi_call.clone().unwrap_or_else(|| situation.state.name().to_owned()),
        (false, _) => "not in focus".to_owned(),
        (true, true) => "diverged".to_owned(),
        (true, false) => count(group.ranks.len(), "rank"),
    };
    let note = report::printable(&note);
    let ranks = group.ranks.abridged(width.saturating_sub(note.len() + 4).max(6));
    let gap = width.saturating_sub(ranks.chars().count() + note.len() + 3);
    let style = if is_chosen { theme::role(role).patch(theme::CHOSEN) } else { theme::role(role) };
    let head = Line::from(Span::styled(format!("{symbol} {ranks} {:gap$}{note}", ""), style));

    let indent = || report::Line::of(Role::Plain, "  ");
    let condition = indent().with(Role::State(situation.state), text::condition(group));
    let place = situation.place().map(|place| {
        let location = place.location().map(|location| location + "  ").unwrap_or_default();
        indent().with(Role::Location, location).with(Role::Plain, &place.function)
    });
    let details = match place {
        Some(place) if !roomy => vec![place],
        place => std::iter::once(condition).chain(place).collect(),
    };
    std::iter::once(head).chain(details.iter().map(theme::paint)).collect()
}

pub fn stack(frame: &mut Frame<'_>, area: Rect, app: &App) {
    let Some(group) = app.chosen() else { return };
    let block = boxed(format!(" Stack of {} ", group.ranks.abridged(20)));
    let call = group.situation.mpi_call.iter().map(|call| report::Line::of(Role::Faint, format!("     {call}")));
    let frames = group.situation.stack.frames.iter().enumerate().map(|(number, stack_frame)| {
        let mark = if number == group.selected { '▶' } else { ' ' };
        report::Line::of(Role::Faint, format!("{mark} {number:<2} ")).join(text::frame_line(stack_frame))
    });
    let hidden = (group.selected + 2).saturating_sub(block.inner(area).height.into());
    let lines: Vec<Line<'_>> =
        call.chain(frames).skip(hidden).take(area.height.into()).map(|line| theme::paint(&line)).collect();
    frame.render_widget(Paragraph::new(lines).block(block), area);
}
