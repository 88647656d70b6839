//! Writing and deleting records, and the offsets at the two ends of a log.

use std::time::{SystemTime, UNIX_EPOCH};

use super::codec::{Decoder, Encoder};
use super::routing::Route;
use super::transport::{Header, check};
use super::{PerPartition, REQUEST_TIMEOUT_MS, Wire, api};

/// Keeps a batch well under the broker's limit of a megabyte.
const BATCH_RECORDS: i64 = 20_000;
const TRANSACTIONAL: i16 = 0x10;

/// What marks a batch as part of a transaction.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub transaction: Option<&'a str>,
    pub producer_id: i64,
    pub epoch: i16,
    pub sequence: i32,
}

impl Writer<'_> {
    const PLAIN: Self = Self { transaction: None, producer_id: -1, epoch: -1, sequence: -1 };
}

impl Wire {
    /// Appends so many records to each partition. They cycle through ten keys.
    pub fn produce(&self, topic: &str, counts: impl PerPartition) {
        self.produce_at(topic, counts, SystemTime::now());
    }

    pub fn produce_at(&self, topic: &str, counts: impl PerPartition, timestamp: SystemTime) {
        for (partition, count) in counts.into_pairs() {
            for written in (0..count).step_by(BATCH_RECORDS as usize) {
                self.append(topic, partition, (count - written).min(BATCH_RECORDS), timestamp, Writer::PLAIN);
            }
        }
    }

    pub(super) fn append(&self, topic: &str, partition: i32, count: i64, timestamp: SystemTime, writer: Writer) {
        let batch = batch(count, timestamp, writer);
        self.persist(&format!("records written to {topic}:{partition}"), || {
            let mut reply =
                self.call(&Route::Leader(topic.into(), partition), Header::new(api::PRODUCE, 3), |body| {
                    body.nullable(writer.transaction).i16(-1).i32(REQUEST_TIMEOUT_MS);
                    one_partition(body, topic, partition).bytes(&batch)
                })?;
            check(only_partition(&mut reply).i16())
        });
    }

    /// Moves the start of each partition's log up to the given offset.
    pub fn delete_records(&self, topic: &str, before: impl PerPartition) {
        for (partition, offset) in before.into_pairs() {
            let leader = Route::Leader(topic.into(), partition);
            self.persist(&format!("records deleted from {topic}:{partition}"), || {
                let mut reply = self.call(&leader, Header::new(api::DELETE_RECORDS, 0), |body| {
                    one_partition(body, topic, partition).i64(offset).i32(REQUEST_TIMEOUT_MS)
                })?;
                let (_throttle, _start) = (reply.i32(), only_partition(&mut reply).i64());
                check(reply.i16())
            });
        }
    }

    pub fn log_start(&self, topic: &str, partition: i32) -> i64 {
        self.list_offset(topic, partition, -2, 0)
    }

    pub fn log_end(&self, topic: &str, partition: i32) -> i64 {
        self.list_offset(topic, partition, -1, 0)
    }

    /// The end of the log as a `read_committed` consumer sees it.
    pub fn last_stable_offset(&self, topic: &str, partition: i32) -> i64 {
        self.list_offset(topic, partition, -1, 1)
    }

    fn list_offset(&self, topic: &str, partition: i32, which: i64, isolation: i8) -> i64 {
        let leader = Route::Leader(topic.into(), partition);
        self.persist(&format!("an offset of {topic}:{partition}"), || {
            let mut reply = self.call(&leader, Header::new(api::LIST_OFFSETS, 2), |body| {
                one_partition(body.i32(-1).i8(isolation), topic, partition).i64(which)
            })?;
            let _throttle = reply.i32();
            check(only_partition(&mut reply).i16())?;
            let (_timestamp, offset) = (reply.i64(), reply.i64());
            Ok(offset)
        })
    }
}

/// Opens a list of one topic with one partition; that partition's fields follow.
pub fn one_partition<'a>(body: &'a mut Encoder, topic: &str, partition: i32) -> &'a mut Encoder {
    body.length(1).string(topic).length(1).i32(partition)
}

/// Skips to the fields of the one partition in the answer to such a list.
pub fn only_partition(reply: &mut Decoder) -> &mut Decoder {
    let (_topics, _name, _partitions, _index) = (reply.i32(), reply.string(), reply.i32(), reply.i32());
    reply
}

/// A record batch in format 2, all of whose records have the same timestamp.
fn batch(count: i64, timestamp: SystemTime, writer: Writer) -> Vec<u8> {
    let millis = timestamp.duration_since(UNIX_EPOCH).expect("a time after 1970").as_millis() as i64;
    let mut summed = Encoder::default();
    summed.i16(if writer.transaction.is_some() { TRANSACTIONAL } else { 0 }).i32(count as i32 - 1);
    summed.i64(millis).i64(millis).i64(writer.producer_id).i16(writer.epoch).i32(writer.sequence).i32(count as i32);
    for index in 0..count {
        let key = [b'0' + (index % 10) as u8];
        let mut record = Encoder::default();
        let record = record.i8(0).varint(0).varint(index).varint(1).raw(&key).varint(1).raw(b"v").varint(0).finish();
        summed.varint(record.len() as i64).raw(&record);
    }
    let summed = summed.finish();
    let after_length = Encoder::default().i32(-1).i8(2).i32(crc32c::crc32c(&summed) as i32).raw(&summed).finish();
    Encoder::default().i64(0).bytes(&after_length).finish()
}
