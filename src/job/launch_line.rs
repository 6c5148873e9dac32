//! A launcher's command line, and where in it the programs start.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;

use super::python;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Dialect {
    Salloc,
    Srun,
    Mpirun,
    Flux,
    /// `ibrun`, `aprun` and `lrun`.
    Vendor,
    Jsrun,
    Torchrun,
}

impl Dialect {
    fn of(word: &OsStr) -> Option<Self> {
        let name = Path::new(word).file_name()?.to_str()?;
        let suffixed = |base: &str| name.strip_prefix(base).is_some_and(|rest| !rest.starts_with(char::is_alphabetic));
        match name {
            "salloc" => Some(Self::Salloc),
            "flux" => Some(Self::Flux),
            "ibrun" | "aprun" | "lrun" => Some(Self::Vendor),
            "jsrun" => Some(Self::Jsrun),
            "torchrun" | "torch.distributed.run" => Some(Self::Torchrun),
            _ if suffixed("srun") => Some(Self::Srun),
            _ => ["mpirun", "mpiexec", "orterun", "prterun"].into_iter().any(suffixed).then_some(Self::Mpirun),
        }
    }

    /// How many words follow `option` as its values. Listed are the options whose values could be
    /// taken for a program; after any other, a word that is no program is passed over anyway.
    fn values(self, option: &str) -> usize {
        const SLURM: &str = "A B C D F G J L M N S T b c d e i m n o p q r t w x account bb bbf chdir comment \
            constraint cpu-bind distribution epilog error exclude export hint input job-name mpi nodefile nodelist \
            output partition prolog qos reservation task-epilog task-prolog time wckey";
        const MPIRUN: &str = "H N c f n np x am bind-to bootstrap bootstrap-exec default-hostfile envlist \
            errfile-pattern genvlist host hostfile hosts iface launch-agent launcher launcher-exec machinefile map-by \
            outfile-pattern output output-directory output-filename path ppn prefix prepend-pattern rank-by rankfile \
            rf rmk stdin tmpdir tune wd wdir";
        const FLUX: &str = "B N S c g n o q t bank cwd env error input job-name output queue requires setattr setopt";
        const VENDOR: &str = "F L N S T c d e g j m n np o p t cc wdir";
        const JSRUN: &str = "E S U a b c d e g h k l m n o p r t chdir env stdio_input stdio_stderr stdio_stdout";
        const TWO: &str = "mca gmca prtemca pmixmca omca env genv";
        let listed = |names: &str| names.split(' ').any(|name| name == option.trim_start_matches('-'));
        match self {
            Self::Mpirun if listed(TWO) => 2,
            Self::Mpirun => usize::from(listed(MPIRUN)),
            Self::Torchrun => usize::from(!TORCHRUN_FLAGS.contains(&&*option.replace('_', "-"))),
            Self::Flux => usize::from(listed(FLUX)),
            Self::Vendor => usize::from(listed(VENDOR)),
            Self::Jsrun => usize::from(listed(JSRUN)),
            Self::Salloc | Self::Srun => usize::from(listed(SLURM)),
        }
    }
}

const TORCHRUN_FLAGS: &[&str] =
    &["-m", "--module", "--standalone", "--no-python", "--run-path", "--virtual-local-rank"];

#[derive(Clone, Debug)]
pub struct LaunchLine {
    words: Vec<OsString>,
    /// The index of each program: several with `a : b`.
    programs: Vec<usize>,
    /// The launchers in the line, outermost first, each with its index.
    launchers: Vec<(Dialect, usize)>,
    /// The launchers' options, without their values.
    options: Vec<(Dialect, String)>,
    pub environment: Vec<(String, String)>,
}

/// The file that a launcher would run for `word`.
pub fn locate(word: &OsStr) -> Option<PathBuf> {
    which::which(word).or_else(|_| which::which(Path::new(".").join(word))).ok()
}

/// The number of words in `python -m`, if they start a launcher. Else 0.
fn module_prefix(words: &[OsString]) -> usize {
    match words {
        [program, option, module, ..]
            if python::is_interpreter(program) && option == "-m" && Dialect::of(module).is_some() =>
        {
            2
        }
        _ => 0,
    }
}

