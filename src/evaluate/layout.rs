//! Where the numbers of an array lie, for reading them in bulk.

use itertools::Itertools;

use super::encoding::{Encoding, Float, NumberForm};
use super::frame::StackFrame;
use super::number::Number;
use super::problem::{Outcome, Problem, Supported, refuse};
use super::types::{fields, is_pointer, is_record, standard_template};
use super::value::{Axis, Object};
use crate::model::{Index, limits};
use crate::target::Memory;

const RUN_BYTES: u64 = 1 << 20;
const MOST_BLOCKS: usize = 4_000_000;
const DEEPEST: usize = 8;

/// Elements whose addresses follow from their subscripts. Each inner vector of a vector is one.
#[derive(Clone)]
pub struct Block {
    /// The subscripts of the vectors around it.
    pub outer: Vec<i64>,
    pub address: u64,
    pub axes: Vec<Axis>,
}

#[derive(Clone)]
pub struct Layout {
    pub encoding: Encoding,
    pub blocks: Vec<Block>,
    pub is_fortran: bool,
}

impl Block {
    pub fn count(&self) -> u64 {
        self.axes.iter().map(|axis| axis.count.unwrap_or(0)).product()
    }
}

impl Layout {
    pub fn count(&self) -> u64 {
        self.blocks.iter().map(Block::count).sum()
    }

    fn fastest_first(&self, block: &Block) -> Vec<Axis> {
        if self.is_fortran { block.axes.clone() } else { block.axes.iter().rev().copied().collect() }
    }

    /// Positions count the elements in the order in which they are read.
    pub fn index_of(&self, mut position: u64) -> Index {
        let holds = |block: &&Block| position.checked_sub(block.count()).map(|rest| position = rest).is_none();
        let Some(block) = self.blocks.iter().find(holds) else { return Index::default() };
        let subscript = |axis: Axis| {
            let (rest, own) = (position / axis.count.unwrap_or(1), position % axis.count.unwrap_or(1));
            position = rest;
            axis.subscript(own)
        };
        let mut subscripts: Vec<i64> = self.fastest_first(block).into_iter().map(subscript).collect();
        if !self.is_fortran {
            subscripts.extend(block.outer.iter().rev());
            subscripts.reverse();
        }
        Index { subscripts, is_fortran: self.is_fortran }
    }

    /// Each in its own type, which is slower.
    pub fn exact_numbers<'a>(&'a self, memory: &'a dyn Memory) -> impl Iterator<Item = Result<Number, String>> {
        let mut reader = self.reader(memory);
        let decoded = |(bytes, stride): (&[u8], i64)| {
            let numbers = bytes.chunks(stride.unsigned_abs() as usize).map(|element| self.encoding.decode(element));
            if stride < 0 { numbers.rev().collect_vec() } else { numbers.collect() }
        };
        std::iter::from_fn(move || reader.next_bytes().map(|run| run.map(decoded)).transpose()).flatten_ok()
    }

    /// One dimension if its inner vectors differ in length.
    pub fn shape(&self) -> Vec<u64> {
        let Some(last) = self.blocks.last() else { return vec![0] };
        let outer = last.outer.iter().map(|&subscript| subscript.cast_unsigned() + 1);
        let shape = outer.chain(last.axes.iter().map(|axis| axis.count.unwrap_or(0))).collect_vec();
        let is_even = self.blocks.iter().all(|block| block.count() == last.count())
            && shape.iter().product::<u64>() == self.count();
        if is_even { shape } else { vec![self.count()] }
    }

    pub fn reader<'a>(&'a self, memory: &'a dyn Memory) -> Reader<'a> {
        self.reader_from(memory, 0)
    }

    pub fn reader_from<'a>(&'a self, memory: &'a dyn Memory, mut position: u64) -> Reader<'a> {
        let is_passed = |block: &&Block| position.checked_sub(block.count()).map(|rest| position = rest).is_some();
        let passed = self.blocks.iter().take_while(is_passed).count();
        Reader {
            layout: self,
            memory,
            blocks: &self.blocks[passed..],
            axes: Vec::new(),
            done: position,
            window: (0, Vec::new()),
            numbers: Vec::new(),
        }
    }
}

/// Gives the numbers in runs of evenly spaced elements.
pub struct Reader<'a> {
    layout: &'a Layout,
    memory: &'a dyn Memory,
    blocks: &'a [Block],
    /// The counts and strides of the first block, fastest first, with those joined that continue each other.
    axes: Vec<(u64, i64)>,
    /// How many of its elements are read.
    done: u64,
    /// Memory that was read ahead, and its address.
    window: (u64, Vec<u8>),
    numbers: Vec<f64>,
}

