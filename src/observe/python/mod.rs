//! What only a Python rank can be doing: its exception, its loops, torch.distributed, and waits in Python's terms.

mod data_loader;
mod exception;
mod file_polling;
mod loops;
mod torch;
mod torch_rank;

pub use data_loader::wait_of as wait_for_loader;
pub use exception::{has_ended_script, uncaught_exception};
pub use file_polling::wait_of as wait_for_file;
pub use loops::milestones;
pub use torch::transfer as torch_transfer;
pub use torch_rank::TorchRank;
