//! Works out the `$nan(A)`, `$sum(A)` and so on in an expression.

use sha1::{Digest, Sha1};

use super::arrays::Numbers;
use crate::model::{Index, Number, Reduction, ReductionIn};
use crate::target::Memory;

pub enum Reduced {
    /// The expression was one reduction and nothing else.
    Value(String),
    /// With a number in place of the reduction.
    Expression(String),
}

/// `numbers` are those of the reduction's array.
pub async fn apply(
    memory: &dyn Memory,
    found: &ReductionIn<'_>,
    numbers: &Numbers,
    is_fortran: bool,
) -> Result<Reduced, String> {
    let ReductionIn { before, reduction, array, after } = *found;
    let is_whole = before.trim().is_empty() && after.trim().is_empty();
    let real = |number: f64| match (is_whole, is_fortran) {
        (true, _) => Number(number).exact(),
        (false, true) => format!("{number:e}").replace('e', "d"),
        (false, false) => format!("{number:e}"),
    };
    let extreme = |extreme: Option<(Number, Index)>| {
        extreme.map(|(number, _)| real(number.0)).ok_or_else(|| format!("{array} has no finite number"))
    };
    let text = match reduction {
        Reduction::Checksum if is_whole => format!("{:#018x}", checksum(memory, numbers).await?),
        Reduction::Checksum => checksum(memory, numbers).await?.to_string(),
        Reduction::Sum => real(numbers.summary(memory).await?.sum.0),
        Reduction::Min => extreme(numbers.summary(memory).await?.min)?,
        Reduction::Max => extreme(numbers.summary(memory).await?.max)?,
        Reduction::Nan => {
            let summary = numbers.summary(memory).await?;
            summary.nan.iter().chain(&summary.inf).map(|(count, _)| count).sum::<u64>().to_string()
        }
    };
    Ok(if is_whole { Reduced::Value(text) } else { Reduced::Expression(format!("{before}({text}){after}")) })
}

/// 63 bits of the SHA-1 of the elements' bytes. Traces keep it, so it must never change.
async fn checksum(memory: &dyn Memory, numbers: &Numbers) -> Result<u64, String> {
    let mut hash = Sha1::new();
    match numbers {
        Numbers::One(number) => hash.update(number.to_le_bytes()),
        Numbers::Many(layout) => {
            let (mut reader, mut unyielded) = (layout.reader(memory), 0);
            while let Some(run) = reader.next_elements()? {
                hash.update(&run);
                unyielded += run.len();
                if unyielded >= 1 << 22 {
                    unyielded = 0;
                    tokio::task::yield_now().await;
                }
            }
        }
    }
    Ok(hash.finalize().iter().take(8).fold(0, |sum, &byte| sum << 8 | u64::from(byte)) >> 1)
}
