//! One group's progress through one partition.
//!
//! Between commits a healthy lag saw-tooths, so progress is judged only at landings: by the age of what is
//! still unread at the moment a commit lands, its floor.

use std::collections::VecDeque;
use std::time::Duration;

use super::Tenure;
use super::log::Log;
use crate::observation::{Name, Offset, Time};

const LANDINGS: usize = 6;
/// Closer landings replace each other, so that the few that are kept span long enough to show a trend.
const LANDING_GAP: Duration = Duration::from_secs(4);
const RATE_SPAN: Duration = Duration::from_secs(15);
/// A floor this close to the partition's best is healthy.
const CALM: Duration = Duration::from_secs(2);

const BACKLOG: Duration = Duration::from_secs(10);

/// A commit that waits for an end offset asked for after it arrived.
#[derive(Debug, Clone, Copy)]
pub struct Pending {
    pub offset: Offset,
    /// The last time at which the old commit was still there.
    pub after: Time,
    pub answered: Time,
    pub overtaken: bool,
    /// The commit before it, if that was seen and never paired.
    pub follows: Option<Offset>,
}

/// Whole commit cycles of one reader. It takes its partitions in turn, so their rates add up only over one span.
#[derive(Debug, Clone, Copy)]
pub struct Cycles {
    pub from: Time,
    pub to: Time,
}

impl Cycles {
    /// `None` until there have been two landings.
    pub fn of(landings: &(impl Iterator<Item = Time> + Clone)) -> Option<Self> {
        let to = landings.clone().max()?;
        let from = landings.clone().filter(|time| to - *time >= RATE_SPAN).max().or_else(|| landings.clone().min())?;
        (from < to).then_some(Self { from, to })
    }
}

#[derive(Debug, Clone, Copy)]
struct Landing {
    after: Time,
    at: Time,
    replaced: Offset,
    offset: Offset,
    remaining: u64,
    floor: Duration,
}

/// Kept only for partitions on which something has been seen to happen.
#[derive(Default)]
struct Past {
    landings: VecDeque<Landing>,
    /// An upper bound on the recent time between commits.
    rhythm: Option<Duration>,
    calm_rhythm: Option<Duration>,
    calm_at: Option<Time>,
    backlogged_at: Option<Time>,
    best_floor: Option<Duration>,
    /// Owners that had time to move the current commit, and did not.
    failed_owners: u8,
    owners: Vec<Tenure>,
    vanished: Option<Offset>,
}

#[derive(Default)]
pub struct Track {
    pub committed: Option<Offset>,
    pub pending: Option<Box<Pending>>,
    /// The start and end that the commit is paired with.
    pub edges: Option<(Offset, Offset)>,
    pub owner: Option<u32>,
    /// When this commit was first seen.
    pub since: Time,
    pub owned_since: Time,
    /// The commit was read after the log's start had been seen past it. The other way round proves nothing: Kafka
    /// Streams deletes what it has just committed.
    pub overtaken: bool,
    /// The commit was seen to rest just below the end, so it may point at a transaction marker.
    rested_on_last: bool,
    past: Option<Box<Past>>,
}

/// What the rules go by.
#[derive(Debug, Clone, Copy, Default)]
pub struct Signs {
    /// The latest time at which the oldest unread record can have been written.
    pub unread_since: Option<Time>,
    pub committed_since: Time,
    pub owned_since: Time,
    /// When the partition's leader last came back.
    pub readable_since: Time,
    /// The earliest time of the last landing.
    pub landed_after: Option<Time>,
    /// How much the floor has risen above its best.
    pub slipped: Duration,
    /// The last two landings both left old records behind, and the second left no fewer.
    pub worsening: Option<Duration>,
    /// Records a second by which what is left at a landing grew, between the last two.
    pub growth: f64,
    pub rhythm: Option<Duration>,
    pub calm_rhythm: Option<Duration>,
    pub calm_at: Option<Time>,
    /// The last landing that left a real backlog behind.
    pub backlogged_at: Option<Time>,
    pub failed_owners: u8,
    pub held_by_transaction: bool,
    /// A commit is waiting for its end offset.
    pub moving: bool,
}

impl Track {
    fn past(&mut self) -> &mut Past {
        self.past.get_or_insert_default()
    }

    pub fn last_known_commit(&self) -> Option<Offset> {
        self.pending.as_ref().map(|pending| pending.offset).or(self.committed).or_else(|| self.past.as_ref()?.vanished)
    }

    pub fn has_lost_its_commit(&self) -> bool {
        self.committed.is_none() && self.past.as_ref().is_some_and(|past| past.vanished.is_some())
    }

    pub fn moved(&self) -> Option<Time> {
        Some(self.past.as_ref()?.landings.back()?.at)
    }

