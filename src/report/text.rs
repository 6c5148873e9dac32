//! Replies and events for people.

use std::time::Duration;

use itertools::Itertools;

use super::columns::{RANKS_WIDTH, by_rank, column_width};
pub use super::stacks::frame_line;
use super::{Line, Role, stack_tree, values, why};
use crate::model::{
    Body, BreakKind, Breakpoint, Cause, Check, Difference, Event, Frame, Group, Health, HitDetail, JobSummary, Listing,
    ProcessRow, RankSet, Reason, Regrouping, Reply, State, Value, Variable, count,
};

pub const NO_SUSPENSION: &str = "pdbg does not suspend, since its agents would take it for dead";

/// A variable's values share a line if none is longer than this.
const SHORT_VALUE: usize = 24;
/// More different numbers than this give a sparkline.
const LISTED: usize = 8;

pub fn reply(reply: &Reply) -> Vec<Line> {
    let mut lines = match (&reply.error, &reply.body) {
        (_, Body::Checks(checks)) => checks.iter().flat_map(check).collect(),
        (Some(error), _) => Line::all(Role::Error, error),
        (_, Body::Done | Body::Names(_) | Body::Members(..)) => Vec::new(),
        (_, Body::Edit(place)) => vec![Line::of(Role::Location, place.location().unwrap_or_default())],
        (_, Body::Matches(_, 0)) => vec![Line::of(Role::Faint, "none of your source files has that text")],
        (_, Body::Matches(matches, total)) => {
            let line = |(place, text): &(Frame, String)| {
                Line::of(Role::Location, place.location().unwrap_or_default())
                    .with(Role::Plain, format!("  {text:.200}"))
            };
            let more = Some(total - matches.len() as u64).filter(|&more| more > 0);
            matches.iter().map(line).chain(more.map(|more| Line::of(Role::Faint, format!("and {more} more")))).collect()
        }
        (_, Body::Text(text) | Body::Note(text)) => Line::all(Role::Plain, text),
        (_, Body::Diagnosis(diagnosis)) => why::explanation(diagnosis),
        (_, Body::Profile(profile)) => [super::profile::summary(profile), super::profile::tables(profile)].concat(),
        (_, Body::Queues(operations)) => why::queues(operations),
        (_, Body::Groups { reason, groups, aftermath }) => [
            reason
                .and_then(|reason| headline(reason, groups))
                .into_iter()
                .filter(|_| aftermath.deadlock.is_none())
                .collect(),
            aftermath.difference.as_deref().map(difference).into_iter().collect(),
            aftermath.regroupings.iter().map(regrouping).collect(),
            group_lines(groups),
            if aftermath.displays.is_empty() { Vec::new() } else { variables(&aftermath.displays) },
            aftermath.deadlock.as_deref().map(why::explanation).unwrap_or_default(),
        ]
        .concat(),
        (_, Body::Expected(ranks)) => vec![named_set("never diverged", ranks)],
        (_, Body::Set(name, ranks)) => vec![named_set(name, ranks)],
        (_, Body::Sets(sets)) if sets.is_empty() => vec![Line::of(Role::Faint, "no named sets; `defset` makes one")],
        (_, Body::Sets(sets)) => sets.iter().map(|(name, ranks)| named_set(name, ranks)).collect(),
        (_, Body::Statistics(statistics)) => values::statistics(statistics),
        (_, Body::Grid(grid)) => {
            const ROWS: usize = 20;
            const WIDTH: usize = 100;
            let columns = grid.axes.get(1).map_or(1, |&(.., count)| count);
            let is_cut = grid.table.len() > ROWS || columns > values::columns_within(grid, WIDTH).1 as u64;
            let cut = if is_cut { "; these are the first, and `view` of a slice shows others" } else { "" };
            let heading = Line::of(
                Role::Faint,
                format!(
                    "rank {}, {} elements{}{cut}",
                    grid.rank,
                    grid.shape(),
                    grid.plane().map(|plane| format!(" of {plane}")).unwrap_or_default()
                ),
            );
            let table = values::table(grid, WIDTH).into_iter().take(ROWS + grid.axes.len() - 1);
            std::iter::once(heading).chain(table).collect()
        }
        (_, Body::Threads(rows)) => by_rank(rows, |row| {
            let call = row.mpi_call.as_ref().map(|call| format!("  in {call}")).unwrap_or_default();
            vec![
                Line::of(Role::Plain, format!("{} {:<3}", if row.is_chosen { '*' } else { ' ' }, row.number))
                    .join(frame_line(&row.frame))
                    .with(Role::Plain, call),
            ]
        }),
        (_, Body::Focus(ranks)) => vec![named_set("focus", ranks)],
        (_, Body::Breakpoint(breakpoint)) => new_breakpoint(breakpoint),
        (_, Body::Breakpoints(all)) => breakpoints(all),
        (_, Body::Stacks { stacks, pause }) => {
            let note = |pause: &Duration| {
                format!("the job runs on; no rank was paused for more than {:.1} ms", pause.as_secs_f64() * 1e3)
            };
            stack_tree(stacks).into_iter().chain(pause.iter().map(|pause| Line::of(Role::Faint, note(pause)))).collect()
        }
        (_, Body::Frames(frames)) => {
            let line = |(number, frame): &(usize, _)| {
                vec![Line::of(Role::Faint, format!("#{number} ")).join(frame_line(frame))]
            };
            by_rank(frames, line)
        }
        (_, Body::Listing(source)) => listing(source),
        (_, Body::Values(all)) if values::only_start_alike(all) => {
            [by_rank(all, value), Line::all(Role::Faint, "≈ only the start was compared; `stats` reads all")].concat()
        }
        (_, Body::Values(all) | Body::GdbOutput(all)) => by_rank(all, value),
        (_, Body::Variables(all)) => variables(all),
        (_, Body::Processes(rows)) => processes(rows),
    };
    lines.extend(
        reply.skipped.iter().map(|(why, ranks)| Line::of(Role::Faint, format!("skipped {}: {why}", ranks.named()))),
    );
    lines
}

