//! Everything that reads text or bytes from outside: seeded properties, and what real gdbs have said.

use std::collections::BTreeSet;

use pdbg::gdbmi::{self, Fields, MiCommand, Record, Value};
use pdbg::model::{RankSet, Selector, host_list};
use pdbg::wire::{self, Decoder, FromAgent};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn transcripts() -> Vec<(String, Vec<Record>)> {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/transcripts")).unwrap();
    let read = |path: std::path::PathBuf| {
        let bytes = std::fs::read(&path).unwrap();
        (path.display().to_string(), bytes.split_inclusive(|&byte| byte == b'\n').map(gdbmi::parse).collect())
    };
    files.map(|file| read(file.unwrap().path())).collect()
}

fn result(records: &[Record], wanted: u64) -> &Fields {
    let fields = records.iter().find_map(|record| match record {
        Record::Result { token, fields, .. } if *token == Some(wanted) => Some(fields),
        _ => None,
    });
    fields.unwrap()
}

#[test]
fn real_transcripts_are_understood() {
    let all = transcripts();
    assert!(all.len() >= 2);
    for (name, records) in all {
        assert!(!records.iter().any(|record| matches!(record, Record::Other(_))), "{name}");
        let inserted = result(&records, 1);
        let locations = inserted.children().skip(1).chain(inserted.child("bkpt").unwrap().list("locations"));
        assert_eq!(locations.map(|location| location.number("line")).collect::<Vec<_>>(), [Some(1), Some(1)], "{name}");
        let script = result(&records, 3).child("BreakpointTable").unwrap().list("body").next().unwrap().child("script");
        assert_eq!(script.unwrap().0[1].1, Value::Text("echo x".into()), "{name}");
        assert_eq!(result(&records, 7).list("stack").next().unwrap().text("func"), Some("main"), "{name}");
        assert!(records.contains(&Record::Console("\x1b[1m\x07é".into())), "{name}");
        assert!(result(&records, 9).text("msg").unwrap().starts_with("No symbol \"nothing\""), "{name}");
    }
}

#[test]
fn endless_nesting_is_not_mi() {
    assert!(matches!(gdbmi::parse(format!("^done,a={}", "[".repeat(1_000_000)).as_bytes()), Record::Other(_)));
}

fn mi_value() -> impl Strategy<Value = Value> {
    any::<String>().prop_map(Value::Text).prop_recursive(4, 40, 5, |inner| {
        prop::collection::vec(("([a-z][a-z-]{0,4})?", inner), 0..5).prop_map(|fields| Value::Fields(Fields(fields)))
    })
}

/// As gdb writes it: bytes outside printable ASCII in octal.
fn write_mi(value: &Value) -> String {
    match value {
        Value::Text(text) => {
            let byte = |byte: u8| match byte {
                b'"' | b'\\' => format!("\\{}", byte as char),
                b' '..=b'~' => (byte as char).to_string(),
                _ => format!("\\{byte:03o}"),
            };
            format!("\"{}\"", text.bytes().map(byte).collect::<String>())
        }
        Value::Fields(Fields(fields)) => {
            let field = |(name, value): &(String, Value)| {
                format!("{name}{}{}", if name.is_empty() { "" } else { "=" }, write_mi(value))
            };
            let inner = fields.iter().map(field).collect::<Vec<_>>().join(",");
            if fields.len() % 2 == 0 { format!("{{{inner}}}") } else { format!("[{inner}]") }
        }
    }
}

fn rank_numbers() -> impl Strategy<Value = BTreeSet<u32>> {
    use prop::collection::btree_set;
    prop_oneof![btree_set(0..40u32, 1..40), btree_set(0..100_000u32, 1..400), btree_set(0..3000u32, 900..1500)]
}