    pub fn landed_after(&self) -> Option<Time> {
        Some(self.past.as_ref()?.landings.back()?.after)
    }

    pub fn past_owners(&self) -> Vec<Tenure> {
        self.past.as_ref().map(|past| past.owners.clone()).unwrap_or_default()
    }

    /// The first unread offset that is surely a record.
    pub fn first_unread(&self) -> Option<Offset> {
        let (committed, (start, end)) = (self.committed?, self.edges?);
        let first = committed.max(start);
        (first + 1 < end).then_some(first + u64::from(self.rested_on_last && committed >= start))
    }

    /// The first commit that is read. Edges from before it must not be paired with it.
    pub fn begin_at(&mut self, offset: Offset, log: Option<&Log>, (asked, answered): (Time, Time)) {
        self.overtaken = is_overtaken(offset, log, asked);
        (self.committed, self.since, self.edges) = (Some(offset), answered, None);
    }

    /// Takes a later reading of the commit, asked for at `asked`. Returns whether it has moved.
    pub fn read(&mut self, offset: Offset, log: Option<&Log>, after: Time, (asked, answered): (Time, Time)) -> bool {
        let overtaken = is_overtaken(offset, log, asked);
        // An older commit whose end is on its way keeps its place, or none might ever be paired.
        let end_is_coming = log.is_none_or(|log| log.failure.is_none() && self.waits_for(log));
        let follows = match &mut self.pending {
            None if self.committed == Some(offset) => {
                self.overtaken = overtaken;
                return false;
            }
            Some(pending) if pending.offset == offset || end_is_coming => return false,
            pending => pending.as_ref().map(|pending| pending.offset),
        };
        self.pending = Some(Box::new(Pending { offset, after, answered, overtaken, follows }));
        true
    }

    /// Whether the log's end was asked for too early to go with the newest commit.
    pub fn waits_for(&self, log: &Log) -> bool {
        let arrived = self
            .pending
            .as_ref()
            .map(|pending| pending.answered)
            .or((self.edges.is_none() && self.committed.is_some()).then_some(self.since));
        arrived.is_some_and(|arrived| log.end().is_none_or(|(_, asked)| asked < arrived))
    }

    pub fn lose_commit(&mut self) {
        self.pending = None;
        if let Some(offset) = self.committed.take() {
            self.forget_pace();
            self.past().vanished = Some(offset);
        }
    }

    pub fn forget_pace(&mut self) {
        if let Some(past) = &mut self.past {
            past.landings.clear();
            (past.best_floor, past.calm_at, past.failed_owners) = (None, None, 0);
        }
    }

    /// `gave_up` is whether the last owner had held it long enough to commit.
    pub fn change_owner(&mut self, from: Option<Name>, now: Time, gave_up: impl FnOnce(Duration) -> bool) {
        let held = now - self.owned_since.max(self.since);
        self.owned_since = now;
        if let Some(name) = from {
            let failed = self.first_unread().is_some() && gave_up(held);
            let past = self.past();
            past.failed_owners = past.failed_owners.saturating_add(failed.into());
            past.owners.insert(0, Tenure { name, until: now });
            past.owners.truncate(4);
        }
    }

    /// Takes the log's edges, with the pending commit if they were asked for late enough to go with it.
    /// A commit that has its edges keeps them against any asked for after `until`.
    /// Returns the commit that was replaced. Commits before `settled` may have been forced by a rebalance.
    pub fn pair(&mut self, log: Option<&Log>, until: Time, settled: Time) -> Option<Offset> {
        let reading = log.and_then(|log| Some((log, log.end()?)));
        let Some((log, (end, asked))) = reading else {
            // With no end there is no lag to get wrong.
            self.edges = None;
            if let Some(pending) = self.pending.take() {
                (self.committed, self.since, self.overtaken) = (Some(pending.offset), pending.answered, false);
            }
            return None;
        };
        if self.waits_for(log) || asked > until && self.edges.is_some() {
            return None;
        }
        self.edges = Some((log.start.unwrap_or(0).min(end), end));
        let mut replaced = None;
        if let Some(pending) = self.pending.take() {
            replaced = self.last_known_commit();
            if replaced > Some(pending.offset) || pending.follows.is_some() {
                self.forget_pace();
            }
            (self.committed, self.since, self.rested_on_last) = (Some(pending.offset), pending.answered, false);
            self.overtaken = pending.overtaken;
            self.land(&pending, pending.follows.or(replaced).unwrap_or(pending.offset), log, settled);
        }
        self.rested_on_last |= self.committed.is_some_and(|committed| committed + 1 == end);
        replaced
    }

