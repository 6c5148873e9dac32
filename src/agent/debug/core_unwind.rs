//! gdb as the unwinder of last resort. It is given a core file, and never touches the rank.

use std::os::fd::AsRawFd;

use itertools::Itertools;

use super::file_search::unresolvable_root;
use super::inferior::{Failure, list_frames};
use super::liveness::Liveness;
use crate::agent::rank::Context;
use crate::agent::stack::{AddressSpace, Backtrace, CoreFile, LOOK_DEPTH, Symboliser};
use crate::gdbmi::{Gdb, MiCommand};
use crate::system;

/// The stacks of the core file's `threads`.
pub async fn unwind_core(
    core: &CoreFile,
    threads: usize,
    space: &AddressSpace,
    context: &Context,
) -> Result<Vec<Backtrace>, String> {
    let _turn = context.gdb_starts.acquire().await;
    let liveness = Liveness { board: &context.board, rank: None };
    let mut gdb = context.gdb.start(liveness, |command| _ = command.kill_on_drop(true)).await?.gdb;
    let stacks = liveness.unless_hung(gdb.pid(), unwind(&mut gdb, core, threads, space, context)).await;
    gdb.kill().await;
    stacks.map_err(|why| format!("gdb cannot unwind it: {why}"))
}

async fn unwind(
    gdb: &mut Gdb,
    core: &CoreFile,
    threads: usize,
    space: &AddressSpace,
    context: &Context,
) -> Result<Vec<Backtrace>, Failure> {
    let file = system::memory_file("pdbg-core", &core.bytes).map_err(|error| Failure::Broken(error.to_string()))?;
    gdb.run(&MiCommand::console(&format!("core-file /proc/{}/fd/{}", std::process::id(), file.as_raw_fd()))).await?;
    let mut run =
        async |command: &MiCommand| Ok(Failure::tolerate(gdb.run(command).await.map_err(Failure::from))?.ok());
    let Some(pid) = space.executable_module().map(|module| module.pid) else { return Ok(Vec::new()) };
    let (root, _keeps_root) = unresolvable_root(pid);
    run(&MiCommand::console("set debug-file-directory")).await?;
    for module in core.words.iter().filter_map(|&word| space.module_at(word)).unique_by(|module| module.file_id) {
        let Some(binary) = context.binaries.get(module).filter(|_| !module.code.is_empty()) else { continue };
        let path = match module.is_recorder() {
            true => crate::agent::recorder::path_in(pid),
            false => format!("{root}{}", module.path),
        };
        let (path, shift) =
            (shlex::try_quote(&path).unwrap_or_default(), module.range.start.wrapping_sub(binary.base()));
        run(&MiCommand::console(&format!("add-symbol-file {path} -o {shift:#x}"))).await?;
    }
    let symboliser = Symboliser { space, binaries: &context.binaries };
    let mut stacks = Vec::new();
    for thread in 1..=threads as u32 {
        let (mut frames, cut) = list_frames(thread, LOOK_DEPTH, &mut run).await?;
        symboliser.rename(&mut frames);
        stacks.push(Backtrace::new(frames, cut, &symboliser, &context.user_code));
    }
    Ok(stacks)
}
