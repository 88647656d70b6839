//! Transactions, for the markers that they leave and the readers that they hold up.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::records::{Writer, one_partition, only_partition};
use super::routing::Route;
use super::transport::{Header, check};
use super::{PerPartition, Wire, api};
use crate::{PATIENCE, until};

/// The longest that a broker allows by default.
const TIMEOUT_MS: i32 = 15 * 60 * 1000;

/// Dropping it leaves the transaction open.
pub struct Transaction {
    wire: Wire,
    id: String,
    producer_id: i64,
    epoch: i16,
    written: BTreeMap<(String, i32), i32>,
}

impl Wire {
    pub fn begin_transaction(&self, id: &str) -> Transaction {
        let (producer_id, epoch) = self.persist("a producer id", || {
            let header = Header::new(api::INIT_PRODUCER_ID, 0);
            let mut reply =
                self.call(&Route::Transaction(id.into()), header, |body| body.string(id).i32(TIMEOUT_MS))?;
            let (_throttle, error) = (reply.i32(), reply.i16());
            check(error).map(|()| (reply.i64(), reply.i16()))
        });
        Transaction { wire: self.clone(), id: id.into(), producer_id, epoch, written: BTreeMap::new() }
    }
}

impl Transaction {
    pub fn produce(&mut self, topic: &str, counts: impl PerPartition) {
        for (partition, count) in counts.into_pairs().into_iter().filter(|&(_, count)| count > 0) {
            self.enlist(topic, partition);
            let written = self.written.entry((topic.into(), partition)).or_default();
            let (producer_id, epoch) = (self.producer_id, self.epoch);
            let writer = Writer { transaction: Some(&self.id), producer_id, epoch, sequence: *written };
            self.wire.append(topic, partition, count, SystemTime::now(), writer);
            *written += count as i32;
        }
    }

    /// Until the transaction ends, this holds up the readers of the group's partition of `__consumer_offsets`.
    pub fn send_offset(&self, group: &str, (topic, partition): (&str, i32), offset: i64) {
        self.wire.persist("the group added to the transaction", || {
            let mut reply = self.wire.call(&self.coordinator(), Header::new(api::ADD_OFFSETS_TO_TXN, 0), |body| {
                body.string(&self.id).i64(self.producer_id).i16(self.epoch).string(group)
            })?;
            let _throttle = reply.i32();
            check(reply.i16())
        });
        self.wire.persist("an offset in the transaction", || {
            let mut reply =
                self.wire.call(&Route::Group(group.into()), Header::new(api::TXN_OFFSET_COMMIT, 0), |body| {
                    body.string(&self.id).string(group).i64(self.producer_id).i16(self.epoch);
                    one_partition(body, topic, partition).i64(offset).string("")
                })?;
            let _throttle = reply.i32();
            check(only_partition(&mut reply).i16())
        });
    }

    /// Returns once the marker, which takes an offset of its own, is in every partition.
    pub fn commit(self) {
        self.end(true);
    }

    pub fn abort(self) {
        self.end(false);
    }

    fn enlist(&self, topic: &str, partition: i32) {
        self.wire.persist("a partition added to the transaction", || {
            let mut reply =
                self.wire.call(&self.coordinator(), Header::new(api::ADD_PARTITIONS_TO_TXN, 0), |body| {
                    one_partition(body.string(&self.id).i64(self.producer_id).i16(self.epoch), topic, partition)
                })?;
            let _throttle = reply.i32();
            check(only_partition(&mut reply).i16())
        });
    }

    fn end(self, commit: bool) {
        let ends: Vec<_> = self.written.keys().map(|(topic, partition)| self.wire.log_end(topic, *partition)).collect();
        self.wire.persist("the transaction ended", || {
            let mut reply = self.wire.call(&self.coordinator(), Header::new(api::END_TXN, 0), |body| {
                body.string(&self.id).i64(self.producer_id).i16(self.epoch).i8(commit.into())
            })?;
            let (_throttle, error) = (reply.i32(), reply.i16());
            check(error)
        });
        for ((topic, partition), end) in self.written.keys().zip(ends) {
            until("the transaction's marker", PATIENCE, || self.wire.last_stable_offset(topic, *partition) > end);
        }
    }

    fn coordinator(&self) -> Route {
        Route::Transaction(self.id.clone())
    }
}
