//! Reads `__consumer_offsets` with no group at all, through the one consume API that needs none.
#![expect(unsafe_code, reason = "rdkafka does not wrap the consume API that works without a group")]

use std::ops::ControlFlow;
use std::ptr;
use std::time::Duration;

use rdkafka::bindings as rd;

use super::handle::{self, Client};
use super::native::{Owned, c_string, check, code, items, raw};
use super::{Result, metadata, offsets_topic};
use crate::config::Connection;
use crate::observation::{Cause, Offset, Partition};

/// A client of its own, so that no other call queues behind its fetches.
pub struct Reader {
    client: &'static Client,
    timeout: Duration,
}

impl Reader {
    pub fn open(connection: &Connection) -> Result<Self> {
        let settings = [
            // Aborted commits would otherwise look real.
            ("isolation.level", "read_committed"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "earliest"),
            ("fetch.wait.max.ms", "10"),
            ("fetch.queue.backoff.ms", "10"),
            ("queued.max.messages.kbytes", "2048"),
        ];
        let client = handle::create(connection, &settings)?;
        handle::connect(client, connection);
        Ok(Self { client, timeout: connection.timeout })
    }

    /// Blocks.
    pub fn partition_count(&self) -> Result<u32> {
        metadata::first_brokers(self.client, self.timeout)?;
        let topics = metadata::fetch(self.client, Some(offsets_topic::NAME), self.timeout)?.topics;
        Ok(topics.into_iter().next().ok_or(Cause::UnknownTopic)?.1?.len() as u32)
    }

    /// Gives `each` the offset, key and value of every record from `from` on. Blocks.
    /// Breaks if `each` did, before the end, and times out if a transaction that stays open hides the end.
    pub fn read(
        &self,
        partition: Partition,
        from: Option<Offset>,
        mut each: impl FnMut(Offset, &[u8], Option<&[u8]>) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        let from = from.map_or(rd::RD_KAFKA_OFFSET_BEGINNING.into(), |offset| offset as i64);
        // SAFETY: the client lives for ever. The topic, the queue and each message are ours; a message owns
        // its key and payload and is dropped before the queue. The fetch is stopped before they are freed.
        unsafe {
            let name = c_string(offsets_topic::NAME);
            let topic = rd::rd_kafka_topic_new(raw(self.client), name.as_ptr(), ptr::null_mut());
            let topic = Owned::new(topic, rd::rd_kafka_topic_destroy);
            let queue = Owned::new(rd::rd_kafka_queue_new(raw(self.client)), rd::rd_kafka_queue_destroy);
            if topic.ptr.is_null()
                || rd::rd_kafka_consume_start_queue(topic.ptr, partition as i32, from, queue.ptr) != 0
            {
                return Err(Cause::UnknownTopic);
            }
            let mut goal = None;
            let outcome = loop {
                let message = rd::rd_kafka_consume_queue(queue.ptr, self.timeout.as_millis() as i32);
                let owned = Owned::new(message, rd::rd_kafka_message_destroy);
                let Some(message) = owned.ptr.as_ref() else { break Err(Cause::TimedOut) };
                let error = code(&raw const message.err);
                if error == rd::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR__PARTITION_EOF as i32 {
                    // That is only the last stable offset. Behind an open transaction there may be newer commits.
                    let (mut start, mut end) = (0, 0);
                    rd::rd_kafka_get_watermark_offsets(
                        raw(self.client),
                        name.as_ptr(),
                        partition as i32,
                        &raw mut start,
                        &raw mut end,
                    );
                    if message.offset >= *goal.get_or_insert(end) {
                        break Ok(ControlFlow::Continue(()));
                    }
                    continue;
                }
                if let Err(cause) = check(error) {
                    break Err(cause);
                }
                let value = (!message.payload.is_null()).then(|| items(message.payload.cast::<u8>(), message.len));
                if each(message.offset as Offset, items(message.key.cast::<u8>(), message.key_len), value).is_break() {
                    break Ok(ControlFlow::Break(()));
                }
            };
            rd::rd_kafka_consume_stop(topic.ptr, partition as i32);
            outcome
        }
    }
}
