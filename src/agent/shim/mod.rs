//! A launched rank's way from the launcher to its first instruction.

pub mod exec;
pub mod follow;
mod linkage;
pub mod process;
pub mod progress;
mod relay;
