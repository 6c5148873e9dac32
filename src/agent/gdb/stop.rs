//! Why a rank has stopped, from gdb's records.

use std::collections::HashMap;

use crate::gdbmi::Fields;
use crate::model::Cause;

#[derive(Debug, PartialEq)]
pub enum Stop {
    /// By a SIGSTOP that was just asked for or that came too late, or for a new library.
    Paused,
    /// gdb finished a step or came out of a function.
    Stepped,
    /// `numbers` are gdb's, for every breakpoint that was hit at this address.
    Breakpoint {
        thread: u32,
        numbers: Vec<u32>,
        /// A watched value, before and after.
        change: Option<(String, String)>,
    },
    /// The frame of the variable that this watchpoint watched has returned.
    Expired {
        thread: u32,
        number: u32,
    },
    Signal {
        thread: u32,
        name: String,
    },
    Exited(Cause),
    /// For a reason of the user's own making, such as `gdb watch x`.
    Other {
        thread: u32,
    },
    /// It did not move after all.
    Failed(String),
}

/// A stop names one breakpoint, but several can share an address. Their counts tell of the others.
#[derive(Default)]
pub struct StopReader {
    hit_counts: HashMap<u32, u32>,
    just_hit: Vec<u32>,
}

impl StopReader {
    pub fn note_modified(&mut self, breakpoint: &Fields) {
        if let (Some(number), Some(count)) = (breakpoint.number("number"), breakpoint.number("times"))
            && self.hit_counts.insert(number, count).unwrap_or(0) < count
        {
            self.just_hit.push(number);
        }
    }

    /// A hit that pdbg has dealt with by itself. gdb 8 counts it later, without a stop.
    pub fn note_own_hit(&mut self, number: u32) {
        *self.hit_counts.entry(number).or_default() += 1;
    }

    pub fn read(&mut self, fields: &Fields, thread: u32, is_remote: bool) -> Stop {
        let signal = || fields.text("signal-name").unwrap_or("a signal").to_owned();
        let mut numbers = std::mem::take(&mut self.just_hit);
        let watchpoint = ["hw-rwpt", "hw-awpt"].iter().find_map(|kind| fields.child(kind)?.number("number"));
        numbers.extend(fields.number("bkptno").or(watchpoint).filter(|number| !numbers.contains(number)));
        match fields.text("reason").unwrap_or_default() {
            "exited-normally" => Stop::Exited(Cause::Code(0)),
            "exited" => {
                let octal = fields.text("exit-code").and_then(|code| i32::from_str_radix(code, 8).ok());
                Stop::Exited(Cause::Code(octal.unwrap_or(1)))
            }
            "exited-signalled" => Stop::Exited(Cause::Signal(signal())),
            "signal-received" if signal() == "SIGSTOP" => Stop::Paused,
            "signal-received" if is_remote && ["SIGTRAP", "SIGINT"].contains(&&*signal()) => Stop::Paused,
            "solib-event" => Stop::Paused,
            "signal-received" => Stop::Signal { thread, name: signal() },
            "watchpoint-scope" => Stop::Expired { thread, number: fields.number("wpnum").unwrap_or(0) },
            _ if !numbers.is_empty() => {
                let change = fields
                    .child("value")
                    .and_then(|value| Some((value.text("old")?.to_owned(), value.text("new")?.to_owned())));
                Stop::Breakpoint { thread, numbers, change }
            }
            "end-stepping-range" | "function-finished" => Stop::Stepped,
            _ => Stop::Other { thread },
        }
    }
}
