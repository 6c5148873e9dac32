//! One line of bytes in, one record out.
//!
//! gdb strays from its own grammar. In mi2 a breakpoint's locations follow it as bare tuples
//! (`bkpt={...},{...}`), and up to mi3 `script={"a","b"}` is a tuple of bare strings. So a name is
//! optional everywhere, and names may repeat.

use super::record::{Fields, Record, Value};

/// Deeper lines are taken as not MI, which bounds the parser's recursion.
const NESTING: usize = 128;

pub fn parse(line: &[u8]) -> Record {
    let line = line.trim_ascii_end();
    if line == b"(gdb)" {
        return Record::Prompt;
    }
    Parser { rest: line }.record().unwrap_or_else(|| Record::Other(text(line)))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

struct Parser<'a> {
    rest: &'a [u8],
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.rest.first() == Some(&byte) && self.next().is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let length = self.rest.iter().position(|&byte| !wanted(byte)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn name(&mut self) -> String {
        text(self.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_'))
    }

    fn record(&mut self) -> Option<Record> {
        let token = text(self.take_while(|byte| byte.is_ascii_digit())).parse().ok();
        let record = match self.next()? {
            b'~' | b'@' => Record::Console(self.string()?),
            b'&' => Record::Log(self.string()?),
            kind @ (b'^' | b'*' | b'=' | b'+') => {
                let class = Some(self.name()).filter(|class| !class.is_empty())?;
                let fields = if self.eat(b',') { self.fields(0)? } else { Fields::default() };
                match kind {
                    b'^' => Record::Result { token, class, fields },
                    _ => Record::Async { class, fields },
                }
            }
            _ => return None,
        };
        self.rest.is_empty().then_some(record)
    }

    fn fields(&mut self, depth: usize) -> Option<Fields> {
        let mut fields = Vec::new();
        loop {
            let name = self.name();
            if !name.is_empty() && !self.eat(b'=') {
                return None;
            }
            fields.push((name, self.value(depth)?));
            if !self.eat(b',') {
                return Some(Fields(fields));
            }
        }
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        let close = match self.rest.first()? {
            b'{' if depth < NESTING => b'}',
            b'[' if depth < NESTING => b']',
            _ => return self.string().map(Value::Text),
        };
        self.next();
        if self.eat(close) {
            return Some(Value::Fields(Fields::default()));
        }
        let fields = self.fields(depth + 1)?;
        self.eat(close).then_some(Value::Fields(fields))
    }

    /// One character's bytes come as separate octal escapes, so text is decoded last.
    fn string(&mut self) -> Option<String> {
        if !self.eat(b'"') {
            return None;
        }
        let mut bytes = Vec::new();
        loop {
            bytes.extend_from_slice(self.take_while(|byte| byte != b'"' && byte != b'\\'));
            if self.next()? == b'"' {
                return Some(text(&bytes));
            }
            bytes.push(self.escape()?);
        }
    }

    fn escape(&mut self) -> Option<u8> {
        Some(match self.next()? {
            b'a' => 0x07,
            b'b' => 0x08,
            b'e' => 0x1b,
            b'f' => 0x0c,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            b'v' => 0x0b,
            first @ b'0'..=b'7' => {
                let mut byte = first - b'0';
                for _ in 0..2 {
                    let Some(digit @ b'0'..=b'7') = self.rest.first() else { break };
                    byte = byte.wrapping_mul(8) + (digit - b'0');
                    self.next();
                }
                byte
            }
            other => other,
        })
    }
}
