//! Reads what follows a command's name.

use std::path::PathBuf;

use itertools::Itertools;

use crate::model::{BreakKind, BreakRequest, Command, FrameChoice, Motion, Selector, split_outside_brackets};

/// An empty error stands for the command's usage line.
pub type Parsed<T = Command> = Result<T, String>;

#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub text: &'a str,
    /// How many `on` are around the command.
    pub depth: usize,
    /// `on` and `help` are about other commands.
    pub parse_inner: fn(&str, usize) -> Parsed,
    pub help: fn(&str) -> Result<String, String>,
}

/// A slip of `=` for `==` would change every rank's data.
fn comparison(condition: String) -> Parsed<String> {
    match Command::assigns(&condition) && !condition.contains('$') {
        true => Err(format!("'{condition:.60}' would assign; write == to compare")),
        false => Ok(condition),
    }
}

impl Arguments<'_> {
    pub fn none(self, command: Command) -> Parsed {
        if self.text.is_empty() { Ok(command) } else { Err(String::new()) }
    }

    pub fn optional(self) -> Option<String> {
        (!self.text.is_empty()).then(|| self.text.to_owned())
    }

    pub fn required(self) -> Parsed<String> {
        self.optional().ok_or_else(String::new)
    }

    /// The rest of the line, without the quotes that habit puts around a name with spaces.
    pub fn path(self) -> Parsed<PathBuf> {
        let text = self.required()?;
        let name = ['"', '\''].iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(&text);
        Ok(name
            .strip_prefix("~/")
            .zip(std::env::home_dir())
            .map_or_else(|| name.into(), |(rest, home)| home.join(rest)))
    }

    pub fn flag(self, word: &str) -> Parsed<bool> {
        if self.text.is_empty() || self.text.eq_ignore_ascii_case(word) {
            Ok(!self.text.is_empty())
        } else {
            Err(String::new())
        }
    }

    pub fn set(self) -> Parsed<Option<Selector>> {
        self.optional().map(|set| set.parse()).transpose()
    }

    /// The text after `word`, if it starts with that word.
    fn after(self, word: &str) -> Option<Self> {
        let (first, rest) = self.text.split_at_checked(word.len())?;
        let is_whole = !rest.starts_with(|c: char| !c.is_whitespace() && c != '(');
        (first.eq_ignore_ascii_case(word) && is_whole).then_some(Self { text: rest.trim(), ..self })
    }

    pub fn define_set(self) -> Parsed {
        let (name, rest) = self.text.split_once(char::is_whitespace).ok_or_else(String::new)?;
        if !Selector::is_name(name) {
            return Err(format!(
                "'{name}' cannot name a set: use letters, digits and _, and no word such as all or stopped"
            ));
        }
        match (Self { text: rest.trim(), ..self }).after("if") {
            Some(condition) => Ok(Command::DefineSetIf(name.to_owned(), comparison(condition.required()?)?)),
            None => Ok(Command::DefineSet(name.to_owned(), rest.parse()?)),
        }
    }

    pub fn trace(self) -> Parsed {
        let location = split_outside_brackets(self.text, ' ').next().unwrap_or_default();
        let expressions: Vec<String> =
            split_outside_brackets(&self.text[location.len()..], ',').map(|text| text.trim().to_owned()).collect();
        if expressions.iter().any(String::is_empty) {
            return Err(String::new());
        }
        Self { text: location, ..self }.breakpoint(BreakKind::Trace(expressions))
    }

    /// The file is the last word, or stands in quotes.
    pub fn export(self) -> Parsed {
        let quote = self.text.chars().next_back().filter(|last| ['"', '\''].contains(last));
        let start = match quote {
            Some(quote) => self.text[..self.text.len() - 1].rfind(quote),
            None => self.text.rfind(char::is_whitespace),
        };
        let (expression, name) = self.text.split_at(start.ok_or_else(String::new)?);
        let expression = Self { text: expression.trim(), ..self }.required()?;
        Ok(Command::Export { expression, path: Self { text: name.trim(), ..self }.path()? })
    }

    pub fn catch(self) -> Parsed {
        if self.text.eq_ignore_ascii_case("fpe") {
            // The others would only come to wait for the rank that has stopped.
            let (location, kind) = ("fpe".to_owned(), BreakKind::FloatError);
            return Ok(Command::Break(BreakRequest { location, condition: None, kind, stops_all: true }));
        }
        self.after("throw").filter(|rest| rest.text.is_empty()).ok_or_else(String::new)?;
        self.breakpoint(BreakKind::Throw)
    }

    pub fn ignore(self) -> Parsed {
        let (number, count) = self.text.split_once(char::is_whitespace).ok_or_else(String::new)?;
        number
            .parse()
            .ok()
            .zip(count.trim().parse().ok())
            .map(|(number, count)| Command::Ignore { number, count })
            .ok_or_else(String::new)
    }

    pub fn assignment(self) -> Parsed {
        let rest = self
            .after("var")
            .or(self.after("variable"))
            .ok_or("usage: set var X = EXPR; gdb's own settings take `gdb set ...`")?;
        let assigns = rest.text.replace("==", "").contains('=');
        assigns.then(|| Command::Print { expression: rest.text.to_owned(), format: None }).ok_or_else(String::new)
    }

    pub fn on(self) -> Parsed {
        match Selector::split(self.text) {
            (_, "") => Err(String::new()),
            (set, command) => Ok(Command::On(set.parse()?, Box::new((self.parse_inner)(command, self.depth + 1)?))),
        }
    }

    pub fn breakpoint(self, kind: BreakKind) -> Parsed {
        let rest = self.after("--stop-all");
        let (text, stops_all) = (rest.unwrap_or(self).required()?, rest.is_some());
        let is_keyword = |&(at, _): &(usize, &str)| {
            text[..at].ends_with(char::is_whitespace)
                && !text[at + 2..].starts_with(|c: char| !c.is_whitespace() && c != '(')
        };
        let (location, condition) = match text.to_ascii_lowercase().match_indices("if").find(is_keyword) {
            Some((at, _)) => (text[..at].trim(), Some(comparison(text[at + 2..].trim().to_owned())?)),
            None => (text.as_str(), None),
        };
        if condition.as_deref() == Some("") {
            return Err("a condition must follow `if`, as in: break 40 if i == 3".to_owned());
        }
        if let Some((file, line)) = location.split_whitespace().collect_tuple()
            && !kind.is_watch()
            && file.contains('.')
            && !file.contains(':')
            && line.parse::<u32>().is_ok()
        {
            return Err(format!("a colon goes between the file and the line: {file}:{line}"));
        }
        if location.starts_with("--") {
            return Err(String::new());
        }
        Ok(Command::Break(BreakRequest { location: location.to_owned(), condition, kind, stops_all }))
    }

    /// `x/8xg p`
    pub fn examine(self) -> Parsed {
        const MOST: u32 = 4096;
        let (format, expression) = self
            .text
            .strip_prefix('/')
            .map_or(Some(("", self.text)), |rest| rest.split_once(char::is_whitespace))
            .ok_or_else(String::new)?;
        let letters = format.trim_start_matches(|c: char| c.is_ascii_digit());
        if letters.len() > 2 || !letters.chars().all(|letter| "xduotacfsizbhwg".contains(letter)) {
            return Err(format!(
                "'{format:.20}' is no format: give a count, one of x d u o t f c s a i, and one of the sizes b h w g"
            ));
        }
        if letters != format && !format[..format.len() - letters.len()].parse().is_ok_and(|count: u32| count <= MOST) {
            return Err(format!("the count is past the limit of {MOST}; `stats` and `view` take whole arrays"));
        }
        // gdb would take what is not given from the last `x`.
        let usual = [
            "x",
            if letters.contains(['f', 'a']) {
                "g"
            } else if letters.contains(['c', 's', 'i']) {
                ""
            } else {
                "w"
            },
        ];
        let missing = ["xduotacfsiz", "bhwg"]
            .into_iter()
            .zip(usual)
            .filter(|(kind, _)| !letters.contains(|letter| kind.contains(letter)));
        let format = format!("{format}{}", missing.map(|(_, letter)| letter).join(""));
        Ok(Command::Examine { format, expression: Self { text: expression.trim(), ..self }.required()? })
    }

    /// gdb's `skip function NAME` and `skip file NAME` are understood too.
    pub fn skip(self) -> Parsed {
        if let Some(rest) = self.after("delete") {
            return Ok(Command::Unskip(rest.optional()));
        }
        let pattern = ["function", "file"].iter().find_map(|word| self.after(word)).unwrap_or(self);
        globset::Glob::new(pattern.text)
            .map_err(|error| format!("{error}; a pattern is a name, perhaps with * in it"))?;
        Ok(Command::Skip(pattern.optional()))
    }

    pub fn numbers(self) -> Parsed<Vec<u32>> {
        let words = self.text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        words
            .map(|word| {
                word.parse().map_err(|_| format!("'{word}' is not a breakpoint's number; `breakpoints` lists them"))
            })
            .collect()
    }

    pub fn enable(self, enabled: bool) -> Parsed {
        Ok(Command::Enable { numbers: self.numbers()?, enabled })
    }

    /// The text without a closing `&`, and whether it had one.
    fn background(self) -> (Self, bool) {
        let text = self.text.strip_suffix('&');
        (Self { text: text.unwrap_or(self.text).trim(), ..self }, text.is_some())
    }

    pub fn motion(self, motion: Motion) -> Parsed {
        let (rest, background) = self.background();
        let counts = matches!(motion, Motion::Next | Motion::Step) && !background;
        let times = match rest.text.parse() {
            Ok(times @ 1..) if counts => times,
            _ if rest.text.is_empty() => 1,
            _ => return Err(String::new()),
        };
        Ok(Command::Move { motion, times, background })
    }

    pub fn advance(self) -> Parsed {
        let (rest, background) = self.background();
        Ok(Command::Move { motion: Motion::Advance(rest.required()?), times: 1, background })
    }

    pub fn frame(self, choice: fn(usize) -> FrameChoice, default: usize) -> Parsed {
        Ok(Command::Select(match self.text.parse() {
            Ok(number) => choice(number),
            Err(_) if !self.text.is_empty() => return Err(String::new()),
            // A bare `frame` shows the chosen frame.
            Err(_) if default == 0 => FrameChoice::Same,
            Err(_) => choice(default),
        }))
    }

    pub fn print(self) -> Parsed {
        let Some(rest) = self.text.strip_prefix('/') else {
            return Ok(Command::Print { expression: self.required()?, format: None });
        };
        let (format, text) = rest.split_once(char::is_whitespace).ok_or_else(String::new)?;
        match format.parse() {
            Ok(format) if "xduotacfszr".contains(format) => {
                Ok(Command::Print { expression: text.trim().to_owned(), format: Some(format) })
            }
            _ => Err(format!("/{format} is not a format; gdb has /x /d /u /o /t /a /c /f /s /z and /r")),
        }
    }

    pub fn info(self) -> Parsed {
        match self.required()?.to_ascii_lowercase().as_str() {
            "locals" | "lo" => Ok(Command::Locals),
            "args" | "ar" | "arg" => Ok(Command::Arguments),
            "skip" => Ok(Command::Skip(None)),
            "threads" => Ok(Command::Threads),
            "display" => Ok(Command::Display(None)),
            "watchpoints" => Ok(Command::Breakpoints),
            topic if "breakpoints".starts_with(topic) => Ok(Command::Breakpoints),
            _ => Ok(Command::Gdb(format!("info {}", self.text))),
        }
    }

    pub fn gdb(self) -> Parsed {
        /// These would take the commands that follow in gdb's input as their own.
        const BLOCKS: &[&str] =
            &["commands", "define", "document", "if", "while", "actions", "explore", "edit", "tui", "layout"];
        const BLOCKS_WHEN_BARE: &[&str] =
            &["python", "py", "pi", "python-interactive", "guile", "gu", "gr", "shell", "!", "compile"];
        const TAKEOVERS: &[&str] = &[
            "run",
            "r",
            "start",
            "starti",
            "attach",
            "detach",
            "kill",
            "k",
            "quit",
            "q",
            "exit",
            "file",
            "target",
            "disconnect",
        ];
        let line = self.required()?;
        let word = line.split_whitespace().next().unwrap_or_default();
        if BLOCKS.contains(&word) || BLOCKS_WHEN_BARE.contains(&line.as_str()) {
            return Err(format!(
                "gdb's {word} reads more lines, which pdbg cannot give it; put them in a file and use `gdb source FILE`"
            ));
        }
        if TAKEOVERS.contains(&word) {
            return Err(format!(
                "gdb's {word} would take the rank away from pdbg; use pdbg's own detach, kill or quit"
            ));
        }
        Ok(Command::Gdb(line))
    }
}