    fn land(&mut self, commit: &Pending, replaced: Offset, log: &Log, settled: Time) {
        let (after, end) = (commit.after, self.edges.map_or(0, |(_, end)| end));
        let oldest = self.first_unread().and_then(|offset| log.bracket(offset));
        let floor = oldest.map_or(Duration::ZERO, |oldest| after - oldest.before.time);
        let landing = Landing {
            after,
            at: commit.answered,
            replaced,
            offset: commit.offset,
            remaining: end.saturating_sub(commit.offset),
            floor,
        };
        let past = self.past();
        (past.failed_owners, past.vanished) = (0, None);
        let best = *past.best_floor.insert(past.best_floor.map_or(floor, |best| best.min(floor)));
        let calm = floor < best + CALM;
        if calm {
            past.calm_at = Some(landing.at);
        }
        if floor >= BACKLOG {
            past.backlogged_at = Some(landing.at);
        }
        if let Some(last) = past.landings.back().filter(|last| last.after >= settled) {
            // It shrinks slowly, because one early commit says little about the next.
            let learn =
                |known: Option<Duration>| Some(known.unwrap_or_default().mul_f64(0.9).max(landing.at - last.after));
            past.rhythm = learn(past.rhythm);
            if calm {
                past.calm_rhythm = learn(past.calm_rhythm);
            }
        }
        let count = past.landings.len();
        if count >= 2 && past.landings[count - 1].at - past.landings[count - 2].at < LANDING_GAP {
            past.landings.pop_back();
        } else if count == LANDINGS {
            past.landings.pop_front();
        }
        past.landings.reserve_exact(LANDINGS - past.landings.len());
        past.landings.push_back(landing);
    }

    pub fn landing_times(&self) -> impl Iterator<Item = Time> + Clone {
        self.past.iter().flat_map(|past| &past.landings).map(|landing| landing.at)
    }

    /// Records a second over `cycles`.
    pub fn out_rate(&self, cycles: Cycles) -> f64 {
        let Some((landings, last)) = self.past.as_ref().and_then(|past| Some((&past.landings, past.landings.back()?)))
        else {
            return 0.0;
        };
        let (from, offset) = match landings.iter().rfind(|base| base.at <= cycles.from) {
            // A landing between the two may have been replaced, and then only the earlier time is sure.
            Some(base) if cycles.from - base.at <= LANDING_GAP * 2 => (base.at, base.offset),
            Some(base) => (cycles.from, base.offset),
            None if landings.len() == LANDINGS && landings[0].at < cycles.to => (landings[0].at, landings[0].offset),
            None => (cycles.from, landings[0].replaced),
        };
        last.offset.saturating_sub(offset) as f64 / (cycles.to - from).as_secs_f64()
    }

    pub fn signs(&self, log: Option<&Log>, unread_since: Option<Time>) -> Signs {
        let stable = log.and_then(|log| log.stable).filter(|(_, asked)| *asked >= self.since);
        // The commit stops at the stable offset, or at the marker just below it.
        let held_by_transaction = match (stable, self.committed, unread_since) {
            (Some((stable, asked)), Some(committed), Some(written)) => {
                asked > written && stable.checked_sub(committed).is_some_and(|gap| gap <= 1)
            }
            _ => false,
        };
        let mut signs = Signs {
            unread_since,
            committed_since: self.since,
            owned_since: self.owned_since,
            readable_since: log.map_or(Time::default(), |log| log.readable_since),
            held_by_transaction,
            moving: self.pending.is_some(),
            ..Signs::default()
        };
        let Some(past) = &self.past else { return signs };
        (signs.rhythm, signs.calm_rhythm) = (past.rhythm, past.calm_rhythm);
        (signs.calm_at, signs.backlogged_at, signs.failed_owners) =
            (past.calm_at, past.backlogged_at, past.failed_owners);
        if let (Some(last), Some(best)) = (past.landings.back(), past.best_floor) {
            signs.landed_after = Some(last.after);
            signs.slipped = unread_since.map_or(Duration::ZERO, |_| last.floor.saturating_sub(best));
            let before = past.landings.iter().rfind(|before| last.at - before.at >= LANDING_GAP);
            signs.growth = before.map_or(0.0, |before| {
                (last.remaining as f64 - before.remaining as f64) / (last.at - before.at).as_secs_f64()
            });
            let worse = before.filter(|before| last.remaining >= before.remaining && last.floor > before.floor);
            signs.worsening = worse.map(|before| before.floor.saturating_sub(best));
        }
        signs
    }
}

fn is_overtaken(commit: Offset, log: Option<&Log>, asked: Time) -> bool {
    log.and_then(|log| log.start_by(asked)) > Some(commit)
}
