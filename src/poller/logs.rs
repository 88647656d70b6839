//! Start and end offsets. They are asked for after the commits that they will be paired with have arrived,
//! once for all the groups that read a partition.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashSet;

use super::cadence::{Cadence, DENIED};
use super::state::{Poller, Role, Timing, Urgency};
use super::watched::Watched;
use crate::kafka::{self, Found};
use crate::observation::{
    BrokerId, Cause, Edge, Fact, GroupId, Offset, Partition, Subject, Time, TopicName, TopicOffsets, TopicPartition,
};

/// Brokers answer these from memory, and this many take a few milliseconds.
pub const CALL_SIZE: usize = 1000;
/// Brokers move log starts every five minutes by default.
const ROUTINE_STARTS: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Topic {
    /// `None` until metadata has come.
    pub leaders: Option<Vec<Option<BrokerId>>>,
    pub metadata: Cadence,
    pub settings: Cadence,
    starts: Cadence,
    ends: Vec<Option<Offset>>,
    /// Each partition's start, and when the last of them was seen to move.
    log_starts: (Vec<Offset>, Time),
    readers: HashSet<GroupId>,
    /// Leaders that have yet to answer for it. They are not asked again meanwhile.
    awaited: Vec<BrokerId>,
    /// Those that were awaited when a commit arrived, so that their answers will be too early to pair with it.
    too_early: Vec<BrokerId>,
    denied_until: Time,
}

impl Topic {
    /// Whether a start that was not yet known when `commits` were `asked` for is past one of them.
    pub fn has_overtaken(&self, commits: &TopicOffsets, asked: Time) -> bool {
        let (starts, moved) = &self.log_starts;
        *moved > asked
            && commits.offsets.iter().any(|&(partition, offset)| starts.get(partition as usize) > Some(&offset))
    }
}

/// The partitions of each ListOffsets call, by whether it asks for ends and by leader.
type Calls = BTreeMap<(bool, BrokerId), Vec<Vec<TopicPartition>>>;

/// The topics that need fresh offsets, held back until the commits on their way have come too.
#[derive(Default)]
pub struct Round {
    pub awaited_commits: usize,
    topics: HashSet<TopicName>,
    /// Asked again of one leader alone. With all of them, a slow one would keep the others in a loop.
    repeats: Vec<(TopicName, BrokerId)>,
    since: Option<Time>,
    cadence: Cadence,
}

impl Round {
    pub fn is_idle(&self) -> bool {
        self.topics.is_empty() && self.repeats.is_empty()
    }

    fn add(&mut self, topic: &TopicName) {
        if !self.topics.contains(topic) {
            self.topics.insert(topic.clone());
        }
    }
}

impl Poller {
    pub fn need_edges_of(&mut self, group: &GroupId, urgency: Urgency) {
        for name in self.topics_of(group) {
            self.track(&name, group);
            self.rounds[urgency as usize].add(&name);
        }
    }

    pub fn need_new_topics_of(&mut self, group: &GroupId, urgency: Urgency) {
        for name in self.topics_of(group) {
            if self.track(&name, group) {
                self.rounds[urgency as usize].add(&name);
            }
        }
    }

    /// Their rows change when it falls silent, and when it is back.
    pub fn need_edges_led_by(&mut self, broker: BrokerId) {
        let led = self.topics.iter().filter(|(_, topic)| topic.leaders.iter().flatten().any(|id| *id == Some(broker)));
        let urgency = self.background_urgency();
        led.for_each(|(name, _)| self.rounds[urgency as usize].add(name));
    }

    fn background_urgency(&self) -> Urgency {
        if self.role == Role::Sweep { Urgency::Routine } else { Urgency::Urgent }
    }

    /// None at all for a group that reads none of the selected topics.
    fn topics_of(&self, group: &GroupId) -> Vec<TopicName> {
        let mut topics: Vec<_> = self.groups.get(group).into_iter().flat_map(Watched::topics).collect();
        topics.sort_unstable();
        topics.dedup();
        let selected = &self.job.selection.topics;
        let wanted = selected.is_empty() || topics.iter().any(|topic| selected.contains(topic));
        topics.into_iter().filter(|_| wanted).cloned().collect()
    }

    /// Whether the topic is new.
    fn track(&mut self, name: &TopicName, reader: &GroupId) -> bool {
        let new = !self.topics.contains_key(name);
        self.topics.entry(name.clone()).or_default().readers.insert(reader.clone());
        if new {
            let now = self.now();
            match self.metadata.leaders(name).cloned() {
                Some(leaders) => self.take_topic(name, Timing { asked: now, answered: now }, Ok(leaders)),
                None => self.replan = true,
            }
        }
        new
    }

