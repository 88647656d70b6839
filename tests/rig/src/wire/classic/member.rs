//! What a member of a classic group asks for and is given.

use std::collections::BTreeMap;

use crate::wire::codec::Encoder;

/// The group's protocol type and its assignor, as JoinGroup names them.
#[derive(Clone, Copy, Debug)]
pub struct Protocol {
    pub kind: &'static str,
    pub assignor: &'static str,
}

impl Protocol {
    pub const RANGE: Self = Self { kind: "consumer", assignor: "range" };
}

#[derive(Clone, Debug, Default)]
pub struct Member {
    pub(super) client_id: String,
    pub(super) instance_id: Option<String>,
    owned: BTreeMap<String, Vec<i32>>,
    topics: Option<Vec<String>>,
    raw_subscription: Option<Vec<u8>>,
    raw_assignment: Option<Vec<u8>>,
}

impl Member {
    pub fn new(client_id: &str) -> Self {
        Self { client_id: client_id.into(), ..Self::default() }
    }

    pub fn owns(mut self, topic: &str, partitions: impl IntoIterator<Item = i32>) -> Self {
        self.owned.insert(topic.into(), partitions.into_iter().collect());
        self
    }

    /// Without this, a member subscribes to every topic that anyone in its group owns.
    pub fn subscribes(mut self, topics: &[&str]) -> Self {
        self.topics = Some(topics.iter().map(ToString::to_string).collect());
        self
    }

    /// Makes it a static member.
    pub fn instance_id(mut self, id: &str) -> Self {
        self.instance_id = Some(id.into());
        self
    }

    pub fn raw_subscription(mut self, bytes: &[u8]) -> Self {
        self.raw_subscription = Some(bytes.into());
        self
    }

    /// The broker stores and serves these bytes without looking at them.
    pub fn raw_assignment(mut self, bytes: &[u8]) -> Self {
        self.raw_assignment = Some(bytes.into());
        self
    }

    /// The bytes that SyncGroup carries for this member.
    pub fn assignment(&self) -> Vec<u8> {
        self.raw_assignment.clone().unwrap_or_else(|| {
            let mut bytes = Encoder::default();
            bytes.i16(0).structs(&self.owned, |bytes, (topic, partitions)| {
                bytes.string(topic).array(partitions.iter().copied(), Encoder::i32)
            });
            bytes.length(-1).finish()
        })
    }

    pub(super) fn owned_topics(&self) -> impl Iterator<Item = &String> {
        self.owned.keys()
    }

    pub(super) fn subscription(&self, group_topics: &[String]) -> Vec<u8> {
        self.raw_subscription.clone().unwrap_or_else(|| {
            let topics = self.topics.as_deref().unwrap_or(group_topics);
            Encoder::default().i16(0).array(topics, |bytes, topic| bytes.string(topic)).length(-1).finish()
        })
    }
}
