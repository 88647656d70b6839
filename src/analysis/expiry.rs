//! The two clocks that destroy a consumer's work: the expiry of its offsets, and the deletion of its records.
//! `docs/retention.md` gives the broker's rules.

use std::time::Duration;

use super::group::{Group, Read};
use super::log::Log;
use super::track::Track;
use super::{PartitionRow, World};
use crate::observation::{CommitTime, GroupState, Partition, Protocol, Time, TopicSettings};

const DEFAULT_RETENTION: Duration = Duration::from_hours(7 * 24);
/// A reading of `__consumer_offsets` this recent still shows a simple group's last commit.
const FRESH_SCAN: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// All offsets go together, counted from when the group became Empty.
    EmptySince,
    /// Each offset is counted from its own last commit.
    LastCommit,
    /// Like `LastCommit`, but the clock only counts once the last member of this KIP-848 or streams group has left.
    OnStop,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Expiry {
    /// `None`: it could be at any moment.
    earliest: Option<Time>,
    /// `None`: commits that cannot be seen may be renewing it, so it is a whole retention away at most.
    latest: Option<Time>,
    /// The early end rests on record timestamps, not on anything that was seen to happen.
    pub estimated: bool,
    /// It was read from `__consumer_offsets`.
    pub exact: bool,
    pub basis: Basis,
    pub retention: Duration,
    pub retention_assumed: bool,
}

impl Expiry {
    /// An exact deadline can be past while the broker's sweep has not come yet. A range cannot begin before `now`.
    pub fn earliest(&self, now: Time) -> Time {
        let earliest = self.earliest.unwrap_or(now);
        if self.exact { earliest } else { earliest.max(now).min(self.latest(now)) }
    }

    pub fn latest(&self, now: Time) -> Time {
        self.latest.unwrap_or(now + self.retention)
    }

    /// The early end, or the late one where nothing at all is known of the early.
    pub fn soonest_known(&self, now: Time) -> Time {
        if self.has_early_end() { self.earliest(now) } else { self.latest(now) }
    }

    pub fn has_early_end(&self) -> bool {
        self.earliest.is_some()
    }

    pub fn is_running(&self) -> bool {
        self.basis != Basis::OnStop
    }
}

/// The first of these to expire. Clocks that are running come before those that wait for a stop.
pub fn first(expiries: impl Iterator<Item = Expiry>) -> Option<Expiry> {
    expiries.reduce(|a, b| {
        if a.is_running() != b.is_running() {
            return if a.is_running() { a } else { b };
        }
        let sooner = if a.earliest <= b.earliest { a } else { b };
        Expiry { latest: a.latest.into_iter().chain(b.latest).min(), exact: a.exact && b.exact, ..sooner }
    })
}

/// From `__consumer_offsets`, if that was read after the group was last seen with members.
pub fn empty_since(group: &Group) -> Option<Time> {
    let (read, times) = group.commit_times.as_ref()?;
    let (last_occupied, first_empty) = group.membership.state_began;
    let current = group.state() == Some(GroupState::Empty) && (last_occupied.is_none() || *read >= first_empty);
    times.empty_since.filter(|_| current && matches!(group.protocol(), Some(Protocol::Classic | Protocol::Other(_))))
}

/// No earlier than this was the commit made: a record is written before it is consumed.
fn newest_consumed(track: &Track, log: Option<&Log>) -> Option<Time> {
    let (committed, (start, end)) = (track.committed?, track.edges?);
    let consumed = committed.min(end).checked_sub(1).filter(|consumed| *consumed >= start)?;
    Some(log?.bracket(consumed)?.after?.time)
}

pub struct Clocks<'a> {
    group: &'a Group,
    retention: Duration,
    assumed: bool,
    /// For a group whose offsets all go together.
    shared: Option<Expiry>,
}

impl<'a> Clocks<'a> {
    pub fn new(group: &'a Group, world: &World) -> Self {
        let known = group.coordinator.and_then(|broker| world.cluster.offsets_retention.get(&broker).copied());
        let retention = known.or(world.rules.offsets_retention);
        let mut clocks = Self {
            group,
            retention: retention.unwrap_or(DEFAULT_RETENTION),
            assumed: retention.is_none(),
            shared: None,
        };
        if group.state() == Some(GroupState::Empty)
            && matches!(group.protocol(), Some(Protocol::Classic | Protocol::Other(Some(_))))
        {
            let (last_occupied, first_empty) = group.membership.state_began;
            clocks.shared = Some(match (empty_since(group), last_occupied) {
                (Some(since), _) => clocks.exactly(since + clocks.retention, Basis::EmptySince),
                (None, Some(_)) => clocks.between(last_occupied, Some(first_empty), Basis::EmptySince),
                (None, None) => {
                    // Commits with no member, by a reset or by a job, do not restart this clock, and so say nothing about it.
                    let since = last_activity(group, world)
                        .filter(|_| group.memberless_moves == 0)
                        .map(|active| active.min(first_empty));
                    Expiry { estimated: true, ..clocks.between(since, Some(first_empty), Basis::EmptySince) }
                }
            });
        }
        clocks
    }

    fn between(&self, earliest: Option<Time>, latest: Option<Time>, basis: Basis) -> Expiry {
        Expiry {
            earliest: earliest.map(|base| base + self.retention),
            latest: latest.map(|base| base + self.retention),
            estimated: false,
            exact: false,
            basis,
            retention: self.retention,
            retention_assumed: self.assumed,
        }
    }

