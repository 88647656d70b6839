//! Many groups at once, for benchmarks and tests of scale.

use std::collections::BTreeSet;
use std::ops::Range;
use std::thread;

use super::{Member, Wire};

const THREADS: usize = 16;
const MEMBERS: i32 = 3;
const TOPICS_PER_REQUEST: usize = 50;

/// Each group has commits on two topics. Even-numbered groups are Stable with three members; the rest are Empty.
#[derive(Clone, Debug)]
pub struct Fleet {
    /// Group numbers. A later fleet with the same topics can carry on where an earlier one ended.
    pub groups: Range<usize>,
    pub topics: usize,
    pub partitions: i32,
}

impl Fleet {
    /// The number of records in every partition.
    pub const RECORDS: i64 = 100;

    pub fn new(groups: usize, topics: usize) -> Self {
        Self { groups: 0..groups, topics, partitions: 12 }
    }

    pub fn group_name(group: usize) -> String {
        format!("fleet.group-{group:05}")
    }

    pub fn topic_name(topic: usize) -> String {
        format!("fleet.topic-{topic:04}")
    }

    pub fn topics_of(&self, group: usize) -> BTreeSet<String> {
        [group, group + 1].map(|topic| Self::topic_name(topic % self.topics)).into()
    }

    /// What a group has committed on each partition of its topics.
    pub fn commits_of(&self, group: usize) -> Vec<i64> {
        (0..i64::from(self.partitions)).map(|partition| (group as i64 + partition) % (Self::RECORDS + 1)).collect()
    }
}

impl Wire {
    pub fn fleet(&self, fleet: &Fleet) {
        let existing = BTreeSet::from_iter(self.topics());
        let names: Vec<_> = (0..fleet.topics).map(Fleet::topic_name).filter(|name| !existing.contains(name)).collect();
        let missing: Vec<_> = names.iter().map(String::as_str).collect();
        for topics in missing.chunks(TOPICS_PER_REQUEST) {
            self.create_topics(topics, fleet.partitions, 1, &[]);
            let records = vec![Fleet::RECORDS; fleet.partitions as usize];
            in_parallel(0..topics.len(), |index| self.produce(topics[index], records.clone()));
        }
        in_parallel(fleet.groups.clone(), |group| self.fleet_group(fleet, group));
    }

    fn fleet_group(&self, fleet: &Fleet, number: usize) {
        let (name, topics) = (Fleet::group_name(number), fleet.topics_of(number));
        let member = |index: i32| {
            let share = (index..fleet.partitions).step_by(MEMBERS as usize);
            topics.iter().fold(Member::new(&format!("app-{index}")), |member, topic| member.owns(topic, share.clone()))
        };
        let live = number.is_multiple_of(2).then(|| self.classic_group(&name, (0..MEMBERS).map(member)));
        for topic in &topics {
            match &live {
                Some(group) => group.commit(topic, fleet.commits_of(number)),
                None => self.commit(&name, topic, fleet.commits_of(number)),
            }
        }
    }
}

fn in_parallel(items: Range<usize>, work: impl Fn(usize) + Sync) {
    thread::scope(|scope| {
        for lane in 0..THREADS {
            let (share, work) = (items.clone().skip(lane).step_by(THREADS), &work);
            scope.spawn(move || share.for_each(work));
        }
    });
}
