//! From the command line to a front end, and from its outcome to an exit status.

mod arguments;
mod help;
mod settings;
mod values;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;

use self::arguments::{Cli, Run, Subcommand, Usage};
use self::settings::Settings;
use crate::job::slurm;
use crate::model::{Profile, limits};
use crate::report::{self, printable};
use crate::session::{self, Start};
use crate::ui::{dap, learn, plain, tui};
use crate::wire::node_requests::OpenRemains;
use crate::{agent, system};

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
const TROUBLE: u8 = 3;
const LAUNCHER_FAILED: u8 = 4;

pub fn main() -> ExitCode {
    // A panic in one task would leave the others waiting for it. Every part is safe to end at once.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(FAILED.into());
    }));
    if let Some(address) = arguments::agent_address() {
        return exit_status(done(agent::run(address)));
    }
    let (cli, script) = match arguments::parse() {
        Ok(parsed) => parsed,
        Err((error, subcommand)) => {
            let mut command = help::for_help(Cli::command());
            let own =
                command.find_subcommand_mut(subcommand).filter(|_| error.kind() == clap::error::ErrorKind::DisplayHelp);
            return own.map_or_else(
                || error.exit(),
                |own| if own.print_help().is_ok() { ExitCode::SUCCESS } else { FAILED.into() },
            );
        }
    };
    exit_status(script.and_then(|script| dispatch(cli, script)))
}

fn exit_status(outcome: Result<ExitCode>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        let text: Vec<String> = format!("{error:#}").lines().map(printable).collect();
        let _ = writeln!(io::stderr(), "pdbg: {}", text.join("\n"));
        ExitCode::from(if error.is::<Usage>() { WRONG_USAGE } else { FAILED })
    })
}

fn dispatch(cli: Cli, script: Vec<String>) -> Result<ExitCode> {
    let Cli { subcommand, options } = cli;
    let checks = match &subcommand {
        Subcommand::Run(Run { checking, .. })
        | Subcommand::Exec { checking, .. }
        | Subcommand::Shim { checking, .. } => checking.checks(),
        _ => None,
    };
    let preparation =
        agent::Preparation { records: !options.no_record || checks.is_some(), checks, user_code: &options.user_code };
    // Nothing may keep this program from running, so it comes before every check.
    if let Subcommand::Exec { words, dump, .. } = &subcommand {
        return Err(agent::exec(&words[0], &words[1..], preparation, dump.as_deref()).into());
    }
    if let Some(path) = &options.log {
        let file = std::fs::File::create(path).with_context(|| format!("--log: cannot write {}", path.display()))?;
        tracing_subscriber::fmt().with_writer(file).with_max_level(tracing::Level::DEBUG).init();
    }
    options.check_for(&subcommand)?;
    options.cluster.iter().for_each(|name| slurm::choose_cluster(name.trim()));
    // What runs on the nodes must not fail for a slip in the settings.
    let set_up = || -> Result<(session::Options, tui::Looks)> {
        let settings = Settings::load(options.config.as_deref()).map_err(Usage::error)?;
        Ok((options.session(&settings, checks)?, settings.looks(options.theme.as_deref()).map_err(Usage::error)?))
    };
    let (json, unattended, save) = (options.json, options.unattended, options.save.clone());
    let settings = plain::Settings {
        json,
        script,
        batch: options.batch || unattended,
        terse: false,
        unattended,
        save: save.clone(),
    };
    let one_answer = |command: &str| plain::Settings {
        json,
        script: vec![command.to_owned()],
        batch: true,
        terse: true,
        unattended,
        save,
    };
    let at_terminal =
        io::stdin().is_terminal() && io::stdout().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb");
    let (start, settings) = match subcommand {
        Subcommand::Run(run) => (Start::Launch(run.request(&options)?), settings),
        Subcommand::Attach(job) => (Start::Attach(job.choice(&options)?), settings),
        Subcommand::Stacks { job, all } => {
            (Start::Observe(job.choice(&options)?), one_answer(if all { "where all" } else { "where" }))
        }
        Subcommand::Why(job) => (Start::Observe(job.choice(&options)?), one_answer("why")),
        Subcommand::Profile { job, span } => {
            let span = span.unwrap_or(Profile::DEFAULT_SPAN).as_secs_f64();
            (Start::Observe(job.choice(&options)?), one_answer(&format!("profile {span}")))
        }
        Subcommand::Open { files, program } => (open(files, program, options.name.clone())?, settings),
        Subcommand::Dap => {
            let session = set_up()?.0;
            return block_on(async { done(dap::run(session, &open).await) });
        }
        Subcommand::Exec { .. } => unreachable!(),
        Subcommand::Ps(job) => (Start::Observe(job.choice(&options)?), one_answer("ps")),
        Subcommand::Learn { lesson: None, .. } => return learn::list().map(|()| ExitCode::SUCCESS),
        Subcommand::Learn { lesson: Some(lesson), check, reset } => {
            let (session, looks) = set_up()?;
            let request =
                learn::Request { lesson, check_only: check, reset, at_terminal: at_terminal && !options.plain };
            return Ok(ExitCode::from(if block_on(learn::run(request, session, &looks))? { 0 } else { FAILED }));
        }
        Subcommand::ManPages { folder } => {
            return done(clap_mangen::generate_to(
                help::for_help(Cli::command().disable_help_subcommand(true)),
                folder,
            ));
        }
        Subcommand::Doctor(job) => {
            let reply = block_on(session::examine(job.choice(&options)?, set_up()?.0))?;
            plain::print_alone(&reply, options.json);
            return Ok(ExitCode::from(if reply.error.is_some() { FAILED } else { 0 }));
        }
        Subcommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "pdbg", &mut script);
            return done(io::stdout().write_all(&script));
        }

        Subcommand::Shim { untagged, token, program, arguments, .. } => {
            return Ok(agent::run_shim(token, !untagged, preparation, &program, &arguments)?);
        }
        Subcommand::VgdbRelay { pid, vgdb } => return done(agent::relay_vgdb(pid, &vgdb)),
        Subcommand::BuildId => return done(writeln!(io::stdout(), "{}", system::build_id()?)),
    };
    let full_screen = at_terminal && !options.plain && !settings.json && !settings.batch;
    let (mut session, looks) = set_up()?;
    session.defers_gdb = unattended && settings.script.is_empty();
    block_on(debug(start, session, settings, full_screen.then_some(&looks)))
}

