//! The one-line bars: the job at the top, the last message and the keys at the bottom.

use std::time::{Duration, Instant};

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::model::{State, count};
use crate::report::{self, Role};
use crate::session::Question;
use crate::ui::tui::app::{Active, App};
use crate::ui::tui::keys::Tab;
use crate::ui::tui::prompt::Kind;
use crate::ui::tui::theme::Part;

pub fn header(frame: &mut Frame<'_>, area: Rect, app: &App<'_>) {
    let (view, theme) = (&app.view, &app.looks.theme);
    let mut left = Line::from(Span::styled(" pdbg ", theme.style(Part::Title).patch(theme.style(Part::Chosen))));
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
    for state in State::ALL.into_iter().chain([State::Unknown]) {
        let ranks: u64 =
            app.view.all_groups().filter(|group| group.place.state == state).map(|group| group.ranks.len()).sum();
        if ranks > 0 {
            right = right.with(Role::State(state), format!(" {ranks} {} ", state.name()));
        }
    }
    let right = theme.paint(&right);

    // The least important parts go first when the screen is narrow.
    let id = job.slurm_id.as_ref().map(|id| format!(" job {id} ")).unwrap_or_default()
        + &job.saved_as.map(|kind| format!(" ({kind}) ")).unwrap_or_default();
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

pub fn message(frame: &mut Frame<'_>, area: Rect, app: &App<'_>) {
    let busy = app.busy().map(|command| format!("{command}… ")).unwrap_or_default();
    let line = report::Line::of(Role::State(State::Running), format!(" {busy}")).join(app.message.clone());
    let line = app.looks.theme.paint(&line);
    let is_cut = line.width() > area.width.into();
    frame.render_widget(line, area);
    if is_cut {
        frame.render_widget(Line::raw(format!("… {} shows all", app.looks.keymap.label("log"))).right_aligned(), area);
    }
}

type Hints = &'static [(&'static str, &'static str)];

/// Actions by their names, the most useful first.
#[rustfmt::skip]
fn offers(app: &App<'_>) -> Hints {
    let states = || app.view.all_groups().map(|group| group.place.state);
    let is_live = app.view.job.as_ref().is_some_and(|job| job.saved_as.is_none());
    let seems_hung = app.view.all_groups().all(|group| group.place.mpi_call.is_some()) || states().any(|state| state == State::Crashed);
    match (app.active, app.pane.tab) {
        _ if app.view.job.is_none() => &[],
        _ if !app.search.is_empty() && app.active == Active::Source => &[("next-match previous-match", "next, previous"), ("back", "end search"), ("break", "break"), ("advance", "advance here")],
        (Active::Map, _) => &[("left down up right", "move"), ("choose", "focus cell"), ("focus", "focus group"), ("back", "source"), ("zoom", "zoom")],
        (Active::Pane, Tab::Values) if !is_live => &[("down up", "move"), ("next-group", "group"), ("back", "source"), ("zoom", "zoom")],
        (Active::Pane, Tab::Values) => &[("choose", "open"), ("stats", "stats"), ("view", "view"), ("watch", "watch"), ("display", "add"), ("back", "source"), ("zoom", "zoom"), ("remove", "remove"), ("next", "next")],
        (Active::Pane, Tab::Stacks) => &[("down up", "move"), ("choose", "focus branch"), ("back", "source"), ("zoom", "zoom"), ("why", "why")],
        (Active::Pane, Tab::Breakpoints) => &[("down up", "move"), ("choose", "show"), ("remove", "delete"), ("back", "source"), ("zoom", "zoom")],
        (Active::Pane, Tab::Output | Tab::Log) => &[("down up", "scroll"), ("search", "search"), ("back", "source"), ("zoom", "zoom"), ("values", "values")],
        (Active::Pane, Tab::Array) if app.pane.array.as_ref().is_some_and(|array| !array.grid.planes.is_empty()) =>
            &[("previous-plane next-plane", "plane"), ("choose", "table/heat map"), ("left down up right", "scroll"), ("next-match", "next NaN"), ("back", "source"), ("map", "other rank"), ("zoom", "zoom")],
        (Active::Pane, Tab::Array) if app.pane.array.as_ref().is_some_and(|array| !array.grid.oddities.is_empty()) =>
            &[("choose", "table/heat map"), ("next-match", "next NaN"), ("left down up right", "scroll"), ("back", "source"), ("map", "other rank"), ("zoom", "zoom")],
        (Active::Pane, Tab::Array) => &[("choose", "table/heat map"), ("left down up right", "scroll"), ("map", "other rank"), ("back", "source"), ("stats", "stats"), ("zoom", "zoom")],
        (Active::Pane, Tab::Profile) => &[("down up", "scroll"), ("back", "source"), ("zoom", "zoom"), ("profile", "profile again")],
        (Active::Pane, _) => &[("down up", "scroll"), ("back", "source"), ("zoom", "zoom"), ("why", "ask again"), ("next-group", "group")],
        _ if !is_live => &[("why", "why"), ("next-group", "group"), ("values", "values"), ("caller callee", "frame"), ("find", "find"), ("search", "search")],
        _ if states().all(|state| matches!(state, State::Exited | State::Lost)) => &[("output", "output"), ("stacks", "stacks"), ("find", "find")],
        _ if app.busy().is_some() => &[("interrupt", "interrupt"), ("why", "why"), ("break", "break"), ("output", "output")],
        _ if seems_hung => &[("why", "why"), ("next-group", "group"), ("values", "values"), ("caller callee", "frame"), ("continue", "continue"), ("focus", "focus"), ("queues", "queues"), ("find", "find")],
        _ if states().count() > 1 => &[
            ("continue", "continue"), ("next", "next"), ("next-group", "group"), ("focus", "focus"), ("break", "break"), ("step", "step"), ("why", "why"),
            ("values", "values"), ("map", "map"), ("side-by-side", "side by side"), ("finish", "finish"), ("find", "find"),
        ],
        _ => &[
            ("continue", "continue"), ("next", "next"), ("step", "step"), ("break", "break"), ("print", "print"), ("find", "find"), ("values", "values"),
            ("advance", "advance here"), ("finish", "finish"), ("search", "search"),
        ],
    }
}

/// The keys that work just now, as many as fit.
pub fn hints(frame: &mut Frame<'_>, area: Rect, app: &App<'_>) {
    let fixed = |hints: Hints| hints.iter().map(|&(key, text)| (key.to_owned(), text)).collect();
    let mut hints: Vec<(String, &str)> = match app.prompt.as_ref().map(|prompt| &prompt.kind) {
        Some(Kind::Command(candidates)) if !candidates.is_empty() => {
            return frame
                .render_widget(Line::raw(report::printable(&candidates[..candidates.len().min(50)].join("  "))), area);
        }
        Some(Kind::Command(_)) if app.prompt.as_ref().is_some_and(|prompt| prompt.input.value().ends_with('@')) => {
            fixed(&[("100", "is the number of elements;"), ("10@20", "is 20 rows of 10")])
        }
        Some(Kind::Command(_)) => fixed(&[("Enter", "run"), ("Tab", "complete"), ("↑", "history"), ("Esc", "cancel")]),
        Some(Kind::Help) => fixed(&[("any key", "close")]),
        Some(Kind::Finder(_)) => fixed(&[("↑ ↓", "choose"), ("Enter", "go"), ("Esc", "cancel")]),
        Some(Kind::Question(Question::Choose(_), _)) => {
            fixed(&[("↑ ↓", "choose"), ("Enter", "attach"), ("Esc", "quit")])
        }
        Some(_) => fixed(&[("Esc", "cancel")]),
        None => {
            let always: Hints = if app.view.job.is_some() {
                &[("command", "command"), ("help", "help"), ("quit", "quit")]
            } else {
                &[("quit", "quit")]
            };
            let labelled = offers(app).iter().chain(always).map(|&(names, text)| (app.looks.keymap.label(names), text));
            labelled.filter(|(key, _)| !key.is_empty()).collect()
        }
    };
    let width =
        |hints: &[(String, &str)]| hints.iter().map(|(key, text)| key.chars().count() + text.len() + 3).sum::<usize>();
    while width(&hints) > usize::from(area.width) + 1 && hints.len() > 4 {
        // The way back to the source matters more than the three that are always offered.
        hints.remove(hints.len() - if hints.iter().rev().take(4).any(|(_, text)| *text == "source") { 1 } else { 4 });
    }
    let style = app.looks.theme.style(Part::Key);
    let spans =
        hints.iter().flat_map(|(key, text)| [Span::styled(format!(" {key} "), style), Span::raw(format!("{text} "))]);
    frame.render_widget(spans.collect::<Line<'_>>(), area);
}
