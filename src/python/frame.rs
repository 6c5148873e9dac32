//! One frame of Python code: its place and its variables.

use super::lines::line_at;
use super::object::Object;
use crate::model::Frame;

const LONGEST_TABLE: usize = 1 << 22;
const MOST_VARIABLES: usize = 4096;

/// It is good only while its thread stays stopped.
#[derive(Clone, Copy)]
pub struct PythonFrame<'a>(pub Object<'a>);

impl<'a> PythonFrame<'a> {
    fn code(self) -> Option<Object<'a>> {
        self.0.field(self.0.layout.frame.code).filter(|code| code.class_name() == "code")
    }

    pub(super) fn previous(self) -> Option<Self> {
        self.0.field(self.0.layout.frame.previous).map(Self)
    }

    /// Whether it is the outermost of the frames that one call of the interpreter's loop runs.
    pub(super) fn is_called_from_c(self) -> bool {
        const OWNED_BY_C: u8 = 3;
        let mark = self.0.byte(self.0.layout.frame.mark);
        match self.0.layout.minor {
            ..11 => true,
            11 => mark == Some(1),
            _ => mark >= Some(OWNED_BY_C),
        }
    }

    /// `None` for a frame that only the interpreter has a use for.
    pub(super) fn place(self) -> Option<Frame> {
        let layout = self.0.layout;
        let index = || Some(u64::try_from(self.0.half_word(layout.frame.instruction)?.cast_signed()).unwrap_or(0));
        self.place_at(match layout.minor {
            9 => index()?,
            10 => 2 * index()?,
            12.. if self.is_called_from_c() => return None,
            _ => self
                .0
                .word(layout.frame.instruction)?
                .saturating_sub(self.code()?.address.wrapping_add(layout.code.instructions)),
        })
    }

    /// Its path is as the interpreter has it, and so may be relative.
    pub(super) fn place_at(self, offset: u64) -> Option<Frame> {
        let (code, layout) = (self.code()?, self.0.layout);
        // From 3.13 on, such a frame stands under a class's `__init__`.
        let path = code.field(layout.code.file)?.text().filter(|path| path != "__init__")?;
        let table = code.field(layout.code.line_table)?.bytes(LONGEST_TABLE)?;
        let line = line_at(layout.minor, &table, code.half_word(layout.code.first_line)?, offset);
        Some(Frame::of_python(code.field(layout.code.file + 8)?.text()?, path, line.max(1)))
    }

    pub fn globals(self) -> Option<Object<'a>> {
        self.0.field(self.0.layout.frame.globals)
    }

    /// The name of each of the frame's slots, and whether inner functions share it through a cell.
    fn slots(self) -> Option<Vec<(String, bool)>> {
        const SHARED: u8 = 0xc0;
        let code = self.code()?;
        let names = |offset: u64| {
            code.field(offset).into_iter().flat_map(Object::items).take(MOST_VARIABLES).map_while(Object::text)
        };
        if self.0.layout.minor < 11 {
            return Some(
                names(72)
                    .map(|name| (name, false))
                    .chain(names(88).chain(names(80)).map(|name| (name, true)))
                    .collect(),
            );
        }
        Some(
            names(96)
                .zip(code.field(104)?.bytes(MOST_VARIABLES)?)
                .map(|(name, kind)| (name, kind & SHARED != 0))
                .collect(),
        )
    }

    /// Those that have a value. At the top of a module they are its globals.
    pub fn variables(self) -> Vec<(String, Object<'a>)> {
        const IS_FUNCTION: u32 = 1;
        let layout = self.0.layout;
        let value = |((name, is_shared), slot): ((String, bool), u64)| {
            let value = self.0.field(layout.frame.variables + 8 * slot)?;
            Some((name, if is_shared && value.class_name() == "cell" { value.field(16)? } else { value }))
        };
        let by_name = self.0.field(layout.frame.locals).filter(|_| self.flags() & IS_FUNCTION == 0);
        let by_name =
            by_name.into_iter().flat_map(Object::entries).filter_map(|(name, value)| Some((name.text()?, value)));
        self.slots()
            .unwrap_or_default()
            .into_iter()
            .zip(0..)
            .filter_map(value)
            .chain(by_name)
            .take(MOST_VARIABLES)
            .collect()
    }

    pub fn parameters(self) -> Vec<String> {
        const STARRED: u32 = 4 | 8;
        let count =
            |offset: u64| self.code().and_then(|code| code.half_word(self.0.layout.code.argument_count + offset));
        let all = [count(0), count(8), Some((self.flags() & STARRED).count_ones())].into_iter().flatten();
        self.slots()
            .unwrap_or_default()
            .into_iter()
            .take(all.map(|count| count as usize).sum())
            .map(|(name, _)| name)
            .collect()
    }

    fn flags(self) -> u32 {
        self.code().and_then(|code| code.half_word(self.0.layout.code.flags)).unwrap_or(0)
    }

    /// A variable, or else a global. Not a built-in.
    pub fn look_up(self, name: &str) -> Option<Object<'a>> {
        let own = self.variables().into_iter().find(|(own, _)| own == name).map(|(_, value)| value);
        own.or_else(|| {
            self.globals().filter(|_| !self.slots().into_iter().flatten().any(|(own, _)| own == name))?.get(name)
        })
    }
}
