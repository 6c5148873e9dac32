//! What several parts of the screen draw alike.

use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType};

use crate::model::{Group, State};
use crate::report::{self, Role};
use crate::ui::tui::app::App;
use crate::ui::tui::theme::Part;

/// The active box differs in shape as well as in colour.
pub fn boxed<'a>(app: &App<'_>, title: impl Into<Line<'a>>, is_active: bool) -> Block<'a> {
    let (shape, part) = if is_active { (BorderType::Thick, Part::Active) } else { (BorderType::Rounded, Part::Border) };
    let theme = &app.looks.theme;
    Block::bordered()
        .border_type(shape)
        .border_style(theme.style(part))
        .title(title)
        .title_style(theme.style(Part::Title))
}

/// A group's symbol and colour, wherever it is shown.
pub fn badge(app: &App<'_>, group: &Group) -> (&'static str, Style) {
    let (theme, rank) = (&app.looks.theme, group.ranks.first().unwrap_or(0));
    match group.place.state {
        _ if !app.view.focus.contains(rank) => ("·", theme.role(Role::Faint)),
        state @ (State::Crashed | State::Lost | State::Exited | State::Unknown) => {
            (report::text::symbol(group), theme.role(Role::State(state)))
        }
        _ => (report::text::symbol(group), theme.group(app.colours.of(rank))),
    }
}
