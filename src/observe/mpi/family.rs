//! The constants that differ between Open MPI, the MPICH family and the standard ABI.

use super::recorder_layout::text;
use crate::model::Datatype;
use crate::symbols::Symbols;
use crate::target::Memory;

#[derive(Clone, Copy, PartialEq)]
pub enum Abi {
    OpenMpi,
    Mpich,
    Standard,
}

pub struct Family {
    pub abi: Abi,
    pub any_source: i64,
    pub proc_null: i64,
    pub any_tag: i64,
    /// A program may hold its own copy of Open MPI's object.
    worlds: Vec<i64>,
    fortran_world: i64,
}

/// The classes of errors by their numbers, from 1.
const OPEN_MPI_ERRORS: &str = "BUFFER COUNT TYPE TAG COMM RANK REQUEST ROOT GROUP OP TOPOLOGY DIMS ARG UNKNOWN TRUNCATE OTHER \
    INTERN IN_STATUS PENDING ACCESS AMODE ASSERT BAD_FILE BASE CONVERSION DISP DUP_DATAREP FILE_EXISTS FILE_IN_USE FILE \
    INFO_KEY INFO_NOKEY INFO_VALUE INFO IO KEYVAL LOCKTYPE NAME NO_MEM NOT_SAME NO_SPACE NO_SUCH_FILE PORT QUOTA READ_ONLY \
    RMA_CONFLICT RMA_SYNC SERVICE SIZE SPAWN UNSUPPORTED_DATAREP UNSUPPORTED_OPERATION WIN - - - - - - - - - - - - - - \
    RMA_RANGE RMA_ATTACH RMA_FLAVOR RMA_SHARED - - PROC_ABORTED PROC_FAILED PROC_FAILED_PENDING REVOKED SESSION VALUE_TOO_LARGE";
const MPICH_ERRORS: &str = "BUFFER COUNT TYPE TAG COMM RANK ROOT GROUP OP TOPOLOGY DIMS ARG UNKNOWN TRUNCATE OTHER INTERN \
    IN_STATUS PENDING REQUEST ACCESS AMODE BAD_FILE CONVERSION DUP_DATAREP FILE_EXISTS FILE_IN_USE FILE INFO INFO_KEY \
    INFO_VALUE INFO_NOKEY IO NAME NO_MEM NOT_SAME NO_SPACE NO_SUCH_FILE PORT QUOTA READ_ONLY SERVICE SPAWN \
    UNSUPPORTED_DATAREP UNSUPPORTED_OPERATION WIN BASE LOCKTYPE KEYVAL RMA_CONFLICT RMA_SYNC SIZE DISP ASSERT - RMA_RANGE \
    RMA_ATTACH RMA_SHARED RMA_FLAVOR - - - - - - - - - - - - - - - - SESSION PROC_ABORTED VALUE_TOO_LARGE";

/// By the last byte of their handles, from 1.
const MPICH_DATATYPES: &str = "CHAR UNSIGNED_CHAR SHORT UNSIGNED_SHORT INT UNSIGNED LONG UNSIGNED_LONG LONG_LONG FLOAT DOUBLE \
    LONG_DOUBLE BYTE WCHAR PACKED - - - - - - 2INT - SIGNED_CHAR UNSIGNED_LONG_LONG CHARACTER INTEGER REAL LOGICAL COMPLEX \
    DOUBLE_PRECISION 2INTEGER 2REAL DOUBLE_COMPLEX 2DOUBLE_PRECISION - - - REAL4 COMPLEX8 REAL8 COMPLEX16 REAL16 COMPLEX32 \
    INTEGER1 - INTEGER2 INTEGER4 INTEGER8 - CXX_BOOL CXX_FLOAT_COMPLEX CXX_DOUBLE_COMPLEX CXX_LONG_DOUBLE_COMPLEX INT8_T \
    INT16_T INT32_T INT64_T UINT8_T UINT16_T UINT32_T UINT64_T C_BOOL C_FLOAT_COMPLEX C_DOUBLE_COMPLEX";
const MPICH_OPERATIONS: &str = "MAX MIN SUM PROD LAND BAND LOR BOR LXOR BXOR MINLOC MAXLOC";

const STANDARD_DATATYPES: &[(u64, &str, u64)] = &[
    (0x208, "SHORT", 2),
    (0x209, "INT", 4),
    (0x20a, "LONG", 8),
    (0x20b, "LONG_LONG", 8),
    (0x20d, "UNSIGNED", 4),
    (0x20e, "UNSIGNED_LONG", 8),
    (0x210, "FLOAT", 4),
    (0x214, "DOUBLE", 8),
    (0x243, "CHAR", 1),
    (0x247, "BYTE", 1),
];
/// From the handle 0x21 on.
const STANDARD_OPERATIONS: &str =
    "SUM MIN MAX PROD - - - BAND BOR BXOR - - - - - LAND LOR LXOR - - - - - MINLOC MAXLOC";

