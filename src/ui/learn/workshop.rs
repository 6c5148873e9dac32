//! The student's copy of a lesson: its folder, its compiler and its editor.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::lesson::Lesson;
use crate::model::limits;
use crate::system;

pub struct Workshop {
    pub source: PathBuf,
    pub program: PathBuf,
}

impl Workshop {
    /// A copy that the student has edited is kept: in use, or with `reset` under another name.
    pub fn open(lesson: &Lesson, reset: bool) -> Result<Self> {
        let folder =
            std::env::home_dir().context("there is no home folder; set HOME")?.join("pdbg-lessons").join(&lesson.name);
        let source = folder.join(&lesson.source);
        std::fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        if reset && source.exists() {
            let mut names = (1..).map(|number| folder.join(format!("old{number}-{}", lesson.source)));
            std::fs::rename(&source, names.find(|path| !path.exists()).unwrap_or_default())?;
        }
        let pristine = folder.join(format!(".{}", lesson.source));
        let is_untouched = !source.exists()
            || std::fs::read(&source).is_ok_and(|text| std::fs::read(&pristine).is_ok_and(|original| original == text));
        for path in [&source, &pristine].into_iter().filter(|_| is_untouched) {
            system::replace_file(path, lesson.original.as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(Self { program: source.with_extension(""), source })
    }

    pub fn text(&self) -> Result<String> {
        system::read_text(&self.source, limits::SOURCE_BYTES)
            .with_context(|| format!("cannot read {}", self.source.display()))
    }

    /// The inner error has the compiler's words. The last program that was built then stays.
    pub fn build(&self) -> Result<Result<(), String>> {
        let ending = self.source.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let (variable, usual): (&str, &[&str]) = match ending.as_str() {
            "c" if self.source.extension() == Some("c".as_ref()) => ("MPICC", &["mpicc"]),
            "c" | "cpp" | "cc" | "cxx" => ("MPICXX", &["mpicxx", "mpic++"]),
            "f" | "f90" | "f95" | "f03" | "f08" => ("MPIFC", &["mpif90", "mpifort"]),
            _ => bail!("{} does not end in .c, .cpp or .f90", self.source.display()),
        };
        let cure = format!(
            "install an MPI (on Debian or Ubuntu: apt install libopenmpi-dev gfortran gdb), load its module, or set {variable}"
        );
        let mut compiler =
            system::tool(&[variable], usual).with_context(|| format!("there is no {}; {cure}", usual[0]))?;
        let fresh = self.program.with_extension("new");
        compiler
            .current_dir(self.source.with_file_name(""))
            .args(["-g", "-O0"])
            .arg(self.source.file_name().unwrap_or_default());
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
