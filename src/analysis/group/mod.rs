//! One group's part of the fold: takes in its facts, and is assessed at ticks.

mod commits;

use std::sync::Arc;
use std::time::Duration;

use super::events::{Event, EventKind, Journal, Weight};
use super::findings::{self, Board, Case};
use super::membership::Membership;
use super::track::Track;
use super::{Problem, Summary, Thresholds, World, lookups, measure};
use crate::observation::{
    BrokerId, CommitTimes, Description, Failure, GroupId, GroupState, Listed, MAX_PARTITIONS, Name, Protocol, Time,
    TopicName, TopicOffsets,
};

/// What is found this soon after looking began was there before.
const FIRST_LOOK: Duration = Duration::from_secs(2);

/// A topic that the group subscribes to, is assigned or has commits for.
pub struct Read {
    pub topic: TopicName,
    pub tracks: Vec<Track>,
    /// When it was first seen to be left behind by a Stable group.
    pub abandoned: Option<Time>,
    pub subscribed: bool,
}

pub struct Group {
    pub id: GroupId,
    pub thresholds: Thresholds,
    pub throwaway: bool,
    pub coordinator: Option<BrokerId>,
    pub listed: Option<(Protocol, Option<GroupState>)>,
    pub membership: Membership,
    /// Sorted by topic.
    pub reads: Vec<Read>,
    /// When its commits were last asked for, and answered.
    pub commits_read: Option<(Time, Time)>,
    pub first_seen: Time,
    /// When its commits could last be read again after a gap. Zero if there has been none.
    pub resumed: Time,
    /// Why its commits could not be read. It outlasts the fault, until they have been read again.
    pub blinded_by: Option<Problem>,
    pub failure: Option<Problem>,
    /// It was assigned a topic that may not be described. Its commits there stay hidden when its members have gone.
    pub hidden_topic: Option<Problem>,
    /// With the time at which `__consumer_offsets` was read to its end.
    pub commit_times: Option<(Time, Arc<CommitTimes>)>,
    /// Readings in which commits moved although it had no members.
    pub memberless_moves: u32,
    /// Those of them since the last that went backwards, which only a reset does.
    forward_moves: u32,
    /// When a commit last jumped from a lost position to the end, and over how many records.
    pub skipped: Option<(Time, u64)>,
    pub assessed: Option<Time>,
    pub awaits_ends: bool,
    pub has_news: bool,
    pub reported: bool,
    pub needs: lookups::Needs,
    reading_gap: Duration,
    commits_moved: Option<Time>,
    /// The broker that gave the commits, and since when another has been giving older ones.
    read_from: Option<BrokerId>,
    doubted_since: Option<Time>,
    called_dead: Option<(Time, Time)>,
    in_rate: Option<f64>,
    rhythm: Option<Duration>,
    board: Board,
    journal: Journal,
}

impl Group {
    pub fn new(id: GroupId, now: Time, world: &World) -> Self {
        let mut journal = Journal::new(id.clone());
        if world.cluster.settled_since.is_some_and(|since| now - since > FIRST_LOOK) {
            journal.add(now, EventKind::GroupAppeared, Weight::Line, "The group appeared".into());
        }
        Self {
            thresholds: world.rules.thresholds_for(&id),
            throwaway: world.rules.throwaway.as_ref().is_some_and(|pattern| pattern.is_match(&id)),
            id,
            coordinator: None,
            listed: None,
            membership: Membership::default(),
            reads: Vec::new(),
            commits_read: None,
            first_seen: now,
            resumed: Time::default(),
            blinded_by: None,
            failure: None,
            hidden_topic: None,
            read_from: None,
            doubted_since: None,
            commit_times: None,
            memberless_moves: 0,
            forward_moves: 0,
            skipped: None,
            assessed: None,
            awaits_ends: false,
            has_news: false,
            reported: false,
            needs: lookups::Needs::default(),
            reading_gap: Duration::ZERO,
            commits_moved: None,
            called_dead: None,
            in_rate: None,
            rhythm: None,
            board: Board::default(),
            journal,
        }
    }

    pub fn protocol(&self) -> Option<&Protocol> {
        let described = self.membership.description.as_ref().map(|description| &description.protocol);
        described.or(self.listed.as_ref().map(|listed| &listed.0))
    }

    pub fn state(&self) -> Option<GroupState> {
        self.membership.state().or_else(|| self.listed.as_ref()?.1)
    }

    pub fn has_had_members(&self) -> bool {
        !matches!(self.protocol(), None | Some(Protocol::Simple))
    }

    pub fn is_self_assigned(&self) -> bool {
        // In a group that has had members, a move or two is more likely somebody resetting its offsets.
        let needed = if self.has_had_members() { 3 } else { 1 };
        self.membership.members().is_empty() && self.forward_moves >= needed
    }

