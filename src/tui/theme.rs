//! Colours. They come from the terminal's own palette, so they suit dark and light backgrounds.

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;

use super::highlight::Syntax;
use crate::model::State;
use crate::report::{Line, Role};

pub const BORDER: Style = Style::new().fg(Color::DarkGray);
pub const TITLE: Style = Style::new().fg(Color::Reset).add_modifier(Modifier::BOLD);
pub const CHOSEN: Style = Style::new().add_modifier(Modifier::REVERSED);
pub const KEY: Style = Style::new().fg(Color::Cyan).add_modifier(Modifier::BOLD);
pub const BREAKPOINT: Style = Style::new().fg(Color::Red);

pub fn role(role: Role) -> Style {
    let style = Style::new();
    match role {
        Role::Plain => style,
        Role::Faint | Role::State(State::Exited) => style.add_modifier(Modifier::DIM),
        Role::Ranks | Role::State(State::Running) => style.fg(Color::Cyan),
        Role::Function => style.add_modifier(Modifier::BOLD),
        Role::Location | Role::State(State::Stopped) => style.fg(Color::Green),
        Role::Diverged => style.fg(Color::Magenta).add_modifier(Modifier::BOLD),
        Role::Warning | Role::State(State::Waiting) => style.fg(Color::Yellow),
        Role::Error | Role::State(State::Crashed | State::Lost) => style.fg(Color::Red).add_modifier(Modifier::BOLD),
    }
}

/// Magenta is kept for divergence alone.
pub fn syntax(syntax: Syntax) -> Style {
    let style = Style::new();
    match syntax {
        Syntax::Plain => style,
        Syntax::Comment => style.add_modifier(Modifier::DIM | Modifier::ITALIC),
        Syntax::String => style.fg(Color::Green),
        Syntax::Constant => style.fg(Color::LightRed),
        Syntax::Keyword => style.fg(Color::Yellow),
        Syntax::Type => style.fg(Color::Cyan),
        Syntax::Function => style.fg(Color::LightBlue),
    }
}

pub fn paint(line: &Line) -> ratatui::text::Line<'static> {
    line.spans().iter().map(|(part, text)| Span::styled(text.clone(), role(*part))).collect()
}
