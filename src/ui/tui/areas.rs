//! Where each part of the screen lies. A part that has no room is empty.

use ratatui::layout::Rect;

#[derive(Clone, Copy, Default)]
pub struct Layout {
    pub header: Rect,
    pub guide: Rect,
    /// The box, which holds the map too.
    pub groups: Rect,
    pub map: Rect,
    pub stack: Rect,
    pub source: Rect,
    pub beside: Rect,
    pub pane: Rect,
    pub message: Rect,
    pub hints: Rect,
}
