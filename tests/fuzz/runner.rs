//! libFuzzer on the target that `FUZZ` names. `scripts/fuzz` builds and runs it.

#![no_main]

use std::sync::LazyLock;

use pdbg::fuzz::{FuzzTarget, TARGETS};

static TARGET: LazyLock<&FuzzTarget> = LazyLock::new(|| {
    let name = std::env::var("FUZZ").unwrap_or_default();
    let Some(target) = TARGETS.iter().find(|target| target.name == name) else {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        std::process::exit(2);
    };
    std::fs::write(format!("{name}/seed"), (target.seed)()).expect("a folder for the inputs");
    target
});

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&TARGET), |bytes: &[u8]| (TARGET.run)(bytes));
