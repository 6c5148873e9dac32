//! The kernel's limits on ptrace, and what users can do about them.

pub fn scope() -> u8 {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    scope.trim().parse().unwrap_or(0)
}

pub fn remedy() -> &'static str {
    match scope() {
        0 => "a container needs --cap-add=SYS_PTRACE, and a set-user-id or unreadable program cannot be debugged",
        1 => {
            "start the job with `pdbg run`, or put `pdbg exec` before the program, or have root run \
             `sysctl kernel.yama.ptrace_scope=0`"
        }
        _ => "kernel.yama.ptrace_scope forbids debuggers; ask the administrator to set it to 0 or 1",
    }
}

/// Lets any of the user's processes trace this one. That survives `exec`, but not `fork`.
pub fn allow_ptrace() {
    // SAFETY: takes no pointer. It fails, harmlessly, on a kernel without Yama.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY, 0, 0, 0) };
}
