//! The constants that differ between Open MPI, the MPICH family and the standard ABI.

use crate::symbols::Symbols;

pub struct Family {
    pub is_open_mpi: bool,
    pub any_source: i64,
    pub proc_null: i64,
    pub any_tag: i64,
    /// A program may hold its own copy of Open MPI's object.
    worlds: Vec<i64>,
    fortran_world: i64,
}

impl Family {
    pub fn of(symbols: &Symbols<'_>) -> Self {
        let objects: Vec<i64> = symbols.addresses_of("ompi_mpi_comm_world").into_iter().map(u64::cast_signed).collect();
        let is_open_mpi = !objects.is_empty();
        let (any_source, proc_null, any_tag, worlds, fortran_world) = match is_open_mpi {
            _ if symbols.mappings().has_library("libmpi_abi") => (-1, -3, -2, vec![0x101], 0x101),
            true => (-1, -2, -1, objects, 0),
            false => (-2, -1, -1, vec![0x4400_0000], 0x4400_0000),
        };
        Self { is_open_mpi, any_source, proc_null, any_tag, worlds, fortran_world }
    }

    pub fn constant(&self, name: &str, is_fortran: bool) -> Option<i64> {
        Some(match &*if is_fortran { name.to_uppercase() } else { name.to_owned() } {
            "MPI_ANY_SOURCE" => self.any_source,
            "MPI_PROC_NULL" => self.proc_null,
            "MPI_ANY_TAG" => self.any_tag,
            "MPI_COMM_WORLD" if is_fortran => self.fortran_world,
            "MPI_COMM_WORLD" => self.worlds[0],
            _ => return None,
        })
    }

    pub fn is_world(&self, handle: i64, is_fortran: bool) -> bool {
        if is_fortran { handle == self.fortran_world } else { self.worlds.contains(&handle) }
    }

    /// The name of the class of an error code, or else its number.
    pub fn error_name(&self, code: i64) -> Result<String, i64> {
        const OPEN_MPI: &str = "BUFFER COUNT TYPE TAG COMM RANK REQUEST ROOT GROUP OP TOPOLOGY DIMS ARG UNKNOWN TRUNCATE OTHER INTERN IN_STATUS";
        const MPICH: &str = "BUFFER COUNT TYPE TAG COMM RANK ROOT GROUP OP TOPOLOGY DIMS ARG UNKNOWN TRUNCATE OTHER INTERN IN_STATUS PENDING REQUEST";
        let (names, class) = if self.is_open_mpi { (OPEN_MPI, code) } else { (MPICH, code & 0x7f) };
        let name = usize::try_from(class - 1).ok().and_then(|index| names.split(' ').nth(index));
        name.map(|name| format!("MPI_ERR_{name}")).ok_or(class)
    }
}
