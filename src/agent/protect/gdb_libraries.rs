//! The libraries of `assets/protect` that are preloaded into gdbs.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use itertools::Itertools;
use tokio::process::Command;

use crate::system::memory_file;

pub struct GdbLibraries {
    wait: File,
    registers: File,
}

impl GdbLibraries {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            wait: memory_file("pdbg-gdb-wait", include_bytes!(concat!(env!("OUT_DIR"), "/gdb_wait.so")))?,
            registers: memory_file(
                "pdbg-gdb-registers",
                include_bytes!(concat!(env!("OUT_DIR"), "/gdb_registers.so")),
            )?,
        })
    }

    pub fn preload_into(&self, gdb: &mut Command, rank_has_trap_handler: bool) {
        let files = rank_has_trap_handler.then_some(&self.wait).into_iter().chain([&self.registers]);
        gdb.env(
            "LD_PRELOAD",
            files.map(|file| format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())).join(":"),
        );
    }
}
