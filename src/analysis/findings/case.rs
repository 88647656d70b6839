//! The evidence on one group at one moment, and the measures of time that the rules share.

use std::time::Duration;

use crate::analysis::group::Group;
use crate::analysis::{Detail, MemberRow, PartitionRow, Summary, Thresholds, World};
use crate::observation::{GroupState, Protocol, Time};

/// The longest commit interval that is taken for one. A longer gap between commits is a quiet topic.
pub const LONGEST_INTERVAL: Duration = Duration::from_secs(125);

pub struct Case<'a> {
    pub group: &'a Group,
    pub detail: &'a Detail,
    pub summary: &'a Summary,
    pub(in crate::analysis) world: &'a World,
    pub limits: Thresholds,
    pub now: Time,
    /// The typical member's commit interval, or a little more.
    pub rhythm: Option<Duration>,
    /// How far a floor may slip before it counts.
    pub tolerance: Duration,
    /// It has already been found to be falling behind, and stays so until the backlog is gone.
    pub lagging: bool,
    /// Each member's commit interval. A member commits all its partitions together, so its busiest shows it best.
    rhythms: Vec<Option<Duration>>,
}

impl<'a> Case<'a> {
    pub(in crate::analysis) fn new(
        group: &'a Group,
        detail: &'a Detail,
        summary: &'a Summary,
        world: &'a World,
        now: Time,
        lagging: bool,
    ) -> Self {
        // The last slot stands for whoever reads the partitions that have no owner.
        let slots = detail.members.len() + 1;
        let (mut rhythms, mut calm) = (vec![None; slots], vec![None; slots]);
        let least = |a: Option<Duration>, b: Option<Duration>| a.into_iter().chain(b).min();
        for row in &detail.partitions {
            let slot = row.member.unwrap_or(slots - 1);
            rhythms[slot] = least(rhythms[slot], row.signs.rhythm);
            calm[slot] = least(calm[slot], row.signs.calm_rhythm);
        }
        let rhythm = median(rhythms.iter().flatten().copied());
        let usual = median(calm.into_iter().flatten()).or(rhythm).unwrap_or(LONGEST_INTERVAL);
        let limits = group.thresholds;
        Self {
            group,
            detail,
            summary,
            world,
            limits,
            now,
            rhythm,
            tolerance: limits.behind.max(usual.min(LONGEST_INTERVAL)),
            lagging,
            rhythms,
        }
    }

    /// The partitions whose progress can be judged.
    pub fn rows(&self) -> impl Iterator<Item = &'a PartitionRow> + Clone + use<'a> {
        self.detail.partitions.iter().filter(|row| !row.abandoned && row.failure.is_none())
    }

    pub fn rows_of(&self, member: &'a MemberRow) -> impl Iterator<Item = &'a PartitionRow> + Clone + use<'a> {
        let partitions = &self.detail.partitions;
        member.partitions.iter().map(|index| &partitions[*index]).filter(|row| row.failure.is_none())
    }

