//! Compiles the C libraries that the binary carries inside it.

use std::error::Error;
use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    // `include_dir` does not notice a new lesson by itself.
    println!("cargo::rerun-if-changed=assets");
    println!("cargo::rerun-if-changed=recorder");
    // A position-independent program has its own copy of its tables of pointers, and a node runs a shim for each rank.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    let recorder = ["-fplt", "-fasynchronous-unwind-tables", "-Wl,-z,lazy,-e,pdbg_ledger"];
    // Before glibc 2.34, a wrapper's tools lack `dlsym`. And the checks' own `malloc` is not the C library's.
    let others =
        [&recorder[..], &["-Wl,--no-as-needed", "-l:libdl.so.2", "-fno-builtin-malloc", "-fno-builtin-calloc"]]
            .concat();
    let sources = [
        ("recorder/recorder.c", &recorder[..]),
        ("recorder/with_dumps.c", &others),
        ("recorder/checks/checks.c", &others),
    ];
    let mut hasher = DefaultHasher::new();
    std::thread::scope(|scope| {
        let jobs = sources
            .map(|(source, flags)| scope.spawn(move || compile(source, flags).map_err(|error| error.to_string())));
        jobs.into_iter().try_for_each(|job| {
            job.join().map_err(|_| "the compiler's thread has failed")?.map(|bytes| hasher.write(&bytes))
        })
    })?;
    println!("cargo::rustc-env=RECORDER_HASH={:016x}", hasher.finish());
    for name in ["breakpoint_log", "step_mask", "wait", "orphan", "children", "registers", "skipped_step"] {
        compile(&format!("assets/protect/gdb_{name}.c"), &[])?;
    }
    if std::env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64" {
        compile("assets/protect/trap_handler.c", &["-ffreestanding", "-Wl,-z,defs,-z,max-page-size=4096"])?;
    }
    Ok(())
}

/// Turns `NAME.c` into `NAME.so`, and gives its bytes.
fn compile(source: &str, flags: &[&str]) -> Result<Vec<u8>, Box<dyn Error>> {
    let source = PathBuf::from(source);
    let library = PathBuf::from(std::env::var("OUT_DIR")?).join(source.file_name().unwrap_or_default());
    let library = library.with_extension("so");
    let mut compiler = cc::Build::new().debug(false).opt_level(2).try_get_compiler()?.to_command();
    // Linked only against the compiler's static helpers, it asks for no version of glibc. Without -g, gdb steps over it.
    compiler.args(["-g0", "-std=gnu11", "-shared", "-nostdlib", "-fvisibility=hidden", "-fno-stack-protector"]);
    compiler.arg("-U_FORTIFY_SOURCE").args(flags).arg(&source).arg("-lgcc").arg("-o").arg(&library);
    if !compiler.status()?.success() {
        return Err(format!("the C compiler failed on {}", source.display()).into());
    }
    Ok(std::fs::read(&library)?)
}
