//! Becomes the user's program, ready for a debugger: `pdbg exec`, and the shim's last step.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use crate::agent::{preload, yama};
use crate::system::{self, host_name};

pub fn command(program: &OsStr, arguments: &[OsString]) -> Command {
    // mpirun and srun also look for a bare name in the working folder.
    let is_here = which::which(program).is_err() && Path::new(program).is_file();
    let mut command = Command::new(if is_here { Path::new(".").join(program).into() } else { program.to_owned() });
    system::with_inherited_sigpipe(command.args(arguments));
    command
}

/// Returns only if the program cannot be run.
pub fn become_program(mut command: Command, record: bool) -> io::Error {
    if record && let Err(error) = preload::preload(&mut command) {
        let _ = writeln!(io::stderr(), "pdbg: MPI calls are not recorded on {}: {error}", host_name());
    }
    let error = command.exec();
    io::Error::other(format!("cannot run {} on {}: {error}", command.get_program().display(), host_name()))
}

pub fn run(program: &OsStr, arguments: &[OsString], record: bool) -> io::Error {
    yama::allow_ptrace();
    become_program(command(program, arguments), record)
}
