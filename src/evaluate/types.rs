//! Types of the debug information: their sizes, members and names.

use itertools::Itertools;

use super::encoding::Encoding;
use crate::symbols::{Entry, constant};

const DEEPEST_BASE: usize = 16;

pub fn is_record(kind: &Entry) -> bool {
    [gimli::DW_TAG_structure_type, gimli::DW_TAG_class_type, gimli::DW_TAG_union_type].contains(&kind.tag())
}

pub fn is_function(scope: &Entry) -> bool {
    [gimli::DW_TAG_subprogram, gimli::DW_TAG_inlined_subroutine].contains(&scope.tag())
}

pub fn is_pointer(kind: &Entry) -> bool {
    kind.tag() == gimli::DW_TAG_pointer_type
}

/// `None` if it is known only in a frame.
pub fn size_of(kind: &Entry) -> Option<i64> {
    let extent = |axis: &Entry| {
        axis.number(gimli::DW_AT_count).or_else(|| axis.number(gimli::DW_AT_upper_bound)?.checked_add(1))
    };
    let mut factor = 1_u64;
    for kind in std::iter::successors(Some(kind.clone()), Entry::kind).take(DEEPEST_BASE) {
        if kind.tag() != gimli::DW_TAG_array_type {
            let size = kind.number(gimli::DW_AT_byte_size).or_else(|| Some(Encoding::of(&kind)?.size as u64))?;
            return factor.checked_mul(size)?.try_into().ok();
        }
        factor = kind.children().iter().try_fold(factor, |factor, axis| factor.checked_mul(extent(axis)?))?;
    }
    None
}

/// The data members that each object of the type has, without those of its bases.
pub fn fields(kind: &Entry) -> impl Iterator<Item = Entry> + use<> {
    kind.children()
        .into_iter()
        .filter(|child| child.tag() == gimli::DW_TAG_member && !child.has(gimli::DW_AT_declaration))
}

/// `None` for a virtual base.
pub fn offset_of(member: &Entry) -> Option<i64> {
    member.own(gimli::DW_AT_data_member_location).map_or(Some(0), |offset| constant(&offset))
}

/// The type, and then its bases and unnamed unions, each with its offset. `complete` finds a declared type's members.
pub fn with_bases(kind: &Entry, complete: &dyn Fn(Entry) -> Entry) -> Vec<(Entry, i64)> {
    let (mut all, mut next) = (vec![(kind.clone(), 0)], 0);
    while let Some((kind, start)) = all.get(next).filter(|_| next < DEEPEST_BASE * 4).cloned() {
        for (index, part) in kind.children().into_iter().enumerate() {
            let Some(inner) =
                [gimli::DW_TAG_inheritance, gimli::DW_TAG_member].contains(&part.tag()).then(|| part.kind()).flatten()
            else {
                continue;
            };
            // Fortran's parent type is the first component, and gives it its name.
            if is_record(&inner) && (part.name().is_none() || (index == 0 && part.name() == inner.name())) {
                all.extend(offset_of(&part).map(|offset| (complete(inner), start + offset)));
            }
        }
        next += 1;
    }
    all
}

/// The namespaces and classes around an entry, outermost first. `None` stands for an unnamed one.
pub fn owner_names(entry: &Entry) -> Vec<Option<&'static str>> {
    entry.owners().iter().rev().skip(1).map(Entry::name).collect()
}

pub fn qualified_name(entry: &Entry) -> Option<String> {
    let owners = owner_names(entry).into_iter().map(|name| name.unwrap_or("(anonymous namespace)"));
    Some(owners.chain([entry.name()?]).join("::"))
}

/// `vector` for `std::vector<int>`.
pub fn standard_template(kind: &Entry) -> Option<&'static str> {
    let (name, _) = kind.name()?.split_once('<')?;
    (owner_names(kind).first() == Some(&Some("std"))).then_some(name)
}

pub fn template_argument(kind: &Entry, position: usize) -> Option<Entry> {
    kind.children().iter().filter(|child| child.tag() == gimli::DW_TAG_template_type_parameter).nth(position)?.kind()
}
