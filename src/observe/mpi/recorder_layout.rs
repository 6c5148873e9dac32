//! Reads the recorder's records by the names of their fields. `recorder/layout.h` says what each means.

use std::collections::HashMap;
use std::ffi::CStr;

use crate::model::NotRecorded;
use crate::target::Memory;

const MARK: u64 = u64::from_le_bytes(*b"pdbg-rec");
const VERSION: u64 = 1;
const LONGEST_LAYOUT: usize = 8 << 10;
const MOST_FIELDS: usize = 64;

pub const ANY: i64 = -1;
pub const HISTORY: usize = 8;
pub const NOT_STARTED: i64 = 0;
pub const UNKNOWN_MPI: i64 = 2;
pub const FINALIZED: i64 = 3;

pub trait Record: Sized {
    const NAME: &str;
    const FIELDS: &[&str];

    /// `next` gives the fields in the order of `FIELDS`.
    fn from_fields(next: impl FnMut() -> u64) -> Self;
}

/// The fields that pdbg reads, in any order.
macro_rules! records {
    ($($record:ident = $name:literal { $($field:ident: $kind:ty),* })*) => {$(
        #[derive(Clone, Copy)]
        pub struct $record { $(pub $field: $kind),* }

        impl Record for $record {
            const NAME: &str = $name;
            const FIELDS: &[&str] = &[$(stringify!($field)),*];

            fn from_fields(mut next: impl FnMut() -> u64) -> Self {
                Self { $($field: next() as $kind),* }
            }
        }
    )*};
}

records! {
    Head = "ledger" {
        status: i64, rank: i64, size: i64, is_multiple: i64, calls_begun: i64, calls_returned: i64, is_miscounted: i64,
        calls: u64, operations: u64, comms: u64, channels: u64, last_begun: i64, last_return: i64, longest_silence: i64
    }
    Table = "table" { older: u64, used: usize }
    Call = "call" { serial: i64, thread: i64, name: u64, frame: u64, unknown_requests: i64, begun: i64 }
    Operation = "operation" {
        kind: i64, is_active: i64, name: u64, site: u64, comm: i64, peer: i64, tag: i64, number: u64,
        awaited: i64, awaited_by: u64, awaited_at: u64
    }
    Collective = "collective" { name: u64, site: u64, root: i64, count: i64, datatype: u64, op: u64, has_failed: i64 }
    Comm = "comm" {
        id: i64, size: u64, peers: u64, members: u64, name: u64, site: u64, collectives: u64, history: u64, handle: u64,
        is_meeting: i64, tag: i32
    }
    Channel = "channel" { comm: i64, peer: i64, tag_class: i32, sent: u64, posted: u64, last_tag: i32, last_site: u64 }
}

/// The program may have overwritten any of it, so every count is bounded.
pub struct Layout<'a> {
    memory: &'a dyn Memory,
    fields: HashMap<String, Vec<String>>,
}

pub fn text(memory: &dyn Memory, address: u64, longest: usize) -> Option<String> {
    Some(CStr::from_bytes_until_nul(&memory.copy_up_to(address, longest)).ok()?.to_str().ok()?.to_owned())
}

impl<'a> Layout<'a> {
    /// Of the ledger at `address`.
    pub fn read(memory: &'a dyn Memory, address: u64) -> Result<Self, NotRecorded> {
        let [Some(MARK), Some(1..=VERSION), Some(described)] =
            [0, 8, 16].map(|at| memory.word(address.wrapping_add(at)))
        else {
            return Err(NotRecorded::OtherLayout);
        };
        let description = text(memory, described, LONGEST_LAYOUT).ok_or(NotRecorded::Unreadable)?;
        let record = |line: &str| {
            let mut words = line.split(' ').map(str::to_owned);
            Some((words.next()?, words.collect::<Vec<_>>()))
                .filter(|(_, fields)| (1..=MOST_FIELDS).contains(&fields.len()))
        };
        Ok(Self { memory, fields: description.lines().filter_map(record).collect() })
    }

    pub fn records<R: Record>(&self, address: u64, count: usize) -> Result<Vec<R>, NotRecorded> {
        let Some(fields) = self.fields.get(R::NAME) else { return Ok(Vec::new()) };
        let positions: Vec<_> =
            R::FIELDS.iter().map(|wanted| fields.iter().position(|field| field == wanted)).collect();
        let bytes = self.memory.copy(address, count * fields.len() * 8).ok_or(NotRecorded::Unreadable)?;
        let record = |bytes: &[u8]| {
            let mut positions = positions.iter();
            let word = |at: usize| u64::from_ne_bytes(bytes.as_chunks().0[at]);
            R::from_fields(|| positions.next().copied().flatten().map_or(0, word))
        };
        Ok(bytes.chunks_exact(fields.len() * 8).map(record).collect())
    }

    pub fn record<R: Record>(&self, address: u64) -> Result<R, NotRecorded> {
        self.records(address, 1)?.pop().ok_or(NotRecorded::Unreadable)
    }

    /// Of the table at `address` and of those older than it, oldest first, unless they are more than `limit`.
    pub fn rows<R: Record>(&self, mut address: u64, limit: usize) -> Result<Vec<R>, NotRecorded> {
        /// Each is twice as large as the one before.
        const MOST_TABLES: usize = 32;
        let head_bytes = 8 * self.fields.get(Table::NAME).map_or(0, Vec::len) as u64;
        let mut rows = Vec::new();
        for _ in 0..MOST_TABLES {
            if address == 0 {
                return Ok(rows);
            }
            let table: Table = self.record(address)?;
            if table.used > limit - rows.len() {
                return Err(NotRecorded::TooLarge);
            }
            rows.splice(..0, self.records(address.wrapping_add(head_bytes), table.used)?);
            address = table.older;
        }
        Err(NotRecorded::Unreadable)
    }
}
