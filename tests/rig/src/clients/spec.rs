//! How a real consumer is set up.

use std::collections::BTreeMap;
use std::time::Duration;

/// By default: the classic protocol, reading from the earliest offset as fast as it can, and committing every second.
#[derive(Clone, Debug)]
pub struct ConsumerSpec {
    topics: String,
    self_assigned: bool,
    time_per_record: Duration,
    properties: BTreeMap<String, String>,
}

impl ConsumerSpec {
    pub fn new(group: &str, client_id: &str, topics: &[&str]) -> Self {
        let properties = BTreeMap::new();
        Self { topics: topics.join(","), self_assigned: false, time_per_record: Duration::ZERO, properties }
            .property("group.id", group)
            .property("client.id", client_id)
            .property("auto.offset.reset", "earliest")
            .property("auto.commit.interval.ms", "1000")
            .property("allow.auto.create.topics", "false")
    }

    /// Uses the KIP-848 protocol.
    pub fn consumer_protocol(self) -> Self {
        self.property("group.protocol", "consumer")
    }

    /// One of Java's classic assignors: `Range`, `RoundRobin`, `Sticky` or `CooperativeSticky`.
    pub fn assignor(self, name: &str) -> Self {
        self.property("partition.assignment.strategy", &format!("org.apache.kafka.clients.consumer.{name}Assignor"))
    }

    pub fn instance_id(self, id: &str) -> Self {
        self.property("group.instance.id", id)
    }

    /// Takes every partition with `assign()`, and commits without joining the group.
    pub fn self_assigned(mut self) -> Self {
        self.self_assigned = true;
        self
    }

    pub fn time_per_record(mut self, time: Duration) -> Self {
        self.time_per_record = time;
        self
    }

    pub fn property(mut self, key: &str, value: &str) -> Self {
        self.properties.insert(key.into(), value.into());
        self
    }

    pub(super) fn arguments(&self) -> Vec<String> {
        let mode = if self.self_assigned { "assign" } else { "subscribe" };
        let fixed = [mode.into(), self.topics.clone(), self.time_per_record.as_nanos().to_string()];
        fixed.into_iter().chain(self.properties.iter().map(|(key, value)| format!("{key}={value}"))).collect()
    }
}
