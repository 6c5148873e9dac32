//! `assets/recorder/ledger.h`, field for field.

use bytemuck::{Pod, Zeroable};

pub const ANY: i64 = -1;
pub const HISTORY: usize = 8;
pub const CALLS: usize = 64;
pub const CHANNELS: usize = 2048;
pub const COMMS: usize = 512;
pub const OPERATIONS: usize = 8192;

pub const NOT_STARTED: i64 = 0;
pub const UNKNOWN_MPI: i64 = 2;
pub const FINALIZED: i64 = 3;

pub const CHANNELS_AT: usize = size_of::<Head>();
pub const COMMS_AT: usize = CHANNELS_AT + size_of::<[Channel; CHANNELS]>();
pub const OPERATIONS_AT: usize = COMMS_AT + size_of::<[Comm; COMMS]>();

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    pub status: i64,
    pub rank: i64,
    pub size: i64,
    pub multiple: i64,
    pub serial: i64,
    pub progress: i64,
    pub unsure: i64,
    pub operations_used: u64,
    pub comms_used: u64,
    pub calls: [Call; CALLS],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Call {
    pub serial: i64,
    pub thread: i64,
    pub name: u64,
    pub site: u64,
    pub strangers: i64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Operation {
    pub kind: i64,
    pub active: i64,
    pub name: u64,
    pub site: u64,
    pub comm: i64,
    pub peer: i64,
    pub tag: i64,
    pub number: u64,
    pub awaited: i64,
    pub awaited_by: u64,
    pub awaited_at: u64,
    _own: [u64; 5],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Collective {
    pub name: u64,
    pub site: u64,
    pub root: i64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Comm {
    pub id: i64,
    pub size: u64,
    pub peers: u64,
    pub members: u64,
    pub name: u64,
    pub site: u64,
    pub collectives: u64,
    pub history: [Collective; HISTORY],
    pub handle: u64,
    _family: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Channel {
    pub comm: i64,
    pub peer: i64,
    pub tag_class: i64,
    pub sent: u64,
    pub posted: u64,
    pub last_tag: i64,
    pub last_site: u64,
}
