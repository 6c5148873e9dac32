//! What the keys do.

use crossterm::event::KeyEvent;

use super::Wish;
use super::app::{Active, App};
use super::finder::Choice;
use super::keys::{Action, Tab};
use super::prompt::{Kind, Prompt, Step};
use super::row::Target;
use crate::command;
use crate::model::{Command, Frame, Group, Names, RankSet, Selector};
use crate::report::{Line, Role, text};

pub fn on_key(app: &mut App<'_>, key: KeyEvent) {
    match app.prompt.take().map(|prompt| prompt.on_key(key, &app.history.lines, &app.vocabulary)) {
        Some(Step::Stay(prompt)) => {
            if let Some(owner) = app.vocabulary.lacks_members_of(prompt.input.value()).filter(|_| prompt.awaits_members)
            {
                app.readings.ask(&mut app.session, Command::Members(owner.to_owned()));
            }
            app.prompt = Some(prompt);
        }
        Some(Step::Close) => {}
        Some(Step::Run(line)) if line.trim().is_empty() => {
            let repeats =
                |line: &&String| command::parse(line).is_some_and(|parsed| parsed.as_ref().is_ok_and(command::repeats));
            app.history.lines.last().filter(repeats).cloned().into_iter().for_each(|line| app.run(&line));
        }
        Some(Step::Run(line)) => {
            app.run(&line);
            app.history.add(line);
        }
        Some(Step::Search(text)) => {
            if !text.is_empty() {
                app.search = text;
            }
            act(app, Action::NextMatch(1));
        }
        Some(Step::Found(Choice::File(frame))) => {
            app.show_source(&frame);
            go_to(app, Active::Source);
        }
        Some(Step::Found(Choice::Run(line))) => app.run(&line),
        Some(Step::Found(Choice::Type(text))) => app.prompt = Some(Prompt::command(&text)),
        None => app.looks.keymap.action(key).into_iter().for_each(|action| act(app, action)),
    }
}

pub fn go_to(app: &mut App<'_>, active: Active) {
    if std::mem::replace(&mut app.active, active) != active {
        (app.zoomed, app.pane.scroll) = (false, if app.pane.reads_upwards() { 0 } else { app.pane.scroll });
        app.search.clear();
    }
}

