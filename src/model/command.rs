//! What a user can ask of a session.

use serde::{Deserialize, Serialize};

use super::Selector;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Status,
    Focus(Option<Selector>),
    On(Selector, Box<Command>),
    Break {
        location: String,
        condition: Option<String>,
        temporary: bool,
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
    Print {
        expression: String,
        format: Option<char>,
    },
    Locals,
    Ps,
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
        matches!(self.innermost(), Self::Move { .. } | Self::Wait | Self::Gdb(_))
    }

    pub fn leaves(&self) -> bool {
        matches!(self.innermost(), Self::Detach | Self::Quit)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Motion {
    Continue,
    Next,
    Step,
    Finish,
    Advance(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FrameChoice {
    Same,
    Up(usize),
    Down(usize),
    Number(usize),
}
