//! x86-64 code that tests a breakpoint's condition inside the rank, and traps only if it holds.
//!
//! A jump replaces the instructions at the breakpoint. The code that it leads to saves what it will use below the
//! red zone, counts the pass, tests, restores everything, and then runs copies of the replaced instructions.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction};

use crate::evaluate::Term;

pub const JUMP_BYTES: usize = 5;

/// The breakpoint's address, and all the code that may jump near it.
pub struct Site {
    pub address: u64,
    /// Its function, first, and that function's cold part. Each with its address.
    pub code: Vec<(u64, Vec<u8>)>,
    /// Where the table of a `switch` may lead.
    pub line_starts: Vec<u64>,
}

pub struct Patch {
    pub site: u64,
    pub jump: [u8; JUMP_BYTES],
    pub original: [u8; JUMP_BYTES],
    /// The end of the replaced instructions.
    pub end: u64,
    pub start: u64,
    pub code: Vec<u8>,
    /// Each replaced instruction's address and its copy's, and last those of what follows them.
    pub copies: Vec<(u64, u64)>,
    /// The address of a jump to the site.
    pub way_back: u64,
}

/// DWARF's numbers of the registers that the test uses, in the order in which they are pushed: rax rdx rcx rbx rsi rdi r10 r11.
const SAVED: [u16; 8] = [0, 1, 2, 3, 4, 5, 10, 11];
const RED_ZONE: i64 = 128;

#[rustfmt::skip]
const SAVE: &[u8] = &[
    0x48, 0x8d, 0x64, 0x24, 0x80,                               // lea rsp, [rsp-128]
    0x50, 0x52, 0x51, 0x53, 0x56, 0x57, 0x41, 0x52, 0x41, 0x53, // push each of SAVED
    0x9f, 0x0f, 0x90, 0xc0, 0x50,                               // lahf; seto al; push rax: pushf would keep gdb's step flag
    0x48, 0x89, 0xe3,                                           // mov rbx, rsp
];
#[rustfmt::skip]
const RESTORE: &[u8] = &[
    0x48, 0x89, 0xdc,                                           // mov rsp, rbx
    0x58, 0x04, 0x7f, 0x9e,                                     // pop rax; add al, 127; sahf
    0x41, 0x5b, 0x41, 0x5a, 0x5f, 0x5e, 0x5b, 0x59, 0x5a, 0x58, // pop each of SAVED
    0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0,                      // lea rsp, [rsp+128]
];
/// The kernel reads the address in rax for a call that it then refuses. A bad one gives another error, and no fault.
#[rustfmt::skip]
const TRY_ADDRESS: &[u8] = &[
    0x48, 0x89, 0xc6, 0xbf, 0xff, 0xff, 0xff, 0xff,             // mov rsi, rax; mov edi, -1
    0x31, 0xd2, 0x41, 0xba, 8, 0, 0, 0,                         // xor edx, edx; mov r10d, 8
    0xb8, 14, 0, 0, 0, 0x0f, 0x05,                              // rt_sigprocmask
    0x83, 0xf8, 0xea, 0x48, 0x89, 0xf0,                         // cmp eax, -EINVAL; mov rax, rsi
];
/// Unlike `int3`, it leaves nothing for the handler of a rank that has lost its gdb to undo.
const INT1: u8 = 0xf1;
const JUMP: &[u8] = &[0xe9];
const JUMP_IF_ZERO: &[u8] = &[0x0f, 0x84];
const JUMP_UNLESS_ZERO: &[u8] = &[0x0f, 0x85];
const TEST_RAX: &[u8] = &[0x48, 0x85, 0xc0];

#[derive(Default)]
struct Assembler {
    code: Vec<u8>,
    /// The jumps to the trap.
    to_trap: Vec<usize>,
    /// For each word that is pushed below rbx, whether `Term::Held` can name it.
    pushed: Vec<bool>,
}

impl Assembler {
    /// A jump forwards, which `land` completes.
    fn jump(&mut self, opcode: &[u8]) -> usize {
        self.code.extend(opcode.iter().chain(&[0; 4]));
        self.code.len()
    }

