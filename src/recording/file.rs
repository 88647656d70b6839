//! A recording on disk: a signature, a version, then chunks. `docs/recordings.md` describes the format.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::chunk::{self, HEADER_BYTES, Header};
use super::tape::Stored;
use super::{Error, Tape};

const SIGNATURE: &[u8; 10] = b"\x89LAGTOP\r\n\x1a";
pub const VERSION: u16 = 1;
const PREAMBLE_BYTES: usize = SIGNATURE.len() + 2;

pub struct RecordingFile(File);

impl RecordingFile {
    /// Never overwrites.
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut file = File::create_new(path)?;
        file.write_all(&[&SIGNATURE[..], &VERSION.to_le_bytes()].concat())?;
        Ok(Self(file))
    }

    pub(super) fn append(&mut self, chunk: &[u8]) -> io::Result<()> {
        self.0.write_all(chunk)
    }
}

pub fn open(path: &Path) -> Result<Tape, Error> {
    let file = File::open(path)?;
    let headers = index(file.metadata()?.len(), |bytes, offset| file.read_exact_at(bytes, offset))?;
    let mut tape = Tape::default();
    tape.chunks = headers.into_iter().map(|(header, offset)| (header, Stored::FileAt(offset))).collect();
    tape.file = Some(file);
    // A crash can leave the last chunk at its full length with the wrong bytes in it.
    if !chunk::is_intact(&tape.bytes(tape.chunks.len() - 1)?) {
        tape.chunks.pop_back();
    }
    if tape.chunks.is_empty() { Err(Error::Damaged) } else { Ok(tape) }
}

impl Tape {
    /// A recording that is part of the program.
    pub fn embedded(file: &'static [u8]) -> Result<Self, Error> {
        let headers =
            index(file.len() as u64, |bytes, offset| io::Read::read_exact(&mut &file[offset as usize..], bytes))?;
        let mut tape = Self::default();
        for (header, offset) in headers {
            tape.chunks.push_back((header, Stored::Memory(file[offset as usize..][..header.chunk_bytes()].into())));
        }
        Ok(tape)
    }
}

/// Every whole chunk's header and place. There is at least one.
fn index(length: u64, read_at: impl Fn(&mut [u8], u64) -> io::Result<()>) -> Result<Vec<(Header, u64)>, Error> {
    let mut preamble = [0; PREAMBLE_BYTES];
    let present = PREAMBLE_BYTES.min(length as usize);
    read_at(&mut preamble[..present], 0)?;
    if !SIGNATURE.starts_with(&preamble[..present.min(SIGNATURE.len())]) {
        return Err(Error::Foreign);
    }
    let version = u16::from_le_bytes([preamble[PREAMBLE_BYTES - 2], preamble[PREAMBLE_BYTES - 1]]);
    if version > VERSION {
        return Err(Error::Newer(version));
    }
    let (mut headers, mut offset) = (Vec::new(), PREAMBLE_BYTES as u64);
    while offset + HEADER_BYTES as u64 <= length {
        let mut bytes = [0; HEADER_BYTES];
        read_at(&mut bytes, offset)?;
        let header = Header::parse(&bytes)?;
        // No chunk is empty: these are the zeros that a crash leaves at the end of a file.
        if header.stored_bytes == 0 || offset + header.chunk_bytes() as u64 > length {
            break;
        }
        headers.push((header, offset));
        offset += header.chunk_bytes() as u64;
    }
    if headers.is_empty() { Err(Error::Empty) } else { Ok(headers) }
}
