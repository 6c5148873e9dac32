//! Unpacks a core into a temporary file that has no name.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::fs::FileExt;

const PIECE: usize = 1 << 16;
static ZEROS: [u8; PIECE] = [0; PIECE];

/// `None` if `start` is that of no packed file.
pub fn reader(start: &[u8], mut file: &File) -> Option<Box<dyn Read>> {
    file.rewind().ok()?;
    let file = BufReader::new(file.try_clone().ok()?);
    Some(match start {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(file)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(ruzstd::decoding::StreamingDecoder::new(file).ok()?),
        [0x04, 0x22, 0x4d, 0x18, ..] => Box::new(lz4_flex::frame::FrameDecoder::new(file)),
        _ => return None,
    })
}

/// Writes up to `end`, and leaves holes for zeros. A stream that breaks off is a core that is cut short.
pub fn unpack(reader: &mut dyn Read, file: &File, end: u64) -> io::Result<u64> {
    let (mut length, mut piece) = (file.metadata()?.len(), Vec::new());
    while length < end {
        piece.clear();
        let is_whole = reader.take(PIECE as u64).read_to_end(&mut piece).is_ok_and(|read| read == PIECE);
        if piece != ZEROS {
            file.write_all_at(&piece, length)?;
        }
        length += piece.len() as u64;
        if !is_whole {
            break;
        }
    }
    file.set_len(length).map(|()| length)
}
