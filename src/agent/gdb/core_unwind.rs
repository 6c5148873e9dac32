//! gdb as the unwinder of last resort. It is given a core file, and never touches the rank.

use std::os::fd::AsRawFd;

use itertools::Itertools;

use super::core_file::CoreFile;
use super::failure::Failure;
use super::file_search::unresolvable_root;
use super::frames::{self, list_frames};
use super::liveness::Liveness;
use crate::agent::context::Context;
use crate::gdbmi::MiCommand;
use crate::model::Rank;
use crate::symbols::PythonFrames;
use crate::symbols::{Backtrace, LOOK_DEPTH, Symbols};
use crate::system;
use crate::target::{LiveTarget, Module, Target, recorder_path};

/// The stacks of the target's threads, or none if there is no room for a gdb.
pub async fn unwind_core(
    context: &Context,
    rank: Rank,
    core: CoreFile,
    target: &LiveTarget,
    python: Vec<PythonFrames>,
) -> Result<Vec<Backtrace>, String> {
    let _turn = context.gdb_starts.acquire().await;
    let counted = context.memory.count_unasked();
    if let Err(why) = context.memory.allow(&context.symbols, 0, counted.number()).await {
        context.outbox.warn(
            rank,
            format!("its stack is cut, since only gdb can unwind it, and {why}; --no-memory-check overrules that"),
        );
        return Ok(Vec::new());
    }
    let liveness = Liveness { outbox: &context.outbox, rank: None };
    let mut gdb = context.gdb.start(liveness, |command| _ = command.kill_on_drop(true)).await?.gdb;
    let (root, _keeps_root) = unresolvable_root(target.pid);
    let (CoreFile { bytes, words }, recorder) = (core, recorder_path(target.pid));
    let files = context.symbols.read(target, move |symbols| symbol_files(symbols, &words, &root, &recorder)).await;
    let (pid, threads) = (gdb.pid(), target.threads().len() as u32);
    let work = async {
        let file = system::memory_file("pdbg-core", &bytes).map_err(|error| Failure::Broken(error.to_string()))?;
        gdb.run(&MiCommand::console(&format!("core-file /proc/{}/fd/{}", std::process::id(), file.as_raw_fd())))
            .await?;
        let mut run =
            async |command: &MiCommand| Ok(Failure::tolerate(gdb.run(command).await.map_err(Failure::from))?.ok());
        for line in std::iter::once("set debug-file-directory".to_owned()).chain(files) {
            run(&MiCommand::console(&line)).await?;
        }
        let mut stacks = Vec::new();
        for thread in 1..=threads {
            stacks.push(list_frames(thread, LOOK_DEPTH, &mut run).await?);
        }
        Ok(stacks)
    };
    let stacks = liveness.unless_hung(pid, work).await;
    gdb.kill().await;
    let stacks = stacks.map_err(|why| format!("gdb cannot unwind it: {why}"))?;
    Ok(context
        .symbols
        .read(target, |symbols| {
            stacks.into_iter().zip(python).map(|(listed, python)| frames::backtrace(symbols, listed, python)).collect()
        })
        .await)
}

/// gdb's commands that load the files which `words` point into.
fn symbol_files(symbols: &Symbols<'_>, words: &[u64], root: &str, recorder: &str) -> Vec<String> {
    let command = |module: &Module| {
        let shift = module.range.start.wrapping_sub(symbols.binary(module)?.base());
        let path = if module.is_recorder() { recorder.to_owned() } else { format!("{root}{}", module.path) };
        Some(format!("add-symbol-file {} -o {shift:#x}", shlex::try_quote(&path).ok()?))
    };
    let modules =
        words.iter().filter_map(|&word| symbols.mappings().module_at(word)).unique_by(|module| module.file_id);
    modules.filter(|module| !module.code.is_empty()).filter_map(command).collect()
}