    fn land(&mut self, jump: usize) {
        let distance = (self.code.len() - jump) as u32;
        self.code[jump - 4..jump].copy_from_slice(&distance.to_le_bytes());
    }

    /// Into rax, or with `is_second` into rcx.
    fn constant(&mut self, number: i64, is_second: bool) {
        match i32::try_from(number) {
            Ok(short) => {
                self.code.extend([0x48, 0xc7, 0xc0 + u8::from(is_second)].into_iter().chain(short.to_le_bytes()))
            }
            Err(_) => self.code.extend([0x48, 0xb8 + u8::from(is_second)].into_iter().chain(number.to_le_bytes())),
        }
    }

    fn with_rax_pushed(&mut self, is_held: bool, term: &Term) -> Option<()> {
        self.code.push(0x50);
        self.pushed.push(is_held);
        self.term(term).and(self.pushed.pop().map(drop))
    }

    /// Into rax.
    fn term(&mut self, term: &Term) -> Option<()> {
        match term {
            Term::Constant(number) => self.constant(*number, false),
            Term::Register(number) => match (SAVED.iter().rev().position(|saved| saved == number), *number) {
                (Some(depth), _) => self.code.extend([0x48, 0x8b, 0x43, 8 + 8 * depth as u8]),
                (_, 6) => self.code.extend([0x48, 0x89, 0xe8]),
                (_, 7) => self.code.extend([0x48, 0x8d, 0x83, (RED_ZONE + 8 + 8 * SAVED.len() as i64) as u8, 0, 0, 0]),
                (_, high @ 8..16) => self.code.extend([0x4c, 0x89, 0xc0 + 8 * (high as u8 - 8)]),
                _ => return None,
            },
            Term::Load { address, size, may_be_bad } => {
                self.term(address)?;
                if *may_be_bad {
                    self.code.extend(TRY_ADDRESS);
                    let jump = self.jump(JUMP_UNLESS_ZERO);
                    self.to_trap.push(jump);
                }
                // movsx rax, [rax]
                let opcode: &[u8] = [(1, &[0x0f, 0xbe][..]), (2, &[0x0f, 0xbf]), (4, &[0x63]), (8, &[0x8b])]
                    .into_iter()
                    .find(|form| form.0 == *size)?
                    .1;
                self.code.extend([&[0x48], opcode, &[0]].concat());
            }
            Term::Holding(value, body) => {
                self.term(value)?;
                self.with_rax_pushed(true, body)?;
                // pop rcx
                self.code.push(0x59);
            }
            Term::Held(level) => {
                let depth = self.pushed.iter().enumerate().rev().filter(|(_, is_held)| **is_held).nth(*level)?.0;
                self.code.extend([
                    0x48,
                    0x8b,
                    0x43,
                    i8::try_from(8 * (depth + 1)).ok()?.wrapping_neg().cast_unsigned(),
                ]);
            }
            Term::Binary(operator @ ("&&" | "||"), left, right) => {
                self.term(left)?;
                self.code.extend(TEST_RAX);
                let decided = self.jump(if *operator == "&&" { JUMP_IF_ZERO } else { JUMP_UNLESS_ZERO });
                self.term(right)?;
                self.land(decided);
            }
            Term::Binary(operator, left, right) => {
                self.term(left)?;
                if let Term::Constant(number) = **right {
                    self.constant(number, true);
                } else {
                    self.with_rax_pushed(false, right)?;
                    // mov rcx, rax; pop rax
                    self.code.extend([0x48, 0x89, 0xc1, 0x58]);
                }
                self.code.extend(operation(operator)?);
            }
        }
        Some(())
    }
}

