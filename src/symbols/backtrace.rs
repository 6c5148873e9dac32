//! One thread's stack, with each frame sorted into the user's code, an MPI call, or the rest.

use super::lookup::Symbols;
use super::names::{LOCAL_CALLS, POLLING_CALLS, is_fortran, mpi_call, without_template_arguments};
use super::naming::mpi_function_called;
use super::python_calls;
use super::python_frames::PythonFrames;
use super::raw_frame::{FrameKind, RawFrame};
use crate::model::{CallKind, Cause, Frame, RankPlace, Stack, State, ThreadRow, limits};
use crate::target::{Module, is_mpi_library};

/// Enough to show `limits::FRAMES` of the user's under a library's.
pub const LOOK_DEPTH: u32 = limits::FRAMES as u32 + 64;

#[derive(Clone, Debug, Default)]
pub struct Backtrace {
    /// The innermost first. But for Python's frames, their levels are gdb's.
    pub frames: Vec<RawFrame>,
    /// The levels of the user's frames.
    pub user_levels: Vec<usize>,
    /// The call of any `CallKind` that the thread is in: the level of its outermost machine frame, and its name.
    pub communication: Option<(usize, String)>,
    pub cut: bool,
    /// Its outermost Python frames are those of an exception that has ended the script.
    pub has_traceback: bool,
}

impl Backtrace {
    pub fn new(machine: Vec<RawFrame>, cut: bool, python: PythonFrames, symbols: &Symbols<'_>) -> Self {
        let has_traceback = python.has_traceback();
        let mut frames = python.among(symbols, machine);
        let modules: Vec<Option<&Module>> =
            frames.iter().map(|raw| symbols.mappings().module_at(raw.address)).collect();
        // A stack that ends outside every file is corrupt.
        let cut = cut || modules.last().is_none_or(Option::is_none);
        let user_levels = user_levels(&frames, &modules, symbols);
        let communication = communication(&frames, &modules, user_levels.first().copied(), symbols);
        for (level, (raw, module)) in frames.iter_mut().zip(modules).enumerate() {
            if user_levels.binary_search(&level).is_err() {
                let library = module.filter(|module| !module.is_executable && !raw.frame.is_python).map(Module::name);
                raw.frame.library = raw.frame.python_package().or(library).map(str::to_owned);
            }
        }
        Self { frames, user_levels, communication, cut, has_traceback }
    }

    /// The level that gdb has for this frame, or for the one that runs it.
    pub fn machine_level(&self, level: usize) -> usize {
        level - self.frames.iter().take(level).filter(|raw| raw.frame.is_python).count()
    }

    /// The address of the user's frame of this number, if that is Python's.
    pub fn python_frame(&self, number: usize) -> Option<u64> {
        if let FrameKind::Python(address) = self.frames[*self.user_levels.get(number)?].kind {
            Some(address)
        } else {
            None
        }
    }

    pub fn mpi_call(&self) -> Option<&str> {
        self.communication.as_ref().map(|(_, name)| name.as_str()).filter(|name| CallKind::is_mpi(name))
    }

    /// Its `communication`, unless that returns at once.
    pub fn blocking_call(&self) -> Option<&str> {
        self.communication
            .as_ref()
            .map(|(_, name)| name.as_str())
            .filter(|name| !POLLING_CALLS.contains(name) && !LOCAL_CALLS.contains(name))
    }

    /// The MPI call that has called the user's code back.
    pub fn callback_of(&self) -> Option<String> {
        let outer = self.frames.iter().skip(*self.user_levels.first()?).map(|raw| &raw.frame);
        outer
            .filter(|frame| frame.library.as_deref().is_some_and(is_mpi_library))
            .filter_map(|frame| mpi_call(&frame.function))
            .next_back()
    }

    /// Of a rank's threads, the first with the least gives it its place: one inside MPI, else one in the user's code.
    pub fn unfitness_for_place(&self) -> u8 {
        if self.communication.is_some() { 0 } else { 1 + u8::from(self.user_levels.is_empty()) }
    }

    pub fn is_user(&self, level: usize) -> bool {
        self.user_levels.binary_search(&level).is_ok()
    }

    /// The user's frame of this number, counted from the place outwards, with its level.
    pub fn user_frame(&self, number: usize) -> Option<(usize, &Frame)> {
        let level = *self.user_levels.get(number)?;
        Some((level, &self.frames[level].frame))
    }