    pub fn take_topic(&mut self, name: &TopicName, timing: Timing, leaders: kafka::Result<Vec<Option<BrokerId>>>) {
        let urgency = self.background_urgency();
        let Some(topic) = self.topics.get_mut(name) else { return };
        topic.metadata.finish(timing.asked, timing.answered);
        let leaders = match leaders {
            Ok(leaders) => leaders,
            Err(Cause::Denied) => {
                topic.metadata.retry_after(timing.answered, DENIED);
                topic.leaders = None;
                return self.outbox.fail(
                    timing.asked,
                    timing.answered,
                    Subject::Partitions(name.clone(), Vec::new()),
                    Cause::Denied,
                );
            }
            Err(Cause::UnknownTopic) => Vec::new(),
            Err(_) => return topic.metadata.retry_after(timing.answered, Duration::from_secs(1)),
        };
        if leaders.contains(&None) {
            self.metadata.hurry();
        }
        if topic.leaders.as_ref() != Some(&leaders) {
            // Metadata and offsets need the same permission, so a topic that is visible again can be read again.
            topic.denied_until = Time::default();
            topic.ends.resize(leaders.len(), None);
            topic.log_starts.0.resize(leaders.len(), 0);
            topic.leaders = Some(leaders.clone());
            topic.starts.release();
            self.rounds[urgency as usize].add(name);
        }
        self.outbox.emit(timing.asked, timing.answered, Fact::Topic { name: name.clone(), leaders });
    }

    /// Once a round, a sweep reads the ends of every topic, to see new input for groups that it rarely asks.
    pub fn plan_rounds(&mut self, now: Time) {
        let (pace, routine) = (self.pace(Urgency::Routine), Urgency::Routine as usize);
        if !self.rounds[routine].cadence.is_due(now, pace, self.started) {
            return;
        }
        self.rounds[routine].cadence.start(now);
        self.rounds[routine].cadence.finish(now, now);
        if self.role == Role::Sweep {
            self.rounds[routine].topics.extend(self.topics.keys().cloned());
        }
    }

    pub fn forget_unread_topics(&mut self) {
        self.topics.retain(|name, topic| {
            topic.readers.retain(|id| self.groups.get(id).is_some_and(|group| group.topics().any(|read| read == name)));
            !topic.readers.is_empty()
        });
    }

    pub fn ask_for_edges(&mut self, now: Time) {
        for urgency in [Urgency::Urgent, Urgency::Routine] {
            let patience = self.pace(urgency).min(Duration::from_secs(8)) / 4;
            let round = &mut self.rounds[urgency as usize];
            if round.is_idle() || round.awaited_commits > 0 && now - *round.since.get_or_insert(now) < patience {
                continue;
            }
            round.since = None;
            let mut wanted: Vec<_> = round.topics.drain().map(|name| (name, None)).collect();
            wanted.extend(round.repeats.drain(..).map(|(name, leader)| (name, Some(leader))));
            wanted.sort_unstable();
            // All of a topic's leaders sort first, and cover any one of them.
            wanted.dedup_by(|later, first| later.0 == first.0 && (first.1.is_none() || first.1 == later.1));
            let mut calls = Calls::new();
            for (name, only) in wanted {
                self.plan_topic(&name, only, urgency, now, &mut calls);
            }
            for ((is_end, leader), calls) in calls {
                for partitions in calls {
                    self.ask_edge(if is_end { Edge::End } else { Edge::Start }, leader, partitions, |_| {});
                }
            }
        }
    }

    /// Starts sort before ends, so that an end never arrives without the start that was asked with it.
    fn plan_topic(&mut self, name: &TopicName, only: Option<BrokerId>, urgency: Urgency, now: Time, calls: &mut Calls) {
        let Some(topic) = self.topics.get_mut(name).filter(|topic| now >= topic.denied_until) else { return };
        let Some(leaders) = &topic.leaders else { return };
        let due = urgency == Urgency::Urgent || topic.starts.is_due(now, ROUTINE_STARTS, self.started);
        let starts = due && only.is_none();
        if starts {
            topic.starts.start(now);
            topic.starts.finish(now, now);
        }
        let mut by_leader: BTreeMap<Option<BrokerId>, Vec<Partition>> = BTreeMap::new();
        for (partition, leader) in leaders.iter().enumerate().filter(|(_, leader)| only.is_none() || only == **leader) {
            by_leader.entry(*leader).or_default().push(partition as Partition);
        }
        for (leader, partitions) in by_leader {
            let answering = leader.filter(|leader| self.lanes.get(leader).is_some_and(|lane| !lane.silent));
            let Some(leader) = answering else {
                let cause = leader.map_or(Cause::NoLeader, Cause::SilentLeader);
                self.outbox.fail(now, now, Subject::Partitions(name.clone(), partitions), cause);
                continue;
            };
            if topic.awaited.contains(&leader) {
                if !topic.too_early.contains(&leader) {
                    topic.too_early.push(leader);
                }
                continue;
            }
            // A topic's partitions stay together where they fit, so that its facts keep their shape.
            for chunk in partitions.chunks(CALL_SIZE) {
                topic.awaited.push(leader);
                for is_end in [false, true].into_iter().filter(|is_end| *is_end || starts) {
                    let calls = calls.entry((is_end, leader)).or_default();
                    let chunk = chunk.iter().map(|partition| TopicPartition::new(name, *partition));
                    match calls.last_mut().filter(|call| call.len() + chunk.len() <= CALL_SIZE) {
                        Some(call) => call.extend(chunk),
                        None => calls.push(chunk.collect()),
                    }
                }
            }
        }
    }

