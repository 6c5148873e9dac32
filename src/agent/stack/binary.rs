//! Executables and shared libraries, each read once for the whole node.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::rc::Rc;

use object::{Object, ObjectSegment, ObjectSymbol};

use super::address_space::Module;

#[derive(Default)]
pub struct Binaries(RefCell<HashMap<(i32, i32, u64), Option<Rc<Binary>>>>);

impl Binaries {
    pub fn get(&self, module: &Module) -> Option<Rc<Binary>> {
        let mut known = self.0.borrow_mut();
        known.entry(module.file_id).or_insert_with(|| Binary::parse(map(&module.open()?)?).map(Rc::new)).clone()
    }
}

/// The mapping lasts as long as the agent does.
fn map(file: &File) -> Option<&'static [u8]> {
    // SAFETY: the bytes change only if the file is rewritten in place, which would also wreck
    // the ranks that run it.
    let mapping = unsafe { memmap2::Mmap::map(file) }.ok()?;
    Some(Box::leak(Box::new(mapping)))
}

pub struct Binary {
    file: object::File<'static>,
    /// The address that the file's first byte has in its own tables.
    base: u64,
    offsets: OnceCell<HashMap<&'static str, Option<u64>>>,
}

impl Binary {
    fn parse(bytes: &'static [u8]) -> Option<Self> {
        let file = object::File::parse(bytes).ok()?;
        let first = file.segments().next()?;
        let base = first.address().checked_sub(first.file_range().0)?;
        Some(Self { file, base, offsets: OnceCell::new() })
    }

    /// Every function named in the file, with its offset if the file defines it.
    fn offsets(&self) -> &HashMap<&'static str, Option<u64>> {
        self.offsets.get_or_init(|| {
            let symbols = self.file.dynamic_symbols().chain(self.file.symbols());
            let entry = |symbol: object::Symbol<'static, '_>| {
                let offset = symbol.is_definition().then(|| symbol.address().wrapping_sub(self.base));
                Some((symbol.name().ok()?, offset))
            };
            symbols.filter_map(entry).collect()
        })
    }

    /// Where `symbol` is, counted from the file's first mapped byte.
    pub fn offset_of(&self, symbol: &str) -> Option<u64> {
        *self.offsets().get(symbol)?
    }

    /// Whether the file calls `MPI_Init`, or has it linked in.
    pub fn starts_mpi(&self) -> bool {
        const NAMES: &[&str] =
            &["MPI_Init", "MPI_Init_thread", "mpi_init_", "mpi_init_thread_", "mpi_init_f08_", "mpi_init_thread_f08_"];
        NAMES.iter().any(|name| self.offsets().contains_key(name))
    }

    pub fn has_debug_information(&self) -> bool {
        self.file.has_debug_symbols()
    }
}
