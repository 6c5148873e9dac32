//! Shares the screen out among its parts.

use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout as Split, Margin, Rect};

use crate::ui::tui::app::{Active, App};
use crate::ui::tui::areas::Layout;
use crate::ui::tui::keys::Tab;
use crate::ui::tui::rank_map::RankMap;

/// From this width on there is room for the groups beside the source.
const WIDE: u16 = 110;
/// From this width of the source on, two files fit side by side.
const TWO_SOURCES: u16 = 120;

pub fn layout(area: Rect, app: &App<'_>) -> Layout {
    let rows = |line: &crate::report::Line| line.wrapped(area.width.saturating_sub(2).into()).len() as u16;
    let guide = app
        .guide
        .as_ref()
        .map_or(0, |guide| guide.lines().iter().map(rows).sum::<u16>().max(2) + 2)
        .min(area.height / 2);
    let [header, guide, body, message, hints] =
        Split::vertical([Length(1), Length(guide), Fill(1), Length(1), Length(1)]).areas(area);
    let mut layout = Layout { header, guide, message, hints, ..Layout::default() };
    let needs_room = app.pane.tab == Tab::Why
        || (app.active == Active::Pane && matches!(app.pane.tab, Tab::Queues | Tab::Array | Tab::Breakpoints));
    match app.active {
        Active::Source if app.zoomed => layout.source = body,
        Active::Map if app.zoomed => layout.groups = body,
        Active::Pane if app.zoomed => layout.pane = body,
        _ if area.width < WIDE => {
            let lower;
            [layout.source, lower] =
                Split::vertical([Percentage(if needs_room { 42 } else { 54 }), Fill(1)]).areas(body);
            let share = if needs_room && app.active != Active::Map { 0 } else { 38 };
            [layout.groups, layout.pane] = Split::horizontal([Percentage(share), Fill(1)]).areas(lower);
        }
        _ => {
            let [left, right] = Split::horizontal([Length((area.width / 4).max(36)), Fill(1)]).areas(body);
            [layout.groups, layout.stack] = Split::vertical([Percentage(70), Fill(1)]).areas(left);
            [layout.source, layout.pane] =
                Split::vertical([Percentage(if needs_room { 50 } else { 60 }), Fill(1)]).areas(right);
        }
    }

    let inner = layout.groups.inner(Margin::new(1, 1));
    let most = if app.active == Active::Map { inner.height * 2 / 3 } else { inner.height / 3 };
    let height = RankMap::height(&app.view, inner.width.into(), most.into()) as u16;
    layout.map = Rect { y: inner.bottom() - height, height, ..inner };

    let has_room = layout.source.width >= TWO_SOURCES;
    if app.side_by_side.unwrap_or(has_room) && app.elsewhere(app.side_by_side.is_some()).is_some() {
        let halves = if layout.source.width >= WIDE - 20 {
            Split::horizontal([Fill(1); 2])
        } else {
            Split::vertical([Fill(1); 2])
        };
        [layout.source, layout.beside] = halves.areas(layout.source);
    }
    layout
}
