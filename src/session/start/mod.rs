//! The ways into a job: launch it, attach to it, open its snapshot, or only check the way.

pub mod attach;
pub mod doctor;
pub mod launch;
pub mod open;
pub mod remains;
pub mod steps;
