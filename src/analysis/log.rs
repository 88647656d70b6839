//! Each partition's edges, and the curve from offsets to the times at which they were written.
//! The curve is shared by all the groups that read the partition.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;

use super::Dated;
use crate::observation::{
    BrokerId, Edge, Failure, GroupId, MAX_PARTITIONS, Offset, Partition, Stamp, Time, TopicOffsets, TopicSettings,
};

/// Producers' clocks may be this far off before their timestamps are distrusted.
pub const CLOCK_SLACK: Duration = Duration::from_mins(1);
/// No Kafka record is older than Kafka: such a stamp is unset, or in seconds.
const FIRST_PLAUSIBLE: Time = Time(1_293_840_000_000);
const MAX_PROBES: usize = 256;

#[derive(Default)]
pub struct Topic {
    pub logs: Vec<Log>,
    /// `Some(0)`: it does not exist.
    pub partition_count: Option<usize>,
    /// Why none of it can be read.
    pub failure: Option<Arc<Failure>>,
    pub settings: Option<TopicSettings>,
    pub readers: HashSet<GroupId>,
    pub unread: bool,
    moved: bool,
    reshaped: bool,
}

impl Topic {
    /// Whether offsets moved, and whether anything else changed, since this was last asked.
    pub fn take_news(&mut self) -> (bool, bool) {
        (std::mem::take(&mut self.moved), std::mem::take(&mut self.reshaped))
    }

    fn log(&mut self, partition: Partition) -> Option<&mut Log> {
        if partition < MAX_PARTITIONS && partition as usize >= self.logs.len() {
            self.logs.resize_with(partition as usize + 1, Log::default);
        }
        self.logs.get_mut(partition as usize)
    }

    pub fn on_leaders(&mut self, leaders: &[Option<BrokerId>]) {
        self.reshaped |= self.partition_count.replace(leaders.len()) != Some(leaders.len());
        self.reshaped |= self.failure.take().is_some();
        self.logs.resize_with(leaders.len(), Log::default);
    }

    pub fn on_settings(&mut self, settings: TopicSettings) {
        self.reshaped |= self.settings.replace(settings) != Some(settings);
    }

    pub fn on_failure(&mut self, partitions: &[Partition], failure: &Failure, asked: Time) {
        let failure = Arc::new(failure.clone());
        if partitions.is_empty() {
            self.reshaped |= self.failure.replace(failure.clone()).is_none();
        }
        for &partition in partitions {
            if let Some(log) = self.log(partition).filter(|log| log.steps.last().is_none_or(|step| step.last <= asked))
            {
                self.reshaped |= log.failure.replace(failure.clone()).is_none();
            }
        }
    }

    pub fn on_offsets(&mut self, edge: Edge, offsets: &TopicOffsets, asked: Time, answered: Time) {
        for &(partition, offset) in &offsets.offsets {
            let Some(log) = self.log(partition) else { continue };
            let recovered = edge == Edge::End && log.failure.take().is_some();
            if recovered {
                log.readable_since = answered;
            }
            let first = log.end().is_none();
            let (moved, reshaped) = match edge {
                Edge::End => (log.on_end(offset, asked, answered), recovered || first),
                Edge::Start => (log.on_start(offset, answered), false),
                Edge::Stable => (false, log.stable.replace((offset, asked)).is_none_or(|before| before.0 != offset)),
            };
            self.moved |= moved;
            self.reshaped |= reshaped;
        }
    }

    pub fn on_date(&mut self, partition: Partition, time: Time, found: Option<Stamp>, asked: Time) {
        if let Some(log) = self.log(partition) {
            log.on_date(time, found, asked);
        }
    }
}

/// The log ended at `end` from no later than `first` until at least `last`.
#[derive(Debug, Clone, Copy)]
struct Step {
    end: Offset,
    first: Time,
    last: Time,
}

/// Every offset below `below` is stamped before `time`. If `stamp` is set, the record at `below` has it.
#[derive(Debug, Clone, Copy)]
struct Probe {
    time: Time,
    below: Offset,
    stamp: Option<Time>,
}

/// A record was written between these two points of the curve.
#[derive(Debug, Clone, Copy)]
pub struct Bracket {
    pub after: Option<Stamp>,
    pub before: Stamp,
    /// It rests on record timestamps rather than on what was seen to arrive.
    pub stamped: bool,
}

impl Bracket {
    pub fn guess(&self, offset: Offset) -> Option<Time> {
        let after = self.after?;
        let share = (offset.saturating_sub(after.offset) as f64 + 0.5)
            / self.before.offset.saturating_sub(after.offset).max(1) as f64;
        Some(after.time + (self.before.time - after.time).mul_f64(share.min(1.0)))
    }

    pub fn width(&self) -> Option<Duration> {
        self.after.map(|after| self.before.time - after.time)
    }

    /// An estimate where the bracket is narrow for its age, and otherwise its safe end.
    pub fn dated(&self, offset: Offset, now: Time) -> Dated {
        let age = now - self.before.time;
        let allowed =
            if self.stamped { (age / 10).max(Duration::from_secs(2)) } else { (age / 3).max(Duration::from_secs(12)) };
        match self.guess(offset).filter(|_| self.width() <= Some(allowed)) {
            Some(time) => Dated { time, at_latest: false },
            None => Dated { time: self.before.time, at_latest: true },
        }
    }
}