fn name_among(names: &str, number: u64) -> Option<&str> {
    names.split_whitespace().nth(usize::try_from(number.checked_sub(1)?).ok()?).filter(|name| *name != "-")
}

impl Family {
    pub fn of(symbols: &Symbols<'_>) -> Self {
        let objects: Vec<i64> = symbols.addresses_of("ompi_mpi_comm_world").into_iter().map(u64::cast_signed).collect();
        let (abi, any_source, proc_null, any_tag, worlds, fortran_world) = match objects.is_empty() {
            _ if symbols.mappings().has_library("libmpi_abi") => (Abi::Standard, -1, -3, -2, vec![0x101], 0x101),
            false => (Abi::OpenMpi, -1, -2, -1, objects, 0),
            true => (Abi::Mpich, -2, -1, -1, vec![0x4400_0000], 0x4400_0000),
        };
        Self { abi, any_source, proc_null, any_tag, worlds, fortran_world }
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
        let (names, class) =
            if self.abi == Abi::OpenMpi { (OPEN_MPI_ERRORS, code) } else { (MPICH_ERRORS, code & 0x7f) };
        name_among(names, class.cast_unsigned()).map(|name| format!("MPI_ERR_{name}")).ok_or(class)
    }

    /// Only one of MPI's own: the program may have freed any other, and made a new one in its place.
    pub fn datatype(&self, memory: &dyn Memory, handle: u64) -> Option<Datatype> {
        let (name, bytes) = match self.abi {
            Abi::OpenMpi => {
                const PREDEFINED: u32 = 2;
                const LARGEST: u64 = 512;
                memory.half_word(handle.checked_add(16)?).filter(|flags| flags & PREDEFINED != 0)?;
                let is_name = |&at: &u64| memory.half_word(at) == Some(u32::from_ne_bytes(*b"MPI_"));
                let name = text(memory, (handle..handle + LARGEST).step_by(8).find(is_name)?, 64)?;
                return Some(Datatype { name: Some(name), bytes: memory.word(handle + 24)? });
            }
            Abi::Mpich if handle >> 16 == 0x4c00 => (name_among(MPICH_DATATYPES, handle & 0xff), handle >> 8 & 0xff),
            Abi::Mpich => return None,
            Abi::Standard => STANDARD_DATATYPES
                .iter()
                .find(|known| known.0 == handle)
                .map(|&(_, name, bytes)| (Some(name), bytes))?,
        };
        Some(Datatype { name: name.map(|name| format!("MPI_{name}")), bytes })
    }

    /// The name of one of MPI's own.
    pub fn operation(&self, memory: &dyn Memory, handle: u64) -> Option<String> {
        let name = match self.abi {
            Abi::OpenMpi => {
                let name = text(memory, handle.checked_add(16)?, 32)?;
                let name = name.strip_prefix("MPI_")?.trim_start_matches("OP_");
                MPICH_OPERATIONS.split(' ').find(|known| *known == name)
            }
            Abi::Mpich => name_among(MPICH_OPERATIONS, handle.checked_sub(0x5800_0000)?),
            Abi::Standard => name_among(STANDARD_OPERATIONS, handle.checked_sub(0x20)?),
        };
        Some(format!("MPI_{}", name?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tables_agree_with_the_installed_headers() {
        for (compiler, prefix, names, mask) in [
            ("mpicc.openmpi", "MPI_ERR_", OPEN_MPI_ERRORS, 0xff),
            ("mpicc.mpich", "MPI_ERR_", MPICH_ERRORS, 0xff),
            ("mpicc.mpich", "MPI_", MPICH_DATATYPES, 0xff),
            ("mpicc.mpich", "MPI_", MPICH_OPERATIONS, 0xff),
        ] {
            let script = format!("echo '#include <mpi.h>' | {compiler} -dM -E -x c -");
            let macros = std::process::Command::new("sh").args(["-c", &script]).output().unwrap().stdout;
            let mut checked = 0;
            for line in String::from_utf8(macros).unwrap().lines() {
                let Some((name, value)) =
                    line.strip_prefix("#define ").unwrap().strip_prefix(prefix).and_then(|rest| rest.split_once(' '))
                else {
                    continue;
                };
                let value = value.trim_end_matches(')').rsplit([')', '(']).next().unwrap();
                let number = value.strip_prefix("0x").map_or(value.parse(), |hex| u64::from_str_radix(hex, 16));
                if let (Ok(number), true) = (number, names.split_whitespace().any(|known| known == name)) {
                    assert_eq!(name_among(names, number & mask), Some(name), "{compiler}");
                    checked += 1;
                }
            }
            assert!(
                checked * 10 >= names.split_whitespace().filter(|name| *name != "-").count() * 8,
                "{compiler} {prefix}"
            );
        }
    }
}
