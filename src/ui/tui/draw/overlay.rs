//! What lies over the screen: progress at the start, help, the pickers, and the command line.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Padding, Paragraph, Wrap};
use tui_input::Input;

use super::parts::boxed;
use crate::report::printable;
use crate::session::Question;
use crate::ui::tui::app::App;
use crate::ui::tui::finder::Item;
use crate::ui::tui::keys::{BINDINGS, Binding};
use crate::ui::tui::prompt::{Kind, Prompt};
use crate::ui::tui::theme::Part;

/// Clears a box in the middle of the screen, and returns the room inside it.
fn window(frame: &mut Frame<'_>, app: &App<'_>, title: &str, width: u16, height: u16) -> Rect {
    let area = frame.area().centered(Length(width), Length(height.saturating_add(2)));
    let block = boxed(app, format!(" {title} "), false).padding(Padding::horizontal(1));
    let inner = block.inner(area);
    frame.render_widget(Clear, area);
    frame.render_widget(block, area);
    inner
}

pub fn progress(frame: &mut Frame<'_>, app: &App<'_>) {
    let mut words: Vec<_> = app.pane.output.newest_first(&app.view.all, "").take(4).collect();
    words.reverse();
    let lines: Vec<Line<'_>> =
        std::iter::once(&app.message).chain(&words).map(|line| app.looks.theme.paint(line)).collect();
    let area = window(frame, app, "Starting", 76, lines.len() as u16 + 1);
    frame.render_widget(Paragraph::new(lines).wrap(Wrap { trim: true }), area);
}

/// `line` is where a one-line prompt goes.
pub fn prompt(frame: &mut Frame<'_>, line: Rect, app: &App<'_>) {
    let Some(Prompt { kind, input, chosen, .. }) = &app.prompt else { return };
    match kind {
        Kind::Help => help(frame, app),
        Kind::Command(_) => edit(frame, app, line, ":", input),
        Kind::Search => edit(frame, app, line, "/", input),
        Kind::Question(Question::Confirm(text), _) => {
            edit(frame, app, line, &format!("{text} (y or n) "), &Input::default())
        }
        Kind::Question(Question::Secret(text), _) => edit(frame, app, line, &printable(text), &Input::default()),
        Kind::Question(Question::Choose(choices), _) => {
            let area = window(frame, app, "Attach to which?", 76, choices.len().clamp(3, 100) as u16);
            list(frame, app, area, choices.iter().map(|choice| Line::raw(printable(choice))), *chosen);
        }
        Kind::Finder(items) => {
            let area = window(
                frame,
                app,
                if items.first().is_some_and(|item| item.kind == "line") {
                    "Lines found"
                } else {
                    "Find a file, function, set or command"
                },
                80,
                (frame.area().height * 2 / 3).max(3),
            );
            let [top, rest] = Layout::vertical([Length(1), Fill(1)]).areas(area);
            let faint = |text: String| Span::styled(text, app.looks.theme.style(Part::Faint));
            let row = |item: &Item| {
                Line::from(vec![
                    faint(format!("{:<9}", item.kind)),
                    Span::raw(format!("{:<12} ", printable(&item.name))),
                    faint(item.note.to_owned()),
                ])
            };
            list(frame, app, rest, items.iter().map(row), *chosen);
            edit(frame, app, top, "> ", input);
        }
    }
}

fn list<'a>(frame: &mut Frame<'_>, app: &App<'_>, area: Rect, rows: impl Iterator<Item = Line<'a>>, chosen: usize) {
    let row = |(index, mut row): (usize, Line<'a>)| {
        row.spans.insert(0, Span::raw(if index == chosen { "▶ " } else { "  " }));
        if index == chosen { Line::styled(row.to_string(), app.looks.theme.chosen_row()) } else { row }
    };
    let hidden = (chosen + 1).saturating_sub(area.height.into());
    frame.render_widget(Paragraph::new(rows.enumerate().skip(hidden).map(row).collect::<Vec<_>>()), area);
}

fn edit(frame: &mut Frame<'_>, app: &App<'_>, area: Rect, label: &str, input: &Input) {
    let label = Line::styled(label, app.looks.theme.style(Part::Key));
    let [left, right] = Layout::horizontal([Length(label.width() as u16), Fill(1)]).areas(area);
    let scroll = input.visual_scroll(usize::from(right.width).saturating_sub(1));
    frame.render_widget(Clear, area);
    frame.render_widget(label, left);
    frame.render_widget(Paragraph::new(input.value()).scroll((0, scroll as u16)), right);
    frame.set_cursor_position((right.x.saturating_add(input.visual_cursor().saturating_sub(scroll) as u16), right.y));
}

fn help(frame: &mut Frame<'_>, app: &App<'_>) {
    const LEGEND: [&str; 4] = [
        "",
        "Ranks at the same place form a group. Keys act on the focus, at first all.",
        "● largest group   ◆ diverged   ✖ crashed   · not in focus   ■ breakpoint",
        "≠ differs between ranks   ≈ starts alike   * just changed   ▸ can be opened",
    ];
    let (first, second) = BINDINGS.split_at(BINDINGS.len().div_ceil(2));
    let area = window(frame, app, "Keys", 80, (first.len() + LEGEND.len()) as u16);
    let cell = |binding: &Binding, key: usize, text: usize| {
        let label = format!("{:key$} ", app.looks.keymap.label(&binding.names()));
        [Span::styled(label, app.looks.theme.style(Part::Key)), Span::raw(format!("{:text$}", binding.0))]
    };
    let rows = first.iter().zip(second).map(|(left, right)| [cell(left, 4, 32), cell(right, 9, 0)].concat().into());
    frame.render_widget(Paragraph::new(rows.chain(LEGEND.map(Line::raw)).collect::<Vec<_>>()), area);
}
