//! What the analysis would like to know next: record timestamps, stable offsets and commit times.
//!
//! This reads the fold and never changes it. The answers come back as observations like any other.

use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::findings::Case;
use super::group::Group;
use super::log::{Bracket, CLOCK_SLACK, Log};
use super::{Analysis, Basis};
use crate::observation::{GroupId, Offset, Time, TopicPartition, Wants};

/// Each costs the broker an index read, and a remote read on a tiered topic.
const PROBES_A_ROUND: usize = 8;
const PROBES_A_PERIOD: usize = 120;
const PERIOD: Duration = Duration::from_mins(5);
const STABLE_PACE: Duration = Duration::from_secs(5);
const FINEST: Duration = Duration::from_secs(1);

/// Worked out at each assessment, so that planning need not visit groups that need nothing.
#[derive(Debug, Clone, Copy, Default)]
pub struct Needs {
    dates: bool,
    stable_offsets: bool,
    commit_times: bool,
    /// One of its expiry clocks counts from a time that was not seen.
    consumed_dates: bool,
}

impl Needs {
    pub(super) fn of(case: &Case) -> Self {
        let rows = || case.detail.partitions.iter();
        let consumed_dates = rows().any(|row| row.expiry.is_some_and(|expiry| expiry.estimated));
        let commit_times = rows().filter_map(|row| row.expiry).any(|expiry| {
            expiry.basis != Basis::OnStop || case.is_near(expiry.soonest_known(case.now), expiry.retention)
        });
        Self {
            dates: consumed_dates
                || rows().any(|row| {
                    row.oldest_unread.is_some_and(|oldest| oldest.at_latest || case.now - oldest.time > CLOCK_SLACK)
                }),
            stable_offsets: case.is_consuming() && rows().any(|row| case.looks_stuck(row)),
            commit_times,
            consumed_dates,
        }
    }
}

/// Whose ages and deadlines matter most.
#[derive(Debug, Clone, Copy)]
pub struct Attention<'a> {
    pub first: &'a [GroupId],
    /// How many record timestamps may be asked for in this round.
    pub budget: usize,
}

#[derive(Default)]
pub struct Lookups {
    spent: HashMap<TopicPartition, usize>,
    /// Groups that needed no dates as of the assessment at that time.
    dated: HashMap<GroupId, Option<Time>>,
    period_began: Time,
    stable_asked: Time,
}

impl Lookups {
    /// Fills in the one-off look-ups of `wants`, and returns whether there are any.
    pub fn plan(&mut self, analysis: &Analysis, now: Time, attention: Attention, wants: &mut Wants) -> bool {
        if now - self.period_began > PERIOD {
            (self.spent, self.dated, self.period_began) = (HashMap::default(), HashMap::default(), now);
        }
        let ask_stable = now - self.stable_asked >= STABLE_PACE;
        let mut probes: HashMap<TopicPartition, Vec<Time>> = HashMap::default();
        let (mut planned, mut stable) = (0, HashSet::default());
        let first = attention.first.iter().filter_map(|id| analysis.groups.get(id));
        for group in first.chain(analysis.groups.values()).filter(|group| group.reported) {
            if group.needs.dates && planned < attention.budget && self.dated.get(&group.id) != Some(&group.assessed) {
                match self.plan_dates(analysis, group, now, &mut probes) {
                    Some(added) => planned += added,
                    None => drop(self.dated.insert(group.id.clone(), group.assessed)),
                }
            }
            // A backlog that has long stood still is not asked about at every turn.
            let lately = group.assessed.is_some_and(|assessed| assessed > self.stable_asked);
            if group.needs.stable_offsets && ask_stable && lately && stable.len() < attention.budget {
                for read in &group.reads {
                    let waiting = (0..).zip(&read.tracks).filter(|(_, track)| {
                        track.first_unread().is_some() && (track.moved().is_none() || now - track.since > STABLE_PACE)
                    });
                    stable.extend(waiting.map(|(partition, _)| TopicPartition::new(&read.topic, partition)));
                }
            }
        }
        if !stable.is_empty() {
            self.stable_asked = now;
        }
        wants.stable_offsets = stable.into_iter().collect();
        wants.offsets_at_times.clear();
        for (at, times) in probes {
            *self.spent.entry(at.clone()).or_default() += times.len();
            wants.offsets_at_times.extend(times.into_iter().map(|time| (at.clone(), time)));
        }
        !wants.offsets_at_times.is_empty() || !wants.stable_offsets.is_empty()
    }