    /// The frames that the user's code has called, or all if it has none.
    pub fn library_frames(&self) -> impl Iterator<Item = &Frame> {
        self.frames.iter().take(self.user_levels.first().copied().unwrap_or(usize::MAX)).map(|raw| &raw.frame)
    }

    /// There are more frames than a look takes.
    pub fn is_too_deep(&self) -> bool {
        self.cut && self.frames.len() >= LOOK_DEPTH as usize
    }

    /// As if the stack ended after this many frames.
    pub fn innermost(&self, count: usize) -> Self {
        let user_levels = self.user_levels.iter().copied().filter(|&level| level < count).collect();
        Self {
            frames: self.frames.iter().take(count).cloned().collect(),
            user_levels,
            communication: self.communication.clone(),
            cut: false,
            has_traceback: false,
        }
    }

    fn stack_of(&self, levels: impl ExactSizeIterator<Item = usize>) -> Stack {
        let cut = self.cut || levels.len() > limits::FRAMES;
        Stack { frames: levels.take(limits::FRAMES).map(|level| self.frames[level].frame.clone()).collect(), cut }
    }

    pub fn whole(&self) -> Stack {
        let shown: Vec<usize> =
            (0..self.frames.len()).filter(|&level| self.frames[level].kind != FrameKind::Interpreter).collect();
        self.stack_of(shown.into_iter())
    }

    pub fn place(&self, state: State, cause: Option<Cause>) -> RankPlace {
        let mpi_call = self.mpi_call().map(str::to_owned);
        RankPlace {
            state,
            cause,
            call: self.library_call(),
            mpi_call,
            stack: self.stack_of(self.user_levels.iter().copied()),
        }
    }

    pub fn thread_row(&self, number: u32, is_chosen: bool) -> ThreadRow {
        // MPI's own threads are each at some moment of their loops, so they go by their outermost library.
        let libraries = self.frames.iter().rev().filter_map(|raw| raw.frame.library.clone());
        let owner = { libraries }.find(|name| !name.starts_with("libc.") && !name.starts_with("libpthread"));
        let helper = || Frame { function: "(not in your code)".to_owned(), library: owner, ..Frame::default() };
        let frame = self.user_frame(0).map_or_else(helper, |(_, frame)| frame.clone());
        ThreadRow { number, is_chosen, frame, mpi_call: self.mpi_call().map(str::to_owned) }
    }

    /// The function that the user's code has called, unless that is MPI's.
    pub fn library_call(&self) -> Option<String> {
        /// Decorators, and the way from a PyTorch module to its `forward`.
        const GO_BETWEENS: &[&str] =
            &["wrapper", "wrapped", "inner", "decorate_context", "_wrapped_call_impl", "_call_impl"];
        let caller = *self.user_levels.first().filter(|_| !self.has_traceback)?;
        let first = match &self.communication {
            Some((_, name)) if !CallKind::is_mpi(name) => return Some(name.clone()),
            Some((level, _)) => level + 1,
            None => 0,
        };
        let is_shown = |raw: &&RawFrame| match raw.kind {
            FrameKind::Python(_) => !GO_BETWEENS.contains(&&*raw.frame.function),
            // The C functions behind Python's have other names than its user knows.
            FrameKind::Machine => {
                !self.frames[caller].frame.is_python
                    || raw.frame.library.as_deref().is_some_and(|name| name.starts_with("lib"))
            }
            FrameKind::Interpreter => false,
        };
        let Frame { function, library, .. } = &self.frames.get(first..caller)?.iter().rfind(is_shown)?.frame;
        let is_mpi = library.as_deref().is_some_and(is_mpi_library)
            || function.starts_with("MPI::")
            || mpi_call(function).is_some();
        // The C library has inner names for its functions, and a choice of `memcpy` for each processor.
        let name = match library
            .as_deref()
            .is_some_and(|library| library.starts_with("libc.") || library.starts_with("libc-"))
        {
            true => function.trim_start_matches("__GI_").trim_start_matches('_').trim_start_matches("libc_"),
            false => function,
        };
        let name = ["@plt", "_avx", "_evex", "_sse"].iter().fold(name, |name, end| {
            name.split(end).next().filter(|_| name != function || *end == "@plt").unwrap_or(name)
        });
        (!is_mpi && function != Frame::UNKNOWN && !function.starts_with('<')).then(|| without_template_arguments(name))
    }
}

