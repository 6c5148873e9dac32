//! Has a held thread make a system call, so that the agent may die at any point of it. For x86-64.
//!
//! One write of the registers sends the thread to a few instructions that make the call, and then put
//! everything back from its stack. Normally the agent stops it after the call and does that itself.
//! The instructions borrow the program's entry point, which never runs again.

use nix::errno::Errno;
use nix::sys::ptrace::{self, Options, Request};
use nix::unistd::Pid;

use crate::agent::processes;
use crate::agent::tracee::{Change, Tracee};
use crate::target::{Memory, ProcessMemory};

#[rustfmt::skip]
const CODE: [u8; 27] = [
    0x0f, 0x05,                         // syscall
    0x58, 0x5f, 0x5e, 0x5a, 0x41, 0x5a, // pop rax, rdi, rsi, rdx, r10
    0x0f, 0x05,                         // syscall: put the signal mask back
    0x58,                               // pop the mask
    0x58, 0x5f, 0x5e, 0x5a, 0x41, 0x5a, // pop rax, rdi, rsi, rdx, r10
    0x41, 0x58, 0x41, 0x59,             // pop r8, r9
    0x59, 0x41, 0x5b,                   // pop rcx, r11
    0xc2, RED_ZONE as u8, 0x00,         // ret RED_ZONE
];
/// Below the stack pointer, and in use.
const RED_ZONE: u64 = 128;
const NO_SYSTEM_CALL: u64 = u64::MAX;

/// In the main thread. Gives the call's result.
pub async fn make(tracee: &mut Tracee, number: libc::c_long, arguments: &[u64]) -> Result<u64, String> {
    let (thread, memory) = (tracee.pid, ProcessMemory::for_writing(tracee.pid));
    let failed = |errno: Errno| format!("ptrace failed: {}", errno.desc());
    let entry = auxiliary(thread, libc::AT_ENTRY)?;
    let (saved, mut mask) = (ptrace::getregs(thread).map_err(failed)?, 0);
    signal_mask(thread, libc::PTRACE_GETSIGMASK, &mut mask).map_err(failed)?;
    // Without this mark, a stop that outlives the agent would turn into a SIGTRAP.
    ptrace::setoptions(thread, Options::PTRACE_O_TRACESYSGOOD).map_err(failed)?;

    let (rip, rax) = continuation(&saved);
    let rsp = saved.rsp - RED_ZONE - 16 * 8;
    let unmask = [libc::SYS_rt_sigprocmask as u64, libc::SIG_SETMASK as u64, rsp + 5 * 8, 0, 8, mask];
    let kept = [rax, saved.rdi, saved.rsi, saved.rdx, saved.r10, saved.r8, saved.r9, saved.rcx, saved.r11, rip];
    let borrowed = memory.copy(entry, CODE.len()).ok_or("its code cannot be read")?;
    memory.write(rsp, bytemuck::cast_slice(&[&unmask[..], &kept].concat()))?;
    memory.write(entry, &CODE)?;
    ptrace::setregs(thread, calling(libc::user_regs_struct { rsp, ..saved }, entry, number, arguments))
        .map_err(failed)?;
    // A handler that ran now would run while the user has the rank stopped.
    signal_mask(thread, libc::PTRACE_SETSIGMASK, &mut { u64::MAX }).map_err(failed)?;

    for _entry_and_exit in 0..2 {
        run_until(tracee, thread, Request::PTRACE_SYSCALL, (0, Some(Change::SYSTEM_CALL))).await?;
    }
    // Only from this kind of stop does the kernel restart the call that the hold has interrupted.
    stop_before_user_code(tracee, thread).await?;
    let result = ptrace::getregs(thread).map_err(failed)?.rax;
    signal_mask(thread, libc::PTRACE_SETSIGMASK, &mut mask).map_err(failed)?;
    ptrace::setregs(thread, saved).map_err(failed)?;
    memory.write(entry, &borrowed)?;
    match result.cast_signed() {
        error @ -4095..0 => Err(format!("a system call failed: {}", Errno::from_raw(-error as i32).desc())),
        _ => Ok(result),
    }
}

