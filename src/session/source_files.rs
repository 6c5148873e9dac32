//! The source files that have been read, and where a listing goes on.

use std::collections::HashMap;
use std::sync::Arc;

use crate::model::Frame;

#[derive(Default)]
pub struct SourceFiles {
    texts: HashMap<String, Arc<str>>,
    continuation: Option<Frame>,
}

impl SourceFiles {
    pub fn get(&self, path: &str) -> Option<Arc<str>> {
        self.texts.get(path).cloned()
    }

    pub fn keep(&mut self, path: String, text: Arc<str>) {
        self.texts.insert(path, text);
    }

    /// Where a bare `list` goes on.
    pub fn continuation(&self) -> Option<&Frame> {
        self.continuation.as_ref()
    }

    pub fn set_continuation(&mut self, frame: Option<Frame>) {
        self.continuation = frame;
    }
}