fn user_levels(frames: &[RawFrame], modules: &[Option<&Module>], symbols: &Symbols<'_>) -> Vec<usize> {
    let levels = || 0..frames.len();
    let is_own = |&level: &usize| {
        symbols.user_code().covers(&frames[level].frame, modules[level]) && !is_fortran_stub(frames, level)
    };
    let own: Vec<usize> = levels().filter(is_own).collect();
    if !own.is_empty() {
        return own;
    }
    if frames.iter().rfind(|raw| raw.frame.is_python).is_some_and(|raw| raw.frame.is_python_script()) {
        // The script is `-c`, or an installed package: the outermost, with the frames of its own.
        let package = |level: usize| frames[level].frame.python_package().filter(|&name| name != "python");
        let program = levels().rev().find_map(package);
        return levels()
            .filter(|&level| frames[level].frame.is_in("<string>") || (program.is_some() && package(level) == program))
            .collect();
    }
    // Without -g, the program's own executable is the user's code, outside a linked-in MPI.
    let outside =
        levels().rfind(|&level| called_function(&frames[level], modules[level]).is_some()).map_or(0, |level| level + 1);
    let is_programs = |&level: &usize| {
        let RawFrame { frame, kind, .. } = &frames[level];
        let is_start = frame.function == "_start" || frame.function.starts_with("__libc_start");
        let is_unread = |module: &Module| module.is_interpreter() || (module.is_executable && frame.line.is_none());
        *kind == FrameKind::Machine && modules[level].is_some_and(is_unread) && !is_start
    };
    levels().skip(outside).filter(is_programs).collect()
}

/// `caller` is the level of the user's innermost frame.
fn communication(
    frames: &[RawFrame],
    modules: &[Option<&Module>],
    caller: Option<usize>,
    symbols: &Symbols<'_>,
) -> Option<(usize, String)> {
    let inner = 0..caller.unwrap_or(frames.len());
    let outermost = inner.clone().rfind(|&level| modules[level].is_some_and(Module::serves_mpi));
    // The recorder also stands before `malloc`.
    let is_in_mpi = inner.clone().any(|level| modules[level].is_some_and(Module::is_mpi));
    let called_by = |level: usize| mpi_function_called(symbols, frames[level].address);
    let machine =
        match inner.clone().rev().find_map(|level| Some((level, called_function(&frames[level], modules[level])?))) {
            Some((level, name)) => {
                // A call that is built on others may have left the stack by a tail call.
                let called = caller.filter(|&caller| caller > level + 1).and_then(called_by);
                Some((outermost.map_or(level, |outermost| outermost.max(level)), called.unwrap_or(name)))
            }
            // Tail calls left no named frame. Without a user's frame this is one of MPI's own threads.
            None => caller.filter(|&level| level > 0).and_then(|level| {
                let called = called_by(level).or_else(|| called_by(outermost? + 1));
                Some((outermost.unwrap_or(level - 1), called.or(is_in_mpi.then(|| "MPI".to_owned()))?))
            }),
        };
    let Some(script) = frames.iter().find(|raw| raw.frame.is_python) else { return machine };
    match machine {
        Some((level, name)) if CallKind::is_mpi(&name) => {
            Some((level, python_calls::composed_collective(symbols, &script.frame, &name).unwrap_or(name)))
        }
        on_gpu => python_calls::torch_call(&frames[inner]).or(on_gpu),
    }
}

/// Users name their own routines `mpi_setup` and the like, so outside an MPI library only the
/// profiling names, and calls on their way through the linkage table, count.
fn called_function(raw: &RawFrame, module: Option<&Module>) -> Option<String> {
    let function = Some(&*raw.frame.function).filter(|_| raw.kind == FrameKind::Machine)?;
    if CallKind::of(function) == Some(CallKind::Gpu) {
        return function.split(['_', '@']).next().map(str::to_owned);
    }
    let certain = module.is_some_and(Module::serves_mpi)
        || function.ends_with("@plt")
        || ["PMPI_", "pmpi_", "MPI_"].iter().any(|start| function.starts_with(start));
    certain.then(|| mpi_call(function))?
}

/// gfortran calls the main program from a `main` of its own, which it gives a line of the user's file.
fn is_fortran_stub(frames: &[RawFrame], level: usize) -> bool {
    let is_main = |level: usize| frames.get(level).is_some_and(|raw| raw.frame.function == "main");
    is_main(level) && !is_main(level + 1) && frames[level].frame.file.as_deref().is_some_and(is_fortran)
}
