//! Every key, once: for the keyboard, the hint bar, the help screen, the settings and the manual.

use std::collections::BTreeMap;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use itertools::Itertools;
use serde::Deserialize;

use super::Wish;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tab {
    Values,
    Stacks,
    Breakpoints,
    Output,
    Log,
    Why,
    Queues,
    Array,
    Profile,
}

impl Tab {
    pub const ALL: [Self; 9] = [
        Self::Values,
        Self::Stacks,
        Self::Breakpoints,
        Self::Output,
        Self::Log,
        Self::Why,
        Self::Queues,
        Self::Array,
        Self::Profile,
    ];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Run(&'static str),
    /// Opens the command line with this text.
    Type(&'static str),
    /// Gives this command the chosen value, or asks for one.
    OnValue(&'static str),
    Interrupt,
    ToggleBreakpoint,
    AdvanceToCursor,
    ToggleFocus,
    NextGroup(isize),
    /// Rows and columns, in the active pane.
    Move(i32, i32),
    Page(i32),
    Choose,
    Remove,
    Back,
    BackToPlace,
    Show(Tab),
    RankMap,
    Scroll(i32),
    Zoom,
    SideBySide,
    Find,
    Search,
    NextMatch(i32),
    /// Along an array's third dimension, or its fourth.
    Plane(i32, bool),
    /// In a lesson.
    Hint,
    LeaveFor(Wish),
    Help,
    Suspend,
    Redraw,
    Quit,
    Nothing,
}

/// A line of the help screen, and for each of its actions: the name, the default keys, and the action.
pub struct Binding(pub &'static str, &'static [(&'static str, &'static str, Action)]);

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = {
    use Action::*;
    &[
        Binding("continue", &[("continue", "c", Run("continue"))]),
        Binding("next line", &[("next", "n", Run("next"))]),
        Binding("step into a function", &[("step", "s", Run("step"))]),
        Binding("run until it returns", &[("finish", "r", Run("finish"))]),
        Binding("to the cursor; past a loop", &[("advance", "a", AdvanceToCursor), ("until", "U", Run("until"))]),
        Binding("interrupt", &[("interrupt", "i ctrl-c", Interrupt)]),
        Binding("breakpoint; last session's", &[("break", "b", ToggleBreakpoint), ("restore", "R", Run("restore"))]),
        Binding("why does it hang? why slow?", &[("why", "w", Run("why")), ("profile", "P", Run("profile"))]),
        Binding("choose the next group", &[("next-group", "tab", NextGroup(1)), ("previous-group", "backtab", NextGroup(-1))]),
        Binding("focus on that group, or all", &[("focus", "f", ToggleFocus)]),
        Binding("caller's frame, callee's", &[("caller", "u", Run("up")), ("callee", "d", Run("down"))]),
        Binding("print an expression", &[("print", "p", Type("print "))]),
        Binding("keep one among the values", &[("display", "e", Type("display "))]),
        Binding("stats; view as an array", &[("stats", "S", OnValue("stats")), ("view", "v", OnValue("view"))]),
        Binding("next plane of it, previous", &[("next-plane", ">", Plane(1, false)), ("previous-plane", "<", Plane(-1, false))]),
        Binding("the same in dimension 4", &[("next-outer-plane", "}", Plane(1, true)), ("previous-outer-plane", "{", Plane(-1, true))]),
        Binding("watch a value", &[("watch", "W", OnValue("watch"))]),
        Binding("remove the chosen row", &[("remove", "x", Remove)]),
        Binding("move", &[("down", "j down", Move(1, 0)), ("up", "k up", Move(-1, 0)), ("left", "h left", Move(0, -1)), ("right", "l right", Move(0, 1))]),
        Binding("by a page", &[("page-down", "pgdn", Page(1)), ("page-up", "pgup", Page(-1))]),
        Binding("to the top, the end", &[("top", "g home", Move(i32::MIN, 0)), ("end", "G end", Move(i32::MAX, 0))]),
        Binding("open a row, focus on it", &[("choose", "enter", Choose)]),
        Binding("go to a lower pane", &[
            ("values", "1", Show(Tab::Values)), ("stacks", "2", Show(Tab::Stacks)), ("breakpoints", "3", Show(Tab::Breakpoints)),
            ("output", "4", Show(Tab::Output)), ("log", "5", Show(Tab::Log)), ("why-pane", "6", Show(Tab::Why)),
            ("queues", "7", Show(Tab::Queues)), ("array", "8", Show(Tab::Array)), ("profile-pane", "9", Show(Tab::Profile)),
        ]),
        Binding("go to the rank map", &[("map", "m", RankMap)]),
        Binding("back to the source", &[("back", "esc", Back)]),
        Binding("back to the group's line", &[("place", ".", BackToPlace)]),
        Binding("scroll the lower pane", &[("scroll-down", "J", Scroll(3)), ("scroll-up", "K", Scroll(-3))]),
        Binding("zoom; two sources at once", &[("zoom", "z", Zoom), ("side-by-side", "|", SideBySide)]),
        Binding("search; next, previous", &[("search", "/", Search), ("next-match", "]", NextMatch(1)), ("previous-match", "[", NextMatch(-1))]),
        Binding("find a file, function, set", &[("find", "ctrl-p", Find)]),
        Binding("type a command; try help", &[("command", ":", Type(""))]),
        Binding("edit; lesson: hint, check", &[("edit", "E", LeaveFor(Wish::Edit)), ("hint", "H", Hint), ("check", "C", LeaveFor(Wish::Check))]),
        Binding("this help; draw again", &[("help", "? f1", Help), ("redraw", "ctrl-l", Redraw)]),
        Binding("quit", &[("quit", "q", Quit)]),
    ]
};

#[rustfmt::skip]
const NAMED_KEYS: &[(&str, KeyCode)] = &[
    ("Tab", KeyCode::Tab), ("BackTab", KeyCode::BackTab), ("Enter", KeyCode::Enter), ("Esc", KeyCode::Esc), ("Space", KeyCode::Char(' ')),
    ("Up", KeyCode::Up), ("Down", KeyCode::Down), ("Left", KeyCode::Left), ("Right", KeyCode::Right), ("Home", KeyCode::Home),
    ("End", KeyCode::End), ("PgUp", KeyCode::PageUp), ("PgDn", KeyCode::PageDown), ("Del", KeyCode::Delete), ("Backspace", KeyCode::Backspace),
];

/// A key, by the one spelling that the screen shows: `c`, `^P`, `Alt-x`, `F5`, `PgDn`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Key(String);

impl Key {
    fn new(code: KeyCode, modifiers: KeyModifiers) -> Self {
        let is_control = modifiers.contains(KeyModifiers::CONTROL);
        let name = match (NAMED_KEYS.iter().find(|(_, known)| *known == code), code) {
            (Some((name, _)), _) => (*name).to_owned(),
            (_, KeyCode::Char(c)) if is_control => c.to_ascii_uppercase().to_string(),
            _ => code.to_string(),
        };
        Self(format!(
            "{}{}{name}",
            if modifiers.contains(KeyModifiers::ALT) { "Alt-" } else { "" },
            if is_control { "^" } else { "" }
        ))
    }
}

impl TryFrom<String> for Key {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (mut name, mut modifiers) = (text.trim(), KeyModifiers::NONE);
        while let Some((start, rest)) = name.split_once(['-', '+']).filter(|(_, rest)| !rest.is_empty()) {
            modifiers |= match start.to_lowercase().as_str() {
                "ctrl" => KeyModifiers::CONTROL,
                "alt" => KeyModifiers::ALT,
                _ => break,
            };
            name = rest;
        }
        let named = NAMED_KEYS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, code)| code);
        let function =
            || name.strip_prefix(['f', 'F'])?.parse().ok().filter(|number| (1..=12).contains(number)).map(KeyCode::F);
        let code = named.or(name.parse().ok().map(KeyCode::Char)).or_else(function);
        code.map(|code| Self::new(code, modifiers)).ok_or_else(|| {
            format!(
                "'{text}' is no key; write a character, ctrl-x, alt-x, f1 to f12, or {}",
                NAMED_KEYS.iter().map(|(name, _)| name).join(", ")
            )
        })
    }
}

