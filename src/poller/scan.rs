//! Reads commit times and Empty-since from `__consumer_offsets`, in the background and within a budget.
//!
//! Only partitions that hold a wanted group are read. Each is read whole once, and then only what is new.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::oneshot;

use super::cadence::DENIED;
use super::outbox::Outbox;
use super::state::{Poller, Role};
use crate::config::Job;
use crate::kafka::offsets_topic::{self, Record};
use crate::kafka::{self, Reader};
use crate::observation::TopicPartition;
use crate::observation::{Cause, CommitTime, CommitTimes, Fact, GroupId, Offset, Partition, Scan, Time, TopicName};

const PACE: Duration = Duration::from_secs(10);
/// The cluster may be the one that is on fire.
const BYTES_PER_SECOND: u64 = 32 << 20;
const BUDGET_RENEWS: Duration = Duration::from_hours(1);
/// What a record costs on the wire beyond its key and value, roughly.
const RECORD_OVERHEAD: u64 = 16;

pub struct Request {
    groups: Vec<GroupId>,
    done: oneshot::Sender<Scan>,
}

impl Poller {
    pub fn plan_scan(&mut self, now: Time) {
        if self.role == Role::Open || self.job.scan_budget == 0 || self.wants.deadlines.is_empty() {
            return;
        }
        if self.wants.deadlines != self.lookups.scanned {
            self.lookups.scan.hurry();
        }
        if !self.lookups.scan.is_due(now, PACE, self.started) {
            return;
        }
        self.lookups.scan.start(now);
        self.lookups.scanned.clone_from(&self.wants.deadlines);
        let scanner = self.lookups.scanner.get_or_insert_with(|| {
            let (sender, requests) = mpsc::channel();
            let scanner = Scanner::new(self.job.clone(), self.outbox.clone());
            thread::spawn(move || scanner.serve(&requests));
            sender
        });
        let (done, outcome) = oneshot::channel();
        scanner.send(Request { groups: self.wants.deadlines.clone(), done }).expect("the scanner never stops");
        self.ask(outcome, |poller, timing, outcome| {
            let outcome = outcome.unwrap_or(Scan::Failed);
            match outcome {
                Scan::Denied | Scan::OverBudget => poller.lookups.scan.retry_after(timing.answered, DENIED),
                Scan::Failed => poller.lookups.scan.retry_after(timing.answered, PACE * 3),
                _ => poller.lookups.scan.finish(timing.asked, timing.answered),
            }
            poller.outbox.emit(timing.asked, timing.answered, Fact::Scan(outcome));
        });
    }
}

#[derive(Default)]
struct Stored {
    empty_since: Option<Time>,
    commits: BTreeMap<TopicName, BTreeMap<Partition, CommitTime>>,
}

#[derive(Default)]
struct Shard {
    next: Option<Offset>,
    groups: HashMap<GroupId, Stored>,
}

struct Scanner {
    job: Arc<Job>,
    outbox: Outbox,
    shards: HashMap<Partition, Shard>,
    spent: u64,
    spent_since: Time,
}

impl Scanner {
    fn new(job: Arc<Job>, outbox: Outbox) -> Self {
        Self { spent_since: job.clock.now(), job, outbox, shards: HashMap::default(), spent: 0 }
    }

    fn serve(mut self, requests: &mpsc::Receiver<Request>) {
        let now = self.job.clock.now();
        self.outbox.emit(now, now, Fact::Scan(Scan::Reading { partitions_done: 0, partitions: 0, bytes: 0 }));
        let reader = Reader::open(&self.job.connection);
        for Request { groups, done } in requests {
            let outcome = match reader.as_ref().map_err(Cause::clone).and_then(|reader| self.pass(reader, &groups)) {
                Ok(outcome) => outcome,
                Err(Cause::Denied) => Scan::Denied,
                Err(cause) => {
                    tracing::warn!(?cause, "cannot read {}", offsets_topic::NAME);
                    Scan::Failed
                }
            };
            // The poller stops listening only when the process is ending.
            let _ = done.send(outcome);
        }
    }

