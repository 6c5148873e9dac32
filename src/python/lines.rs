//! From an instruction to its line. CPython has had three forms of the table.

/// `offset` counts the bytes of the code's instructions.
pub fn line_at(minor: u8, table: &[u8], first_line: u32, offset: u64) -> u32 {
    let (mut line, mut end) = (first_line, 0);
    if minor >= 11 {
        // Only the first byte of an entry has its top bit set.
        for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
            line = line.wrapping_add_signed(match entry[0] >> 3 & 15 {
                13 | 14 => signed_number(&entry[1..]),
                form @ 10..=12 => i32::from(form) - 10,
                _ => 0,
            });
            end += 2 * (u64::from(entry[0] & 7) + 1);
            if end > offset {
                break;
            }
        }
        return line;
    }
    for &[bytes, lines] in table.as_chunks().0 {
        const NO_LINE: u8 = 0x80;
        end += u64::from(bytes);
        // In 3.9 a change of line comes after its bytes, and in 3.10 before them.
        if !(minor == 9 && end > offset || minor == 10 && lines == NO_LINE) {
            line = line.wrapping_add_signed(lines.cast_signed().into());
        }
        if end > offset {
            break;
        }
    }
    line
}

/// Six bits a byte, the lowest first, while bit 6 says that more follow. Its lowest bit is the sign.
fn signed_number(bytes: &[u8]) -> i32 {
    let length = bytes.iter().position(|byte| byte & 64 == 0).map_or(bytes.len(), |last| last + 1).min(5);
    let number = bytes[..length].iter().rev().fold(0, |number, byte| number << 6 | i32::from(byte & 63));
    if number & 1 == 1 { -(number >> 1) } else { number >> 1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_goes_forwards_and_back() {
        let lines = |minor, table: &[u8]| [0, 4, 6, 8].map(|offset| line_at(minor, table, 10, offset));
        assert_eq!(lines(9, &[0, 1, 4, 100, 4, 0xfe]), [11, 111, 111, 109]);
        assert_eq!(lines(10, &[4, 1, 2, 100, 2, 0x80, 2, 0xfe]), [11, 111, 111, 109]);
        assert_eq!(lines(12, &[0xd9, 0, 3, 0xe8, 0x48, 3, 0xf8, 0xf0, 5, 0, 1, 1]), [11, 111, 111, 109]);
    }
}
