//! One entry of the debug information: a variable, a type or a scope.

use std::rc::Rc;

use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, DwTag, UnitOffset, UnitRef};

pub type Slice = gimli::EndianSlice<'static, gimli::NativeEndian>;

pub type Dwarf = gimli::Dwarf<Slice>;
pub type Attribute = AttributeValue<Slice>;

#[derive(Clone)]
pub struct Entry {
    unit: Rc<(std::sync::Arc<Dwarf>, gimli::Unit<Slice>)>,
    own: DebuggingInformationEntry<Slice>,
}

impl Entry {
    pub fn root(dwarf: std::sync::Arc<Dwarf>, unit: gimli::Unit<Slice>) -> Option<Self> {
        Some(Self { own: unit.entry(unit.header.root_offset()).ok()?, unit: Rc::new((dwarf, unit)) })
    }

    pub fn unit(&self) -> UnitRef<'_, Slice> {
        self.unit.1.unit_ref(&self.unit.0)
    }

    pub fn at(&self, offset: UnitOffset) -> Option<Self> {
        Some(Self { unit: self.unit.clone(), own: self.unit.1.entry(offset).ok()? })
    }

    pub fn tag(&self) -> DwTag {
        self.own.tag()
    }

    pub fn children(&self) -> Vec<Self> {
        let mut children = Vec::new();
        if let Ok(mut tree) = self.unit.1.entries_tree(Some(self.own.offset()))
            && let Ok(root) = tree.root()
        {
            let mut nodes = root.children();
            while let Ok(Some(node)) = nodes.next() {
                children.push(Self { unit: self.unit.clone(), own: node.entry().clone() });
            }
        }
        children
    }

    pub fn own(&self, name: DwAt) -> Option<Attribute> {
        self.own.attr_value(name)
    }

    /// The entry of which this is an inlined copy or the definition.
    pub fn origin(&self) -> Option<Self> {
        match self.own(gimli::DW_AT_abstract_origin).or(self.own(gimli::DW_AT_specification))? {
            AttributeValue::UnitRef(offset) => self.at(offset),
            _ => None,
        }
    }

    /// Its own, or else its origin's.
    pub fn attribute(&self, name: DwAt) -> Option<Attribute> {
        self.own(name)
            .or_else(|| std::iter::successors(self.origin(), Self::origin).take(4).find_map(|entry| entry.own(name)))
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.attribute(name)?.udata_value()
    }

    pub fn text(&self, name: DwAt) -> Option<&'static str> {
        self.unit().attr_string(self.attribute(name)?).ok()?.to_string().ok()
    }

    pub fn name(&self) -> Option<&'static str> {
        self.text(gimli::DW_AT_name)
    }

    pub fn target(&self, name: DwAt) -> Option<Self> {
        if let AttributeValue::UnitRef(offset) = self.attribute(name)? { self.at(offset) } else { None }
    }

    /// Its type, without typedefs and qualifiers.
    pub fn kind(&self) -> Option<Self> {
        use gimli::{
            DW_TAG_atomic_type, DW_TAG_const_type, DW_TAG_restrict_type, DW_TAG_typedef, DW_TAG_volatile_type,
        };
        let veils = [DW_TAG_typedef, DW_TAG_const_type, DW_TAG_volatile_type, DW_TAG_restrict_type, DW_TAG_atomic_type];
        let inner = |entry: &Self| entry.target(gimli::DW_AT_type);
        std::iter::successors(inner(self), inner).take(32).find(|entry| !veils.contains(&entry.tag()))
    }

    pub fn holds(&self, address: u64) -> bool {
        let Ok(mut ranges) = self.unit().die_ranges(&self.own) else { return false };
        std::iter::from_fn(|| ranges.next().ok()?).any(|range| (range.begin..range.end).contains(&address))
    }
}
