//! How the screen is to look, and which keys it takes.

use super::keys::Keymap;
use super::theme::Theme;

pub(crate) struct Looks {
    pub theme: Theme,
    pub keymap: Keymap,
    pub has_mouse: bool,
    pub has_colour: bool,
    pub has_unicode: bool,
}
