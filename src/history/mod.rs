//! What the fold has produced over time, within a memory budget. Nothing thinned here feeds a verdict.

mod past;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

pub use past::{Past, Sample};

use crate::analysis::{Analysis, ClusterState, Event, Rules, Summary, Update, Weight};
use crate::observation::{Fact, GroupId, Observation, Tick, Time, TopicName};

pub struct History {
    analysis: Analysis,
    archive: Archive,
    /// The time of the last answer from the cluster.
    heard: Option<Time>,
    clusters: Vec<(Time, Arc<ClusterState>)>,
}

struct Archive {
    groups: BTreeMap<GroupId, Past>,
    /// In order of time.
    events: VecDeque<Arc<Event>>,
    events_total: u64,
    span: Option<(Time, Time)>,
    bytes: usize,
    budget: usize,
    /// Points are kept about this many to each doubling of their age. `None` until the budget is first reached.
    density: Option<u32>,
    /// The bytes at which to thin again, when thinning has not been enough.
    floor: usize,
}

impl History {
    pub fn new(rules: Rules, selected_topics: Vec<TopicName>, budget: usize) -> Self {
        let (groups, events) = (BTreeMap::new(), VecDeque::new());
        let archive =
            Archive { groups, events, events_total: 0, span: None, bytes: 0, budget, density: None, floor: 0 };
        Self { analysis: Analysis::new(rules, selected_topics), archive, heard: None, clusters: Vec::new() }
    }

    pub fn apply(&mut self, observation: &Observation) {
        self.begin(observation);
        while self.work() {}
    }

    /// Like [`Self::apply`], but leaves a tick's assessments to [`Self::work`].
    pub fn begin(&mut self, observation: &Observation) {
        while self.work() {}
        let now = observation.answered;
        match *observation.fact {
            Fact::Tick(_) => self.archive.span = Some((self.archive.span.map_or(now, |span| span.0), now)),
            Fact::Failure(_) | Fact::Scan(_) => {}
            _ => self.heard = self.heard.max(Some(now)),
        }
        self.analysis.apply(observation, |update| self.archive.take(update));
        if matches!(*observation.fact, Fact::Tick(_)) {
            let state = self.analysis.cluster();
            let state = ClusterState {
                tick: Tick { looked_up: 0, ..state.tick },
                scan_began: Time::default(),
                ..state.clone()
            };
            if self.clusters.last().is_none_or(|(_, last)| **last != state) {
                self.clusters.drain(..self.clusters.len().saturating_sub(10_000));
                self.clusters.push((now, state.into()));
            }
            self.archive.keep_to_budget();
        }
    }

    /// Returns whether there was anything to do.
    pub fn work(&mut self) -> bool {
        self.analysis.work(|update| self.archive.take(update))
    }

    pub fn analysis(&self) -> &Analysis {
        &self.analysis
    }

    /// How far back it reaches, and its last tick.
    pub fn span(&self) -> Option<(Time, Time)> {
        self.archive.span
    }

    pub fn now(&self) -> Time {
        self.span().map_or(Time::default(), |span| span.1)
    }

    pub fn heard(&self) -> Option<Time> {
        self.heard
    }

    pub fn is_thinned(&self) -> bool {
        self.archive.density.is_some()
    }

    pub fn group_count(&self) -> usize {
        self.archive.groups.len()
    }

    pub fn bytes(&self) -> usize {
        self.archive.bytes
    }

    pub fn cluster_at(&self, at: Time) -> Arc<ClusterState> {
        let after = self.clusters.partition_point(|(time, _)| *time <= at);
        self.clusters.get(after.saturating_sub(1)).map(|(_, state)| state.clone()).unwrap_or_default()
    }

    /// By id.
    pub fn groups_at(&self, at: Time) -> impl Iterator<Item = &Arc<Summary>> {
        self.archive.groups.values().filter_map(move |past| past.at(at))
    }

    pub fn past(&self, group: &GroupId) -> Option<&Past> {
        self.archive.groups.get(group)
    }

    pub fn events_until(&self, at: Time) -> impl DoubleEndedIterator<Item = &Arc<Event>> + Clone {
        self.archive.events.range(..self.archive.events.partition_point(|event| event.time <= at))
    }

    /// How many events there have ever been, and those after the first `told` that are still kept.
    pub fn events_after(&self, told: u64) -> (u64, impl Iterator<Item = &Arc<Event>>) {
        let Archive { events, events_total, .. } = &self.archive;
        (*events_total, events.range(events.len().saturating_sub(events_total.saturating_sub(told) as usize)..))
    }
}

/// The events that get a line on a timeline, newest first: a finished rebalance is told by its last one.
pub fn timeline<'a>(events: impl DoubleEndedIterator<Item = &'a Arc<Event>>) -> impl Iterator<Item = &'a Arc<Event>> {
    let mut finished = foldhash::HashSet::default();
    events.rev().filter(move |event| {
        let is_state = matches!(event.kind, crate::analysis::EventKind::State { .. });
        let latest = is_state && finished.insert(&event.group);
        event.weight == Weight::Line || event.weight == Weight::Step && latest
    })
}

impl Archive {
    fn take(&mut self, update: Update) {
        let now = self.span.map_or(Time::default(), |span| span.1);
        match update {
            Update::Forgotten(id) => self.groups.get_mut(&id).into_iter().for_each(|past| past.forgotten = Some(now)),
            Update::Assessed { summary, events } => {
                let past = self.groups.entry(summary.id.clone()).or_default();
                self.bytes += past.add(now, summary);
                for event in events {
                    // An event counts from the tick that told it, so that going to its time shows its effect.
                    let event = Arc::new(Event { time: now, ..event });
                    self.bytes += past::event_bytes(&event);
                    past.events.push(event.clone());
                    self.events.push_back(event);
                    self.events_total += 1;
                }
            }
        }
    }

    fn keep_to_budget(&mut self) {
        let Some((began, now)) = self.span.filter(|_| self.bytes > self.budget.max(self.floor)) else { return };
        let target = self.budget / 4 * 3;
        let (mut density, mut reach) = (self.density.map_or(1024, |density| density * 2), began);
        // Events and turning points are never thinned, so past a point the oldest time has to go.
        for _ in 0..12 {
            self.groups.retain(|_, past| past.forgotten.is_none_or(|forgotten| forgotten > reach));
            self.bytes = self.groups.values_mut().map(|past| past.thin(now, density, reach)).sum();
            self.events.drain(..self.events.partition_point(|event| event.time < reach));
            if self.bytes <= target {
                break;
            } else if density > 2 {
                density = (density as usize * target / self.bytes / 2).max(2) as u32;
            } else {
                reach = reach + (now - reach) / 3;
            }
        }
        (self.density, self.span, self.floor) = (Some(density.min(1024)), Some((reach, now)), self.bytes / 4 * 5);
    }
}
