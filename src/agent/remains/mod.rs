//! `pdbg open` on cores and dumps: finds them, sorts them into jobs, and serves each as a rank that never moves.

mod compression;
mod ending;
mod files;
mod jobs;
mod opening;
mod rank;

pub use files::holds_remains;
pub use opening::open;
pub use rank::DeadRank;
