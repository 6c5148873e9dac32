//! What a user can ask of a session.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Selector;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Status,
    Focus(Option<Selector>),
    On(Selector, Box<Command>),
    /// Without a set, shows the expected ranks.
    Expect(Option<Selector>),
    DefineSet(String, Selector),
    /// The ranks of the focus in which an expression is true.
    DefineSetIf(String, String),
    Sets,
    Break(BreakRequest),
    Ignore {
        number: u32,
        count: u64,
    },
    Breakpoints,
    /// No number means every breakpoint.
    Delete(Vec<u32>),
    Enable {
        numbers: Vec<u32>,
        enabled: bool,
    },
    Move {
        motion: Motion,
        times: u32,
        background: bool,
    },
    Interrupt,
    Wait,
    Where {
        all: bool,
    },
    Select(FrameChoice),
    List(Option<String>),
    Search(String),
    Edit(Option<String>),
    /// Without a pattern, shows them.
    Skip(Option<String>),
    /// Without a pattern, all.
    Unskip(Option<String>),
    Print {
        expression: String,
        format: Option<char>,
    },
    /// `whatis`, or with `is_opened`, `ptype`.
    TypeOf {
        expression: String,
        is_opened: bool,
    },
    /// Memory, in a format of gdb's `x`.
    Examine {
        format: String,
        expression: String,
    },
    /// The names of a value's members, for completion.
    Members(String),
    Locals,
    Arguments,
    /// Without an expression, shows them all.
    Display(Option<String>),
    /// By its text or its number; without either, all.
    Undisplay(Option<String>),
    Expand(String),
    Stats(String),
    View {
        expression: String,
        origin: (u64, u64),
        /// The position along each dimension beyond two.
        planes: Vec<u64>,
    },
    Export {
        expression: String,
        path: PathBuf,
    },
    Call(String),
    Threads,
    Thread(u32),
    Restart,
    /// The breakpoints and displays of the last session with this program.
    Restore,
    /// Says what `Restore` would set, and keeps this session's for the next.
    OfferKept,
    /// The program's files and functions, for completion.
    Names,
    Ps,
    Why,
    Profile(std::time::Duration),
    Queues,
    Save(PathBuf),
    Gdb(String),
    Detach,
    Kill {
        confirmed: bool,
    },
    Quit,
    /// The help text, ready to be shown.
    Help(String),
}

impl Command {
    /// The command inside any `on`.
    pub fn innermost(&self) -> &Self {
        match self {
            Self::On(_, command) => command.innermost(),
            command => command,
        }
    }

    pub fn waits_for_ranks(&self) -> bool {
        matches!(self.innermost(), Self::Move { .. } | Self::Wait | Self::Gdb(_) | Self::Restart | Self::Profile(_))
    }

    /// It only reads what a snapshot keeps, or what the session knows.
    pub fn suits_snapshot(&self) -> bool {
        matches!(
            self.innermost(),
            Self::Status
                | Self::Focus(_)
                | Self::Expect(_)
                | Self::DefineSet(..)
                | Self::Sets
                | Self::Display(None)
                | Self::Where { .. }
                | Self::List(_)
                | Self::Search(_)
                | Self::Breakpoints
                | Self::Save(_)
                | Self::Quit
                | Self::Help(_)
                | Self::Why
                | Self::Queues
                | Self::Locals
                | Self::Print { .. }
                | Self::Names
                | Self::Select(_)
        )
    }

    /// It would run a rank, or change one.
    pub fn needs_live_ranks(&self) -> bool {
        match self.innermost() {
            Self::Print { expression, .. } => Self::assigns(expression),
            Self::Break(_)
            | Self::Ignore { .. }
            | Self::Move { .. }
            | Self::Interrupt
            | Self::Wait
            | Self::Call(_)
            | Self::Profile(_)
            | Self::Gdb(_) => true,
            command => matches!(
                command,
                Self::Restart | Self::Restore | Self::OfferKept | Self::Ps | Self::Detach | Self::Kill { .. }
            ),
        }
    }

    /// Whether an expression has a `=` that compares nothing.
    pub fn assigns(expression: &str) -> bool {
        let unquoted: String = expression.split(['"', '\'']).step_by(2).collect();
        ["==", "!=", "<=", ">=", "/="].iter().fold(unquoted, |text, operator| text.replace(operator, "")).contains('=')
    }

    pub fn changes_what_is_kept(&self) -> bool {
        matches!(
            self.innermost(),
            Self::Break(_)
                | Self::Delete(_)
                | Self::Enable { .. }
                | Self::Display(Some(_))
                | Self::Undisplay(_)
                | Self::Restart
                | Self::Restore
        )
    }

    pub fn leaves(&self) -> bool {
        matches!(self.innermost(), Self::Detach | Self::Quit)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BreakRequest {
    /// For a watchpoint, its expression.
    pub location: String,
    pub condition: Option<String>,
    pub kind: BreakKind,
    /// A hit stops every rank.
    pub stops_all: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum BreakKind {
    Plain,
    Once,
    Watch,
    Throw,
    /// Tells these values, and goes on.
    Trace(Vec<String>),
    ReadWatch,
    /// At a read or a write.
    AccessWatch,
    /// Where a NaN or an infinity is made.
    FloatError,
}

impl BreakKind {
    /// For a watchpoint, its command, in pdbg as in gdb.
    pub fn watch_command(&self) -> Option<&'static str> {
        match self {
            Self::Watch => Some("watch"),
            Self::ReadWatch => Some("rwatch"),
            Self::AccessWatch => Some("awatch"),
            _ => None,
        }
    }

    pub fn is_watch(&self) -> bool {
        self.watch_command().is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Motion {
    Continue,
    Next,
    Step,
    Finish,
    Advance(String),
    /// To a later line of the frame or to a location, or out of the frame.
    Until(Option<String>),
}

/// Where in a rank names are looked up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Position {
    /// By gdb's number. Without one, the thread that gives the rank its place.
    pub thread: Option<u32>,
    /// Among the user's frames, from the innermost.
    pub frame: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FrameChoice {
    Same,
    Up(usize),
    Down(usize),
    Number(usize),
}

impl FrameChoice {
    /// The frame that it leads to from `selected`, among this many.
    pub fn apply(self, selected: usize, frames: usize) -> Result<usize, String> {
        let outermost = frames.checked_sub(1).ok_or("it is not in your code")?;
        let chosen = match self {
            Self::Up(_) if selected == outermost => return Err("this is the outermost frame of your code".to_owned()),
            Self::Down(_) if selected == 0 => return Err("this is the innermost frame of your code".to_owned()),
            Self::Number(number) if number > outermost => {
                return Err(format!("its frames are numbered 0 to {outermost}"));
            }
            Self::Up(count) => selected.saturating_add(count),
            Self::Down(count) => selected.saturating_sub(count),
            Self::Number(number) => number,
            Self::Same => selected,
        };
        Ok(chosen.min(outermost))
    }
}