    /// `partitions` are sorted, and led by `leader`.
    pub fn ask_edge(&mut self, edge: Edge, leader: BrokerId, partitions: Vec<TopicPartition>, then: fn(&mut Self)) {
        let handle = self.handle;
        let call = async move { (handle.edges(leader, edge, &partitions).await, partitions) };
        self.ask(call, move |poller, timing, (answers, partitions)| {
            if answers.iter().any(Result::is_ok) {
                poller.heard(leader, timing, &Ok(()));
            } else if answers.iter().all(|answer| matches!(answer, Err(Cause::TimedOut))) {
                poller.heard(leader, timing, &answers[0]);
            }
            let mut answers = answers.into_iter();
            for run in partitions.chunk_by(|a, b| a.topic == b.topic) {
                poller.on_edges(edge, leader, timing, run, answers.by_ref().take(run.len()));
            }
            then(poller);
        });
    }

    fn on_edges(
        &mut self,
        edge: Edge,
        leader: BrokerId,
        timing: Timing,
        run: &[TopicPartition],
        answers: impl Iterator<Item = kafka::Result<Found>>,
    ) {
        let name = &run[0].topic;
        let (mut offsets, mut failed, mut cause) = (Vec::with_capacity(run.len()), Vec::new(), Cause::NoLeader);
        for (at, answer) in run.iter().zip(answers) {
            match answer.and_then(|found| found.offset.ok_or(Cause::NoLeader)) {
                Ok(offset) => offsets.push((at.partition, offset)),
                Err(error) => {
                    failed.push(at.partition);
                    cause = match error {
                        Cause::TimedOut if self.answers(leader) => Cause::NoLeader,
                        Cause::TimedOut => Cause::SilentLeader(leader),
                        error => error,
                    };
                }
            }
        }
        match edge {
            Edge::End => self.on_ends(name, leader, &offsets),
            Edge::Start => self.on_starts(name, timing.answered, &offsets),
            Edge::Stable => {}
        }
        if !offsets.is_empty() {
            let offsets = TopicOffsets { topic: name.clone(), offsets };
            self.outbox.emit(timing.asked, timing.answered, Fact::Offsets { edge, leader, offsets });
        }
        let Some(topic) = self.topics.get_mut(name).filter(|_| !failed.is_empty() && edge != Edge::Stable) else {
            return;
        };
        topic.starts.release();
        if cause == Cause::Denied {
            topic.denied_until = timing.answered + DENIED;
        }
        self.metadata.hurry();
        self.outbox.fail(timing.asked, timing.answered, Subject::Partitions(name.clone(), failed), cause);
    }

    /// Records count as lost only once a commit has been read after the start that is past it.
    fn on_starts(&mut self, name: &TopicName, answered: Time, starts: &[(Partition, Offset)]) {
        let Some(topic) = self.topics.get_mut(name) else { return };
        let mut moved = false;
        for &(partition, start) in starts {
            let known = topic.log_starts.0.get_mut(partition as usize);
            moved |= known.is_some_and(|known| std::mem::replace(known, start) < start);
        }
        if !moved {
            return;
        }
        topic.log_starts.1 = answered;
        for id in &topic.readers {
            let Some(group) = self.groups.get_mut(id).filter(|group| group.failures == 0) else { continue };
            if group
                .committed()
                .iter()
                .any(|commits| commits.topic == *name && topic.has_overtaken(commits, Time::default()))
            {
                group.commits_cadence.release();
                self.replan = true;
            }
        }
    }

    /// New input for a group that was caught up makes its commits worth asking for at once.
    fn on_ends(&mut self, name: &TopicName, leader: BrokerId, ends: &[(Partition, Offset)]) {
        let Some(topic) = self.topics.get_mut(name) else { return };
        if let Some(index) = topic.awaited.iter().position(|awaited| *awaited == leader) {
            topic.awaited.swap_remove(index);
        }
        if topic.too_early.contains(&leader) && !topic.awaited.contains(&leader) {
            topic.too_early.retain(|other| *other != leader);
            // A leader that failed is left to the next round.
            if !ends.is_empty() {
                self.rounds[Urgency::Urgent as usize].repeats.push((name.clone(), leader));
            }
        }
        let grown = ends.iter().filter_map(|&(partition, end)| {
            let before = topic.ends.get_mut(partition as usize)?.replace(end)?;
            (end != before).then_some((partition, before))
        });
        let grown: Vec<_> = grown.collect();
        for id in topic.readers.iter().take_while(|_| !grown.is_empty()) {
            let Some(group) = self.groups.get_mut(id).filter(|group| group.is_backed_off()) else { continue };
            let committed = group.committed().iter().find(|offsets| offsets.topic == *name);
            let caught_up = |&(partition, before): &(Partition, Offset)| {
                committed.and_then(|offsets| offsets.get(partition)).unwrap_or(0) + 1 >= before
            };
            if grown.iter().any(caught_up) {
                group.hurry_commits();
            }
        }
    }
}
