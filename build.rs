//! Compiles the C libraries that the binary carries inside it.

use std::error::Error;
use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    // `include_dir` does not notice a new lesson by itself.
    println!("cargo::rerun-if-changed=assets");
    let mut hasher = DefaultHasher::new();
    hasher.write(&compile("recorder/recorder", &["-fplt", "-Wl,-z,lazy"])?);
    println!("cargo::rustc-env=RECORDER_HASH={:016x}", hasher.finish());
    compile("protect/gdb_wait", &[])?;
    if std::env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64" {
        compile("protect/trap_handler", &["-ffreestanding", "-Wl,-z,defs,-z,max-page-size=4096"])?;
    }
    Ok(())
}

/// Turns `assets/FOLDER/NAME.c` into `NAME.so`, and gives its bytes.
fn compile(source: &str, flags: &[&str]) -> Result<Vec<u8>, Box<dyn Error>> {
    let source = PathBuf::from(format!("assets/{source}.c"));
    let library = PathBuf::from(std::env::var("OUT_DIR")?).join(source.file_name().unwrap_or_default());
    let library = library.with_extension("so");
    let mut compiler = cc::Build::new().debug(false).opt_level(2).try_get_compiler()?.to_command();
    // Linked against nothing, it asks for no version of glibc. Without -g, gdb steps over it.
    compiler.args(["-g0", "-std=gnu11", "-shared", "-nostdlib", "-fvisibility=hidden", "-fno-stack-protector"]);
    compiler.arg("-U_FORTIFY_SOURCE").args(flags).arg(&source).arg("-o").arg(&library);
    if !compiler.status()?.success() {
        return Err(format!("the C compiler failed on {}", source.display()).into());
    }
    Ok(std::fs::read(&library)?)
}