pub fn require_program(word: &OsStr) -> Result<PathBuf> {
    let name = word.display();
    match locate(word) {
        Some(path) => Ok(path),
        None if Path::new(word).is_file() => {
            bail!("{name} is not executable; compile it (mpicc -g), or for a script run `chmod +x {name}`")
        }
        None => bail!("there is no program {name}; check the path, or build it first"),
    }
}

impl LaunchLine {
    /// Where the launcher is, if `words` are a launch line and not just a program.
    pub fn launcher_index(words: &[OsString]) -> Option<usize> {
        let is_prefix =
            ["env", "time", "timeout", "nice"].iter().any(|prefix| words.first().is_some_and(|word| word == prefix));
        let reach = if is_prefix { words.len() } else { 1 + module_prefix(words) };
        words.iter().take(reach).position(|word| Dialect::of(word).is_some())
    }

    pub fn parse(words: Vec<OsString>) -> Result<Self> {
        let mut line = Self::parse_with(words, |word| locate(word).is_some())?;
        for (dialect, index) in line.launchers.clone() {
            let index =
                index.checked_sub(2).filter(|&before| module_prefix(&line.words[before..]) > 0).unwrap_or(index);
            let name = line.words[index].display();
            let Some(path) = locate(&line.words[index]) else {
                bail!("there is no launcher {name} on PATH; load your MPI's or Slurm's module, or give its full path");
            };
            if dialect == Dialect::Torchrun {
                let interpreter = std::env::var_os("PYTHON_EXEC").or_else(|| python::interpreter_of(&path));
                line.spell_out_python(interpreter.unwrap_or("python3".into()))?;
            }
        }
        // With another working folder or search path, only the launcher can tell.
        if !line.has_option(None, &["D", "chdir", "cwd", "wd", "wdir", "path"]) {
            line.programs.iter().try_for_each(|&index| require_program(&line.words[index]).map(drop))?;
        }
        Ok(line)
    }

    /// torchrun would give the shim to Python. So it is told to start a program, and Python comes after the shim.
    fn spell_out_python(&mut self, interpreter: OsString) -> Result<()> {
        let has = |names: &[&str]| {
            self.options.iter().any(|(of, name)| *of == Dialect::Torchrun && names.contains(&&*name.replace('_', "-")))
        };
        let (Some(&(_, launcher)), Some(script)) = (self.launchers.last(), self.programs.last().copied()) else {
            return Ok(());
        };
        if has(&["--no-python"]) {
            return Ok(());
        }
        let is_module = has(&["-m", "--module"]);
        if !is_module && !Path::new(&self.words[script]).exists() {
            bail!("there is no script {}; check the path", self.words[script].display());
        }
        let mut options = self.words[launcher + 1..script].to_vec();
        options.retain(|word| !["-m", "--module", "--run-path", "--run_path"].iter().any(|flag| word == flag));
        options.push("--no-python".into());
        self.programs = vec![launcher + 1 + options.len()];
        let python = [interpreter, "-u".into()].into_iter().chain(is_module.then(|| "-m".into()));
        self.words.splice(launcher + 1..script, options.into_iter().chain(python));
        Ok(())
    }

    fn parse_with(words: Vec<OsString>, is_program: impl Fn(&OsStr) -> bool) -> Result<Self> {
        let start = Self::launcher_index(&words).unwrap_or(0);
        let mut line =
            Self { words, programs: Vec::new(), launchers: Vec::new(), options: Vec::new(), environment: Vec::new() };
        let (mut index, mut dialect) = (start, Dialect::Mpirun);
        loop {
            index += module_prefix(&line.words[index..]);
            if let Some(inner) = Dialect::of(&line.words[index]) {
                dialect = inner;
                line.launchers.push((dialect, index));
                if dialect == Dialect::Flux {
                    index += 1;
                    if line.words.get(index).is_none_or(|word| word != "run") {
                        bail!("of Flux's commands, pdbg launches only through `flux run`");
                    }
                }
            } else {
                line.programs.push(index);
                match line.words[index..].iter().position(|word| word == ":" && dialect != Dialect::Torchrun) {
                    Some(colon) => index += colon,
                    None => return Ok(line),
                }
            }
            index = line.skip_options(dialect, index + 1, &is_program)?;
        }
    }

