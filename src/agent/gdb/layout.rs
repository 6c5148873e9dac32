//! Where the elements of an array lie in memory, found by asking gdb for types and addresses.

use itertools::Itertools;

use super::evaluation;
use super::failure::Failure;
use super::fortran;
use super::inferior::Inferior;
use super::scope::{self, Scope};
use crate::model::{Index, limits, split_outside_brackets};

#[derive(Clone, Copy)]
pub struct Axis {
    /// The first subscript, and the step to the next.
    pub first: i64,
    pub step: i64,
    pub count: u64,
    /// In bytes.
    pub stride: i64,
}

#[derive(Clone, Copy)]
pub struct Element {
    pub size: usize,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Signed,
    Unsigned,
    Real,
    /// It counts as its magnitude.
    Complex,
}

fn has_word(text: &str, words: &[&str]) -> bool {
    text.split(|c: char| !c.is_alphanumeric()).any(|word| words.contains(&word))
}

fn is_record(name: &str) -> bool {
    has_word(name, &["struct", "class", "union", "Type"]) && !has_word(name, &["enum"])
}

impl Element {
    /// `name` is the first line of gdb's `ptype`.
    fn named(name: &str, size: i64) -> Option<Self> {
        let has = |words: &[&str]| has_word(name, words);
        let (form, sizes): (Form, &[i64]) = match () {
            () if name.ends_with('*') || (is_record(name) && !name.split(' ').nth(1)?.starts_with("std::complex<")) => {
                return None;
            }
            () if has(&["complex", "Complex"]) => (Form::Complex, &[8, 16]),
            () if has(&["float", "double", "real"]) && !has(&["enum"]) => (Form::Real, &[4, 8]),
            () if has(&["unsigned", "bool", "Bool", "logical"]) => (Form::Unsigned, &[1, 2, 4, 8]),
            () if has(&["int", "integer", "long", "short", "char", "enum"]) => (Form::Signed, &[1, 2, 4, 8]),
            () => return None,
        };
        sizes.contains(&size).then_some(Self { size: size as usize, form })
    }

    /// `bytes` reach from the lowest element to the end of the highest.
    pub fn decode(self, bytes: &[u8], stride: i64, numbers: &mut Vec<f64>) {
        fn each<const N: usize>(bytes: &[u8], stride: i64, numbers: &mut Vec<f64>, number: impl Fn([u8; N]) -> f64) {
            let elements = bytes.chunks((stride.unsigned_abs() as usize).max(N));
            numbers.extend(elements.filter_map(|element| element.first_chunk().copied()).map(number));
        }
        // `hypot` would let an infinity hide a NaN.
        let magnitude = |[re, im]: [f64; 2]| if re.is_nan() || im.is_nan() { f64::NAN } else { re.hypot(im) };
        match (self.form, self.size) {
            (Form::Complex, 16) => each::<16>(bytes, stride, numbers, |bytes| magnitude(bytemuck::cast(bytes))),
            (Form::Complex, _) => each::<8>(bytes, stride, numbers, |bytes| {
                magnitude(bytemuck::cast::<_, [f32; 2]>(bytes).map(f64::from))
            }),
            (Form::Real, 8) => each(bytes, stride, numbers, f64::from_ne_bytes),
            (Form::Real, _) => each(bytes, stride, numbers, |bytes| f32::from_ne_bytes(bytes).into()),
            (Form::Signed, 8) => each(bytes, stride, numbers, |bytes| i64::from_ne_bytes(bytes) as f64),
            (Form::Signed, 4) => each(bytes, stride, numbers, |bytes| i32::from_ne_bytes(bytes).into()),
            (Form::Signed, 2) => each(bytes, stride, numbers, |bytes| i16::from_ne_bytes(bytes).into()),
            (Form::Signed, _) => each(bytes, stride, numbers, |bytes| i8::from_ne_bytes(bytes).into()),
            (Form::Unsigned, 8) => each(bytes, stride, numbers, |bytes| u64::from_ne_bytes(bytes) as f64),
            (Form::Unsigned, 4) => each(bytes, stride, numbers, |bytes| u32::from_ne_bytes(bytes).into()),
            (Form::Unsigned, 2) => each(bytes, stride, numbers, |bytes| u16::from_ne_bytes(bytes).into()),
            (Form::Unsigned, _) => each(bytes, stride, numbers, |bytes| u8::from_ne_bytes(bytes).into()),
        }
        if stride < 0 {
            numbers.reverse();
        }
    }
}

