//! The lower pane, under its row of tabs.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::array;
use super::parts::boxed;
use crate::report::printable;
use crate::ui::tui::app::{Active, App};
use crate::ui::tui::keys::Tab;
use crate::ui::tui::theme::Part;

pub fn draw(frame: &mut Frame<'_>, area: Rect, app: &App<'_>) {
    let (pane, theme, is_active) = (&app.pane, &app.looks.theme, app.active == Active::Pane);
    let mut block = boxed(
        app,
        tabs(app).into_iter().flat_map(|(_, spans)| spans).chain([Span::raw(" ")]).collect::<Line<'_>>(),
        is_active,
    );
    let inner = block.inner(area);
    let (first, height) = (if pane.reads_upwards() { 0 } else { pane.scroll }, usize::from(inner.height));
    let below = if pane.reads_upwards() { pane.scroll } else { pane.rows.len().saturating_sub(first + height) };
    let notes = [
        pane.values
            .subset
            .as_ref()
            .filter(|_| pane.tab == Tab::Values)
            .map(|ranks| format!(" of [{}] ", ranks.abridged(16))),
        (is_active && !app.search.is_empty()).then(|| format!(" lines with '{}' ", printable(&app.search))),
        (pane.tab == Tab::Output && app.view.focus != app.view.all).then(|| " of the focus ".to_owned()),
        (below > 0).then(|| format!(" {below} more: {} scrolls ", app.looks.keymap.label("scroll-down"))),
    ];
    block = block.title_bottom(
        Line::styled(notes.into_iter().flatten().collect::<String>(), theme.style(Part::Faint)).right_aligned(),
    );
    let rows = pane.rows.iter().skip(first).take(height).map(|row| theme.paint(&row.line));
    let rows: Vec<Line<'_>> = rows.collect();
    let cut: Vec<u16> =
        (inner.y..).zip(&rows).filter(|(_, row)| row.width() > inner.width.into()).map(|(y, _)| y).collect();
    frame.render_widget(Paragraph::new(rows).block(block), area);
    for y in cut {
        frame.render_widget("…", Rect::new(inner.right().saturating_sub(1), y, 1, 1).intersection(inner));
    }
    if let Some(view) = pane.array.as_ref().filter(|_| pane.tab == Tab::Array) {
        array::draw(frame, inner, view, theme);
    } else if is_active && pane.has_cursor() {
        let row = Rect { y: inner.y + (pane.cursor - first) as u16, height: 1, ..inner };
        frame.buffer_mut().set_style(row.intersection(inner), theme.chosen_row());
    }
}

/// Names are shortened until all fit, but never that of the tab on show.
fn tabs(app: &App<'_>) -> Vec<(Tab, [Span<'static>; 3])> {
    let (pane, theme) = (&app.pane, &app.looks.theme);
    let is_empty =
        |tab: Tab| (tab == Tab::Array && pane.array.is_none()) || (tab == Tab::Profile && pane.profile.is_none());
    let shown = || Tab::ALL.into_iter().enumerate().filter(|&(_, tab)| !is_empty(tab) || tab == pane.tab);
    let name = |tab: Tab, length: usize| {
        format!(
            "{:.*}",
            if tab == pane.tab { length.max(if tab == Tab::Profile { 7 } else { 6 }) } else { length },
            format!("{tab:?}")
        )
    };
    let fits = |&length: &usize| {
        shown().map(|(_, tab)| name(tab, length).len() + 2).sum::<usize>() + 3 <= app.layout.pane.width.into()
    };
    let length = [11, 6, 3, 1].into_iter().find(fits).unwrap_or(0);
    let tab = |(index, tab): (usize, Tab)| {
        let has_news = tab == Tab::Output && pane.output.total() > pane.output_seen;
        let part = match tab {
            _ if tab == pane.tab => Part::Chosen,
            _ if has_news => Part::Warning,
            _ => Part::Faint,
        };
        let number = Span::styled(format!("{}", index + 1), theme.style(Part::Key));
        (tab, [Span::raw(if has_news { "*" } else { " " }), number, Span::styled(name(tab, length), theme.style(part))])
    };
    shown().map(tab).collect()
}

/// `column` counts from the box's left edge.
pub fn tab_at(app: &App<'_>, column: usize) -> Option<Tab> {
    let mut end = 1;
    let reaches = |(_, spans): &(Tab, [Span<'_>; 3])| {
        end += spans.iter().map(Span::width).sum::<usize>();
        column < end
    };
    tabs(app).into_iter().find(reaches).map(|(tab, _)| tab)
}
