//! The imports between source files: only those that docs/architecture.md allows, and no circles.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

type Name = Vec<String>;

#[derive(Default)]
struct File {
    /// Full paths of what it uses.
    imports: Vec<Name>,
    /// By the name under which it passes each on.
    exports: BTreeMap<String, Name>,
}

/// By module path.
type Files = BTreeMap<Name, File>;

/// The paths that a `use` tree or a path at the start of `text` names, and the rest of the text.
fn paths(text: &str) -> (Vec<Name>, &str) {
    let text = text.trim_start();
    if let Some(mut rest) = text.strip_prefix('{') {
        let mut all = Vec::new();
        while !rest.trim_start().starts_with('}') {
            let (inner, after) = paths(rest);
            all.extend(inner);
            rest = after[after.find([',', '}']).unwrap()..].trim_start_matches(',');
        }
        return (all, &rest.trim_start()[1..]);
    }
    let (word, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
    let (tails, rest) = rest.strip_prefix("::").map_or((vec![Vec::new()], rest), paths);
    (tails.into_iter().map(|tail| [vec![word.to_owned()], tail].concat()).collect(), rest)
}

fn parse(module: &Name, text: &str) -> File {
    let code = text.split("#[cfg(test)]\nmod tests").next().unwrap();
    let code: String =
        code.lines().filter(|line| !line.trim().starts_with("//")).flat_map(|line| [line, "\n"]).collect();
    let children = code.lines().filter_map(|line| line.split_once("mod ")?.1.strip_suffix(';'));
    let starts: Vec<&str> = children.chain(["crate", "super", "self"]).collect();
    let mut file = File::default();
    for (at, _) in starts.iter().flat_map(|start| code.match_indices(&format!("{start}::")).collect::<Vec<_>>()) {
        let before = &code[..at];
        if before.ends_with(|c: char| c.is_alphanumeric() || "_:".contains(c)) {
            continue;
        }
        for path in paths(&code[at..]).0 {
            let full = path.into_iter().fold(module.clone(), |mut full, word| {
                match word.as_str() {
                    "crate" => full.clear(),
                    "super" => drop(full.pop()),
                    "self" => {}
                    _ => full.push(word),
                }
                full
            });
            match before.rsplit('\n').next().unwrap() {
                start if start.starts_with("pub") && start.ends_with(" use ") => {
                    drop(file.exports.insert(full.last().unwrap().clone(), full))
                }
                _ => file.imports.push(full),
            }
        }
    }
    file
}

fn read(path: &Path, module: Name, files: &mut Files) {
    for entry in std::fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()) {
        let mut name = module.clone();
        name.extend(
            entry.file_stem().unwrap().to_str().filter(|stem| !["mod", "lib"].contains(stem)).map(str::to_owned),
        );
        if entry.is_dir() {
            read(&entry, name, files);
        } else if !["main.rs", "lib.rs"].iter().any(|own| entry.ends_with(own))
            && !name.last().unwrap().ends_with("_tests")
        {
            files.insert(name.clone(), parse(&name, &std::fs::read_to_string(entry).unwrap()));
        }
    }
}

fn sources() -> Files {
    let mut files = Files::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Vec::new(), &mut files);
    files
}

/// The file that defines what `path` names.
fn home<'a>(files: &'a Files, path: &[String]) -> Option<&'a Name> {
    let (name, file) = (1..=path.len()).rev().find_map(|length| files.get_key_value(&path[..length]))?;
    path.get(name.len()).and_then(|item| file.exports.get(item)).map_or(Some(name), |inner| home(files, inner))
}

/// Each file that lies on a circle, with those on one that it uses.
fn circles(files: &Files) -> Vec<String> {
    let uses = |(name, file): (&Name, &File)| {
        let homes = file.imports.iter().filter_map(|path| home(files, path)).filter(|&other| other != name);
        (name.join("::"), homes.map(|other| other.join("::")).collect::<BTreeSet<_>>())
    };
    let mut left: BTreeMap<String, BTreeSet<String>> = files.iter().map(uses).collect();
    loop {
        let before = left.clone();
        left.values_mut().for_each(|used| used.retain(|other| before.contains_key(other)));
        left.retain(|name, used| !used.is_empty() && before.values().any(|others| others.contains(name)));
        if left == before {
            return left.iter().map(|(name, used)| format!("{name} uses {used:?}")).collect();
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let circles = circles(&sources());
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn a_circle_is_seen_through_a_reexport() {
    let texts = [
        ("a", "mod b;\nmod c;\npub use b::{B, D};\n"),
        ("a b", "use super::c;\n"),
        ("a c", "fn f(_: crate::a::B) {}\n"),
    ];
    let named = texts.map(|(name, text)| (name.split(' ').map(str::to_owned).collect::<Name>(), text));
    assert_eq!(circles(&named.iter().map(|(name, text)| (name.clone(), parse(name, text))).collect()).len(), 2);
}

#[test]
fn modules_import_only_what_the_architecture_page_allows() {
    let page = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/architecture.md")).unwrap();
    for (name, file) in sources() {
        let row = page.lines().find(|line| line.starts_with(&format!("| `{}`", name[0])));
        let row = row.unwrap_or_else(|| panic!("docs/architecture.md has no row for {}", name[0]));
        let allowed: Vec<&str> =
            row.rsplit('|').nth(1).unwrap().split(',').map(str::trim).chain([name[0].as_str()]).collect();
        for import in file.imports.iter().chain(file.exports.values()) {
            assert!(
                allowed == ["all", &name[0]] || allowed.contains(&import[0].as_str()),
                "{name:?} may not use {import:?}"
            );
        }
    }
}