    pub fn just_read(&self, now: Time) -> bool {
        self.commits_read.is_some_and(|(_, answered)| now - answered < Duration::from_millis(500))
    }

    /// A deleted group stays in view for a while, and much longer if its offsets can still be saved.
    pub fn is_long_gone(&self, now: Time) -> bool {
        let grace = if self.reads.is_empty() { Duration::from_mins(1) } else { Duration::from_hours(1) };
        self.state() == Some(GroupState::Dead) && now - self.membership.seen > grace
    }

    pub fn last_offsets(&self) -> Vec<TopicOffsets> {
        let topics = self.reads.iter().map(|read| {
            let offsets =
                (0..).zip(&read.tracks).filter_map(|(partition, track)| Some((partition, track.last_known_commit()?)));
            TopicOffsets { topic: read.topic.clone(), offsets: offsets.collect() }
        });
        topics.filter(|topic| !topic.offsets.is_empty()).collect()
    }

    fn read(&mut self, topic: &TopicName, world: &mut World) -> &mut Read {
        let index = self.reads.binary_search_by(|read| read.topic.cmp(topic)).unwrap_or_else(|index| {
            let entry = world.topics.entry(topic.clone());
            let read = Read { topic: entry.key().clone(), tracks: Vec::new(), abandoned: None, subscribed: false };
            entry.or_default().readers.insert(self.id.clone());
            self.reads.reserve_exact(1);
            self.reads.insert(index, read);
            index
        });
        &mut self.reads[index]
    }

    pub fn on_failure(&mut self, failure: &Failure, asked: Time) -> bool {
        let slot = if failure.hides_commits() {
            &mut self.failure
        } else {
            // What was last seen of them would pass for the present.
            self.membership = Membership::default();
            self.reads.iter_mut().flat_map(|read| &mut read.tracks).for_each(|track| track.owner = None);
            &mut self.hidden_topic
        };
        let since = slot.as_ref().map_or(asked, |problem| problem.since);
        *slot = Some(Problem { failure: Arc::new(failure.clone()), since });
        true
    }

    /// A listing says all there is to say about an Empty group. Any other state waits for its members.
    pub fn on_listed(
        &mut self,
        broker: BrokerId,
        listed: &Listed,
        asked: Time,
        answered: Time,
        world: &mut World,
    ) -> bool {
        let moved = self.coordinator.replace(broker) != Some(broker);
        self.listed = Some((listed.protocol.clone(), listed.state));
        if listed.state != Some(GroupState::Empty) {
            return moved;
        }
        let same = self
            .membership
            .description
            .clone()
            .filter(|last| last.state == listed.state && last.protocol == listed.protocol);
        let empty = same.unwrap_or_else(|| Description::memberless(listed.protocol.clone(), listed.state).into());
        self.describe(&empty, asked, answered, world) || moved
    }

    pub fn on_description(
        &mut self,
        coordinator: BrokerId,
        description: &Arc<Description>,
        asked: Time,
        answered: Time,
        world: &mut World,
    ) -> bool {
        self.coordinator = Some(coordinator).filter(|id| id.0 >= 0);
        self.called_dead = (description.state == Some(GroupState::Dead)).then_some((asked, answered));
        if self.called_dead.is_some() {
            self.settle_death(world)
        } else {
            self.describe(description, asked, answered, world)
        }
    }

    /// Some services call a group Dead while they keep its offsets, so it is gone only once they are.
    fn settle_death(&mut self, world: &mut World) -> bool {
        let (Some((asked, answered)), Some((_, read))) = (self.called_dead, self.commits_read) else { return false };
        let has_commits = self
            .reads
            .iter()
            .flat_map(|read| &read.tracks)
            .any(|track| track.committed.is_some() || track.pending.is_some());
        let state = if has_commits { GroupState::Empty } else { GroupState::Dead };
        let protocol = self.protocol().cloned().unwrap_or(Protocol::Simple);
        let existed = self.membership.state().is_some_and(|state| state != GroupState::Dead);
        let changed =
            self.describe(&Description::memberless(protocol, Some(state)).into(), asked, answered.max(read), world);
        if changed && existed && state == GroupState::Dead {
            self.journal.events.iter_mut().for_each(|event| {
                if matches!(event.kind, EventKind::State { to: GroupState::Dead, .. }) {
                    event.weight = Weight::Minor;
                }
            });
            self.journal.add(answered.max(read), EventKind::GroupGone, Weight::Line, "The group was deleted".into());
        }
        changed
    }

    fn describe(&mut self, new: &Arc<Description>, asked: Time, answered: Time, world: &mut World) -> bool {
        if new.state != Some(GroupState::Empty) {
            self.hidden_topic = None;
        }
        let Some((old, old_names)) = self.membership.observe(new, (asked, answered), self.in_rate, &mut self.journal)
        else {
            return false;
        };
        let Some(new) = self.membership.description.clone() else { return false };
        if !new.members.is_empty() {
            (self.memberless_moves, self.forward_moves) = (0, 0);
        }
        self.reads.iter_mut().for_each(|read| read.subscribed = false);
        for topic in new.topics() {
            self.read(topic, world).subscribed = true;
        }
        self.assign(old.as_deref(), &old_names, &new, answered, world);
        true
    }

