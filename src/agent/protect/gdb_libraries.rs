//! The libraries of `assets/protect` that are preloaded into gdbs.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use itertools::Itertools;
use tokio::process::Command;

use crate::system::memory_file;

macro_rules! library {
    ($name:literal) => {
        memory_file(concat!("pdbg-", $name), include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".so")))?
    };
}

pub struct GdbLibraries {
    for_every_gdb: [File; 3],
    /// They come last: `gdb_wait` passes `waitpid` on to no other.
    with_trap_handler: [File; 4],
}

impl GdbLibraries {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            for_every_gdb: [library!("gdb_skipped_step"), library!("gdb_registers"), library!("gdb_children")],
            with_trap_handler: [
                library!("gdb_wait"),
                library!("gdb_orphan"),
                library!("gdb_step_mask"),
                library!("gdb_breakpoint_log"),
            ],
        })
    }

    pub fn preload_into(&self, gdb: &mut Command, rank_has_trap_handler: bool) {
        let files = self.for_every_gdb.iter().chain(self.with_trap_handler.iter().filter(|_| rank_has_trap_handler));
        gdb.env(
            "LD_PRELOAD",
            files.map(|file| format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())).join(":"),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_child_on_which_gdb_tries_ptrace_dies_with_it() {
        let folder = tempfile::tempdir().unwrap();
        let program = "int main() { if (!fork()) ptrace(0, 0, 0, 0), raise(19); int info[32]; waitid(0, 0, info, 0x1000002); raise(9); }";
        let mut shell = Command::new("sh");
        // `cat` ends when no process is left to write to it.
        shell
            .args(["-c", r#"echo "$0" | cc -w -std=gnu89 -xc -o gdb - && ./gdb | timeout 20 cat"#, program])
            .current_dir(&folder);
        let libraries = GdbLibraries::new().unwrap();
        libraries.preload_into(&mut shell, false);
        assert!(shell.status().await.unwrap().success());
    }

    #[tokio::test]
    async fn a_ranks_new_child_meets_no_trap() {
        let folder = tempfile::tempdir().unwrap();
        // The child ends with 7 if SIGTRAP is still blocked.
        let program = "int main() { int status; sigblock(16); if (!fork()) _exit(sigblock(0) & 16 ? 7 : 1); wait(&status); _exit(status >> 8); }";
        let script = r#"echo "$0" | cc -w -std=gnu89 -xc -o rank - && timeout 60 gdb -nx -batch -return-child-result -ex 'unset environment LD_PRELOAD' -ex run ./rank"#;
        let libraries = GdbLibraries::new().unwrap();
        for has_handler in [false, true] {
            let mut shell = Command::new("sh");
            libraries.preload_into(shell.args(["-c", script, program]).current_dir(&folder), has_handler);
            assert_eq!(shell.output().await.unwrap().status.code(), Some(7));
        }
    }
}
