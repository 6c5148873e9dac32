//! Whom a call of torch.distributed waits for.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use crate::evaluate::python::Evaluator;
use crate::model::{CallKind, Communicator, Given, Members, Rank, RankSet, Transfer, TransferKind};
use crate::observe::stacks::ThreadStack;
use crate::python::Object;
use crate::symbols::{Symbols, TORCH_COLLECTIVES, TORCH_DATA_PARALLEL};

/// The module that has the tables of all process groups.
pub struct Groups<'a>(Object<'a>);

impl<'a> Groups<'a> {
    pub fn of(modules: Object<'a>) -> Option<Self> {
        modules.get("torch.distributed.distributed_c10d").map(Self)
    }

    fn row(&self, table: &str, group: Object<'_>) -> Option<Object<'a>> {
        Some(self.0.attribute(table)?.entries().find(|(key, _)| key.address == group.address)?.1)
    }

    /// With its size.
    pub fn default_group(&self) -> Option<(Object<'a>, u64)> {
        let group = self.0.attribute("_world")?.attribute("_default_pg")?;
        Some((group, self.row("_pg_group_ranks", group)?.length()?))
    }

    fn communicator(&self, group: Object<'_>) -> Option<Communicator> {
        if group.is_none() || self.default_group()?.0.address == group.address {
            return Some(Communicator { name: None, ..Communicator::world() });
        }
        let rank = |(rank, _): (Object<'_>, _)| Rank::try_from(rank.integer()?).ok();
        let members: RankSet = self.row("_pg_group_ranks", group)?.entries().filter_map(rank).collect();
        let name = self.row("_pg_names", group)?.text()?;
        Some(Communicator {
            id: Some(BuildHasherDefault::<DefaultHasher>::default().hash_one(&name).cast_signed()),
            is_from_library: false,
            name: Some(format!("the group of {}", members.named())),
            members: Members::These(members),
        })
    }
}

pub fn transfer(symbols: &Symbols<'_>, thread: &ThreadStack, name: &str) -> Transfer {
    let value = |file: &str, function: Option<&str>, expression: &str| {
        let mut frames = thread
            .stack
            .frames
            .iter()
            .filter(|raw| raw.frame.is_in(file) && function.is_none_or(|name| raw.frame.function == name));
        frames.find_map(|raw| Evaluator::new(symbols.python_frame(raw)).evaluate(expression).ok())
    };
    let own = |variable: &str| value(TORCH_COLLECTIVES, Some(name), variable);
    let group = own("group")
        .or_else(|| value(TORCH_DATA_PARALLEL, None, "self.process_group"))
        .and_then(|group| group.object());
    let group = group.filter(|_| CallKind::of(name) == Some(CallKind::Collective));
    let known = group.and_then(|group| Groups::of(symbols.python()?.modules()?)?.communicator(group));
    let number = |variable: &str| own(variable)?.integer();
    let peer =
        |variable: &str| number(variable).and_then(|rank| rank.try_into().ok()).map_or(Given::Unknown, Given::Is);
    let (kind, peer) = match name {
        "send" => (TransferKind::Send, peer("dst")),
        "recv" => (TransferKind::Receive, peer("src")),
        _ => (TransferKind::Collective, Given::Any),
    };
    Transfer {
        kind,
        peer,
        tag: number("tag").and_then(|tag| tag.try_into().ok()).map_or(Given::Unknown, Given::Is),
        site: thread.frame().cloned().map(Arc::new),
        // To take all ranks for its members can only hide a deadlock.
        comm: Arc::new(known.unwrap_or(Communicator { members: Members::World, ..Communicator::default() })),
        ..Transfer::unknown(name)
    }
}
