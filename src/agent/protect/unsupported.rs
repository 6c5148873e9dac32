//! On other processors than x86-64 a rank gets no trap handler, and the user is told so.

use nix::unistd::Pid;

use crate::agent::tracee::Tracee;

const UNSUPPORTED: &str = "pdbg can do that only on x86-64";

#[derive(Clone, Copy)]
pub enum TrapHandler {}

impl TrapHandler {
    pub async fn install(_: &mut Tracee) -> Result<Self, String> {
        Err(UNSUPPORTED.to_owned())
    }

    pub async fn remove(self) {}

    pub fn patch_space<T>(self) -> Option<T> {
        None
    }

    pub fn breakpoint_log(self) -> u64 {
        match self {}
    }

    pub fn float_guard(self) -> u64 {
        match self {}
    }

    pub fn reinstaller(self, _: Pid) -> Option<u64> {
        None
    }
}

pub mod system_call {
    use super::{Tracee, UNSUPPORTED};

    pub async fn make(_: &mut Tracee, _: libc::c_long, _: &[u64]) -> Result<u64, String> {
        Err(UNSUPPORTED.to_owned())
    }

    pub async fn leave_exec(_: &mut Tracee) -> Result<(), String> {
        Ok(())
    }

    pub async fn repeat_exec(_: &mut Tracee) -> Result<(), String> {
        Err(UNSUPPORTED.to_owned())
    }
}
