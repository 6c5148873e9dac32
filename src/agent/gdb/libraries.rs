//! The libraries that a rank loads under gdb.
//!
//! `MPI_Init` may load a hundred plugins, and gdb would read each and look for every breakpoint anew. So that is put off.

use std::ops::Range;

use crate::gdbmi::{Fields, MiCommand};

#[derive(Default)]
pub struct Libraries {
    /// Since the mappings were read.
    pub have_changed: bool,
    /// Since the rank was resumed, or this was last taken.
    pub has_loaded: bool,
    /// gdb hears of none that come or go.
    pub are_hidden: bool,
    pub are_put_off: bool,
    unread_code: Vec<Range<u64>>,
}

impl Libraries {
    /// `fields` are those of gdb's record of a library that has come or gone.
    pub fn note(&mut self, fields: &Fields) {
        (self.have_changed, self.has_loaded) = (true, true);
        let code = fields.list("ranges").filter_map(|range| Some(range.address("from")?..range.address("to")?));
        self.unread_code.extend(code.filter(|_| self.are_put_off));
    }

    pub fn put_off(&mut self, are_put_off: bool) -> MiCommand {
        self.are_put_off = are_put_off;
        MiCommand::console(if are_put_off { "set auto-solib-add off" } else { "set auto-solib-add on" })
    }

    pub fn is_unread(&self, address: u64) -> bool {
        self.unread_code.iter().any(|code| code.contains(&address))
    }

    /// The command that reads those that were put off, if any were.
    pub fn read(&mut self) -> Option<MiCommand> {
        (!std::mem::take(&mut self.unread_code).is_empty()).then(|| MiCommand::console("sharedlibrary"))
    }
}
