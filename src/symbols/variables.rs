//! The variables of a frame that has made a call, read by their types.

use super::entry::Entry;
use super::expression::{Scope, Value};

use super::location::{Home, Locator, constant};
use super::site::Globals;

pub struct Variables<'a> {
    /// `None` without debug information: then only `constants` have values.
    pub locator: Option<Locator<'a>>,
    /// The values of the macros and parameters that debug information lacks.
    pub constants: &'a dyn Fn(&str) -> Option<i64>,
    /// For Fortran.
    pub modules: Option<&'a Globals>,
    pub line: u32,
}

#[derive(Clone)]
pub struct Object {
    home: Home,
    kind: Entry,
    /// How many dimensions of a C array are indexed already.
    indexed: usize,
}

impl Variables<'_> {
    /// References, and Fortran's pointers, stand for what they point to.
    fn object(&self, home: Home, kind: Entry) -> Option<Object> {
        let is_reference = [gimli::DW_TAG_reference_type, gimli::DW_TAG_rvalue_reference_type].contains(&kind.tag());
        if is_reference || (self.modules.is_some() && kind.tag() == gimli::DW_TAG_pointer_type) {
            return Some(Object { home: Home::Memory(self.locator?.read(&home, 8)?), kind: kind.kind()?, indexed: 0 });
        }
        Some(Object { home, kind, indexed: 0 })
    }

    fn value(&self, variable: &Entry, locator: Locator<'_>) -> Value<Object> {
        if variable.tag() == gimli::DW_TAG_enumerator {
            return variable
                .own(gimli::DW_AT_const_value)
                .as_ref()
                .and_then(constant)
                .map_or(Value::Unknown, Value::Number);
        }
        let object = locator.home_of(variable).zip(variable.kind()).and_then(|(home, kind)| self.object(home, kind));
        object.map_or(Value::Unknown, Value::Object)
    }

    /// The optimiser drops a variable from a function's code, but not from the function's origin.
    fn declared_in(&self, scope: &Entry, name: &str) -> Option<Entry> {
        let children = std::iter::once(scope.clone()).chain(scope.origin()).flat_map(|scope| scope.children());
        let mut entries = children.flat_map(|child| {
            if child.tag() == gimli::DW_TAG_enumeration_type { child.children() } else { vec![child] }
        });
        entries.find(|entry| {
            let is_later = self.modules.is_none() && entry.number(gimli::DW_AT_decl_line) > Some(self.line.into());
            entry.name() == Some(name) && !is_later && entry.tag() != gimli::DW_TAG_member
        })
    }

    fn local(&self, name: &str) -> Option<Value<Object>> {
        let mut locator = self.locator?;
        for scope in &locator.site.scopes {
            if let Some(variable) = self.declared_in(scope, name) {
                return Some(self.value(&variable, locator));
            }
            match scope.tag() {
                // A contained procedure sees its host's variables, but only those that lie in no frame can be found.
                gimli::DW_TAG_subprogram if self.modules.is_some() => locator.registers = None,
                gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine => break,
                _ => {}
            }
        }
        None
    }

    fn member_of_this(&self, name: &str) -> Option<Value<Object>> {
        let function = self.locator?.site.scopes.iter().find_map(|scope| self.declared_in(scope, "this"))?;
        find_member(&function.kind()?.kind()?, name, 0)?;
        let Value::Object(this) = self.local("this")? else { return Some(Value::Unknown) };
        Some(
            self.element(this, &[0]).and_then(|object| self.member(object, name)).map_or(Value::Unknown, Value::Object),
        )
    }

    /// A bound or a stride: a constant, a variable, or a field of the descriptor at `home`.
    fn measure(&self, entry: &Entry, name: gimli::DwAt, home: &Home) -> Option<i64> {
        let attribute = entry.own(name)?;
        if let Some(variable) = entry.target(name) {
            let Value::Object(object) = self.value(&variable, self.locator?) else { return None };
            return Some(self.load(object)?.0);
        }
        let Some(expression) = attribute.exprloc_value() else { return constant(&attribute) };
        let descriptor = if let Home::Memory(address) = *home { Some(address) } else { None };
        self.locator?.compute(entry, expression, descriptor).map(u64::cast_signed)
    }

    fn fortran_element(&self, Object { home, kind, .. }: Object, indices: &[i64]) -> Option<Object> {
        let (dimensions, element) = (kind.children(), kind.kind()?);
        let (mut offset, mut dense) = (0_i64, size_of_type(&element));
        for (dimension, &index) in dimensions.iter().zip(indices) {
            let given = |name: gimli::DwAt, default: Option<i64>| {
                if dimension.own(name).is_some() { self.measure(dimension, name, &home) } else { default }
            };
            let (lower, stride) = (given(gimli::DW_AT_lower_bound, Some(1))?, given(gimli::DW_AT_byte_stride, dense)?);
            offset = offset.wrapping_add(index.wrapping_sub(lower).wrapping_mul(stride));
            dense = given(gimli::DW_AT_upper_bound, None)
                .map(|upper| stride.wrapping_mul(upper.wrapping_sub(lower).wrapping_add(1)));
        }
        let data = match kind.own(gimli::DW_AT_data_location) {
            Some(_) => Home::Memory(self.measure(&kind, gimli::DW_AT_data_location, &home)?.cast_unsigned()),
            None => home,
        };
        self.object(data.shifted(offset)?, element).filter(|_| dimensions.len() == indices.len())
    }
}

