use std::ffi::{c_char, c_int, c_uint, c_void};

fn main() -> std::process::ExitCode {
    pdbg::main()
}

/// Takes the place of the C library's. Rust asks for a file's time of birth in every `stat`, and the
/// squashfuse that mounts Apptainer's images never answers that when it is built on libfuse 3.18.
#[unsafe(no_mangle)]
unsafe extern "C" fn statx(
    folder: c_int,
    path: *const c_char,
    flags: c_int,
    mask: c_uint,
    answer: *mut c_void,
) -> c_int {
    // SAFETY: the caller's pointers are passed on as they are.
    unsafe { libc::syscall(libc::SYS_statx, folder, path, flags, mask & !libc::STATX_BTIME, answer) as c_int }
}
