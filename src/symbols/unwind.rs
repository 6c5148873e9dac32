//! Unwinds a stopped thread by the ELF unwind tables.
//!
//! It never guesses from frame pointers: a wrong stack is worse than a slow one.

use std::ops::Range;

use gimli::UnwindContext;

use super::lookup::Symbols;
use super::unwind_tables::Caller;
use crate::target::{Arch, Registers};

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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Outermost,
    TooDeep,
    Failed,
}

/// A frame that is on the stack, and so not one that was inlined or has made a tail call.
#[derive(Clone, Copy)]
pub struct MachineFrame {
    pub pc: Pc,
    pub stack_pointer: u64,
    pub registers: Registers,
    /// Where on the stack `pc` lies.
    pub return_slot: Option<u64>,
}

/// The stack pointer of the caller of a frame that has these registers and is at `instruction`.
pub fn frame_address(symbols: &Symbols<'_>, instruction: u64, registers: &Registers) -> Option<u64> {
    let (binary, offset) = symbols.locate(instruction)?;
    binary.unwind_tables()?.frame_address(offset, registers, &symbols.memory)
}

/// A thread's frames, from the innermost outwards.
pub struct Unwinder<'a> {
    symbols: &'a Symbols<'a>,
    context: UnwindContext<usize>,
    next: Result<MachineFrame, End>,
}

impl<'a> Unwinder<'a> {
    pub fn new(symbols: &'a Symbols<'a>, innermost: Option<Registers>) -> Self {
        let arch = symbols.target.arch();
        let first = innermost.filter(|_| arch.unwinds);
        let first = first.map(|registers| Caller { registers, is_interrupted: true, return_slot: None });
        Self { symbols, context: UnwindContext::new(), next: frame_of(arch, first) }
    }

    pub fn up_to(mut self, depth: usize) -> Unwound {
        let frames = self.by_ref().take(depth).collect();
        Unwound { frames, end: self.next.err().unwrap_or(End::TooDeep), arch: self.symbols.target.arch() }
    }
}

fn frame_of(arch: &Arch, caller: Option<Caller>) -> Result<MachineFrame, End> {
    let Caller { registers, is_interrupted, return_slot } = caller.ok_or(End::Failed)?;
    if registers.program_counter == 0 && !is_interrupted {
        return Err(End::Outermost);
    }
    let pc = Pc { address: registers.program_counter, is_return: !is_interrupted };
    Ok(MachineFrame {
        pc,
        stack_pointer: registers.get(arch.stack_pointer).ok_or(End::Failed)?,
        registers,
        return_slot,
    })
}

impl Iterator for Unwinder<'_> {
    type Item = MachineFrame;

    fn next(&mut self) -> Option<MachineFrame> {
        let (frame, symbols, arch) = (self.next.ok()?, self.symbols, self.symbols.target.arch());
        let by_signal = (arch.interrupted)(&symbols.memory, &frame.registers);
        let caller =
            by_signal.map(|registers| Caller { registers, is_interrupted: true, return_slot: None }).or_else(|| {
                let (binary, offset) = symbols.locate(frame.pc.instruction())?;
                binary.unwind_tables()?.caller(arch, offset, &frame.registers, &symbols.memory, &mut self.context)
            });
        let caller = caller.or_else(|| {
            let module = symbols.mappings().module_at(frame.pc.address).filter(|_| !frame.pc.is_return)?;
            let registers = (arch.caller_without_table)(&symbols.memory, &frame.registers, module.is_vdso())?;
            Some(Caller { registers, is_interrupted: false, return_slot: None })
        });
        // A link register that was never saved would lead to the same frame for ever.
        self.next = frame_of(arch, caller.filter(|caller| caller.registers != frame.registers));
        Some(frame)
    }
}

#[derive(Clone)]
pub struct Unwound {
    pub frames: Vec<MachineFrame>,
    pub end: End,
    arch: &'static Arch,
}

/// What is left of a frame's registers while it is in a call.
#[derive(Clone, PartialEq)]
pub struct CallerRegisters {
    pub preserved: Registers,
    pub frame_address: u64,
    /// Where its return address lies.
    pub return_slot: Option<u64>,
    /// The part of the stack from this frame outwards.
    pub outer_stack: Range<u64>,
}

impl Unwound {
    pub fn pcs(&self) -> Vec<Pc> {
        self.frames.iter().map(|frame| frame.pc).collect()
    }

