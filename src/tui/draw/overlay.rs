//! What lies over the screen: progress at the start, help, the picker, and the command line.

use ratatui::Frame;
use ratatui::layout::Constraint::Length;
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Padding, Paragraph, Wrap};
use tui_input::Input;

use super::boxed;
use crate::report::printable;
use crate::session::Question;
use crate::tui::app::App;
use crate::tui::keys::{BINDINGS, Binding};
use crate::tui::prompt::Prompt;
use crate::tui::theme;

/// Clears a box in the middle of the screen, and returns the room inside it.
fn window(frame: &mut Frame<'_>, title: &str, width: u16, height: u16) -> Rect {
    let area = frame.area().centered(Length(width), Length(height.saturating_add(2)));
    let block = boxed(format!(" {title} ")).padding(Padding::horizontal(1));
    let inner = block.inner(area);
    frame.render_widget(Clear, area);
    frame.render_widget(block, area);
    inner
}

pub fn progress(frame: &mut Frame<'_>, app: &App) {
    let mut words: Vec<_> = app.output.newest_first(0).take(4).collect();
    words.reverse();
    let lines: Vec<Line<'_>> = std::iter::once(&app.message).chain(&words).map(theme::paint).collect();
    let area = window(frame, "Starting", 76, lines.len() as u16 + 1);
    frame.render_widget(Paragraph::new(lines).wrap(Wrap { trim: true }), area);
}

/// `line` is where a one-line prompt goes.
pub fn prompt(frame: &mut Frame<'_>, line: Rect, app: &App) {
    match &app.prompt {
        None => {}
        Some(Prompt::Help) => help(frame),
        Some(Prompt::Command { input, .. }) => edit(frame, line, ":", input),
        Some(Prompt::Question { question: Question::Confirm(text), .. }) => {
            edit(frame, line, &format!("{text} (y or n) "), &Input::default())
        }
        Some(Prompt::Question { question: Question::Secret(text), .. }) => {
            edit(frame, line, &printable(text), &Input::default())
        }
        Some(Prompt::Question { question: Question::Choose(choices), chosen, .. }) => {
            let area = window(frame, "Attach to which?", 76, choices.len().clamp(3, 100) as u16);
            let row = |(index, choice): (usize, &String)| match index == *chosen {
                true => Line::styled(format!("▶ {}", printable(choice)), theme::CHOSEN),
                false => Line::raw(format!("  {}", printable(choice))),
            };
            let hidden = (chosen + 1).saturating_sub(area.height.into());
            frame.render_widget(
                Paragraph::new(choices.iter().enumerate().skip(hidden).map(row).collect::<Vec<_>>()),
                area,
            );
        }
    }
}

fn edit(frame: &mut Frame<'_>, area: Rect, label: &str, input: &Input) {
    let label = Line::styled(label, theme::KEY);
    let [left, right] =
        Layout::horizontal([Length(label.width() as u16), ratatui::layout::Constraint::Fill(1)]).areas(area);
    let scroll = input.visual_scroll(usize::from(right.width).saturating_sub(1));
    frame.render_widget(Clear, area);
    frame.render_widget(label, left);
    frame.render_widget(Paragraph::new(input.value()).scroll((0, scroll as u16)), right);
    frame.set_cursor_position((right.x.saturating_add(input.visual_cursor().saturating_sub(scroll) as u16), right.y));
}

fn help(frame: &mut Frame<'_>) {
    const LEGEND: [&str; 4] = [
        "",
        "Ranks at the same place form a group. Keys act on the focus, at first all.",
        "● largest group   ◆ diverged   ✖ crashed   · not in focus   ■ breakpoint",
        "A waiting rank is inside an MPI call, and goes on when its partner moves.",
    ];
    let (first, second) = BINDINGS.split_at(BINDINGS.len().div_ceil(2));
    let area = window(frame, "Keys", 80, (first.len() + LEGEND.len()) as u16);
    let cell = |binding: &Binding, key: usize, text: usize| {
        [Span::styled(format!("{:key$}", binding.label), theme::KEY), Span::raw(format!("{:text$}", binding.help))]
    };
    let rows = first.iter().enumerate().map(|(index, left)| {
        cell(left, 5, 36)
            .into_iter()
            .chain(second.get(index).into_iter().flat_map(|right| cell(right, 10, 0)))
            .collect::<Line<'_>>()
    });
    frame.render_widget(Paragraph::new(rows.chain(LEGEND.map(Line::raw)).collect::<Vec<_>>()), area);
}
