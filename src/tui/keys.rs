//! Every key, once: for the keyboard, the hint bar, the help screen and the manual.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tab {
    Values,
    Stacks,
    Why,
    Queues,
    Breakpoints,
    Output,
    Log,
}

impl Tab {
    pub const ALL: [Self; 7] =
        [Self::Values, Self::Stacks, Self::Why, Self::Queues, Self::Breakpoints, Self::Output, Self::Log];
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Run(&'static str),
    /// Opens the command line with this text.
    Type(&'static str),
    Interrupt,
    ToggleBreakpoint,
    AdvanceToCursor,
    ToggleFocus,
    NextGroup(isize),
    Cursor(i32),
    Page(i32),
    Shift(i16),
    BackToPlace,
    Show(Tab),
    Scroll(isize),
    Zoom,
    Help,
    Suspend,
    Quit,
}

pub struct Binding {
    pub label: &'static str,
    pub help: &'static str,
    keys: &'static [(KeyCode, Action)],
}

const fn bind(label: &'static str, help: &'static str, keys: &'static [(KeyCode, Action)]) -> Binding {
    Binding { label, help, keys }
}

use Action::{
    AdvanceToCursor, BackToPlace, Cursor, Help, Interrupt, NextGroup, Page, Quit, Run, Scroll, Shift, Show,
    ToggleBreakpoint, ToggleFocus, Type, Zoom,
};
use KeyCode::Char;

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = &[
    bind("c", "continue", &[(Char('c'), Run("continue"))]),
    bind("n", "next line", &[(Char('n'), Run("next"))]),
    bind("s", "step into a function", &[(Char('s'), Run("step"))]),
    bind("r", "finish: run until it returns", &[(Char('r'), Run("finish"))]),
    bind("a", "advance to the cursor", &[(Char('a'), AdvanceToCursor)]),
    bind("i ^C", "interrupt", &[(Char('i'), Interrupt)]),
    bind("b", "breakpoint at the cursor, on or off", &[(Char('b'), ToggleBreakpoint)]),
    bind("Tab", "choose the next group", &[(KeyCode::Tab, NextGroup(1)), (KeyCode::BackTab, NextGroup(-1))]),
    bind("f", "focus on that group, or on all", &[(Char('f'), ToggleFocus)]),
    bind("u d", "caller's frame, callee's frame", &[(Char('u'), Run("up")), (Char('d'), Run("down"))]),
    bind("w", "why does it hang?", &[(Char('w'), Run("why"))]),
    bind("p", "print an expression", &[(Char('p'), Type("print "))]),
    bind("j k ↓ ↑", "move the cursor", &[(Char('j'), Cursor(1)), (KeyCode::Down, Cursor(1)), (Char('k'), Cursor(-1)), (KeyCode::Up, Cursor(-1))]),
    bind("PgDn PgUp", "move it by a page", &[(KeyCode::PageDown, Page(1)), (KeyCode::PageUp, Page(-1))]),
    bind("g G", "first line, last line", &[(Char('g'), Cursor(i32::MIN)), (KeyCode::Home, Cursor(i32::MIN)), (Char('G'), Cursor(i32::MAX)), (KeyCode::End, Cursor(i32::MAX))]),
    bind("← →", "see long lines", &[(KeyCode::Left, Shift(-8)), (KeyCode::Right, Shift(8))]),
    bind(".", "back to the group's line", &[(Char('.'), BackToPlace)]),
    bind("1-7", "choose the lower pane", &[(Char('1'), Show(Tab::Values)), (Char('2'), Show(Tab::Stacks)), (Char('3'), Show(Tab::Why)), (Char('4'), Show(Tab::Queues)), (Char('5'), Show(Tab::Breakpoints)), (Char('6'), Show(Tab::Output)), (Char('7'), Show(Tab::Log))]),
    bind("J K", "scroll it", &[(Char('J'), Scroll(3)), (Char('K'), Scroll(-3))]),
    bind("z", "zoom it", &[(Char('z'), Zoom)]),
    bind(":", "type a command; try help", &[(Char(':'), Type(""))]),
    bind("?", "this help", &[(Char('?'), Help), (KeyCode::F(1), Help)]),
    bind("q", "quit", &[(Char('q'), Quit)]),
];

pub fn is_control(key: KeyEvent, letter: char) -> bool {
    key.code == Char(letter) && key.modifiers.contains(KeyModifiers::CONTROL)
}

pub fn is_redraw(key: KeyEvent) -> bool {
    is_control(key, 'l')
}

pub fn action(key: KeyEvent) -> Option<Action> {
    match key {
        _ if is_control(key, 'c') => Some(Interrupt),
        _ if is_control(key, 'z') => Some(Action::Suspend),
        _ if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) => None,
        _ => BINDINGS
            .iter()
            .flat_map(|binding| binding.keys)
            .find(|(code, _)| *code == key.code)
            .map(|&(_, action)| action),
    }
}

/// The table of keys in the manual.
pub fn reference() -> String {
    let rows = BINDINGS.iter().map(|binding| format!("| `{}` | {} |\n", binding.label, binding.help));
    "| key | what it does |\n| --- | --- |\n".to_owned() + &rows.collect::<String>()
}
