//! What the ranks of a node share.

use std::cell::{Cell, LazyCell, RefCell};
use std::collections::HashMap;
use std::io;
use std::rc::Rc;

use tokio::sync::{OnceCell, Semaphore};

use super::gdb::GdbChoice;
use super::memory::MemoryCheck;
use super::memory_kills::MemoryKills;
use super::outbox::StateOutbox;
use super::protect::GdbLibraries;
use super::symbol_thread::SymbolThread;
use crate::model::Rank;
use crate::wire::AgentSettings;

pub struct Context {
    pub settings: AgentSettings,
    pub outbox: Rc<StateOutbox>,
    pub symbols: SymbolThread,
    pub gdb: GdbChoice,
    pub gdb_libraries: LazyCell<io::Result<GdbLibraries>>,
    pub memory: MemoryCheck,
    pub memory_kills: MemoryKills,
    /// Starting a gdb is all processor time, so more at once than cores only delays every one.
    pub gdb_starts: LazyCell<Semaphore>,
    /// Shared with each gdb that a dead rank keeps.
    pub kept_gdbs: Rc<()>,
    /// Most ranks of a node need the same files as the first.
    pub has_read_ahead: OnceCell<()>,
    /// If the launcher tells it.
    pub job_size: Cell<Option<u32>>,
    /// By their processes.
    pub ranks: RefCell<HashMap<i32, Rank>>,
}

impl Context {
    pub fn new(settings: AgentSettings, outbox: Rc<StateOutbox>) -> io::Result<Rc<Self>> {
        let cores_and_one = || Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from).max(2) + 1);
        Ok(Rc::new(Self {
            symbols: SymbolThread::spawn(&settings)?,
            gdb: GdbChoice::new(&settings),
            gdb_libraries: LazyCell::new(GdbLibraries::new),
            memory: MemoryCheck::new(settings.checks_memory),
            memory_kills: MemoryKills::default(),
            settings,
            outbox,
            gdb_starts: LazyCell::new(cores_and_one),
            kept_gdbs: Rc::default(),
            has_read_ahead: OnceCell::new(),
            job_size: Cell::default(),
            ranks: RefCell::default(),
        }))
    }
}
