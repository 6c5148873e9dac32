//! What the operating system and the runtimes show of a rank.

pub mod openmp;
pub mod system_calls;
pub mod traffic;
