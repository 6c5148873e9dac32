//! Lets a rank load libraries without gdb's knowledge, and tells gdb of them afterwards.
//!
//! gdb stops every thread twice for each `dlopen` and `dlclose`, and has no setting against that.

use super::Inferior;
use crate::agent::gdb::failure::Failure;
use crate::gdbmi::MiCommand;
use crate::target::{LiveTarget, Memory, NATIVE, ProcessMemory, Target};

impl Inferior {
    /// Comes last before a resume. gdb's breakpoints in the dynamic loader are out until the rank's next stop.
    /// `breakpoint` is any that is enabled.
    pub async fn hide_loads(&mut self, breakpoint: u32) -> Result<(), Failure> {
        let Some(listed) = self.try_run(&MiCommand::console("maint info breakpoints")).await? else { return Ok(()) };
        let memory = ProcessMemory::for_writing(self.pid);
        let with_code = |site: u64| Some((site, memory.copy(site, NATIVE.trap_instruction.len())?));
        let originals: Vec<(u64, Vec<u8>)> = loader_sites(&listed.console).filter_map(with_code).collect();
        // gdb would insert them as it resumes the rank, which is too late to take them out without a race.
        self.try_run(&MiCommand::console("set breakpoint always-inserted on")).await?;
        self.try_run(&MiCommand::new("-break-enable").number(breakpoint)).await?;
        self.try_run(&MiCommand::console("set breakpoint always-inserted off")).await?;
        for (site, original) in originals {
            self.libraries.are_hidden |= memory.write(site, &original).is_ok();
        }
        Ok(())
    }

    /// Comes first after a stop.
    pub async fn reveal_loads(&mut self) -> Result<(), Failure> {
        if !std::mem::take(&mut self.libraries.are_hidden) {
            return Ok(());
        }
        self.target = LiveTarget::of(self.process).share();
        // `sharedlibrary` would trust the list that gdb has kept from the loader's probes. Setting this path drops it.
        let search = match self.files.update(self.target.mappings()) {
            Some(search) => search,
            None => {
                let shown = self.run(&MiCommand::new("-gdb-show solib-search-path")).await?;
                MiCommand::console(&format!("set solib-search-path {}", shown.fields.text("value").unwrap_or_default()))
            }
        };
        self.try_run(&search).await?;
        self.take_notifications();
        Ok(())
    }

    /// Since the rank was resumed, or this was last asked.
    pub fn has_loaded(&mut self) -> bool {
        let paths = |target: &dyn Target| -> Vec<String> {
            target.mappings().modules().map(|module| module.path.clone()).collect()
        };
        if self.libraries.are_hidden {
            let before = std::mem::replace(&mut self.target, LiveTarget::of(self.process).share());
            return paths(&*before) != paths(&*self.target);
        }
        std::mem::take(&mut self.libraries.has_loaded)
    }

    /// Those that were put off.
    pub async fn read_libraries(&mut self) -> Result<(), Failure> {
        let Some(read) = self.libraries.read() else { return Ok(()) };
        self.try_run(&read).await.map(drop)
    }
}

/// In the table of `maint info breakpoints`.
fn loader_sites(table: &str) -> impl Iterator<Item = u64> {
    table.lines().filter_map(|line| {
        let address = line.split_once(" shlib events ")?.1.split_whitespace().find_map(|word| word.strip_prefix("0x"));
        u64::from_str_radix(address?, 16).ok()
    })
}
