//! A deterministic fold of observations into assessments and events. No clock and no I/O, so live,
//! replayed and scripted output cannot disagree.

mod assessment;
mod cluster;
mod events;
mod expiry;
mod findings;
mod group;
mod log;
mod lookups;
mod measure;
mod membership;
mod rules;
mod track;

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

pub use assessment::{Age, CatchUp, Dated, Detail, Health, MemberRow, PartitionRow, Summary, Tenure, TopicRow};
pub use cluster::{ClusterState, Problem};
pub use events::{Event, EventKind, Weight};
pub use expiry::{Basis, Expiry, RecordLoss};
pub use findings::{Family, Finding, Kind, Severity};
pub use lookups::{Attention, Lookups};
pub use rules::{Rules, Thresholds};

use crate::observation::{
    BrokerId, Fact, Failure, GroupId, Listed, Observation, Subject, Tick, Time, TopicName, TopicOffsets,
};
use group::Group;
use log::Topic;

/// A busy topic's ends arrive every second while one of its readers is open. The others need not follow so fast.
const FOLLOW_ENDS: Duration = Duration::from_secs(4);

/// What a tick produced.
pub enum Update {
    Assessed { summary: Arc<Summary>, events: Vec<Event> },
    Forgotten(GroupId),
}

/// All that a group is judged against, besides its own state.
struct World {
    rules: Rules,
    cluster: ClusterState,
    topics: HashMap<TopicName, Topic>,
}

pub struct Analysis {
    world: World,
    /// When not empty, only groups that read one of these are reported.
    selected_topics: Vec<TopicName>,
    groups: HashMap<GroupId, Box<Group>>,
    touched_groups: HashSet<GroupId>,
    touched_topics: HashSet<TopicName>,
    dated_topics: HashSet<TopicName>,
    /// The time of the last tick, and the groups that it has yet to assess, last first.
    now: Time,
    due: Vec<GroupId>,
    tidied: Time,
}

impl Analysis {
    pub fn new(rules: Rules, selected_topics: Vec<TopicName>) -> Self {
        Self {
            world: World { rules, cluster: ClusterState::default(), topics: HashMap::default() },
            selected_topics,
            groups: HashMap::default(),
            touched_groups: HashSet::default(),
            touched_topics: HashSet::default(),
            dated_topics: HashSet::default(),
            now: Time::default(),
            due: Vec::new(),
            tidied: Time::default(),
        }
    }

    pub fn cluster(&self) -> &ClusterState {
        &self.world.cluster
    }

    pub fn knows(&self, group: &GroupId) -> bool {
        self.groups.contains_key(group)
    }

    /// The group's members and partitions as of its last assessment.
    pub fn detail(&self, group: &GroupId) -> Option<Detail> {
        self.groups.get(group).map(|group| measure::detail(group, &self.world))
    }

    /// The group's commits, with those that vanished while it was watched.
    pub fn last_offsets(&self, group: &GroupId) -> Vec<TopicOffsets> {
        self.groups.get(group).map(|group| group.last_offsets()).unwrap_or_default()
    }

    /// Finishes the last tick's work first.
    pub fn apply(&mut self, observation: &Observation, mut emit: impl FnMut(Update)) {
        while self.work(&mut emit) {}
        let Observation { asked, answered, .. } = *observation;
        if self.world.cluster.apply(observation) {
            self.touched_groups.extend(self.groups.keys().cloned());
        }
        match &*observation.fact {
            Fact::Tick(tick) => self.on_tick(answered, *tick, emit),
            Fact::Listing { broker, groups } => self.on_listing(*broker, groups, asked, answered),
            Fact::Description { group, coordinator, description } => self.touch(group, answered, |group, world| {
                group.on_description(*coordinator, description, asked, answered, world)
            }),
            Fact::Commits { group, coordinator, topics } => {
                self.touch(group, answered, |group, world| {
                    group.on_commits(*coordinator, topics, asked, answered, world)
                });
            }
            Fact::CommitTimes { group, times } => self.touch(group, answered, |group, _| {
                group.commit_times = Some((asked, times.clone()));
                true
            }),
            Fact::Failure(failure @ Failure { subject: Subject::Group(group), .. }) => {
                self.touch(group, answered, |group, _| group.on_failure(failure, asked));
            }
            Fact::Failure(failure @ Failure { subject: Subject::Partitions(name, partitions), .. }) => {
                self.topic(name).on_failure(partitions, failure, asked);
            }
            Fact::Topic { name, leaders } => self.topic(name).on_leaders(leaders),
            Fact::Offsets { edge, offsets, .. } => {
                self.topic(&offsets.topic).on_offsets(*edge, offsets, asked, answered);
            }
            Fact::TopicSettings { name, settings } => self.topic(name).on_settings(*settings),
            Fact::OffsetAtTime { at, time, found } => {
                self.world.topics.entry(at.topic.clone()).or_default().on_date(at.partition, *time, *found, asked);
                self.dated_topics.insert(at.topic.clone());
            }
            Fact::Cluster(_) | Fact::OffsetsRetention { .. } | Fact::Scan(_) | Fact::Failure(_) => {}
        }
    }

