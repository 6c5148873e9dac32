//! Where a rank is, and in what state.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::call_kind::CallKind;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub function: String,
    /// The name that the compiler recorded.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// Where `file` should be on disk.
    pub path: Option<String>,
    /// The shared library, for frames outside the user's code.
    pub library: Option<String>,
    /// For a frame that stands for an MPI call: the library function through which the user's code has reached it.
    #[serde(default)]
    pub call: Option<String>,
    #[serde(default)]
    pub is_python: bool,
}

impl Frame {
    /// The function of the lines at the top of a Python file.
    pub const PYTHON_MODULE: &str = "<module>";
    /// The name of a function that has none.
    pub const UNKNOWN: &str = "??";

    pub fn of_python(function: String, path: String, line: u32) -> Self {
        let file = path.rsplit('/').next().map(str::to_owned);
        Self { function, file, line: Some(line), path: Some(path), is_python: true, ..Self::default() }
    }

    /// It can be the outermost frame of a script that runs.
    pub fn is_python_script(&self) -> bool {
        self.function == Self::PYTHON_MODULE || self.function == "_run_module_as_main"
    }

    /// For a Python frame that an installation has brought: its package, or `python` for the standard library.
    pub fn python_package(&self) -> Option<&str> {
        let path = self.path.as_deref().filter(|_| self.is_python)?;
        // Cython makes up frames for a traceback, with the paths of its build.
        if [".pyx", ".pxi", ".pxd"].iter().any(|ending| path.ends_with(ending)) {
            return self.function.split('.').next();
        }
        let packaged = path.rsplit_once("/site-packages/").or(path.rsplit_once("/dist-packages/"));
        let is_standard = path.starts_with('<') || path.contains("/lib/python3") || path.contains("/lib64/python3");
        packaged.and_then(|(_, rest)| rest.split(['/', '.']).next()).or(is_standard.then_some("python"))
    }

    /// Whether its path ends so.
    pub fn is_in(&self, file: &str) -> bool {
        self.path.as_ref().is_some_and(|path| path.ends_with(file))
    }

    /// `halo.c:44`
    pub fn location(&self) -> Option<String> {
        let name = self.file.as_deref()?.rsplit('/').next()?;
        Some(format!("{name}:{}", self.line?))
    }

    /// Its location, or without one its function.
    pub fn label(&self) -> String {
        self.location().unwrap_or_else(|| self.function.clone())
    }

    /// A line as gdb reads it, whatever the path holds.
    pub fn gdb_location(path: &str, line: u32) -> String {
        let quote = if path.contains('"') { '\'' } else { '"' };
        format!("{quote}{path}{quote}:{line}")
    }

    /// The compiler has made its function from the body of an OpenMP construct.
    pub fn is_parallel_region(&self) -> bool {
        self.function.contains("_omp_fn") || self.function.contains("omp_outlined")
    }

    pub fn is_at(&self, path: &str, line: u32) -> bool {
        self.line == Some(line) && self.path.as_deref() == Some(path)
    }
}

/// Frames from the innermost outwards.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stack {
    pub frames: Vec<Frame>,
    /// Outer frames are missing: the stack is too deep, or corrupt.
    pub cut: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum State {
    Stopped,
    Running,
    Waiting,
    Crashed,
    Exited,
    Lost,
    /// It has left no core.
    Unknown,
}

impl State {
    /// Those that name a rank set.
    pub const ALL: [Self; 6] = [Self::Stopped, Self::Running, Self::Waiting, Self::Crashed, Self::Exited, Self::Lost];

    pub fn name(self) -> &'static str {
        match self {
            Self::Stopped => "stopped",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Crashed => "crashed",
            Self::Exited => "exited",
            Self::Lost => "lost",
            Self::Unknown => "unknown",
        }
    }

    pub fn is_moving(self) -> bool {
        matches!(self, Self::Running | Self::Waiting)
    }
}

/// Why a rank crashed, exited or was lost.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cause {
    Signal(String),
    Code(i32),
    Other(String),
}

impl Cause {
    /// The one `Other` that is a call of the program's.
    pub const ABORT: &str = "MPI_Abort";
    pub const MPI_ERROR: &str = "a fatal MPI error";
    /// The status follows.
    pub const EXIT: &str = "exit status ";
    pub const CHECKER: &str = "a checker's error";
    pub const EXCEPTION: &str = "an uncaught exception";
}

