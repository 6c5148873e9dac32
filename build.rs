//! Compiles the MPI call recorder, which the binary carries inside it.

use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=assets/recorder");
    // `include_dir` does not notice a new lesson by itself.
    println!("cargo::rerun-if-changed=assets/lessons");
    let library = PathBuf::from(std::env::var("OUT_DIR")?).join("recorder.so");
    let mut compiler = cc::Build::new().debug(false).opt_level(2).try_get_compiler()?.to_command();
    // Linked against nothing, it asks for no version of glibc. Without -g, gdb steps over it.
    compiler.args(["-g0", "-std=gnu11", "-shared", "-nostdlib", "-fvisibility=hidden", "-fno-stack-protector"]);
    compiler.args(["-U_FORTIFY_SOURCE", "-fplt", "-Wl,-z,lazy", "assets/recorder/recorder.c", "-o"]).arg(&library);
    if !compiler.status()?.success() {
        return Err("the C compiler failed on assets/recorder/recorder.c".into());
    }
    let mut hasher = DefaultHasher::new();
    hasher.write(&std::fs::read(&library)?);
    println!("cargo::rustc-env=RECORDER_HASH={:016x}", hasher.finish());
    Ok(())
}
