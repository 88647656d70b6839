//! A group's commits: taking them in, pairing them with ends, and telling of counters that jumped.

use std::time::Duration;

use super::{FIRST_LOOK, Group, Read};
use crate::analysis::World;
use crate::analysis::events::{EventKind, Weight};
use crate::analysis::track::Track;
use crate::observation::{BrokerId, GroupState, MAX_PARTITIONS, Protocol, Time, TopicOffsets};
use crate::text::{count, plural};

/// A member that is shutting down can commit after its group has been seen Empty.
const LAST_COMMIT: Duration = Duration::from_secs(10);
/// Longer than the slowest polling pace: so long between readings, lagtop was not looking.
const BLIND: Duration = Duration::from_secs(90);
/// Ends asked for later than this after a reading would count as lag what the group has read since.
const SHELF_LIFE: Duration = Duration::from_secs(6);
/// So long after its commits moved, they are expected to move again. Polling backs off only after that.
const LIVELY: Duration = Duration::from_mins(5);

/// Commits that are still older after this long at a new coordinator have really gone back.
const HANDOVER: Duration = Duration::from_secs(8);

impl Group {
    pub fn on_commits(
        &mut self,
        coordinator: BrokerId,
        topics: &[TopicOffsets],
        asked: Time,
        answered: Time,
        world: &mut World,
    ) -> bool {
        // Of two overlapping calls, either may have been served first.
        if self.commits_read.is_some_and(|(_, last)| asked < last) || self.doubts(coordinator, topics, asked) {
            return false;
        }
        (self.read_from, self.doubted_since) = (Some(coordinator), None);
        if self.awaits_ends {
            self.pair(answered, world);
        }
        self.coordinator = Some(coordinator).filter(|id| id.0 >= 0);
        let after = self.commits_read.replace((asked, answered)).map(|(asked, _)| asked);
        let gap = after.map_or(Duration::ZERO, |after| asked - after);
        let recovered = self.failure.take().is_some() | self.blinded_by.take().is_some();
        if recovered && after.is_some() || gap > BLIND.max(self.reading_gap * 3) {
            self.resumed = answered;
        }
        self.reading_gap = gap;
        let previous = after.unwrap_or(asked);

        let known_topics = self.reads.len();
        for offsets in topics {
            let last = offsets.offsets.iter().map(|(partition, _)| *partition as usize + 1).max().unwrap_or(0);
            self.read(&offsets.topic, world).grow(last.min(MAX_PARTITIONS as usize));
        }
        if self.reads.len() > known_topics && self.state() == Some(GroupState::Empty) {
            self.hidden_topic = None;
        }
        let (mut gone, mut moved) = (0, false);
        for read in &mut self.reads {
            let offsets =
                topics.binary_search_by(|offsets| offsets.topic.cmp(&read.topic)).ok().map(|index| &topics[index]);
            let mut offsets = offsets.into_iter().flat_map(|offsets| &offsets.offsets).peekable();
            let logs = world.topics.get(&read.topic).map_or(&[][..], |topic| &topic.logs);
            for (partition, track) in (0..).zip(&mut read.tracks) {
                let log = logs.get(partition as usize);
                match offsets.next_if(|next| next.0 == partition).map(|next| next.1) {
                    None => {
                        gone += usize::from(track.committed.is_some());
                        track.lose_commit();
                    }
                    Some(offset) if after.is_none() => {
                        track.begin_at(offset, log, (asked, answered));
                        moved = true;
                    }
                    Some(offset) => moved |= track.read(offset, log, previous, (asked, answered)),
                }
            }
        }
        if gone > 0 {
            let summary =
                format!("{} gone: expired, deleted, or hidden by a change of ACLs", plural(gone, "committed offset"));
            self.journal.add(answered, EventKind::OffsetsGone, Weight::Line, summary);
        }
        if moved && after.is_some() {
            self.commits_moved = Some(answered);
        }
        if moved && after.is_some() && self.has_long_been_memberless(answered) {
            (self.memberless_moves, self.forward_moves) = (self.memberless_moves + 1, self.forward_moves + 1);
        }
        let was_waiting = self.awaits_ends;
        self.awaits_ends |= moved;
        self.settle_death(world) || !moved || was_waiting || recovered
    }

    /// A new coordinator can trail the old one for a moment, and one that has been replaced can go on answering.
    fn doubts(&mut self, coordinator: BrokerId, topics: &[TopicOffsets], asked: Time) -> bool {
        let goes_back = |read: &Read| {
            let mut offsets =
                topics.iter().filter(|offsets| offsets.topic == read.topic).flat_map(|offsets| &offsets.offsets);
            offsets.any(|&(partition, offset)| {
                read.tracks.get(partition as usize).and_then(Track::last_known_commit) > Some(offset)
            })
        };
        self.read_from.is_some_and(|before| before != coordinator)
            && self.reads.iter().any(goes_back)
            && asked - *self.doubted_since.get_or_insert(asked) < HANDOVER
    }

