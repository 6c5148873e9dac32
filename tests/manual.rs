//! The manual is held to the code.

use std::path::{Path, PathBuf};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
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