fn named_set(name: &str, ranks: &RankSet) -> Line {
    Line::of(Role::Plain, format!("{name}: "))
        .with(Role::Ranks, if ranks.is_empty() { "none".to_owned() } else { ranks.abridged(200) })
}

pub fn regrouping(regrouping: &Regrouping) -> Line {
    match regrouping {
        Regrouping::Split { at, parts } => {
            let parts = parts.iter().sorted_by_key(|(_, ranks)| ranks.len()).take(6).map(|(to, ranks)| match to.line {
                Some(line) if to.path == at.path => format!("{} to line {line}", ranks.named()),
                _ => format!("{} to {}", ranks.named(), to.label()),
            });
            Line::of(Role::Diverged, format!("split at {}: {}", at.label(), { parts }.join("; ")))
        }
        Regrouping::Rejoin { at, parts } => Line::of(
            Role::Location,
            format!("rejoined at {}: {}", at.label(), parts.iter().take(6).map(RankSet::named).join(" and ")),
        ),
    }
}

/// Nothing for events that each front end shows in a way of its own.
pub fn event(event: &Event) -> Vec<Line> {
    match event {
        Event::Progress(_) | Event::Output(_) => Vec::new(),
        Event::Ready(job) => vec![Line::of(Role::Plain, ready(job))],
        Event::Trace { breakpoint, ranks, values } => {
            let values = values.iter().map(|(name, value)| format!("{name} = {value}")).join(", ");
            vec![
                Line::of(Role::Faint, format!("trace {breakpoint} "))
                    .with(Role::Ranks, format!("[{}] ", ranks.abridged(RANKS_WIDTH)))
                    .with(Role::Plain, values),
            ]
        }
        Event::Stopped { ranks, breakpoint: Some(number), detail: Some(HitDetail::Change(old, new)) } => {
            vec![Line::of(
                Role::Plain,
                format!("{} hit watchpoint {number}: {old} became {new}, just before here", ranks.named()),
            )]
        }
        Event::Stopped { ranks, detail: Some(HitDetail::Operation(text)), .. } => {
            vec![Line::of(Role::Error, format!("in {}, {text}", ranks.named()))]
        }
        Event::Finding(finding) => {
            vec![Line::of(Role::Error, format!("{}: ", finding.kind)).with(Role::Plain, &finding.text)]
        }
        Event::Stopped { ranks, breakpoint: Some(number), .. } => {
            vec![Line::of(Role::Plain, format!("{} hit breakpoint {number}", ranks.named()))]
        }
        Event::Stopped { ranks, breakpoint: None, .. } => {
            vec![Line::of(Role::Plain, format!("{} stopped", ranks.named()))]
        }
        Event::Warning { ranks, text } if ranks.is_empty() || text.contains(&ranks.named()) => {
            Line::all(Role::Warning, &format!("warning: {text}"))
        }
        Event::Warning { ranks, text } => Line::all(Role::Warning, &format!("warning: {}: {text}", ranks.named())),
        Event::Diagnosis(diagnosis) => why::explanation(diagnosis),
        Event::Exit { launcher_status: 0 } => vec![Line::of(Role::Plain, "the job has ended")],
        Event::Exit { launcher_status } => {
            vec![Line::of(Role::Warning, format!("the job has ended with status {launcher_status}"))]
        }
    }
}

