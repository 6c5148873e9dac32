//! What the SSE or AVX instruction does at which a thread has trapped, and with which numbers.

use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind, Register};

use super::failure::Failure;
use super::inferior::Inferior;
use crate::gdbmi::MiCommand;
use crate::model::Number;
use crate::target::Memory;

const LONGEST_INSTRUCTION: usize = 15;

pub struct FloatOperation {
    instruction: Instruction,
    /// `div` for `vdivsd`.
    name: String,
    is_single: bool,
    is_scalar: bool,
}

impl FloatOperation {
    pub fn at(memory: &dyn Memory, address: u64) -> Self {
        let code = memory.copy_up_to(address, LONGEST_INSTRUCTION);
        let instruction = Decoder::with_ip(64, &code, address, DecoderOptions::NONE).decode();
        let mnemonic = format!("{:?}", instruction.mnemonic()).to_lowercase();
        let mnemonic = mnemonic.trim_start_matches('v');
        // A conversion is named by its source, and then by its result.
        let source =
            if mnemonic.starts_with("cvt") { mnemonic.split('2').next().unwrap_or_default() } else { mnemonic };
        let (name, ending) = source.split_at(source.len().saturating_sub(2));
        let name = if mnemonic.starts_with("cvt") && !mnemonic.ends_with(['s', 'd', 'h']) { "truncate" } else { name };
        Self {
            instruction,
            name: name.to_owned(),
            is_single: ending.ends_with('s'),
            is_scalar: ending.starts_with('s'),
        }
    }

    /// Comparisons and conversions to integers trap on a NaN too, but make none.
    pub fn makes_number(&self) -> bool {
        !["comi", "ucomi", "cmp", "min", "max", "truncate"].contains(&self.name.as_str())
    }

    /// `0 / 0 makes NaN`
    pub async fn describe(&self, inferior: &mut Inferior, thread: u32) -> Result<String, Failure> {
        let mut operands = Vec::new();
        for position in 0..self.instruction.op_count() {
            operands.extend(self.operand(inferior, thread, position).await?);
        }
        let lanes = if self.is_scalar { 1 } else { operands.iter().map(Vec::len).max().unwrap_or(0) };
        let lane = |lane: usize| operands.iter().map(|numbers| numbers[lane % numbers.len()]).collect::<Vec<f64>>();
        let text = (0..lanes).find_map(|number| describe_lane(&self.name, &lane(number), self.is_single));
        Ok(text.unwrap_or_else(|| {
            format!("the instruction {:?} makes NaN or infinity", self.instruction.mnemonic())
                .to_lowercase()
                .replace("nan", "NaN")
        }))
    }

    /// A signalling NaN is given as that of doubles.
    async fn operand(&self, inferior: &mut Inferior, thread: u32, position: u32) -> Result<Option<Vec<f64>>, Failure> {
        let (instruction, mut bytes) = (&self.instruction, Vec::new());
        let name = |register: Register| format!("${register:?}").to_lowercase();
        match instruction.op_kind(position) {
            OpKind::Register => {
                let register = instruction.op_register(position);
                let read = format!("{}.v{}_int64", name(register), register.size() / 8);
                let read = MiCommand::new("-data-evaluate-expression --language c").text(&read).in_frame(thread, 0);
                let response = inferior.try_run(&read).await?;
                let text = response.as_ref().and_then(|response| response.fields.text("value")).unwrap_or_default();
                bytes.extend(
                    text.split(['{', ',', '}']).filter_map(|word| word.trim().parse().ok()).flat_map(i64::to_le_bytes),
                );
            }
            OpKind::Memory => {
                let mut known = Vec::new();
                for register in [instruction.memory_base(), instruction.memory_index(), Register::FS] {
                    let base = if register == Register::FS { "_base" } else { "" };
                    known.push((
                        register,
                        inferior.number(thread, 0, &format!("(unsigned long) {}{base}", name(register))).await?,
                    ));
                }
                let value = |register, _, _| {
                    known.iter().find(|(own, _)| *own == register).map_or(Some(0), |&(_, value)| value)
                };
                let address = instruction.virtual_address(position, 0, value).unwrap_or(0);
                bytes = inferior.target().copy_up_to(address, instruction.memory_size().size());
            }
            _ => {}
        }
        let single = |&bytes: &[u8; 4]| match f32::from_le_bytes(bytes) {
            number if number.is_nan() && number.to_bits() & 1 << 22 == 0 => f64::from_bits(0x7ff4 << 48),
            number => number.into(),
        };
        let numbers: Vec<f64> = match self.is_single {
            true => bytes.as_chunks().0.iter().map(single).collect(),
            false => bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect(),
        };
        Ok(Some(numbers).filter(|numbers| !numbers.is_empty()))
    }
}