    fn pass(&mut self, reader: &Reader, groups: &[GroupId]) -> kafka::Result<Scan> {
        let clock = self.job.clock;
        if clock.now() - self.spent_since > BUDGET_RENEWS {
            (self.spent, self.spent_since) = (0, clock.now());
        }
        let count = reader.partition_count()?;
        let mut wanted: BTreeMap<Partition, Vec<&GroupId>> = BTreeMap::new();
        for group in groups {
            wanted.entry(offsets_topic::partition_for(group, count)).or_default().push(group);
        }
        for (done, (&partition, groups)) in wanted.iter().enumerate() {
            let asked = clock.now();
            if self.catch_up(reader, partition, (done as u32, wanted.len() as u32))?.is_break() {
                return Ok(Scan::OverBudget);
            }
            // Only now, at its end, does a compacted partition tell the truth.
            let shard = self.shards.entry(partition).or_default();
            for &group in groups {
                let times = Arc::new(
                    shard.groups.get(group).map(|stored| stored.times(clock.wall_step_ms())).unwrap_or_default(),
                );
                self.outbox.emit(asked, clock.now(), Fact::CommitTimes { group: group.clone(), times });
            }
        }
        Ok(Scan::Done)
    }

    fn catch_up(
        &mut self,
        reader: &Reader,
        partition: Partition,
        progress: (u32, u32),
    ) -> kafka::Result<ControlFlow<()>> {
        let Self { job, outbox, shards, spent, .. } = self;
        let shard = shards.entry(partition).or_default();
        let report = |bytes| {
            let (now, (partitions_done, partitions)) = (job.clock.now(), progress);
            outbox.emit(now, now, Fact::Scan(Scan::Reading { partitions_done, partitions, bytes }));
        };
        if shard.next.is_none() {
            report(*spent);
        }
        let (mut slice, mut slice_began) = (0, job.clock.now());
        reader.read(partition, shard.next, |offset, key, value| {
            let bytes = RECORD_OVERHEAD + (key.len() + value.map_or(0, <[u8]>::len)) as u64;
            if *spent + bytes > job.scan_budget {
                return ControlFlow::Break(());
            }
            (*spent, slice) = (*spent + bytes, slice + bytes);
            shard.next = Some(offset + 1);
            if let Some(record) = offsets_topic::decode(key, value) {
                shard.store(&record);
            }
            if slice >= BYTES_PER_SECOND / 4 {
                report(*spent);
                thread::sleep(slice_began + Duration::from_millis(250) - job.clock.now());
                (slice, slice_began) = (0, job.clock.now());
            }
            ControlFlow::Continue(())
        })
    }
}

impl Shard {
    fn store(&mut self, record: &Record) {
        let (Record::Commit { group, .. } | Record::ClassicGroup { group, .. }) = *record;
        if !self.groups.contains_key(group) {
            self.groups.insert(group.into(), Stored::default());
        }
        let Some(stored) = self.groups.get_mut(group) else { return };
        match *record {
            Record::ClassicGroup { empty_since, .. } => stored.empty_since = empty_since,
            Record::Commit { topic, partition, commit, .. } => match (stored.commits.get_mut(topic), commit) {
                (Some(commits), Some(commit)) => drop(commits.insert(partition, commit)),
                (None, Some(commit)) => drop(stored.commits.insert(topic.into(), [(partition, commit)].into())),
                (Some(commits), None) => drop(commits.remove(&partition)),
                (None, None) => {}
            },
        }
        if stored.empty_since.is_none() && stored.commits.values().all(BTreeMap::is_empty) {
            self.groups.remove(group);
        }
    }
}

impl Stored {
    /// Brokers stamp these by the wall clock.
    fn times(&self, wall_step_ms: i64) -> CommitTimes {
        let steady = |time: Time| time.shifted(-wall_step_ms);
        let commits = self.commits.iter().flat_map(|(topic, commits)| {
            commits.iter().map(move |(partition, commit)| {
                let (committed_at, expires_at) = (steady(commit.committed_at), commit.expires_at.map(steady));
                (TopicPartition::new(topic, *partition), CommitTime { committed_at, expires_at, ..*commit })
            })
        });
        CommitTimes { empty_since: self.empty_since.map(steady), commits: commits.collect() }
    }
}