pub fn ready(job: &JobSummary) -> String {
    let id = job.slurm_id.as_ref().map(|id| format!("job {id}: ")).unwrap_or_default();
    let via = if job.via == "local" || job.saved_as.is_some() { String::new() } else { format!(", via {}", job.via) };
    format!("{id}{}, {} on {}{via}", job.program, count(job.size.into(), "rank"), job.hosts)
}

pub fn difference(Difference { ranks, breakpoint, expression, hit, expected, got }: &Difference) -> Line {
    let lowest = ranks.first().filter(|_| ranks.len() > 1).map(|rank| format!(" in rank {rank}")).unwrap_or_default();
    let text = match (expected, got) {
        (Some(expected), Some(got)) => format!("{expression} is {got:.200}{lowest}, and was {expected:.200}"),
        (_, Some(got)) => format!("{expression} is {got:.200}{lowest}, but the earlier run had no such hit"),
        (_, None) => "it never came, but did in the earlier run".to_owned(),
    };
    Line::of(Role::Error, "differs: ")
        .with(Role::Plain, format!("{}, hit {hit} of trace {breakpoint}: {text}", ranks.named()))
}

pub fn headline(reason: Reason, groups: &[Group]) -> Option<Line> {
    let is_gone = |group: &Group| group.place.state == State::Exited || group.place.is_killed();
    let (role, text) = match reason {
        Reason::Stopped | Reason::Differs => return None,
        Reason::Finding => (Role::Warning, "all ranks are stopped for that finding; continue goes on to the next"),
        Reason::Blocked => {
            (Role::Warning, "blocked: some ranks wait in MPI; they go on when you move the stopped ones")
        }
        Reason::Deadlock => (Role::Error, "deadlock: these ranks will never move again"),
        Reason::Crash if groups.iter().all(is_gone) => {
            (Role::Error, "crash: these ranks have ended; why says which came first")
        }
        Reason::Crash => (Role::Error, "crash: all ranks are stopped; look with why, where, locals and print"),
        Reason::Lost => (Role::Error, "lost: pdbg has no contact with some ranks"),
        Reason::Interrupted => (Role::Plain, "interrupted"),
        Reason::Timeout => (Role::Warning, "timeout: the ranks run on; use wait or interrupt"),
    };
    Some(Line::of(role, text))
}

/// A diverged group differs in shape as well as in colour.
pub fn symbol(group: &Group) -> &'static str {
    match group.place.state {
        State::Crashed => "✖",
        _ if group.diverged => "◆",
        State::Lost | State::Unknown => "?",
        State::Exited => "○",
        State::Stopped | State::Running | State::Waiting => "●",
    }
}

pub fn role(group: &Group) -> Role {
    match group.place.state {
        state if state == State::Crashed || !group.diverged => Role::State(state),
        _ => Role::Diverged,
    }
}

/// `waiting in MPI_Barrier`, `crashed: SIGSEGV`, `exited with code 0`
pub fn condition(group: &Group) -> String {
    let place = &group.place;
    let state = place.state.name();
    match (&place.cause, &place.calls()) {
        (Some(Cause::Code(code)), _) => format!("{state} with code {code}"),
        (Some(Cause::Signal(cause) | Cause::Other(cause)), Some(call)) if Some(cause) != place.mpi_call.as_ref() => {
            format!("{state} in {call}: {cause}")
        }
        (Some(Cause::Signal(cause) | Cause::Other(cause)), _) => format!("{state}: {cause}"),
        (None, Some(call)) => format!("{state} in {call}"),
        (None, None) => state.to_owned(),
    }
}

pub fn group_lines(groups: &[Group]) -> Vec<Line> {
    let width = column_width(groups.iter().map(|group| &group.ranks));
    let line = |group: &Group| {
        let mut line =
            Line::of(role(group), format!("{} {:width$}  ", symbol(group), group.ranks.abridged(RANKS_WIDTH)))
                .with(Role::State(group.place.state), condition(group));
        if let Some(place) = group.place.frame() {
            line = line.with(Role::Plain, "  ").join(frame_line(place));
            // Groups at one place differ in how they got there.
            let shares_place = groups.iter().filter(|other| other.place.frame() == Some(place)).count() > 1;
            for caller in group.place.stack.frames.iter().skip(1).take(if shares_place { 3 } else { 0 }) {
                line = line.with(Role::Faint, format!(" < {}", caller.label()));
            }
        }
        if group.diverged { line.with(Role::Diverged, "  diverged") } else { line }
    };
    groups.iter().map(line).collect()
}

