//! What the text of a script shows around one line: its calls, and the loops that it stands in.

const LONGEST_STATEMENT: usize = 4096;

/// `receiver.name(arguments)`
#[derive(Debug, PartialEq)]
pub struct Call<'a> {
    /// Empty for a plain function.
    pub receiver: &'a str,
    pub name: &'a str,
    arguments: Vec<&'a str>,
}

impl<'a> Call<'a> {
    /// `Ok(None)` if it is left out, and an error if `*` or `**` may hide it.
    pub fn argument(&self, position: usize, keyword: &str) -> Result<Option<&'a str>, &'a str> {
        let keyed = |argument: &'a str| {
            let (name, value) = argument.split_once('=')?;
            (name.trim().chars().all(is_name_part) && !value.starts_with('=')).then(|| (name.trim(), value.trim()))
        };
        let all = || self.arguments.iter().copied();
        if let Some((_, value)) = all().filter_map(keyed).find(|&(name, _)| name == keyword) {
            return Ok(Some(value));
        }
        match all().find(|argument| argument.starts_with('*')) {
            Some(starred) => Err(starred),
            None => Ok(all().take_while(|&argument| keyed(argument).is_none()).nth(position)),
        }
    }
}

pub fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The characters outside strings and comments, each with its position and the number of brackets around it.
fn code(text: &str) -> impl Iterator<Item = (usize, char, i32)> {
    let (mut depth, mut closer, mut is_escaped) = (0, None, false);
    text.char_indices().filter_map(move |(at, c)| {
        match (closer, c) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some('\n'), '\n') => return closer.take().map(|_| (at, c, depth)),
            (Some('"' | '\'') | None, '\\') => is_escaped = true,
            (Some(end), _) => closer = closer.filter(|_| c != end),
            (None, '"' | '\'') => closer = Some(c),
            (None, '#') => closer = Some('\n'),
            (None, _) => {
                depth -= i32::from(")]}".contains(c));
                let around = depth;
                depth += i32::from("([{".contains(c));
                return Some((at, c, around));
            }
        }
        None
    })
}

/// From the start of `line` to the end of its statement.
pub fn statement(text: &str, line: u32) -> &str {
    let rest = &text[text.split_inclusive('\n').take(line.saturating_sub(1) as usize).map(str::len).sum()..];
    let rest = &rest[..rest.floor_char_boundary(LONGEST_STATEMENT)];
    &rest[..code(rest).find(|&(_, c, depth)| c == '\n' && depth <= 0).map_or(rest.len(), |(at, ..)| at)]
}

pub fn calls(statement: &str) -> Vec<Call<'_>> {
    let code: Vec<(usize, char, i32)> = code(statement).collect();
    let call = |(index, &(open, _, depth)): (usize, &(usize, char, i32))| {
        let is_in_callee = |&&(_, c, around): &&(usize, char, i32)| {
            around > depth || (around == depth && (is_name_part(c) || ".()[]".contains(c)))
        };
        let callee = &statement[code[..index].iter().rev().take_while(is_in_callee).last()?.0..open];
        let name = &callee[callee.trim_end_matches(is_name_part).len()..];
        let (mut arguments, mut start) = (Vec::new(), open + 1);
        for &(at, c, around) in &code[index + 1..] {
            if around == depth || (around == depth + 1 && c == ',') {
                // A comment may stand before it.
                let mut argument = statement[start..at].trim();
                while argument.starts_with('#') {
                    argument = argument.split_once('\n').map_or("", |(_, rest)| rest.trim());
                }
                arguments.extend(Some(argument).filter(|argument| !argument.is_empty()));
                start = at + 1;
            }
            if around == depth {
                break;
            }
        }
        (!name.is_empty()).then(|| Call {
            receiver: callee[..callee.len() - name.len()].trim_end_matches('.'),
            name,
            arguments,
        })
    };
    code.iter().enumerate().filter(|(_, (_, c, _))| *c == '(').filter_map(call).collect()
}

pub struct Loop<'a> {
    pub line: u32,
    /// The last line of its body.
    pub end: u32,
    /// The variable of a `for`, if it counts upwards.
    pub counter: Option<&'a str>,
    pub is_while: bool,
}

/// Of the function that holds `line`, from the outermost on.
pub fn loops_around(text: &str, line: u32) -> Vec<Loop<'_>> {
    let is_code = |(text, _): &(&str, u32)| !text.trim().is_empty() && !text.trim_start().starts_with('#');
    let lines: Vec<(usize, &str, u32)> = text
        .lines()
        .zip(1..)
        .filter(is_code)
        .map(|(text, number)| (text.len() - text.trim_start().len(), text.trim(), number))
        .collect();
    let (mut loops, mut inner) = (Vec::new(), usize::MAX);
    for (index, &(indent, head, number)) in lines.iter().enumerate().rev().filter(|(_, (.., number))| *number <= line) {
        if indent >= inner {
            continue;
        }
        inner = indent;
        match head.split(|c| !is_name_part(c)).next() {
            Some("def" | "class" | "async") => break,
            Some(word @ ("for" | "while")) => {
                let body = lines[index + 1..].iter().take_while(|(own, ..)| *own > indent);
                let end = body.last().map_or(number, |&(.., last)| last);
                loops.insert(0, Loop { line: number, end, counter: counter(head), is_while: word == "while" });
            }
            _ => {}
        }
    }
    loops
}

fn counter(head: &str) -> Option<&str> {
    let (names, values) = head.strip_prefix("for ")?.split_once(" in ")?;
    let counts = |call: &Call<'_>| call.name == "enumerate" || (call.name == "range" && call.arguments.len() < 3);
    calls(values).first().filter(|call| counts(call))?;
    names.split(',').next().map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCRIPT: &str = "for epoch in range(9):\r\n    def f():\n        for i, x in enumerate(a):  # (\n\n            while x:\n                y = self.comms[0].send({'a': \"),\"}, (r + 1) % n,  # to the right\n                    tag=f(x == 1))\n            z = 1\n";

    #[test]
    fn a_call_is_cut_into_its_arguments() {
        let all = calls(statement(SCRIPT, 6));
        assert_eq!(
            all.iter().map(|call| (call.receiver, call.name)).collect::<Vec<_>>(),
            [("self.comms[0]", "send"), ("", "f")]
        );
        assert_eq!(all[0].argument(1, "dest"), Ok(Some("(r + 1) % n")));
        assert_eq!(all[1].argument(0, "x"), Ok(Some("x == 1")));
        assert_eq!(all[0].argument(3, "status"), Ok(None));
        assert_eq!(all[0].argument(2, "tag"), Ok(Some("f(x == 1)")));
        assert_eq!(calls("c.recv(**options)")[0].argument(1, "source"), Err("**options"));
    }

    #[test]
    fn loops_end_at_their_function() {
        let around =
            |line| loops_around(SCRIPT, line).iter().map(|one| (one.line, one.end, one.counter)).collect::<Vec<_>>();
        assert_eq!(around(6), [(3, 8, Some("i")), (5, 7, None)]);
        assert_eq!(around(8), [(3, 8, Some("i"))]);
    }
}
