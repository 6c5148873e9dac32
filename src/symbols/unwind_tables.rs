//! A file's ELF unwind tables: from a frame's registers to its caller's.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, EvaluationResult, NativeEndian, ParsedEhFrameHdr,
    RegisterRule, UnwindContext, UnwindExpression, UnwindSection,
};
use object::elf::{EM_AARCH64, FileHeader64, PT_GNU_EH_FRAME};
use object::read::elf::{FileHeader, ProgramHeader};

use crate::target::{Arch, Memory, Registers};

type Slice = EndianSlice<'static, NativeEndian>;
type FunctionEntry = gimli::FrameDescriptionEntry<Slice>;
type RegisterValue<'a> = &'a dyn Fn(gimli::Register) -> Option<u64>;

pub struct Caller {
    /// With a program counter of 0 after the outermost frame.
    pub registers: Registers,
    /// A signal has interrupted it, so it has made no call.
    pub is_interrupted: bool,
    /// Where on the stack its return address lies.
    pub return_slot: Option<u64>,
}

/// A file's tables. Addresses in them count from the file's first mapped byte.
pub struct UnwindTables {
    index: ParsedEhFrameHdr<Slice>,
    frames: EhFrame<Slice>,
    bases: BaseAddresses,
}

impl UnwindTables {
    /// Needs only the loaded part of a file, so it also works on a copy from memory.
    pub fn parse(bytes: &'static [u8]) -> Option<Self> {
        let header = FileHeader64::<object::Endianness>::parse(bytes).ok()?;
        let endian = header.endian().ok()?;
        let segments = header.program_headers(endian, bytes).ok()?;
        let base = segments.iter().find(|segment| segment.p_offset(endian) == 0)?.p_vaddr(endian);
        let segment = segments.iter().find(|segment| segment.p_type(endian) == PT_GNU_EH_FRAME)?;
        let (address, offset) = (segment.p_vaddr(endian).checked_sub(base)?, segment.p_offset(endian));
        let bases = BaseAddresses::default().set_eh_frame_hdr(address);
        let index = EhFrameHdr::new(bytes.get(offset as usize..)?, NativeEndian).parse(&bases, 8).ok()?;
        let frames_address = index.eh_frame_ptr().direct().ok()?;
        let frames = bytes.get(frames_address.wrapping_sub(address).wrapping_add(offset) as usize..)?;
        let mut frames = EhFrame::new(frames, NativeEndian);
        if header.e_machine(endian) == EM_AARCH64 {
            frames.set_vendor(gimli::Vendor::AArch64);
        }
        Some(Self { index, frames, bases: bases.set_eh_frame(frames_address) })
    }

    fn entry(&self, offset: u64) -> Option<FunctionEntry> {
        self.index.table()?.fde_for_address(&self.frames, &self.bases, offset, EhFrame::cie_from_offset).ok()
    }

    fn evaluate(
        &self,
        entry: &FunctionEntry,
        expression: UnwindExpression<usize>,
        initial: Option<u64>,
        value: RegisterValue<'_>,
        memory: &dyn Memory,
    ) -> Option<u64> {
        let mut evaluation = expression.get(&self.frames).ok()?.evaluation(entry.cie().encoding());
        evaluation.set_max_iterations(1000);
        initial.into_iter().for_each(|value| evaluation.set_initial_value(value));
        let mut state = evaluation.evaluate().ok()?;
        loop {
            state = match state {
                EvaluationResult::Complete => return evaluation.value_result()?.to_u64(u64::MAX).ok(),
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(gimli::Value::Generic(value(register)?)).ok()?
                }
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(gimli::Value::Generic(memory.word(address)?)).ok()?
                }
                _ => return None,
            };
        }
    }

    fn apply(
        &self,
        entry: &FunctionEntry,
        rule: &CfaRule<usize>,
        value: RegisterValue<'_>,
        memory: &dyn Memory,
    ) -> Option<u64> {
        match *rule {
            CfaRule::RegisterAndOffset { register, offset } => Some(value(register)?.wrapping_add_signed(offset)),
            CfaRule::Expression(expression) => self.evaluate(entry, expression, None, value, memory),
        }
    }

    pub fn frame_address(&self, offset: u64, registers: &Registers, memory: &dyn Memory) -> Option<u64> {
        let (entry, mut context) = (self.entry(offset)?, UnwindContext::new());
        let row = entry.unwind_info_for_address(&self.frames, &self.bases, &mut context, offset).ok()?;
        self.apply(&entry, row.cfa(), &|register| registers.get(register.0), memory)
    }

    pub fn caller(
        &self,
        arch: &Arch,
        offset: u64,
        registers: &Registers,
        memory: &dyn Memory,
        context: &mut UnwindContext<usize>,
    ) -> Option<Caller> {
        let entry = self.entry(offset)?;
        let row = entry.unwind_info_for_address(&self.frames, &self.bases, context, offset).ok()?;
        let return_column = entry.cie().return_address_register().0;
        // Without a link register, that column stands for the program counter.
        let value = |register: gimli::Register| match register.0 {
            number if number == return_column && arch.link_register.is_none() => Some(registers.program_counter),
            number => registers.get(number),
        };
        let evaluate = |expression, initial: Option<u64>| self.evaluate(&entry, expression, initial, &value, memory);
        let frame_address = self.apply(&entry, row.cfa(), &value, memory)?;
        let (mut caller, mut return_slot) = (*registers, None);
        caller.set(arch.stack_pointer, Some(frame_address));
        // The outermost frame is the one that does not say where to return to.
        if arch.link_register.is_none() {
            caller.set(return_column, None);
        }
        for (register, rule) in row.registers() {
            let saved = match *rule {
                RegisterRule::Offset(offset) => {
                    let slot = frame_address.wrapping_add_signed(offset);
                    return_slot = return_slot.or((register.0 == return_column).then_some(slot));
                    Some(memory.word(slot)?)
                }
                RegisterRule::ValOffset(offset) => Some(frame_address.wrapping_add_signed(offset)),
                RegisterRule::Register(other) => value(other),
                RegisterRule::SameValue => value(*register),
                RegisterRule::Expression(expression) => {
                    evaluate(expression, Some(frame_address)).and_then(|at| memory.word(at))
                }
                RegisterRule::ValExpression(expression) => evaluate(expression, Some(frame_address)),
                _ => None,
            };
            caller.set(register.0, saved);
        }
        caller.program_counter = caller.get(return_column).unwrap_or(0) & arch.address_mask;
        Some(Caller { registers: caller, is_interrupted: entry.is_signal_trampoline(), return_slot })
    }
}
