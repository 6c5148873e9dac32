//! Waits for a rank to fail, and then dumps them all.

use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::{Instant, SystemTime};

use bytemuck::Zeroable;
use futures_util::future::join_all;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{MsgFlags, SockFlag, accept4, getsockopt, recv, send, sockopt};
use nix::unistd::{Pid, getuid};

use super::folder::Folder;
use super::memory;
use super::notice::{News, Notice};
use crate::agent::discover::{self, Environment, Identity, Launch};
use crate::agent::dump_file::{self, Failure, FailureKind, NodeDump, RankDump};
use crate::agent::rank::with_registers;
use crate::agent::registers;
use crate::agent::tracee::{self, Tracee};
use crate::agent::{error_output, preload};
use crate::model::{Rank, SourceMap};
use crate::observe::ThreadStacks;
use crate::symbols::{Binaries, Symbols, UserCode};
use crate::system;
use crate::target::{CoreThread, LiveTarget, Module, Target, write_core};

/// A process that is linked with the dumper.
struct Member {
    /// `None` once it has ended.
    link: Option<OwnedFd>,
    pid: Pid,
    /// Of an MPI program that has not said that it ends.
    rank: Option<Rank>,
    failure: Option<Failure>,
    is_in_a_hurry: bool,
}

impl Member {
    fn listen(&mut self) {
        let mut notice = Notice::zeroed();
        while let Some(link) = &self.link {
            match recv(link.as_raw_fd(), bytemuck::bytes_of_mut(&mut notice), MsgFlags::MSG_DONTWAIT) {
                Err(Errno::EAGAIN) => return,
                Ok(1..) => match notice.news() {
                    News::Starts { has_mpi } => {
                        let environment = has_mpi.then(|| Environment::of(self.pid));
                        self.rank = environment
                            .filter(|environment| environment.variables().next().is_some())
                            .map(|environment| Identity::of_shim(&environment).rank);
                    }
                    News::Ends => self.rank = None,
                    News::Fails { kind, is_in_a_hurry } => {
                        (self.failure, self.is_in_a_hurry) =
                            (Some(Failure { time: milliseconds(), thread: notice.thread as i32, kind }), is_in_a_hurry);
                    }
                },
                _ => {
                    let vanished =
                        self.rank.map(|_| Failure { time: milliseconds(), thread: 0, kind: FailureKind::Vanished });
                    (self.link, self.failure) = (None, self.failure.or(vanished));
                }
            }
        }
    }

    /// It goes on, and prints this.
    fn release(&mut self, text: &str) {
        if let Some(link) = self.link.take() {
            let _ = send(
                link.as_raw_fd(),
                format!("{text:.900}\0").as_bytes(),
                MsgFlags::MSG_NOSIGNAL | MsgFlags::MSG_DONTWAIT,
            );
        }
    }
}

fn milliseconds() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

pub fn serve(listener: &OwnedFd, folder: &Folder, identity: &Identity, user_code: &[String]) -> io::Result<()> {
    system::raise_descriptor_limit()?;
    let (mut members, mut last_look) = (Vec::<Member>::new(), Instant::now());
    let binaries = Binaries::new(UserCode::new(user_code), SourceMap::default(), preload::LIBRARIES.into());
    loop {
        let links = members.iter().flat_map(|member| &member.link).chain([listener]);
        let mut watched: Vec<PollFd<'_>> = links.map(|link| PollFd::new(link.as_fd(), PollFlags::POLLIN)).collect();
        let _ = poll(&mut watched, folder.between_looks().and_then(|pause| PollTimeout::try_from(pause).ok()));
        if watched.pop().is_some_and(|listener| listener.any() == Some(true)) {
            let link = accept4(listener, SockFlag::SOCK_CLOEXEC)?;
            let owner = getsockopt(&link, sockopt::PeerCredentials)?;
            let member = Member {
                link: Some(link),
                pid: Pid::from_raw(owner.pid()),
                rank: None,
                failure: None,
                is_in_a_hurry: false,
            };
            members.extend(Some(member).filter(|_| owner.uid() == getuid().as_raw()));
            continue;
        }
        members.iter_mut().for_each(Member::listen);
        members.retain(|member| member.link.is_some() || member.failure.is_some());
        let is_due = folder.between_looks().is_some_and(|pause| last_look.elapsed() >= pause);
        let is_marked = is_due && folder.is_marked();
        last_look = if is_due { Instant::now() } else { last_look };
        if is_marked || members.iter().any(|member| member.failure.is_some()) {
            let is_ours =
                |launch: &Launch| members.iter().any(|member| launch.pids.values().any(|&pid| pid == member.pid));
            let launch = discover::launches(&binaries)
                .into_values()
                .find(is_ours)
                .or_else(|| discover::alone(members.first()?.pid, identity));
            // A rank's children fail for reasons of their own.
            let is_rank = |member: &Member| match &launch {
                Some(launch) if member.link.is_none() => {
                    member.rank.is_some_and(|rank| !launch.pids.contains_key(&rank))
                }
                launch => launch.iter().any(|launch| launch.pids.values().any(|&pid| pid == member.pid)),
            };
            members.retain(|member| member.failure.is_none() || is_rank(member));
            if let Some(launch) = launch.filter(|_| is_marked || members.iter().any(|member| member.failure.is_some()))
            {
                return dump(&mut members, &launch, folder, &binaries);
            }
        }
        if members.is_empty() {
            return Ok(());
        }
    }
}

