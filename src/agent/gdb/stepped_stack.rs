//! Spares gdb the listing of a stack after a `next` that has stayed in its frame. That listing costs half as much as the step.

use super::frames::{Listing, raw_frame};
use crate::gdbmi::{Fields, MiCommand};

/// Each listing is a thread's.
#[derive(Default)]
pub enum SteppedStack {
    #[default]
    Unknown,
    Listed(u32, Listing),
    Stepping(u32, Listing),
    /// With the innermost frame of the stop.
    Stepped(u32, Listing),
}

impl SteppedStack {
    pub fn note_command(&mut self, command: &MiCommand, resumes: bool) {
        *self = match std::mem::take(self) {
            Self::Listed(thread, listing) if !resumes => Self::Listed(thread, listing),
            Self::Listed(thread, listing) if command.is("-exec-next") => Self::Stepping(thread, listing),
            _ => Self::Unknown,
        };
    }

    /// `fields` are those of gdb's record.
    pub fn note_stop(&mut self, stopped: u32, fields: &Fields) {
        let Self::Stepping(thread, (mut frames, cut)) = std::mem::take(self) else { return };
        let is_done = thread == stopped && fields.text("reason") == Some("end-stepping-range");
        let Some(now) = fields.child("frame").filter(|_| is_done).map(raw_frame) else { return };
        let [before, callers @ ..] = &mut frames[..] else { return };
        // A recursive call may have returned. An inlined frame shares its address with its caller.
        let is_alone = callers
            .iter()
            .all(|caller| caller.frame.function != now.frame.function && caller.address != before.address);
        if is_alone && !cut && (&before.frame.function, &before.frame.path) == (&now.frame.function, &now.frame.path) {
            *before = now;
            *self = Self::Stepped(thread, (frames, cut));
        }
    }

    pub fn take(&mut self, wanted: u32) -> Option<Listing> {
        match std::mem::take(self) {
            Self::Stepped(thread, listing) if thread == wanted => Some(listing),
            _ => None,
        }
    }
}
