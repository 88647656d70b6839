//! One group's assessments, chart points and events over time.

use std::sync::Arc;
use std::time::Duration;

use crate::analysis::{Event, Finding, Health, Summary, TopicRow};
use crate::observation::{GroupState, Time};

/// A chart point is a twentieth of the size of an assessment, so many more are kept.
const SAMPLES_PER_POINT: u32 = 8;

/// Holds until the next one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sample {
    pub at: Time,
    /// `None` while it could not be read.
    pub lag: Option<u64>,
    pub behind_seconds: u32,
    pub state: Option<GroupState>,
}

#[derive(Default)]
pub struct Past {
    points: Vec<(Time, Arc<Summary>)>,
    samples: Vec<Sample>,
    pub(super) events: Vec<Arc<Event>>,
    pub(super) forgotten: Option<Time>,
}

impl Past {
    pub fn at(&self, at: Time) -> Option<&Arc<Summary>> {
        if self.forgotten.is_some_and(|forgotten| forgotten <= at) {
            return None;
        }
        let after = match self.points.last() {
            Some((from, _)) if *from <= at => self.points.len(),
            _ => self.points.partition_point(|(from, _)| *from <= at),
        };
        Some(&self.points[after.checked_sub(1)?].1)
    }

    pub fn samples_until(&self, at: Time) -> &[Sample] {
        &self.samples[..self.samples.partition_point(|sample| sample.at <= at)]
    }

    pub fn events_until(&self, at: Time) -> &[Arc<Event>] {
        &self.events[..self.events.partition_point(|event| event.time <= at)]
    }

    /// Returns the bytes that this took.
    pub(super) fn add(&mut self, now: Time, mut summary: Arc<Summary>) -> usize {
        self.forgotten = None;
        let mut bytes = 0;
        let blind = summary.health == Health::Unknown
            && summary.problem.as_ref().is_some_and(|problem| summary.seen <= Some(problem.since));
        let sample = Sample {
            at: now,
            lag: summary.lag.filter(|_| !blind),
            behind_seconds: summary.behind(now).map_or(0, |age| age.span.as_secs().min(u32::MAX.into()) as u32),
            state: summary.state.filter(|_| !blind),
        };
        let alike = |other: &Sample| (other.lag, other.state) == (sample.lag, sample.state);
        match &mut self.samples[..] {
            // Of a flat stretch only the two ends are kept.
            [.., before, last] if alike(before) && alike(last) => *last = sample,
            _ => {
                bytes += size_of::<Sample>();
                push(&mut self.samples, sample);
            }
        }
        // A reading that changed nothing only makes the last point fresher.
        let seen = summary.seen;
        Arc::make_mut(&mut summary).seen = self.points.last().and_then(|(_, last)| last.seen);
        let last = self.points.last_mut().filter(|(_, last)| *last == summary && last.seen.is_some());
        Arc::make_mut(&mut summary).seen = seen;
        if let Some((_, last)) = last {
            *last = summary;
        } else {
            bytes += summary_bytes(&summary);
            push(&mut self.points, (now, summary));
        }
        bytes
    }

    /// Drops what is older than `reach`, thins the rest with age, and returns the bytes that are left.
    pub(super) fn thin(&mut self, now: Time, density: u32, reach: Time) -> usize {
        let turn = |a: &Summary, b: &Summary| a.state != b.state || a.health != b.health;
        thin(&mut self.points, |point| point.0, (now, density, reach), |kept, next| !turn(&kept.1, &next.1));
        thin(
            &mut self.samples,
            |sample| sample.at,
            (now, density * SAMPLES_PER_POINT, reach),
            |kept, next| {
                let alike = kept.state == next.state && kept.lag.is_some() == next.lag.is_some();
                // A peak is what a postmortem asks for.
                if alike {
                    (kept.lag, kept.behind_seconds) =
                        (kept.lag.max(next.lag), kept.behind_seconds.max(next.behind_seconds));
                }
                alike
            },
        );
        self.events.drain(..self.events.partition_point(|event| event.time < reach));
        let points: usize = self.points.iter().map(|(_, summary)| summary_bytes(summary)).sum();
        points + size_of_val(&self.samples[..]) + self.events.iter().map(|event| event_bytes(event)).sum::<usize>()
    }
}

/// Doubling would leave a third of the budget in spare room.
fn push<T>(items: &mut Vec<T>, item: T) {
    if items.len() == items.capacity() {
        items.reserve_exact(items.len() / 4 + 1);
    }
    items.push(item);
}

/// Merges each item that follows the last kept one too closely for its age, if `merge` agrees. The newest stays.
fn thin<T>(
    items: &mut Vec<T>,
    time: impl Fn(&T) -> Time,
    (now, density, reach): (Time, u32, Time),
    mut merge: impl FnMut(&mut T, &T) -> bool,
) {
    items.drain(..items.partition_point(|item| time(item) <= reach).saturating_sub(1));
    let newest = items.last().map(&time);
    items.dedup_by(|next, kept| {
        let gap: Duration = time(next) - time(kept);
        Some(time(next)) != newest && gap < (now - time(next)) / density && merge(kept, next)
    });
    items.shrink_to_fit();
}

fn summary_bytes(summary: &Summary) -> usize {
    let sentences: usize = summary.findings.iter().map(|finding| finding.summary.len() + 64).sum();
    80 + size_of::<Summary>()
        + summary.topics.capacity() * size_of::<TopicRow>()
        + summary.findings.len() * size_of::<Finding>()
        + sentences
}

pub(super) fn event_bytes(event: &Event) -> usize {
    64 + size_of::<Event>() + event.summary.capacity()
}
