//! The Python interpreter behind a command, and what it has installed.

use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Command;

pub fn is_interpreter(word: &OsStr) -> bool {
    Path::new(word).file_name().and_then(OsStr::to_str).is_some_and(crate::model::is_python_program)
}

/// The file itself, or the one that its first line names.
pub fn interpreter_of(file: &Path) -> Option<OsString> {
    if is_interpreter(file.as_os_str()) {
        return Some(file.into());
    }
    // pip puts a long path on the second line, behind `#!/bin/sh`.
    let head: Vec<String> =
        BufReader::new(std::fs::File::open(file).ok()?.take(4096)).lines().map_while(Result::ok).take(2).collect();
    let lines = [head.first()?.strip_prefix("#!"), head.get(1).and_then(|line| line.strip_prefix("'''exec'"))];
    lines.into_iter().flatten().filter_map(shlex::split).flatten().map(OsString::from).find(|word| is_interpreter(word))
}

/// The extension through which the interpreter of `file` would call MPI.
pub async fn mpi_extension(file: &Path) -> Option<PathBuf> {
    const FIND: &str = "import importlib.util; print(importlib.util.find_spec('mpi4py.MPI').origin)";
    let output = Command::new(interpreter_of(file)?).args(["-c", FIND]).stdin(Stdio::null()).output().await.ok()?;
    Some(String::from_utf8_lossy(&output.stdout).lines().last()?.into())
}
