//! The few services of the operating system that several layers need.

mod build_id;
mod descriptors;
mod editor;
mod files;
mod mapping;
mod processes;
mod signals;
mod user;
mod waiting;

use tokio::process::Command;

pub use self::build_id::{OWN_FILE, build_id, own_bytes};
pub use self::descriptors::{
    SignalTarget, memory_file, pass_on, raise_descriptor_limit, signal_when_ready, with_inherited_limit,
};
pub use self::editor::{edit, tool};
pub use self::files::{is_newer, read_source, read_source_now, read_text, read_toml, replace_file};
pub use self::mapping::map_for_ever;
pub use self::processes::{
    has_one_thread, live_program, live_thread, own_processes, parent_of, proc_text, threads_of, with_descendants,
};
pub use self::signals::{EndSignals, with_inherited_sigpipe};
pub use self::user::{History, config_folder, has_unicode, state_folder, wants_colour};
pub use self::waiting::{FileWait, awaited_path, cached_kind, file_wait, system_call};

/// `2026-01-05 02:14:07`, of some seconds since 1970.
pub fn local_time(seconds: i64) -> String {
    // SAFETY: zeros are a valid `tm`, and both pointers outlive the call.
    let time = unsafe {
        let mut time: libc::tm = std::mem::zeroed();
        libc::localtime_r(&seconds, &mut time);
        time
    };
    format!(
        "{}-{:02}-{:02} {:02}:{:02}:{:02}",
        i64::from(time.tm_year) + 1900,
        time.tm_mon + 1,
        time.tm_mday,
        time.tm_hour,
        time.tm_min,
        time.tm_sec
    )
}

pub fn signal_name(number: i32) -> String {
    nix::sys::signal::Signal::try_from(number).map_or("a real-time signal", |signal| signal.as_str()).to_owned()
}

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// Puts the child out of reach of the terminal and its signals.
pub fn in_own_session(command: &mut Command) -> &mut Command {
    // SAFETY: setsid is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) }
}