impl Reader<'_> {
    pub fn next_run(&mut self) -> Result<Option<&[f64]>, String> {
        let (encoding, mut numbers) = (self.layout.encoding, std::mem::take(&mut self.numbers));
        let Some((bytes, stride)) = self.next_bytes()? else { return Ok(None) };
        numbers.clear();
        encoding.decode_all(bytes, stride, &mut numbers);
        self.numbers = numbers;
        Ok(Some(&self.numbers))
    }

    /// The bytes of the next run's elements, without gaps, and with zeros for padding.
    pub fn next_elements(&mut self) -> Result<Option<Vec<u8>>, String> {
        let encoding = self.layout.encoding;
        let Some((bytes, stride)) = self.next_bytes()? else { return Ok(None) };
        let elements = bytes.chunks(stride.unsigned_abs() as usize).map(|element| &element[..encoding.size]);
        let mut packed = match stride {
            _ if stride == encoding.size as i64 => bytes.to_vec(),
            ..0 => elements.rev().flatten().copied().collect(),
            _ => elements.flatten().copied().collect(),
        };
        if matches!(encoding.form, NumberForm::Real(Float::Extended) | NumberForm::Complex(Float::Extended))
            && encoding.size >= 16
        {
            packed.chunks_exact_mut(16).for_each(|number| number[10..].fill(0));
        }
        Ok(Some(packed))
    }

    /// From the run's lowest element to the end of its highest, and its stride.
    fn next_bytes(&mut self) -> Result<Option<(&[u8], i64)>, String> {
        while self.blocks.first().is_some_and(|block| self.done == block.count()) {
            (self.blocks, self.done) = (&self.blocks[1..], 0);
        }
        let (Some(block), encoding) = (self.blocks.first(), self.layout.encoding) else { return Ok(None) };
        if self.done == 0 || self.axes.is_empty() {
            self.axes = vec![(1, encoding.size as i64)];
            for Axis { count, stride, .. } in self.layout.fastest_first(block) {
                match self.axes.last_mut().zip(count.filter(|&count| count > 1)) {
                    Some((last @ (1, _), count)) if stride.unsigned_abs() >= encoding.size as u64 => {
                        *last = (count, stride)
                    }
                    Some(((inner, step), count)) if step.wrapping_mul(inner.cast_signed()) == stride => *inner *= count,
                    Some((_, count)) => self.axes.push((count, stride)),
                    None => {}
                }
            }
        }
        let further = |(address, rest): (u64, u64), &(count, stride): &(u64, i64)| {
            (address.wrapping_add_signed(stride.wrapping_mul((rest % count).cast_signed())), rest / count)
        };
        let ((first, _), (count, stride)) = (self.axes.iter().fold((block.address, self.done), further), self.axes[0]);
        // Elements that lie far apart are read one by one.
        let most = if stride.unsigned_abs() > 1 << 14 { 1 } else { RUN_BYTES / stride.unsigned_abs() };
        let length = most.min(count - self.done % count);
        let reach = (length - 1) * stride.unsigned_abs();
        let (lowest, size) =
            (if stride < 0 { first.wrapping_sub(reach) } else { first }, reach as usize + encoding.size);
        let is_inside = |(start, bytes): &(u64, Vec<u8>)| {
            lowest >= *start && (lowest - start).saturating_add(size as u64) <= bytes.len() as u64
        };
        if !is_inside(&self.window) {
            let is_next_near =
                self.axes.get(1).is_some_and(|(_, stride)| (0..1 << 12).contains(stride)) || self.blocks.len() > 1;
            self.window.0 = lowest;
            self.window.1.resize(size.max(if is_next_near { 1 << 14 } else { 0 }), 0);
            let read = self.memory.read(lowest, &mut self.window.1);
            self.window.1.truncate(read);
        }
        let Some(bytes) = self.window.1[(lowest - self.window.0) as usize..].get(..size) else {
            return Err(format!("the memory at {first:#x} cannot be read; is the length right?"));
        };
        self.done += length;
        Ok(Some((bytes, stride)))
    }
}

impl StackFrame<'_> {
    /// An array, if `object` is one or keeps its elements in one.
    pub fn as_array(&self, object: Object) -> Outcome<Object> {
        let mut object = object.flattened(self.is_fortran);
        for _ in 0..DEEPEST {
            let Some(elements) = self.elements(&object) else { break };
            object = elements?;
        }
        Ok(object)
    }

    /// `text` is the expression, for what is said of it.
    pub fn layout(&self, object: Object, text: &str) -> Outcome<Layout> {
        let (mut waiting, mut blocks, mut encoding) = (vec![(Vec::new(), object)], Vec::new(), None);
        while let Some((outer, object)) = waiting.pop() {
            let array = self.as_array(object)?;
            let count = array
                .count()
                .ok_or_else(|| Problem::Refused(format!("the length of {text} is unknown; give a slice")))?;
            if count > limits::ELEMENTS {
                return refuse(format!("{text} is past the limit of {} elements", limits::ELEMENTS));
            }
            if let Some(own) = Encoding::of(&array.kind).filter(|_| !is_pointer(&array.kind)) {
                encoding = Some(own);
                blocks.push(Block { outer, address: array.address()?, axes: array.axes });
            } else if array.is_array() && standard_template(&array.kind).is_some() && outer.len() < DEEPEST {
                if waiting.len() + blocks.len() + count as usize > MOST_BLOCKS {
                    return refuse(format!("{text} has over {MOST_BLOCKS} inner arrays; give a slice"));
                }
                let axis = array.axes[0];
                for subscript in (0..axis.count.supported()?).rev().map(|position| axis.subscript(position)) {
                    waiting.push(([&outer[..], &[subscript]].concat(), self.element(array.clone(), subscript)?));
                }
            } else {
                return refuse(self.why_no_numbers(&array, text));
            }
        }
        let encoding = encoding.ok_or_else(|| Problem::Refused(format!("{text} has no elements")))?;
        Ok(Layout { encoding, blocks, is_fortran: self.is_fortran })
    }

    fn why_no_numbers(&self, array: &Object, text: &str) -> String {
        let name = array.kind.name().unwrap_or("without a name");
        let is_own_record = is_record(&array.kind) && standard_template(&array.kind).is_none();
        match fields(&array.kind).next().filter(|_| is_own_record && array.is_array()) {
            Some(_) if self.is_fortran => format!("{text} holds type {name}; name a component: {text}%NAME"),
            Some(_) => format!("{text} holds struct {name}; name a member: {text}.NAME"),
            None if is_pointer(&array.kind) && !array.is_array() => {
                format!("{text} is a pointer; give its length: {text}[0]@100")
            }
            None => format!("{text} is no number and no array of numbers"),
        }
    }
}
