//! The student's copy of a lesson: its folder, its compiler and its editor.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::lesson::Lesson;
use crate::model::limits;
use crate::system;

pub struct Workshop {
    pub source: PathBuf,
    pub program: PathBuf,
    /// The names that the compiler gets.
    compiled: Vec<String>,
}

fn is_script(source: &Path) -> bool {
    source.extension().is_some_and(|ending| ending == "py")
}

/// The first that has mpi4py.
fn python() -> Option<OsString> {
    let has_mpi4py = |python: &OsString| {
        Command::new(python).args(["-c", "import mpi4py"]).output().is_ok_and(|output| output.status.success())
    };
    std::env::var_os("PYTHON").into_iter().chain(["python3".into(), "/usr/bin/python3".into()]).find(has_mpi4py)
}

/// A copy that the student has edited is kept: in use, or with `reset` under another name.
fn copy(folder: &Path, name: &str, text: &str, reset: bool) -> Result<()> {
    let (source, pristine) = (folder.join(name), folder.join(format!(".{name}")));
    if reset && source.exists() {
        let mut names = (1..).map(|number| folder.join(format!("old{number}-{name}")));
        std::fs::rename(&source, names.find(|path| !path.exists()).unwrap_or_default())?;
    }
    let is_untouched = !source.exists()
        || std::fs::read(&source).is_ok_and(|own| std::fs::read(&pristine).is_ok_and(|original| original == own));
    for path in [&source, &pristine].into_iter().filter(|_| is_untouched) {
        system::replace_file(path, text.as_bytes()).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

impl Workshop {
    pub fn open(lesson: &Lesson, reset: bool) -> Result<Self> {
        let folder =
            std::env::home_dir().context("there is no home folder; set HOME")?.join("pdbg-lessons").join(&lesson.name);
        let source = folder.join(&lesson.source);
        std::fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        lesson.files().try_for_each(|(name, text)| copy(&folder, name, text, reset))?;
        let is_included = |name: &&String| [".h", ".hpp", ".inc"].iter().any(|ending| name.ends_with(ending));
        let compiled = lesson.files().map(|(name, _)| name).filter(|name| !is_included(name)).cloned().collect();
        Ok(Self {
            program: if is_script(&source) { source.clone() } else { source.with_extension("") },
            source,
            compiled,
        })
    }

    /// The command that runs it.
    pub fn words(&self) -> Vec<OsString> {
        let python = is_script(&self.source).then(python).flatten();
        python.into_iter().chain([self.program.clone().into()]).collect()
    }

    fn check_script(&self) -> Result<Result<(), String>> {
        const COMPILE: &str = "import sys; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')";
        let python = python().context("there is no Python with mpi4py; install one (on Debian or Ubuntu: apt install python3-mpi4py), or set PYTHON")?;
        let output = Command::new(python).args(["-c", COMPILE]).arg(&self.source).output()?;
        Ok(if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) })
    }

    pub fn text(&self) -> Result<String> {
        system::read_text(&self.source, limits::SOURCE_BYTES)
            .with_context(|| format!("cannot read {}", self.source.display()))
    }

    /// The inner error has the compiler's words. The last program that was built then stays.
    pub fn build(&self) -> Result<Result<(), String>> {
        if is_script(&self.source) {
            return self.check_script();
        }
        let ending = self.source.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let (variable, usual): (&str, &[&str]) = match ending.as_str() {
            "c" if self.source.extension() == Some("c".as_ref()) => ("MPICC", &["mpicc"]),
            "c" | "cpp" | "cc" | "cxx" => ("MPICXX", &["mpicxx", "mpic++"]),
            "f" | "f90" | "f95" | "f03" | "f08" => ("MPIFC", &["mpif90", "mpifort"]),
            _ => bail!("{} does not end in .c, .cpp, .f90 or .py", self.source.display()),
        };
        let cure = format!(
            "install an MPI (on Debian or Ubuntu: apt install libopenmpi-dev gfortran gdb), load its module, or set {variable}"
        );
        let mut compiler =
            system::tool(&[variable], usual).with_context(|| format!("there is no {}; {cure}", usual[0]))?;
        let fresh = self.program.with_extension("new");
        compiler.current_dir(self.source.with_file_name("")).args(["-g", "-O0"]).args(&self.compiled);
        let output = compiler
            .arg("-o")
            .arg(&fresh)
            .arg("-lm")
            .output()
            .with_context(|| format!("cannot run the compiler; {cure}"))?;
        if !output.status.success() {
            return Ok(Err(String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned()));
        }
        std::fs::rename(fresh, &self.program)?;
        Ok(Ok(()))
    }

    pub fn edit(&self) -> Result<(), String> {
        system::edit(&self.source, None)
    }
}
