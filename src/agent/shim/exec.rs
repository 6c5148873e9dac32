//! Becomes the user's program, ready for a debugger: `pdbg exec`, and the shim's last step.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use crate::agent::{dumper, preload, reporter, yama};
use crate::model::Checks;
use crate::system::{self, host_name};

pub fn command(program: &OsStr, arguments: &[OsString]) -> Command {
    // mpirun and srun also look for a bare name in the working folder.
    let is_here = which::which(program).is_err() && Path::new(program).is_file();
    let mut command = Command::new(if is_here { Path::new(".").join(program).into() } else { program.to_owned() });
    system::with_inherited_sigpipe(command.args(arguments));
    command
}

/// What a program is started with.
#[derive(Clone, Copy)]
pub struct Preparation<'a> {
    pub records: bool,
    pub checks: Option<Checks>,
    pub user_code: &'a [String],
}

impl Preparation<'_> {
    /// Gives the socket that the program's checks need.
    pub fn start_reporter(&mut self, is_launched: bool) -> Option<OwnedFd> {
        self.checks?;
        let failed =
            |error: &io::Error| _ = writeln!(io::stderr(), "pdbg: nothing is checked on {}: {error}", host_name());
        let socket = reporter::start(self.user_code, is_launched).inspect_err(failed).ok();
        self.checks.take_if(|_| socket.is_none());
        socket
    }

    /// Returns only if the program cannot be run.
    pub fn become_program(self, mut command: Command, dumper: Option<&str>) -> io::Error {
        if self.records
            && let Err(error) = preload::preload(&mut command, self.checks, dumper)
        {
            let _ = writeln!(io::stderr(), "pdbg: MPI calls are not recorded on {}: {error}", host_name());
        }
        let error = command.exec();
        io::Error::other(format!("cannot run {} on {}: {error}", command.get_program().display(), host_name()))
    }
}

pub fn run(
    program: &OsStr,
    arguments: &[OsString],
    mut preparation: Preparation<'_>,
    dump: Option<&Path>,
) -> io::Error {
    yama::allow_ptrace();
    let failed =
        |error: &io::Error| _ = writeln!(io::stderr(), "pdbg: there will be no dump from {}: {error}", host_name());
    let dumper = dump.and_then(|folder| dumper::start(folder, preparation.user_code).inspect_err(failed).ok());
    let _socket = preparation.start_reporter(false);
    preparation.records |= dumper.is_some();
    preparation.become_program(command(program, arguments), dumper.as_ref().map(|(name, _)| name.as_str()))
}