/// `None` if these operands, of which the first may only be the result, make nothing new that is not finite.
fn describe_lane(name: &str, operands: &[f64], is_single: bool) -> Option<String> {
    let is_signalling = |number: f64| number.is_nan() && number.to_bits() & 1 << 51 == 0;
    let show = |number: f64| match number {
        _ if is_signalling(number) => "a signalling NaN".to_owned(),
        _ if is_single && number.is_finite() => Number(number).rounded(7),
        _ => Number(number).exact(),
    };
    let (text, result, used) = match (name, operands) {
        ("add", &[.., a, b]) => (format!("{} + {}", show(a), show(b)), a + b, vec![a, b]),
        ("sub", &[.., a, b]) => (format!("{} - {}", show(a), show(b)), a - b, vec![a, b]),
        ("mul", &[.., a, b]) => (format!("{} * {}", show(a), show(b)), a * b, vec![a, b]),
        ("div", &[.., a, b]) => (format!("{} / {}", show(a), show(b)), a / b, vec![a, b]),
        ("sqrt", &[.., a]) => (format!("sqrt({})", show(a)), a.sqrt(), vec![a]),
        ("cvt", &[.., a]) => (format!("{} in another precision", show(a)), f64::from(a as f32), vec![a]),
        // The digits of `fnmadd231` say which operands are the factors and which the addend.
        (_, &[_, _, _]) if let Some((kind, order)) = name.split_at_checked(name.len().saturating_sub(3)) => {
            let pick = |digit: char| operands.get(digit.to_digit(10)?.checked_sub(1)? as usize).copied();
            let [a, b, c] = order.chars().map(pick).collect::<Option<Vec<f64>>>()?.try_into().ok()?;
            let (a, c) = (if kind.starts_with("fn") { -a } else { a }, if kind.ends_with("sub") { -c } else { c });
            (format!("{} * {} + {}", show(a), show(b), show(c)), a.mul_add(b, c), vec![a, b, c])
        }
        _ => return None,
    };
    let result = if is_single { f64::from(result as f32) } else { result };
    let is_new = match result {
        _ if used.iter().copied().any(is_signalling) => true,
        _ if result.is_nan() => !used.iter().any(|number| number.is_nan()),
        _ => result.is_infinite() && used.iter().all(|number| number.is_finite()),
    };
    is_new.then(|| format!("{text} makes {}", Number(result)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::{FixtureTarget, X86_64};

    #[test]
    fn only_an_operation_that_makes_something_new_is_described() {
        for (name, operands, is_single, text) in [
            ("div", &[7.0, 0.0, 0.0][..], false, Some("0 / 0 makes NaN")),
            ("div", &[-1.5, 0.0], false, Some("-1.5 / 0 makes -inf")),
            ("mul", &[1e30, 1e30], true, Some("1e30 * 1e30 makes inf")),
            ("mul", &[1e30, 1e30], false, None),
            ("add", &[f64::NAN, 1.0], false, None),
            ("sub", &[f64::INFINITY, f64::INFINITY], false, Some("inf - inf makes NaN")),
            ("fnmadd231", &[1.0, 1e200, 1e200], false, Some("-1e200 * 1e200 + 1 makes -inf")),
        ] {
            assert_eq!(describe_lane(name, operands, is_single).as_deref(), text);
        }
    }

    #[test]
    fn comparisons_and_truncations_make_no_number() {
        let makes = |code: &[u8]| {
            let mut memory = FixtureTarget::new(&X86_64);
            memory.put(0x1000, code);
            FloatOperation::at(&memory, 0x1000).makes_number()
        };
        // comisd, cvttsd2si, divsd, cvtsd2ss
        let codes =
            [[0x66, 0x0f, 0x2f, 0xc1], [0xf2, 0x0f, 0x2c, 0xc1], [0xf2, 0x0f, 0x5e, 0xc1], [0xf2, 0x0f, 0x5a, 0xc1]];
        assert_eq!(codes.map(|code| makes(&code)), [false, false, true, true]);
    }
}
