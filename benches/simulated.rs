//! The front end at a million ranks. SIMULATED: the nodes are not real.
//!
//! The real binary attaches `--via srun`. This program stands in for `squeue` and `srun` on its
//! PATH, and as `srun` answers for every agent in the real wire protocol, with the messages that a
//! real agent sends in a quick step. Its own time is part of each figure.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use pdbg::model::{Activity, Frame, Program, RankPlace, RankSet, RankStatus, SlurmStep, Stack, State};
use pdbg::wire::{self, Decoder, FromAgent, Greeting, NodeAnswer, NodeQuery, RankAnswers, RankQuery, ToAgent};
use portable_pty::{CommandBuilder, PtySize, native_pty_system};

/// Where the stand-in for srun leaves the bytes that each node has got for one step.
const RECEIVED: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/simulated-bytes");
const RANKS_PER_NODE: u32 = 128;
const ARGUMENTS: [&str; 4] = ["attach", "1", "--via", "srun"];
/// Long enough that small jobs meet their share of heartbeats too.
const SPAN: Duration = Duration::from_secs(4);

#[derive(Clone, Copy)]
struct Job {
    nodes: u32,
    round_robin: bool,
}

impl Job {
    fn ranks(self, node: u32) -> RankSet {
        match self.round_robin {
            true => RankSet::strided(node..=self.nodes * RANKS_PER_NODE - 1, self.nodes),
            false => RankSet::strided(node * RANKS_PER_NODE..=(node + 1) * RANKS_PER_NODE - 1, 1),
        }
    }
}

fn main() {
    let program = std::env::args().next().unwrap_or_default();
    let job = || {
        let nodes = std::env::var("NODES").unwrap().parse().unwrap();
        Job { nodes, round_robin: std::env::var("ROUND_ROBIN").unwrap() == "true" }
    };
    match program.rsplit('/').next() {
        Some("squeue") => {
            println!("1|1|RUNNING|n[1-{}]|UNLIMITED|None|me|{}|login|1|cluster|job", job().nodes, nix::unistd::getuid())
        }
        Some("srun") if std::env::args().any(|word| word == "--version") => println!("slurm 23.02.1"),
        Some("srun") => agents(job()),
        _ => measure(),
    }
}

fn stopped_at(line: u32) -> RankStatus {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/spin.c");
    let frame = Frame {
        function: "main".into(),
        file: Some("spin.c".into()),
        line: Some(line),
        path: Some(path.into()),
        ..Frame::default()
    };
    let place = RankPlace { stack: Stack { frames: vec![frame], cut: false }, ..RankPlace::bare(State::Stopped) };
    RankStatus { has_gdb: true, ..RankStatus::new(place, Activity::Idle) }
}

/// One node's ranks, and its `State` messages ready to send: stopped at either of two lines.
struct Agent {
    ranks: RankSet,
    stopped: [Vec<u8>; 2],
    steps: usize,
    decoder: Decoder,
}

impl Agent {
    fn new(job: Job, node: u32) -> Self {
        let ranks = job.ranks(node);
        let state = |mut parts: Vec<(RankStatus, RankSet)>| {
            parts.retain(|(_, ranks)| !ranks.is_empty());
            wire::encode(node, &FromAgent::State { statuses: parts, hits: Vec::new() }).unwrap()
        };
        // One rank is always on the other line.
        let odd = &ranks & &RankSet::one(4711);
        let stopped = [(15, 16), (16, 15)]
            .map(|(line, other)| state(vec![(stopped_at(line), &ranks - &odd), (stopped_at(other), odd.clone())]));
        Self { stopped, ranks, steps: 0, decoder: Decoder::default() }
    }

    fn answer(&mut self, job: Job, node: u32, id: u64, query: NodeQuery) -> Vec<u8> {
        let reply = |answer: NodeAnswer| wire::encode(node, &FromAgent::Reply { id, answer: Ok(answer) }).unwrap();
        match query {
            NodeQuery::Find(_) => reply(NodeAnswer::Find(vec![Program {
                is_python: false,
                unread_python: None,
                local_size: None,
                key: "simulated".into(),
                ranks: self.ranks.clone(),
                size: Some(job.nodes * RANKS_PER_NODE),
                name: "spin".into(),
                executable: "/spin".into(),
                command_lines: vec!["./spin".into()],
                steps: vec![SlurmStep { job: 1, step: Some(0) }],
                uses_mpi: true,
                in_container: false,
            }])),
            NodeQuery::Take(_) => [self.stopped[0].clone(), reply(NodeAnswer::Take(()))].concat(),
            NodeQuery::AskRanks(asked) if matches!(asked.query, RankQuery::Move(_)) => {
                self.steps += 1;
                [self.stopped[self.steps % 2].clone(), reply(NodeAnswer::AskRanks(RankAnswers::default()))].concat()
            }
            NodeQuery::AskRanks(_) => reply(NodeAnswer::AskRanks(RankAnswers::default())),
            _ => wire::encode(node, &FromAgent::Reply { id, answer: Err("not simulated".to_owned()) }).unwrap(),
        }
    }
}