    /// The index of the first word from `index` on that is no option or value.
    fn skip_options(
        &mut self,
        dialect: Dialect,
        mut index: usize,
        is_program: &impl Fn(&OsStr) -> bool,
    ) -> Result<usize> {
        let mut may_be_value = false;
        while let Some(word) = self.words.get(index) {
            let text = word.to_string_lossy().into_owned();
            if text == "--" && index + 1 < self.words.len() {
                // Not every launcher knows `--`.
                self.words.remove(index);
                return Ok(index);
            }
            if text.starts_with('-') {
                let name = text.split('=').next().unwrap_or_default();
                if ["--multi-prog", "--app", "-configfile"].contains(&name) {
                    bail!(
                        "pdbg cannot see the programs behind {name}; write them out as `a : b`, or start the job and use pdbg attach"
                    );
                }
                let mut values = if text.contains('=') { 0 } else { dialect.values(&text) };
                // Hydra takes both `-genv NAME VALUE` and `-genv NAME=VALUE`.
                let joined = self.words.get(index + 1).is_some_and(|next| next.as_encoded_bytes().contains(&b'='));
                values -= usize::from(values == 2 && joined);
                may_be_value = values == 0 && !text.contains('=') && dialect != Dialect::Torchrun;
                self.options.push((dialect, name.to_owned()));
                index += 1 + values;
                continue;
            }
            let rest = &self.words[index + 1..];
            let dashes_follow = rest.windows(2).any(|pair| pair[0] == "--" && is_program(&pair[1]));
            let looks_like_program = is_program(word) || text.starts_with("./") || Dialect::of(word).is_some();
            if !may_be_value || rest.is_empty() || (looks_like_program && !dashes_follow) {
                return Ok(index);
            }
            may_be_value = false;
            index += 1;
        }
        bail!("the launch line names no program; put `--` before it, as in: pdbg run mpirun -n 4 -- ./app")
    }

    fn has_option(&self, dialect: Option<Dialect>, names: &[&str]) -> bool {
        self.options.iter().filter(|(of, _)| dialect.is_none_or(|wanted| wanted == *of)).any(|(of, option)| {
            // Slurm's short options may have their value attached: `-oout.txt`.
            let is_short = *of != Dialect::Mpirun && !option.starts_with("--");
            names.contains(&if is_short {
                option.get(1..2).unwrap_or_default()
            } else {
                option.trim_start_matches('-')
            })
        })
    }

    /// Whether the ranks' output goes to files, where pdbg's marks must not end up.
    pub fn redirects_output(&self) -> bool {
        const TO_FILES: &[&str] = &["output-filename", "output-directory", "outfile-pattern", "errfile-pattern"];
        let sends_to_files =
            |word: &OsString| ["file=", "dir=", "directory="].iter().any(|form| word.to_string_lossy().contains(form));
        self.has_option(Some(Dialect::Srun), &["o", "output", "e", "error"])
            || self.has_option(Some(Dialect::Mpirun), TO_FILES)
            || self.has_option(Some(Dialect::Torchrun), &["r", "redirects", "t", "tee"])
            || self.has_option(Some(Dialect::Flux), &["output", "error"])
            || self.has_option(Some(Dialect::Jsrun), &["o", "stdio_stdout", "k", "stdio_stderr"])
            || self.words.windows(2).any(|pair| pair[0] == "--output" && sends_to_files(&pair[1]))
    }

    /// Whether the line asks Slurm for nodes of its own.
    pub fn allocates(&self, in_allocation: bool) -> bool {
        self.launchers
            .iter()
            .any(|&(dialect, _)| dialect == Dialect::Salloc || (dialect == Dialect::Srun && !in_allocation))
    }

    /// What the line gives to Slurm's `-M`.
    pub fn cluster(&self) -> Option<String> {
        let (_, start) =
            self.launchers.first().filter(|(dialect, _)| matches!(dialect, Dialect::Salloc | Dialect::Srun))?;
        let words = self.words[*start..*self.programs.first()?].iter().filter_map(|word| word.to_str());
        let value = |(word, next): (&str, &str)| match word {
            "-M" | "--cluster" | "--clusters" => Some(next.to_owned()),
            _ => {
                ["-M", "--cluster=", "--clusters="].iter().find_map(|start| word.strip_prefix(start)).map(str::to_owned)
            }
        };
        words.chain([""]).tuple_windows().find_map(value)
    }

    pub fn launcher_name(&self) -> String {
        let word = &self.words[self.launchers.first().map_or(0, |&(_, index)| index)];
        Path::new(word).file_name().unwrap_or(word).display().to_string()
    }