    /// Of the innermost frame that goes on at `address`.
    pub fn caller_registers(&self, address: u64) -> Option<CallerRegisters> {
        let level = self.frames.iter().position(|frame| frame.pc.address == address)?;
        let frame = &self.frames[level];
        Some(CallerRegisters {
            preserved: frame.registers.only(self.arch.preserved),
            frame_address: self.frames.get(level + 1)?.stack_pointer,
            return_slot: frame.return_slot,
            outer_stack: frame.stack_pointer..self.frames.last()?.stack_pointer,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::symbols::Binaries;
    use crate::target::{AARCH64, FixtureTarget, Mappings, X86_64};

    const CODE: u64 = 0x10000;
    const STACK: u64 = 0x70000;

    /// A program whose functions have 0x100 bytes each from offset 0x400 on, and these call frame instructions.
    fn program(arch: &'static Arch, machine: u16, return_column: u8, functions: &[&[u8]]) -> FixtureTarget {
        let words = |words: &[u32]| bytemuck::cast_slice::<_, u8>(words).to_vec();
        let entry = |body: Vec<u8>| [words(&[body.len() as u32]), body].concat();
        let mut frames = entry([&[0, 0, 0, 0, 1][..], b"zR\0", &[1, 0x78, return_column, 1, 3]].concat());
        let mut index = [vec![1, 3, 3, 3], words(&[0x200, functions.len() as u32])].concat();
        for (start, instructions) in (0x400..).step_by(0x100).zip(functions) {
            index.extend(words(&[start, 0x200 + frames.len() as u32]));
            frames.extend(entry([&words(&[frames.len() as u32 + 4, start, 0x100]), &[0][..], instructions].concat()));
        }
        let mut file = vec![0; 0x1000];
        let mut write = |at: usize, bytes: &[u8]| file[at..at + bytes.len()].copy_from_slice(bytes);
        write(0, b"\x7fELF\x02\x01\x01");
        write(18, &machine.to_le_bytes());
        write(32, &[64]);
        write(54, &[56, 0, 2]);
        write(64, &[1]);
        write(120, &words(&[0x6474_e550, 0, 0x100, 0, 0x100]));
        write(0x100, &index);
        write(0x200, &frames);
        let mut target = FixtureTarget::new(arch);
        target.put(CODE, &file);
        target.mappings = Mappings::parse("10000-11000 r-xp 00000000 00:01 1 /app", Path::new("/app"));
        target
    }

    fn unwind(target: &FixtureTarget, offset: u64, set: &[(u16, u64)], depth: usize) -> (Vec<u64>, End, Unwound) {
        let mut registers = Registers::default();
        registers.program_counter = CODE + offset;
        set.iter().for_each(|&(number, value)| registers.set(number, Some(value)));
        let binaries = Binaries::default();
        let unwound = Unwinder::new(&Symbols::new(target, &binaries), Some(registers)).up_to(depth);
        (unwound.frames.iter().map(|frame| frame.pc.address - CODE).collect(), unwound.end, unwound)
    }

    #[test]
    fn x86_64_frames_end_at_the_outermost_at_the_depth_or_at_a_gap() {
        // The frame is at rsp+16 and has saved rbx and the return address. The second says that it has no caller.
        let mut target = program(&X86_64, 62, 16, &[&[0x0c, 7, 16, 0x90, 1, 0x83, 2], &[0x0c, 7, 8, 0x07, 16]]);
        target.put(STACK, bytemuck::cast_slice(&[41, CODE + 0x420, 42, CODE + 0x510]));
        let (addresses, end, unwound) = unwind(&target, 0x410, &[(7, STACK), (0, 5)], 9);
        assert_eq!((addresses, end), (vec![0x410, 0x420, 0x510], End::Outermost));
        let caller = unwound.caller_registers(CODE + 0x420).unwrap();
        assert_eq!(
            (caller.preserved.get(3), caller.preserved.get(0), caller.return_slot),
            (Some(41), None, Some(STACK + 8))
        );
        assert_eq!(unwind(&target, 0x410, &[(7, STACK)], 2).1, End::TooDeep);
        assert_eq!(unwind(&target, 0x410, &[(7, STACK + 32)], 9).1, End::Failed);
        assert_eq!(unwind(&target, 0x900, &[(7, STACK)], 9).1, End::Failed);
    }

    #[test]
    fn x86_64_frames_go_on_from_the_parent_in_clone_and_end_in_the_child() {
        let mut target = program(&X86_64, 62, 16, &[&[0x0c, 7, 8, 0x07, 16]]);
        target.put(CODE + 0xffa, &[0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c, 0x18, 0x74, 0x01, 0xc3]);
        target.put(STACK, &(CODE + 0x410).to_le_bytes());
        for (result, expected) in [(4711, vec![0xffc, 0x410]), (0, vec![0xffc])] {
            let (addresses, end, _) = unwind(&target, 0xffc, &[(7, STACK), (0, result)], 9);
            assert_eq!((addresses, end), (expected, End::Outermost));
        }
    }

    #[test]
    fn aarch64_frames_go_through_a_leaf_a_signed_address_and_a_signal() {
        let (leaf, signing, outermost) = ([0x0c, 31, 0], [0x2d, 0x0c, 31, 16, 0x9e, 1], [0x0c, 31, 0, 0x07, 30]);
        let mut target = program(&AARCH64, 183, 30, &[&leaf, &signing, &outermost]);
        target.put(STACK, bytemuck::cast_slice(&[0, 0x2a << 48 | (CODE + 0x610)]));
        let (addresses, end, _) = unwind(&target, 0x410, &[(31, STACK), (30, CODE + 0x520)], 9);
        assert_eq!((addresses, end), (vec![0x410, 0x520, 0x610], End::Outermost));
        assert_eq!(unwind(&target, 0x410, &[(31, STACK), (30, CODE + 0x420)], 9).1, End::Failed);

        let mut signal_frame = [0_u64; 72];
        signal_frame[70..].copy_from_slice(&[STACK, CODE + 0x500]);
        target.put(0x60000, bytemuck::cast_slice(&signal_frame));
        target.put(CODE + 0x2000, &0xd400_0001_d280_1168_u64.to_le_bytes());
        let (addresses, end, _) = unwind(&target, 0x410, &[(31, 0x60000), (30, CODE + 0x2000)], 9);
        assert_eq!((addresses, end), (vec![0x410, 0x2000, 0x500, 0x610], End::Outermost));
    }
}