pub fn act(app: &mut App<'_>, action: Action) {
    match action {
        Action::Quit => app.quit(),
        Action::Interrupt => app.session.interrupt(),
        Action::Suspend => app.message = Line::of(Role::Warning, text::NO_SUSPENSION),
        Action::Help => app.prompt = Some(Prompt::new(Kind::Help)),
        Action::Nothing | Action::Redraw => {}
        _ if app.view.job.is_none() => {}
        Action::Run(line) => {
            // Whatever moves ranks wants the source in sight.
            app.zoomed &= app.active == Active::Source || app.pane.tab == Tab::Array;
            app.run(line);
        }
        Action::Type(text) => open(app, Prompt::command(text)),
        Action::Find => open(app, Prompt::new(Kind::Finder(Vec::new()))),
        Action::Search => {
            if app.active != Active::Pane || !app.pane.reads_upwards() {
                go_to(app, Active::Source);
            }
            app.prompt = Some(Prompt::new(Kind::Search));
        }
        Action::NextMatch(step) if app.active == Active::Pane && app.pane.tab == Tab::Array => {
            let said = app.pane.array.as_mut().map(|array| array.go_to_oddity(step));
            app.message = Line::of(Role::Plain, said.unwrap_or_default());
        }
        Action::NextMatch(_) if app.active == Active::Pane => app.pane.scroll = 0,
        Action::NextMatch(step) if app.source.search(&app.search, step) => app.message = Line::default(),
        Action::NextMatch(_) => app.message = Line::of(Role::Warning, format!("'{}' is not in this file", app.search)),
        Action::Plane(step, is_outer) => {
            app.message = Line::default();
            if !app.pane.array.as_mut().is_some_and(|array| array.move_plane(step, is_outer)) {
                app.message = Line::of(
                    Role::Warning,
                    format!("that key is for the view of a {}-D array", 3 + u8::from(is_outer)),
                );
            }
        }
        Action::OnValue(verb) => on_value(app, verb),
        Action::ToggleBreakpoint => toggle_breakpoint(app),
        Action::AdvanceToCursor => run_at_cursor(app, "advance"),
        Action::ToggleFocus => {
            app.chosen().map(|group| group.ranks.clone()).into_iter().for_each(|ranks| toggle_focus(app, ranks))
        }
        Action::NextGroup(step) => {
            let groups: Vec<&Group> = app.view.all_groups().collect();
            let index = groups.iter().position(|&group| Some(group) == app.chosen()).unwrap_or(0) as isize;
            let next = groups.get((index + step).rem_euclid(groups.len().max(1) as isize) as usize);
            (app.anchor, app.followed) = (next.and_then(|group| group.ranks.first()).unwrap_or(0), None);
        }
        Action::Move(rows, columns) => move_in(app, app.active, rows, columns),
        Action::Page(pages) => {
            let area = if app.active == Active::Pane { app.layout.pane } else { app.layout.source };
            move_in(app, app.active, pages * i32::from(area.height.saturating_sub(3).max(1)), 0);
        }
        Action::Scroll(rows) => move_in(app, Active::Pane, rows, 0),
        Action::Choose => choose(app),
        Action::Remove => match app.pane.target() {
            Target::Breakpoint(number, _) if app.active == Active::Pane => app.run(&format!("delete {number}")),
            Target::Value { expression: Some(expression), .. } if app.active == Active::Pane => {
                app.run(&format!("undisplay {expression}"))
            }
            _ => {}
        },
        Action::Back if !app.search.is_empty() => app.search.clear(),
        Action::Back => {
            go_to(app, Active::Source);
            app.zoomed = false;
        }
        Action::BackToPlace => {
            go_to(app, Active::Source);
            (app.followed, app.source.shift) = (None, 0);
        }
        Action::Show(tab) => {
            go_to(app, Active::Pane);
            app.pane.show(tab);
            app.search.clear();
            if tab == Tab::Why && app.pane.diagnosis.is_none() {
                app.run("why");
            }
        }
        Action::RankMap => go_to(app, if app.active == Active::Map { Active::Source } else { Active::Map }),
        Action::Zoom => {
            if app.active == Active::Source && !app.zoomed && app.pane.tab == Tab::Why {
                go_to(app, Active::Pane);
            }
            app.zoomed = !app.zoomed;
        }
        Action::SideBySide if app.elsewhere(true).is_none() => {
            app.message = Line::of(Role::Plain, "every group is in sight already")
        }
        Action::SideBySide => app.side_by_side = Some(app.layout.beside.is_empty()),
        Action::Hint => app.guide.iter_mut().for_each(|guide| guide.hint()),
        Action::LeaveFor(Wish::Edit) if app.guide.is_none() => app.run("edit"),
        Action::LeaveFor(wish) => {
            if app.guide.as_mut().is_some_and(|guide| guide.may_leave_for(wish)) {
                app.quit();
            }
        }
    }
}

/// The program's names are read when they are first of use.
fn open(app: &mut App<'_>, mut prompt: Prompt) {
    let Names { files, functions } = &app.vocabulary.names;
    if files.is_empty() && functions.is_empty() {
        app.readings.ask(&mut app.session, Command::Names);
    }
    prompt.refresh(&app.vocabulary);
    app.prompt = Some(prompt);
}

pub fn move_in(app: &mut App<'_>, part: Active, rows: i32, columns: i32) {
    let shifted = |at: usize, by: i32, count: usize| at.saturating_add_signed(by as isize).min(count.saturating_sub(1));
    match (part, &mut app.pane.array) {
        (Active::Source, _) => {
            app.source.move_cursor(rows);
            app.source.shift = app.source.shift.saturating_add_signed(8 * columns as i16);
        }
        (Active::Map, _) => {
            let (row, column) = app.map.position(&app.view, app.anchor).unwrap_or_default();
            let cells = app.map.rows.get(shifted(row, rows, app.map.rows.len())).map_or(&[][..], |row| &row.cells);
            app.anchor = cells.get(shifted(column, columns, cells.len())).map_or(app.anchor, |cell| cell.rank);
        }
        (Active::Pane, Some(array)) if app.pane.tab == Tab::Array => {
            let count = |axis: usize| array.grid.axes.get(axis).map_or(1, |&(.., count)| count as usize);
            array.origin = (
                shifted(array.origin.0 as usize, rows, count(0)) as u64,
                shifted(array.origin.1 as usize, columns, count(1)) as u64,
            );
            array.shows_heat = false;
        }
        (Active::Pane, _) if columns != 0 && app.pane.tab == Tab::Values => choose(app),
        (Active::Pane, _) => app.pane.move_by(rows),
    }
}

