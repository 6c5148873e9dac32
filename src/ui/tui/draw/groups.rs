//! The list of groups, the rank map, and the chosen group's stack.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::parts::{badge, boxed};
use crate::model::{Group, Rank, count};
use crate::report::{self, Role, text};
use crate::ui::tui::app::{Active, App};
use crate::ui::tui::keys::Tab;
use crate::ui::tui::theme::Part;

/// How many rows a group gets, and the groups in sight. The list scrolls to keep the chosen one among them.
fn in_sight<'a>(app: &'a App<'_>) -> (usize, impl Iterator<Item = &'a Group>) {
    let height = usize::from(app.layout.groups.height.saturating_sub(2 + app.layout.map.height));
    let each = if app.view.all_groups().count() * 3 <= height { 3 } else { 2 };
    let (room, chosen) = ((height / each).max(1), app.chosen());
    let position = app.view.all_groups().position(|group| Some(group) == chosen).unwrap_or(0);
    (each, app.view.all_groups().skip((position + 1).saturating_sub(room)).take(room))
}

/// `row` counts from the box's top.
pub fn group_at<'a>(app: &'a App<'_>, row: usize) -> Option<&'a Group> {
    let (each, mut groups) = in_sight(app);
    groups.nth(row.checked_sub(1)? / each)
}

pub fn list(frame: &mut Frame<'_>, app: &App<'_>) {
    let (total, area) = (app.view.all_groups().count(), app.layout.groups);
    let mut block = boxed(
        app,
        format!(" {} ", if total > 1 { count(total as u64, "group") } else { "Groups".to_owned() }),
        app.active == Active::Map,
    );
    let scale = (app.map.scale > 1).then(|| format!(" {} a cell ", app.map.scale));
    if let Some(note) = (app.active == Active::Map).then(|| format!(" rank {} ", app.anchor)).or(scale) {
        block = block.title_bottom(Line::raw(note).right_aligned());
    }
    let (width, chosen, (each, groups)) = (block.inner(area).width.into(), app.chosen(), in_sight(app));
    let rows: Vec<Line<'_>> =
        groups.flat_map(|group| rows(app, group, total > 1 && Some(group) == chosen, each, width)).collect();
    frame.render_widget(Paragraph::new(rows).block(block), area);
}

fn rows(app: &App<'_>, group: &Group, is_chosen: bool, rows: usize, width: usize) -> Vec<Line<'static>> {
    let (place, theme, (symbol, style)) = (&group.place, &app.looks.theme, badge(app, group));
    let note = match group.diverged {
        _ if symbol == "·" => "not in focus".to_owned(),
        _ if rows < 3 => place.call.clone().or(place.mpi_call.clone()).unwrap_or_else(|| place.state.name().to_owned()),
        true => "diverged".to_owned(),
        false => count(group.ranks.len(), "rank"),
    };
    let note = report::printable(&note);
    let ranks = group.ranks.abridged(width.saturating_sub(note.len() + 4).max(6));
    let gap = width.saturating_sub(ranks.chars().count() + note.len() + 3);
    let head = Line::styled(
        format!("{symbol} {ranks} {:gap$}{note}", ""),
        if is_chosen { style.patch(theme.style(Part::Chosen)) } else { style },
    );

    let indent = || report::Line::of(Role::Plain, "  ");
    let condition = indent().with(Role::State(place.state), text::condition(group));
    let place = place.frame().map(|place| {
        let location = place.location().map(|location| location + "  ").unwrap_or_default();
        indent().with(Role::Location, location).with(Role::Plain, &place.function)
    });
    let details = if rows < 3 { vec![place.unwrap_or(condition)] } else { vec![condition, place.unwrap_or_default()] };
    std::iter::once(head).chain(details.iter().map(|line| theme.paint(line))).collect()
}

/// While the profile shows.
fn waiting_bar(app: &App<'_>, rank: Rank) -> Option<(&'static str, Style)> {
    const BARS: [&str; 8] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];
    let profile = app.pane.profile.as_ref().filter(|_| app.pane.tab == Tab::Profile)?;
    let (level, grows) =
        (profile.waiting_of(rank)? / 100.0, profile.growing.as_ref().is_some_and(|(ranks, _)| ranks.contains(rank)));
    let heat = app.looks.theme.heat(level);
    Some((
        if grows { "↑" } else { BARS[(level * 7.0).round() as usize] },
        Style { fg: heat.bg.or(heat.fg), ..Style::new() },
    ))
}

pub fn map(frame: &mut Frame<'_>, app: &App<'_>) {
    let (theme, map) = (&app.looks.theme, &app.map);
    let groups: Vec<&Group> = app.view.all_groups().collect();
    let cursor = map.position(&app.view, app.anchor).filter(|_| app.active == Active::Map);
    let rows = map.rows.iter().enumerate().map(|(index, row)| {
        let cells = row.cells.iter().enumerate().map(|(column, cell)| {
            let (symbol, style) = waiting_bar(app, cell.rank).unwrap_or_else(|| badge(app, groups[cell.group]));
            Span::styled(
                symbol,
                if cursor == Some((index, column)) { style.patch(theme.style(Part::Chosen)) } else { style },
            )
        });
        let label = Span::styled(
            format!("{:>1$.1$} ", report::printable(&row.label), map.label_width),
            theme.style(Part::Faint),
        );
        std::iter::once(label).chain(cells).collect::<Line<'_>>()
    });
    frame.render_widget(Paragraph::new(rows.collect::<Vec<_>>()), app.layout.map);
}

pub fn stack(frame: &mut Frame<'_>, area: Rect, app: &App<'_>) {
    let Some(group) = app.chosen() else { return };
    let block = boxed(app, format!(" Stack of {} ", group.ranks.abridged(20)), false);
    let call = group
        .place
        .mpi_call
        .iter()
        .chain(&group.place.call)
        .map(|call| report::Line::of(Role::Faint, format!("     {call}")));
    let frames = group.place.stack.frames.iter().enumerate().map(|(number, stack_frame)| {
        let mark = if number == group.selected { '▶' } else { ' ' };
        report::Line::of(Role::Faint, format!("{mark} {number:<2} ")).join(text::frame_line(stack_frame))
    });
    let hidden = (group.selected + 2).saturating_sub(block.inner(area).height.into());
    let lines: Vec<Line<'_>> =
        call.chain(frames).skip(hidden).take(area.height.into()).map(|line| app.looks.theme.paint(&line)).collect();
    frame.render_widget(Paragraph::new(lines).block(block), area);
}
