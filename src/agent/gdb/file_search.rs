//! Leads gdb to a rank's own files: its program, its libraries, and their pretty-printers.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use nix::unistd::Pid;

use crate::gdbmi::MiCommand;
use crate::target::{Mappings, Root};

/// Under which gdb finds nothing. It looks under its system root first, and there it would follow a
/// container's absolute links, such as Debian's to its loader, to the node's own files.
pub const EMPTY_ROOT: &str = "/proc/self/none";

/// In gdb's patterns, `*` stands for one folder.
const DEEPEST_FOLDER: usize = 24;

pub struct FileSearch {
    pid: Pid,
    /// For a rank in a container, with the descriptor that keeps the path valid.
    root: Option<(String, Option<File>)>,
    folders: BTreeSet<String>,
}

impl FileSearch {
    pub fn new(pid: Pid) -> Self {
        Self { pid, root: Root::of(pid).is_container.then(|| unresolvable_root(pid)), folders: BTreeSet::new() }
    }

    fn reachable(&self, path: &str) -> String {
        format!("{}{path}", self.root.as_ref().map_or("", |(root, _)| root))
    }

    /// gdb looks from its own for a library that was loaded by a relative path. It crashes in one that has
    /// no name for it, as a container's or a removed one.
    pub fn working_folder(&self) -> PathBuf {
        let folder = std::fs::read_link(format!("/proc/{}/cwd", self.pid)).ok();
        folder.filter(|path| self.root.is_none() && !is_deleted(path)).unwrap_or_else(|| "/".into())
    }

    /// The commands that come before gdb attaches.
    pub fn setup(&mut self, mappings: &Mappings, needs_debug_folder: bool) -> Vec<MiCommand> {
        let mut commands = vec![MiCommand::console("set exec-file-mismatch off")];
        // The C library's separate debug file doubles gdb's time and memory, and tells users nothing.
        if !needs_debug_folder {
            commands.push(MiCommand::console("set debug-file-directory"));
        } else if self.root.is_some() {
            commands
                .push(MiCommand::console(&format!("set debug-file-directory {}", self.reachable("/usr/lib/debug"))));
        }
        // libstdc++'s printers lie beside it, which for Spack's and EasyBuild's is outside gdb's safe path.
        // The rank runs that library's code already.
        let printers = (1..=DEEPEST_FOLDER).map(|depth| format!("{}/libstdc++.so*-gdb.py", "/*".repeat(depth)));
        commands.push(MiCommand::console(&format!("add-auto-load-safe-path {}", printers.format(":"))));
        // A gdb from a module looks only under its own prefix for those of the system's.
        commands.push(MiCommand::console("add-auto-load-scripts-directory /usr/share/gdb/auto-load"));
        if self.root.is_some() {
            commands.push(MiCommand::console(&printers_under(&format!("/proc/{}/root", self.pid))));
            commands.extend(
                [format!("set sysroot {EMPTY_ROOT}"), "set stop-on-solib-events 1".to_owned()]
                    .map(|line| MiCommand::console(&line)),
            );
            commands.extend(self.update(mappings));
        }
        // A program that was deleted or built again since its start is to be had only through this link.
        let link = format!("/proc/{}/exe", self.pid);
        let program = match mappings.executable() {
            _ if std::fs::read_link(&link).is_ok_and(|path| is_deleted(&path)) => Some(link),
            Some(module) if self.root.is_some() || mappings.is_under_valgrind => Some(self.reachable(&module.path)),
            _ => None,
        };
        commands.extend(program.map(|path| MiCommand::new("-file-exec-and-symbols").text(&path)));
        commands
    }

    /// In a container, gdb finds a library by its name, in the folders of those that the rank has mapped.
    pub fn update(&mut self, mappings: &Mappings) -> Option<MiCommand> {
        self.root.as_ref()?;
        let libraries = mappings.modules().filter(|module| !module.code.is_empty() && !module.is_recorder());
        let known = self.folders.len();
        self.folders
            .extend(libraries.filter_map(|module| Some(Path::new(&module.path).parent()?.to_str()?.to_owned())));
        // The recorder is a descriptor of gdb's own.
        let folders = self.folders.iter().map(|folder| self.reachable(folder)).chain(["/proc/self/fd".to_owned()]);
        (self.folders.len() > known)
            .then(|| MiCommand::console(&format!("set solib-search-path {}", folders.format(":"))))
    }
}

/// gdb finds no script by the path that it has for a container's or a core's library. These are the root's, else the node's.
pub fn printers_under(root: &str) -> String {
    const FOLDERS: &str = "/usr/share/gcc*/python";
    format!(
        "python import glob, sys; sys.path += glob.glob('{root}{FOLDERS}') + glob.glob('{FOLDERS}'); \
         import libstdcxx.v6; libstdcxx.v6.register_libstdcxx_printers(None)"
    )
}

fn is_deleted(link_target: &Path) -> bool {
    link_target.to_string_lossy().ends_with(" (deleted)")
}

/// A path to the rank's root that only the kernel can follow. gdb passes file names through `realpath`,
/// which reads `/proc/PID/root` as `/`, and later opens the node's file of that name. It gives up at a
/// folder that has been removed, and the kernel does not.
pub fn unresolvable_root(pid: Pid) -> (String, Option<File>) {
    let removed = tempfile::Builder::new()
        .prefix("pdbg.")
        .tempdir_in("/dev/shm")
        .and_then(|folder| File::open(folder.path()))
        .ok();
    let start =
        removed.as_ref().map(|folder| format!("/proc/{}/fd/{}/../../..", std::process::id(), folder.as_raw_fd()));
    (format!("{}/proc/{pid}/root", start.unwrap_or_default()), removed)
}
