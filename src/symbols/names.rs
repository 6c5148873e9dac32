//! What the names of source files and functions say about whose code they are.

/// MPI's calls that return at once whether or not a message has come.
pub const POLLING_CALLS: &[&str] = &[
    "MPI_Test",
    "MPI_Testall",
    "MPI_Testany",
    "MPI_Testsome",
    "MPI_Iprobe",
    "MPI_Improbe",
    "MPI_Request_get_status",
    "MPI_Win_test",
];

pub const MPI_STARTS: &[&str] =
    &["MPI_Init", "MPI_Init_thread", "mpi_init_", "mpi_init_thread_", "mpi_init_f08_", "mpi_init_thread_f08_"];

/// The symbol of the main program, as gfortran and Intel, NVIDIA and flang have it.
pub const FORTRAN_MAINS: [&str; 3] = ["MAIN__", "MAIN_", "_QQmain"];

/// Calls that a loop outside MPI makes in passing.
pub const LOCAL_CALLS: &[&str] = &["MPI_Wtime", "MPI_Wtick", "MPI_Comm_rank", "MPI_Comm_size"];

pub fn is_system_header(path: &str) -> bool {
    const STARTS: &[&str] = &["/usr/include/", "/usr/lib/", "/usr/lib64/"];
    const PARTS: &[&str] =
        &["/include/c++/", "/lib/gcc/", "/lib/clang/", "/sysroot/usr/include/", "/ompi/mpi/cxx/", "/mpicxx.h"];
    STARTS.iter().any(|start| path.starts_with(start)) || PARTS.iter().any(|part| path.contains(part))
}

pub fn is_fortran(file: &str) -> bool {
    let extension = file.rsplit_once('.').map_or("", |(_, extension)| extension).to_ascii_lowercase();
    ["f", "for", "ftn", "fpp", "f77", "f90", "f95", "f03", "f08"].contains(&extension.as_str())
}

/// `module::procedure` for the symbols that gfortran, Intel's compilers, Cray's and flang make of one.
pub fn fortran_name(symbol: &str) -> Option<String> {
    // flang does not record the name of the main program.
    if symbol == "_QQmain" {
        return Some("MAIN".to_owned());
    }
    if let Some(path) = symbol.strip_prefix("_Q") {
        // flang: a capital before each name says what that is. M is a module, S a submodule, F the host of a procedure P.
        let mut parts = path
            .match_indices(char::is_uppercase)
            .map(|(at, kind)| (kind, path[at + 1..].split(char::is_uppercase).next().unwrap_or_default()));
        let procedure = parts.next_back().filter(|&(kind, _)| kind == "P")?.1;
        return Some(
            parts
                .find(|&(kind, _)| kind == "M")
                .map_or(procedure.to_owned(), |(_, module)| format!("{module}::{procedure}")),
        );
    }
    let gnu = || symbol.strip_prefix("__")?.split_once("_MOD_");
    let intel = || symbol.strip_suffix('_')?.split_once("_mp_").filter(|_| !symbol.starts_with('_'));
    let cray = || symbol.strip_suffix('_')?.split_once('$').map(|(procedure, module)| (module, procedure));
    gnu().or_else(intel).or_else(cray).map(|(module, procedure)| format!("{module}::{procedure}"))
}

/// A symbol as its author wrote it: `mesh::total` for C++ and for a Fortran module's procedure.
pub fn demangle(symbol: &str) -> String {
    // The compiler's own copies and pieces of a function: `f.isra.0`, `f.cold`.
    let is_copy =
        |ending: &str| ["isra", "constprop", "part", "cold", "lto_priv"].iter().any(|kind| ending.starts_with(kind));
    let symbol = symbol.split_once('.').filter(|(_, ending)| is_copy(ending)).map_or(symbol, |(name, _)| name);
    if let Some((function, region)) = symbol.split_once("._omp_fn") {
        return format!("{}._omp_fn{region}", demangle(function));
    }
    if let Some(name) = fortran_name(symbol) {
        return name;
    }
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    match parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok()) {
        // A lambda's full name holds the signature of the function around it.
        Some(name) if name.contains("{lambda") && name.trim_end_matches(" const").ends_with("::operator()") => {
            "operator()".to_owned()
        }
        Some(name) => name,
        None => symbol.to_owned(),
    }
}

/// `mesh::Grid::at` for `mesh::Grid<int>::at`.
pub fn without_template_arguments(name: &str) -> String {
    let (name, operator) = name.split_at(name.find("operator").unwrap_or(name.len()));
    let mut depth = 0;
    let is_outside = |c: &char| {
        depth += i32::from(*c == '<') - i32::from(*c == '>');
        depth == 0 && *c != '>'
    };
    name.chars().filter(is_outside).chain(operator.chars()).collect()
}

/// The standard's name for a function of an MPI library: `MPI_Recv` for `PMPI_Recv`, `pmpi_recv_`,
/// `mpi_recv_f08ts_` or `ompi_recv_f`.
pub fn mpi_call(function: &str) -> Option<String> {
    let lower = function.to_ascii_lowercase();
    let lower = lower.split('@').next()?.trim_end_matches('_');
    let name = match lower {
        // Tail calls leave these in place of the PMPI_ frame.
        "ompi_mpi_finalize" | "ompi_mpi_init" | "ompi_mpi_abort" => lower.strip_prefix("ompi_mpi_")?,
        _ if lower.starts_with("ompi_") => lower.strip_prefix("ompi_")?.strip_suffix("_f")?,
        _ => ["pmpi_", "mpi_", "pmpir_"].iter().find_map(|start| lower.strip_prefix(start))?,
    };
    let endings = ["_large", "_f08ts", "_f08", "_cdesc", "_f", "_c"];
    let name = endings.iter().fold(name, |name, ending| name.strip_suffix(ending).unwrap_or(name));
    let mut letters = name.chars();
    Some(format!("MPI_{}{}", letters.next()?.to_ascii_uppercase(), letters.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_read_as_in_the_source() {
        for (symbol, name) in [
            ("_ZNK4mesh4GridIiE5totalEi", "mesh::Grid<int>::total"),
            ("__work_MOD_meet", "work::meet"),
            ("work_mp_meet_", "work::meet"),
            ("meet$work_", "work::meet"),
            ("_QMworkPmeet", "work::meet"),
            ("_QMworkSpartFouterPinner", "work::inner"),
            ("_QFPinner", "inner"),
            ("_QQmain", "MAIN"),
            ("omp_mp_start", "omp_mp_start"),
            ("f.isra.0", "f"),
            ("_ZN3Sim5forceEi._omp_fn.0", "Sim::force._omp_fn.0"),
            ("i", "i"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }

    #[test]
    fn every_binding_gives_the_standard_name() {
        for function in [
            "PMPI_Recv",
            "MPI_Recv@plt",
            "pmpi_recv__",
            "mpi_recv_f08_",
            "mpi_recv_f08ts_large_",
            "PMPI_Recv_c",
            "ompi_recv_f",
        ] {
            assert_eq!(mpi_call(function).as_deref(), Some("MPI_Recv"), "{function}");
        }
        assert_eq!(mpi_call("ompi_mpi_finalize").as_deref(), Some("MPI_Finalize"));
        assert_eq!(mpi_call("ompi_request_default_wait"), None);
        assert_eq!(mpi_call("MPIR_Wait"), None);
    }
}