    /// Whether every commit that waits for an end can have it now. Leaders answer one by one, and the group
    /// is worth assessing only after the last.
    pub fn has_its_ends(&self, world: &World) -> bool {
        self.reads.iter().all(|read| {
            let logs = world.topics.get(&read.topic).map_or(&[][..], |topic| &topic.logs);
            read.tracks.iter().zip(logs).all(|(track, log)| log.failure.is_some() || !track.waits_for(log))
        })
    }

    fn has_long_been_memberless(&self, now: Time) -> bool {
        let (before, began) = self.membership.state_began;
        // The listing that would show a member is a few seconds behind the commits that it makes.
        let confirmed =
            !self.protocol().is_some_and(Protocol::has_consumers) || now - self.membership.seen < LAST_COMMIT;
        self.membership.description.is_some()
            && self.membership.members().is_empty()
            && confirmed
            && (before.is_none() || now - began > LAST_COMMIT)
    }

    /// The last time at which an end can have been asked for and still go with the commits that were read last.
    fn commits_hold_until(&self) -> Time {
        let Some((_, read)) = self.commits_read else { return Time::MAX };
        let lively = self.commits_moved.is_some_and(|moved| read - moved < LIVELY);
        if lively || self.blinded_by.is_some() { read + self.reading_gap.clamp(SHELF_LIFE, BLIND) } else { Time::MAX }
    }

    /// Pairs commits with ends, and says what happened to counters that jumped.
    pub(super) fn pair(&mut self, now: Time, world: &World) {
        let settled = self.membership.rebalancing_since().map_or(self.membership.last_rebalance.1, |_| Time::MAX);
        let by_hand = self.memberless_moves > 0 && !self.is_self_assigned();
        let (has_had_members, until) = (self.has_had_members(), self.commits_hold_until());
        self.awaits_ends = false;
        for read in &mut self.reads {
            let topic = world.topics.get(&read.topic);
            let (before, partitions) = (read.tracks.len(), topic.and_then(|topic| topic.partition_count).unwrap_or(0));
            if partitions > before
                && read.tracks.last().is_some_and(|track| track.edges.is_some())
                && self.assessed.is_some()
                && now - self.first_seen > FIRST_LOOK
            {
                let summary = format!("{} grew from {before} to {partitions} partitions", read.topic);
                self.journal.add(now, EventKind::PartitionsAdded, Weight::Line, summary);
            }
            read.grow(partitions);
            let (mut back, mut forward, mut skipped, mut resets) = (0, 0, 0, 0);
            for (partition, track) in read.tracks.iter_mut().enumerate() {
                let (edges, was_lost) = (track.edges, track.has_lost_its_commit() || track.overtaken);
                let replaced = track.pair(topic.and_then(|topic| topic.logs.get(partition)), until, settled);
                self.awaits_ends |= track.pending.is_some() || track.committed.is_some() && track.edges.is_none();
                let (Some((old_start, old_end)), Some((_, end))) = (edges, track.edges) else { continue };
                if end < old_end {
                    resets += 1;
                    track.forget_pace();
                }
                let (Some(old), Some(new)) = (replaced, track.committed) else { continue };
                if by_hand {
                    track.forget_pace();
                }
                back += old.saturating_sub(new);
                forward += new.saturating_sub(old);
                if was_lost && new >= old_end {
                    skipped += old_end.saturating_sub(old.max(old_start));
                }
            }
            let topic = &read.topic;
            let mut tell = |kind, summary| self.journal.add(now, kind, Weight::Line, summary);
            if resets > 0 {
                tell(
                    EventKind::TopicReset,
                    format!("{topic} was recreated or truncated: the end went back on {}", plural(resets, "partition")),
                );
            }
            if back > 0 {
                self.forward_moves = self.forward_moves.min(u32::from(!has_had_members));
                tell(
                    EventKind::Rewind,
                    format!("Commits on {topic} went back by {}; those records are read again", count(back)),
                );
            }
            if skipped > 1 {
                tell(
                    EventKind::Skip,
                    format!("Commits on {topic} jumped from a lost position to the end, past {}", count(skipped)),
                );
                self.skipped = Some((now, skipped));
            } else if forward > 0 && by_hand {
                tell(
                    EventKind::Skip,
                    format!("Commits on {topic} went forward by {} with no member: a reset?", count(forward)),
                );
            }
        }
    }
}
