//! From a target's ELF files, DWARF and sources: stacks, names, lines, scopes, and where variables lie.

mod backtrace;
mod binaries;
mod binary;
mod call_lines;
mod code_scope;
mod debug_info;
mod entry;
mod file_image;
mod fortran_modules;
mod location;
mod lookup;
mod loops;
mod macros;
mod names;
mod naming;
mod program_units;
mod python_calls;
mod python_frames;
mod raw_frame;
mod site;
mod source;
mod source_files;
pub mod tokens;
mod unwind;
mod unwind_tables;
mod user_code;

pub use backtrace::{Backtrace, LOOK_DEPTH};
pub use binaries::{Binaries, ModuleVariable};
pub use binary::Binary;
pub use entry::{Entry, Expression};
pub use fortran_modules::{FortranModules, UnitNames};
pub use location::{Home, Locator, constant};
pub use lookup::Symbols;
pub use names::{
    FORTRAN_MAINS, LOCAL_CALLS, MPI_STARTS, POLLING_CALLS, demangle, is_fortran, without_template_arguments,
};
pub use naming::{caller_at, frames, rename};
pub use program_units::UnitKind;
pub use python_calls::{TORCH_COLLECTIVES, TORCH_DATA_PARALLEL};
pub use python_frames::PythonFrames;
pub use raw_frame::{FrameKind, RawFrame};
pub use site::Site;
pub use source::{SourceFile, WrittenCall};
pub use unwind::{CallerRegisters, End, Unwinder, Unwound, frame_address};
pub use user_code::UserCode;