/// All but `call` decides a rank's group.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RankPlace {
    pub state: State,
    pub cause: Option<Cause>,
    /// The function outside the user's code that the place calls, unless that is the MPI call.
    #[serde(default)]
    pub call: Option<String>,
    pub mpi_call: Option<String>,
    /// The user's code only. Empty for a running rank that nobody has looked at.
    pub stack: Stack,
}

impl RankPlace {
    pub fn bare(state: State) -> Self {
        Self { state, cause: None, call: None, mpi_call: None, stack: Stack::default() }
    }

    /// `H5Dwrite → MPI_Allreduce`, or one of the two.
    pub fn calls(&self) -> Option<String> {
        self.mpi_call.as_ref().map(|mpi_call| through(self.call.as_deref(), mpi_call)).or(self.call.clone())
    }

    /// It is in MPI, or in another call that waits for ranks or for a device.
    pub fn is_in_communication(&self) -> bool {
        self.mpi_call.is_some() || self.call.as_deref().and_then(CallKind::of).is_some()
    }

    /// By a signal that comes from outside. Its place is only where it was last seen.
    pub fn is_killed(&self) -> bool {
        matches!(&self.cause, Some(Cause::Signal(signal)) if signal == "SIGTERM" || signal == "SIGKILL")
    }

    /// It has exited in a way that makes launchers kill the other ranks.
    pub fn has_failed(&self) -> bool {
        self.state == State::Exited
            && match self.cause {
                Some(Cause::Code(code)) => code != 0 || self.frame().is_some(),
                Some(Cause::Signal(_)) => !self.is_killed(),
                _ => false,
            }
    }

    /// The innermost frame of the user's code.
    pub fn frame(&self) -> Option<&Frame> {
        self.stack.frames.first()
    }

    /// The frames that tell groups apart. In a parallel region only the main thread has those outside
    /// it, and it is chance which thread comes to a breakpoint first.
    pub fn own_frames(&self) -> &[Frame] {
        let frames = &self.stack.frames;
        &frames[..frames.iter().position(Frame::is_parallel_region).map_or(frames.len(), |level| level + 1)]
    }

    /// The user's frames under a frame for the call that waits for other ranks, as `where` shows them.
    pub fn stack_with_call(&self) -> Stack {
        let call =
            self.mpi_call.clone().map(|function| Frame { function, call: self.call.clone(), ..Frame::default() });
        let other = self
            .call
            .clone()
            .filter(|_| self.is_in_communication())
            .map(|function| Frame { function, ..Frame::default() });
        let frames = call.or(other).into_iter().chain(self.stack.frames.iter().cloned()).collect();
        Stack { frames, cut: self.stack.cut }
    }
}

/// An MPI call, with the library function that has made it.
pub fn through(call: Option<&str>, mpi_call: &str) -> String {
    call.map_or(mpi_call.to_owned(), |call| format!("{call} → {mpi_call}"))
}

/// What a rank has been told to do and has not finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Activity {
    Idle,
    Starting,
    Stepping,
    Continuing,
}

/// The kernel has killed the rank for memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OutOfMemory {
    /// Its resident size, up to a second before.
    pub bytes: u64,
    /// The lowest of its control groups'. `None` if only the node's memory limits it.
    pub limit: Option<u64>,
}

/// What an agent reports of a rank.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RankStatus {
    pub place: Arc<RankPlace>,
    pub activity: Activity,
    /// Running, but for `--hang-after` seen in no MPI call other than tests and probes.
    pub polling: bool,
    /// Running outside MPI, but last seen waiting for a lock, a pipe or a child.
    #[serde(default)]
    pub is_blocked: bool,
    #[serde(default)]
    pub out_of_memory: Option<OutOfMemory>,
    pub has_gdb: bool,
}

impl RankStatus {
    pub fn new(place: RankPlace, activity: Activity) -> Self {
        Self {
            place: Arc::new(place),
            activity,
            polling: false,
            is_blocked: false,
            out_of_memory: None,
            has_gdb: false,
        }
    }

    pub fn state(&self) -> State {
        self.place.state
    }

    /// It will get no further unless another rank does.
    pub fn is_stalled(&self) -> bool {
        self.state() == State::Waiting || self.polling
    }

    /// It runs, and nobody has looked where.
    pub fn is_unseen(&self) -> bool {
        self.state() == State::Running && self.place.stack.frames.is_empty()
    }

    /// The same last known stack, in a state from which the rank does not return.
    pub fn ended(&self, state: State, cause: Cause) -> Self {
        let place = RankPlace { state, cause: Some(cause), ..RankPlace::clone(&self.place) };
        Self::new(place, Activity::Idle)
    }
}
