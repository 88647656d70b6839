//! The vocabulary: raw facts from a cluster, and the wants that flow back.
//!
//! Recordings store these types field by field. Append enum variants; never reorder or remove anything
//! without a new format version and a migration.

mod failure;
mod group;
mod names;
mod redact;
mod time;
mod wants;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use failure::{Cause, ConnectFault, Failure, Obstacle, Subject};
pub use group::{Assignment, CommitTime, CommitTimes, Description, GroupState, Listed, Member, Protocol};
pub use names::{BrokerId, GroupId, MemberId, Name, TopicName, TopicPartition};
pub use redact::Aliases;
pub use time::Time;
pub use wants::{Selection, Wants};

/// A position in a partition. Never one of Kafka's negative sentinels.
pub type Offset = u64;
pub type Partition = u32;

#[derive(Debug, Clone, PartialEq)]
pub struct Observation {
    pub asked: Time,
    pub answered: Time,
    pub fact: Arc<Fact>,
}

impl Observation {
    pub fn new(asked: Time, answered: Time, fact: Fact) -> Self {
        Self { asked, answered, fact: Arc::new(fact) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Fact {
    /// Closes a batch of facts. Groups are judged only here, so that every reader judges at the same moments.
    Tick(Tick),
    Cluster(Cluster),
    /// The leader of each partition. No partitions: the topic does not exist.
    Topic {
        name: TopicName,
        leaders: Vec<Option<BrokerId>>,
    },
    Listing {
        broker: BrokerId,
        groups: Vec<Listed>,
    },
    Description {
        group: GroupId,
        coordinator: BrokerId,
        description: Arc<Description>,
    },
    /// All of a group's committed offsets, sorted by topic and partition.
    Commits {
        group: GroupId,
        coordinator: BrokerId,
        topics: Vec<TopicOffsets>,
    },
    Offsets {
        edge: Edge,
        leader: BrokerId,
        offsets: TopicOffsets,
    },
    /// The first record stamped at or after `time`, if there is one.
    OffsetAtTime {
        at: TopicPartition,
        time: Time,
        found: Option<Stamp>,
    },
    TopicSettings {
        name: TopicName,
        settings: TopicSettings,
    },
    OffsetsRetention {
        broker: BrokerId,
        retention: Duration,
    },
    CommitTimes {
        group: GroupId,
        times: Arc<CommitTimes>,
    },
    Scan(Scan),
    Failure(Failure),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tick {
    /// Everything has been asked once, and has been answered or has failed.
    pub swept: bool,
    /// The last [`Wants::serial`] whose look-ups are finished.
    pub looked_up: u64,
    /// How far the wall clock has been stepped since the start.
    pub wall_step_ms: i64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cluster {
    pub id: Option<Name>,
    /// What the user calls it: its configured name, or the first bootstrap address.
    pub name: Name,
    pub brokers: Vec<BrokerId>,
    /// Partitions of `__consumer_offsets` with no leader. No broker lists the groups that they hold.
    pub leaderless_coordinators: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicOffsets {
    pub topic: TopicName,
    pub offsets: Vec<(Partition, Offset)>,
}

impl TopicOffsets {
    pub fn get(&self, partition: Partition) -> Option<Offset> {
        self.offsets.binary_search_by_key(&partition, |entry| entry.0).ok().map(|index| self.offsets[index].1)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Edge {
    Start,
    /// The high watermark.
    End,
    /// The last stable offset, where the oldest open transaction begins.
    Stable,
}

/// A record's offset and its timestamp.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub offset: Offset,
    pub time: Time,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicSettings {
    pub deletes: bool,
    pub compacts: bool,
    pub tiered: bool,
    /// `None` is unlimited.
    pub retention: Option<Duration>,
    pub retention_bytes: Option<u64>,
}

/// How far the reading of `__consumer_offsets` has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scan {
    Reading { partitions_done: u32, partitions: u32, bytes: u64 },
    Done,
    OverBudget,
    Denied,
    Failed,
}

/// Kafka's own limit is far lower in practice. Above this a partition number is taken for garbage.
pub const MAX_PARTITIONS: Partition = 200_000;
