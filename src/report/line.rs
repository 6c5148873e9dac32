//! Lines of text whose parts have roles, which each front end colours in its own way.

use std::fmt::{self, Write};

use crate::model::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Plain,
    Faint,
    Ranks,
    Function,
    Location,
    State(State),
    Diverged,
    Changed,
    Warning,
    Error,
}

/// Holds no control character, so it is safe to show on a terminal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Line(Vec<(Role, String)>);

impl Line {
    pub fn of(role: Role, text: impl AsRef<str>) -> Self {
        Self::default().with(role, text)
    }

    /// One line for each line of `text`.
    pub fn all(role: Role, text: &str) -> Vec<Self> {
        text.lines().map(|line| Self::of(role, line)).collect()
    }

    pub fn with(mut self, role: Role, text: impl AsRef<str>) -> Self {
        self.0.push((role, printable(text.as_ref())));
        self
    }

    pub fn join(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// In rows of at most `width` columns, broken at a space where there is one.
    pub fn wrapped(&self, width: usize) -> Vec<Self> {
        let cells: Vec<(Role, char)> =
            self.0.iter().flat_map(|(role, text)| text.chars().map(|c| (*role, c))).collect();
        let (mut rest, mut rows) = (&cells[..], Vec::new());
        while !rest.is_empty() || rows.is_empty() {
            let mut used = 0;
            let overflow = rest.iter().position(|&(_, c)| {
                used += unicode_width::UnicodeWidthChar::width(c).unwrap_or(0);
                used > width
            });
            let space =
                overflow.and_then(|end| rest[..=end].iter().rposition(|&(_, c)| c == ' ')).filter(|&at| at > width / 2);
            let (row, after) = rest.split_at(space.or(overflow.map(|end| end.max(1))).unwrap_or(rest.len()));
            rows.push(Self(
                row.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0, run.iter().map(|&(_, c)| c).collect())).collect(),
            ));
            rest = &after[usize::from(space.is_some())..];
        }
        rows
    }

    pub fn spans(&self) -> &[(Role, String)] {
        &self.0
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(_, text)| f.write_str(text))
    }
}

/// What stands for one of pdbg's own symbols on a terminal without Unicode.
pub fn plain_glyph(glyph: char) -> Option<char> {
    const GLYPHS: &str = "●o ◆# ✖X ○_ ·. ▶> ▸+ ▾- ▲^ ▼v ■* □: ≠! ≈~ …~ ✓v ↑^ ↓v ─- │| ╭+ ╮+ ╰+ ╯+ ├+ └+ ┴+ ━= ┃| ┏# ┓# ┗# ┛# \
        ▁_ ▂. ▃, ▄- ▅= ▆+ ▇* █# ░: ▒+ ▓*";
    GLYPHS.split(' ').find_map(|pair| pair.strip_prefix(glyph)?.chars().next()).filter(|_| !glyph.is_ascii())
}

/// `text` with tabs as spaces and other control characters spelled out, so that it stays text.
pub fn printable(text: &str) -> String {
    const TAB: usize = 8;
    let mut safe = String::with_capacity(text.len());
    let mut column = 0;
    for c in text.chars() {
        let length = safe.len();
        let _ = match c {
            '\t' => write!(safe, "{:1$}", "", TAB - column % TAB),
            c if c.is_control() => write!(safe, "\\x{:02x}", u32::from(c)),
            c => write!(safe, "{c}"),
        };
        column += unicode_width::UnicodeWidthStr::width(&safe[length..]);
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn escapes_are_spelled_out() {
        assert_eq!(printable("é\tb\x1b[2J\u{9b}\r"), "é       b\\x1b[2J\\x9b\\x0d");
    }
}
