//! The manual is held to the code.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

fn word_at(text: &str) -> &str {
    text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

/// The top-level modules that `text` names through `crate::`.
fn imports(text: &str) -> Vec<&str> {
    let each = text.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').map(word_at).collect(),
        None => vec![word_at(rest)],
    });
    each.filter(|name| !name.is_empty()).collect()
}

#[test]
fn modules_import_only_what_the_architecture_page_allows() {
    let page = std::fs::read_to_string(path("docs/architecture.md")).unwrap();
    for entry in std::fs::read_dir(path("src")).unwrap() {
        let entry = entry.unwrap().path();
        let module = entry.file_stem().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let row = page.lines().find(|line| line.starts_with(&format!("| `{module}`")));
        let row = row.unwrap_or_else(|| panic!("docs/architecture.md has no row for {module}"));
        let allowed: BTreeSet<&str> =
            row.rsplit('|').nth(1).unwrap().split(',').map(str::trim).chain([module]).collect();
        for file in sources(&entry) {
            let text = std::fs::read_to_string(&file).unwrap();
            assert!(!text.contains("super::super::"), "{}: name other modules through crate::", file.display());
            for import in imports(&text) {
                assert!(allowed.contains(import), "{} may not use {import}", file.display());
            }
        }
    }
}

/// `UPDATE=1` rewrites the tables.
#[test]
fn the_tables_of_commands_and_keys_are_current() {
    let file = path("docs/commands.md");
    for table in [pdbg::command::reference(), pdbg::ui::tui::key_reference()] {
        let page = std::fs::read_to_string(&file).unwrap();
        let start = page.find(table.lines().next().unwrap()).unwrap();
        let end = start + page[start..].find("\n\n").unwrap() + 1;
        if std::env::var_os("UPDATE").is_some() {
            std::fs::write(&file, [&page[..start], &table, &page[end..]].concat()).unwrap();
        } else {
            assert_eq!(page[start..end], table, "run UPDATE=1 cargo test --test manual");
        }
    }
}
