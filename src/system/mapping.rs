//! Maps files that may be cut short while they are in use, as a program is when it is built again.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::sync::Once;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

/// The mapping lasts as long as the process. What the file loses reads as zeros, which no parser takes for data.
pub fn map_for_ever(file: &File) -> Option<&'static [u8]> {
    static HANDLER: Once = Once::new();
    let action = SigAction::new(SigHandler::SigAction(on_bus_error), SaFlags::SA_SIGINFO, SigSet::empty());
    // SAFETY: the handler makes only system calls.
    HANDLER.call_once(|| _ = unsafe { sigaction(Signal::SIGBUS, &action) });
    // SAFETY: the bytes change only if the file is rewritten in place, and all their readers check bounds.
    let mapping = unsafe { memmap2::Mmap::map(file) }.ok()?;
    Some(Box::leak(Box::new(mapping)))
}

extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel gives a valid `info`. The page that is replaced has no contents any more.
    unsafe {
        let size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let (page, flags) =
            ((*info).si_addr().map_addr(|address| address & !(size - 1)), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        if (*info).si_code != libc::BUS_ADRERR
            || libc::mmap(page, size, libc::PROT_READ, flags | libc::MAP_FIXED, -1, 0) == libc::MAP_FAILED
        {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_cut_short_reads_as_zeros() {
        let file = crate::system::memory_file("program", &vec![7; 1 << 18]).unwrap();
        let bytes = map_for_ever(&file).unwrap();
        assert_eq!(std::hint::black_box(bytes)[1 << 17], 7);
        file.set_len(0).unwrap();
        assert_eq!(std::hint::black_box(bytes)[1 << 17], 0);
    }
}
