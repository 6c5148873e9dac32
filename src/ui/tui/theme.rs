//! Themes: TOML files of styles that inherit from each other. Those of `themes/` are built in.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;
use serde::Deserialize;

use crate::model::State;
use crate::report::{Line, Role};
use crate::system;

const BASE: &str = "16-colours";
const BUILT_IN: [(&str, &str); 4] = [
    (BASE, include_str!("../../../themes/16-colours.toml")),
    ("dark", include_str!("../../../themes/dark.toml")),
    ("light", include_str!("../../../themes/light.toml")),
    ("colour-blind", include_str!("../../../themes/colour-blind.toml")),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
#[rustfmt::skip]
pub enum Part {
    Text, Faint, Ranks, Function, Location, Diverged, Changed, Warning, Error, Stopped, Running, Waiting,
    Border, Active, Title, Chosen, Key, Breakpoint, Found,
    Comment, String, Constant, Keyword, Type, Call,
}

/// A colour, `on` and a background colour, and effects, each optional: `214 on #202020 bold`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Look(Style);

impl TryFrom<String> for Look {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (mut style, mut words) = (Style::new(), text.split_whitespace());
        let colour = |word: &str| {
            word.parse::<Color>().map_err(|_| {
                format!("'{word}' is no colour or effect; write red, light-blue, 0 to 255, #rrggbb, bold, dim, italic, underlined or reversed")
            })
        };
        while let Some(word) = words.next() {
            style = match Modifier::from_name(&word.to_uppercase()) {
                Some(effect) => style.add_modifier(effect),
                None if word.eq_ignore_ascii_case("on") => style.bg(colour(words.next().unwrap_or(word))?),
                None => style.fg(colour(word)?),
            };
        }
        Ok(Self(style))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Theme {
    inherits: Option<String>,
    groups: Vec<Look>,
    heat: Vec<Look>,
    styles: HashMap<Part, Look>,
}

impl Theme {
    pub const BASE: &str = BASE;

    /// `name` is a path, a file in `folder`, or a built-in theme.
    pub fn load(name: &str, folder: Option<&Path>) -> Result<Self, String> {
        Self::inherit(name.trim(), folder, &mut Vec::new())
    }

    /// A file that is open already is passed over, so the user's `dark` can inherit the built-in one.
    fn inherit(name: &str, folder: Option<&Path>, open: &mut Vec<PathBuf>) -> Result<Self, String> {
        let own = if name.to_lowercase().ends_with(".toml") {
            Some(name.into())
        } else {
            folder.map(|folder| folder.join(format!("{name}.toml"))).filter(|path| path.exists())
        };
        let plain = name.to_lowercase().replace("color", "colour");
        let (theme, is_base): (Self, bool) = match (
            own.filter(|path| !open.contains(path)),
            BUILT_IN.iter().find(|(known, _)| known.starts_with(&plain) && !plain.is_empty()),
        ) {
            (Some(path), _) => {
                open.push(path.clone());
                (system::read_toml(&path)?, false)
            }
            (None, Some((known, text))) => (toml::from_str(text).map_err(|error| error.to_string())?, *known == BASE),
            (None, None) => {
                let known = BUILT_IN.iter().map(|(name, _)| name).join(", ");
                let heir = open.last().map(|path| format!("{}: inherits: ", path.display())).unwrap_or_default();
                return Err(format!(
                    "{heir}there is no theme '{name}', or it inherits from itself; choose {known}, or a .toml file"
                ));
            }
        };
        if is_base {
            return Ok(theme);
        }
        let mut whole = Self::inherit(theme.inherits.as_deref().unwrap_or(BASE), folder, open)?;
        whole.styles.extend(theme.styles);
        for (list, own) in [(&mut whole.groups, theme.groups), (&mut whole.heat, theme.heat)] {
            if !own.is_empty() {
                *list = own;
            }
        }
        Ok(whole)
    }

    pub fn style(&self, part: Part) -> Style {
        self.styles.get(&part).map_or_else(Style::new, |look| look.0)
    }

    /// In one colour, or a reversed row would be a patchwork.
    pub fn chosen_row(&self) -> Style {
        Style::new().fg(Color::Reset).remove_modifier(Modifier::DIM).patch(self.style(Part::Chosen))
    }

    /// The first is kept for the crowd.
    pub fn group(&self, number: usize) -> Style {
        let others = self.groups.len().saturating_sub(1).max(1);
        self.groups
            .get(number.checked_sub(1).map_or(0, |number| 1 + number % others))
            .map_or_else(Style::new, |look| look.0)
    }

    /// `level` is from 0 to 1.
    pub fn heat(&self, level: f64) -> Style {
        self.heat
            .get((level * self.heat.len() as f64) as usize)
            .or(self.heat.last())
            .map_or_else(Style::new, |look| look.0)
    }

    pub fn role(&self, role: Role) -> Style {
        self.style(match role {
            Role::Plain => return Style::new(),
            Role::Faint | Role::State(State::Exited | State::Unknown) => Part::Faint,
            Role::Ranks => Part::Ranks,
            Role::Function => Part::Function,
            Role::Location => Part::Location,
            Role::Diverged => Part::Diverged,
            Role::Changed => Part::Changed,
            Role::Warning => Part::Warning,
            Role::Error | Role::State(State::Crashed | State::Lost) => Part::Error,
            Role::State(State::Stopped) => Part::Stopped,
            Role::State(State::Running) => Part::Running,
            Role::State(State::Waiting) => Part::Waiting,
        })
    }

    pub fn paint(&self, line: &Line) -> ratatui::text::Line<'static> {
        line.spans().iter().map(|(part, text)| Span::styled(text.clone(), self.role(*part))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_theme_loads_and_a_users_own_overrides_part_of_it() {
        for (name, _) in BUILT_IN {
            assert_eq!(Theme::load(name, None).unwrap().styles.len(), Part::Call as usize + 1, "{name}");
        }
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("dark.toml"), "inherits = 'dark'\r\n[styles]\r\nkey = ' Red  BOLD'\r\n")
            .unwrap();
        let theme = Theme::load("dark", Some(folder.path())).unwrap();
        assert_eq!(theme.style(Part::Key), Style::new().fg(Color::Red).add_modifier(Modifier::BOLD));
        assert_eq!(theme.style(Part::Text).bg, Some(Color::Indexed(234)));
        std::fs::write(folder.path().join("bad.toml"), "[styles]\nkey = 'rde'").unwrap();
        assert!(
            Theme::load("bad", Some(folder.path()))
                .is_err_and(|error| error.contains("line 2") && error.contains("'rde'"))
        );
    }
}
