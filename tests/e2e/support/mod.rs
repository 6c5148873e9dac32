//! The tests' vocabulary.

mod ring;
mod session;
mod site;
mod terminal;

use std::time::{Duration, Instant};

pub use ring::Ring;
pub use session::{Session, groups, values};
pub use site::{MPIS, Ran, Site, line};
pub use terminal::Terminal;

/// Only a bound for tests that fail: none waits for it to pass.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Waits until `check` passes, and fails with its last complaint.
#[track_caller]
pub fn eventually<T>(mut check: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match check() {
            Ok(value) => return value,
            Err(complaint) if start.elapsed() > PATIENCE => panic!("{complaint}"),
            // A check may start a dozen processes, so a long wait looks less often.
            Err(_) => {
                std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(40), Duration::from_secs(1)))
            }
        }
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
