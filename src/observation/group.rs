//! What a coordinator says about a group.

use serde::{Deserialize, Serialize};

use super::{GroupId, MemberId, Name, Offset, Partition, Time, TopicName, TopicPartition};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum GroupState {
    Empty,
    PreparingRebalance,
    CompletingRebalance,
    /// Also stands for Assigning, which is the moment before it.
    Reconciling,
    Stable,
    /// The coordinator has no such group.
    Dead,
    /// A streams group that gives out no tasks, because topics are missing or do not fit its topology.
    NotReady,
}

impl GroupState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::PreparingRebalance => "PreparingRebalance",
            Self::CompletingRebalance => "CompletingRebalance",
            Self::Reconciling => "Reconciling",
            Self::Stable => "Stable",
            Self::Dead => "Dead",
            Self::NotReady => "NotReady",
        }
    }

    pub fn is_rebalancing(self) -> bool {
        matches!(self, Self::PreparingRebalance | Self::CompletingRebalance | Self::Reconciling)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Protocol {
    Classic,
    /// KIP-848.
    Consumer,
    /// Commits without joining.
    Simple,
    /// Connect, Schema Registry and the like, with their protocol type. A share group has none.
    Other(Option<Name>),
    /// KIP-1071. Kafka Streams on the older protocol is classic.
    Streams,
}

impl Protocol {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Classic => "classic",
            Self::Consumer => "consumer",
            Self::Simple => "simple",
            Self::Other(_) => "other",
            Self::Streams => "streams",
        }
    }

    /// Whether it has members that own partitions and commit offsets for them.
    pub fn has_consumers(&self) -> bool {
        matches!(self, Self::Classic | Self::Consumer | Self::Streams)
    }

    /// Its progress is kept apart from committed offsets, and is not read.
    pub fn is_share(&self) -> bool {
        *self == Self::Other(None)
    }

    /// The protocol type of a group that is not a consumer's.
    pub fn other_type(&self) -> Option<&str> {
        match self {
            Self::Other(name) => Some(name.as_deref().unwrap_or("share")),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    pub group: GroupId,
    pub protocol: Protocol,
    pub state: Option<GroupState>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    pub protocol: Protocol,
    /// Not read for share groups.
    pub state: Option<GroupState>,
    pub assignor: Option<Name>,
    /// Sorted by id.
    pub members: Vec<Member>,
}

impl Description {
    pub fn memberless(protocol: Protocol, state: Option<GroupState>) -> Self {
        Self { protocol, state, assignor: None, members: Vec::new() }
    }

    pub fn member(&self, id: &MemberId) -> Option<&Member> {
        self.members.binary_search_by(|member| member.id.cmp(id)).ok().map(|index| &self.members[index])
    }

    /// Every topic that a member subscribes to, owns or is about to own, with repeats.
    pub fn topics(&self) -> impl Iterator<Item = &TopicName> {
        self.members.iter().flat_map(|member| {
            let assigned = member.assignment.iter().chain(&member.target).flatten().map(|(topic, _)| topic);
            member.subscription.iter().flatten().chain(assigned)
        })
    }
}

/// Partitions by topic, both sorted.
pub type Assignment = Vec<(TopicName, Vec<Partition>)>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub id: MemberId,
    pub client_id: Name,
    pub host: Name,
    pub instance_id: Option<Name>,
    /// Unknown while a classic group rebalances, and for a KIP-848 member that subscribes by pattern.
    pub subscription: Option<Vec<TopicName>>,
    /// `None` when its bytes cannot be decoded.
    pub assignment: Option<Assignment>,
    /// Where its coordinator is taking this member. Not for classic groups.
    pub target: Option<Assignment>,
}

impl Member {
    pub fn partition_count(&self) -> usize {
        self.assignment.iter().flatten().map(|(_, partitions)| partitions.len()).sum()
    }

    /// Whether `other` is this process again, under whatever member id.
    pub fn is_same_client(&self, other: &Self) -> bool {
        match (&self.instance_id, &other.instance_id) {
            (None, None) => self.host == other.host && self.client_id == other.client_id,
            (ours, theirs) => ours == theirs,
        }
    }
}

/// What `__consumer_offsets` holds about one group.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommitTimes {
    /// Classic groups only.
    pub empty_since: Option<Time>,
    /// Sorted by partition.
    pub commits: Vec<(TopicPartition, CommitTime)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommitTime {
    pub offset: Offset,
    pub committed_at: Time,
    /// Old clients can set a deadline of their own, which replaces the broker's retention.
    pub expires_at: Option<Time>,
}
