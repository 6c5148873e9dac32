//! The blocks, functions, classes and modules around an instruction.

use super::entry::Entry;

const DEPTH: usize = 64;

/// The function that holds `address`, as the file has it, inside `root`.
pub fn function_at(root: &Entry, address: u64) -> Option<Entry> {
    root.descendants(gimli::DW_TAG_subprogram).find(|function| function.holds(address))
}

/// Innermost first, and last the unit.
pub fn scopes_at(function: &Entry, address: u64) -> Vec<Entry> {
    let is_around = |child: &Entry| {
        [gimli::DW_TAG_lexical_block, gimli::DW_TAG_inlined_subroutine].contains(&child.tag()) && child.holds(address)
    };
    let inner = |scope: &Entry| scope.children().into_iter().find(is_around);
    let mut scopes: Vec<Entry> = std::iter::successors(Some(function.clone()), inner).take(DEPTH).collect();
    scopes.reverse();
    scopes.extend(function.owners());
    scopes
}
