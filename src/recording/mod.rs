//! Observations to and from bytes. One encoding serves the collector's pipe, the memory ring and files.

mod chunk;
mod codec;
mod file;
mod tape;

use std::io::{self, Read, Write};

pub use codec::{Decoder, Encoder};
pub use file::{RecordingFile, open};
pub use tape::{Position, Recorder, Tape};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not a lagtop recording; make one with `lagtop record FILE`")]
    Foreign,
    #[error("it is in format version {0}, and this lagtop reads up to {max}; upgrade lagtop", max = file::VERSION)]
    Newer(u16),
    #[error("it has a chunk of {0} bytes, and the limit is {max}; it is damaged", max = chunk::MAX_BYTES)]
    Oversized(u32),
    #[error("it ends before its first whole chunk, so it holds nothing")]
    Empty,
    #[error("it is damaged: a chunk does not match its checksum or cannot be decoded")]
    Damaged,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// One batch on the collector's pipe.
pub fn write_frame(output: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    output.write_all(&[&(bytes.len() as u32).to_le_bytes(), bytes].concat())?;
    output.flush()
}

pub fn read_frame(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}
