//! Where the numbers of a NumPy array or a PyTorch tensor lie.

use itertools::Itertools;

use crate::evaluate::encoding::{Encoding, Float, NumberForm};
use crate::evaluate::layout::{Block, Layout};
use crate::evaluate::questions::Slice;
use crate::evaluate::value::Axis;
use crate::model::{Plane, limits};
use crate::python::Object;

const MOST_AXES: u64 = 64;

/// NumPy's letter for a type, PyTorch's number for it, and its name.
const TYPES: &[(&str, Option<u16>, &str, usize, NumberForm)] = &[
    ("?", Some(11), "bool", 1, NumberForm::Logical),
    ("b", Some(1), "int8", 1, NumberForm::Signed),
    ("h", Some(2), "int16", 2, NumberForm::Signed),
    ("i", Some(3), "int32", 4, NumberForm::Signed),
    ("lq", Some(4), "int64", 8, NumberForm::Signed),
    ("B", Some(0), "uint8", 1, NumberForm::Unsigned),
    ("H", Some(27), "uint16", 2, NumberForm::Unsigned),
    ("I", Some(28), "uint32", 4, NumberForm::Unsigned),
    ("LQ", Some(29), "uint64", 8, NumberForm::Unsigned),
    ("e", Some(5), "float16", 2, NumberForm::Real(Float::Half)),
    ("", Some(15), "bfloat16", 2, NumberForm::Real(Float::Brain)),
    ("f", Some(6), "float32", 4, NumberForm::Real(Float::Single)),
    ("d", Some(7), "float64", 8, NumberForm::Real(Float::Double)),
    ("F", Some(9), "complex64", 8, NumberForm::Complex(Float::Single)),
    ("D", Some(10), "complex128", 16, NumberForm::Complex(Float::Double)),
];

#[derive(Clone)]
pub struct Array {
    pub is_tensor: bool,
    pub element: String,
    /// The device of a tensor that is not in the rank's own memory.
    pub device: Option<String>,
    /// `None` if its elements are no numbers that pdbg reads.
    pub encoding: Option<Encoding>,
    pub address: u64,
    pub axes: Vec<Axis>,
}

fn axes(counts: &[u64], strides: impl Iterator<Item = i64>) -> Vec<Axis> {
    counts.iter().zip(strides).map(|(&count, stride)| Axis::from_zero(count, stride)).collect()
}

impl Array {
    /// A NumPy scalar is one without axes.
    pub fn of(object: Object<'_>) -> Option<Self> {
        object.base_names().find_map(|name| match &*name {
            "numpy.ndarray" => Self::of_numpy(object),
            "torch._C.TensorBase" | "torch._C._TensorBase" => Self::of_torch(object),
            _ => {
                let name = name.strip_prefix("numpy.")?.trim_end_matches('_');
                let &(.., size, form) = TYPES.iter().find(|known| known.2 == name)?;
                let (encoding, address) = (Some(Encoding { size, form }), object.address.wrapping_add(16));
                Some(Self {
                    is_tensor: false,
                    element: name.to_owned(),
                    device: None,
                    encoding,
                    address,
                    axes: Vec::new(),
                })
            }
        })
    }

    fn of_numpy(array: Object<'_>) -> Option<Self> {
        let count = array.half_word(24).filter(|&count| u64::from(count) <= MOST_AXES)? as usize;
        let words = |offset: u64| array.memory.words(array.word(offset)?, count);
        let kind = array.field(56)?;
        let (letter, is_swapped) = (char::from(kind.byte(25)?), kind.byte(26)? == b'>');
        let known = TYPES.iter().find(|known| known.0.contains(letter));
        let other = || Some(kind.field(16)?.own_name()?.trim_start_matches("numpy.").trim_end_matches('_').to_owned());
        Some(Self {
            is_tensor: false,
            element: known.map(|known| known.2.to_owned()).or_else(other)?,
            device: None,
            encoding: known.filter(|_| !is_swapped).map(|&(.., size, form)| Encoding { size, form }),
            address: array.word(16)?,
            axes: axes(&words(32)?, words(40)?.into_iter().map(u64::cast_signed)),
        })
    }

