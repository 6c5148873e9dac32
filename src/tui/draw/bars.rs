//! The one-line bars: the job at the top, the last message and the keys at the bottom.

use std::time::{Duration, Instant};

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::model::{State, count};
use crate::report::{self, Role};
use crate::session::Question;
use crate::tui::app::App;
use crate::tui::prompt::Prompt;
use crate::tui::theme;

pub fn header(frame: &mut Frame<'_>, area: Rect, app: &App) {
    let view = &app.view;
    let mut left = Line::from(Span::styled(" pdbg ", theme::TITLE.patch(theme::CHOSEN)));
    let Some(job) = &view.job else { return frame.render_widget(left, area) };

    let mut right = report::Line::default();
    if let Some(left) = view.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
        right = right.with(
            if left < Duration::from_secs(300) { Role::Error } else { Role::Faint },
            format!(" {} left ", clock(left)),
        );
    }
    right = if view.focus == view.all {
        right.with(Role::Faint, " focus: all ")
    } else {
        right.with(Role::Warning, format!(" focus: {} ", view.focus.abridged(14)))
    };
    for state in State::ALL {
        let ranks: u64 =
            app.groups().filter(|group| group.situation.state == state).map(|group| group.ranks.len()).sum();
        if ranks > 0 {
            right = right.with(Role::State(state), format!(" {ranks} {} ", state.name()));
        }
    }
    let right = theme::paint(&right);

    // The least important parts go first when the screen is narrow.
    let id = job.slurm_id.as_ref().map(|id| format!(" job {id} ")).unwrap_or_default();
    let parts = [
        format!(" {} ", job.program),
        id,
        format!(" {}", count(job.size.into(), "rank")),
        format!(" on {}", job.hosts),
    ];
    for part in parts.iter().map(|part| Span::raw(report::printable(part))) {
        if left.width() + part.width() + right.width() > usize::from(area.width) {
            break;
        }
        left.push_span(part);
    }
    frame.render_widget(right.right_aligned(), area);
    frame.render_widget(left, area);
}

fn clock(left: Duration) -> String {
    match left.as_secs() / 60 {
        0 => "<1m".to_owned(),
        minutes @ ..60 => format!("{minutes}m"),
        minutes => format!("{}h{:02}m", minutes / 60, minutes % 60),
    }
}

pub fn message(frame: &mut Frame<'_>, area: Rect, app: &App) {
    let busy = app.busy().map(|command| format!("{command}… ")).unwrap_or_default();
    let line = report::Line::of(Role::State(State::Running), format!(" {busy}")).join(app.message.clone());
    frame.render_widget(theme::paint(&line), area);
}

/// The keys that matter most just now.
pub fn hints(frame: &mut Frame<'_>, area: Rect, app: &App) {
    let has_ended = app.groups().all(|group| matches!(group.situation.state, State::Exited | State::Lost));
    let hints: &[(&str, &str)] = match &app.prompt {
        Some(Prompt::Command { .. }) => &[("Enter", "run"), ("Tab", "complete"), ("↑", "history"), ("Esc", "cancel")],
        Some(Prompt::Help) => &[("any key", "close")],
        Some(Prompt::Question { question: Question::Choose(_), .. }) => {
            &[("↑ ↓", "choose"), ("Enter", "attach"), ("Esc", "quit")]
        }
        Some(Prompt::Question { .. }) => &[("Esc", "cancel")],
        None if app.view.job.is_none() => &[("q", "quit")],
        None if app.zoomed => {
            &[("z", "back"), ("J K", "scroll"), ("1-5", "pane"), (":", "command"), ("?", "help"), ("q", "quit")]
        }
        None if has_ended => &[("4", "output"), ("2", "stacks"), (":", "command"), ("?", "help"), ("q", "quit")],
        None if app.busy().is_some() => {
            &[("i", "interrupt"), ("b", "break"), (":", "command"), ("?", "help"), ("q", "quit")]
        }
        None if app.groups().count() > 1 => &[
            ("c", "continue"),
            ("n", "next"),
            ("s", "step"),
            ("Tab", "group"),
            ("f", "focus"),
            ("b", "break"),
            ("r", "finish"),
            (":", "command"),
            ("?", "help"),
            ("q", "quit"),
        ],
        None => &[
            ("c", "continue"),
            ("n", "next"),
            ("s", "step"),
            ("b", "break"),
            ("r", "finish"),
            ("p", "print"),
            (":", "command"),
            ("?", "help"),
            ("q", "quit"),
        ],
    };
    let mut hints = hints.to_vec();
    let width =
        |hints: &[(&str, &str)]| hints.iter().map(|(key, text)| key.chars().count() + text.len() + 3).sum::<usize>();
    while width(&hints) > usize::from(area.width) + 1 && hints.len() > 4 {
        hints.remove(hints.len() - 4);
    }
    let spans = hints
        .iter()
        .flat_map(|(key, text)| [Span::styled(format!(" {key} "), theme::KEY), Span::raw(format!("{text} "))]);
    frame.render_widget(spans.collect::<Line<'_>>(), area);
}
