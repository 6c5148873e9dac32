//! Every thread of a rank under gdb, in the form that the agent's own unwinder gives.

use nix::unistd::Pid;

use super::inferior::{Failure, Inferior};
use crate::agent::glimpse::{Glimpse, Thread};
use crate::agent::stack::{self, AddressSpace, LOOK_DEPTH, Memory, Registers};
use crate::gdbmi::MiCommand;
use crate::model::{Frame, ThreadRow};
use crate::wire::{Answer, Outcome};

/// gdb's numbers for x86-64's registers, in DWARF's order.
const REGISTERS: [u32; 17] = [0, 3, 2, 1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16];

async fn registers(inferior: &mut Inferior, thread: u32) -> Result<Option<Registers>, Failure> {
    let list = MiCommand::new("-data-list-register-values x").numbers(REGISTERS).in_frame(thread, 0);
    let response = inferior.try_run(&list).await?.filter(|_| cfg!(target_arch = "x86_64"));
    Ok(response.and_then(|response| {
        response
            .fields
            .list("register-values")
            .map(|register| register.address("value"))
            .collect::<Vec<_>>()
            .try_into()
            .ok()
    }))
}

pub async fn list(inferior: &mut Inferior, chosen: u32) -> Result<Vec<Outcome>, Failure> {
    let mut rows = Vec::new();
    for number in inferior.threads() {
        let stack = inferior.backtrace(number, LOOK_DEPTH).await?;
        // MPI's own threads are each at some moment of their loops, so they go by their outermost library.
        let owner = stack
            .frames
            .iter()
            .rev()
            .filter_map(|raw| raw.frame.library.clone())
            .find(|name| !name.starts_with("libc.") && !name.starts_with("libpthread"));
        let helper = || Frame { function: "(not in your code)".to_owned(), library: owner, ..Frame::default() };
        let frame = stack.user_frame(0).map_or_else(helper, |(_, frame)| frame.clone());
        rows.push(Ok(Answer::Thread(ThreadRow {
            number,
            is_chosen: number == chosen,
            frame,
            mpi_call: stack.mpi_call.map(|(_, name)| name),
        })));
    }
    Ok(rows)
}

/// `place` is gdb's number for the thread that gives the rank its place.
pub async fn glimpse(inferior: &mut Inferior, place: u32) -> Result<Glimpse, Failure> {
    let (context, pid) = (inferior.context.clone(), inferior.pid);
    let mut glimpse = Glimpse { space: AddressSpace::read(pid), threads: Vec::new(), place: 0, selected: 0 };
    let mut memory = Memory::of(pid);
    for listed in inferior.run(&MiCommand::new("-thread-info")).await?.fields.list("threads") {
        let Some(number) = listed.number("id") else { continue };
        // `Thread 0x7f2a (LWP 61)`, or `process 61`.
        let id = listed.text("target-id").and_then(|name| name.split_once("LWP ")?.1.split(')').next()?.parse().ok());
        let unwound = stack::unwind(
            registers(inferior, number).await?,
            LOOK_DEPTH as usize,
            &glimpse.space,
            &context.binaries,
            &mut memory,
        );
        if number == place {
            glimpse.place = glimpse.threads.len();
        }
        glimpse.threads.push(Thread {
            id: id.map_or(pid, Pid::from_raw),
            stack: inferior.backtrace(number, LOOK_DEPTH).await?,
            unwound,
        });
    }
    if glimpse.threads.is_empty() { Err(Failure::Refused("it has exited".to_owned())) } else { Ok(glimpse) }
}