fn value(value: &Value) -> Vec<Line> {
    match value {
        Ok(text) => Line::all(values::role(text), text),
        Err(why) => Line::all(Role::Error, why),
    }
}

/// A variable whose value differs between ranks is marked.
pub fn variables(variables: &[Variable]) -> Vec<Line> {
    if variables.is_empty() {
        return vec![Line::of(Role::Faint, "no variables here")];
    }
    let width = variables.iter().map(|variable| variable.name.chars().count()).max().unwrap_or(0).min(24);
    let lines = |Variable { name, values, .. }: &Variable| {
        let (role, mark) = if values.len() > 1 {
            (Role::Diverged, '≠')
        } else {
            (Role::Function, if values::only_start_alike(values) { '≈' } else { ' ' })
        };
        let labels = std::iter::once(format!("{name:width$} {mark} ")).chain(std::iter::repeat(" ".repeat(width + 3)));
        let is_short = |(value, _): &(Value, RankSet)| {
            value.as_ref().is_ok_and(|text| text.len() <= SHORT_VALUE && !text.contains('\n'))
        };
        let rows = match values::spread(values).filter(|_| values.len() > LISTED) {
            Some(spread) => vec![spread],
            None if values.iter().all(is_short) => vec![values::side_by_side(values)],
            None => by_rank(values, value),
        };
        labels.zip(rows).map(|(label, line)| Line::of(role, label).join(line)).collect::<Vec<_>>()
    };
    variables.iter().flat_map(lines).collect()
}

fn breakpoint_line(breakpoint: &Breakpoint) -> Line {
    let request = &breakpoint.request;
    let mut line = match (&request.kind, &breakpoint.resolved) {
        (BreakKind::Watch, _) => Line::of(Role::Plain, "a change of ").with(Role::Function, &request.location),
        (BreakKind::ReadWatch, _) => Line::of(Role::Plain, "a read of ").with(Role::Function, &request.location),
        (BreakKind::AccessWatch, _) => {
            Line::of(Role::Plain, "a read or write of ").with(Role::Function, &request.location)
        }
        (BreakKind::Throw, _) => Line::of(Role::Plain, "any throw"),
        (BreakKind::FloatError, _) => Line::of(Role::Plain, "any operation that makes a NaN or an infinity; it"),
        (_, Some(place)) => frame_line(place),
        (_, None) => Line::of(Role::Location, &request.location).with(Role::Warning, " (pending)"),
    };
    if let BreakKind::Trace(expressions) = &request.kind {
        line = line.with(Role::Plain, format!(" traces {}", expressions.join(", ")));
    }
    if request.stops_all {
        line = line.with(Role::Plain, " stops all");
    }
    if let Some(condition) = &request.condition {
        line = line.with(Role::Plain, format!(" if {condition}"));
    }
    line.with(Role::Ranks, format!("  [{}]", breakpoint.ranks.abridged(RANKS_WIDTH)))
}

fn new_breakpoint(breakpoint: &Breakpoint) -> Vec<Line> {
    let noun = if breakpoint.request.kind.is_watch() { "watchpoint" } else { "breakpoint" };
    let mut head = Line::of(Role::Plain, format!("{noun} {} at ", breakpoint.number)).join(breakpoint_line(breakpoint));
    let asked = breakpoint.request.location.rsplit(':').next().and_then(|line| line.parse::<u32>().ok());
    let got = breakpoint.resolved.as_ref().and_then(|place| place.line);
    if let Some((asked, _)) = asked.zip(got).filter(|(asked, got)| asked != got) {
        head = head.with(Role::Warning, format!("  line {asked} has no code"));
    }
    let mut lines = vec![head];
    if breakpoint.is_pending() {
        let hint = format!(
            "no loaded code has it, so it waits for a library; if it is a slip, or lacks -g: delete {}",
            breakpoint.number
        );
        lines.push(Line::of(Role::Warning, hint));
    }
    lines
}

