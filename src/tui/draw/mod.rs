//! Draws the screen from the state, and changes nothing.

mod bars;
mod groups;
mod overlay;
mod pane;
mod source;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{self, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType};

use super::app::App;
use super::theme;

/// From this width on there is room for the groups beside the source.
const WIDE: u16 = 110;

#[derive(Default)]
pub struct Layout {
    header: Rect,
    groups: Rect,
    stack: Rect,
    pub source: Rect,
    pane: Rect,
    message: Rect,
    hints: Rect,
}

impl Layout {
    pub fn new(area: Rect, zoomed: bool) -> Self {
        let [header, body, message, hints] =
            layout::Layout::vertical([Length(1), Fill(1), Length(1), Length(1)]).areas(area);
        let bars = Self { header, message, hints, ..Self::default() };
        if zoomed {
            return Self { pane: body, ..bars };
        }
        if area.width < WIDE {
            let [source, lower] = layout::Layout::vertical([Percentage(58), Fill(1)]).areas(body);
            let [groups, pane] = layout::Layout::horizontal([Percentage(40), Fill(1)]).areas(lower);
            return Self { groups, source, pane, ..bars };
        }
        let [left, right] = layout::Layout::horizontal([Length((area.width / 4).max(36)), Fill(1)]).areas(body);
        let halves = layout::Layout::vertical([Percentage(62), Fill(1)]);
        let ([groups, stack], [source, pane]) = (halves.areas(left), halves.areas(right));
        Self { groups, stack, source, pane, ..bars }
    }
}

pub fn screen(frame: &mut Frame<'_>, app: &App) {
    let layout = Layout::new(frame.area(), app.zoomed);
    bars::header(frame, layout.header, app);
    if app.view.job.is_some() {
        groups::list(frame, layout.groups, app);
        groups::stack(frame, layout.stack, app);
        source::draw(frame, layout.source, app);
        pane::draw(frame, layout.pane, app);
        bars::message(frame, layout.message, app);
    } else {
        overlay::progress(frame, app);
    }
    bars::hints(frame, layout.hints, app);
    overlay::prompt(frame, layout.message, app);
}

fn boxed<'a>(title: impl Into<Line<'a>>) -> Block<'a> {
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(theme::BORDER)
        .title(title)
        .title_style(theme::TITLE)
}
