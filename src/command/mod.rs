//! The command language: from a line of text to a [`Command`], and help, all from one table.

mod arguments;
mod completion;
mod table;

use itertools::Itertools;

pub use self::completion::Vocabulary;
use self::table::{COMMANDS, Entry};
use crate::model::{Command, Selector, limits};

/// `None` for a blank line or a comment.
pub fn parse(line: &str) -> Option<Result<Command, String>> {
    let line = line.trim();
    if line.is_empty() || line.starts_with('#') {
        return None;
    }
    Some(if line.len() > limits::COMMAND_BYTES {
        Err(format!("the command is past the limit of {} KB", limits::COMMAND_BYTES >> 10))
    } else if line.contains(|c: char| c.is_control() && c != '\t') {
        Err("a command must be one line of text; give each with its own -e".to_owned())
    } else {
        parse_nested(line, 0)
    })
}

/// The text of a script, whether or not its editor put a byte order mark before it.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

fn parse_nested(line: &str, depth: usize) -> Result<Command, String> {
    if depth > limits::COMMAND_NESTING {
        return Err(format!("`on` is nested past the limit of {}", limits::COMMAND_NESTING));
    }
    // An editor's way to a line.
    if line.trim_start_matches(':').parse::<u32>().is_ok() {
        return Ok(Command::List(Some(line.trim_start_matches(':').to_owned())));
    }
    let (word, rest) = first_word(line);
    let entry = find(word)?;
    let arguments = arguments::Arguments { text: rest.trim(), depth, parse_inner: parse_nested, help };
    (entry.parse)(arguments).map_err(|why| if why.is_empty() { format!("usage: {}", entry.usage) } else { why })
}

/// As in gdb, no space is needed in `p/x v`, `p*v` or `c&`.
fn first_word(line: &str) -> (&str, &str) {
    line.split_at(
        line.find(|c: char| c.is_whitespace() || "/&*".contains(c)).filter(|&at| at > 0).unwrap_or(line.len()),
    )
}

/// The full name of a line's command, inside any `on`.
pub fn verb(line: &str) -> Option<&'static str> {
    let (word, rest) = first_word(line.trim());
    match find(word).ok()?.name() {
        "on" => verb(Selector::split(rest.trim()).1),
        name => Some(name),
    }
}

fn find(word: &str) -> Result<&'static Entry, String> {
    let lower = word.to_lowercase();
    COMMANDS.iter().find(|entry| entry.name() == lower || entry.aliases.contains(&lower.as_str())).ok_or_else(|| {
        let distance = |name: &&str| if name.starts_with(&lower) { 1 } else { strsim::osa_distance(name, &lower) };
        match COMMANDS
            .iter()
            .map(Entry::name)
            .min_by_key(distance)
            .filter(|name| distance(name) <= 2.min(lower.len() / 2).max(1))
        {
            Some(name) => format!("unknown command '{word}'; did you mean '{name}'?"),
            None => {
                format!("unknown command '{word:.40}'; `help` lists the commands, and `gdb COMMAND` passes one to gdb")
            }
        }
    })
}

/// Whether an empty line at a terminal gives this command again.
pub fn repeats(command: &Command) -> bool {
    use crate::model::Motion::{Next, Step, Until};
    matches!(command.innermost(), Command::Move { motion: Next | Step | Until(None), .. } | Command::List(None))
}

/// Each command's name, and what it does.
pub fn summaries() -> impl Iterator<Item = (&'static str, &'static str)> {
    COMMANDS.iter().map(|entry| (entry.name(), entry.summary))
}

fn help(topic: &str) -> Result<String, String> {
    if !topic.is_empty() {
        let Entry { usage, summary, aliases, .. } = find(topic)?;
        let short = if aliases.is_empty() { String::new() } else { format!("\nAlso: {}", aliases.join(", ")) };
        return Ok(format!("{usage}\n{summary}.{short}"));
    }
    let lines = COMMANDS.iter().map(|entry| format!("{:<25} {}", entry.usage, entry.summary)).join("\n");
    Ok(format!(
        "{lines}\n\nSET: 3, 0-7, 0-15:2, all,!0, diverged, host:node2, a name, or a state such as waiting\nLOC: LINE, FILE:LINE or FUNCTION"
    ))
}

/// The table of commands in the manual.
pub fn reference() -> String {
    let row = |entry: &Entry| {
        let aliases = entry.aliases.iter().map(|alias| format!("`{alias}`")).join(" ");
        format!("| `{}` | {aliases} | {} |\n", entry.usage.replace('|', "\\|"), entry.summary)
    };
    "| command | also | what it does |\n| --- | --- | --- |\n".to_owned() + &COMMANDS.iter().map(row).join("")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{BreakKind, BreakRequest, Motion};

    fn parsed(line: &str) -> Result<Command, String> {
        parse(line).unwrap()
    }

    #[test]
    fn short_forms_mean_the_same() {
        for (short, long) in [
            ("b 3", "break 3"),
            ("C", "continue"),
            ("bt", "where"),
            ("info locals", "locals"),
            ("i b", "breakpoints"),
            ("p*v", "print *v"),
            (" n \r", "next"),
        ] {
            assert_eq!(parsed(short).unwrap(), parsed(long).unwrap(), "{short}");
        }
    }

    #[test]
    fn arguments_are_split_where_the_user_means() {
        let on = parsed("on [0-3, 8] break halo.c:40 if i == 3").unwrap();
        let condition = Some("i == 3".to_owned());
        let request =
            BreakRequest { location: "halo.c:40".into(), condition, kind: BreakKind::Plain, stops_all: false };
        assert_eq!(on.innermost(), &Command::Break(request));
        let Command::Break(trace) = parsed("trace 12 i < n, u(i, 2) , ','").unwrap() else { panic!() };
        assert_eq!(trace.kind, BreakKind::Trace(["i < n", "u(i, 2)", "','"].map(String::from).into()));
        assert_eq!(parsed("c&").unwrap(), Command::Move { motion: Motion::Continue, times: 1, background: true });
        assert_eq!(parsed("p/x a/b").unwrap(), Command::Print { expression: "a/b".into(), format: Some('x') });
    }

    #[test]
    fn mistakes_get_a_cure() {
        for (line, words) in [
            ("prnt x", "did you mean 'print'?"),
            ("frobnicate", "`help` lists"),
            ("break", "usage: break"),
            ("break 3 if", "condition"),
            ("delete one", "number"),
            ("defset all 0", "cannot name a set"),
            ("trace 12", "usage: trace"),
            ("set var x == 1", "usage: set var"),
            ("on 3", "usage: on"),
            ("status now", "usage: status"),
            ("gdb python", "reads more lines"),
            ("gdb run", "would take the rank"),
            ("print 1\nkill --yes", "one line"),
            (&"on 0 ".repeat(50), "limit"),
        ] {
            let error = parsed(line).unwrap_err();
            assert!(error.contains(words), "{line}: {error}");
        }
    }
}
