//! The source files of a node's ranks, each parsed once for all of them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::source::SourceFile;
use crate::model::{Frame, SourceMap, Unreadable};
use crate::symbols::Symbols;
use crate::system;
use crate::target::FileId;

type Parsed = Result<Rc<SourceFile>, Unreadable>;

pub struct SourceFiles {
    map: SourceMap,
    parsed: RefCell<HashMap<(FileId, String), Parsed>>,
}

impl SourceFiles {
    pub fn new(map: SourceMap) -> Self {
        Self { map, parsed: RefCell::default() }
    }

    /// The source of `frame`, unless it may differ from what was compiled into the code at `address`.
    pub fn get(&self, symbols: &Symbols<'_>, frame: &Frame, address: u64) -> Parsed {
        let module = symbols.mappings().module_at(address).ok_or(Unreadable::Caller)?;
        let (path, name) = frame.path.as_ref().zip(frame.file.as_ref()).ok_or(Unreadable::NoDebugInformation)?;
        let read = || {
            let root = symbols.target.root();
            let found = root.source_paths(&self.map.apply(path)).find(|path| path.exists());
            let path = found.unwrap_or_else(|| root.resolve(Path::new(name)));
            let text = system::read_source_now(&path).map_err(|_| Unreadable::SourceMissing(name.clone()))?;
            let built = symbols.target.open(module).and_then(|file| file.metadata().ok()?.modified().ok());
            if built.is_some_and(|built| system::is_newer(&path, built)) {
                return Err(Unreadable::SourceChanged(name.clone()));
            }
            Ok(Rc::new(SourceFile::parse(&text, &path)))
        };
        self.parsed.borrow_mut().entry((module.file_id, path.clone())).or_insert_with(read).clone()
    }
}