    /// PyTorch's own structure differs between versions. It points back at its Python object just before its
    /// shape, and is believed only if the shape fits its count of elements and its storage.
    fn of_torch(tensor: Object<'_>) -> Option<Self> {
        const INLINE_AXES: u64 = 5;
        let (words, back) = [16, 24].into_iter().find_map(|offset| {
            let words = tensor.memory.words(tensor.word(offset)?, 28)?;
            let back = (5..12).find(|&index| words[index] & !1 == tensor.address)?;
            Some((words, back))
        })?;
        let &[count, ref inline @ .., first, elements, kind] = &words[back + 1..back + 15] else { return None };
        let (shape, strides) = match count {
            0..=INLINE_AXES => (inline[..count as usize].to_vec(), inline[INLINE_AXES as usize..].to_vec()),
            _ => {
                let mut both =
                    tensor.memory.words(inline[0], 2 * Some(count).filter(|&count| count <= MOST_AXES)? as usize)?;
                let strides = both.split_off(count as usize);
                (both, strides)
            }
        };
        shape.iter().try_fold(1, |all: u64, &count| all.checked_mul(count)).filter(|&all| all == elements)?;
        let known = TYPES.iter().find(|known| known.1 == Some(kind as u16));
        let size = known.map_or(1, |known| known.3 as u64);
        let device = match ((kind >> 16) as u8, (kind >> 24) as u8) {
            (0, _) => None,
            (1, index) => Some(format!("cuda:{index}")),
            (9, _) => Some("meta".to_owned()),
            (other, _) => Some(format!("device type {other}")),
        };
        let last = shape
            .iter()
            .zip(&strides)
            .fold(first, |last, (&count, &stride)| last.saturating_add(count.saturating_sub(1).saturating_mul(stride)));
        // Older versions have two words for their counts of references.
        let at = if words[2] >> 20 == 0 { 3 } else { 2 };
        let storage = tensor
            .memory
            .words(words[at], at + 5)
            .filter(|storage| elements == 0 || last.saturating_mul(size) < storage[at + 4]);
        Some(Self {
            is_tensor: true,
            element: known.map_or_else(|| format!("type {}", kind as u16), |known| format!("torch.{}", known.2)),
            encoding: known
                .filter(|_| device.is_none() && storage.is_some())
                .map(|&(.., size, form)| Encoding { size, form }),
            device,
            address: storage.map_or(0, |storage| storage[at].wrapping_add(first.wrapping_mul(size))),
            axes: axes(&shape, strides.into_iter().map(|stride| stride.wrapping_mul(size).cast_signed())),
        })
    }

    pub fn shape(&self) -> impl Iterator<Item = u64> {
        self.axes.iter().map(|axis| axis.count.unwrap_or(0))
    }

    pub fn count(&self) -> u64 {
        self.shape().fold(1, u64::saturating_mul)
    }

    /// Without the axis, at this position along it.
    pub fn along(mut self, axis: usize, position: u64) -> Self {
        self.address =
            self.address.wrapping_add_signed(self.axes.remove(axis).stride.wrapping_mul(position.cast_signed()));
        self
    }

    pub fn layout(&self, text: &str) -> Result<Layout, String> {
        let encoding = self.encoding.ok_or_else(|| match &self.device {
            Some(device) => format!("{text} is on {device}, whose memory pdbg does not read"),
            None => format!("pdbg cannot read the elements of {text}, which are {}", self.element),
        })?;
        if self.count() > limits::ELEMENTS {
            return Err(format!("{text} is past the limit of {} elements", limits::ELEMENTS));
        }
        let block = Block { outer: Vec::new(), address: self.address, axes: self.axes.clone() };
        Ok(Layout { encoding, blocks: vec![block], is_fortran: false })
    }

    /// `positions` count from 0 along each axis before the last two.
    pub fn slice(mut self, text: &str, positions: &[u64]) -> Result<Slice, String> {
        let mut planes = Vec::new();
        for count in self.shape().take(self.axes.len().saturating_sub(2)).collect_vec() {
            let position = positions.get(planes.len()).map_or(0, |&position| position.min(count.saturating_sub(1)));
            planes.push(Plane { subscript: position.cast_signed(), position, count });
            self = self.along(0, position);
        }
        Ok(Slice { layout: self.layout(text)?, axes: self.axes, planes })
    }
}
