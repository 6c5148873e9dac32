//! The records of `recorder/checks/reporter.h`.

use bytemuck::{Pod, Zeroable};

use crate::target::{NATIVE, Registers};

pub const DESCRIPTOR: i32 = 238;
/// Return addresses, from the innermost on, and then zeros.
pub type ReturnAddresses = [u64; 14];

/// The file and line of a call.
pub const LABEL: u64 = 0;
/// Whose code an address is.
pub const CODE: u64 = 1;
pub const BUFFER: u64 = 2;
pub const FINDING: u64 = 3;
/// The next leak.
pub const LEAK: u64 = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Question {
    pub topic: u64,
    pub thread: u64,
    registers: [u64; 33],
    pub numbers: [u64; 4],
    pub stacks: [ReturnAddresses; 3],
    kind: [u8; 24],
    text: [u8; 488],
}

impl Question {
    pub fn registers(&self) -> Option<Registers> {
        Registers::of(self.registers.iter().take(NATIVE.kernel_positions.len()).copied().map(Some))
    }

    pub fn kind(&self) -> String {
        text_of(&self.kind)
    }

    pub fn text(&self) -> String {
        text_of(&self.text)
    }
}

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Answer {
    numbers: [u64; 3],
    bytes: [u8; 4072],
}

impl Answer {
    pub fn of_numbers(numbers: [u64; 3]) -> Self {
        Self { numbers, ..Self::zeroed() }
    }

    /// Zeros follow them.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        let mut answer = Self::zeroed();
        let length = bytes.len().min(answer.bytes.len() - 1);
        answer.bytes[..length].copy_from_slice(&bytes[..length]);
        answer.numbers[0] = length as u64;
        answer
    }
}
