//! The largest inputs that pdbg takes. `docs/safety.md` lists them for users.

pub const HOSTS: usize = 100_000;
pub const HOST_NAME_BYTES: usize = 255;
pub const RANKS: u32 = 1 << 24;
/// One message between the front end and an agent.
pub const MESSAGE_BYTES: usize = 64 << 20;
/// One command, typed or in a script.
pub const COMMAND_BYTES: usize = 16 << 10;
pub const SCRIPT_BYTES: u64 = 16 << 20;
/// `on SET on SET ...`
pub const COMMAND_NESTING: usize = 8;
/// The frames of a stack that are shown.
pub const FRAMES: usize = 256;
/// One rank's value, or its output from one gdb command.
pub const VALUE_BYTES: usize = 64 << 10;
/// Of an array that `stats` or `view` reads.
pub const ELEMENTS: u64 = 1 << 32;
/// Settings, a theme, or a lesson's guide.
pub const SETTINGS_BYTES: u64 = 1 << 20;
pub const TRACE_BYTES: u64 = 256 << 20;
pub const SNAPSHOT_BYTES: u64 = 256 << 20;
/// The frames whose variables a snapshot keeps.
pub const SAVED_FRAMES: usize = 32;
/// That one rank has had pending at once, for its ledger to be read.
pub const OPERATIONS: usize = 1 << 20;
pub const SOURCE_BYTES: u64 = 16 << 20;
/// Longer lines of program output are broken.
pub const OUTPUT_LINE_BYTES: usize = 4096;

/// From an editor.
pub const ADAPTER_MESSAGE_BYTES: u64 = 4 << 20;

/// A value as it is shown.
pub fn bounded(mut text: String) -> String {
    if text.len() > VALUE_BYTES {
        text.truncate(text.floor_char_boundary(VALUE_BYTES));
        text += "... (cut)";
    }
    text
}
