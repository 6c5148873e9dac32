//! The user's own tools, and above all the editor.

use std::path::Path;
use std::process::Command;

/// The command in the first of these variables that is set, else the first of `usual` that exists.
pub fn tool(variables: &[&str], usual: &[&str]) -> Option<Command> {
    let chosen =
        variables.iter().find_map(|name| shlex::split(&std::env::var(name).ok()?).filter(|words| !words.is_empty()));
    let words = chosen.or_else(|| Some(vec![(*usual.iter().find(|name| which::which(name).is_ok())?).to_owned()]))?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    Some(command)
}

/// Blocks until the editor has ended.
pub fn edit(path: &Path, line: Option<u32>) -> Result<(), String> {
    let mut editor =
        tool(&["VISUAL", "EDITOR"], &["nano", "vi"]).ok_or("there is no editor; set EDITOR, or use another window")?;
    let status = editor.args(line.map(|line| format!("+{line}"))).arg(path).status();
    status.map(drop).map_err(|error| format!("the editor cannot be run: {error}; set EDITOR"))
}
