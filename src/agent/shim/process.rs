//! The process that the launcher starts in place of the program.
//!
//! It forks. The child waits for an agent and then becomes the program, so the program is the
//! launcher's descendant and has its PMI descriptors. The parent relays the child's output.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{ForkResult, fork};
use procfs::process::Process;

use super::exec::{self, Preparation};
use super::relay::Relay;
use crate::agent::discover::{self, Identity};
use crate::agent::processes::set_own_name;
use crate::agent::{valgrind, yama};
use crate::system::host_name;
use crate::wire::{Mark, Token};

/// The agent's word to go on. Ignored by default, so a stray one harms no program.
pub const GO: Signal = Signal::SIGURG;
const PATIENCE_SECONDS: u16 = 300;

/// `tagged` is false when the launcher sends the output to files, which must not get marks.
pub fn run(
    token: Token,
    tagged: bool,
    mut preparation: Preparation<'_>,
    program: &OsString,
    arguments: &[OsString],
) -> io::Result<ExitCode> {
    let mut command = exec::command(program, arguments);
    let socket = preparation.start_reporter(true);
    // Launchers signal the whole process group, so the program gets its own copy of each.
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    if tagged {
        let rank = Identity::of_shim(&std::env::vars_os().collect()).rank;
        let relay = Relay::open(token, rank, &mut command)?;
        // SAFETY: this process has one thread, so the child may do anything.
        if let ForkResult::Parent { child } = unsafe { fork() }? {
            drop((command, socket));
            return relay.serve(child);
        }
        prctl::set_pdeathsig(Signal::SIGKILL)?;
    }
    (mask | GO).thread_set_mask()?;
    wait_for_agent(token, tagged)?;
    mask.thread_set_mask()?;
    // A rank outside `--ranks` gets no gdb to wait for.
    if Process::myself().and_then(|process| process.status()).is_ok_and(|status| status.tracerpid != 0) {
        let mut options = std::env::var_os("VALGRIND_OPTS").unwrap_or_default();
        options.push(format!(" {}", valgrind::WAITING_OPTIONS));
        command.env("VALGRIND_OPTS", options);
        // gdb stops at the summary of a report. And the search for leaks fails a program that is traced.
        for (name, ours) in
            [("UBSAN_OPTIONS", "print_summary=1:report_error_type=1"), ("ASAN_OPTIONS", "detect_leaks=0")]
        {
            let mut options = std::env::var_os(name).unwrap_or_default();
            options.push(format!(":{ours}"));
            command.env(name, options);
        }
    }
    Err(preparation.become_program(command, None))
}

fn wait_for_agent(token: Token, announce: bool) -> io::Result<()> {
    yama::allow_ptrace();
    let go = SignalFd::with_flags(&GO.into(), SfdFlags::SFD_CLOEXEC)?;
    set_own_name(&token.shim_name());
    if announce {
        io::stdout().write_all(Mark::Waiting { host: host_name() }.line(token).as_bytes())?;
    }
    let patience = PollTimeout::try_from(i32::from(PATIENCE_SECONDS) * 1000).map_err(io::Error::other)?;
    // An agent that is here is waiting for slower ranks.
    while poll(&mut [PollFd::new(go.as_fd(), PollFlags::POLLIN)], patience)? == 0 {
        if !discover::has_agent(token) {
            let host = host_name();
            return Err(io::Error::other(format!("no debugger reached {host} in {PATIENCE_SECONDS} seconds")));
        }
    }
    go.read_signal()?;
    Ok(())
}
