//! Which rank a PyTorch process is, where no launcher has put that into its environment. It may be running.

use super::torch::Groups;
use crate::evaluate::python::{Evaluator, Value};
use crate::model::{Rank, limits};
use crate::python::{Object, Python};
use crate::symbols::{Symbols, TORCH_COLLECTIVES};

#[derive(Clone, Copy, Default)]
pub struct TorchRank {
    /// With the size, once it has called `init_process_group`.
    pub rank: Option<(Rank, u32)>,
    /// Its number among the processes of one `torch.multiprocessing.spawn`.
    pub spawned_as: Option<u32>,
}

impl TorchRank {
    pub fn of(symbols: &Symbols<'_>) -> Self {
        let python = symbols.mappings().has_library("libtorch").then(|| symbols.python()).flatten();
        let Some((python, modules)) = python.and_then(|python| Some((python, python.modules()?))) else {
            return Self::default();
        };
        let rank = of_default_group(modules).or_else(|| of_rendezvous(symbols, python));
        let is_valid = |&(rank, size): &(i64, i64)| (0..size).contains(&rank) && size <= limits::RANKS.into();
        Self {
            rank: rank.filter(is_valid).map(|(rank, size)| (rank as Rank, size as u32)),
            spawned_as: spawned_as(modules),
        }
    }

    pub fn is_known(self) -> bool {
        self.rank.is_some() || self.spawned_as.is_some()
    }
}

/// The C++ object starts with its class and its counts of references, then has its store, its rank and its size.
fn of_default_group(modules: Object<'_>) -> Option<(i64, i64)> {
    let (group, size) = Groups::of(modules)?.default_group()?;
    let words = group.memory.words(group.word(16)?, 6)?;
    let both = words[3..].iter().find(|&&word| word >> 32 == size)?;
    Some((i64::from(*both as u32), size.cast_signed()))
}

fn of_rendezvous(symbols: &Symbols<'_>, python: Python<'_>) -> Option<(i64, i64)> {
    let frames = python.frames_of(symbols.target.own_id(symbols.target.kernel()?.0.as_raw()));
    let (_, frame) = frames
        .into_iter()
        .flatten()
        .find(|(frame, _)| frame.function == "init_process_group" && frame.is_in(TORCH_COLLECTIVES))?;
    let evaluator = Evaluator::new(python.frame_at(frame));
    let environment = evaluator.evaluate("os.environ._data").ok().as_ref().and_then(Value::object);
    let number = |argument: &str, variable: &str| {
        evaluator.evaluate(argument).ok()?.integer().filter(|&number| number >= 0).or_else(|| {
            let (_, value) = environment?
                .entries()
                .find(|(name, _)| name.bytes(16).is_some_and(|name| name == variable.as_bytes()))?;
            str::from_utf8(&value.bytes(16)?).ok()?.parse().ok()
        })
    };
    number("rank", "RANK").zip(number("world_size", "WORLD_SIZE"))
}

fn spawned_as(modules: Object<'_>) -> Option<u32> {
    let process = modules.get("multiprocessing.process")?.attribute("_current_process")?;
    let wrapper = modules.get("torch.multiprocessing.spawn")?.attribute("_wrap")?;
    process.attribute("_target").filter(|target| target.address == wrapper.address)?;
    process.attribute("_args")?.item(1)?.integer()?.try_into().ok()
}
