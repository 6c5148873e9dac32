//! What is being debugged: its threads, registers, memory, mappings and files, and its processor.

mod aarch64;
mod arch;
mod core;
mod fixture;
mod interface;
mod kernel_view;
mod libraries;
mod live;
mod mappings;
mod memory;
mod native;
mod root;
pub mod valgrind;
mod x86_64;

pub use self::core::{
    CoreContents, CoreTarget, CoreThread, FileFinder, FilePart, ProcessIds, SignalInfo, build_id, write_core,
};
#[cfg(test)]
pub use aarch64::AARCH64;
pub use arch::{Arch, Registers};
pub use fixture::FixtureTarget;
pub use interface::{Target, Thread, ThreadId, Usage};
pub use kernel_view::{Descriptor, KernelView, ThreadUsage};
pub use libraries::{
    RECORDER_DESCRIPTOR, RECORDER_NAME, is_mpi_library, is_mpi_support, is_runtime_library, is_valgrind, recorder_path,
};
pub use live::LiveTarget;
pub use live::ProcessMemory;
pub use mappings::{FileId, Mappings, Module};
pub use memory::{CachedMemory, Memory};
pub use native::NATIVE;
pub use root::Root;
#[cfg(test)]
pub use x86_64::X86_64;