    /// Only a Stable group with readable members shows which topics it has left.
    fn mark_abandoned(&mut self, now: Time) {
        let consumes = self.protocol().is_some_and(Protocol::has_consumers);
        let shows = self.membership.state() == Some(GroupState::Stable)
            && self.membership.members().iter().all(|member| member.assignment.is_some());
        for read in self.reads.iter_mut().filter(|read| shows || read.subscribed) {
            read.abandoned = (consumes && !read.subscribed).then(|| read.abandoned.unwrap_or(now));
        }
    }

    fn assign(&mut self, old: Option<&Description>, old_names: &[Name], new: &Description, now: Time, world: &World) {
        let rhythm = self.rhythm;
        let gave_up = |held| rhythm.is_some_and(|rhythm| held >= (rhythm * 2).max(Duration::from_secs(5)));
        for read in &mut self.reads {
            let known = world.topics.get(&read.topic).and_then(|topic| topic.partition_count).unwrap_or(0);
            let mut owners = vec![None; read.tracks.len().max(known)];
            for (index, member) in new.members.iter().enumerate() {
                let assignment = member.assignment.as_deref().unwrap_or_default();
                let Ok(found) = assignment.binary_search_by(|(topic, _)| topic.cmp(&read.topic)) else { continue };
                for &partition in assignment[found].1.iter().filter(|partition| **partition < MAX_PARTITIONS) {
                    owners.resize(owners.len().max(partition as usize + 1), None);
                    owners[partition as usize] = Some(index as u32);
                }
            }
            read.grow(owners.len());
            for (track, owner) in read.tracks.iter_mut().zip(owners) {
                let before = std::mem::replace(&mut track.owner, owner).map(|index| index as usize);
                let was = before.and_then(|index| Some(&old?.members.get(index)?.id));
                // Nobody is to blame for the time in which the group had no members.
                if old.is_none_or(|old| old.members.is_empty() && !new.members.is_empty())
                    || was != owner.map(|index| &new.members[index as usize].id)
                {
                    let since = if old.is_some() { now } else { Time::default() };
                    track.change_owner(before.and_then(|index| old_names.get(index).cloned()), since, gave_up);
                }
            }
        }
    }

    pub fn assess(&mut self, now: Time, world: &World) -> (Summary, Vec<Event>) {
        // Only a listing would show that an Empty group has members again.
        let listed_empty =
            matches!(self.listed, Some((_, Some(GroupState::Empty)))) && self.state() == Some(GroupState::Empty);
        if let Some(problem) = world.cluster.problem_of(self.coordinator, listed_empty).or(self.failure.as_ref()) {
            self.blinded_by = Some(problem.clone());
        }
        self.pair(now, world);
        self.mark_abandoned(now);
        // A topic with neither members nor commits, now or lost while we watched, is no longer the group's.
        let rebalancing = self.membership.rebalancing_since().is_some();
        let exists = self.state() != Some(GroupState::Dead);
        self.reads.retain(|read| {
            // Commits on a topic that may not be described are hidden too.
            let hidden = world.topics.get(&read.topic).is_some_and(|topic| topic.failure.is_some());
            read.subscribed
                || rebalancing
                || hidden && exists && read.abandoned.is_none()
                || read.tracks.iter().any(|track| {
                    track.committed.is_some()
                        || track.pending.is_some()
                        || track.has_lost_its_commit() && read.abandoned.is_none()
                })
        });
        (self.assessed, self.has_news) = (Some(now), false);
        let detail = measure::detail(self, world);
        let mut summary = measure::summary(self, &detail, world);

        let case = Case::new(self, &detail, &summary, world, now, self.board.is_lagging());
        let (rhythm, pending) = (case.rhythm, case.is_too_early());
        // While blind, the findings stand as they were: there is no evidence for or against them.
        let candidates = self.blinded_by.is_none().then(|| findings::examine(&case));
        self.needs = lookups::Needs::of(&case);
        if let Some(candidates) = candidates {
            self.board.update(candidates, now, rhythm, &mut self.journal);
        }
        (self.in_rate, self.rhythm) = (summary.in_rate, rhythm);
        summary.findings = self.board.findings();
        summary.health = findings::health(&summary, self.blinded_by.is_some(), pending);
        (summary, std::mem::take(&mut self.journal.events))
    }
}

impl Read {
    fn grow(&mut self, partitions: usize) {
        if partitions > self.tracks.len() {
            self.tracks.reserve_exact(partitions - self.tracks.len());
            self.tracks.resize_with(partitions, Track::default);
        }
    }
}
