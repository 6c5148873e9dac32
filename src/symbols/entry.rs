//! One entry of the debug information: a variable, a type or a scope.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, DwTag, UnitOffset, UnitRef};

pub type Slice = gimli::EndianSlice<'static, gimli::NativeEndian>;

pub type Dwarf = gimli::Dwarf<Slice>;
pub type Expression = gimli::Expression<Slice>;
pub type Attribute = AttributeValue<Slice>;

/// The entries of a scope by name. Its `using namespace` lines go by the empty name.
type Index = HashMap<&'static str, Vec<UnitOffset>>;

struct Unit {
    dwarf: std::sync::Arc<Dwarf>,
    parsed: gimli::Unit<Slice>,
    /// By the scope.
    indexes: RefCell<HashMap<UnitOffset, Rc<Index>>>,
    /// By the entry that lies in them.
    owners: RefCell<HashMap<UnitOffset, Vec<UnitOffset>>>,
}

#[derive(Clone)]
pub struct Entry {
    unit: Rc<Unit>,
    own: DebuggingInformationEntry<Slice>,
}

impl Entry {
    pub fn root(dwarf: std::sync::Arc<Dwarf>, unit: gimli::Unit<Slice>) -> Option<Self> {
        let own = unit.entry(unit.header.root_offset()).ok()?;
        Some(Self {
            own,
            unit: Rc::new(Unit { dwarf, parsed: unit, indexes: RefCell::default(), owners: RefCell::default() }),
        })
    }

