//! Replaces names before anything else sees them, so no sentence, picture or recording can hold one.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    Assignment, Cause, CommitTimes, Description, Fact, Failure, GroupId, Member, Name, Observation, Protocol, Subject,
    TopicName, TopicPartition, Wants,
};

/// Kafka's own words say nothing about whose cluster this is. A custom assignor's name might.
const PUBLIC: &[&str] =
    &["range", "roundrobin", "sticky", "cooperative-sticky", "uniform", "stream", "connect", "sr", "sessioned", "v0"];

#[derive(Debug, Default)]
pub struct Aliases {
    by_kind: HashMap<&'static str, HashMap<Name, Name>>,
    originals: HashMap<Name, Name>,
}

impl Aliases {
    fn alias<T: for<'a> From<&'a str>>(&mut self, kind: &'static str, name: &str) -> T {
        let known = self.by_kind.entry(kind).or_default();
        if let Some(alias) = known.get(name) {
            return T::from(alias);
        }
        let alias = Name::from(format!("{kind}-{}", known.len() + 1).as_str());
        known.insert(name.into(), alias.clone());
        self.originals.insert(alias.clone(), name.into());
        T::from(&alias)
    }

    pub fn group(&mut self, group: &GroupId) -> GroupId {
        // Throw-away groups are told by this prefix, and must be judged the same with their names hidden.
        self.alias(if group.starts_with("console-consumer-") { "console-consumer" } else { "group" }, group)
    }

    pub fn topic(&mut self, topic: &TopicName) -> TopicName {
        self.alias("topic", topic)
    }

    pub fn cluster(&mut self, name: &Name) -> Name {
        self.alias("cluster", name)
    }

    pub fn redact(&mut self, observation: &Observation) -> Observation {
        let mut fact = Fact::clone(&observation.fact);
        match &mut fact {
            Fact::Tick(_) | Fact::OffsetsRetention { .. } | Fact::Scan(_) => {}
            Fact::Cluster(cluster) => {
                cluster.id = cluster.id.as_ref().map(|id| self.alias("cluster-id", id));
                cluster.name = self.cluster(&cluster.name);
            }
            Fact::Topic { name, .. } | Fact::TopicSettings { name, .. } => *name = self.topic(name),
            Fact::Listing { groups, .. } => {
                groups.iter_mut().for_each(|listed| listed.group = self.group(&listed.group));
            }
            Fact::Description { group, description, .. } => {
                *group = self.group(group);
                self.description(Arc::make_mut(description));
            }
            Fact::Commits { group, topics, .. } => {
                *group = self.group(group);
                topics.iter_mut().for_each(|offsets| offsets.topic = self.topic(&offsets.topic));
                topics.sort_by(|a, b| a.topic.cmp(&b.topic));
            }
            Fact::Offsets { offsets, .. } => offsets.topic = self.topic(&offsets.topic),
            Fact::OffsetAtTime { at, .. } => at.topic = self.topic(&at.topic),
            Fact::CommitTimes { group, times } => {
                *group = self.group(group);
                let CommitTimes { commits, .. } = Arc::make_mut(times);
                commits.iter_mut().for_each(|(at, _)| at.topic = self.topic(&at.topic));
                commits.sort_by(|a, b| a.0.cmp(&b.0));
            }
            Fact::Failure(failure) => self.failure(failure),
        }
        Observation::new(observation.asked, observation.answered, fact)
    }

    fn description(&mut self, description: &mut Description) {
        let custom = match &mut description.protocol {
            Protocol::Other(name) => name.as_mut(),
            _ => None,
        };
        for name in custom.into_iter().chain(&mut description.assignor).filter(|name| !PUBLIC.contains(&&***name)) {
            *name = self.alias("custom", name);
        }
        for Member { id, client_id, host, instance_id, subscription, assignment, target } in &mut description.members {
            *id = self.alias("member", id);
            *client_id = self.alias("client", client_id);
            *host = self.alias("host", host);
            *instance_id = instance_id.as_ref().map(|name| self.alias("instance", name));
            if let Some(topics) = subscription {
                topics.iter_mut().for_each(|topic| *topic = self.topic(topic));
                topics.sort();
            }
            assignment.iter_mut().chain(target).for_each(|assignment| self.assignment(assignment));
        }
        description.members.sort_by(|a, b| a.id.cmp(&b.id));
    }

    fn assignment(&mut self, assignment: &mut Assignment) {
        for (topic, _) in assignment.iter_mut() {
            *topic = self.topic(topic);
        }
        assignment.sort();
    }

    fn failure(&mut self, failure: &mut Failure) {
        match &mut failure.subject {
            Subject::Group(group) => *group = self.group(group),
            Subject::Partitions(topic, _) | Subject::TopicSettings(topic) => *topic = self.topic(topic),
            Subject::Cluster | Subject::Broker(_) | Subject::BrokerSettings(_) | Subject::Collector => {}
        }
        if let Cause::Connect { address, detail, .. } = &mut failure.cause {
            *address = self.alias("address", address);
            *detail = Name::default();
        }
    }

    fn original<T: for<'a> From<&'a str>>(&self, alias: &str) -> T {
        T::from(self.originals.get(alias).map_or(alias, |name| name))
    }

    /// The same wants under the names that the cluster knows.
    pub fn reveal(&self, mut wants: Wants) -> Wants {
        for group in wants.open.iter_mut().chain(&mut wants.visible).chain(&mut wants.deadlines) {
            *group = self.original(group);
        }
        let partitions = wants.offsets_at_times.iter_mut().map(|(at, _)| at).chain(&mut wants.stable_offsets);
        for TopicPartition { topic, .. } in partitions {
            *topic = self.original(topic);
        }
        wants
    }
}
