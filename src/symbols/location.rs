//! Where a variable is in a frame: DWARF's location expressions.

use gimli::{AttributeValue, EvaluationResult, Expression, Location, Piece};

use super::binary::Binary;
use super::entry::{Attribute, Entry, Slice};
use crate::target::{Memory, Registers};

#[derive(Clone)]
pub enum Home {
    Memory(u64),
    /// In registers, or a constant. The optimiser may have dropped some of it.
    Bytes(Vec<Option<u8>>),
}

impl Home {
    pub fn of(bytes: &[u8]) -> Self {
        Self::Bytes(bytes.iter().copied().map(Some).collect())
    }

    pub fn shifted(self, offset: i64) -> Option<Self> {
        Some(match self {
            Self::Memory(address) => Self::Memory(address.wrapping_add_signed(offset)),
            Self::Bytes(bytes) => Self::Bytes(bytes.get(usize::try_from(offset).ok()?..)?.to_vec()),
        })
    }
}

#[derive(Clone, Copy)]
pub struct Locator<'a> {
    /// Inside the frame's instruction, as the file has it.
    pub address: u64,
    /// Around that, innermost first.
    pub scopes: &'a [Entry],
    pub binary: &'a Binary,
    /// From the file's addresses to the process's.
    pub bias: u64,
    /// `None` if the frame is not on the stack, or was not unwound by the agent.
    pub registers: Option<&'a Registers>,
    /// The stack pointer of its caller.
    pub frame_address: Option<u64>,
    pub memory: &'a dyn Memory,
}

impl Locator<'_> {
    pub fn bytes(&self, home: &Home, size: usize) -> Option<Vec<u8>> {
        match home {
            _ if cfg!(target_endian = "big") => None,
            Home::Memory(address) => self.memory.copy(*address, size),
            Home::Bytes(bytes) => bytes.get(..size)?.iter().copied().collect(),
        }
    }

    /// `size` bytes as an unsigned number.
    pub fn read(&self, home: &Home, size: usize) -> Option<u64> {
        let bytes = self.bytes(home, Some(size).filter(|&size| size <= 8)?)?;
        Some(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    pub fn home_of(&self, variable: &Entry) -> Option<Home> {
        match variable.attribute(gimli::DW_AT_const_value) {
            Some(AttributeValue::Block(bytes) | AttributeValue::String(bytes)) => return Some(Home::of(&bytes)),
            Some(value) => return Some(Home::of(&constant(&value)?.to_le_bytes())),
            None => {}
        }
        let Some(location) = variable.attribute(gimli::DW_AT_location) else {
            // Another file defines it.
            variable.own(gimli::DW_AT_declaration)?;
            let symbol = variable.text(gimli::DW_AT_linkage_name).or(variable.name())?;
            return Some(Home::Memory(self.binary.offset_of(symbol)? + self.binary.debug_info()?.base + self.bias));
        };
        let pieces = self.run(variable, self.expression_here(variable, location)?, None)?;
        if let [Piece { location: Location::Address { address }, size_in_bits: None, .. }] = pieces[..] {
            return Some(Home::Memory(address));
        }
        let bytes = pieces.iter().flat_map(|piece| {
            let size = piece.size_in_bits.map_or(8, |bits| bits as usize / 8).min(1024);
            let value = match piece.location {
                Location::Address { address } => self.memory.copy(address, size),
                Location::Bytes { value } => Some(value.to_vec()),
                _ => self.value_of(piece).map(|value| value.to_le_bytes().to_vec()),
            };
            (0..size).map(move |index| value.as_ref()?.get(index).copied())
        });
        Some(Home::Bytes(bytes.collect()))
    }

    pub fn expression_here(&self, owner: &Entry, location: Attribute) -> Option<Expression<Slice>> {
        if let Some(expression) = location.exprloc_value() {
            return Some(expression);
        }
        let mut list = owner.unit().attr_locations(location).ok()??;
        let is_here =
            |entry: &gimli::LocationListEntry<Slice>| (entry.range.begin..entry.range.end).contains(&self.address);
        std::iter::from_fn(|| list.next().ok()?).find(is_here).map(|entry| entry.data)
    }

    fn value_of(&self, piece: &Piece<Slice>) -> Option<u64> {
        match piece.location {
            Location::Address { address } => Some(address),
            Location::Value { value } => value.to_u64(u64::MAX).ok(),
            Location::Register { register } => self.registers?.get(register.0),
            _ => None,
        }
    }

    /// The value of an expression, perhaps about the array descriptor at `object`.
    pub fn compute(&self, owner: &Entry, expression: Expression<Slice>, object: Option<u64>) -> Option<u64> {
        self.value_of(self.run(owner, expression, object)?.first()?)
    }

    fn run(&self, owner: &Entry, expression: Expression<Slice>, object: Option<u64>) -> Option<Vec<Piece<Slice>>> {
        let mut evaluation = expression.evaluation(owner.unit().encoding());
        evaluation.set_max_iterations(1000);
        object.into_iter().for_each(|address| evaluation.set_object_address(address));
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => return Some(evaluation.result()),
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(gimli::Value::Generic(self.registers?.get(register.0)?))
                }
                EvaluationResult::RequiresMemory { address, size, .. } => evaluation
                    .resume_with_memory(gimli::Value::Generic(self.read(&Home::Memory(address), size.into())?)),
                EvaluationResult::RequiresCallFrameCfa => evaluation.resume_with_call_frame_cfa(self.frame_address?),
                EvaluationResult::RequiresFrameBase => evaluation.resume_with_frame_base(self.frame_base(expression)?),
                EvaluationResult::RequiresRelocatedAddress(address) => {
                    evaluation.resume_with_relocated_address(address.wrapping_add(self.bias))
                }
                EvaluationResult::RequiresIndexedAddress { index, relocate } => {
                    let address = owner.unit().address(index).ok()?;
                    evaluation.resume_with_indexed_address(address.wrapping_add(if relocate { self.bias } else { 0 }))
                }
                _ => return None,
            };
        }
    }

    fn frame_base(&self, asker: Expression<Slice>) -> Option<u64> {
        let function = self.scopes.iter().find(|scope| scope.tag() == gimli::DW_TAG_subprogram)?;
        let base =
            self.expression_here(function, function.own(gimli::DW_AT_frame_base)?).filter(|base| *base != asker)?;
        self.compute(function, base, None)
    }
}

/// Compilers give negative constants a signed form, and others the shortest.
pub fn constant(value: &Attribute) -> Option<i64> {
    value.udata_value().map(u64::cast_signed).or(value.sdata_value())
}