#[derive(Default)]
pub struct Log {
    pub start: Option<Offset>,
    pub start_moved: Option<Time>,
    /// When the start was first seen where it is, and where it was before.
    start_seen: (Time, Option<Offset>),
    /// The last stable offset, and when it was asked for.
    pub stable: Option<(Offset, Time)>,
    pub failure: Option<Arc<Failure>>,
    pub readable_since: Time,
    /// Its records' timestamps are not the times at which they arrived.
    pub misdated: bool,
    end_answered: Time,
    steps: Vec<Step>,
    /// Sorted by time.
    probes: Vec<Probe>,
}

impl Log {
    /// The end offset, and when it was asked for.
    pub fn end(&self) -> Option<(Offset, Time)> {
        self.steps.last().map(|step| (step.end, step.last))
    }

    /// When the end was first seen where it was first seen, and when it was last seen there.
    pub fn first_sight(&self) -> Option<(Time, Time)> {
        self.steps.first().map(|step| (step.first, step.last))
    }

    pub fn last_input(&self) -> Option<Time> {
        self.steps.get(1..)?.last().map(|step| step.first)
    }

    pub fn probe_count(&self) -> usize {
        self.probes.len()
    }

    pub fn was_probed_at(&self, time: Time) -> bool {
        self.probes.binary_search_by_key(&time, |probe| probe.time).is_ok()
    }

    fn on_start(&mut self, start: Offset, answered: Time) -> bool {
        let before = self.start.replace(start);
        if before.is_some_and(|before| before < start) {
            self.start_moved = Some(answered);
        }
        if before != Some(start) {
            self.start_seen = (answered, before);
        }
        before != Some(start)
    }

    /// The newest start that was known by `time`.
    pub fn start_by(&self, time: Time) -> Option<Offset> {
        let (seen, before) = self.start_seen;
        if seen <= time { self.start } else { before }
    }

    fn on_end(&mut self, end: Offset, asked: Time, answered: Time) -> bool {
        match self.steps.last_mut() {
            Some(step) if step.end == end => {
                step.last = step.last.max(asked);
                return false;
            }
            // Two handles' requests overlapped, and this one was served first.
            Some(step) if end < step.end && asked <= self.end_answered => return false,
            Some(step) if end < step.end => (self.steps, self.probes, self.misdated) = (Vec::new(), Vec::new(), false),
            _ => {}
        }
        self.end_answered = answered;
        if self.steps.len() == self.steps.capacity() {
            self.thin(answered);
            self.steps.reserve_exact((self.steps.len() / 2).clamp(1, 12));
        }
        self.steps.push(Step { end, first: answered, last: asked });
        true
    }

    /// Keeps gaps within a fifth of their age, so that a week takes under a hundred steps.
    fn thin(&mut self, now: Time) {
        let mut kept = 1;
        for index in 1..self.steps.len() {
            let before = self.steps[kept - 1];
            if self.steps.get(index + 1).is_none_or(|next| next.first - before.last > (now - next.first) / 5) {
                self.steps[kept] = self.steps[index];
                kept += 1;
            }
        }
        self.steps.truncate(kept);
    }

    fn on_date(&mut self, time: Time, found: Option<Stamp>, asked: Time) {
        // The sighting may be missing when a recording is entered in the middle.
        let end_then = self.steps.iter().rfind(|step| step.first <= asked).map(|step| step.end);
        let Some(below) = found.map(|stamp| stamp.offset).or(end_then) else { return };
        let arrived_later =
            |offset| self.seen(offset).and_then(|seen| seen.after).is_some_and(|after| after.time > time + CLOCK_SLACK);
        self.misdated |= below.checked_sub(1).is_some_and(arrived_later) && time > Time(0)
            || found.is_some_and(|stamp| stamp.time > asked + CLOCK_SLACK || stamp.time < FIRST_PLAUSIBLE);
        if self.probes.len() >= MAX_PROBES {
            let mut index = 0;
            self.probes.retain(|_| {
                index += 1;
                index % 2 == 1
            });
        }
        let probe = Probe { time, below, stamp: found.map(|stamp| stamp.time) };
        match self.probes.binary_search_by_key(&time, |probe| probe.time) {
            Ok(index) => self.probes[index] = probe,
            Err(index) => {
                self.probes.reserve_exact((self.probes.len() / 2).max(1));
                self.probes.insert(index, probe);
            }
        }
    }

    /// From the polled ends alone. `None` when nothing has been written at `offset` yet.
    pub fn seen(&self, offset: Offset) -> Option<Bracket> {
        let index = self.steps.partition_point(|step| step.end <= offset);
        let step = self.steps.get(index)?;
        let after = index.checked_sub(1).map(|index| self.steps[index]);
        Some(Bracket {
            after: after.map(|step| Stamp { offset: step.end, time: step.last.min(self.steps[index].first) }),
            before: Stamp { offset: step.end, time: step.first },
            stamped: false,
        })
    }