fn actions() -> impl Iterator<Item = &'static (&'static str, &'static str, Action)> {
    BINDINGS.iter().flat_map(|binding| binding.1)
}

/// What the settings bind a key to: an action's name, `:` and a command, or `none`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Bound(Action);

impl TryFrom<String> for Bound {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if let Some(line) = text.trim().strip_prefix(':') {
            crate::command::parse(line).ok_or("a command must follow the colon")??;
            return Ok(Self(Action::Run(line.to_owned().leak())));
        }
        let mut known = actions().map(|&(name, _, action)| (name, action)).chain([("none", Action::Nothing)]);
        known.find(|(name, _)| name.eq_ignore_ascii_case(text.trim())).map(|(_, action)| Self(action)).ok_or_else(
            || {
                format!(
                    "'{text}' is no action; write :COMMAND, none, or one of {}",
                    actions().map(|(name, ..)| name).join(", ")
                )
            },
        )
    }
}

/// The user's own keys come first.
pub struct Keymap(Vec<(Key, Action)>);

impl Keymap {
    pub fn new(own: BTreeMap<Key, Bound>) -> Self {
        let keys = |&(_, keys, action): &(&str, &'static str, Action)| {
            keys.split(' ').filter_map(move |key| Some((key.to_owned().try_into().ok()?, action)))
        };
        let own = own.into_iter().map(|(key, Bound(action))| (key, action));
        Self(own.chain(actions().flat_map(keys)).unique_by(|(key, _): &(Key, _)| key.0.clone()).collect())
    }

    pub fn action(&self, event: KeyEvent) -> Option<Action> {
        let key = Key::new(event.code, event.modifiers);
        self.0
            .iter()
            .find(|(known, _)| *known == key)
            .map(|&(_, action)| action)
            .or(is_control(event, 'z').then_some(Action::Suspend))
    }

    /// The first key of each of these actions.
    pub fn label(&self, names: &str) -> String {
        let key = |name: &str| {
            let (.., wanted) = actions().find(|(known, ..)| *known == name)?;
            self.0.iter().find(|(_, action)| action == wanted).map(|(key, _)| key.0.as_str())
        };
        match &names.split(' ').filter_map(key).filter(|key| *key != "BackTab").collect::<Vec<_>>()[..] {
            [first, _, _, _, .., last] => format!("{first}-{last}"),
            keys => keys.join(" "),
        }
    }
}

impl Binding {
    pub fn names(&self) -> String {
        self.1.iter().map(|(name, ..)| name).join(" ")
    }
}

pub fn is_control(key: KeyEvent, letter: char) -> bool {
    key.code == KeyCode::Char(letter) && key.modifiers.contains(KeyModifiers::CONTROL)
}

/// The table of keys in the manual.
pub fn reference() -> String {
    let row = |binding: &Binding| {
        let keys = binding
            .1
            .iter()
            .map(|(_, keys, _)| format!("`{}`", keys.replace('|', "\\|").replace(' ', "` `")))
            .join(", ");
        format!("| {keys} | {} | {} |\n", binding.0, binding.names().replace(' ', ", "))
    };
    "| key | what it does | its name in the settings |\n| --- | --- | --- |\n".to_owned()
        + &BINDINGS.iter().map(row).join("")
}
