//! What a lesson needs of the screen.

use crate::model::{Reply, View};
use crate::report::Line;

/// A lesson beside the debugger, which sees what the user does.
pub(crate) trait Guide {
    fn title(&self) -> String;
    fn lines(&self) -> Vec<Line>;
    fn on_view(&mut self, view: &View);
    fn on_reply(&mut self, reply: &Reply);
    fn hint(&mut self);
    /// Whether the screen is to close for this.
    fn may_leave_for(&mut self, wish: Wish) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wish {
    Edit,
    Check,
}
