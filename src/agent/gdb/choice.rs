//! Finds a gdb that works on this node, by trying the candidates.

use std::cell::Cell;
use std::ffi::OsString;

use itertools::Itertools;
use tokio::process::Command;

use super::failure::Failure;
use super::liveness::Liveness;
use crate::gdbmi::{Gdb, MiCommand};
use crate::symbols::Binary;
use crate::wire::AgentSettings;

pub const GDB_REMEDY: &str = "install gdb 8.2 or newer, load its module, or name it with --gdb PATH";
const OLDEST: (u32, u32) = (8, 2);

/// Each may be unknown to an older gdb, which is no reason to stop.
const SETTINGS: &[&str] = &[
    "set confirm off",
    "set width 0",
    "set height 0",
    "set charset UTF-8",
    "set debuginfod enabled off",
    "maintenance set worker-threads 0",
    "set print frame-arguments none",
    // A frame is known by its distance from the outermost, which must not move when main returns.
    "set backtrace past-main on",
];

struct Candidate {
    path: String,
    /// Those of the user's variables that it is given.
    variables: Vec<(String, OsString)>,
}

pub struct GdbChoice {
    candidates: Vec<Candidate>,
    /// The candidates before this one have failed.
    working: Cell<usize>,
}

/// A gdb that has answered.
pub struct StartedGdb {
    pub gdb: Gdb,
    pub path: String,
    /// The line in which it gives its version.
    pub title: String,
    pub version: Option<(u32, u32)>,
}

impl GdbChoice {
    /// The user's modules can break the system's gdb, and a module's gdb can need them. So each gdb is
    /// tried without their variables, then with the path to their libraries, then with their Python too.
    pub fn new(settings: &AgentSettings) -> Self {
        let with = |count: usize| -> Vec<(String, OsString)> {
            let allowed = &AgentSettings::GDB_VARIABLES[..count];
            settings.gdb_variables.iter().filter(|(name, _)| allowed.contains(&name.as_str())).cloned().collect()
        };
        let environments: Vec<_> = [0, 1, AgentSettings::GDB_VARIABLES.len()].map(with).into_iter().dedup().collect();
        let candidates = settings.gdb.iter().cartesian_product(&environments);
        let candidates =
            candidates.map(|(path, variables)| Candidate { path: path.clone(), variables: variables.clone() });
        Self { candidates: candidates.collect(), working: Cell::new(0) }
    }

    /// `prepare` is given the command of each gdb that is tried.
    pub async fn start(&self, liveness: Liveness<'_>, prepare: impl Fn(&mut Command)) -> Result<StartedGdb, String> {
        let mut failures = Vec::new();
        for (index, candidate) in self.candidates.iter().enumerate().skip(self.working.get()) {
            let mut command = Command::new(&candidate.path);
            for name in AgentSettings::GDB_VARIABLES.iter().chain(&["LD_PRELOAD", "DEBUGINFOD_URLS", "LANGUAGE"]) {
                command.env_remove(name);
            }
            // pdbg reads some of gdb's messages, so they must be in English.
            command.envs(candidate.variables.iter().cloned()).env("LC_ALL", "C.UTF-8");
            prepare(&mut command);
            match candidate.start(command, liveness).await {
                Ok(started) => {
                    self.working.set(index);
                    return Ok(started);
                }
                Err(why) => failures.push((&candidate.path, why)),
            }
        }
        let firsts = failures.into_iter().unique_by(|&(path, _)| path).map(|(_, why)| why);
        Err(format!("{}; {GDB_REMEDY}", firsts.format("; ")))
    }
}

impl Candidate {
    async fn start(&self, command: Command, liveness: Liveness<'_>) -> Result<StartedGdb, String> {
        let path = self.path.clone();
        let mut gdb = Gdb::spawn(command).await.map_err(|error| format!("cannot run {path}: {error}"))?;
        let pid = gdb.pid();
        let greeting = async {
            let about = gdb.run(&MiCommand::new("-gdb-version")).await?.console;
            for setting in SETTINGS {
                let _ = Failure::tolerate(gdb.run(&MiCommand::console(setting)).await.map_err(Failure::from))?;
            }
            Ok(about)
        };
        let about = liveness.unless_hung(pid, greeting).await.map_err(|why| format!("{path} does not work: {why}"));
        let titled = about.and_then(|about| {
            let title = about.lines().find(|line| line.contains("GNU gdb")).or(about.lines().next());
            let title = title.unwrap_or_default().to_owned();
            match version(&title) {
                Some(version) if version < OLDEST => Err(format!("{title} at {path} is too old")),
                version => Ok((title, version)),
            }
        });
        match titled {
            Ok((title, version)) => Ok(StartedGdb { gdb, path, title, version }),
            Err(why) => {
                gdb.kill().await;
                Err(why)
            }
        }
    }
}

impl StartedGdb {
    /// Valgrind describes its registers in XML.
    pub async fn fault_under_valgrind(&mut self, liveness: Liveness<'_>) -> Option<&'static str> {
        const LACKS_XML: &str = "was built without expat, so under valgrind it cannot read registers or other threads, \
                                 and `why` and `queues` may fail; name another with --gdb";
        let (pid, show) = (self.gdb.pid(), MiCommand::console("show configuration"));
        let shown = liveness.unless_hung(pid, async { Ok(self.gdb.run(&show).await?) }).await.ok()?;
        shown.console.contains("--without-expat").then_some(LACKS_XML)
    }
}

/// What a gdb of this version gets wrong in `program` without a word.
pub fn faults(version: Option<(u32, u32)>, program: &Binary) -> Vec<&'static str> {
    const MIXES_FILES: &str = "can take one source file for another in this program's debug information (DWARF 5); \
                               compile with -gdwarf-4, or use gdb 10 or newer";
    if version.is_none_or(|version| version >= (10, 0)) {
        return Vec::new();
    }
    let has_dwarf_5 = program.debug_info().is_some_and(|info| info.has_version_5());
    has_dwarf_5.then_some(MIXES_FILES).into_iter().collect()
}

fn version(title: &str) -> Option<(u32, u32)> {
    let mut numbers = title.split_once("GNU gdb")?.1.rsplit(' ').next()?.split(['.', '-']);
    numbers.next()?.parse().ok().zip(numbers.next()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vendors_versions_are_read() {
        assert_eq!(version("GNU gdb (GDB) Red Hat Enterprise Linux 8.2-20.el8"), Some((8, 2)));
        assert_eq!(version("GNU gdb (Debian 13.1-3) 13.1"), Some((13, 1)));
        assert_eq!(version("Based on GNU gdb 16.3"), Some((16, 3)));
        assert_eq!(version("true (GNU coreutils) 9.1"), None);
    }
}
