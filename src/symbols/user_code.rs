//! Which frames are the user's code.

use globset::{Glob, GlobSet};

use super::names::is_system_header;
use crate::model::Frame;
use crate::target::Module;

/// The source files that `--user-code` names. Without any, pdbg judges by itself.
#[derive(Default)]
pub struct UserCode(GlobSet);

impl UserCode {
    /// The front end has refused malformed patterns.
    pub fn new(patterns: &[String]) -> Self {
        let globs = patterns.iter().flat_map(|pattern| {
            let pattern = pattern.trim_start_matches("../").trim_start_matches("./").trim_matches('/');
            // It may name a folder.
            [format!("**/{pattern}"), format!("**/{pattern}/**")].map(|pattern| Glob::new(&pattern))
        });
        Self(GlobSet::new(globs.flatten()).unwrap_or_default())
    }

    pub fn covers(&self, frame: &Frame, module: Option<&Module>) -> bool {
        let (Some(path), Some(_)) = (&frame.path, frame.line) else { return false };
        if self.0.is_empty() && frame.is_python {
            frame.python_package().is_none()
        } else if self.0.is_empty() {
            !module.is_some_and(Module::is_runtime) && !is_system_header(path) && !frame.function.starts_with("PMPI_")
        } else {
            self.0.is_match(path)
        }
    }
}