fn extent(dimension: &Entry) -> Option<i64> {
    let count =
        dimension.number(gimli::DW_AT_count).or_else(|| dimension.number(gimli::DW_AT_upper_bound)?.checked_add(1));
    count?.try_into().ok()
}

fn size_of_type(kind: &Entry) -> Option<i64> {
    match kind.tag() {
        gimli::DW_TAG_pointer_type => Some(8),
        gimli::DW_TAG_array_type => size_of_rows(kind, 0),
        _ => kind.number(gimli::DW_AT_byte_size)?.try_into().ok(),
    }
}

/// The size of what is left of a C array when `indexed` dimensions are indexed.
fn size_of_rows(array: &Entry, indexed: usize) -> Option<i64> {
    array
        .children()
        .iter()
        .skip(indexed)
        .try_fold(size_of_type(&array.kind()?)?, |size, dimension| size.checked_mul(extent(dimension)?))
}

/// A member, perhaps of a base class or an unnamed union, and its offset.
fn find_member(kind: &Entry, name: &str, depth: usize) -> Option<(Entry, i64)> {
    let offset =
        |member: &Entry| member.own(gimli::DW_AT_data_member_location).map_or(Some(0), |offset| constant(&offset));
    let members = kind.children();
    let is_field =
        |member: &&Entry| member.tag() == gimli::DW_TAG_member && member.own(gimli::DW_AT_declaration).is_none();
    if let Some(member) = members.iter().filter(is_field).find(|member| member.name() == Some(name)) {
        return Some((member.clone(), offset(member)?));
    }
    let parts = members
        .iter()
        .filter(|member| member.tag() == gimli::DW_TAG_inheritance || (is_field(member) && member.name().is_none()));
    parts.filter(|_| depth < 16).find_map(|part| {
        let (member, within) = find_member(&part.kind()?, name, depth + 1)?;
        Some((member, within + offset(part)?))
    })
}

impl Scope for Variables<'_> {
    type Object = Object;

    fn name(&self, name: &str) -> Option<Value<Object>> {
        if let Some(number) = (self.constants)(name) {
            return Some(Value::Number(number));
        }
        let locator = self.locator?;
        self.local(name).or_else(|| self.member_of_this(name)).or_else(|| {
            let global = locator.site.globals.find(name).or_else(|| self.modules?.find(name))?;
            Some(self.value(global, locator))
        })
    }

    fn member(&self, object: Object, name: &str) -> Option<Object> {
        let (member, offset) =
            find_member(&object.kind, name, 0).filter(|(member, _)| member.own(gimli::DW_AT_bit_size).is_none())?;
        self.object(object.home.shifted(offset)?, member.kind()?)
    }

    fn element(&self, object: Object, indices: &[i64]) -> Option<Object> {
        match (object.kind.tag(), indices) {
            (gimli::DW_TAG_array_type, _) if self.modules.is_some() => self.fortran_element(object, indices),
            (gimli::DW_TAG_array_type, &[index]) => {
                let Object { home, kind, indexed } = object;
                let home = home.shifted(index.checked_mul(size_of_rows(&kind, indexed + 1)?)?)?;
                if indexed + 1 < kind.children().len() {
                    Some(Object { home, kind, indexed: indexed + 1 })
                } else {
                    self.object(home, kind.kind()?)
                }
            }
            (gimli::DW_TAG_pointer_type, &[index]) => {
                let kind = object.kind.kind()?;
                let offset = if index == 0 { 0 } else { index.checked_mul(size_of_type(&kind)?)? };
                self.object(Home::Memory(self.locator?.read(&object.home, 8)?).shifted(offset)?, kind)
            }
            _ => {
                // libstdc++'s and libc++'s vector and array, whose operator[] must not be called.
                let paths: [&[&str]; 4] = [&["_M_impl", "_M_start"], &["_M_elems"], &["__begin_"], &["__elems_"]];
                let follow =
                    |path: &[&str]| path.iter().try_fold(object.clone(), |object, name| self.member(object, name));
                let is_standard =
                    object.kind.name().is_some_and(|name| name.starts_with("vector<") || name.starts_with("array<"));
                self.element(paths.into_iter().filter(|_| is_standard).find_map(follow)?, indices)
            }
        }
    }

    fn load(&self, object: Object) -> Option<(i64, bool)> {
        let is_unsigned = match (object.kind.tag(), object.kind.own(gimli::DW_AT_encoding)) {
            (gimli::DW_TAG_base_type, Some(gimli::AttributeValue::Encoding(encoding))) => match encoding {
                gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => false,
                gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_boolean => true,
                _ => return None,
            },
            (gimli::DW_TAG_enumeration_type | gimli::DW_TAG_pointer_type, _) => false,
            // A handle of mpi_f08.
            _ => return self.load(self.member(object, "mpi_val")?),
        };
        let size = size_of_type(&object.kind).filter(|size| (1..=8).contains(size))?;
        let (bits, spare) = (self.locator?.read(&object.home, size as usize)?.cast_signed(), 64 - 8 * size);
        Some((if is_unsigned { bits } else { bits << spare >> spare }, is_unsigned))
    }
}
