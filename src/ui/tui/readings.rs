//! What the screen asks the session by itself, to keep the pane in sight up to date.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::keys::Tab;
use super::pane::Pane;
use crate::model::{Body, Command, Group, Rank, RankSet, Reply, Selector, State, View};
use crate::report::text;
use crate::session::{Handle, Ticket};

/// A pane is read this long after a stop, so that quick steps do not queue behind it.
const DELAY: Duration = Duration::from_millis(60);

/// All that a pane's contents depend on.
#[derive(PartialEq)]
struct Subject {
    tab: Tab,
    epoch: u64,
    ranks: RankSet,
    commands: Vec<Command>,
}

#[derive(Default)]
pub struct Readings {
    open: HashMap<Ticket, Command>,
    read: Option<Subject>,
    function: String,
    pub due: Option<Instant>,
}

impl Readings {
    /// Of the ranks that were last read, if any.
    pub fn ask(&mut self, session: &mut Handle, command: Command) {
        let ranks = self
            .read
            .as_ref()
            .filter(|_| !matches!(command, Command::Names | Command::Members(_)))
            .map(|subject| subject.ranks.clone());
        let whole =
            ranks.map_or(command.clone(), |ranks| Command::On(Selector::exactly(ranks), Box::new(command.clone())));
        self.open.insert(session.submit(String::new(), whole), command);
    }

    /// Asks for what is out of date. Values are those of the ranks in `function`, and the array is that of rank `chosen`.
    pub fn refresh(
        &mut self,
        session: &mut Handle,
        pane: &mut Pane,
        view: &View,
        (chosen, function): (Rank, &str),
        may_ask: bool,
    ) {
        let is_still = |group: &&Group| {
            let is_here =
                group.selected_frame().is_some_and(|frame| frame.function == function) || !view.focus.contains(chosen);
            is_here && matches!(group.place.state, State::Stopped | State::Crashed | State::Waiting)
        };
        let (ranks, commands) = match (pane.tab, &pane.array) {
            (Tab::Values, _) => (
                view.groups.iter().filter(is_still).map(|group| &group.ranks).sum(),
                vec![Command::Display(None), Command::Locals],
            ),
            (Tab::Queues, _) => (view.focus.clone(), vec![Command::Queues]),
            (Tab::Array, Some(array)) => (
                RankSet::one(chosen),
                vec![Command::View {
                    expression: array.expression.clone(),
                    origin: array.origin,
                    planes: array.planes.clone(),
                }],
            ),
            _ => return self.due = None,
        };
        let subject = Some(Subject { tab: pane.tab, epoch: view.epoch, ranks, commands: commands.clone() });
        if !may_ask || !self.open.is_empty() || subject == self.read {
            self.due = None;
        } else if *self.due.get_or_insert(Instant::now() + DELAY) <= Instant::now() {
            (self.read, self.due) = (subject, None);
            if pane.tab == Tab::Values {
                function.clone_into(&mut self.function);
                pane.values.subset = self
                    .read
                    .as_ref()
                    .map(|read| read.ranks.clone())
                    .filter(|ranks| *ranks != view.focus && !ranks.is_empty());
            }
            if self.read.as_ref().is_some_and(|subject| subject.ranks.is_empty()) {
                (pane.values.locals, pane.values.excuse) =
                    (Vec::new(), Some("no rank of the focus is stopped".to_owned()));
            } else {
                commands.into_iter().for_each(|command| self.ask(session, command));
            }
        }
    }

    /// Returns false if the reply is to a command of the user's.
    pub fn on_reply(&mut self, session: &mut Handle, pane: &mut Pane, ticket: Ticket, reply: &Reply) -> bool {
        let Some(command) = self.open.remove(&ticket) else { return false };
        let variables = if let Body::Variables(variables) = &reply.body { variables.clone() } else { Vec::new() };
        for expression in pane.values.open_among(&variables) {
            self.ask(session, Command::Expand(expression));
        }
        match (command, &reply.body, &mut pane.array) {
            (Command::Display(_), ..) => pane.values.displays = variables,
            (Command::Locals, ..) => {
                pane.values.excuse =
                    reply.error.clone().or(variables.is_empty().then(|| "no variables here".to_owned()));
                (pane.values.locals, pane.values.function) = (variables, self.function.clone());
            }
            (Command::Expand(expression), ..) => {
                drop(pane.values.parts.insert(expression, reply.error.clone().map_or(Ok(variables), Err)))
            }
            (Command::Queues, ..) => pane.queues = text::reply(reply),
            (Command::View { .. }, Body::Grid(grid), Some(array)) => (array.grid, array.failure) = (grid.clone(), None),
            (Command::View { .. }, _, Some(array)) => array.failure.clone_from(&reply.error),
            _ => {}
        }
        true
    }
}
