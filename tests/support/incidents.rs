//! Faults that were staged with real consumers on Kafka 4.3.0, and sampled once a second.
//! `tests/data/incidents/README.md` describes them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};

use lagtop::observation::{Description, GroupState, Member, Observation, Partition, Protocol, TopicName};
use serde::Deserialize;

use super::samples::{self, Offsets, Sample};

#[derive(Deserialize)]
struct Line {
    t: f64,
    state: String,
    protocol: String,
    assignor: String,
    members: Vec<RecordedMember>,
    committed: BTreeMap<String, u64>,
    end: BTreeMap<String, u64>,
}

#[derive(Deserialize)]
struct RecordedMember {
    id: String,
    client_id: String,
    instance_id: Option<String>,
    owns: Vec<String>,
}

fn by_topic<'a>(offsets: impl Iterator<Item = (&'a String, u64)>) -> Offsets {
    let mut topics = Offsets::new();
    for (name, offset) in offsets {
        let (topic, partition) = name.rsplit_once(':').expect("topic:partition");
        topics.entry(topic.into()).or_default().push((partition.parse().expect("a partition"), offset));
    }
    topics.values_mut().for_each(|offsets| offsets.sort_unstable());
    topics
}

fn sample(name: &str, line: &Line) -> Sample {
    use GroupState::{CompletingRebalance, Empty, PreparingRebalance, Reconciling, Stable};
    let offsets = |offsets: &BTreeMap<String, u64>| by_topic(offsets.iter().map(|(name, offset)| (name, *offset)));
    let state =
        [Empty, PreparingRebalance, CompletingRebalance, Stable].into_iter().find(|state| state.name() == line.state);
    let protocol = if line.protocol == "consumer" { Protocol::Consumer } else { Protocol::Classic };
    let ends = offsets(&line.end);
    let members = line.members.iter().map(|member| {
        let owned = by_topic(member.owns.iter().map(|name| (name, 0)));
        let owned: Vec<(TopicName, Vec<Partition>)> =
            owned.into_iter().map(|(topic, owned)| (topic, owned.iter().map(|one| one.0).collect())).collect();
        // Subscriptions were not recorded; this is what the members were given.
        let topics = if name == "shared-group-id" {
            owned.iter().map(|(topic, _)| topic.clone()).collect()
        } else {
            ends.keys().cloned().collect()
        };
        Member {
            instance_id: member.instance_id.as_deref().map(Into::into),
            subscription: (protocol == Protocol::Classic && state == Some(Stable)).then_some(topics),
            ..samples::member(&member.id, &member.client_id, &owned)
        }
    });
    let mut members: Vec<_> = members.collect();
    members.sort_by(|a, b| a.id.cmp(&b.id));
    let assignor = (!line.assignor.is_empty()).then(|| line.assignor.as_str().into());
    let description = Description { protocol, state: state.or(Some(Reconciling)), assignor, members };
    Sample { group: name.into(), description: description.into(), committed: offsets(&line.committed), ends }
}

/// Each sample with its time in seconds from the fault.
pub fn samples(name: &str) -> Vec<(f64, Sample)> {
    let file = File::open(format!("{}/tests/data/incidents/{name}.jsonl.gz", env!("CARGO_MANIFEST_DIR")))
        .expect("the incident's file");
    let lines = BufReader::new(flate2::read::GzDecoder::new(file)).lines();
    let lines = lines.map(|line| serde_json::from_str::<Line>(&line.expect("a whole line")).expect("a sample"));
    lines.map(|line| (line.t, sample(name, &line))).collect()
}

/// A batch for each second.
pub fn batches(name: &str) -> Vec<(f64, Vec<Observation>)> {
    samples(name)
        .iter()
        .enumerate()
        .map(|(index, (t, sample))| (*t, sample.batch(samples::at(*t), index == 0)))
        .collect()
}
