//! Draws the screen from the state, and changes nothing.

mod array;
mod bars;
mod groups;
mod layout;
mod overlay;
mod pane;
mod parts;
mod source;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::style::Color;

use ratatui::widgets::{Clear, Paragraph};

pub use self::groups::group_at;
pub use self::layout::layout;
pub use self::pane::tab_at;
use self::parts::boxed;
pub use self::source::gutter_width;
use super::Looks;
use super::app::App;
use super::theme::Part;
use crate::report;

pub fn screen(frame: &mut Frame<'_>, app: &App<'_>) {
    let layout = &app.layout;
    bars::header(frame, layout.header, app);
    if app.view.job.is_some() {
        groups::list(frame, app);
        groups::map(frame, app);
        groups::stack(frame, layout.stack, app);
        source::draw(frame, app);
        pane::draw(frame, layout.pane, app);
        guide(frame, app);
        bars::message(frame, layout.message, app);
    } else {
        overlay::progress(frame, app);
    }
    bars::hints(frame, layout.hints, app);
    overlay::prompt(frame, layout.message, app);
    suit_terminal(frame.buffer_mut(), app.looks);
}

fn guide(frame: &mut Frame<'_>, app: &App<'_>) {
    let (Some(guide), area) = (&app.guide, app.layout.guide) else { return };
    let block = boxed(app, format!(" {} ", report::printable(&guide.title())), true);
    let rows = guide.lines().into_iter().flat_map(|line| line.wrapped(block.inner(area).width.into()));
    frame.render_widget(Clear, area);
    frame.render_widget(
        Paragraph::new(rows.map(|row| app.looks.theme.paint(&row)).collect::<Vec<_>>()).block(block),
        area,
    );
}

/// Fills in the theme's own colours, and takes out what the terminal cannot show.
fn suit_terminal(buffer: &mut Buffer, looks: &Looks) {
    let base = looks.theme.style(Part::Text);
    for cell in &mut buffer.content {
        for (colour, default) in [(&mut cell.fg, base.fg), (&mut cell.bg, base.bg)] {
            *colour = Some(*colour)
                .filter(|&colour| colour != Color::Reset)
                .or(default)
                .filter(|_| looks.has_colour)
                .unwrap_or_default();
        }
        if !looks.has_unicode && !cell.symbol().is_ascii() {
            cell.set_char(cell.symbol().chars().next().and_then(report::plain_glyph).unwrap_or('?'));
        }
    }
}
