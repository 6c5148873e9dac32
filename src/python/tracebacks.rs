//! Reads the tracebacks that an interpreter has printed.

use crate::model::{Frame, PrintedException};

const HEAD: &str = "Traceback (most recent call last):";

/// Those that reach the top of a script, in their order. A launcher may put a label before each line.
pub fn uncaught(output: &str) -> Vec<PrintedException> {
    let lines: Vec<&str> = output.lines().collect();
    let traceback = |start: usize| {
        let label = lines[start].strip_suffix(HEAD)?;
        let mut frames = Vec::new();
        for line in lines[start + 1..].iter().take(4096).filter_map(|line| line.strip_prefix(label)) {
            frames.extend(frame(line));
            let class = line.split(':').next().unwrap_or_default();
            // Other ranks' lines may stand in between.
            if class.rsplit('.').next().is_some_and(|name| name.starts_with(char::is_uppercase)) && !class.contains(' ')
            {
                frames.first().filter(|outermost: &&Frame| outermost.is_python_script())?;
                frames.reverse();
                return Some(PrintedException { text: format!("{line:.300}"), frames });
            }
        }
        None
    };
    (0..lines.len()).filter_map(traceback).collect()
}

fn frame(line: &str) -> Option<Frame> {
    let (path, rest) = line.strip_prefix("  File \"")?.rsplit_once("\", line ")?;
    let (number, function) = rest.split_once(", in ")?;
    Some(Frame::of_python(function.to_owned(), path.to_owned(), number.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_traceback_from_the_top_of_a_script_counts() {
        let output = "Traceback (most recent call last):\n  File \"/a/io.py\", line 3, in retry\nOSError: busy\n\
            2: Traceback (most recent call last):\r\n2:   File \"/a/fit.py\", line 12, in <module>\n2:     load()\n1: Loss: 3\n\
            2:   File \"/a/fit.py\", line 8, in load\n2: KeyError: 'dt'\n";
        let [only] = &uncaught(output)[..] else { panic!() };
        assert_eq!(only.text, "KeyError: 'dt'");
        assert_eq!(only.frames.iter().map(Frame::label).collect::<Vec<_>>(), ["fit.py:8", "fit.py:12"]);
    }
}
