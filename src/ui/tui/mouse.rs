//! What the mouse does. A click chooses, and a click on what is chosen acts on it.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::actions::{self, act, go_to};
use super::app::{Active, App};
use super::draw;
use super::keys::Action;
use super::prompt::Kind;

pub fn on_mouse(app: &mut App<'_>, event: MouseEvent) {
    let (at, layout) = (Position::new(event.column, event.row), app.layout);
    let parts = [(layout.source, Active::Source), (layout.map, Active::Map), (layout.pane, Active::Pane)];
    let part = parts.into_iter().find(|(area, _)| area.contains(at)).map(|(_, part)| part);
    match (event.kind, part) {
        (MouseEventKind::Down(_), _) if app.prompt.take_if(|prompt| matches!(prompt.kind, Kind::Help)).is_some() => {}
        _ if app.prompt.is_some() || app.view.job.is_none() => {}
        (MouseEventKind::ScrollDown, Some(part)) => actions::move_in(app, part, 3, 0),
        (MouseEventKind::ScrollUp, Some(part)) => actions::move_in(app, part, -3, 0),
        (MouseEventKind::Down(MouseButton::Left), _) => click(app, at, part),
        _ => {}
    }
}

fn click(app: &mut App<'_>, at: Position, part: Option<Active>) {
    let (layout, was_active) = (app.layout, Some(app.active) == part);
    let within = |area: Rect| (usize::from(at.y - area.y), usize::from(at.x - area.x));
    part.into_iter().for_each(|part| go_to(app, part));
    match part {
        Some(Active::Source) => {
            let (row @ 1.., column) = within(layout.source) else { return };
            app.source.cursor = app.source.top + row as u32 - 1;
            if column <= draw::gutter_width(app) {
                actions::toggle_breakpoint(app);
            }
        }
        Some(Active::Map) => {
            let (row, column) = within(layout.map);
            let cell =
                app.map.rows.get(row).and_then(|row| row.cells.get(column.checked_sub(app.map.label_width + 1)?));
            if let Some(rank) = cell.map(|cell| cell.rank)
                && std::mem::replace(&mut app.anchor, rank) == rank
                && was_active
            {
                actions::choose(app);
            }
        }
        Some(Active::Pane) => match within(layout.pane) {
            (0, column) => draw::tab_at(app, column).into_iter().for_each(|tab| act(app, Action::Show(tab))),
            (row, column) => {
                let row = app.pane.scroll + row - 1;
                let is_again = std::mem::replace(&mut app.pane.cursor, row) == row && was_active;
                if is_again || column <= 2 {
                    actions::choose(app);
                }
            }
        },
        None if layout.groups.contains(at) => {
            let Some(ranks) = draw::group_at(app, within(layout.groups).0).map(|group| group.ranks.clone()) else {
                return;
            };
            if ranks.contains(app.anchor) {
                actions::toggle_focus(app, ranks);
            } else {
                (app.anchor, app.followed) = (ranks.first().unwrap_or(0), None);
            }
        }
        None => {}
    }
}
