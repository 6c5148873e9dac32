//! What differs between processors: registers, the calling convention, and the instructions of a call.

use super::memory::Memory;

/// Registers go by DWARF's numbers.
pub struct Arch {
    /// ELF's number for it.
    pub machine: u16,
    /// The agent unwinds its stacks. Else it has gdb do that.
    pub unwinds: bool,
    pub stack_pointer: u16,
    /// Holds the return address until a function saves it. Without one, a call pushes that.
    pub link_register: Option<u16>,
    /// What a call leaves as it was.
    pub preserved: &'static [u16],
    /// Those of a call's first arguments, each with gdb's name.
    pub arguments: &'static [(u16, &'static str)],
    /// For each register and then the program counter, its position among the kernel's general registers.
    pub kernel_positions: &'static [usize],
    /// The same for gdb's numbers.
    pub gdb_numbers: &'static [u32],
    /// The bits of a return address that are no signature.
    pub address_mask: u64,
    /// The length that the kernel wants for a hardware breakpoint.
    pub breakpoint_bytes: u64,
    /// That of a software breakpoint, and by how much it moves the program counter on.
    pub trap_instruction: &'static [u8],
    pub trap_advance: u64,
    /// The function that the instruction before a return address calls, through the linkage table if
    /// need be. `None` for a call through a register.
    pub call_target: fn(&dyn Memory, u64) -> Option<u64>,
    /// The length of an instruction for which `call_target` has an answer.
    pub call_bytes: fn(&dyn Memory, u64) -> u64,
    /// The registers that a signal has interrupted, if these are of the code that returns from its handler
    /// and that has no unwind table.
    pub interrupted: fn(&dyn Memory, &Registers) -> Option<Registers>,
    /// Where the interrupted code's signal mask and the `siginfo` lie, from the stack pointer of the code that
    /// returns from a handler.
    pub signal_frame: [u64; 2],
    /// The caller's registers, for a thread in code that comes without an unwind table: the linkage table,
    /// `clone`, or, if the flag says so, the kernel's vDSO.
    pub caller_without_table: fn(&dyn Memory, &Registers, bool) -> Option<Registers>,
    /// The number and arguments of a stopped thread's system call, where the kernel does not tell them.
    pub system_call: fn(&dyn Memory, &Registers) -> Option<Vec<u64>>,
    /// The same for a thread of a core, which a signal may have interrupted. The last are its general registers there.
    pub interrupted_call: InterruptedCall,
}

type InterruptedCall = fn(&dyn Memory, &Registers, &[u64]) -> Option<Vec<u64>>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Registers {
    pub program_counter: u64,
    values: [u64; 32],
    /// One bit for each.
    known: u32,
}

impl Registers {
    /// From each register in its order, and then the program counter.
    pub fn of(values: impl IntoIterator<Item = Option<u64>>) -> Option<Self> {
        let mut values: Vec<u64> = values.into_iter().collect::<Option<_>>()?;
        let mut registers = Self { program_counter: values.pop()?, ..Self::default() };
        (0..).zip(values).for_each(|(number, value)| registers.set(number, Some(value)));
        Some(registers)
    }

    pub fn get(&self, number: u16) -> Option<u64> {
        self.values.get(usize::from(number)).copied().filter(|_| self.known >> number & 1 == 1)
    }

    /// Those of floating-point numbers and vectors are not kept.
    pub fn set(&mut self, number: u16, value: Option<u64>) {
        if let Some(slot) = self.values.get_mut(usize::from(number)) {
            *slot = value.unwrap_or(0);
            self.known = self.known & !(1 << number) | u32::from(value.is_some()) << number;
        }
    }

    /// Whether those that both know are equal.
    pub fn agrees_with(&self, other: &Self) -> bool {
        (0..32).filter_map(|number| self.get(number).zip(other.get(number))).all(|(ours, theirs)| ours == theirs)
    }

    pub fn only(&self, numbers: &[u16]) -> Self {
        let mut kept = Self { program_counter: self.program_counter, ..Self::default() };
        numbers.iter().for_each(|&number| kept.set(number, self.get(number)));
        kept
    }
}

impl Arch {
    /// From the general registers as ptrace and core files give them.
    pub fn registers_from_kernel(&self, general: &[u64]) -> Option<Registers> {
        Registers::of(self.kernel_positions.iter().map(|&position| general.get(position).copied()))
    }
}