pub struct Layout {
    address: u64,
    /// The expression for the element at that address.
    first: String,
    /// In the order of the subscripts; at least one.
    pub axes: Vec<Axis>,
    pub element: Element,
    pub is_fortran: bool,
}

/// libstdc++'s: the name, the way to the first element, and the length of the container `@`.
const CONTAINERS: &[(&str, &str, &str)] = &[
    ("vector", "._M_impl._M_start[0]", "@._M_impl._M_finish - @._M_impl._M_start"),
    ("valarray", "._M_data[0]", "@._M_size"),
    ("span", "._M_ptr[0]", "@._M_extent._M_extent_value"),
];

struct Asker<'a>(&'a mut Inferior, Scope);

impl Asker<'_> {
    async fn number(&mut self, expression: &str) -> Result<i64, Failure> {
        let text = evaluation::evaluate(self.0, self.1, expression, None).await?;
        text.parse().map_err(|_| Failure::Refused(format!("{expression} is no whole number")))
    }

    async fn address(&mut self, element: &str) -> Result<i64, Failure> {
        let text = evaluation::evaluate(self.0, self.1, &format!("&({element})"), Some('x')).await?;
        let digits = text.rsplit_once("0x").and_then(|(_, digits)| u64::from_str_radix(digits.trim(), 16).ok());
        match digits {
            // gdb 13 takes a negative stride for a huge one, and is wrong about every element.
            Some(address) if address >> 60 != 0 => Err(Failure::Refused(
                "gdb cannot index an array with a negative stride; give the array that it points into".to_owned(),
            )),
            Some(address) => Ok(address.cast_signed()),
            None => Err(Failure::Refused(format!("{element} does not lie in memory"))),
        }
    }

    async fn kind(&mut self, command: &str, expression: &str) -> Result<String, Failure> {
        let expression = fortran::respell(self.0, self.1, expression).await?;
        let text = scope::console(self.0, self.1, &format!("{command} {expression}")).await?;
        Ok(text.trim_start_matches("type = ").trim_start_matches("const ").trim_end_matches([' ', '&']).to_owned())
    }

    /// The first element, and the axes; none for what is no array.
    async fn array(&mut self, expression: &str) -> Result<(String, Vec<Axis>), Failure> {
        if self.1.is_fortran { self.fortran_array(expression).await } else { self.c_array(expression).await }
    }

    /// One member of every element, as in `atoms.x` or `cells(1:9)%rho`, if `expression` is such.
    async fn members(&mut self, expression: &str) -> Result<Option<(String, Vec<Axis>)>, Failure> {
        let mut length = 0;
        for part in split_outside_brackets(expression, if self.1.is_fortran { '%' } else { '.' }) {
            length += part.len() + 1;
            // Names with an underscore in front are a container's own.
            if !expression.get(length..).is_some_and(|member| member.starts_with(char::is_alphabetic)) {
                continue;
            }
            let (array, member) = expression.split_at(length - 1);
            match Failure::tolerate(self.array(array).await)? {
                Ok((first, axes)) if axes.iter().any(|axis| axis.count == 0) => return Ok(Some((first, axes))),
                Ok((first, axes)) if !axes.is_empty() => return self.member_of(&first, axes, member).await.map(Some),
                _ => {}
            }
        }
        Ok(None)
    }

    async fn member_of(
        &mut self,
        element: &str,
        outer: Vec<Axis>,
        member: &str,
    ) -> Result<(String, Vec<Axis>), Failure> {
        let path = format!("{element}{member}");
        let (first, inner) = self.array(&path).await?;
        let first = if inner.is_empty() { path } else { first };
        let offset = self.address(&first).await? - self.address(element).await?;
        if !(0..self.number(&format!("sizeof({element})")).await?).contains(&offset) {
            return Err(Failure::Refused(format!("{member} lies outside the elements, so give that of one element")));
        }
        Ok((first, if self.1.is_fortran { [inner, outer] } else { [outer, inner] }.concat()))
    }

    /// `p[0]@3@2` is two rows of three.
    async fn c_array(&mut self, expression: &str) -> Result<(String, Vec<Axis>), Failure> {
        let mut parts = split_outside_brackets(expression, '@');
        let mut first = format!("({})", parts.next().unwrap_or_default());
        let mut counts = Vec::new();
        for count in parts {
            counts.insert(0, self.number(count).await?);
        }
        let is_slice = counts.len() == 1;
        let start = first
            .trim_end_matches([')', ' '])
            .strip_suffix(']')
            .and_then(|rest| rest.rsplit_once('['))
            .map(|(_, index)| index.to_owned());
        loop {
            let kind = self.kind("ptype/mt", &first).await?;
            let head = kind.lines().next().unwrap_or_default();
            let is = |name: &str| {
                head.trim_start_matches("class ").trim_start_matches("struct ").starts_with(&format!("std::{name}<"))
            };
            if kind.ends_with(']') && !kind.contains("(*") {
                counts.push(self.number(&format!("sizeof({first}) / sizeof({first}[0])")).await?);
                first += "[0]";
            } else if is("array") {
                first += "._M_elems";
            } else if let Some((_, start, length)) = CONTAINERS.iter().find(|(name, ..)| is(name)) {
                if !counts.is_empty() || head.contains("vector<bool") {
                    return Err(Failure::Refused(format!(
                        "the elements of {expression} are no one block of numbers; of nested containers, give one row: {expression}[0]"
                    )));
                }
                counts.push(self.number(&length.replace('@', &first)).await?);
                first += start;
            } else if counts.is_empty() && (kind.ends_with('*') || kind.contains("(*")) {
                let example =
                    if kind.contains("(*") { format!("*{expression}@100") } else { format!("{expression}[0]@100") };
                return Err(Failure::Refused(format!("{expression} is a pointer; give its length, as in {example}")));
            } else {
                break;
            }
        }
        let mut stride = if counts.is_empty() { 0 } else { self.number(&format!("sizeof({first})")).await? };
        let mut axes = Vec::new();
        for count in counts.into_iter().rev() {
            axes.insert(0, Axis { first: 0, step: 1, count: count.max(0).cast_unsigned(), stride });
            stride = stride.saturating_mul(count);
        }
        if let Some((axis, start)) = axes.first_mut().zip(start).filter(|_| is_slice) {
            axis.first = Failure::tolerate(self.number(&start).await)?.unwrap_or(0);
        }
        Ok((first, axes))
    }

    /// gdb copies a slice, and counts it from 1, so its triplets are taken apart here.
    async fn fortran_array(&mut self, expression: &str) -> Result<(String, Vec<Axis>), Failure> {
        let opening = expression.strip_suffix(')').and_then(|inner| {
            let mut depth = 0;
            inner.rfind(|c: char| {
                depth += i32::from(c == ')') - i32::from(c == '(');
                depth < 0
            })
        });
        let slice = opening
            .map(|at| (&expression[..at], &expression[at + 1..expression.len() - 1]))
            .filter(|(_, inside)| inside.contains(':'));
        let array = slice.map_or(expression, |(array, _)| array);
        let kind = self.kind("whatis", array).await?;
        let Some(bounds) = fortran::bounds(&kind) else {
            return if kind.ends_with(":)") {
                Err(Failure::Refused(format!("{array} is not allocated")))
            } else {
                Ok((String::new(), Vec::new()))
            };
        };
        let given: Vec<&str> =
            slice.map_or(vec![":"; bounds.len()], |(_, inside)| split_outside_brackets(inside, ',').collect());
        if given.len() != bounds.len() {
            return Err(Failure::Refused(format!("{array} takes {} subscripts", bounds.len())));
        }
        let (mut firsts, mut ranges) = (Vec::new(), Vec::new());
        for (position, (subscript, (lower, upper))) in given.into_iter().zip(bounds).enumerate() {
            let mut triplet = [Some(lower), upper, Some(1)];
            for (part, text) in triplet.iter_mut().zip(subscript.split(':')).filter(|(_, text)| !text.trim().is_empty())
            {
                *part = Some(self.number(text).await?);
            }
            let is_range = subscript.contains(':');
            let (Some(first), Some(last), Some(step @ (..=-1 | 1..))) =
                (triplet[0], triplet[usize::from(is_range)], triplet[2])
            else {
                return Err(Failure::Refused(format!(
                    "the extent of {array} is unknown; give a slice, as in {array}(1:100)"
                )));
            };
            let count = (last.saturating_sub(first).saturating_add(step) / step).max(0).cast_unsigned();
            if count > 0 && (first.min(last) < lower || upper.is_some_and(|upper| first.max(last) > upper)) {
                return Err(Failure::Refused(format!("{expression} lies outside the bounds of {kind}")));
            }
            firsts.push(first);
            ranges.extend(is_range.then_some((position, Axis { first, step, count, stride: 0 })));
        }
        if ranges.iter().any(|(_, axis)| axis.count == 0) {
            return Ok((String::new(), ranges.into_iter().map(|(_, axis)| axis).collect()));
        }
        let array = fortran::respell(self.0, self.1, array).await?;
        let element = |subscripts: &[i64]| format!("{array}({})", subscripts.iter().join(","));
        let start = self.address(&element(&firsts)).await?;
        for (position, axis) in ranges.iter_mut().filter(|(_, axis)| axis.count > 1) {
            let mut next = firsts.clone();
            next[*position] += axis.step;
            axis.stride = self.address(&element(&next)).await? - start;
        }
        Ok((element(&firsts), ranges.into_iter().map(|(_, axis)| axis).collect()))
    }
}

