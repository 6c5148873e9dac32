//! The agent's standard streams, each on a thread of its own. The heartbeat goes on while another
//! thread waits for a file system, and says so.

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::Instant;

use nix::unistd::Pid;
use tokio::sync::{mpsc, oneshot};

use crate::model::limits;
use crate::system;
use crate::wire::{self, Address, Decoder, FromAgent, Greeting, ToAgent};

pub struct Streams {
    pub inbox: mpsc::UnboundedReceiver<ToAgent>,
    pub outbox: Sender<FromAgent>,
    /// Ends once `FromAgent::Left` is written.
    pub written: oneshot::Receiver<io::Result<()>>,
}

impl Streams {
    pub fn open(address: Address) -> io::Result<Self> {
        let ((incoming, inbox), (outbox, outgoing)) = (mpsc::unbounded_channel(), std::sync::mpsc::channel());
        let (done, written) = oneshot::channel();
        std::thread::Builder::new().spawn(move || read(address, &incoming))?;
        std::thread::Builder::new().spawn(move || done.send(write(address, &outgoing)))?;
        Ok(Self { inbox, outbox, written })
    }
}

fn read(address: Address, incoming: &mpsc::UnboundedSender<ToAgent>) {
    let (mut stdin, mut decoder, mut line) = (io::stdin().lock(), Decoder::default(), Vec::new());
    while (&mut stdin).take(limits::OUTPUT_LINE_BYTES as u64).read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
        let Ok(message) = ToAgent::from_line(&mut decoder, &line, address) else { return };
        message.into_iter().for_each(|message| _ = incoming.send(message));
        line.clear();
    }
}

fn write(address: Address, outgoing: &Receiver<FromAgent>) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let host = std::env::var("SLURMD_NODENAME").unwrap_or_else(|_| system::host_name());
    let greeting = Greeting::Ready { host, job: slurm_job(), build: system::build_id()? };
    stdout.write_all(format!("\n{}\n", greeting.line(&address.to_string())).as_bytes())?;
    let mut pulse = Pulse::new();
    loop {
        let mut batch: Vec<FromAgent> =
            match outgoing.recv_timeout(pulse.next.saturating_duration_since(Instant::now())) {
                Ok(first) => std::iter::once(first).chain(outgoing.try_iter().take(64)).collect(),
                Err(RecvTimeoutError::Timeout) => Vec::new(),
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            };
        batch.retain(|message| !pulse.absorbs(message));
        batch.extend(pulse.beat());
        stdout.write_all(&batch.iter().flat_map(|message| encode(address, message)).collect::<Vec<u8>>())?;
        if batch.iter().any(|message| matches!(message, FromAgent::Left { .. })) {
            return Ok(());
        }
    }
}

/// Makes one message a second of the main thread's signs of life.
struct Pulse {
    next: Instant,
    work: Option<String>,
    has_ticked: bool,
    has_told: bool,
    /// At the last beat. On a busy node, a single look finds waits that are over in a moment.
    has_waited: bool,
}

impl Pulse {
    fn new() -> Self {
        Self {
            next: Instant::now() + wire::HEARTBEAT,
            work: None,
            has_ticked: true,
            has_told: false,
            has_waited: false,
        }
    }

    fn absorbs(&mut self, message: &FromAgent) -> bool {
        match message {
            FromAgent::Heartbeat => self.has_ticked = true,
            FromAgent::Working(text) => self.work = Some(text.clone()),
            _ => return false,
        }
        true
    }

    fn beat(&mut self) -> Option<FromAgent> {
        (Instant::now() >= self.next).then(|| self.next = Instant::now() + wire::HEARTBEAT)?;
        // The main thread also waits for a child that it starts.
        let waiters = if std::mem::take(&mut self.has_ticked) {
            vec![Pid::this()]
        } else {
            system::with_descendants(Pid::this())
        };
        let own = waiters.into_iter().find_map(system::file_wait).map(|wait| format!("pdbg {wait}"));
        Some(self.message(own))
    }

    /// `own` is what pdbg itself waits for at this beat.
    fn message(&mut self, own: Option<String>) -> FromAgent {
        let has_waited = std::mem::replace(&mut self.has_waited, own.is_some());
        let work = own.filter(|_| has_waited).or(self.work.take());
        match std::mem::replace(&mut self.has_told, work.is_some()) {
            false if work.is_none() => FromAgent::Heartbeat,
            _ => FromAgent::Working(work.unwrap_or_default()),
        }
    }
}

/// The job that this process counts as part of. `pam_slurm_adopt` puts a login into the user's newest one.
fn slurm_job() -> Option<u64> {
    let groups = system::proc_text(Pid::this(), "cgroup");
    let by_group = groups.split(['/', '\n']).find_map(|folder| folder.strip_prefix("job_")?.parse().ok());
    by_group.or_else(|| std::env::var("SLURM_JOB_ID").ok()?.parse().ok())
}

fn encode(address: Address, message: &FromAgent) -> Vec<u8> {
    wire::encode(address, message).unwrap_or_else(|error| match *message {
        FromAgent::Reply { id, .. } => {
            encode(address, &FromAgent::Reply { id, answer: Err(format!("{error}; ask fewer ranks")) })
        }
        _ => Vec::new(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_told_from_its_second_beat_and_its_end_once() {
        let mut pulse = Pulse::new();
        let told =
            [true, false, true, true, false, false].map(|waits| match pulse.message(waits.then(|| "waits".into())) {
                FromAgent::Working(text) => text,
                _ => "beat".to_owned(),
            });
        assert_eq!(told, ["beat", "beat", "beat", "waits", "", "beat"]);
    }
}
