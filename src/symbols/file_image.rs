//! A file's code as the loader would lay it out, to learn what an instruction calls before that has ever run.

use std::collections::HashMap;

use object::{Object, ObjectSegment, ObjectSymbol, ObjectSymbolTable, RelocationTarget};

use crate::target::Memory;

/// Its addresses are the file's own. Each slot of the linkage table holds its own address.
pub struct FileImage {
    segments: Vec<(u64, &'static [u8])>,
    imports: HashMap<u64, &'static str>,
}

impl FileImage {
    pub fn of(file: &object::File<'static>) -> Self {
        let table = file.dynamic_symbol_table();
        let import = |(slot, relocation): (u64, object::Relocation)| {
            let RelocationTarget::Symbol(index) = relocation.target() else { return None };
            Some((slot, table.as_ref()?.symbol_by_index(index).ok()?.name().ok()?))
        };
        Self {
            segments: file.segments().filter_map(|segment| Some((segment.address(), segment.data().ok()?))).collect(),
            imports: file.dynamic_relocations().into_iter().flatten().filter_map(import).collect(),
        }
    }

    pub fn import_at(&self, slot: u64) -> Option<&'static str> {
        self.imports.get(&slot).copied()
    }
}

impl Memory for FileImage {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let rest = |&(start, bytes): &(u64, &'static [u8])| bytes.get(address.checked_sub(start)? as usize..);
        let own_address = address.to_ne_bytes();
        let bytes = if self.imports.contains_key(&address) {
            Some(&own_address[..])
        } else {
            self.segments.iter().rev().find_map(rest)
        };
        std::io::Read::read(&mut bytes.unwrap_or_default(), buffer).unwrap_or(0)
    }
}
