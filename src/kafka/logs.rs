//! Offsets in partitions' logs: their edges, and the first record at a time.

use foldhash::HashMap;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{ApiKey, ListOffsetsRequest, ListOffsetsResponse};

use super::native::check;
use super::{Handle, Result, left_out, offset, wire};
use crate::observation::{BrokerId, Edge, Offset, Time, TopicPartition};

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
/// As a replica, lagtop would be told the log's end rather than the high watermark.
const CONSUMER: i32 = -1;

/// The answer for one partition. No offset: no record is as new as the time that was asked for.
#[derive(Debug, Clone, Copy)]
pub struct Found {
    pub offset: Option<Offset>,
    pub timestamp: Time,
}

impl Handle {
    /// One answer for each of `partitions`, in their order. They are sorted and distinct.
    pub async fn edges(&self, leader: BrokerId, edge: Edge, partitions: &[TopicPartition]) -> Vec<Result<Found>> {
        let timestamp = if edge == Edge::Start { EARLIEST } else { LATEST };
        self.list_offsets(
            leader,
            &partitions.iter().map(|at| (at, timestamp)).collect::<Vec<_>>(),
            edge == Edge::Stable,
        )
        .await
    }

    /// Like [`Self::edges`], for the first record at or after each wall-clock time.
    pub async fn offsets_at_times(&self, leader: BrokerId, queries: &[(TopicPartition, Time)]) -> Vec<Result<Found>> {
        self.list_offsets(leader, &queries.iter().map(|(at, time)| (at, time.0.max(0))).collect::<Vec<_>>(), false)
            .await
    }

    async fn list_offsets(
        &self,
        leader: BrokerId,
        queries: &[(&TopicPartition, i64)],
        read_committed: bool,
    ) -> Vec<Result<Found>> {
        let topics = queries.chunk_by(|a, b| a.0.topic == b.0.topic).map(|run| {
            let partitions = run.iter().map(|(at, timestamp)| {
                ListOffsetsPartition::default().with_partition_index(at.partition as i32).with_timestamp(*timestamp)
            });
            ListOffsetsTopic::default().with_name(wire(&run[0].0.topic)).with_partitions(partitions.collect())
        });
        let request = ListOffsetsRequest::default()
            .with_replica_id(CONSUMER.into())
            .with_isolation_level(read_committed.into())
            .with_topics(topics.collect());
        let reply: ListOffsetsResponse = match self.call(leader, (ApiKey::ListOffsets, 1..=7), request).await {
            Ok(reply) => reply,
            Err(cause) => return vec![Err(cause); queries.len()],
        };
        let mut rows = HashMap::with_capacity_and_hasher(queries.len(), foldhash::fast::RandomState::default());
        for topic in &reply.topics {
            rows.extend(topic.partitions.iter().map(|row| ((topic.name.as_str(), row.partition_index), row)));
        }
        let found = queries.iter().map(|(at, _)| {
            let row = rows.get(&(&*at.topic, at.partition as i32)).ok_or_else(left_out)?;
            check(row.error_code.into()).map(|()| Found { offset: offset(row.offset), timestamp: Time(row.timestamp) })
        });
        found.collect()
    }
}
