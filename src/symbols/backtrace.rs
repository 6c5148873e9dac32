//! One thread's stack, with each frame sorted into the user's code, an MPI call, or the rest.

use super::lookup::Symbols;
use super::names::{LOCAL_CALLS, POLLING_CALLS, is_fortran, mpi_call, without_template_arguments};
use super::naming::{RawFrame, mpi_function_called};
use crate::model::{Cause, Frame, RankPlace, Stack, State, limits};
use crate::target::{Module, is_mpi_library};

/// Enough to show `limits::FRAMES` of the user's under a library's.
pub const LOOK_DEPTH: u32 = limits::FRAMES as u32 + 64;

#[derive(Clone, Debug, Default)]
pub struct Backtrace {
    /// Indexed by gdb's frame level: the innermost first.
    pub frames: Vec<RawFrame>,
    /// The levels of the user's frames.
    pub user_levels: Vec<usize>,
    /// The level of the outermost frame of the MPI call that the thread is in, and the call's name.
    pub mpi_call: Option<(usize, String)>,
    pub cut: bool,
}

impl Backtrace {
    pub fn new(mut frames: Vec<RawFrame>, cut: bool, symbols: &Symbols<'_>) -> Self {
        let user_code = symbols.user_code();
        let modules: Vec<Option<&Module>> =
            frames.iter().map(|raw| symbols.mappings().module_at(raw.address)).collect();
        // A stack that ends outside every file is corrupt.
        let cut = cut || modules.last().is_none_or(Option::is_none);
        let levels = || 0..frames.len();
        let mut user_levels: Vec<usize> = levels()
            .filter(|&level| user_code.covers(&frames[level].frame, modules[level]) && !is_fortran_stub(&frames, level))
            .collect();
        let call_at = |level: usize| called_mpi_function(&frames[level].frame.function, modules[level]);
        if user_levels.is_empty() {
            // Without -g, the program's own executable is the user's code, outside a linked-in MPI.
            let outside_mpi = levels().rfind(|&level| call_at(level).is_some()).map_or(0, |level| level + 1);
            user_levels.extend(levels().skip(outside_mpi).filter(|&level| {
                let frame = &frames[level].frame;
                let is_start = frame.function == "_start" || frame.function.starts_with("__libc_start");
                modules[level].is_some_and(|module| module.is_executable) && frame.line.is_none() && !is_start
            }));
        }

        let inner = 0..user_levels.first().copied().unwrap_or(frames.len());
        let outermost = inner.clone().rfind(|&level| modules[level].is_some_and(Module::serves_mpi));
        let mpi_call = match inner.rev().find_map(|level| Some((level, call_at(level)?))) {
            Some((level, name)) => {
                // A call that is built on others may have left the stack by a tail call.
                let caller = user_levels.first().filter(|&&caller| caller > level + 1);
                let called = caller.and_then(|&caller| mpi_function_called(symbols, frames[caller].address));
                Some((outermost.map_or(level, |outermost| outermost.max(level)), called.unwrap_or(name)))
            }
            // Tail calls left no named frame. Without a user's frame this is one of MPI's own threads.
            None => user_levels.first().filter(|&&level| level > 0).and_then(|&level| {
                let called = mpi_function_called(symbols, frames[level].address);
                Some((outermost.unwrap_or(level - 1), called.or(outermost.map(|_| "MPI".to_owned()))?))
            }),
        };
        for (level, (raw, module)) in frames.iter_mut().zip(modules).enumerate() {
            if user_levels.binary_search(&level).is_err() {
                raw.frame.library =
                    module.filter(|module| !module.is_executable).map(|module| module.name().to_owned());
            }
        }
        Self { frames, user_levels, mpi_call, cut }
    }

    /// The MPI call that the thread is in, unless that returns at once.
    pub fn blocking_call(&self) -> Option<&str> {
        self.mpi_call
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
        if self.mpi_call.is_some() { 0 } else { 1 + u8::from(self.user_levels.is_empty()) }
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
            mpi_call: self.mpi_call.clone(),
            cut: false,
        }
    }

    fn stack_of(&self, levels: impl ExactSizeIterator<Item = usize>) -> Stack {
        let cut = self.cut || levels.len() > limits::FRAMES;
        Stack { frames: levels.take(limits::FRAMES).map(|level| self.frames[level].frame.clone()).collect(), cut }
    }

    pub fn whole(&self) -> Stack {
        self.stack_of(0..self.frames.len())
    }

    pub fn place(&self, state: State, cause: Option<Cause>) -> RankPlace {
        let mpi_call = self.mpi_call.as_ref().map(|(_, name)| name.clone());
        RankPlace {
            state,
            cause,
            call: self.library_call(),
            mpi_call,
            stack: self.stack_of(self.user_levels.iter().copied()),
        }
    }

    /// The function that the user's code has called, unless that is MPI's.
    pub fn library_call(&self) -> Option<String> {
        let level = self
            .user_levels
            .first()?
            .checked_sub(1)
            .filter(|&level| self.mpi_call.as_ref().is_none_or(|(own, _)| level > *own))?;
        let Frame { function, library, .. } = &self.frames[level].frame;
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

/// Users name their own routines `mpi_setup` and the like, so outside an MPI library only the
/// profiling names, and calls on their way through the linkage table, count.
fn called_mpi_function(function: &str, module: Option<&Module>) -> Option<String> {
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
