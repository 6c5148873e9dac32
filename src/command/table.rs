//! Every command, once.

use super::arguments::{Arguments, Parsed};
use crate::model::{BreakKind, Command, FrameChoice, Motion, Profile};

pub struct Entry {
    /// Starts with the command's name.
    pub usage: &'static str,
    pub aliases: &'static [&'static str],
    pub summary: &'static str,
    pub parse: fn(Arguments<'_>) -> Parsed,
}

impl Entry {
    pub fn name(&self) -> &'static str {
        self.usage.split([' ', '[']).next().unwrap_or(self.usage)
    }
}

const fn entry(
    usage: &'static str,
    aliases: &'static [&'static str],
    summary: &'static str,
    parse: fn(Arguments<'_>) -> Parsed,
) -> Entry {
    Entry { usage, aliases, summary, parse }
}

#[rustfmt::skip]
pub const COMMANDS: &[Entry] = &[
    entry("status", &[], "Show the groups of the focus", |a| a.none(Command::Status)),
    entry("focus [SET]", &[], "Choose the ranks that commands act on", |a| a.set().map(Command::Focus)),
    entry("on SET COMMAND", &[], "Use another focus for one command", |a| a.on()),
    entry("expect [SET]", &[], "Never call these ranks diverged; none undoes it", |a| a.set().map(Command::Expect)),
    entry("defset NAME SET|if EXPR", &[], "Name a set, or the ranks where EXPR is true", |a| a.define_set()),
    entry("sets", &[], "List the named sets", |a| a.none(Command::Sets)),
    entry("break [--stop-all] LOC [if EXPR]", &["b", "br"], "Stop the ranks that reach LOC, or then everyone", |a| a.breakpoint(BreakKind::Plain)),
    entry("tbreak LOC [if EXPR]", &["tb"], "The same, once in each rank", |a| a.breakpoint(BreakKind::Once)),
    entry("watch EXPR [if EXPR]", &[], "Stop where a value changes", |a| a.breakpoint(BreakKind::Watch)),
    entry("rwatch EXPR [if EXPR]", &[], "Stop where it is read", |a| a.breakpoint(BreakKind::ReadWatch)),
    entry("awatch EXPR [if EXPR]", &[], "Stop where it is read or written", |a| a.breakpoint(BreakKind::AccessWatch)),
    entry("trace LOC EXPR, EXPR...", &[], "Log values at LOC without stopping", |a| a.trace()),
    entry("catch throw|fpe", &[], "Stop where C++ throws, or a NaN or infinity is made", |a| a.catch()),
    entry("ignore N COUNT", &[], "Pass over the next COUNT hits in each rank", |a| a.ignore()),
    entry("breakpoints", &[], "List breakpoints with their ranks and hits", |a| a.none(Command::Breakpoints)),
    entry("delete [N...]", &["d", "del"], "Delete these breakpoints, or all", |a| a.numbers().map(Command::Delete)),
    entry("disable [N...]", &["dis"], "Turn breakpoints off", |a| a.enable(false)),
    entry("enable [N...]", &["en"], "Turn breakpoints on", |a| a.enable(true)),
    entry("continue [&]", &["c", "cont"], "Run on; with & answer at once", |a| a.motion(Motion::Continue)),
    entry("next [COUNT]", &["n"], "Run to the next line of your code", |a| a.motion(Motion::Next)),
    entry("step [COUNT]", &["s"], "The same, but into your own functions", |a| a.motion(Motion::Step)),
    entry("finish", &["fin"], "Run until the chosen frame returns", |a| a.motion(Motion::Finish)),
    entry("advance LOC", &["adv"], "Bring the ranks to LOC; those there stay", |a| a.advance()),
    entry("until [LOC]", &["u"], "Run past a loop or to LOC, at most out of the frame", |a| Ok(Command::Move { motion: Motion::Until(a.optional()), times: 1, background: false })),
    entry("skip [delete] [PATTERN]", &[], "Have step pass over these functions or files", |a| a.skip()),
    entry("interrupt", &[], "Stop the focus", |a| a.none(Command::Interrupt)),
    entry("wait", &[], "Wait for ranks that are moving", |a| a.none(Command::Wait)),
    entry("where [all]", &["bt", "backtrace"], "Merged stacks; all adds threads and libraries", |a| a.flag("all").map(|all| Command::Where { all })),
    entry("up [COUNT]", &[], "Choose the caller's frame", |a| a.frame(FrameChoice::Up, 1)),
    entry("down [COUNT]", &[], "Choose the callee's frame", |a| a.frame(FrameChoice::Down, 1)),
    entry("frame [N]", &["f"], "Choose frame N of your code; 0 is the innermost", |a| a.frame(FrameChoice::Number, 0)),
    entry("threads", &[], "List the threads, merged by rank set", |a| a.none(Command::Threads)),
    entry("thread N", &["t"], "Look at thread N, and step it", |a| a.text.parse().map(Command::Thread).map_err(|_| String::new())),
    entry("list [LOC[,LAST]]", &["l"], "Show source, with the ranks on each line", |a| Ok(Command::List(a.optional()))),
    entry("search TEXT", &[], "Find text in all of your source files", |a| a.required().map(Command::Search)),
    entry("edit [LOC]", &[], "Open the source in your editor", |a| Ok(Command::Edit(a.optional()))),
    entry("print[/FMT] EXPR", &["p"], "Show a value, merged by rank set", |a| a.print()),
    entry("whatis EXPR", &[], "Show its type", |a| a.required().map(|expression| Command::TypeOf { expression, is_opened: false })),
    entry("ptype EXPR", &[], "Show its type with the members", |a| a.required().map(|expression| Command::TypeOf { expression, is_opened: true })),
    entry("x[/FMT] EXPR", &[], "Show the memory at an address, as in x/8fg p", |a| a.examine()),
    entry("locals", &[], "Show the frame's variables, merged by rank set", |a| a.none(Command::Locals)),
    entry("expand EXPR", &[], "Show a value's members or elements", |a| a.required().map(Command::Expand)),
    entry("display [EXPR]", &[], "Show a value after every move", |a| Ok(Command::Display(a.optional()))),
    entry("undisplay [EXPR]", &[], "Stop showing it, or all", |a| Ok(Command::Undisplay(a.optional()))),
    entry("stats EXPR", &[], "Extremes, mean, sum and NaNs of a number or array", |a| a.required().map(Command::Stats)),
    entry("view EXPR", &[], "One rank's array; p[0]@3@2 is 2 rows of 3", |a| a.required().map(|expression| Command::View { expression, origin: (0, 0), planes: Vec::new() })),
    entry("export EXPR FILE", &[], "Write an array as .npy or .csv; {rank} in FILE is replaced", |a| a.export()),
    entry("set var X = EXPR", &[], "Change a variable", |a| a.assignment()),
    entry("call EXPR", &[], "Evaluate it, calling the program's functions", |a| a.required().map(Command::Call)),
    entry("why", &[], "Say why the job hangs or has crashed", |a| a.none(Command::Why)),
    entry("profile [SECS]", &[], "Sample where the time goes, and who holds up the rest", |a| a.optional().map_or(Ok(Profile::DEFAULT_SPAN), |text| Profile::parse_span(&text)).map(Command::Profile)),
    entry("queues", &[], "List pending sends, receives and collectives", |a| a.none(Command::Queues)),
    entry("save FILE", &[], "Write a snapshot, or with .html a report", |a| a.path().map(Command::Save)),
    entry("ps", &[], "Show each rank's host, pid, CPU and memory", |a| a.none(Command::Ps)),
    entry("info WHAT", &["i"], "gdb's info args, locals, threads and breakpoints", |a| a.info()),
    entry("gdb COMMAND", &[], "Run a gdb command, with equal output merged", |a| a.gdb()),
    entry("restart", &[], "Launch again, keeping breakpoints and sets", |a| a.none(Command::Restart)),
    entry("restore", &[], "Set the breakpoints and displays of the last session", |a| a.none(Command::Restore)),
    entry("detach", &[], "Let the job run on, and leave", |a| a.none(Command::Detach)),
    entry("kill [--yes]", &[], "End every rank, whatever the focus", |a| a.flag("--yes").map(|confirmed| Command::Kill { confirmed })),
    entry("quit", &["q", "exit"], "Leave: an attached job runs on, a launched one ends", |a| a.none(Command::Quit)),
    entry("help [COMMAND]", &["h", "?"], "Show this list, or one command", |a| (a.help)(a.text).map(Command::Help)),
];