    fn topic(&mut self, name: &TopicName) -> &mut Topic {
        self.touched_topics.insert(name.clone());
        self.world.topics.entry(name.clone()).or_default()
    }

    /// `change` returns whether the group should be assessed at the next tick.
    fn touch(&mut self, id: &GroupId, now: Time, change: impl FnOnce(&mut Group, &mut World) -> bool) {
        let group = self.groups.entry(id.clone()).or_insert_with(|| Group::new(id.clone(), now, &self.world).into());
        if change(group, &mut self.world) || group.assessed.is_none() {
            self.touched_groups.insert(id.clone());
        }
    }

    fn on_listing(&mut self, broker: BrokerId, groups: &[Listed], asked: Time, answered: Time) {
        for listed in groups {
            self.touch(&listed.group, answered, |group, world| group.on_listed(broker, listed, asked, answered, world));
        }
    }

    fn on_tick(&mut self, now: Time, tick: Tick, emit: impl FnMut(Update)) {
        let looked_up = std::mem::replace(&mut self.world.cluster.tick, tick).looked_up != tick.looked_up;
        // Dates come in thousands of small answers, and are taken in once their round is over.
        let dated = if looked_up { std::mem::take(&mut self.dated_topics) } else { HashSet::default() };
        let mut readers = HashSet::default();
        for name in self.touched_topics.union(&dated) {
            let Some(topic) = self.world.topics.get_mut(name) else { continue };
            let (moved, reshaped) = topic.take_news();
            if reshaped || dated.contains(name) {
                self.touched_groups.extend(topic.readers.iter().cloned());
                continue;
            }
            for id in &topic.readers {
                let Some(group) = self.groups.get_mut(id) else { continue };
                group.has_news |= moved;
                if group.has_news || group.awaits_ends {
                    readers.insert(id.clone());
                }
            }
        }
        let is_ready = |group: &Group| {
            let rested = group.assessed.is_none_or(|assessed| now - assessed >= FOLLOW_ENDS) || group.just_read(now);
            if group.awaits_ends { group.has_its_ends(&self.world) } else { rested }
        };
        self.touched_groups
            .extend(readers.into_iter().filter(|id| self.groups.get(id).is_some_and(|group| is_ready(group))));
        self.touched_topics.clear();

        self.due.extend(self.touched_groups.drain());
        self.due.sort_unstable_by(|a, b| b.cmp(a));
        self.now = now;
        if now - self.tidied >= Duration::from_mins(1) {
            self.tidied = now;
            self.tidy(now, emit);
        }
    }

    /// Assesses one of the groups that the last tick made due, and returns whether there was one.
    /// A tick can make thousands due, and keys must be answered in between.
    pub fn work(&mut self, mut emit: impl FnMut(Update)) -> bool {
        let Some(id) = self.due.pop() else { return false };
        if let Some(group) = self.groups.get_mut(&id) {
            let (summary, events) = group.assess(self.now, &self.world);
            let selected = |name: &TopicName| group.reads.iter().any(|read| read.topic == *name);
            group.reported |= self.selected_topics.is_empty() || self.selected_topics.iter().any(selected);
            if group.reported {
                emit(Update::Assessed { summary: summary.into(), events });
            }
        }
        true
    }

    fn tidy(&mut self, now: Time, mut emit: impl FnMut(Update)) {
        let mut gone: Vec<_> = self.groups.extract_if(|_, group| group.is_long_gone(now)).map(|(id, _)| id).collect();
        gone.sort_unstable();
        gone.into_iter().for_each(|id| emit(Update::Forgotten(id)));
        self.world.topics.retain(|name, topic| {
            let reads = |group: &Group| group.reads.iter().any(|read| read.topic == *name);
            topic.readers.retain(|id| self.groups.get(id).is_some_and(|group| reads(group)));
            // A topic can be heard of a moment before its first reader is.
            let unread_twice = std::mem::replace(&mut topic.unread, topic.readers.is_empty()) && topic.unread;
            !unread_twice
        });
    }
}
