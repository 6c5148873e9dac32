//! Where a test runs: a test cluster's login host as its user, or without a cluster this machine.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Condvar, LazyLock, Mutex};

use super::{assert_has, eventually};

const CLUSTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster");
const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs");
const HOSTS: [&str; 5] = ["login", "node1", "node2", "node3", "node4"];
/// Open MPI cannot tell that the nodes share a few cores, and would probe for fabrics that are not there.
const OPEN_MPI: &str = "OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1";
pub const MPIS: [&str; 2] = ["openmpi", "mpich"];

/// The roots of the clusters that are up.
static CLUSTERS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let has_nodes = |root: &String| {
        cluster_command(root).args(["on", "node4", "true"]).output().is_ok_and(|output| output.status.success())
    };
    let pool = String::from_utf8(Command::new(CLUSTER).arg("pool").output().unwrap().stdout).unwrap();
    let roots: Vec<String> = pool.lines().map(str::to_owned).filter(has_nodes).collect();
    assert!(!roots.is_empty() || std::env::var_os("CI").is_none(), "the test cluster is not up");
    roots
});
/// The places that no test has. Tests take the network away and end every job, so none is shared.
static FREE: LazyLock<Mutex<Vec<Place>>> = LazyLock::new(|| {
    let clusters = CLUSTERS.iter().rev().map(|root| Place::prepare(Some(root)));
    Mutex::new(if CLUSTERS.is_empty() { vec![Place::prepare(None)] } else { clusters.collect() })
});
static FREED: Condvar = Condvar::new();

fn cluster_command(root: &str) -> Command {
    let mut command = Command::new(CLUSTER);
    command.env("CLUSTER_ROOT", root);
    command
}

#[derive(Clone)]
struct Place {
    cluster: Option<&'static str>,
    folder: PathBuf,
}