    /// How many look-ups this added, or `None` if the group needs none.
    fn plan_dates(
        &self,
        analysis: &Analysis,
        group: &Group,
        now: Time,
        probes: &mut HashMap<TopicPartition, Vec<Time>>,
    ) -> Option<usize> {
        let mut planned = None;
        for read in &group.reads {
            let Some(topic) = analysis.world.topics.get(&read.topic) else { continue };
            let retention = topic.settings.and_then(|settings| settings.retention);
            for (partition, (track, log)) in (0..).zip(read.tracks.iter().zip(&topic.logs)) {
                let consumed =
                    track.committed.zip(track.edges).filter(|_| group.needs.consumed_dates && track.moved().is_none());
                let consumed = consumed.and_then(|(committed, (start, end))| {
                    committed.min(end).checked_sub(1).filter(|last| *last >= start)
                });
                for time in track
                    .first_unread()
                    .into_iter()
                    .chain(consumed)
                    .flat_map(|offset| next_probes(log, offset, now, retention))
                {
                    let at = TopicPartition::new(&read.topic, partition);
                    if self.spent.get(&at).is_some_and(|spent| *spent >= PROBES_A_PERIOD) {
                        break;
                    }
                    let (times, planned) = (probes.entry(at).or_default(), planned.get_or_insert(0));
                    if times.len() < PROBES_A_ROUND && !times.contains(&time) {
                        times.push(time);
                        *planned += 1;
                    }
                }
            }
        }
        planned
    }
}

impl Analysis {
    /// Of `among`, or of all groups, those whose deadlines `__consumer_offsets` would make exact.
    pub fn groups_with_deadlines(&self, among: Option<&[GroupId]>) -> Vec<GroupId> {
        let wanted = |group: &Group| (group.reported && group.needs.commit_times).then(|| group.id.clone());
        let mut groups: Vec<_> = match among {
            Some(ids) => ids.iter().filter_map(|id| wanted(self.groups.get(id)?)).collect(),
            None => self.groups.values().filter_map(|group| wanted(group)).collect(),
        };
        groups.sort_unstable();
        groups
    }
}

/// The times to look up next to date the record at `offset`. None once it is known to within 4% of its age,
/// and of the time that it has left.
fn next_probes(log: &Log, offset: Offset, now: Time, retention: Option<Duration>) -> Vec<Time> {
    let Some(bracket) = log.bracket(offset).filter(|_| !log.misdated && log.failure.is_none()) else {
        return Vec::new();
    };
    let Bracket { after, before, stamped } = bracket;
    let age = now - before.time;
    let mut times = Vec::new();
    // Records that were seen to arrive show whether this partition's timestamps can be believed.
    if let (true, Some((_, last)), Some(_)) = (stamped, log.first_sight(), log.last_input()) {
        times.push(last - CLOCK_SLACK * 2);
    }
    let Some(after) = after else {
        times.push(Time(0));
        times.retain(|time| !log.was_probed_at(*time));
        return times;
    };
    let left = retention.and_then(|retention| retention.checked_sub(age)).map_or(age, |left| left.max(age / 100));
    let tolerance = if stamped { (age.min(left) / 25).max(FINEST) } else { (age / 4).max(FINEST * 12) };
    if before.time - after.time > tolerance {
        // Often everything was written at once, and one more look settles it. This time does not
        // depend on the offset, so all the partition's readers share it.
        if stamped && log.probe_count() <= 1 {
            times.push(after.time + ((before.time - after.time) / 30).max(FINEST / 2));
        } else {
            // Two cuts of the ages' ratio, for any shape of log, and a close pair for an even one.
            let (old, young) = ((now - after.time).as_secs_f64(), age.max(FINEST / 2).as_secs_f64());
            let cut = |share: f64| now - Duration::from_secs_f64(young * (old / young).powf(share));
            let guess = bracket.guess(offset).unwrap_or(after.time);
            let reach = ((now - guess) / 60).min((before.time - after.time) / 8).max(FINEST / 3);
            let close = [guess - reach, guess + reach, after.time + tolerance / 2];
            times.extend(
                [cut(1.0 / 3.0), cut(2.0 / 3.0)]
                    .into_iter()
                    .chain(close)
                    .filter(|time| after.time < *time && *time < before.time),
            );
        }
    }
    times.retain(|time| !log.was_probed_at(*time));
    times
}
