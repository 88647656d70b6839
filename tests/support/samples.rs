//! Turns plain samples of one group into the observations that a collector would have made.

use std::collections::BTreeMap;
use std::sync::Arc;

use lagtop::observation::{
    BrokerId, Cluster, Description, Edge, Fact, GroupId, Member, Observation, Offset, Partition, Tick, Time, TopicName,
    TopicOffsets, TopicSettings,
};

/// 2027-01-02 07:30:00 UTC.
pub const EPOCH: Time = Time(1_798_875_000_000);
pub const BROKER: BrokerId = BrokerId(1);

pub type Offsets = BTreeMap<TopicName, Vec<(Partition, Offset)>>;

pub struct Sample {
    pub group: GroupId,
    pub description: Arc<Description>,
    pub committed: Offsets,
    pub ends: Offsets,
}

pub fn at(seconds: f64) -> Time {
    EPOCH.shifted((seconds * 1000.0).round() as i64)
}

pub fn member(id: &str, client_id: &str, owned: &[(TopicName, Vec<Partition>)]) -> Member {
    Member {
        id: id.into(),
        client_id: client_id.into(),
        host: "10.0.4.17".into(),
        instance_id: None,
        subscription: None,
        assignment: Some(owned.to_vec()),
        target: None,
    }
}

pub fn tick(now: Time) -> Observation {
    Observation::new(now, now, Fact::Tick(Tick { swept: true, ..Tick::default() }))
}

pub fn cluster(now: Time) -> Observation {
    let cluster =
        Cluster { id: Some("test".into()), name: "prod-eu".into(), brokers: vec![BROKER], ..Cluster::default() };
    Observation::new(now, now, Fact::Cluster(cluster))
}

impl Sample {
    /// What is asked rarely.
    pub fn layout(&self, now: Time) -> Vec<Observation> {
        let settings = TopicSettings {
            deletes: true,
            retention: Some(std::time::Duration::from_hours(168)),
            ..TopicSettings::default()
        };
        let facts = self.ends.iter().flat_map(|(name, ends)| {
            let starts = TopicOffsets {
                topic: name.clone(),
                offsets: ends.iter().map(|(partition, _)| (*partition, 0)).collect(),
            };
            [
                Fact::Topic { name: name.clone(), leaders: vec![Some(BROKER); ends.len()] },
                Fact::TopicSettings { name: name.clone(), settings },
                Fact::Offsets { edge: Edge::Start, leader: BROKER, offsets: starts },
            ]
        });
        facts.map(|fact| Observation::new(now, now, fact)).collect()
    }

    /// One poll, without its tick: members and commits, and then ends. It takes 20 ms.
    pub fn poll(&self, now: Time) -> Vec<Observation> {
        let by_topic = |offsets: &Offsets| -> Vec<_> {
            offsets
                .iter()
                .map(|(topic, offsets)| TopicOffsets { topic: topic.clone(), offsets: offsets.clone() })
                .collect()
        };
        let (group, then, last) = (&self.group, now.shifted(10), now.shifted(20));
        let first = [
            Fact::Description { group: group.clone(), coordinator: BROKER, description: self.description.clone() },
            Fact::Commits { group: group.clone(), coordinator: BROKER, topics: by_topic(&self.committed) },
        ];
        let ends =
            by_topic(&self.ends).into_iter().map(|offsets| Fact::Offsets { edge: Edge::End, leader: BROKER, offsets });
        first
            .map(|fact| Observation::new(now, then, fact))
            .into_iter()
            .chain(ends.map(|fact| Observation::new(then, last, fact)))
            .collect()
    }

    /// A whole batch, as the only group on a cluster.
    pub fn batch(&self, now: Time, first: bool) -> Vec<Observation> {
        let opening = if first { [vec![cluster(now)], self.layout(now)].concat() } else { Vec::new() };
        [opening, self.poll(now), vec![tick(now.shifted(20))]].concat()
    }
}
