//! A snapshot as one page that needs nothing else.

use html_escape::encode_text;
use itertools::Itertools;

use super::{Line, Role, stack_tree, text, why};
use crate::model::{Activity, Excerpt, Frame, Group, Listing, Output, Profile, RankStatus, Snapshot, State, groups};

const TEMPLATE: &str = include_str!("../../assets/report.html");

fn class(role: Role) -> &'static str {
    match role {
        Role::Plain | Role::State(State::Running) => "plain",
        Role::Faint | Role::State(State::Exited | State::Unknown) => "faint",
        Role::Ranks => "ranks",
        Role::Function => "function",
        Role::Location | Role::State(State::Stopped) => "location",
        Role::Diverged => "diverged",
        Role::Warning | Role::Changed | Role::State(State::Waiting) => "warning",
        Role::Error | Role::State(State::Crashed | State::Lost) => "error",
    }
}

fn markup(lines: &[Line]) -> String {
    let span = |(role, text): &(Role, String)| format!("<span class={}>{}</span>", class(*role), encode_text(text));
    lines.iter().map(|line| line.spans().iter().map(span).join("")).join("\n")
}

fn section(title: &str, lines: &[Line], is_open: bool) -> String {
    let open = if is_open { " open" } else { "" };
    match lines.is_empty() {
        true => String::new(),
        false => {
            format!("<details{open}><summary>{}</summary><pre>{}</pre></details>\n", encode_text(title), markup(lines))
        }
    }
}

fn source(excerpt: &Excerpt, groups: &[Group]) -> String {
    let on_line = |number: u32| {
        groups
            .iter()
            .filter(|group| group.place.frame().is_some_and(|place| place.is_at(&excerpt.path, number)))
            .cloned()
            .collect()
    };
    let lines: Vec<(String, Vec<Group>)> =
        (excerpt.first_line..).zip(&excerpt.lines).map(|(number, text)| (text.clone(), on_line(number))).collect();
    let has_ranks = lines.iter().any(|(_, groups)| !groups.is_empty());
    let listing = Listing { frame: Frame::default(), first_line: excerpt.first_line, lines };
    section(&super::printable(&excerpt.path), &text::listing(&listing)[1..], has_ranks)
}

fn output(Output { rank, text, .. }: &Output) -> Line {
    Line::of(Role::Ranks, rank.map(|rank| format!("[{rank}] ")).unwrap_or_default()).with(Role::Plain, text.trim_end())
}

fn profile_part(profile: &Profile) -> String {
    let words = markup(&super::profile::summary(profile));
    format!(
        "<p class='verdict plain'>{words}</p>\n{}{}",
        super::flame_graph::html(profile),
        section("Time", &super::profile::tables(profile), true)
    )
}

pub fn page(snapshot: &Snapshot, profile: Option<&Profile>) -> String {
    let statuses =
        snapshot.places.iter().map(|(place, ranks)| (RankStatus::new(place.clone(), Activity::Idle), ranks.clone()));
    let statuses: crate::model::ByRank<RankStatus> = statuses.collect();
    let groups = groups(&statuses, &statuses.ranks(), &Default::default());
    let stacks: Vec<_> = groups.iter().map(|group| (group.place.stack_with_call(), group.ranks.clone())).collect();
    let verdict = snapshot.diagnosis.as_ref().map(|diagnosis| {
        let words = format!(
            "<p class='verdict {}'>{}</p>\n",
            class(why::role(diagnosis.verdict)),
            markup(&why::explanation(diagnosis))
        );
        words + &section("Who waits for whom", &why::diagram(diagnosis), true)
    });
    let body = [
        profile.map(profile_part).unwrap_or_default(),
        verdict.unwrap_or_default(),
        section("Groups", &text::group_lines(&groups), true),
        section("Stacks", &stack_tree(&stacks), true),
        snapshot.excerpts.iter().map(|excerpt| source(excerpt, &groups)).join(""),
        section(
            "Variables",
            &if snapshot.variables.is_empty() { Vec::new() } else { text::variables(&snapshot.variables) },
            true,
        ),
        section("Pending operations", &snapshot.queues.as_deref().map(why::queues).unwrap_or_default(), true),
        section("The last output", &snapshot.output.iter().map(output).collect_vec(), true),
        section("Every thread and library frame", &stack_tree(&snapshot.threads), false),
    ];
    let title = encode_text(&super::printable(&text::ready(&snapshot.job))).into_owned();
    // Split first, so that a program's text is never taken for a placeholder.
    let (head, tail) = TEMPLATE.split_once("{body}").unwrap_or_default();
    [&head.replace("{title}", &title), &body.concat(), tail].concat()
}