fn open(paths: Vec<PathBuf>, programs: Vec<PathBuf>, name: Option<String>) -> Result<Start> {
    match &paths[..] {
        [path] if !path.is_dir() && !agent::holds_remains(path) => {
            let text = system::read_text(path, limits::SNAPSHOT_BYTES)
                .with_context(|| format!("cannot read {}", path.display()))?;
            Ok(Start::Open(
                report::snapshot::decode(&text).map_err(|why| anyhow::anyhow!("{} {why}", path.display()))?.into(),
            ))
        }
        _ => Ok(Start::Remains(OpenRemains { paths, programs, name })),
    }
}

fn done(result: io::Result<()>) -> Result<ExitCode> {
    Ok(result.map(|()| ExitCode::SUCCESS)?)
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    system::raise_descriptor_limit()?;
    // The front end has this thread. The session and the nodes' streams must never wait for it.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

async fn debug(
    start: Start,
    options: session::Options,
    settings: plain::Settings,
    looks: Option<&tui::Looks>,
) -> Result<ExitCode> {
    let is_dead = matches!(start, Start::Remains(_));
    // What has become of a job that is only read is no trouble of this run.
    let batch = settings.batch && !settings.terse && !is_dead;
    let judges = settings.terse && settings.script == ["why"];
    let handle = session::start(start, options)?;
    let plain::Outcome { ending, failed, no_commands } = if let Some(looks) = looks {
        let script = if is_dead && settings.script.is_empty() { vec!["why".to_owned()] } else { settings.script };
        plain::Outcome { ending: tui::run(handle, script, looks, None).await?, ..plain::Outcome::default() }
    } else {
        plain::run(handle, settings).await?
    };
    if no_commands {
        return Err(Usage::error(
            "standard input ended before any command. Give commands with --batch -e COMMAND; a job that \
             nobody watches takes --unattended, and the program's own input takes --stdin FILE",
        ));
    }
    if let Some(error) = ending.error {
        anyhow::bail!(error);
    }
    Ok(ExitCode::from(match ending.launcher_status {
        _ if batch && ending.trouble => TROUBLE,
        _ if failed => FAILED,
        _ if judges && ending.trouble => TROUBLE,
        Some(1..) if batch => LAUNCHER_FAILED,
        _ => 0,
    }))
}