impl Place {
    /// Makes a fresh folder with the binary in bin/, and there too the gdb that `TEST_GDB` names.
    fn prepare(cluster: Option<&'static str>) -> Self {
        let home = |root| String::from_utf8(cluster_command(root).arg("home").output().unwrap().stdout).unwrap();
        let folder = Path::new(cluster.map_or(env!("CARGO_TARGET_TMPDIR").to_owned(), home).trim()).join("e2e");
        let binary = std::env::var("PDBG").unwrap_or_else(|_| env!("CARGO_BIN_EXE_pdbg").to_owned());
        let place = Self { cluster, folder };
        place.write(r#"rm -rf "$0" && mkdir -p "$0/bin" && strip -o "$0/bin/pdbg" "$1""#, &binary);
        if let Ok(gdb) = std::env::var("TEST_GDB") {
            place.write(r#"printf '#!/bin/sh\nexec %s "$@"\n' "$1" >"$0/bin/gdb" && chmod +x "$0/bin/gdb""#, &gdb);
        }
        place
    }

    /// Leaves only the binary and the programs' sources, so that no test meets the files of another.
    fn clear(&self) {
        self.write(r#"find "$0" -mindepth 1 -maxdepth 1 ! -name bin -exec rm -rf {} + && cp -r "$1"/* "$0""#, PROGRAMS);
    }

    /// Runs `script` with the folder as `$0`, and gives what it made to the user.
    fn write(&self, script: &str, argument: &str) {
        let script = format!(r#"{script} && chown -R --reference="$0/.." "$0""#);
        assert!(Command::new("sh").args(["-c", &script]).arg(&self.folder).arg(argument).status().unwrap().success());
    }
}

/// The number of the line of a test program that is marked `@mark`.
pub fn line(file: &str, mark: &str) -> usize {
    let text = std::fs::read_to_string(Path::new(PROGRAMS).join(file)).unwrap();
    text.lines().position(|line| line.split_whitespace().any(|word| word == format!("@{mark}"))).unwrap() + 1
}

pub struct Site {
    place: Place,
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Checks the exit status, and that standard error has all of `words`.
    #[track_caller]
    pub fn fails(&self, status: i32, words: &[&str]) {
        assert_eq!(self.status, status, "{self:#?}");
        assert_has(&self.stderr, words);
    }

    pub fn json(&self) -> Vec<serde_json::Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Site {
    pub fn any() -> Self {
        let place = FREED.wait_while(FREE.lock().unwrap(), |free| free.is_empty()).unwrap().pop().unwrap();
        let site = Self { place };
        site.place.clear();
        site
    }

    /// For a test that cannot do without the test cluster.
    pub fn cluster() -> Self {
        assert!(!CLUSTERS.is_empty(), "this test needs the test cluster; run scripts/test as root");
        Self::any()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.place.folder.join(name)
    }

    /// Copies the files of a folder into the tests' own.
    pub fn copy_in(&self, folder: &str) {
        for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
            std::fs::copy(entry.path(), self.place.folder.join(entry.file_name())).unwrap();
        }
    }

    /// The words that run `script` as the user, in the tests' folder, for a limited time.
    pub fn words(&self, script: &str) -> Vec<String> {
        let own = "PATH=$PWD/bin:$PATH XDG_CONFIG_HOME=$PWD/config XDG_STATE_HOME=$PWD/state";
        let script = format!("cd '{}' && export {own} {OPEN_MPI} && {{ {script}\n}}", self.place.folder.display());
        let root = self.place.cluster.map(|root| format!("CLUSTER_ROOT={root}"));
        let prefix = root.as_deref().map_or(Vec::new(), |root| vec!["env", root, CLUSTER, "run"]);
        let words = ["timeout", "--foreground", "-k", "5", "240", "bash", "-c", &script];
        prefix.iter().chain(&words).map(|word| word.to_string()).collect()
    }

    pub fn command(&self, script: &str) -> Command {
        let words = self.words(script);
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        command
    }

    pub fn run(&self, script: &str) -> Ran {
        // With no terminal to keep, the timeout can end the script's children too, which hold its output open.
        let words: Vec<_> = self.words(script).into_iter().filter(|word| word != "--foreground").collect();
        let output = Command::new(&words[0]).args(&words[1..]).stdin(Stdio::null()).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ran { status: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// The standard output of a script that must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let ran = self.run(script);
        assert_eq!(ran.status, 0, "{script}: {ran:#?}");
        ran.stdout.trim().to_owned()
    }

    /// Runs `tests/cluster` with these arguments.
    #[track_caller]
    pub fn admin(&self, arguments: &[&str]) -> String {
        let output = cluster_command(self.place.cluster.unwrap()).args(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {output:?}");
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    pub fn build(&self, source: &str, mpi: &str) -> String {
        self.build_with(source, mpi, "-g -O0")
    }

    /// Compiles once, and returns the program's path.
    pub fn build_with(&self, source: &str, mpi: &str, flags: &str) -> String {
        let (stem, extension) = source.split_once('.').unwrap();
        let compiler = match extension {
            "cpp" => "mpicxx",
            "f" | "f90" => "mpif90",
            _ => "mpicc",
        };
        let variant = if flags == "-g -O0" { String::new() } else { flags.replace([' ', '=', '/'], "") };
        let program = format!("./{stem}-{extension}-{mpi}{variant}");
        let more = std::env::var("TEST_FLAGS").unwrap_or_default();
        self.sh(&format!("[ -f {program} ] || {compiler}.{mpi} -o {program} {source} {flags} {more}"));
        program
    }

    /// Submits a batch job, and returns its id once `ranks` ranks have printed `started`.
    /// From then on they have a low priority, as they mostly busy-wait.
    pub fn job(&self, options: &str, script: &str, ranks: usize) -> String {
        let id = self.sh(&format!("sbatch --parsable -t 10 -o job-%j.out {options} --wrap '{script}'"));
        self.await_output(&id, "started", ranks);
        self.admin(&["nice"]);
        id
    }

    pub fn job_output(&self, id: &str) -> String {
        std::fs::read_to_string(self.path(&format!("job-{id}.out"))).unwrap_or_default()
    }

    #[track_caller]
    pub fn await_output(&self, id: &str, text: &str, times: usize) {
        eventually(|| {
            Some(self.job_output(id))
                .filter(|output| output.matches(text).count() >= times)
                .ok_or_else(|| self.job_output(id))
        });
    }

    #[track_caller]
    pub fn await_empty_queue(&self) {
        eventually(|| Some(self.sh("squeue -h")).filter(|queue| !queue.is_empty()).map_or(Ok(()), Err));
    }

    /// The user's processes on the compute nodes, and what each waits for.
    pub fn processes(&self) -> String {
        let look = "ps -H -u hpc -o pid=,stat=,time=,wchan:20=,comm=; true";
        let nodes = HOSTS[1..].iter().filter(|_| self.place.cluster.is_some());
        nodes.map(|node| format!("{node}:\n{}\n", self.admin(&["on", node, "sh", "-c", look]))).collect()
    }

    /// The user has no process on `host` whose name matches `pattern`.
    #[track_caller]
    pub fn await_none_of(&self, host: &str, pattern: &str) {
        let look = format!("pgrep -a -u hpc '{pattern}'; true");
        eventually(|| {
            Some(self.admin(&["on", host, "sh", "-c", &look])).filter(|left| !left.is_empty()).map_or(Ok(()), Err)
        });
    }

    /// No agent, gdb, shim, step or file of pdbg's remains, and no process is stopped.
    #[track_caller]
    pub fn await_no_litter(&self) {
        const LOOK: &str = "ps -u hpc -o stat=,comm=,args= | grep -E '^[tT]|^\\S+ +(gdb|pdbg|shim:|exe |9 )'; \
            find /tmp /dev/shm /var/tmp -maxdepth 1 -user hpc -name 'pdbg.*' ! -size 0; true";
        eventually(|| {
            let mut litter: String = HOSTS.iter().map(|host| self.admin(&["on", host, "sh", "-c", LOOK])).collect();
            litter += &self.sh("squeue -h -s -o %j | grep -x pdbg; true");
            if litter.is_empty() { Ok(()) } else { Err(litter) }
        });
    }
}

impl Drop for Site {
    /// Leaves the cluster as it was found, also after a failure.
    fn drop(&mut self) {
        if let Some(root) = self.place.cluster {
            let _ = cluster_command(root).arg("reset").stderr(Stdio::null()).status();
        }
        FREE.lock().unwrap().push(self.place.clone());
        FREED.notify_one();
    }
}
