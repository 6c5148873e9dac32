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
}

impl GdbLibraries {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            wait: memory_file("pdbg-gdb-wait", include_bytes!(concat!(env!("OUT_DIR"), "/gdb_wait.so")))?,
            orphan: memory_file("pdbg-gdb-orphan", include_bytes!(concat!(env!("OUT_DIR"), "/gdb_orphan.so")))?,
            registers: memory_file(
                "pdbg-gdb-registers",
                include_bytes!(concat!(env!("OUT_DIR"), "/gdb_registers.so")),
            )?,
        })
    }

    pub fn preload_into(&self, gdb: &mut Command, rank_has_trap_handler: bool) {
        let files = [&self.wait, &self.orphan].into_iter().filter(|_| rank_has_trap_handler).chain([&self.registers]);
        gdb.env(
            "LD_PRELOAD",
            files.map(|file| format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())).join(":"),
        );
    }
}