    /// [`Self::seen`], narrowed by record timestamps where they agree with it.
    pub fn bracket(&self, offset: Offset) -> Option<Bracket> {
        let seen = self.seen(offset)?;
        if self.misdated || self.probes.is_empty() {
            return Some(seen);
        }
        // Compaction can have removed everything up to the first record.
        let offset =
            offset.max(self.probes.first().filter(|probe| probe.time <= Time(0)).map_or(0, |probe| probe.below));
        let index = self.probes.partition_point(|probe| probe.below <= offset);
        let below = index.checked_sub(1).map(|index| self.probes[index]);
        let after = below.and_then(|probe| Some(Stamp { offset: probe.below, time: probe.stamp? }));
        let before = match after.filter(|after| after.offset == offset) {
            Some(exact) => Some(exact),
            None => self.probes.get(index).map(|probe| Stamp { offset: probe.below, time: probe.time }),
        };
        let inside =
            |point: &Stamp| point.time < seen.before.time && seen.after.is_none_or(|after| point.time > after.time);
        // A producer's clock may run a little ahead of ours.
        let after =
            after.map(|after| Stamp { time: after.time.min(seen.before.time.shifted(-1)), ..after }).filter(inside);
        let before = before.filter(inside);
        Some(Bracket {
            stamped: after.is_some() || before.is_some(),
            after: after.or(seen.after),
            before: before.unwrap_or(seen.before),
        })
    }

    fn end_at(&self, time: Time) -> f64 {
        let index = self.steps.partition_point(|step| step.last < time).min(self.steps.len() - 1);
        let step = self.steps[index];
        match index.checked_sub(1).map(|index| self.steps[index]).filter(|_| time < step.first.min(step.last)) {
            None => step.end as f64,
            Some(before) => {
                let share = (time - before.last).div_duration_f64(step.first.min(step.last) - before.last);
                before.end as f64 + (step.end - before.end) as f64 * share
            }
        }
    }

    /// Records a second over as much of `from..to` as was seen, if that is at least `least`.
    pub fn input_rate(&self, from: Time, to: Time, least: Duration) -> Option<f64> {
        let first = self.steps.first()?;
        let (from, to) = (from.max(first.first.min(first.last)), to.min(self.steps.last()?.last));
        let span = to - from;
        (span >= least && !span.is_zero()).then(|| (self.end_at(to) - self.end_at(from)) / span.as_secs_f64())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOON: Time = Time(1_798_891_200_000);
    const DAY: Duration = Duration::from_hours(24);

    fn log_ending_at(end: Offset) -> Log {
        let mut log = Log::default();
        log.on_end(end, NOON, NOON);
        log
    }

    #[test]
    fn a_backlog_from_before_the_first_look_has_only_a_bound() {
        let dated = log_ending_at(100).bracket(5).unwrap().dated(5, NOON + DAY);
        assert_eq!(dated, Dated { time: NOON, at_latest: true });
    }

    #[test]
    fn two_probes_date_a_batch() {
        let (mut log, written) = (log_ending_at(100), NOON - DAY * 3);
        log.on_date(Time(0), Some(Stamp { offset: 0, time: written }), NOON);
        log.on_date(written + Duration::from_hours(1), None, NOON);
        let dated = log.bracket(40).unwrap().dated(40, NOON);
        assert!(!dated.at_latest && dated.time - written < Duration::from_hours(1), "{dated:?}");
    }

    #[test]
    fn timestamps_that_cannot_be_arrival_times_give_a_bound() {
        for stamp in [Time(-1), Time(1_798_891_200), NOON + DAY] {
            let mut log = log_ending_at(100);
            log.on_date(Time(0), Some(Stamp { offset: 0, time: stamp }), NOON);
            assert_eq!(log.bracket(0).unwrap().dated(0, NOON), Dated { time: NOON, at_latest: true });
        }
    }

    #[test]
    fn old_stamps_on_records_seen_to_arrive_are_distrusted() {
        let (mut log, later) = (log_ending_at(100), NOON + Duration::from_secs(5));
        log.on_date(Time(0), Some(Stamp { offset: 0, time: NOON - DAY }), NOON);
        log.on_end(200, later, later);
        log.on_date(NOON - CLOCK_SLACK * 2, None, later);
        assert!(log.bracket(0).unwrap().dated(0, later).at_latest);
    }

    #[test]
    fn a_week_of_polls_stays_small_and_always_brackets_the_truth() {
        let mut random = fastrand::Rng::with_seed(4);
        let (mut log, mut end, mut written) = (log_ending_at(0), 0, Vec::new());
        for poll in 1..120_000 {
            let now = NOON.shifted(poll * 5000);
            let count = random.u64(..3);
            written.extend((0..count).map(|_| now.shifted(-2500)));
            end += count;
            log.on_end(end, now, now);
        }
        assert!(log.steps.len() < 130, "{}", log.steps.len());
        for (offset, time) in written.iter().enumerate() {
            let bracket = log.bracket(offset as Offset).unwrap();
            assert!(bracket.after.unwrap().time <= *time && *time <= bracket.before.time);
        }
    }
}
