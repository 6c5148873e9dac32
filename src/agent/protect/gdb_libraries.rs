//! The libraries of `assets/protect` that are preloaded into gdbs.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use itertools::Itertools;
use tokio::process::Command;

use crate::system::memory_file;

pub struct GdbLibraries {
    wait: File,
    orphan: File,
    registers: File,
    children: File,
}

impl GdbLibraries {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            wait: memory_file("pdbg-gdb-wait", include_bytes!(concat!(env!("OUT_DIR"), "/gdb_wait.so")))?,
            orphan: memory_file("pdbg-gdb-orphan", include_bytes!(concat!(env!("OUT_DIR"), "/gdb_orphan.so")))?,
            children: memory_file("pdbg-gdb-children", include_bytes!(concat!(env!("OUT_DIR"), "/gdb_children.so")))?,
            registers: memory_file(
                "pdbg-gdb-registers",
                include_bytes!(concat!(env!("OUT_DIR"), "/gdb_registers.so")),
            )?,
        })
    }

    pub fn preload_into(&self, gdb: &mut Command, rank_has_trap_handler: bool) {
        let files = [&self.wait, &self.orphan]
            .into_iter()
            .filter(|_| rank_has_trap_handler)
            .chain([&self.registers, &self.children]);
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
}