/// Of rax and rcx, into rax.
fn operation(operator: &str) -> Option<Vec<u8>> {
    // cmp rax, rcx; setcc al; movzx eax, al
    let compare = |condition: u8| vec![0x48, 0x39, 0xc8, 0x0f, condition, 0xc0, 0x0f, 0xb6, 0xc0];
    let (signed, unsigned, remainder) =
        ([0x48, 0x99, 0x48, 0xf7, 0xf9], [0x31, 0xd2, 0x48, 0xf7, 0xf1], [0x48, 0x89, 0xd0]);
    Some(match operator {
        "+" => vec![0x48, 0x01, 0xc8],
        "-" => vec![0x48, 0x29, 0xc8],
        "&" => vec![0x48, 0x21, 0xc8],
        "|" => vec![0x48, 0x09, 0xc8],
        "^" => vec![0x48, 0x31, 0xc8],
        "*" => vec![0x48, 0x0f, 0xaf, 0xc1],
        "<<" => vec![0x48, 0xd3, 0xe0],
        ">>" => vec![0x48, 0xd3, 0xf8],
        "/" => signed.into(),
        "%" => [&signed[..], &remainder].concat(),
        "unsigned /" => unsigned.into(),
        "unsigned %" => [&unsigned[..], &remainder].concat(),
        "==" => compare(0x94),
        "!=" => compare(0x95),
        "<" => compare(0x9c),
        ">=" => compare(0x9d),
        "<=" => compare(0x9e),
        ">" => compare(0x9f),
        _ => return None,
    })
}

fn distance(from: u64, to: u64) -> Option<[u8; 4]> {
    i32::try_from(to.wrapping_sub(from).cast_signed()).ok().map(i32::to_le_bytes)
}

impl Site {
    fn decoder(&self, part: usize, from: u64) -> Option<Decoder<'_>> {
        let (start, bytes) = self.code.get(part)?;
        Some(Decoder::with_ip(64, bytes.get(from.checked_sub(*start)? as usize..)?, from, DecoderOptions::NONE))
    }

    /// Whether anything but the instruction before may lead into `range`.
    fn is_entered(&self, range: &Range<u64>) -> bool {
        let enters = |instruction: Instruction| match instruction.flow_control() {
            _ if instruction.is_invalid() => true,
            FlowControl::IndirectBranch => self.line_starts.iter().any(|start| range.contains(start)),
            _ => range.contains(&instruction.near_branch_target()),
        };
        (0..self.code.len()).filter_map(|part| self.decoder(part, self.code[part].0)).flatten().any(enters)
    }

    /// `None` if the instructions at the site cannot be moved. The code will lie at `start`, and does nothing
    /// unless the byte at `switch` is set.
    pub fn patch(&self, condition: &Term, start: u64, switch: u64, counter: u64) -> Option<Patch> {
        let mut out = Assembler { code: SAVE.to_vec(), ..Assembler::default() };
        out.term(&Term::Load { address: Term::Constant(switch.cast_signed()).into(), size: 1, may_be_bad: false })?;
        out.code.extend(TEST_RAX);
        let when_off = out.jump(JUMP_IF_ZERO);
        out.constant(counter.cast_signed(), false);
        // lock inc qword [rax]
        out.code.extend([0xf0, 0x48, 0xff, 0x00]);
        out.term(condition)?;
        out.code.extend(TEST_RAX);
        let when_true = out.jump(JUMP_UNLESS_ZERO);
        out.land(when_off);
        out.code.extend(RESTORE);
        let when_false = out.jump(JUMP);
        std::mem::take(&mut out.to_trap).into_iter().chain([when_true]).for_each(|jump| out.land(jump));
        // The trap leaves the thread on the `nop`, where no other stop can find one that has passed the test.
        out.code.extend([RESTORE, &[INT1, 0x90]].concat());
        out.land(when_false);

        let (mut decoder, mut copies, mut code) = (self.decoder(0, self.address)?, Vec::new(), out.code);
        let (first, bytes) = &self.code[0];
        let bytes_at = |address: u64, length: usize| bytes.get((address - first) as usize..)?.get(..length);
        while decoder.ip() < self.address + JUMP_BYTES as u64 {
            let (instruction, here) = (decoder.decode(), start + code.len() as u64);
            let (own, target) = (bytes_at(instruction.ip(), instruction.len())?, instruction.near_branch_target());
            copies.push((instruction.ip(), here));
            match instruction.flow_control() {
                FlowControl::Next if instruction.is_ip_rel_memory_operand() => {
                    let at = decoder.get_constant_offsets(&instruction).displacement_offset();
                    code.extend(
                        [
                            &own[..at],
                            &distance(here + own.len() as u64, instruction.ip_rel_memory_address())?,
                            &own[at + 4..],
                        ]
                        .concat(),
                    );
                }
                FlowControl::Next => code.extend(own),
                FlowControl::ConditionalBranch if instruction.is_jcc_short_or_near() => {
                    let condition = own[own.len() - if instruction.is_jcc_short() { 2 } else { 5 }] & 0x0f;
                    code.extend([0x0f, 0x80 | condition].into_iter().chain(distance(here + 6, target)?));
                }
                FlowControl::UnconditionalBranch if decoder.ip() >= self.address + JUMP_BYTES as u64 => {
                    code.extend(JUMP.iter().copied().chain(distance(here + 5, target)?));
                }
                // A call from the copy could not be unwound.
                _ => return None,
            }
        }
        let (end, here) = (decoder.ip(), start + code.len() as u64);
        copies.push((end, here));
        code.extend(JUMP.iter().copied().chain(distance(here + 5, end)?));
        let way_back = start + code.len() as u64;
        code.extend(JUMP.iter().copied().chain(distance(way_back + 5, self.address)?));
        let jump = [JUMP, &distance(self.address + JUMP_BYTES as u64, start)?].concat().try_into().ok()?;
        let original = bytes_at(self.address, JUMP_BYTES)?.try_into().ok()?;
        (copies.len() == 2 || !self.is_entered(&(self.address + 1..end))).then_some(Patch {
            site: self.address,
            jump,
            original,
            end,
            start,
            code,
            copies,
            way_back,
        })
    }
}