    pub fn unit(&self) -> UnitRef<'_, Slice> {
        self.unit.parsed.unit_ref(&self.unit.dwarf)
    }

    pub fn at(&self, offset: UnitOffset) -> Option<Self> {
        Some(Self { unit: self.unit.clone(), own: self.unit.parsed.entry(offset).ok()? })
    }

    pub fn tag(&self) -> DwTag {
        self.own.tag()
    }

    pub fn children(&self) -> Vec<Self> {
        let mut children = Vec::new();
        if let Ok(mut tree) = self.unit.parsed.entries_tree(Some(self.own.offset()))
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
        self.referred_to(self.own(gimli::DW_AT_abstract_origin).or(self.own(gimli::DW_AT_specification))?)
    }

    fn referred_to(&self, reference: Attribute) -> Option<Self> {
        match reference {
            AttributeValue::UnitRef(offset) => self.at(offset),
            AttributeValue::DebugInfoRef(offset) => {
                let (dwarf, mut headers) = (&self.unit.dwarf, self.unit.dwarf.units());
                let (offset, header) = std::iter::from_fn(|| headers.next().ok()?)
                    .find_map(|header| Some((offset.to_unit_offset(&header)?, header)))?;
                Self::root(dwarf.clone(), dwarf.unit(header).ok()?)?.at(offset)
            }
            _ => None,
        }
    }

    /// Itself, and then its origins.
    pub fn with_origins(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), Self::origin).take(5)
    }

    /// The entries that it lies in, innermost first.
    pub fn owners(&self) -> Vec<Self> {
        let inner = |owner: &Self| {
            let child = owner.children().into_iter().rfind(|child| child.own.offset() <= self.own.offset())?;
            (child != *self).then_some(child)
        };
        let find = || {
            std::iter::successors(self.at(self.unit.parsed.header.root_offset()), inner)
                .map(|owner| owner.own.offset())
                .collect()
        };
        let mut known = self.unit.owners.borrow_mut();
        known.entry(self.own.offset()).or_insert_with(find).iter().rev().filter_map(|&owner| self.at(owner)).collect()
    }

    /// What this scope declares by a name, also in its enumerations and its unnamed or inline namespaces.
    pub fn named(&self, name: &str) -> Vec<Self> {
        let index =
            self.unit.indexes.borrow_mut().entry(self.own.offset()).or_insert_with(|| self.index().into()).clone();
        index.get(name).into_iter().flatten().filter_map(|&offset| self.at(offset)).collect()
    }

    fn index(&self) -> Index {
        let (mut index, mut scopes) = (Index::new(), vec![self.clone()]);
        while let Some(scope) = scopes.pop() {
            for child in scope.children() {
                let is_inline = child.has(gimli::DW_AT_export_symbols) || child.name().is_none();
                let (name, offset) = match child.tag() {
                    gimli::DW_TAG_imported_module => (Some(""), child.own.offset()),
                    gimli::DW_TAG_imported_declaration => match child.own(gimli::DW_AT_import) {
                        Some(AttributeValue::UnitRef(offset)) => {
                            (child.name().or_else(|| self.at(offset)?.name()), offset)
                        }
                        _ => continue,
                    },
                    _ => (child.name(), child.own.offset()),
                };
                name.into_iter().for_each(|name| index.entry(name).or_default().push(offset));
                match child.tag() {
                    gimli::DW_TAG_namespace if is_inline => scopes.push(child),
                    gimli::DW_TAG_enumeration_type if !child.has(gimli::DW_AT_enum_class) => scopes.push(child),
                    _ => {}
                }
            }
        }
        index
    }

    /// What it declares as `a::b::c`.
    pub fn at_path(&self, path: &[&str]) -> Vec<Self> {
        path.iter().fold(vec![self.clone()], |scopes, name| scopes.iter().flat_map(|scope| scope.named(name)).collect())
    }

    pub fn imported_namespaces(&self) -> Vec<Self> {
        self.named("").iter().filter_map(|line| line.target(gimli::DW_AT_import)).collect()
    }

    /// Of this tag, at any depth of a unit.
    pub fn descendants(&self, tag: DwTag) -> impl Iterator<Item = Self> {
        let mut entries = self.unit.parsed.entries();
        std::iter::from_fn(move || {
            loop {
                let entry = entries.next_dfs().ok()??;
                if entry.tag() == tag {
                    return Some(Self { unit: self.unit.clone(), own: entry.clone() });
                }
            }
        })
    }

    /// The variables and constants that a scope declares. The optimiser drops one from a function's code,
    /// but not from the function's origin.
    pub fn variables(&self) -> Vec<Self> {
        let origin = self.own(gimli::DW_AT_abstract_origin).and_then(|origin| self.referred_to(origin));
        let children = std::iter::once(self).chain(&origin).flat_map(Self::children);
        let opened = children.flat_map(|child| match child.tag() {
            gimli::DW_TAG_enumeration_type | gimli::DW_TAG_common_block => child.children(),
            gimli::DW_TAG_variable | gimli::DW_TAG_constant | gimli::DW_TAG_formal_parameter => vec![child],
            gimli::DW_TAG_template_value_parameter => vec![child],
            _ => Vec::new(),
        });
        opened.collect()
    }

    pub fn has(&self, name: DwAt) -> bool {
        self.own.has_attr(name)
    }

    /// The path of the file that declares it, or of its unit's.
    pub fn source_path(&self) -> Option<String> {
        let declaration = self.with_origins().find(|entry| entry.has(gimli::DW_AT_decl_file));
        let unit = declaration.as_ref().unwrap_or(self).unit();
        match declaration.as_ref().and_then(|entry| entry.own(gimli::DW_AT_decl_file)) {
            Some(AttributeValue::FileIndex(index)) => {
                file_path(unit, unit.line_program.as_ref()?.header().file(index)?)
            }
            _ => joined(unit, [unit.name?]),
        }
    }

    /// Every file that its unit was compiled from.
    pub fn unit_files(&self) -> Vec<String> {
        let files = self.unit.parsed.line_program.iter().flat_map(|program| program.header().file_names());
        files.filter_map(|file| file_path(self.unit(), file)).collect()
    }

    /// Its own, or else its origin's.
    pub fn attribute(&self, name: DwAt) -> Option<Attribute> {
        self.own(name).or_else(|| self.with_origins().find_map(|entry| entry.own(name)))
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.attribute(name)?.udata_value()
    }

    pub fn text(&self, name: DwAt) -> Option<&'static str> {
        let text = |entry: &Self| entry.unit().attr_string(entry.own(name)?).ok()?.to_string().ok();
        text(self).or_else(|| self.with_origins().find_map(|entry| text(&entry)))
    }

    pub fn name(&self) -> Option<&'static str> {
        self.text(gimli::DW_AT_name)
    }

    pub fn target(&self, name: DwAt) -> Option<Self> {
        self.with_origins().find_map(|entry| entry.referred_to(entry.own(name)?))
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

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        (self.own.offset(), self.unit.parsed.header.offset()) == (other.own.offset(), other.unit.parsed.header.offset())
    }
}

fn file_path(unit: UnitRef<'_, Slice>, file: &gimli::FileEntry<Slice>) -> Option<String> {
    let folder = file.directory(unit.line_program.as_ref()?.header()).filter(|_| file.directory_index() > 0);
    let parts = folder.into_iter().chain([file.path_name()]).filter_map(|part| unit.attr_string(part).ok());
    joined(unit, parts)
}

fn joined(unit: UnitRef<'_, Slice>, parts: impl IntoIterator<Item = Slice>) -> Option<String> {
    let path: PathBuf =
        unit.comp_dir.into_iter().chain(parts).map(|part| part.to_string_lossy().into_owned()).collect();
    path.into_os_string().into_string().ok()
}