pub fn choose(app: &mut App<'_>) {
    match (app.active, app.pane.target()) {
        (Active::Source, _) => {}
        (Active::Map, _) => {
            let ranks =
                app.map.position(&app.view, app.anchor).and_then(|(row, column)| app.map.ranks(&app.view, row, column));
            ranks.into_iter().for_each(|ranks| toggle_focus(app, ranks));
        }
        (_, Target::Value { key, has_parts, .. }) => {
            if app.pane.values.toggle(&key) && has_parts {
                app.readings.ask(&mut app.session, Command::Expand(key));
            }
        }
        (_, Target::Ranks(ranks, frame)) => {
            toggle_focus(app, ranks.clone());
            app.anchor = ranks.first().unwrap_or(0);
            app.followed = app.chosen().and_then(Group::selected_frame).cloned();
            frame
                .filter(|frame| frame.line.is_some())
                .or(app.followed.clone())
                .iter()
                .for_each(|frame| app.show_source(frame));
        }
        (_, Target::Breakpoint(_, frame)) => frame.iter().for_each(|frame| app.show_source(frame)),
        (_, Target::Nothing) => {
            app.pane.array.iter_mut().filter(|_| app.pane.tab == Tab::Array).for_each(|array| array.shows_heat ^= true)
        }
    }
}

fn on_value(app: &mut App<'_>, verb: &str) {
    let (expression, is_pointer) = match (app.pane.target(), &app.pane.array) {
        _ if app.active != Active::Pane => (None, false),
        (Target::Value { expression, .. }, _) => {
            (expression, app.pane.rows[app.pane.cursor].line.to_string().contains(" 0x"))
        }
        (_, array) => {
            (array.as_ref().filter(|_| app.pane.tab == Tab::Array).map(|array| array.expression.clone()), false)
        }
    };
    match expression {
        // Only the user knows how many elements lie behind a pointer.
        Some(pointer) if is_pointer && verb != "watch" => {
            open(app, Prompt::command(&format!("{verb} {pointer}[0]@")));
        }
        Some(expression) => app.run(&format!("{verb} {expression}")),
        None => open(app, Prompt::command(&format!("{verb} "))),
    }
}

pub fn toggle_focus(app: &mut App<'_>, ranks: RankSet) {
    let (name, set) = if ranks == app.view.focus {
        ("all".to_owned(), Selector::all())
    } else {
        (ranks.abridged(60), Selector::exactly(ranks))
    };
    app.submit(format!("focus {name}"), Command::Focus(Some(set)));
}

pub fn toggle_breakpoint(app: &mut App<'_>) {
    let is_here = |place: &Frame| app.source.path().is_some_and(|path| place.is_at(path, app.source.cursor));
    let here = app.view.breakpoints.iter().filter(|breakpoint| breakpoint.resolved.as_ref().is_some_and(is_here));
    match here.map(|breakpoint| format!(" {}", breakpoint.number)).collect::<String>() {
        numbers if numbers.is_empty() => run_at_cursor(app, "break"),
        numbers => app.run(&format!("delete{numbers}")),
    }
}

fn run_at_cursor(app: &mut App<'_>, verb: &str) {
    let Some((path, frame)) = app.source.path().zip(app.source.frame.as_ref()) else {
        app.message = Line::of(Role::Warning, format!("there is no source line here; type :{verb} FUNCTION"));
        return;
    };
    let shown = Frame { line: Some(app.source.cursor), ..frame.clone() }.location().unwrap_or_default();
    match command::parse(&format!("{verb} {}", Frame::gdb_location(path, app.source.cursor))) {
        Some(Ok(command)) => app.submit(format!("{verb} {shown}"), command),
        _ => app.message = Line::of(Role::Error, "gdb cannot take this file's name"),
    }
}
