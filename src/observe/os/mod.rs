//! What the operating system and the runtimes show of a rank.

pub mod blockage;
pub mod locks;
pub mod signal_handlers;
pub mod system_calls;
pub mod traffic;