impl Layout {
    /// `None` for what is no array.
    pub async fn of(inferior: &mut Inferior, scope: Scope, expression: &str) -> Result<Option<Self>, Failure> {
        let mut asker = Asker(inferior, scope);
        let (first, axes) = match asker.members(expression).await? {
            Some(members) => members,
            None => asker.array(expression).await?,
        };
        if axes.is_empty() {
            return Ok(None);
        }
        if axes
            .iter()
            .try_fold(1_u64, |count, axis| count.checked_mul(axis.count))
            .is_none_or(|count| count > limits::ELEMENTS)
        {
            return Err(Failure::Refused(format!("{expression} is past the limit of {} elements", limits::ELEMENTS)));
        }
        if axes.iter().any(|axis| axis.count == 0) {
            return Ok(Some(Self {
                address: 0,
                first,
                axes,
                element: Element { size: 1, form: Form::Signed },
                is_fortran: scope.is_fortran,
            }));
        }
        let kind = asker.kind("ptype", &first).await?;
        let kind = kind.lines().next().unwrap_or_default();
        let element = Element::named(kind, asker.number(&format!("sizeof({first})")).await?);
        let element = element.ok_or_else(|| {
            let separator = if scope.is_fortran { '%' } else { '.' };
            let cure =
                if is_record(kind) { format!("; name a member: {expression}{separator}NAME") } else { String::new() };
            Failure::Refused(format!(
                "the elements of {expression} are no numbers of up to double precision, but {:.60}{cure}",
                kind.trim_end_matches([' ', '{'])
            ))
        })?;
        Ok(Some(Self {
            address: asker.address(&first).await?.cast_unsigned(),
            first,
            axes,
            element,
            is_fortran: scope.is_fortran,
        }))
    }

