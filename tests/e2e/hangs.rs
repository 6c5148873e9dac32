//! `pdbg why` on the programs of tests/hangs, each of which states its verdict and suspects.
//!
//! Each program runs in one of eight ways, in turn. `ALL_HANGS=1` runs it in all of them, `WAYS=0123` in those without the
//! recorder, and
//! `HANG=name,...` only the programs with one of those in their name.

use crate::support::*;

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hangs");
const SHARES: usize = 4;

/// What is wrong with the answer for `source`, if anything.
fn check(site: &Site, source: &str, way: usize) -> Option<String> {
    let (mpi, level, is_recorded) = (MPIS[way & 1], way & 2, way & 4 != 0);
    let text = std::fs::read_to_string(format!("{FOLDER}/{source}")).unwrap();
    let field = |name: &str| text.lines().find_map(|line| line.split_once(&format!(" {name}: "))).unwrap().1;
    let (ranks, expected) = (field("ranks"), field(if is_recorded { "recorded" } else { "unrecorded" }));
    let program = site.build_with(source, mpi, &format!("-g -O{level} -pthread -fopenmp"));
    let options = if mpi == "openmpi" { "--oversubscribe --bind-to none" } else { "" };
    let exec = if is_recorded { "pdbg exec" } else { "" };
    site.sh(&format!(
        "rm -f hang.out; timeout 100 mpirun.{mpi} {options} -n {ranks} {exec} {program} >hang.out 2>&1 & echo $! >launcher
         until [ \"$(grep -so started hang.out | wc -l)\" = {ranks} ]; do kill -0 $! || {{ cat hang.out; exit 1; }}; sleep 0.05; done"
    ));
    let ask = || site.run(&format!("pdbg why --json --hang-after 0.4 --name {program}"));
    // On a crowded machine it may truly still be on its way into the hang.
    let ran = Some(ask()).filter(|ran| ran.status != 0 || expected.contains("progressing")).unwrap_or_else(ask);
    let reply = ran.json().pop().unwrap_or_default();
    let answer = [&reply["verdict"], &reply["suspects"]].map(|word| word.as_str().unwrap_or_default()).join(" ");
    let is_due =
        |line: &&str| line.contains(" always says: ") || (is_recorded && line.contains(" when recorded, says: "));
    let mut sentences = text.lines().filter(is_due).filter_map(|line| line.split_once(" says: "));
    let is_right = sentences.all(|(_, words)| reply["explanation"].to_string().contains(words))
        && expected.split(" | ").any(|one| one == answer.trim())
        && (ran.status == 0) == answer.starts_with("progressing");
    println!("{program} {exec} [{}]: {}", answer.trim(), reply["explanation"].as_str().unwrap_or_default());
    let complaint = (!is_right)
        .then(|| format!("{program} {exec}: {answer}, not {expected}\n{}{}\n", reply["explanation"], ran.stderr));
    site.sh(&format!("kill $(cat launcher); for pid in $(pgrep -fx {program}); do kill -9 $pid; done; true"));
    complaint
}

fn check_share(share: usize) {
    let site = Site::any();
    site.copy_in(FOLDER);
    let mut sources: Vec<String> =
        std::fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    sources.retain(|name| !name.ends_with(".h"));
    sources.sort();
    assert!(sources.len() >= 40);
    let (only, in_all_ways) = (std::env::var("HANG").unwrap_or_default(), std::env::var_os("ALL_HANGS").is_some());
    for part in only.split(',') {
        assert!(sources.iter().any(|source| source.contains(part)), "HANG={part} names no program of tests/hangs");
    }
    let ways = &std::env::var("WAYS").ok();
    let mine = sources
        .iter()
        .enumerate()
        .skip(share)
        .step_by(SHARES)
        .filter(|(_, source)| only.split(',').any(|part| source.contains(part)));
    let cases = mine.flat_map(|(index, source)| {
        (0..8)
            .filter(move |way| {
                in_all_ways || ways.as_ref().map_or(index % 8 == *way, |ways| ways.contains(&way.to_string()))
            })
            .map(move |way| (source, way))
    });
    let complaints: String = cases.filter_map(|(source, way)| check(&site, source, way)).collect();
    assert!(complaints.is_empty(), "{complaints}");
}

#[test]
fn verdicts_of_the_first_quarter() {
    check_share(0);
}

#[test]
fn verdicts_of_the_second_quarter() {
    check_share(1);
}

#[test]
fn verdicts_of_the_third_quarter() {
    check_share(2);
}

#[test]
fn verdicts_of_the_last_quarter() {
    check_share(3);
}
