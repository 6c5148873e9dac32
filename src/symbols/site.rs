//! What the debug information of optimised code says of one call instruction: its arguments' values.
//! The same for every rank, so it is worked out once.

use std::collections::HashMap;
use std::ops::Range;

use gimli::{AttributeValue, Expression};

use super::debug_info::DebugInfo;
use super::entry::{Entry, Slice};
use super::names::mpi_call;

const DEPTH: usize = 64;

#[derive(Default)]
pub struct Site {
    /// An address inside the call instruction, as the file has it.
    address: u64,
    /// The blocks and functions around it, innermost first.
    pub scopes: Vec<Entry>,
    /// By the register in which each is passed.
    pub values: HashMap<u16, Expression<Slice>>,
    /// The lines on which the optimiser has left a call of the same MPI function. Empty without an optimiser.
    pub surviving_lines: Vec<u32>,
    function_lines: Vec<u32>,
}

impl Site {
    pub fn read(info: &DebugInfo, return_offset: u64, call: &str) -> Option<Self> {
        let root = info.roots(Some(return_offset.checked_sub(1)?)).next()?;
        let mut site = Self { address: info.base + return_offset - 1, ..Self::default() };
        site.walk(info, call, &mut vec![root]);
        Some(site)
    }

    fn walk(&mut self, info: &DebugInfo, call: &str, path: &mut Vec<Entry>) {
        for child in path.last().filter(|_| path.len() < DEPTH).map(Entry::children).unwrap_or_default() {
            match child.tag() {
                gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site => drop(self.note_call(info, call, &child)),
                gimli::DW_TAG_subprogram
                | gimli::DW_TAG_lexical_block
                | gimli::DW_TAG_inlined_subroutine
                | gimli::DW_TAG_namespace
                | gimli::DW_TAG_module
                | gimli::DW_TAG_structure_type
                | gimli::DW_TAG_class_type => {
                    let has_code = child.own(gimli::DW_AT_low_pc).or(child.own(gimli::DW_AT_ranges)).is_some();
                    if has_code && child.tag() == gimli::DW_TAG_subprogram {
                        self.function_lines.extend(child.number(gimli::DW_AT_decl_line).map(|line| line as u32));
                    }
                    let holds = has_code && child.holds(self.address);
                    path.push(child);
                    if holds {
                        self.scopes = path.iter().skip(1).rev().cloned().collect();
                    }
                    self.walk(info, call, path);
                    path.pop();
                }
                _ => {}
            }
        }
    }

    fn note_call(&mut self, info: &DebugInfo, call: &str, entry: &Entry) -> Option<()> {
        let callee = entry.target(gimli::DW_AT_call_origin).or(entry.origin())?;
        mpi_call(callee.name()?).filter(|name| name == call)?;
        let after = entry
            .unit()
            .attr_address(entry.own(gimli::DW_AT_call_return_pc).or(entry.own(gimli::DW_AT_low_pc))?)
            .ok()??;
        self.surviving_lines.extend(info.line_at(after.checked_sub(info.base + 1)?));
        for parameter in entry.children().into_iter().filter(|_| after == self.address + 1) {
            let value = parameter.own(gimli::DW_AT_call_value).or(parameter.own(gimli::DW_AT_GNU_call_site_value));
            if let (Some(AttributeValue::Exprloc(place)), Some(AttributeValue::Exprloc(value))) =
                (parameter.own(gimli::DW_AT_location), value)
            {
                let register = place.0.first().and_then(|operation| operation.checked_sub(gimli::DW_OP_reg0.0));
                self.values.extend(register.filter(|&register| register < 32).map(|register| (register.into(), value)));
            }
        }
        Some(())
    }

    /// The lines of the function that holds `line`, or a few more.
    pub fn function_around(&self, line: u32) -> Range<u32> {
        let start = self.scopes.iter().find_map(|scope| scope.number(gimli::DW_AT_decl_line)).unwrap_or(0) as u32;
        start..self.function_lines.iter().copied().filter(|&first| first > line).min().unwrap_or(u32::MAX)
    }
}
