//! Starts a gdb for a process or a core, and attaches it.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::rc::Rc;
use std::sync::Arc;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::Command;

use super::Inferior;
use crate::agent::context::Context;
use crate::agent::gdb::choice::{self, StartedGdb};
use crate::agent::gdb::core_loading;
use crate::agent::gdb::crash_causes::CRASH_SIGNALS;
use crate::agent::gdb::failure::Failure;
use crate::agent::gdb::file_search::FileSearch;
use crate::agent::gdb::libraries::Libraries;
use crate::agent::gdb::liveness::Liveness;
use crate::agent::gdb::stepped_stack::SteppedStack;
use crate::agent::gdb::stop::{Stop, StopReader};
use crate::agent::protect::Protection;
use crate::agent::tracee::Tracee;
use crate::agent::{preload, valgrind};
use crate::gdbmi::MiCommand;
use crate::model::Rank;
use crate::symbols::Symbols;
use crate::system;
use crate::target::{CoreTarget, LiveTarget, RECORDER_DESCRIPTOR, Target, recorder_path};

/// Each may be unknown to an older gdb, which is no reason to stop.
const SETTINGS: &[&str] = &[
    "set mi-async on",
    "set print finish off",
    "set style enabled off",
    "set unwindonsignal on",
    // A rank that loses its gdb during a displaced step runs on at the wrong address.
    "set displaced-stepping off",
    "handle all SIGINT nostop noprint pass",
    // A pause is a SIGSTOP that is not passed on. gdb's own way, SIGINT, can be blocked or waited for.
    "handle SIGSTOP stop print nopass",
];

impl Inferior {
    /// Starts a gdb for the process, without attaching yet.
    pub async fn start(
        rank: Rank,
        process: Pid,
        context: Rc<Context>,
        protection: Option<&Protection>,
    ) -> Result<Self, Failure> {
        let target = LiveTarget::of(process);
        let pid = target.pid;
        // The rank's list of libraries names the recorder by a descriptor.
        let recorder = File::open(recorder_path(pid)).ok().filter(|_| preload::is_passed_to(pid));
        let files = FileSearch::new(pid);
        let libraries =
            context.gdb_libraries.as_ref().map_err(|error| Failure::Broken(format!("it gets no gdb: {error}")))?;
        let prepare = |command: &mut Command| {
            command.current_dir(files.working_folder());
            libraries.preload_into(command, protection.is_some_and(|protection| protection.handler.is_some()));
            protection.into_iter().for_each(|protection| protection.extend_to(command));
            system::pass_on(command, recorder.iter().map(|file| (file.as_raw_fd(), RECORDER_DESCRIPTOR)).collect());
        };
        let liveness = Liveness { outbox: &context.outbox, rank: None };
        let mut started = context.gdb.start(liveness, prepare).await.map_err(Failure::Broken)?;
        let version = started.version;
        let examine = move |symbols: &Symbols<'_>| {
            symbols.executable().map_or((Vec::new(), true), |program| {
                (choice::faults(version, &program), !program.has_own_debug_information())
            })
        };
        let (mut faults, needs_debug_folder) = context.symbols.read(&target, examine).await;
        if target.mappings().is_under_valgrind {
            faults.extend(started.fault_under_valgrind(liveness).await);
        }
        for fault in faults {
            context.outbox.warn(rank, format!("{} {fault}", started.title));
        }
        let mut inferior = Self {
            process,
            pid,
            files,
            trap_handler: protection.and_then(|protection| protection.handler),
            patch_space: protection.and_then(|protection| protection.handler?.patch_space()),
            blocks_signals: protection.is_some_and(|protection| protection.handler.is_some()),
            is_remote: target.mappings().is_under_valgrind,
            ..Self::new(started, target.share(), context)
        };
        let files = inferior.files.setup(inferior.target.mappings(), needs_debug_folder);
        inferior.set_up(files).await.map(|()| inferior)
    }

    fn new(
        StartedGdb { gdb, path, title, version }: StartedGdb,
        target: Arc<dyn Target>,
        context: Rc<Context>,
    ) -> Self {
        Self {
            process: Pid::this(),
            pid: Pid::this(),
            context,
            forbids_calls: false,
            description: format!("{title} at {path}"),
            version,
            gdb,
            files: FileSearch::new(Pid::this()),
            trap_handler: None,
            patch_space: None,
            blocks_signals: false,
            is_remote: false,
            running: false,
            last_stopped: Self::MAIN_THREAD,
            calling: false,
            threads: BTreeSet::new(),
            target,
            libraries: Libraries::default(),
            stepped_stack: SteppedStack::default(),
            stops: StopReader::default(),
        }
    }

    async fn set_up(&mut self, commands: Vec<MiCommand>) -> Result<(), Failure> {
        let crashes = format!("handle {} stop print pass", CRASH_SIGNALS.map(Signal::as_str).join(" "));
        for command in SETTINGS.iter().copied().chain([&*crashes]).map(MiCommand::console).chain(commands) {
            self.try_run(&command).await?;
        }
        self.forbids_calls = self.try_run(&MiCommand::console("set may-call-functions off")).await?.is_some();
        Ok(())
    }

    /// `on_stacks` are the addresses of its frames. It can only be read, and then discarded.
    pub async fn open_core(
        core: CoreTarget,
        on_stacks: Vec<u64>,
        context: Rc<Context>,
    ) -> Result<(Self, std::fs::File), Failure> {
        let liveness = Liveness { outbox: &context.outbox, rank: None };
        let started =
            context.gdb.start(liveness, |command| _ = command.kill_on_drop(true)).await.map_err(Failure::Broken)?;
        let (mut inferior, file) = (Self::new(started, core.share(), context), core_loading::file_of(&core)?);
        let commands = |lines: Vec<String>| lines.iter().map(|line| MiCommand::console(line)).collect();
        inferior.set_up(commands(core_loading::before_core())).await?;
        inferior.run(&MiCommand::console(&core_loading::load(&file))).await?;
        inferior.threads = (1..=core.threads().len() as u32).collect();
        let files = inferior.with_symbols(move |symbols| core_loading::after_core(symbols, &core, &on_stacks)).await;
        inferior.set_up(commands(files)).await.map(|()| (inferior, file))
    }

    /// Takes the process over from the agent's own hold.
    pub async fn attach(&mut self, tracee: Tracee) -> Result<(), Failure> {
        let command = if self.is_remote {
            drop(tracee);
            MiCommand::console(&format!("target remote {}", valgrind::remote_target(self.pid)))
        } else {
            tracee.hand_over();
            MiCommand::new("-target-attach").number(self.pid.as_raw().unsigned_abs())
        };
        self.run(&command).await?;
        if let Stop::Failed(why) = self.await_stop().await? {
            return Err(Failure::Refused(why));
        }
        self.libraries.have_changed = true;
        let _ = kill(self.pid, Signal::SIGCONT);
        Ok(())
    }
}
