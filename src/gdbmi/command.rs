//! MI commands. Text from outside enters one only as a quoted argument.

use std::fmt::{self, Write};

#[derive(Clone, Debug)]
pub struct MiCommand(String);

impl MiCommand {
    /// `operation` may carry fixed options: `"-break-insert -t"`.
    pub fn new(operation: &'static str) -> Self {
        Self(operation.to_owned())
    }

    /// A command of gdb's own command line.
    pub fn console(line: &str) -> Self {
        Self::new("-interpreter-exec console").text(line)
    }

    pub fn is(&self, operation: &str) -> bool {
        self.0.split(' ').next() == Some(operation)
    }

    pub fn flag(mut self, flag: &'static str) -> Self {
        self.0.push(' ');
        self.0.push_str(flag);
        self
    }

    pub fn number(mut self, number: impl Into<u64>) -> Self {
        let _ = write!(self.0, " {}", number.into());
        self
    }

    pub fn numbers(self, numbers: impl IntoIterator<Item = u32>) -> Self {
        numbers.into_iter().fold(self, Self::number)
    }

    pub fn text(mut self, text: &str) -> Self {
        self.0.push_str(" \"");
        for c in text.chars() {
            match c {
                '"' | '\\' => self.0.extend(['\\', c]),
                // gdb unescapes the argument and may then read a newline as a second command.
                c if c.is_control() => self.0.push(' '),
                c => self.0.push(c),
            }
        }
        self.0.push('"');
        self
    }

    pub fn in_thread(self, thread: u32) -> Self {
        self.with_context(format_args!("--thread {thread}"))
    }

    pub fn in_frame(self, thread: u32, level: usize) -> Self {
        self.with_context(format_args!("--thread {thread} --frame {level}"))
    }

    /// gdb takes these options only right after the operation.
    fn with_context(mut self, options: fmt::Arguments<'_>) -> Self {
        let end = self.0.find(' ').unwrap_or(self.0.len());
        self.0.insert_str(end, &format!(" {options}"));
        self
    }
}

impl fmt::Display for MiCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_one_argument_on_one_line() {
        let command = MiCommand::console("echo \"a\\\"\n-gdb-exit").in_frame(1, 2);
        let expected = r#"-interpreter-exec --thread 1 --frame 2 console "echo \"a\\\" -gdb-exit""#;
        assert_eq!(command.to_string(), expected);
    }
}