/// Takes a thread from its stop inside `exec` to one before its first instruction.
pub async fn leave_exec(tracee: &mut Tracee) -> Result<(), String> {
    stop_before_user_code(tracee, tracee.pid).await
}

/// Has a process that is stopped inside `exec` start the same program again, once it is let go.
pub async fn repeat_exec(tracee: &mut Tracee) -> Result<(), String> {
    let pid = tracee.pid;
    leave_exec(tracee).await?;
    let (memory, path) = (ProcessMemory::for_writing(pid), auxiliary(pid, libc::AT_EXECFN)?);
    let saved = ptrace::getregs(pid).map_err(|errno| errno.desc())?;
    let count = memory.word(saved.rsp).ok_or("its stack cannot be read")?;
    let (arguments, environment) = (saved.rsp + 8, saved.rsp + 8 * (count + 2));
    // syscall; ud2
    memory.write(saved.rip, &[0x0f, 0x05, 0x0f, 0x0b])?;
    let registers = calling(saved, saved.rip, libc::SYS_execve, &[path, arguments, environment]);
    ptrace::setregs(pid, registers).map_err(|errno| errno.desc())?;
    Ok(())
}

fn calling(base: libc::user_regs_struct, rip: u64, number: libc::c_long, arguments: &[u64]) -> libc::user_regs_struct {
    let [rdi, rsi, rdx, r10, r8, r9] = std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
    let (rax, orig_rax) = (number.cast_unsigned(), NO_SYSTEM_CALL);
    libc::user_regs_struct { rip, rax, orig_rax, rdi, rsi, rdx, r10, r8, r9, ..base }
}

/// Where the thread would go on, and with what in `rax`: an interrupted system call is made again.
fn continuation(registers: &libc::user_regs_struct) -> (u64, u64) {
    const RESTART: std::ops::RangeInclusive<i64> = -514..=-512;
    const RESTART_FROM_BLOCK: i64 = -516;
    match registers.rax.cast_signed() {
        _ if registers.orig_rax == NO_SYSTEM_CALL => (registers.rip, registers.rax),
        RESTART_FROM_BLOCK => (registers.rip - 2, libc::SYS_restart_syscall as u64),
        code if RESTART.contains(&code) => (registers.rip - 2, registers.orig_rax),
        _ => (registers.rip, registers.rax),
    }
}

async fn stop_before_user_code(tracee: &mut Tracee, thread: Pid) -> Result<(), String> {
    let _ = ptrace::interrupt(thread);
    run_until(tracee, thread, Request::PTRACE_CONT, (libc::PTRACE_EVENT_STOP, None)).await
}

/// `wanted` is the event of the stop, and its signal if that matters.
async fn run_until(
    tracee: &mut Tracee,
    thread: Pid,
    request: Request,
    wanted: (i32, Option<i32>),
) -> Result<(), String> {
    loop {
        tracee.resume_by(request, thread);
        match tracee.next_change().await {
            (changed, _) if changed != thread => {}
            (_, Change::Ended(_)) => return Err("it has exited".to_owned()),
            (_, Change::Stopped { event, signal }) => {
                if event == wanted.0 && wanted.1.is_none_or(|wanted| wanted == signal) {
                    return Ok(());
                }
            }
        }
    }
}

fn auxiliary(pid: Pid, key: u64) -> Result<u64, String> {
    processes::auxiliary(pid, key).ok_or_else(|| "its auxiliary vector cannot be read".to_owned())
}

fn signal_mask(thread: Pid, request: libc::c_uint, mask: &mut u64) -> nix::Result<()> {
    // SAFETY: the kernel reads or writes the 8 bytes of `mask`. nix has no wrapper for these requests.
    Errno::result(unsafe { libc::ptrace(request, thread.as_raw(), size_of::<u64>(), std::ptr::from_mut(mask)) })
        .map(drop)
}
