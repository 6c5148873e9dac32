//! The source files of a node's ranks, each parsed once for all of them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::source::SourceFile;
use crate::model::{SourceMap, Unreadable};
use crate::system;
use crate::target::{FileId, KernelView, Module, Target};

pub type Parsed = Result<Rc<SourceFile>, Unreadable>;

pub type Script = Result<Rc<str>, Unreadable>;

#[derive(Default)]
pub struct SourceFiles {
    map: SourceMap,
    parsed: RefCell<HashMap<(FileId, String), Parsed>>,
    scripts: RefCell<HashMap<String, Script>>,
}

impl SourceFiles {
    pub fn new(map: SourceMap) -> Self {
        Self { map, ..Self::default() }
    }

    /// A Python file, unless it has changed since the process started.
    pub fn script(&self, target: &dyn Target, path: &str) -> Script {
        let read = || {
            let name = || path.rsplit('/').next().unwrap_or_default().to_owned();
            let path = target.root().resolve(Path::new(path));
            let text = system::read_source_now(&path).map_err(|_| Unreadable::SourceMissing(name()))?;
            match target.kernel().and_then(KernelView::start_time) {
                Some(started) if system::is_newer(&path, started) => Err(Unreadable::ScriptChanged(name())),
                _ => Ok(text.into()),
            }
        };
        self.scripts.borrow_mut().entry(path.to_owned()).or_insert_with(read).clone()
    }

    /// Unless it may differ from what was compiled into `module`. `name` is the one that the compiler was given.
    pub fn get(&self, target: &dyn Target, module: &Module, path: &str, name: &str) -> Parsed {
        let read = || {
            let root = target.root();
            let found = root.source_paths(&self.map.apply(path)).find(|path| path.exists());
            let path = found.unwrap_or_else(|| root.resolve(Path::new(name)));
            let text = system::read_source_now(&path).map_err(|_| Unreadable::SourceMissing(name.to_owned()))?;
            let built = target.open(module).and_then(|file| file.metadata().ok()?.modified().ok());
            if built.is_some_and(|built| system::is_newer(&path, built)) {
                return Err(Unreadable::SourceChanged(name.to_owned()));
            }
            Ok(Rc::new(SourceFile::parse(&text, &path)))
        };
        self.parsed.borrow_mut().entry((module.file_id, path.to_owned())).or_insert_with(read).clone()
    }
}