fn is_termination(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Signal(signal) if signal.number == libc::SIGTERM)
}

fn dump(members: &mut [Member], launch: &Launch, folder: &Folder, binaries: &Binaries) -> io::Result<()> {
    let has_crashed = members.iter().flat_map(|member| &member.failure).any(|failure| !is_termination(failure));
    let has_set_mark = has_crashed && folder.set_mark();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _inside = runtime.enter();
    let (children, tasks) = (tracee::watch_children()?, tokio::task::LocalSet::new());
    tasks.spawn_local(children);
    let held = tasks.block_on(&runtime, join_all(launch.pids.values().map(|&pid| Tracee::hold(pid))));
    members.iter_mut().for_each(Member::listen);
    let failure_of = |pid: Pid| members.iter().filter(|member| member.pid == pid).find_map(|member| member.failure);
    let (mut ranks, mut cores, mut places, mut library, mut refusal) = (Vec::new(), Vec::new(), Vec::new(), None, None);
    for ((&rank, &pid), tracee) in launch.pids.iter().zip(&held) {
        let target = tracee.as_ref().map(|tracee| with_registers(&LiveTarget::of(pid), tracee));
        let Ok(target) = target.inspect_err(|error| refusal = Some(format!("rank {rank} cannot be read: {error}")))
        else {
            continue;
        };
        let (failure, clock) = (failure_of(pid), target.clock().unwrap_or(0));
        let core = core_of(&target, binaries, (rank, launch.program.size));
        places.extend(failure.map(|failure| (failure, rank, place_of(&target, binaries, &failure))));
        library = library.or_else(|| packed_recorder(&target));
        ranks.push(RankDump { rank, bytes: core.len() as u64, clock, failure });
        cores.push(core);
    }
    drop(held);
    for Member { rank, failure, .. } in members.iter().filter(|member| member.link.is_none()) {
        let Some((rank, failure)) = rank.zip(*failure).filter(|(rank, _)| !launch.pids.contains_key(rank)) else {
            continue;
        };
        ranks.push(RankDump { rank, bytes: 0, clock: 0, failure: Some(failure) });
        places.push((failure, rank, String::new()));
    }
    let (name, packed) = library.unwrap_or_default();
    let program = &launch.program;
    let job = program.steps.first().map(|step| step.job.to_string());
    let pids: Vec<Pid> = launch.pids.values().copied().collect();
    let errors = if program.is_python { error_output::read(&pids, job.as_deref()) } else { Vec::new() };
    let head = dump_file::encode(NodeDump {
        key: program.key.clone(),
        job,
        size: program.size,
        program: program.name.clone(),
        command_line: program.command_lines.join(" : "),
        host: std::env::var("SLURMD_NODENAME").unwrap_or_else(|_| system::host_name()),
        time: milliseconds(),
        library: (name, packed.len() as u64),
        ranks,
        errors,
    });
    let written = match refusal.filter(|_| cores.is_empty()) {
        Some(why) => Err(why),
        None => folder
            .write(&[head, packed].into_iter().chain(cores).collect::<Vec<_>>())
            .map_err(|error| error.kind().to_string()),
    };
    // One node speaks for the job.
    let first = places.into_iter().min_by_key(|(failure, rank, _)| (is_termination(failure), failure.time, *rank));
    let speaks = has_set_mark || (!has_crashed && program.ranks.contains(0) && !folder.is_marked());
    let mut text =
        first.filter(|_| speaks).map(|(failure, rank, place)| words(&failure, rank, &place, folder, written));
    for member in members.iter_mut().filter(|member| member.is_in_a_hurry && !has_crashed) {
        member.release(&text.take().unwrap_or_default());
    }
    if has_crashed {
        folder.await_others(has_set_mark);
    }
    match members.iter_mut().find(|member| member.failure.is_some() && member.link.is_some()) {
        Some(member) => member.release(&text.unwrap_or_default()),
        // A rank that is gone prints nothing.
        None => _ = launch.pids.values().next().zip(text).map(|(pid, text)| print_in(*pid, &text)),
    }
    Ok(())
}

