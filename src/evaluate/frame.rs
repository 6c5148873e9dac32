//! One frame of a stopped thread: its scopes, and its variables and their parts as objects.

use std::rc::Rc;

use super::encoding::Encoding;
use super::number::Number;
use super::problem::{Outcome, Problem, Supported, refuse};
use super::types::{fields, is_function, is_pointer, is_record, offset_of, owner_names, size_of, with_bases};
use super::value::{Axis, Object, Value};
use crate::model::Frame;
use crate::symbols::{Binary, Entry, Home, Locator, SourceFile, Symbols, constant, is_fortran};
use crate::target::{Memory, Module, Registers};

/// Types that lead to themselves come only from a damaged file.
const DEEPEST: usize = 16;
pub const OUTSIDE: &str = "that data lies outside the elements, so give that of one element";

#[derive(Clone)]
pub struct StackFrame<'a> {
    pub symbols: &'a Symbols<'a>,
    pub module: &'a Module,
    pub binary: Rc<Binary>,
    /// Inside its instruction.
    pub address: u64,
    /// Innermost first, and last the unit. Empty without debug information.
    pub scopes: Vec<Entry>,
    pub place: Frame,
    pub is_fortran: bool,
    pub registers: Option<Registers>,
    /// The stack pointer of its caller.
    pub frame_address: Option<u64>,
}

impl<'a> StackFrame<'a> {
    /// Without registers. `inlined` counts the inlined calls at `address` that lie inside the frame.
    pub fn at(symbols: &'a Symbols<'a>, address: u64, inlined: usize) -> Option<Self> {
        let (module, (binary, offset)) = symbols.mappings().module_at(address).zip(symbols.locate(address))?;
        let (scopes, place) = (binary.scopes_at(offset), symbols.frames_at(address).get(inlined)?.clone());
        let calls = scopes.split_inclusive(|scope| scope.tag() == gimli::DW_TAG_inlined_subroutine);
        let scopes = calls.skip(inlined).flatten().cloned().collect();
        let is_fortran = place.file.as_deref().is_some_and(is_fortran);
        Some(Self { symbols, module, binary, address, scopes, place, is_fortran, registers: None, frame_address: None })
    }

    pub fn line(&self) -> u32 {
        self.place.line.unwrap_or(0)
    }

    pub fn source(&self) -> Option<Rc<SourceFile>> {
        self.symbols.source(&self.place, self.address).ok()
    }

    /// The blocks around the instruction, and last their function.
    pub fn own_scopes(&self) -> &[Entry] {
        &self.scopes[..self.scopes.iter().position(is_function).map_or(0, |last| last + 1)]
    }

    /// For the variables of another file, which lie in no frame.
    pub fn in_file(&self, module: &'a Module) -> Option<Self> {
        let binary = self.symbols.binary(module)?;
        Some(Self { module, binary, registers: None, frame_address: None, ..self.clone() })
    }

