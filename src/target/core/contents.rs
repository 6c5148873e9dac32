//! Reads the segments and the notes of an ELF core.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use itertools::Itertools;
use object::elf;

use crate::target::memory::Memory;
use crate::target::native::NATIVE;

const MOST_SEGMENTS: u64 = 1 << 18;
const MOST_NOTES: usize = 1 << 18;
const LARGEST_NOTE: u64 = 32 << 20;
/// Where the general registers start in `struct elf_prstatus`.
pub const REGISTERS_AT: usize = 112;
pub const THREAD_ID_AT: usize = 32;

/// A stretch of a file, whose offsets stand for addresses.
#[derive(Clone)]
pub struct FilePart {
    pub file: Arc<File>,
    pub range: Range<u64>,
}

impl Memory for FilePart {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> usize {
        let start = self.range.start.saturating_add(offset);
        let length = buffer.len().min(self.range.end.saturating_sub(start).try_into().unwrap_or(usize::MAX));
        self.file.read_at(&mut buffer[..length], start).unwrap_or(0)
    }
}

#[derive(Clone, Debug)]
pub struct Segment {
    pub addresses: Range<u64>,
    pub offset: u64,
    /// How many of its bytes the core has.
    pub bytes: u64,
    pub can_run: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct SignalInfo {
    pub number: i32,
    pub code: i32,
    /// For a signal that a process has sent, its number is the lower half.
    pub address: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ProcessIds {
    pub own: i32,
    pub parent: i32,
    pub session: i32,
}

#[derive(Default)]
pub struct CoreContents {
    /// In the order of their addresses.
    pub segments: Vec<Segment>,
    /// Each with its general registers. The first has got the signal.
    pub threads: Vec<(i32, Vec<u64>)>,
    /// Each mapped part of a file, with its offset in that.
    pub files: Vec<(Range<u64>, u64, String)>,
    pub auxiliary: Vec<u64>,
    pub signal: SignalInfo,
    pub ids: ProcessIds,
    /// Its first 80 bytes.
    pub command_line: String,
    /// The bytes that it should have, if it has fewer.
    pub full_length: Option<u64>,
}

fn number<const N: usize>(bytes: &[u8], at: usize) -> u64 {
    let field = bytes.get(at..at + N).unwrap_or_default();
    field.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}

impl CoreContents {
    pub fn is_begun_by(start: &[u8]) -> bool {
        start.starts_with(&elf::ELFMAG) && number::<2>(start, 16) == u64::from(elf::ET_CORE.0)
    }

    /// The error completes a sentence about the file.
    fn table_of_segments(file: &dyn Memory) -> Result<Vec<u8>, &'static str> {
        let header = file.copy(0, 64).filter(|header| Self::is_begun_by(header)).ok_or("is no core file")?;
        if header[4..6] != [2, 1] || number::<2>(&header, 18) != u64::from(NATIVE.machine) {
            return Err("is from another kind of processor; open it on one of that kind");
        }
        let count = match number::<2>(&header, 56) {
            // Too many to say. The first segment then starts where the table ends.
            0xffff => {
                file.word(number::<8>(&header, 32).saturating_add(8)).map_or(0, |end| end.saturating_sub(64) / 56)
            }
            count => count,
        };
        let table =
            (count <= MOST_SEGMENTS).then(|| file.copy(number::<8>(&header, 32), 56 * count as usize)).flatten();
        table.ok_or("is damaged, or cut short before its table of segments ends")
    }

    /// By its start alone. 0 if that is damaged.
    pub fn declared_length(file: &dyn Memory) -> u64 {
        let table = Self::table_of_segments(file).unwrap_or_default();
        table.chunks(56).map(|entry| number::<8>(entry, 8).saturating_add(number::<8>(entry, 32))).max().unwrap_or(0)
    }

    /// The error completes a sentence about the file.
    pub fn read(file: &dyn Memory, length: u64) -> Result<Self, String> {
        let table = Self::table_of_segments(file)?;
        let (mut contents, mut notes_left) = (Self::default(), MOST_NOTES);
        for entry in table.chunks(56) {
            let [offset, address, bytes, size] = [8, 16, 32, 40].map(|at| number::<8>(entry, at));
            let end = offset.saturating_add(bytes);
            contents.full_length = contents.full_length.max(Some(end).filter(|&end| end > length && bytes > 0));
            match number::<4>(entry, 0) as u32 {
                kind if kind == elf::PT_NOTE.0 => contents.read_notes(file, offset..end.min(length), &mut notes_left),
                kind if kind == elf::PT_LOAD.0 => contents.segments.push(Segment {
                    addresses: address..address.saturating_add(size),
                    offset,
                    bytes: end.min(length).saturating_sub(offset).min(size),
                    can_run: number::<4>(entry, 4) & u64::from(elf::PF_X.0) != 0,
                }),
                _ => {}
            }
        }
        contents.segments.sort_by_key(|segment| segment.addresses.start);
        match contents.threads.is_empty() {
            true if contents.full_length.is_some() => {
                Err("is cut short before its threads; raise `ulimit -c`, or make room".to_owned())
            }
            true => Err("is damaged: it has no threads".to_owned()),
            false => Ok(contents),
        }
    }

    fn read_notes(&mut self, file: &dyn Memory, mut rest: Range<u64>, left: &mut usize) {
        while let Some(head) = file.copy(rest.start, 16).filter(|_| !rest.is_empty() && *left > 0) {
            let [name_bytes, bytes, kind] = [0, 4, 8].map(|at| number::<4>(&head, at));
            let start = rest.start + 12 + name_bytes.next_multiple_of(4);
            (rest.start, *left) = (start + bytes.next_multiple_of(4), *left - 1);
            let wanted = match elf::NoteType(kind as u32) {
                _ if &head[12..] != b"CORE" => continue,
                elf::NT_FILE if self.files.is_empty() => bytes.min(LARGEST_NOTE),
                elf::NT_PRSTATUS | elf::NT_PRPSINFO | elf::NT_AUXV | elf::NT_SIGINFO => bytes.min(1024),
                _ => continue,
            };
            *left = left.saturating_sub(wanted as usize / 256);
            self.read_note(elf::NoteType(kind as u32), &file.copy_up_to(start, wanted as usize));
        }
    }

    fn read_note(&mut self, kind: elf::NoteType, note: &[u8]) {
        let integer = |at: usize| number::<4>(note, at) as i32;
        match kind {
            elf::NT_PRSTATUS if note.len() > REGISTERS_AT => {
                if self.threads.is_empty() {
                    self.signal.number = number::<2>(note, 12) as i32;
                }
                self.threads.push((integer(THREAD_ID_AT), words(&note[REGISTERS_AT..])));
            }
            elf::NT_SIGINFO if self.threads.len() == 1 => {
                self.signal = SignalInfo { number: integer(0), code: integer(8), address: number::<8>(note, 16) };
            }
            elf::NT_PRPSINFO => {
                self.ids = ProcessIds { own: integer(24), parent: integer(28), session: integer(36) };
                self.command_line =
                    String::from_utf8_lossy(note.get(56..).unwrap_or_default()).replace('\0', " ").trim().to_owned();
            }
            elf::NT_AUXV => self.auxiliary = words(note),
            elf::NT_FILE => {
                let (count, page) = (number::<8>(note, 0).min(MOST_SEGMENTS) as usize, number::<8>(note, 8));
                let Some((entries, names)) = note.get(16..).and_then(|rest| rest.split_at_checked(24 * count)) else {
                    return;
                };
                let file = |((start, end, pages), name): ((u64, u64, u64), &[u8])| {
                    (start..end, pages.wrapping_mul(page), String::from_utf8_lossy(name).into_owned())
                };
                self.files =
                    words(entries).into_iter().tuples().zip(names.split(|&byte| byte == 0)).map(file).collect();
            }
            _ => {}
        }
    }

    /// An entry of the auxiliary vector.
    pub fn auxiliary(&self, kind: libc::c_ulong) -> Option<u64> {
        self.auxiliary.iter().tuples().find(|&(&own, _)| own == kind).map(|(_, &value)| value)
    }

    pub fn segment_at(&self, address: u64) -> Option<&Segment> {
        let before = self.segments.partition_point(|segment| segment.addresses.start <= address);
        self.segments[..before].last().filter(|segment| segment.addresses.contains(&address))
    }

    /// As `Memory::read`, within one segment.
    pub fn read_memory(&self, file: &dyn Memory, address: u64, buffer: &mut [u8]) -> usize {
        let Some(segment) = self.segment_at(address) else { return 0 };
        let skipped = address - segment.addresses.start;
        let length = (buffer.len() as u64).min(segment.bytes.saturating_sub(skipped));
        file.read(segment.offset.saturating_add(skipped), &mut buffer[..length as usize])
    }

    /// The parts of `range` that the core lacks.
    pub fn gaps(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let (mut gaps, mut start) = (Vec::new(), range.start);
        for Segment { addresses, bytes, .. } in self.segments.iter().filter(|segment| segment.bytes > 0) {
            gaps.push(start..addresses.start.min(range.end));
            start = start.max(addresses.start.saturating_add(*bytes));
        }
        gaps.into_iter().chain(std::iter::once(start..range.end)).filter(|gap| !gap.is_empty()).collect()
    }
}
