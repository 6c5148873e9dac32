//! Stands between gdb and `vgdb`, and keeps valgrind from losing the result of a system call.
//!
//! Valgrind copies the registers of each thread that gdb asks about, and writes the copy back when the program
//! resumes. A thread in a system call runs on meanwhile, so its result would be replaced by the call's number. The
//! relay therefore answers for such a thread itself, from valgrind's tables.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

use itertools::Itertools;
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use nix::unistd::Pid;

use crate::target::{LiveTarget, Memory, NATIVE, Registers, ThreadId, valgrind};

const ALL_REGISTERS: &str = "g";

/// What the packets so far have told.
#[derive(Default)]
struct Conversation {
    /// The thread that has stopped the program, and so stays as it is.
    stopped: Option<ThreadId>,
    /// The one that gdb asks about.
    selected: Option<ThreadId>,
    awaits_registers: bool,
    /// gdb refuses a list of registers that is longer than an earlier one.
    list_length: Option<usize>,
}

impl Conversation {
    /// Gives the answer, if the question is not for valgrind.
    fn on_question(&mut self, text: &str, blocked: impl Fn(ThreadId) -> Option<Registers>) -> Option<String> {
        if let Some(thread) = text.strip_prefix("Hg") {
            self.selected = ThreadId::from_str_radix(thread, 16).ok();
        }
        let other = self.selected.filter(|&thread| text == ALL_REGISTERS && Some(thread) != self.stopped);
        let answer = other.and_then(blocked).zip(self.list_length).map(|(registers, length)| list(&registers, length));
        self.awaits_registers = text == ALL_REGISTERS && answer.is_none();
        answer
    }

    fn on_answer(&mut self, text: &str) {
        if std::mem::take(&mut self.awaits_registers) {
            self.list_length = self.list_length.max(Some(expanded_length(text)));
        } else if let Some((_, rest)) = text.split_once("thread:").filter(|_| text.starts_with('T')) {
            self.stopped = rest.split(';').next().and_then(|thread| ThreadId::from_str_radix(thread, 16).ok());
            self.selected = self.stopped;
        }
    }
}

/// `*` and a count stand for repeats of the character before them.
fn expanded_length(text: &str) -> usize {
    const COUNT_OF_NONE: u8 = 29;
    let mut bytes = text.bytes();
    let lengths = std::iter::from_fn(|| match bytes.next()? {
        b'*' => Some(usize::from(bytes.next()?.saturating_sub(COUNT_OF_NONE))),
        _ => Some(1),
    });
    lengths.sum()
}

/// In gdb's order. `x` stands for the digits of the registers that are not known.
fn list(registers: &Registers, length: usize) -> String {
    let value = |number: usize| registers.get(number as u16).unwrap_or(registers.program_counter);
    let in_order = NATIVE.gdb_numbers.iter().enumerate().sorted_by_key(|&(_, gdb_number)| gdb_number);
    let digits: String = in_order.map(|(number, _)| format!("{:016x}", value(number).swap_bytes())).collect();
    format!("{digits:x<length$}")
}

/// Its registers, if it is in a system call.
fn blocked(pid: Pid, thread: ThreadId) -> Option<Registers> {
    const SYSCALL: [u8; 2] = [0x0f, 0x05];
    let target = LiveTarget::of(pid);
    let follows_call =
        |registers: &Registers| target.copy(registers.program_counter - 2, 2).is_some_and(|code| code == SYSCALL);
    valgrind::registers(&target, thread).filter(follows_call)
}

/// A whole packet, or one byte from between packets. Also gives the packet's text.
fn next_piece(input: &mut impl BufRead) -> io::Result<(Vec<u8>, Option<String>)> {
    let (mut piece, mut checksum) = (vec![0], [0; 2]);
    input.read_exact(&mut piece)?;
    if piece != b"$" {
        return Ok((piece, None));
    }
    input.read_until(b'#', &mut piece)?;
    input.read_exact(&mut checksum)?;
    let text = String::from_utf8_lossy(&piece[1..piece.len() - 1]).into_owned();
    Ok(([&piece[..], &checksum].concat(), Some(text)))
}

fn tell_gdb(bytes: &[u8]) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(bytes).and_then(|()| output.flush())
}

/// Runs `vgdb` with its arguments for the process `pid`, until it ends.
pub fn run(pid: i32, vgdb: &[OsString]) -> io::Result<()> {
    let mut command = Command::new(&vgdb[0]);
    // SAFETY: makes only a system call.
    unsafe { command.pre_exec(|| Ok(set_pdeathsig(Signal::SIGTERM)?)) };
    let mut child = command.args(&vgdb[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (Some(mut to_vgdb), Some(from_vgdb)) = (child.stdin.take(), child.stdout.take()) else { return Ok(()) };
    let conversation = Arc::new(Mutex::new(Conversation::default()));
    let shared = conversation.clone();
    std::thread::Builder::new().spawn(move || -> io::Result<()> {
        loop {
            let (piece, text) = next_piece(&mut io::stdin().lock())?;
            let registers = |thread: ThreadId| blocked(Pid::from_raw(pid), thread);
            match text
                .and_then(|text| shared.lock().unwrap_or_else(PoisonError::into_inner).on_question(&text, registers))
            {
                Some(own) => tell_gdb(format!("+${own}#{:02x}", own.bytes().fold(0, u8::wrapping_add)).as_bytes())?,
                None => to_vgdb.write_all(&piece)?,
            }
        }
    })?;
    let mut from_vgdb = BufReader::new(from_vgdb);
    while let Ok((piece, text)) = next_piece(&mut from_vgdb) {
        text.inspect(|text| conversation.lock().unwrap_or_else(PoisonError::into_inner).on_answer(text));
        // vgdb must be let finish even if gdb is gone.
        let _ = tell_gdb(&piece);
    }
    child.wait().map(drop)
}