fn decode<T: serde::de::DeserializeOwned>(lines: &[u8]) -> Vec<T> {
    let mut decoder = Decoder::default();
    lines.split(|&byte| byte == b'\n').filter_map(|line| decoder.push(line).ok().flatten()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn mi_values_survive_the_parser(value in mi_value(), token in any::<u64>()) {
        let line = format!("{token}^done,value={}\r\n", write_mi(&value));
        let fields = Fields(vec![("value".into(), value)]);
        prop_assert_eq!(gdbmi::parse(line.as_bytes()), Record::Result { token: Some(token), class: "done".into(), fields });
    }

    #[test]
    fn a_cut_mi_line_is_never_taken_for_a_whole_one(value in mi_value(), cut in any::<prop::sample::Index>()) {
        let text = write_mi(&value);
        let line = format!("^done,value={}", &text[..cut.index(text.len())]);
        prop_assert!(matches!(gdbmi::parse(line.as_bytes()), Record::Other(_)));
    }

    #[test]
    fn any_text_is_one_argument_of_an_mi_command(text in "(?s).*") {
        let command = MiCommand::new("~").text(&text).to_string().replacen(' ', "", 1);
        prop_assert_eq!(gdbmi::parse(command.as_bytes()), Record::Console(text.replace(char::is_control, " ")));
    }

    #[test]
    fn a_printed_rank_set_reads_back(numbers in rank_numbers()) {
        let set: RankSet = numbers.iter().copied().collect();
        let selector: Selector = set.to_string().parse().unwrap();
        let read = selector.evaluate(&RankSet::below(100_000), |_| unreachable!()).unwrap();
        prop_assert_eq!(read.iter().collect::<BTreeSet<_>>(), numbers);
    }

    #[test]
    fn rank_sets_of_any_size_compute_like_sets(a in rank_numbers(), b in rank_numbers()) {
        let [x, y] = [&a, &b].map(|numbers| numbers.iter().copied().collect::<RankSet>());
        for (ours, expected) in [(&x | &y, &a | &b), (&x & &y, &a & &b), (&x - &y, &a - &b)] {
            prop_assert_eq!((ours.len(), ours.first(), ours.last()), (expected.len() as u64, expected.first().copied(), expected.last().copied()));
            prop_assert_eq!(&ours.iter().collect::<BTreeSet<_>>(), &expected);
            prop_assert_eq!(ours, expected.into_iter().collect());
        }
    }

    #[test]
    fn a_strided_set_holds_just_those_ranks(first in 0..200u32, length in 0..9000u32, stride in 1..5u32) {
        let expected: RankSet = (first..=first + length).step_by(stride as usize).collect();
        prop_assert_eq!(RankSet::strided(first..=first + length, stride).to_string(), expected.to_string());
        prop_assert_eq!(RankSet::strided(first..=first + length, stride).len(), expected.len());
    }

    #[test]
    fn any_selector_is_refused_or_stays_within_the_job(text in r"[0-9a-z!,:\[\] -]{0,12}") {
        let all = RankSet::below(100);
        if let Ok(ranks) = text.parse::<Selector>().and_then(|selector| selector.evaluate(&all, |_| Err(String::new()))) {
            prop_assert!((&ranks - &all).is_empty());
        }
    }

    #[test]
    fn a_folded_host_list_expands_to_the_same_hosts(hosts in prop::collection::btree_set("(n|r[12]n)[0-9]{0,3}(-ib)?", 1..60)) {
        let folded = host_list::fold(hosts.iter().map(String::as_str));
        prop_assert_eq!(host_list::expand(&folded).unwrap().into_iter().collect::<BTreeSet<_>>(), hosts);
    }

    #[test]
    fn no_host_list_gives_an_option_or_two_words(text in r"[n0-9,\[\] ;$-]{0,14}") {
        for host in host_list::expand(&text).unwrap_or_default() {
            prop_assert!(!host.starts_with('-') && !host.contains([' ', ';', '$', ',', '[', ']']), "{}", host);
        }
    }

    #[test]
    fn interleaved_messages_arrive_whole_in_short_lines(numbers in rank_numbers(), text in ".{0,3000}", noise in "[^@\n]*") {
        let ranks: RankSet = numbers.into_iter().collect();
        let message = FromAgent::Warning { ranks: ranks.clone(), warning: text.clone().into() };
        let [first, second] = [1, 99_999].map(|address| String::from_utf8(wire::encode(address, &message).unwrap()).unwrap());
        prop_assert!(second.lines().all(|line| line.len() < 1024));
        let stream: String = first.lines().zip(second.lines()).map(|(a, b)| format!("{noise}\n{noise}{a}\r\n{b}\n")).collect();
        let arrived = decode::<FromAgent>(stream.as_bytes());
        prop_assert_eq!(arrived.len(), 2);
        for message in arrived {
            let is_same = matches!(message, FromAgent::Warning { ranks: r, warning } if r == ranks && warning == text.clone().into());
            prop_assert!(is_same);
        }
    }

    #[test]
    fn a_cut_frame_is_refused_and_spoils_no_later_one(text in ".{1,400}", cut in any::<prop::sample::Index>()) {
        let whole = wire::encode(0, &FromAgent::Left { why: text.clone() }).unwrap();
        let last_line = whole[..whole.len() - 1].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let payload = last_line + "@pdbg 0 =".len();
        let cut = [&whole[..payload + cut.index(whole.len() - 1 - payload)], b"\n"].concat();
        prop_assert!(decode::<FromAgent>(&cut).is_empty());
        let is_alone = matches!(&decode(&[cut, whole].concat())[..], [FromAgent::Left { why }] if *why == text);
        prop_assert!(is_alone);
    }

    #[test]
    fn a_command_means_the_same_with_stray_spaces(line in r"(on|b|p|p/|c|n|focus|gdb|info|where|help|delete|frame)( ?(if|all|[0-9]|&|é|\[|x)){0,5}") {
        prop_assert_eq!(pdbg::command::parse(&format!(" \t{line} \r")), pdbg::command::parse(&line));
    }
}
