//! A run of chunks, in memory or in a file, that can be read from any full picture on.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use super::chunk::{self, Header};
use super::{Decoder, Encoder, Error, RecordingFile};
use crate::observation::{Fact, Observation, Time};

/// At most this much is lost to a kill -9.
const CHUNK_SPAN: Duration = Duration::from_secs(2);
const CHUNK_BYTES: usize = 4 << 20;
/// Full pictures come no closer than this, nor take more than about a quarter of the room.
const PICTURE_SPAN: Duration = Duration::from_mins(2);

pub(super) enum Stored {
    Memory(Cow<'static, [u8]>),
    FileAt(u64),
}

#[derive(Default)]
pub struct Tape {
    pub(super) chunks: VecDeque<(Header, Stored)>,
    pub(super) file: Option<File>,
    /// Chunks that the ring has let go, so that positions stay valid.
    dropped: usize,
}

/// Where a reader is, with all that it needs to go on.
pub struct Position {
    chunk: usize,
    decoder: Decoder,
    unread: VecDeque<Observation>,
}

impl Tape {
    pub fn span(&self) -> Option<(Time, Time)> {
        Some((self.chunks.front()?.0.first, self.chunks.back()?.0.last))
    }

    /// The latest full picture at or before `time`, or the first one.
    pub fn position_before(&self, time: Time) -> Position {
        let after = self.chunks.partition_point(|(header, _)| header.first <= time);
        let index = (0..after).rfind(|index| self.chunks[*index].0.whole).unwrap_or(0);
        Position { chunk: self.dropped + index, decoder: Decoder::default(), unread: VecDeque::new() }
    }

    /// How many bytes of entries lie between two times: a measure of the work of folding them.
    pub fn weight(&self, from: Time, to: Time) -> usize {
        let first = self.chunks.partition_point(|(header, _)| header.last < from);
        let between = self.chunks.range(first..).take_while(|(header, _)| header.first <= to);
        between.map(|(header, _)| header.entry_bytes as usize).sum()
    }

    /// Reads on through whole batches whose ticks are not after `until`.
    pub fn read(&self, position: &mut Position, until: Time, mut each: impl FnMut(Observation)) -> Result<(), Error> {
        loop {
            while let Some(tick) = position.unread.iter().position(|next| matches!(*next.fact, Fact::Tick(_))) {
                if position.unread[tick].answered > until {
                    return Ok(());
                }
                position.unread.drain(..=tick).for_each(&mut each);
            }
            let Some(index) = position.chunk.checked_sub(self.dropped).filter(|index| *index < self.chunks.len())
            else {
                return Ok(());
            };
            let entries = chunk::unpack(&self.chunks[index].0, &self.bytes(index)?)?;
            position.decoder.decode(&entries, |observation| position.unread.push_back(observation))?;
            position.chunk += 1;
        }
    }

    pub(super) fn bytes(&self, index: usize) -> io::Result<Cow<'_, [u8]>> {
        match (&self.chunks[index], &self.file) {
            ((_, Stored::Memory(bytes)), _) => Ok(Cow::Borrowed(bytes)),
            ((header, Stored::FileAt(offset)), Some(file)) => {
                let mut bytes = vec![0; header.chunk_bytes()];
                file.read_exact_at(&mut bytes, *offset)?;
                Ok(bytes.into())
            }
            ((_, Stored::FileAt(_)), None) => Err(io::ErrorKind::NotFound.into()),
        }
    }

    pub fn save(&self, file: &mut RecordingFile) -> io::Result<()> {
        (0..self.chunks.len()).try_for_each(|index| file.append(&self.bytes(index)?))
    }
}

/// Turns live observations into chunks, for a ring in memory and for a file.
#[derive(Default)]
pub struct Recorder {
    pub ring: Tape,
    ring_budget: usize,
    ring_bytes: usize,
    file: Option<RecordingFile>,
    encoder: Encoder,
    entries: Vec<u8>,
    /// The times of the first and last tick in `entries`.
    ticks: Option<(Time, Time)>,
    /// When the last full picture was taken and its size. None: the next chunk begins with one.
    picture: Option<(Time, usize)>,
    bytes_since_picture: usize,
}

impl Recorder {
    pub fn new(ring_budget: usize, file: Option<RecordingFile>) -> Self {
        Self { ring_budget, file, ..Self::default() }
    }

    pub fn limit_ring(&mut self, bytes: usize) {
        self.ring_budget = self.ring_budget.min(bytes);
    }

    /// After an error the file is left as it is, readable, and the ring goes on.
    pub fn record(&mut self, observation: &Observation) -> io::Result<()> {
        self.encoder.encode(observation, &mut self.entries);
        if !matches!(*observation.fact, Fact::Tick(_)) {
            return Ok(());
        }
        let now = observation.answered;
        let first = self.ticks.map_or(now, |(first, _)| first);
        self.ticks = Some((first, now));
        if now - first >= CHUNK_SPAN || self.entries.len() >= CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    /// Closes the current chunk. Call it only after a tick.
    pub fn flush(&mut self) -> io::Result<()> {
        let Some((first, last)) = self.ticks.take() else { return Ok(()) };
        let (header, chunk) = chunk::pack(&self.entries, first, last, self.picture.is_none());
        self.entries.clear();
        let (taken, size) = *self.picture.get_or_insert((first, chunk.len()));
        self.bytes_since_picture += chunk.len();
        let overdue = last - taken >= PICTURE_SPAN * 15;
        if last - taken >= PICTURE_SPAN && self.bytes_since_picture >= size * 4 || overdue {
            self.encoder.recall(&mut self.entries);
            (self.picture, self.bytes_since_picture) = (None, 0);
        }
        let written = self.file.as_mut().map_or(Ok(()), |file| file.append(&chunk));
        if written.is_err() {
            self.file = None;
        }
        self.ring_bytes += chunk.len();
        self.ring.chunks.push_back((header, Stored::Memory(chunk.into())));
        self.trim();
        written
    }

    /// The ring always begins with a full picture, so it shrinks a whole stretch at a time.
    fn trim(&mut self) {
        while self.ring_bytes > self.ring_budget {
            let Some(next) = self.ring.chunks.iter().skip(1).position(|(header, _)| header.whole) else { return };
            self.ring_bytes -= self.ring.chunks.drain(..=next).map(|(header, _)| header.chunk_bytes()).sum::<usize>();
            self.ring.dropped += next + 1;
        }
    }
}
