//! The record of `recorder/dumps.h`.

use bytemuck::{Pod, Zeroable};

use crate::agent::dump_file::FailureKind;
use crate::target::SignalInfo;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Notice {
    kind: i64,
    pub thread: i64,
    number: i64,
    code: i64,
    address: u64,
    /// The program's own handler runs next.
    has_handler: i64,
}

pub enum News {
    Starts { has_mpi: bool },
    Ends,
    Fails { kind: FailureKind, is_in_a_hurry: bool },
}

impl Notice {
    pub fn news(&self) -> News {
        let number = self.number as i32;
        let kind = match self.kind {
            0 => return News::Starts { has_mpi: number != 0 },
            1 => FailureKind::Signal(SignalInfo { number, code: self.code as i32, address: self.address }),
            2 => FailureKind::Exit(number),
            3 => FailureKind::Abort(number),
            4 => FailureKind::MpiError(number),
            _ => return News::Ends,
        };
        News::Fails { kind, is_in_a_hurry: self.has_handler != 0 }
    }
}