fn print_in(pid: Pid, text: &str) -> io::Result<()> {
    io::Write::write_all(&mut std::fs::File::options().append(true).open(format!("/proc/{pid}/fd/2"))?, text.as_bytes())
}

fn words(failure: &Failure, rank: Rank, place: &str, folder: &Folder, written: Result<(), String>) -> String {
    let what = match failure.kind {
        _ if is_termination(failure) => format!("the job got SIGTERM; rank {rank} was"),
        FailureKind::Signal(signal) => format!("rank {rank} got {}", system::signal_name(signal.number)),
        FailureKind::Exit(status) => format!("rank {rank} exits with status {status} before MPI_Finalize"),
        FailureKind::Abort(code) => format!("rank {rank} called MPI_Abort with code {code}"),
        FailureKind::MpiError(_) => format!("rank {rank} met a fatal MPI error"),
        FailureKind::Vanished => format!("rank {rank} was killed, perhaps for memory"),
    };
    let name = folder.name.to_string_lossy();
    let name = shlex::try_quote(&name).unwrap_or_default();
    match written {
        Ok(()) => format!("pdbg: {what}{place}\npdbg: to see every rank, and why: pdbg open {name}\n"),
        Err(why) => format!("pdbg: {what}{place}\npdbg: no dump could be written to {name}: {why}\n"),
    }
}

/// ` in MPI_Recv in main (ring.c:12)`
fn place_of(target: &LiveTarget, binaries: &Binaries, failure: &Failure) -> String {
    let symbols = Symbols::new(target, binaries);
    let Some(stacks) = ThreadStacks::name(&symbols, ThreadStacks::unwind(&symbols), Vec::new()) else {
        return String::new();
    };
    let failed =
        stacks.threads.iter().find(|thread| target.own_id(thread.id) == failure.thread && !is_termination(failure));
    let stack = &failed.unwrap_or(stacks.chosen_thread()).stack;
    let call =
        stack.mpi_call().filter(|_| !matches!(failure.kind, FailureKind::Abort(_))).map(|call| format!(" in {call}"));
    let own = stack.user_frame(0).map(|(_, frame)| match frame.location() {
        Some(location) => format!(" in {} ({location})", frame.function),
        None => format!(" in {}", frame.function),
    });
    call.into_iter().chain(own).collect()
}

fn core_of(target: &LiveTarget, binaries: &Binaries, identity: (Rank, Option<u32>)) -> Vec<u8> {
    let thread =
        |id: i32| Some(CoreThread { id: target.own_id(id), registers: registers::general(Pid::from_raw(id))? });
    let threads: Vec<CoreThread> = target.threads().iter().filter_map(|own| thread(own.id)).collect();
    let modules: Vec<&Module> = target.mappings().modules().filter(|module| !module.code.is_empty()).collect();
    write_core(&threads, &modules, &memory::choose(target, binaries, identity))
}

/// Whoever opens the dump may have another pdbg.
fn packed_recorder(target: &LiveTarget) -> Option<(String, Vec<u8>)> {
    let (module, mut packed) = (target.mappings().recorder()?, Vec::new());
    let (_, bytes) = preload::LIBRARIES.iter().find(|(name, _)| *name == module.name())?;
    flate2::read::GzEncoder::new(*bytes, flate2::Compression::fast()).read_to_end(&mut packed).ok()?;
    Some((module.path.clone(), packed))
}