fn agents(job: Job) {
    let mut agents: Vec<Agent> = (0..job.nodes).map(|node| Agent::new(job, node)).collect();
    let mut output = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
    let build = Command::new(env!("CARGO_BIN_EXE_pdbg")).arg("build-id").output().unwrap().stdout;
    let build = String::from_utf8(build).unwrap().trim().to_owned();
    for node in 0..job.nodes {
        let greeting = Greeting::Ready { host: format!("n{}", node + 1), job: None, build: build.clone() };
        writeln!(output, "{}", greeting.line(&node.to_string())).unwrap();
    }
    let mut input = BufReader::with_capacity(1 << 16, std::io::stdin().lock());
    let (mut received, mut line) = (0, Vec::new());
    loop {
        if input.buffer().is_empty() && output.flush().is_err() {
            return;
        }
        line.clear();
        if !input.read_until(b'\n', &mut line).is_ok_and(|bytes| bytes > 0) {
            break;
        }
        // srun gives every line to every node.
        received += line.len() as u64;
        for (node, agent) in (0..).zip(&mut agents) {
            let lines = match ToAgent::from_line(&mut agent.decoder, &line, node).unwrap() {
                Some(ToAgent::Ask { id, query }) => agent.answer(job, node, id, query),
                Some(ToAgent::Heartbeat) => wire::encode(node, &FromAgent::Heartbeat).unwrap(),
                Some(ToAgent::Leave(_)) => {
                    if node == 0 {
                        std::fs::write(RECEIVED, (received / agent.steps.max(1) as u64).to_string()).unwrap();
                    }
                    wire::encode(node, &FromAgent::Left { why: String::new() }).unwrap()
                }
                _ => Vec::new(),
            };
            let _ = output.write_all(&lines);
        }
    }
}

fn mean(mut work: impl FnMut() -> Duration) -> f64 {
    let start = Instant::now();
    let times: Vec<Duration> = std::iter::from_fn(|| (start.elapsed() < SPAN).then(&mut work)).collect();
    times.iter().sum::<Duration>().as_secs_f64() * 1e3 / times.len() as f64
}

fn peak_megabytes(pid: u32) -> u64 {
    procfs::process::Process::new(pid as i32).unwrap().status().unwrap().vmhwm.unwrap() / 1024
}

/// Milliseconds from writing `next` to reading its merged answer, and the bytes to each node.
fn step(environment: &[(&str, String)]) -> (f64, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pdbg"));
    command.args(ARGUMENTS).arg("--json").envs(environment.iter().cloned());
    let mut pdbg = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut input, mut lines) = (pdbg.stdin.take().unwrap(), BufReader::new(pdbg.stdout.take().unwrap()).lines());
    lines.next();
    let time = mean(|| {
        let start = Instant::now();
        writeln!(input, "next").unwrap();
        let reply = lines.next().unwrap().unwrap();
        assert!(reply.contains(r#""reason":"stopped""#) && reply.contains(r#""ranks":"4711""#), "{reply:.300}");
        start.elapsed()
    });
    drop(input);
    pdbg.wait().unwrap();
    (time, std::fs::read_to_string(RECEIVED).unwrap())
}

/// Milliseconds from a key to the frame that it causes on a 200x60 screen, and the peak memory after a step there.
fn draw(environment: &[(&str, String)]) -> (f64, u64) {
    let pty = native_pty_system().openpty(PtySize { rows: 60, cols: 200, ..PtySize::default() }).unwrap();
    let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_pdbg"));
    command.args(ARGUMENTS);
    command.env("TERM", "xterm");
    environment.iter().for_each(|(name, value)| command.env(name, value));
    let mut pdbg = pty.slave.spawn_command(command).unwrap();
    let (mut keys, mut output) = (pty.master.take_writer().unwrap(), pty.master.try_clone_reader().unwrap());
    let mut screen = vt100::Parser::new(60.try_into().unwrap(), 200.try_into().unwrap(), 0);
    let mut press = |key: &str, shown: &str| {
        let start = Instant::now();
        keys.write_all(key.as_bytes()).unwrap();
        let mut bytes = [0; 1 << 16];
        loop {
            let length = output.read(&mut bytes).unwrap();
            let taken = start.elapsed();
            screen.process(&bytes[..length]);
            if screen.screen().contents().contains(shown) {
                return taken;
            }
        }
    };
    press("", "volatile int go");
    press("n", "rank 4711 diverged");
    let time = mean(|| press("\t", "Stack of 4711").max(press("\t", "Stack of 0-4710")));
    let memory = peak_megabytes(pdbg.process_id().unwrap());
    press("q", "");
    pdbg.wait().unwrap();
    (time, memory)
}

fn measure() {
    let tools = Path::new(env!("CARGO_TARGET_TMPDIR")).join("simulated-slurm");
    let _ = std::fs::remove_dir_all(&tools);
    std::fs::create_dir_all(&tools).unwrap();
    for name in ["squeue", "srun"] {
        std::os::unix::fs::symlink(std::env::current_exe().unwrap(), tools.join(name)).unwrap();
    }
    for round_robin in [false, true] {
        let environment = |nodes: u32| {
            [
                ("PATH", tools.display().to_string()),
                ("NODES", nodes.to_string()),
                ("ROUND_ROBIN", round_robin.to_string()),
            ]
        };
        let ((tenth, tenth_bytes), (whole, bytes), (frame, memory)) =
            (step(&environment(819)), step(&environment(8192)), draw(&environment(8192)));
        println!(
            "simulated, 8192 nodes of 128 ranks {}: a step {whole:.1} ms ({:.1} times the {tenth:.1} ms of 819 nodes), {bytes} bytes to each node ({tenth_bytes} with 819), a frame {frame:.1} ms, {memory} MB",
            if round_robin { "round-robin" } else { "in blocks" },
            whole / tenth
        );
    }
}