    fn exactly(&self, deadline: Time, basis: Basis) -> Expiry {
        Expiry { earliest: Some(deadline), latest: Some(deadline), exact: true, ..self.between(None, None, basis) }
    }

    fn scanned(&self, read: &Read, partition: Partition, track: &Track) -> Option<(Time, CommitTime)> {
        let (scanned, times) = self.group.commit_times.as_ref()?;
        let index =
            times.commits.binary_search_by(|(at, _)| (&at.topic, at.partition).cmp(&(&read.topic, partition))).ok()?;
        Some((*scanned, times.commits[index].1)).filter(|(_, commit)| Some(commit.offset) == track.committed)
    }

    pub fn of_partition(&self, read: &Read, partition: Partition, track: &Track, log: Option<&Log>) -> Option<Expiry> {
        track.committed?;
        let group = self.group;
        let empty_from = group.membership.state_began.1;
        // The last moment at which anyone can have committed, where there is one.
        let (basis, silent_from) = match (group.protocol()?, group.state(), read.abandoned) {
            _ if self.shared.is_some() => (Basis::EmptySince, None),
            (Protocol::Simple, ..) => (Basis::LastCommit, None),
            (Protocol::Consumer | Protocol::Streams, Some(GroupState::Empty), _) if group.is_self_assigned() => {
                (Basis::LastCommit, None)
            }
            (Protocol::Consumer | Protocol::Streams, Some(GroupState::Empty), left) => {
                (Basis::LastCommit, Some(left.unwrap_or(empty_from)))
            }
            (Protocol::Consumer | Protocol::Streams, _, Some(left))
            | (Protocol::Classic, Some(GroupState::Stable), Some(left)) => (Basis::LastCommit, Some(left)),
            (Protocol::Consumer | Protocol::Streams, Some(_), None) => (Basis::OnStop, None),
            _ => return None,
        };
        let scanned = self.scanned(read, partition, track);
        if let Some(deadline) = scanned.and_then(|(_, commit)| commit.expires_at) {
            return Some(self.exactly(deadline, basis));
        }
        if self.shared.is_some() {
            return self.shared;
        }
        let latest = silent_from.map(|from| from.max(track.since));
        let Some((read_at, commit)) = scanned else {
            let seen = track.landed_after();
            let expiry = self.between(seen.or_else(|| newest_consumed(track, log)), latest, basis);
            return Some(Expiry { estimated: seen.is_none(), ..expiry });
        };
        let seen = group.commits_read.map_or(read_at, |(asked, _)| asked);
        if silent_from.map_or(seen - read_at < FRESH_SCAN, |from| read_at >= from) {
            return Some(self.exactly(commit.committed_at + self.retention, basis));
        }
        Some(self.between(Some(commit.committed_at), latest, basis))
    }
}

/// The latest time at which the group is known to have been at work.
pub fn last_activity(group: &Group, world: &World) -> Option<Time> {
    let scanned =
        group.commit_times.iter().flat_map(|(_, times)| times.commits.iter().map(|(_, commit)| commit.committed_at));
    let consumed = group.reads.iter().flat_map(|read| {
        let logs = world.topics.get(&read.topic).map_or(&[][..], |topic| &topic.logs);
        read.tracks
            .iter()
            .zip(logs)
            .filter_map(|(track, log)| track.landed_after().or_else(|| newest_consumed(track, Some(log))))
    });
    let occupied = group.membership.state_began.0.or_else(|| empty_since(group));
    scanned.chain(consumed).chain(occupied).max()
}

/// When the oldest unread record becomes due for deletion. Brokers delete whole segments, so it can outlive this.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RecordLoss {
    pub at: Time,
    /// From a size limit and the present rates, which makes it an estimate.
    pub by_size: bool,
    /// The record's age is only a bound, so it may come sooner.
    pub at_latest: bool,
    /// How long the topic keeps a record.
    pub retention: Duration,
}

/// Compacted and unlimited topics lose nothing by age. On tiered ones the local limits remove only copies.
pub fn record_loss(
    row: &PartitionRow,
    settings: Option<TopicSettings>,
    log: Option<&Log>,
    now: Time,
) -> Option<RecordLoss> {
    let (settings, oldest) = (settings.filter(|settings| settings.deletes)?, row.oldest_unread?);
    let by_age = settings.retention.map(|retention| RecordLoss {
        at: oldest.time + retention,
        by_size: false,
        at_latest: oldest.at_latest,
        retention,
    });
    // Once a size limit bites, the start moves as fast as the end does.
    let by_size = || {
        settings.retention_bytes.and(log?.start_moved)?;
        let (input, start) = (row.in_rate?, row.start?);
        let seconds = |records: u64, rate: f64| Duration::try_from_secs_f64(records as f64 / rate).ok();
        let closing = Some(input - row.out_rate?).filter(|closing| *closing > input * 0.2)?;
        let at = now + seconds(row.committed?.saturating_sub(start), closing)?;
        Some(RecordLoss { at, by_size: true, at_latest: false, retention: seconds(row.end? - start, input)? })
    };
    by_age.into_iter().chain(by_size()).min_by_key(|loss| loss.at)
}