    /// The line with `shim` before each program.
    pub fn with_shim(&self, shim: &[OsString], has_input: bool) -> Vec<OsString> {
        // srun gives its input to every task, the other launchers to rank 0.
        let broadcasts = has_input && !self.has_option(Some(Dialect::Srun), &["i", "input"]);
        let mut words = Vec::new();
        for (index, word) in self.words.iter().enumerate() {
            if self.programs.contains(&index) {
                words.extend_from_slice(shim);
            }
            words.push(word.clone());
            if broadcasts && self.launchers.contains(&(Dialect::Srun, index)) {
                words.push("--input=0".into());
            }
        }
        words
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<LaunchLine> {
        let programs = ["./app", "./b", "app", "node", "test", "python3"];
        LaunchLine::parse_with(line.split(' ').map(Into::into).collect(), |word| programs.iter().any(|p| word == *p))
    }

    #[test]
    fn the_shim_goes_before_each_program() {
        for expected in [
            "mpirun -n 8 --map-by node @ ./app -n 3",
            "/opt/bin/mpirun.openmpi --oversubscribe --mca btl self -x A=1 @ app",
            "mpiexec -genv A=1 -genv B test -n 1 @ ./app x : -n 2 @ ./b",
            "mpirun --timeout 60 @ python3 x.py",
            "salloc -N2 -p test srun -l --ntasks 4 --mpi=pmi2 @ ./app",
            "srun -n1 mpirun -n 8 @ ./app -- x",
            "flux run -N2 -n 4 -o mpi=none --label-io @ ./app",
            "ibrun -n 8 -o 0 @ ./app",
            "aprun -n 64 -N 32 -cc depth @ ./app : -n 1 @ ./b",
            "jsrun -n 2 -a 6 -c7 -b packed:1 --smpiargs=-gpu @ ./app",
            "lrun -N2 -T4 @ ./app",
            "timeout 60 srun -n2 @ ./missing",
        ] {
            let words = parse(&expected.replace("@ ", "")).unwrap().with_shim(&["@".into()], false);
            assert_eq!(words.join(OsStr::new(" ")), expected);
        }
    }

    #[test]
    fn torchrun_starts_the_shim_and_that_starts_python() {
        for (line, expected) in [
            (
                "srun -N2 torchrun --nnodes 2 --standalone Cargo.toml -m",
                "srun -N2 torchrun --nnodes 2 --standalone --no-python @ py -u Cargo.toml -m",
            ),
            (
                "python3 -m torch.distributed.run -m fit : x",
                "python3 -m torch.distributed.run --no-python @ py -u -m fit : x",
            ),
            ("torchrun --no_python --nproc-per-node=2 ./app", "torchrun --no_python --nproc-per-node=2 @ ./app"),
        ] {
            let mut line = parse(line).unwrap();
            line.spell_out_python("py".into()).unwrap();
            assert_eq!(line.with_shim(&["@".into()], false).join(OsStr::new(" ")), expected);
        }
    }

    #[test]
    fn two_dashes_settle_a_doubt() {
        let words = parse("mpirun --novel node -- ./app").unwrap().with_shim(&["@".into()], false);
        assert_eq!(words.join(OsStr::new(" ")), "mpirun --novel node @ ./app");
    }

    #[test]
    fn a_line_without_a_program_is_refused() {
        for line in
            ["mpirun", "mpirun -n 4", "mpirun -n 1 ./app :", "srun --multi-prog ./app", "flux", "flux submit ./app"]
        {
            assert!(parse(line).is_err(), "{line}");
        }
    }

    #[test]
    fn the_cluster_of_a_line_is_read() {
        for line in ["salloc -M far srun ./app", "srun -n2 -Mfar ./app", "salloc --clusters=far mpirun ./app"] {
            assert_eq!(parse(line).unwrap().cluster().as_deref(), Some("far"), "{line}");
        }
        assert_eq!(parse("srun -n2 ./app -M far").unwrap().cluster(), None);
    }

    #[test]
    fn output_to_files_is_noticed() {
        assert!(parse("srun -oout.%t ./app").unwrap().redirects_output());
        assert!(parse("mpirun --output-filename logs ./app").unwrap().redirects_output());
        assert!(!parse("srun --overlap --label ./app -o x").unwrap().redirects_output());
    }
}
