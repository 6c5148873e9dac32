//! What the name of a library says about whose code it is.

use std::path::Path;

use nix::unistd::Pid;

/// How the name of the recorder's file starts, as /proc shows it.
pub const RECORDER_NAME: &str = "memfd:pdbg-recorder";
/// Out of the way of the descriptors that scripts and launchers number themselves.
pub const RECORDER_DESCRIPTOR: i32 = 237;

/// The agent's way to the recorder of a process.
pub fn recorder_path(pid: Pid) -> String {
    format!("/proc/{pid}/fd/{RECORDER_DESCRIPTOR}")
}

/// Whether an executable is one such as `memcheck-amd64-linux`.
pub fn is_valgrind(executable: &Path) -> bool {
    executable.to_str().is_some_and(|path| path.contains("valgrind") && path.ends_with("-linux"))
}

/// `libm` for `/lib/libm.so.6` and for `libm-2.28.so`.
fn stem(library: &str) -> &str {
    let name = library.rsplit('/').next().unwrap_or(library);
    let name = name.split(".so").next().unwrap_or(name);
    match name.rsplit_once('-') {
        Some((stem, version)) if version.starts_with(|c: char| c.is_ascii_digit()) => stem,
        _ => name,
    }
}

pub fn is_mpi_library(path: &str) -> bool {
    const NAMES: &[&str] =
        &["libmpi", "libmpifort", "libmpicxx", "libmpi_cxx", "libmpi_abi", "libmpi_ibm", "libmpi_mt", "libopen_mpi"];
    const STARTS: &[&str] = &[
        "libmpich",
        "libmpi_mpifh",
        "libmpi_usempi",
        "libmpi_ibm_",
        "libmpi_gnu",
        "libmpi_cray",
        "libmpi_intel",
        "libmpi_nvidia",
        "libmpi_amd",
        "libmpi_aocc",
        "libmpifort_",
    ];
    let is_known = |stem: &str| NAMES.contains(&stem) || STARTS.iter().any(|start| stem.starts_with(start));
    path.contains("mpi") && is_known(stem(path))
}

/// MPI, or a library whose threads work for it alone.
pub fn is_mpi_support(path: &str) -> bool {
    const STARTS: &[&str] =
        &["libopen-", "libpmi", "libuc", "libfabric", "libpsm", "libhcoll", "libibverbs", "librdmacm", "mca_"];
    is_mpi_library(path) || STARTS.iter().any(|start| stem(path).starts_with(start))
}

/// A language's runtime, an installed Python package, MPI, or something that those are built on.
pub fn is_runtime_library(path: &str) -> bool {
    const NAMES: &[&str] = &[
        "libc",
        "libm",
        "libmvec",
        "libdl",
        "librt",
        "libpthread",
        "ld",
        "libstdc++",
        "libc++",
        "libc++abi",
        "libgcc_s",
        "libgfortran",
        "libquadmath",
        "libgomp",
        "libomp",
        "libiomp5",
        "libifcore",
        "libifcoremt",
        "libifport",
        "libimf",
        "libintlc",
        "libsvml",
        "libFortranRuntime",
        "libflang_rt.runtime",
        "libcraymp",
        "libpals",
        "libcxi",
        "libasan",
        "libubsan",
        "libtsan",
        "libpmix",
        "libpmi",
        "libpmi2",
        "libucp",
        "libucs",
        "libuct",
        "libucm",
        "libucc",
        "libfabric",
        "libhwloc",
        "libibverbs",
        "libpsm2",
        "libhcoll",
        "libevent",
    ];
    const STARTS: &[&str] = &[
        "ld-linux",
        "mca_",
        "libmca_",
        "libopen-pal",
        "libopen-rte",
        "libevent_",
        "libuct_",
        "libmpi_gtl_",
        "vgpreload_",
        "libtorch",
        "libc10",
        "libgloo",
        "libcuda",
        "libnccl",
        "librccl",
        "libamdhip",
    ];
    let is_pythons = ["/lib-dynload/", "/site-packages/", "/dist-packages/"].iter().any(|folder| path.contains(folder));
    let stem = stem(path);
    NAMES.contains(&stem) || STARTS.iter().any(|start| stem.starts_with(start)) || is_mpi_library(path) || is_pythons
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_library_is_not_taken_for_a_runtime() {
        for path in ["/lib64/libc-2.28.so", "/usr/lib/libmpich.so.12", "/x/mca_pml_ob1.so", "ld-linux-x86-64.so.2"] {
            assert!(is_runtime_library(path), "{path}");
        }
        for path in
            ["/opt/cray/pe/lib64/libmpi_amd.so.12", "libmpi_gnu_123.so.12", "libopen_mpi.so.0", "libmpi_aocc.so"]
        {
            assert!(is_mpi_library(path), "{path}");
        }
        for path in ["/home/u/libmesh.so", "/home/u/libmpitools.so", "/home/u/libmpi_halo.so.1", "libcfd.so"] {
            assert!(!is_runtime_library(path), "{path}");
        }
    }
}
