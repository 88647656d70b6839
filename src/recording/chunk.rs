//! A few seconds of entries, compressed, behind a header with their times and a checksum.

use bytes::{Buf, BufMut};

use super::Error;
use crate::observation::Time;

pub const HEADER_BYTES: usize = 29;
/// A full picture of 10,000 groups takes about 6 MiB.
pub const MAX_BYTES: u32 = 256 << 20;

#[derive(Debug, Clone, Copy)]
pub struct Header {
    pub stored_bytes: u32,
    pub entry_bytes: u32,
    pub first: Time,
    pub last: Time,
    /// It begins with a full picture, so a reader can start here.
    pub whole: bool,
}

impl Header {
    pub fn parse(mut bytes: &[u8]) -> Result<Self, Error> {
        let _checksum = bytes.get_u32_le();
        let header = Self {
            stored_bytes: bytes.get_u32_le(),
            entry_bytes: bytes.get_u32_le(),
            first: Time(bytes.get_i64_le()),
            last: Time(bytes.get_i64_le()),
            whole: bytes.get_u8() != 0,
        };
        let largest = header.stored_bytes.max(header.entry_bytes);
        if largest > MAX_BYTES { Err(Error::Oversized(largest)) } else { Ok(header) }
    }

    pub fn chunk_bytes(&self) -> usize {
        HEADER_BYTES + self.stored_bytes as usize
    }
}

pub fn pack(entries: &[u8], first: Time, last: Time, whole: bool) -> (Header, Vec<u8>) {
    let stored = zstd::bulk::compress(entries, 3).expect("compressing in memory cannot fail");
    let header = Header { stored_bytes: stored.len() as u32, entry_bytes: entries.len() as u32, first, last, whole };
    let mut chunk = Vec::with_capacity(header.chunk_bytes());
    chunk.put_u32_le(0);
    chunk.put_u32_le(header.stored_bytes);
    chunk.put_u32_le(header.entry_bytes);
    chunk.put_i64_le(first.0);
    chunk.put_i64_le(last.0);
    chunk.put_u8(whole.into());
    chunk.extend(stored);
    let checksum = crc32fast::hash(&chunk[4..]);
    chunk[..4].copy_from_slice(&checksum.to_le_bytes());
    (header, chunk)
}

pub fn is_intact(chunk: &[u8]) -> bool {
    chunk.split_first_chunk().is_some_and(|(checksum, rest)| u32::from_le_bytes(*checksum) == crc32fast::hash(rest))
}

pub fn unpack(header: &Header, chunk: &[u8]) -> Result<Vec<u8>, Error> {
    if !is_intact(chunk) {
        return Err(Error::Damaged);
    }
    zstd::bulk::decompress(&chunk[HEADER_BYTES..], header.entry_bytes as usize).map_err(|_| Error::Damaged)
}