    pub fn owner(&self, row: &PartitionRow) -> Option<&'a MemberRow> {
        row.member.map(|index| &self.detail.members[index])
    }

    pub fn is_stable(&self) -> bool {
        self.summary.state == Some(GroupState::Stable)
    }

    /// Somebody is meant to be reading: members, or processes that commit without joining.
    pub fn is_consuming(&self) -> bool {
        !self.detail.members.is_empty() || self.summary.self_assigned
    }

    pub fn has_consumer_protocol(&self) -> bool {
        self.summary.protocol.as_ref().is_some_and(Protocol::has_consumers)
    }

    pub fn rhythm_of(&self, row: &PartitionRow) -> Option<Duration> {
        let member = self.rhythms[row.member.unwrap_or(self.rhythms.len() - 1)].or(self.rhythm);
        // A member with a backlog takes its partitions in turn, and each then has a longer rhythm of its own.
        member.max(row.signs.rhythm.filter(|_| row.signs.slipped >= self.limits.behind / 3))
    }

    /// How long this partition may stand still with records unread.
    pub fn patience(&self, row: &PartitionRow) -> Duration {
        let cycles = self.rhythm_of(row).map_or(Duration::MAX, |rhythm| rhythm * 3);
        cycles.min(self.limits.old_backlog).max(self.limits.frozen)
    }

    /// Since when the commit has been seen to stand still in front of an unread record, under any owner.
    pub fn still_since(&self, row: &PartitionRow) -> Option<Time> {
        let signs = &row.signs;
        Some(signs.unread_since.filter(|_| !signs.moving)?.max(signs.committed_since).max(self.resumed(row)))
    }

    /// How long the present owner has had to move it. Time spent rebalancing is not the owner's.
    pub fn waited(&self, row: &PartitionRow) -> Duration {
        let Some(began) = self.still_since(row).map(|since| since.max(row.signs.owned_since)) else {
            return Duration::ZERO;
        };
        let (membership, seen) = (&self.group.membership, self.detail.seen);
        let overlap = |(from, to): (Time, Time)| to.min(seen) - from.max(began);
        let paused = overlap(membership.last_rebalance)
            + membership.rebalancing_since().map_or(Duration::ZERO, |from| overlap((from, seen)));
        (seen - began).saturating_sub(paused)
    }

    /// The least that its oldest unread record can be aged.
    pub fn backlog_age(&self, row: &PartitionRow) -> Duration {
        row.signs.unread_since.map_or(Duration::ZERO, |written| self.detail.seen - written)
    }

    /// Just after an outage, or under a new owner, a backlog is old before its reader has had a chance.
    pub fn is_old(&self, row: &PartitionRow) -> bool {
        let chance = if self.lagging { self.resumed(row) } else { self.resumed(row).max(row.signs.owned_since) };
        self.backlog_age(row) >= self.limits.old_backlog && self.now - chance >= self.limits.frozen
    }

    /// When the last gap in sight ended. Whatever blinded lagtop may have stopped the consumers too.
    fn resumed(&self, row: &PartitionRow) -> Time {
        self.group.resumed.max(row.signs.readable_since)
    }

    pub fn looks_stuck(&self, row: &PartitionRow) -> bool {
        !row.abandoned
            && (self.waited(row) >= self.patience(row) / 2
                || row.moved.is_none() && self.backlog_age(row) >= self.limits.frozen)
    }

    /// Whether a countdown is within its warning window.
    pub fn is_near(&self, deadline: Time, retention: Duration) -> bool {
        deadline - self.now <= self.limits.expiry_warning.min(retention / 3)
    }

    pub fn is_imminent(&self, deadline: Time, retention: Duration) -> bool {
        deadline - self.now <= self.limits.expiry_critical.min(retention / 10)
    }

    /// There is lag, and not yet the evidence to call it healthy.
    pub fn is_too_early(&self) -> bool {
        if self.group.throwaway || self.summary.state == Some(GroupState::Dead) {
            return false;
        }
        if self.summary.state == Some(GroupState::NotReady) {
            return true;
        }
        if !self.is_consuming() {
            return self.rows().any(PartitionRow::has_unread) && super::progress::dormant_since(self).is_none();
        }
        let uncommitted = self.summary.lag.is_none() && self.summary.never_committed > 0;
        let unproven = |row: &PartitionRow| match (row.signs.landed_after, self.rhythm_of(row)) {
            // Nothing has landed here yet, or not under this owner.
            (landed, Some(rhythm)) if landed < Some(row.signs.owned_since) => {
                self.backlog_age(row) > rhythm * 2 + self.limits.behind
            }
            // One landing that left old records behind does not show which way things are going.
            (Some(landed), _) => {
                let left_old = row
                    .signs
                    .unread_since
                    .is_some_and(|written| landed - written > self.tolerance.min(self.limits.frozen));
                left_old && row.out_rate.is_none() || row.signs.slipped >= self.tolerance || self.looks_stuck(row)
            }
            (None, _) => true,
        };
        uncommitted || self.rows().filter(|row| row.has_unread()).any(unproven)
    }
}

pub fn median<T: PartialOrd + Copy>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut values: Vec<T> = values.collect();
    let middle = values.len().checked_sub(1)?.div_ceil(2);
    Some(*values.select_nth_unstable_by(middle, |a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal)).1)
}