pub fn breakpoints(breakpoints: &[Breakpoint]) -> Vec<Line> {
    if breakpoints.is_empty() {
        return vec![Line::of(Role::Faint, "no breakpoints")];
    }
    let line = |breakpoint: &Breakpoint| {
        let once = if breakpoint.request.kind == BreakKind::Once { ", once" } else { "" };
        let off = if breakpoint.enabled { "" } else { ", disabled" };
        let tests = if breakpoint.tested > 0 { format!(", {}", tested(breakpoint.tested)) } else { String::new() };
        let notes = format!("  {}{tests}{once}{off}", count(breakpoint.hits, "hit"));
        Line::of(Role::Plain, format!("{:<3} ", breakpoint.number))
            .join(breakpoint_line(breakpoint))
            .with(Role::Faint, notes)
    };
    breakpoints.iter().map(line).collect()
}

/// `tested 1,200,000 times`
pub fn tested(times: u64) -> String {
    let digits = times.to_string();
    let thousands: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    if times == 1 { "tested once".to_owned() } else { format!("tested {} times", thousands.join(",")) }
}

/// Of the groups on one line, the one whose symbol stands beside it.
pub fn oddest<'a>(groups: &[&'a Group]) -> Option<&'a Group> {
    groups.iter().copied().max_by_key(|group| (group.place.state == State::Crashed, group.diverged))
}

fn gutter_label(groups: &[&Group], width: usize) -> Option<(Role, String)> {
    let odd = oddest(groups)?;
    let ranks: RankSet = groups.iter().map(|group| &group.ranks).sum();
    Some((role(odd), format!("{} {}", symbol(odd), ranks.abridged(width.saturating_sub(2)))))
}

pub fn listing(listing: &Listing) -> Vec<Line> {
    let labels: Vec<_> =
        listing.lines.iter().map(|(_, groups)| gutter_label(&groups.iter().collect::<Vec<_>>(), 20)).collect();
    let width = labels.iter().flatten().map(|(_, label)| label.chars().count()).max().unwrap_or(0);
    let rows = (listing.first_line..).zip(&listing.lines).zip(labels).map(|((number, (text, _)), label)| {
        let gutter = match label {
            Some((role, label)) => Line::of(role, format!("{label:width$} ▶")),
            None => Line::of(Role::Plain, format!("{:width$}  ", "")),
        };
        gutter.with(Role::Faint, format!("{number:>5}  ")).with(Role::Plain, text)
    });
    std::iter::once(Line::of(Role::Location, listing.frame.file.as_deref().unwrap_or_default())).chain(rows).collect()
}

fn check(check: &Check) -> Vec<Line> {
    let role = match check.health {
        Health::Ok => Role::Location,
        Health::Warning => Role::Warning,
        Health::Failed => Role::Error,
    };
    let hosts = check.hosts.as_ref().map(|hosts| format!(" on {hosts}")).unwrap_or_default();
    let head =
        Line::of(role, format!("{:<8}", check.health.name())).with(Role::Function, format!("{}{hosts}: ", check.name));
    let remedy = check.remedy.iter().map(|remedy| Line::of(Role::Plain, format!("        remedy: {remedy}")));
    std::iter::once(head.with(Role::Plain, check.detail.replace('\n', " "))).chain(remedy).collect()
}

fn processes(rows: &[ProcessRow]) -> Vec<Line> {
    let width = rows.iter().map(|row| row.host.len()).max().unwrap_or(0).max(4);
    let heading =
        format!("{:>6}  {:width$}  {:>8}  STATE  {:>6}  {:>10}  PROGRAM", "RANK", "HOST", "PID", "CPU", "MEMORY");
    let line = |ProcessRow {
                    rank,
                    host,
                    pid,
                    state,
                    cpu_percent,
                    rss_bytes,
                    rss_bytes_a_second,
                    program,
                    children,
                }: &ProcessRow| {
        let children = children
            .iter()
            .map(|child| &child.program)
            .sorted()
            .dedup_with_count()
            .map(|(count, name)| format!("{count} {name}"))
            .join(", ");
        let megabytes = *rss_bytes as f64 / 1e6;
        Line::of(Role::Ranks, format!("{rank:>6}"))
            .with(
                Role::Plain,
                format!("  {host:width$}  {pid:>8}  {state:<5}  {cpu_percent:>5.1}%  {megabytes:>7.1} MB  {program}"),
            )
            .with(
                Role::Warning,
                rss_bytes_a_second
                    .map(|bytes| format!("  growing by {:.1} MB/s", bytes as f64 / 1e6))
                    .unwrap_or_default(),
            )
            .with(Role::Faint, if children.is_empty() { children } else { format!("  (children: {children})") })
    };
    std::iter::once(Line::of(Role::Faint, heading)).chain(rows.iter().map(line)).collect()
}
