//! A profile in words, as tables, and as JSON.

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::{Line, Role};
use crate::model::{Hindrance, Imbalance, Profile, RankSet, Share, Spot, count, host_list, through};

const ROWS: usize = 10;

/// `MPI_Allreduce (slow.c:18)`, `relax (slow.c:7)`
fn named(Spot { frame, call, mpi_call }: &Spot, is_wait: bool) -> String {
    let called = mpi_call.as_deref().map(|mpi_call| through(call.as_deref(), mpi_call)).or(call.clone());
    let name = called.filter(|_| is_wait).unwrap_or_else(|| frame.function.clone());
    name + &frame.location().map(|location| format!(" ({location})")).unwrap_or_default()
}

fn sentence(ranks: &RankSet, predicate: &str) -> String {
    format!("R{} {}", &ranks.named()[1..], ranks.conjugate(predicate))
}

pub fn holding_up(Imbalance { slowest, waiting: (percent, spot), .. }: &Imbalance) -> String {
    let whom = if slowest.len() == 1 { "it" } else { "them" };
    let call = named(spot, true);
    format!(
        "{} up the rest: they spend {percent:.0}% of their time waiting for {whom} in {call}.",
        sentence(slowest, "holds")
    )
}

fn hindrance((kind, ranks): &(Hindrance, RankSet)) -> String {
    sentence(
        ranks,
        &match *kind {
            Hindrance::Swapping => {
                "waits for pages from swap: the node, or the job's limit, has too little memory.".to_owned()
            }
            Hindrance::TooManyThreads { threads, cores } => {
                format!(
                    "runs {threads} busy threads on {}: lower OMP_NUM_THREADS, or give each rank more cores.",
                    count(cores, "core")
                )
            }
            Hindrance::SharedCores { ranks, cores } => {
                format!(
                    "waits for a core, since {ranks} ranks share {}: check the binding, and the ranks a node.",
                    count(cores, "core")
                )
            }
            Hindrance::OtherProcesses => "waits for a core that processes outside the job take.".to_owned(),
        },
    )
}

pub fn explanation(profile: &Profile) -> String {
    let mut lines = Vec::new();
    match &profile.imbalance {
        None if profile.waiting.iter().all(|&(_, percent)| percent > 99.5) => {
            lines.push("Every rank was in MPI all the time. If the job hangs, `pdbg why` says why.".to_owned())
        }
        None if profile.waiting.len() == 1 => {}
        None => lines.push("The ranks are in balance: none holds up the rest.".to_owned()),
        Some(imbalance @ Imbalance { slowest, excess, hosts, .. }) => {
            let about = |predicate: &str| {
                format!("{} {}", if slowest.len() == 1 { "It" } else { "They" }, slowest.conjugate(predicate))
            };
            lines.push(holding_up(imbalance));
            lines.extend(excess.iter().map(|(spot, own, others)| {
                about(&format!("spends {own:.0}% in {}, against {others:.0}% elsewhere.", named(spot, false)))
            }));
            let is_hindered = profile.hindrances.iter().any(|(_, ranks)| ranks.overlaps(slowest));
            if !is_hindered && hosts.is_empty() {
                lines.push(about("waits neither for a core nor for swap, so the likely cause is more work."));
            } else if !hosts.is_empty() {
                let hosts = host_list::fold(hosts.iter().map(String::as_str));
                lines.push(format!(
                    "They are all the ranks of {hosts}, and no others: that points to a slow node, not to more work."
                ));
            }
        }
    }
    lines.extend(profile.hindrances.iter().take(4).map(hindrance));
    lines.extend(profile.growing.iter().map(|(ranks, bytes)| {
        format!("The memory of {} keeps growing, by up to {:.1} MB a second.", ranks.named(), *bytes as f64 / 1e6)
    }));
    let [computing, mpi, io, sleep] = profile.uses;
    lines.push(format!(
        "Computing takes {computing:.0}% of the ranks' time, MPI {mpi:.0}%, I/O {io:.0}% and sleep {sleep:.0}%."
    ));
    lines.join("\n")
}

pub fn summary(profile: &Profile) -> Vec<Line> {
    let mut lines = Line::all(Role::Plain, &explanation(profile));
    if profile.imbalance.is_some() {
        lines[0] = Line::of(Role::Warning, lines[0].to_string());
    }
    lines
}

pub fn tables(profile: &Profile) -> Vec<Line> {
    let row = |Share { spot, mean, min, max, max_ranks }: &Share| {
        let called = spot.mpi_call.as_deref().map(|call| through(spot.call.as_deref(), call)).or(spot.call.clone());
        Line::of(Role::Plain, format!("{mean:>4.0}% {min:>4.0}% {max:>4.0}% "))
            .with(Role::Ranks, format!("{:<10} ", max_ranks.abridged(10)))
            .with(Role::Function, &spot.frame.function)
            .with(Role::Location, spot.frame.location().map(|location| format!("  {location}")).unwrap_or_default())
            .with(Role::Plain, called.map(|call| format!("  in {call}")).unwrap_or_default())
    };
    let table = |title: &str, shares: &[Share]| {
        let head = [Line::default(), Line::of(Role::Faint, format!(" MEAN   MIN   MAX {:<10} {title}", "IN RANKS"))];
        head.into_iter().chain(shares.iter().take_while(|share| share.max >= 1.0).take(ROWS).map(row)).collect_vec()
    };
    let method = format!("{} in {:.1} s", count(profile.samples, "sample"), profile.span.as_secs_f64());
    [table("BY LINE", &profile.places), table("BY FUNCTION", &profile.functions), vec![Line::of(Role::Faint, method)]]
        .concat()
}

pub(super) fn json(profile: &Profile) -> Json {
    const MOST: usize = 200;
    let rounded = |percent: f64| (percent * 10.0).round() / 10.0;
    let share = |Share { spot: Spot { frame, call, mpi_call }, mean, min, max, max_ranks }: &Share| {
        json!({
            "function": frame.function, "file": frame.file, "line": frame.line, "language": frame.is_python.then_some("python"),
            "call": call, "mpi_call": mpi_call, "percent": rounded(*mean), "min_percent": rounded(*min),
            "max_percent": rounded(*max), "max_ranks": max_ranks.to_string(),
        })
    };
    let shares = |all: &[Share]| all.iter().take(MOST).map(share).collect::<Json>();
    let [computing, mpi, io, sleep] = profile.uses.map(rounded);
    json!({
        "seconds": profile.span.as_secs_f64(), "samples": profile.samples,
        "computing_percent": computing, "mpi_percent": mpi, "io_percent": io, "sleep_percent": sleep,
        "slowest": profile.imbalance.as_ref().map(|imbalance| imbalance.slowest.to_string()),
        "growing": profile.growing.as_ref().map(|(ranks, _)| ranks.to_string()),
        "explanation": explanation(profile), "places": shares(&profile.places), "functions": shares(&profile.functions),
    })
}