impl Patch {
    /// Where the trap leaves a thread.
    pub fn after_trap(&self) -> u64 {
        self.copies[0].1 - 1
    }

    pub fn holds(&self, address: u64) -> bool {
        (self.start..self.start + self.code.len() as u64).contains(&address)
    }

    /// Where in the program's own code a thread at `address` can go on, if its registers are the program's there.
    pub fn in_program(&self, address: u64) -> Option<u64> {
        let is_untouched = [self.start, self.after_trap() - 1, self.after_trap()].contains(&address);
        self.copies.iter().find(|(_, copy)| *copy == address).map(|(own, _)| *own).or(is_untouched.then_some(self.site))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patch(code: &[u8], offset: u64) -> Option<Patch> {
        let site = Site { address: 0x1000 + offset, code: vec![(0x1000, code.to_vec())], line_starts: Vec::new() };
        site.patch(&Term::Register(0), 0x9000, 0x20000, 0x20008)
    }

    #[test]
    fn copies_reach_what_their_originals_did() {
        // je +0x10; mov eax, [rip+0x100]
        let patch = patch(&[0x74, 0x10, 0x8b, 0x05, 0, 1, 0, 0, 0xc3], 0).unwrap();
        let copies = &patch.code[(patch.copies[0].1 - patch.start) as usize..];
        let copies: Vec<Instruction> = Decoder::with_ip(64, copies, patch.copies[0].1, 0).into_iter().collect();
        assert_eq!(
            (copies[0].near_branch_target(), copies[1].ip_rel_memory_address(), copies[2].near_branch_target()),
            (0x1012, 0x1108, 0x1008)
        );
    }

    #[test]
    fn code_that_cannot_be_moved_is_left_alone() {
        let nops = [0x90; 6];
        assert!(patch(&[&nops[..], &[0xeb, 0xf8]].concat(), 0).is_some());
        assert!(patch(&[&nops[..], &[0xeb, 0xfa]].concat(), 0).is_none(), "a jump leads into the middle");
        assert!(patch(&[0x90, 0xe8, 0, 0, 0, 0, 0xc3], 0).is_none(), "a call");
        assert!(patch(&[0x90, 0xc3, 0x90, 0x90, 0x90], 0).is_none(), "a return");
        assert!(patch(&nops, 3).is_none(), "the function ends");
    }
}
