//! Unwinds a held thread by the ELF unwind tables. For x86-64; other processors go through gdb.
//!
//! It never guesses from frame pointers: a wrong stack is worse than a slow one.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EvaluationResult, NativeEndian, ParsedEhFrameHdr, Register,
    RegisterRule, UnwindContext, UnwindExpression, UnwindSection,
};
use nix::unistd::Pid;
use object::elf::{FileHeader64, PT_GNU_EH_FRAME};
use object::read::elf::{FileHeader, ProgramHeader};

use super::address_space::AddressSpace;
use super::binary::{Binaries, Slice};
use super::memory::Memory;

/// By DWARF's numbers.
pub type Registers = [Option<u64>; 17];
pub const STACK_POINTER: usize = 7;
pub const RETURN_ADDRESS: usize = 16;
/// What a call leaves as it was.
const PRESERVED: [u16; 7] = [3, 6, 7, 12, 13, 14, 15];

#[derive(Clone, Copy)]
pub struct Pc {
    pub address: u64,
    /// It lies after a call, and so perhaps in the next line or function.
    pub is_return: bool,
}

impl Pc {
    /// An address inside the instruction that the frame is at.
    pub fn instruction(self) -> u64 {
        self.address.saturating_sub(self.is_return.into())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Outermost,
    TooDeep,
    Failed,
}

pub struct Unwound {
    pub pcs: Vec<Pc>,
    /// One for each of `pcs`.
    registers: Vec<Registers>,
    pub end: End,
}

/// What is left of a frame's registers while it is in a call.
pub struct CallerRegisters {
    registers: Registers,
    pub frame_address: u64,
}

impl CallerRegisters {
    pub fn get(&self, number: u16) -> Option<u64> {
        PRESERVED.contains(&number).then(|| self.registers[usize::from(number)])?
    }
}

impl Unwound {
    /// Of the innermost frame that goes on at `address`: its registers that last through a call, and the
    /// part of the stack from it outwards.
    pub fn outer_state(&self, address: u64) -> Option<([Option<u64>; 7], std::ops::Range<u64>)> {
        let registers = self.registers[self.pcs.iter().position(|pc| pc.address == address)?];
        let stack = registers[STACK_POINTER]?..self.registers.last()?[STACK_POINTER]?;
        Some((PRESERVED.map(|number| registers[usize::from(number)]), stack))
    }

    /// Of the innermost frame that goes on at `address`.
    pub fn caller_registers(&self, address: u64) -> Option<CallerRegisters> {
        let level = self.pcs.iter().position(|pc| pc.address == address)?;
        Some(CallerRegisters {
            registers: self.registers[level],
            frame_address: self.registers.get(level + 1)?[STACK_POINTER]?,
        })
    }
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
        Some(Self { index, frames: EhFrame::new(frames, NativeEndian), bases: bases.set_eh_frame(frames_address) })
    }

    /// The caller's registers, and whether this frame is a signal's, which has no call before it.
    fn caller(
        &self,
        offset: u64,
        registers: &Registers,
        memory: &mut Memory,
        context: &mut UnwindContext<usize>,
    ) -> Option<(Registers, bool)> {
        let entry =
            self.index.table()?.fde_for_address(&self.frames, &self.bases, offset, EhFrame::cie_from_offset).ok()?;
        let row = entry.unwind_info_for_address(&self.frames, &self.bases, context, offset).ok()?;
        let value = |register: Register| *registers.get(usize::from(register.0))?;
        let evaluate = |expression: UnwindExpression<usize>, initial: Option<u64>, memory: &mut Memory| {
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
        };
        let frame_address = match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => value(register)?.wrapping_add_signed(offset),
            CfaRule::Expression(expression) => evaluate(expression, None, memory)?,
        };
        let mut caller = *registers;
        // The outermost frame is the one that does not say where to return to.
        (caller[STACK_POINTER], caller[RETURN_ADDRESS]) = (Some(frame_address), None);
        for (register, rule) in row.registers().filter(|(register, _)| usize::from(register.0) < registers.len()) {
            caller[usize::from(register.0)] = match *rule {
                RegisterRule::Offset(offset) => Some(memory.word(frame_address.wrapping_add_signed(offset))?),
                RegisterRule::ValOffset(offset) => Some(frame_address.wrapping_add_signed(offset)),
                RegisterRule::Register(other) => value(other),
                RegisterRule::SameValue => value(*register),
                RegisterRule::Expression(expression) => {
                    evaluate(expression, Some(frame_address), memory).and_then(|at| memory.word(at))
                }
                RegisterRule::ValExpression(expression) => evaluate(expression, Some(frame_address), memory),
                _ => None,
            };
        }
        Some((caller, entry.is_signal_trampoline()))
    }
}

#[cfg(target_arch = "x86_64")]
pub fn registers(thread: Pid) -> Option<Registers> {
    let r = nix::sys::ptrace::getregs(thread).ok()?;
    Some(
        [
            r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14,
            r.r15, r.rip,
        ]
        .map(Some),
    )
}

#[cfg(not(target_arch = "x86_64"))]
pub fn registers(_: Pid) -> Option<Registers> {
    None
}

pub fn unwind(
    innermost: Option<Registers>,
    depth: usize,
    space: &AddressSpace,
    binaries: &Binaries,
    memory: &mut Memory,
) -> Unwound {
    let mut context = UnwindContext::new();
    let (mut pcs, mut all) = (Vec::new(), Vec::new());
    let mut next = innermost.map(|registers| (registers, true));
    let end = loop {
        let Some((registers, is_exact)) = next else { break End::Failed };
        let Some(address) = registers[RETURN_ADDRESS].filter(|&address| address != 0 || is_exact) else {
            break End::Outermost;
        };
        if pcs.len() == depth {
            break End::TooDeep;
        }
        let pc = Pc { address, is_return: !is_exact };
        pcs.push(pc);
        all.push(registers);
        next = space
            .locate(pc.instruction(), binaries)
            .and_then(|(binary, offset)| binary.unwind_tables()?.caller(offset, &registers, memory, &mut context));
    };
    Unwound { pcs, registers: all, end }
}
