//! Where each version of CPython keeps what pdbg reads, on 64-bit processors.

use crate::target::Memory;

/// Offsets in bytes.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Of Python 3.
    pub minor: u8,
    /// In `_PyRuntime`.
    pub(super) main_interpreter: u64,
    /// In an interpreter.
    pub(super) first_thread: u64,
    pub(super) thread: ThreadLayout,
    pub(super) frame: FrameLayout,
    pub(super) code: CodeLayout,
}

#[derive(Clone, Copy)]
pub struct ThreadLayout {
    /// The pointers that lead to its innermost frame.
    pub frame: (u64, Option<u64>),
    /// Its `pthread_t`. From 3.11 on the kernel's number for it follows.
    pub handle: u64,
}

#[derive(Clone, Copy)]
pub struct FrameLayout {
    pub previous: u64,
    pub code: u64,
    pub globals: u64,
    pub locals: u64,
    pub instruction: u64,
    pub variables: u64,
    /// The byte that tells whether C has called it. Before 3.11 C calls every frame.
    pub mark: u64,
}

#[derive(Clone, Copy)]
pub struct CodeLayout {
    pub argument_count: u64,
    pub flags: u64,
    pub first_line: u64,
    /// Its name follows.
    pub file: u64,
    pub line_table: u64,
    /// From 3.11 on they lie in the code object.
    pub instructions: u64,
}

const V9: Layout = Layout {
    minor: 9,
    main_interpreter: 40,
    first_thread: 8,
    thread: ThreadLayout { frame: (24, None), handle: 176 },
    frame: FrameLayout { previous: 24, code: 32, globals: 48, locals: 56, instruction: 104, variables: 360, mark: 0 },
    code: CodeLayout { argument_count: 16, flags: 36, first_line: 40, file: 104, line_table: 120, instructions: 0 },
};
const V10: Layout = Layout { minor: 10, frame: FrameLayout { instruction: 96, variables: 352, ..V9.frame }, ..V9 };
const V11: Layout = Layout {
    minor: 11,
    main_interpreter: 48,
    first_thread: 16,
    thread: ThreadLayout { frame: (56, Some(8)), handle: 152 },
    frame: FrameLayout { previous: 48, code: 32, globals: 8, locals: 24, instruction: 56, variables: 72, mark: 68 },
    code: CodeLayout { argument_count: 56, flags: 48, first_line: 72, file: 112, line_table: 136, instructions: 184 },
};
const V12: Layout = Layout {
    minor: 12,
    first_thread: 72,
    thread: ThreadLayout { frame: (56, Some(0)), handle: 136 },
    frame: FrameLayout { previous: 8, code: 0, globals: 24, locals: 40, mark: 70, ..V11.frame },
    code: CodeLayout { argument_count: 52, first_line: 68, instructions: 192, ..V11.code },
    ..V11
};
const V13: Layout = Layout { minor: 13, code: CodeLayout { instructions: 200, ..V12.code }, ..V12 };
const V14: Layout = Layout {
    minor: 14,
    frame: FrameLayout { variables: 80, mark: 74, ..V13.frame },
    code: CodeLayout { instructions: 208, ..V13.code },
    ..V13
};

/// An interpreter that pdbg cannot read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unsupported {
    Older,
    /// With its minor version.
    Newer(u8),
    FreeThreaded,
    /// It lacks CPython's symbols, or its memory does not fit its version.
    Foreign,
}

impl Layout {
    /// `address_of` finds a symbol of the interpreter's. Also gives the address of its state.
    pub fn of(memory: &dyn Memory, address_of: impl Fn(&str) -> Option<u64>) -> Result<(Self, u64), Unsupported> {
        let runtime = address_of("_PyRuntime").ok_or(Unsupported::Foreign)?;
        // Before 3.11, only what a version has added to the C interface tells it.
        let minor = match address_of("Py_Version") {
            Some(version) => (memory.word(version).ok_or(Unsupported::Foreign)? >> 16) as u8,
            None if address_of("PyAIter_Check").is_some() => 10,
            None if address_of("PyCMethod_New").is_some() => 9,
            None => return Err(Unsupported::Older),
        };
        let known = [V9, V10, V11, V12, V13, V14].into_iter().find(|layout| layout.minor == minor);
        let layout = known.ok_or(Unsupported::Newer(minor))?;
        Ok((if minor < 13 { layout } else { layout.with_own_offsets(memory, runtime)? }, runtime))
    }

    /// From 3.13 on, the state begins with the offsets that may differ from one build to the next.
    fn with_own_offsets(self, memory: &dyn Memory, runtime: u64) -> Result<Self, Unsupported> {
        let words = memory.words(runtime, 32).filter(|words| words[0].to_ne_bytes() == *b"xdebugpy");
        let words = words.ok_or(Unsupported::Foreign)?;
        if words[2] != 0 {
            return Err(Unsupported::FreeThreaded);
        }
        let frame = if self.minor == 13 { 23 } else { 26 };
        Ok(Self {
            main_interpreter: words[5].wrapping_add(8),
            first_thread: words[9],
            thread: ThreadLayout { frame: (words[frame], None), handle: words[frame + 1] },
            ..self
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::{FixtureTarget, NATIVE};

    fn minor(symbols: &[&str], version: u64, is_free_threaded: bool) -> Result<u8, Unsupported> {
        let mut target = FixtureTarget::new(NATIVE);
        let mut words = [0; 33];
        words[..4].copy_from_slice(&[version, u64::from_ne_bytes(*b"xdebugpy"), version, is_free_threaded.into()]);
        target.put(0x1000, bytemuck::cast_slice(&words));
        let address_of =
            |name: &str| symbols.contains(&name).then_some(if name == "Py_Version" { 0x1000 } else { 0x1008 });
        Layout::of(&target, address_of).map(|(layout, _)| layout.minor)
    }

    #[test]
    fn an_interpreter_is_read_only_if_its_version_is_known() {
        let new = ["_PyRuntime", "Py_Version"];
        assert_eq!(minor(&new, 0x030e_01f0, false), Ok(14));
        assert_eq!(minor(&new, 0x030e_01f0, true), Err(Unsupported::FreeThreaded));
        assert_eq!(minor(&new, 0x030f_00f0, false), Err(Unsupported::Newer(15)));
        assert_eq!(minor(&["_PyRuntime", "PyCMethod_New"], 0, false), Ok(9));
        assert_eq!(minor(&["_PyRuntime"], 0, false), Err(Unsupported::Older));
        assert_eq!(minor(&[], 0, false), Err(Unsupported::Foreign));
    }
}
