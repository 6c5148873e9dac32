//! An array as the bytes of a `.npy` or `.csv` file.

use itertools::Itertools;

use crate::evaluate::{Encoding, Float, Layout, NumberForm};
use crate::target::Memory;
use crate::wire::rank_requests::{ArrayFormat, FilePart};

const PART_BYTES: usize = 4 << 20;

/// From the element at `first` on.
pub fn part(memory: &dyn Memory, mut layout: Layout, format: ArrayFormat, first: u64) -> Result<FilePart, String> {
    let (shape, encoding) = (layout.shape(), layout.encoding);
    // A line of text goes along the last subscript, in every language.
    layout.is_fortran &= format == ArrayFormat::Npy;
    let columns = if let [_, .., last] = shape[..] { last.max(1) } else { 1 };
    let mut bytes = if first == 0 && format == ArrayFormat::Npy { header(&layout, &shape) } else { Vec::new() };
    let (mut reader, mut next) = (layout.reader_from(memory, first), first);
    while let Some(run) = reader.next_elements()? {
        for element in run.chunks(encoding.size) {
            next += 1;
            match format {
                ArrayFormat::Npy if numpy_type(encoding).is_some() => bytes.extend(element),
                ArrayFormat::Npy => {
                    bytes.extend(encoding.doubles(element).iter().flat_map(|number| number.to_ne_bytes()))
                }
                ArrayFormat::Csv => {
                    bytes.extend(encoding.text(element).bytes().chain([if next % columns == 0 {
                        b'\n'
                    } else {
                        b','
                    }]));
                }
            }
        }
        if bytes.len() >= PART_BYTES {
            return Ok(FilePart { bytes, next: Some(next) });
        }
    }
    Ok(FilePart { bytes, next: None })
}

/// `None` for a type that NumPy lacks, which is written as doubles.
fn numpy_type(Encoding { size, form }: Encoding) -> Option<String> {
    let letter = match form {
        NumberForm::Real(Float::Brain | Float::Quadruple)
        | NumberForm::Complex(Float::Quadruple | Float::Half | Float::Brain) => return None,
        NumberForm::Real(_) => 'f',
        NumberForm::Complex(_) => 'c',
        _ if size > 8 => return None,
        NumberForm::Logical if size == 1 => 'b',
        NumberForm::Signed | NumberForm::Logical => 'i',
        NumberForm::Unsigned => 'u',
    };
    Some(format!("<{letter}{size}"))
}

fn header(layout: &Layout, shape: &[u64]) -> Vec<u8> {
    const START: &[u8] = b"\x93NUMPY\x01\x00";
    let doubles = if matches!(layout.encoding.form, NumberForm::Complex(_)) { "<c16" } else { "<f8" };
    let fields = format!(
        "{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}",
        numpy_type(layout.encoding).as_deref().unwrap_or(doubles),
        if layout.is_fortran { "True" } else { "False" },
        shape.iter().map(|count| format!("{count}, ")).join("")
    );
    let length = (START.len() + 2 + fields.len() + 1).next_multiple_of(64) - START.len() - 2;
    [START, &(length as u16).to_le_bytes(), format!("{fields:0$}\n", length - 1).as_bytes()].concat()
}