    pub fn count(&self) -> u64 {
        self.axes.iter().map(|axis| axis.count).product()
    }

    pub fn fastest(&self) -> Axis {
        self.axes[if self.is_fortran { 0 } else { self.axes.len() - 1 }]
    }

    /// How far along each axis the element at this position in storage order is, from the fastest axis on.
    fn steps(&self, mut position: u64) -> impl Iterator<Item = (&Axis, i64)> {
        let order =
            (0..self.axes.len()).map(|nth| &self.axes[if self.is_fortran { nth } else { self.axes.len() - 1 - nth }]);
        order.map(move |axis| {
            let steps = position % axis.count;
            position /= axis.count;
            (axis, steps.cast_signed())
        })
    }

    pub fn address_of(&self, position: u64) -> u64 {
        self.steps(position)
            .fold(self.address, |address, (axis, steps)| address.wrapping_add_signed(axis.stride.wrapping_mul(steps)))
    }

    /// The expression for the element at this position.
    pub fn element_at(&self, position: u64) -> String {
        let offset = self.address_of(position).wrapping_sub(self.address).cast_signed();
        format!("*(&({}) + ({}))", self.first, offset / self.element.size as i64)
    }

    pub fn index_of(&self, position: u64) -> Index {
        let mut subscripts: Vec<i64> =
            self.steps(position).map(|(axis, steps)| axis.first + axis.step * steps).collect();
        if !self.is_fortran {
            subscripts.reverse();
        }
        Index { subscripts, is_fortran: self.is_fortran }
    }
}