    pub fn locator(&self) -> Locator<'_> {
        let bias = self.module.range.start.wrapping_sub(self.binary.base());
        Locator {
            address: self.address.wrapping_sub(bias),
            scopes: &self.scopes,
            binary: &self.binary,
            bias,
            registers: self.registers.as_ref(),
            frame_address: self.frame_address,
            memory: &self.symbols.memory,
        }
    }

    pub fn bytes(&self, home: &Home, size: usize) -> Outcome<Vec<u8>> {
        match (self.locator().bytes(home, size), home) {
            (None, Home::Memory(address)) if cfg!(target_endian = "little") => {
                refuse(format!("Cannot access memory at address {address:#x}"))
            }
            (bytes, _) => bytes.supported(),
        }
    }

    pub fn word(&self, home: &Home) -> Outcome<u64> {
        self.bytes(home, 8).map(|bytes| bytemuck::pod_read_unaligned(&bytes))
    }

    pub fn load(&self, object: &Object) -> Outcome<Number> {
        let encoding = Encoding::of(&object.kind).filter(|_| !object.is_array()).supported()?;
        Ok(encoding.decode(&self.bytes(&object.home, encoding.size)?))
    }

    pub fn variable(&self, variable: &Entry) -> Outcome<Value> {
        if variable.tag() == gimli::DW_TAG_enumerator {
            return Ok(Value::Number(Number::whole(
                variable.own(gimli::DW_AT_const_value).as_ref().and_then(constant).supported()?,
            )));
        }
        let home = self.copy_in_program(variable).or_else(|| self.locator().home_of(variable)).supported()?;
        if matches!(home, Home::Memory(0)) {
            return Err(Problem::Absent("not present"));
        }
        self.object(home, variable.kind().supported()?).map(Value::Object)
    }

    /// The address of one that lies in no frame.
    pub fn variable_address(&self, variable: &Entry) -> Option<u64> {
        let outside = Locator { registers: None, frame_address: None, ..self.locator() };
        let Home::Memory(address) = self.copy_in_program(variable).or_else(|| outside.home_of(variable))? else {
            return None;
        };
        self.symbols.memory.copy(address, 1).map(|_| address)
    }

    /// A library's variable that the program names lives in the program.
    fn copy_in_program(&self, variable: &Entry) -> Option<Home> {
        let program = self.symbols.mappings().executable().filter(|_| !self.module.is_executable)?;
        variable.attribute(gimli::DW_AT_external)?;
        let symbol = variable.text(gimli::DW_AT_linkage_name).or(variable.name())?;
        Some(Home::Memory(program.range.start + self.symbols.binary(program)?.offset_of(symbol)?))
    }

    /// What a variable of this type at `home` stands for: a reference, a descriptor and a Fortran pointer are followed.
    pub fn object(&self, home: Home, kind: Entry) -> Outcome<Object> {
        self.settled(Object::new(home, kind))
    }

    /// Follows what `object`'s type asks for, as far as its elements allow.
    pub fn settled(&self, mut object: Object) -> Outcome<Object> {
        let mut dynamic = None;
        for _ in 0..DEEPEST {
            object.kind = self.complete(object.kind);
            let kind = object.kind.clone();
            let is_reference =
                [gimli::DW_TAG_reference_type, gimli::DW_TAG_rvalue_reference_type].contains(&kind.tag());
            let is_indirect = is_reference || (self.is_fortran && is_pointer(&kind) && kind.kind().is_some());
            // gfortran's `class(t)` holds a pointer to the data, and one to the procedures.
            let is_class = self.is_fortran && kind.name().is_some_and(|name| name.starts_with("__class_"));
            let has_descriptor = kind.has(gimli::DW_AT_data_location);
            if object.is_array() && (is_indirect || is_class || has_descriptor) {
                return refuse(OUTSIDE);
            } else if is_indirect {
                let address = Some(self.word(&object.home)?).filter(|&address| address != 0);
                object = Object::new(
                    Home::Memory(address.ok_or(Problem::Absent("not associated"))?),
                    kind.kind().supported()?,
                );
            } else if is_class {
                dynamic = self.dynamic_type(&object);
                object.kind = fields(&kind).next().and_then(|data| data.kind()).supported()?;
            } else if kind.tag() == gimli::DW_TAG_array_type {
                let axes = self.axes(&kind, &object.home)?;
                (object.home, object.kind) = (self.data(&kind, object.home)?, kind.kind().supported()?);
                object.axes.extend(axes);
            } else if kind.tag() == gimli::DW_TAG_string_type {
                object.length = self.string_length(&kind, &object.home);
                object.home = self.data(&kind, object.home)?;
                break;
            } else {
                break;
            }
        }
        Ok(Object { kind: dynamic.unwrap_or(object.kind), ..object })
    }

    /// What a polymorphic object now is: the type that its table's `_copy` takes.
    fn dynamic_type(&self, class: &Object) -> Option<Entry> {
        let table = self.member(class, "_vptr")?.ok()?;
        let copy = offset_of(table.kind.named("_copy").first()?)?;
        let copy = Self::at(self.symbols, self.word(&table.home.shifted(copy)?).ok()?, 0)?;
        let parameter = copy.own_scopes().last()?.variables().into_iter().next()?;
        std::iter::successors(parameter.kind(), Entry::kind).take(3).find(is_record)
    }

    fn data(&self, kind: &Entry, home: Home) -> Outcome<Home> {
        match kind.has(gimli::DW_AT_data_location).then(|| self.measure(kind, gimli::DW_AT_data_location, &home)) {
            Some(Some(0)) => Err(Problem::Absent("not allocated")),
            Some(address) => Ok(Home::Memory(address.supported()?.cast_unsigned())),
            None => Ok(home),
        }
    }

    fn axes(&self, array: &Entry, home: &Home) -> Outcome<Vec<Axis>> {
        for (state, lack) in [(gimli::DW_AT_allocated, "not allocated"), (gimli::DW_AT_associated, "not associated")] {
            if self.measure(array, state, home) == Some(0) {
                return Err(Problem::Absent(lack));
            }
        }
        let element = self.complete(array.kind().supported()?);
        let mut dense = size_of(&element).or_else(|| Some(self.string_length(&element, home)?.cast_signed()));
        let mut axis = |range: &Entry| {
            let given =
                |name: gimli::DwAt| range.has(name).then(|| self.measure(range, name, home).supported()).transpose();
            let first = given(gimli::DW_AT_lower_bound)?.unwrap_or(self.is_fortran.into());
            let up_to = given(gimli::DW_AT_upper_bound)?.map(|last| last.wrapping_sub(first).wrapping_add(1));
            let count = given(gimli::DW_AT_count)?.or(up_to).map(|count| count.max(0));
            let stride = given(gimli::DW_AT_byte_stride)?
                .or(dense)
                .filter(|_| range.tag() == gimli::DW_TAG_subrange_type)
                .supported()?;
            dense = count.map(|count| stride.wrapping_mul(count));
            Ok(Axis { first, step: 1, count: count.map(i64::cast_unsigned), stride })
        };
        match self.is_fortran {
            true => array.children().iter().map(axis).collect(),
            false => Ok(array
                .children()
                .iter()
                .rev()
                .map(&mut axis)
                .collect::<Outcome<Vec<_>>>()?
                .into_iter()
                .rev()
                .collect()),
        }
    }

    /// A bound or a stride: a constant, a variable, or a field of the descriptor at `home`.
    fn measure(&self, entry: &Entry, name: gimli::DwAt, home: &Home) -> Option<i64> {
        let attribute = entry.own(name)?;
        if let Some(variable) = entry.target(name) {
            let number = self.load(&Object::new(self.locator().home_of(&variable)?, variable.kind()?));
            return number.ok()?.as_integer().map(|number| number as i64);
        }
        let Some(expression) = attribute.exprloc_value() else { return constant(&attribute) };
        let descriptor = if let Home::Memory(address) = *home { Some(address) } else { None };
        self.locator().compute(entry, expression, descriptor).map(u64::cast_signed)
    }

    fn string_length(&self, kind: &Entry, home: &Home) -> Option<u64> {
        let Some(length) = kind.own(gimli::DW_AT_string_length) else { return kind.number(gimli::DW_AT_byte_size) };
        let measured = self.measure(kind, gimli::DW_AT_string_length, home)?.cast_unsigned();
        let is_address = length.exprloc_value().is_some_and(|code| code.0.last() != Some(&gimli::DW_OP_stack_value.0));
        if is_address { self.symbols.memory.half_word(measured).map(u64::from) } else { Some(measured) }
    }

    /// The definition of a type that this unit only declares.
    pub fn complete(&self, kind: Entry) -> Entry {
        let is_defined = |entry: &Entry| is_record(entry) && !entry.has(gimli::DW_AT_declaration);
        if !is_record(&kind) || is_defined(&kind) {
            return kind;
        }
        let path: Vec<&str> = owner_names(&kind).into_iter().chain([kind.name()]).flatten().collect();
        self.binary.units().iter().find_map(|unit| unit.at_path(&path).into_iter().find(is_defined)).unwrap_or(kind)
    }

    pub fn classes_of(&self, kind: &Entry) -> Vec<(Entry, i64)> {
        with_bases(kind, &|base| self.complete(base))
    }

    /// `None` if the type has no such member. Of an array, it is the member of every element.
    pub fn member(&self, owner: &Object, name: &str) -> Option<Outcome<Object>> {
        let in_class = |(class, start): (Entry, i64)| {
            let field = class
                .named(name)
                .into_iter()
                .find(|field| field.tag() == gimli::DW_TAG_member && !field.has(gimli::DW_AT_declaration))?;
            Some(self.field(owner, &field, start))
        };
        let mut member = self.classes_of(&owner.kind).into_iter().find_map(in_class)?;
        if let Ok(text @ Object { length: None | Some(0), .. }) = &mut member
            && text.kind.tag() == gimli::DW_TAG_string_type
        {
            // gfortran keeps the length of `character(:)` in a component of its own.
            let length =
                self.member(owner, &format!("_{name}_length")).and_then(|length| self.load(&length.ok()?).ok());
            text.length = length.and_then(Number::as_integer).map(|length| length as u64).or(text.length);
        }
        Some(member)
    }

    fn field(&self, owner: &Object, field: &Entry, start: i64) -> Outcome<Object> {
        let offset = offset_of(field).filter(|_| !field.has(gimli::DW_AT_bit_size)).supported()?;
        let across = owner.clone().flattened(self.is_fortran).axes;
        let member = Object { across, ..Object::new(owner.home.clone(), field.kind().supported()?) };
        self.settled(member.shifted(start + offset)?)
    }

    /// A member of a member, and so on, of a library's type.
    pub fn inner(&self, owner: &Object, path: &str) -> Outcome<Object> {
        path.split('.').try_fold(owner.clone(), |owner, name| self.member(&owner, name).supported()?)
    }

    /// The `count` objects from `address` on.
    pub fn array(&self, address: u64, kind: Entry, count: u64) -> Outcome<Object> {
        let kind = self.complete(kind);
        let axes = vec![Axis::from_zero(count, size_of(&kind).supported()?)];
        self.settled(Object { axes, ..Object::new(Home::Memory(address), kind) })
    }
}
