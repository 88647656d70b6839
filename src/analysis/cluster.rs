//! What is known of the cluster as a whole, and which parts of it cannot be read.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::observation::{BrokerId, Cause, Cluster, Fact, Failure, Observation, Scan, Subject, Tick, Time};

#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    pub failure: Arc<Failure>,
    pub since: Time,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ClusterState {
    /// `None` until the cluster has answered once.
    pub cluster: Option<Cluster>,
    pub tick: Tick,
    /// Since when every broker has been answering, after a first sweep. Groups found before then are not new.
    pub settled_since: Option<Time>,
    /// The cluster as a whole does not answer, or there is no collector to ask it.
    pub unreachable: Option<Problem>,
    /// The collector has ended, and its successor has not been heard from yet.
    pub restarting: bool,
    pub failing_brokers: BTreeMap<BrokerId, Problem>,
    /// Brokers that answered a listing with an error. Their groups may be missing, whatever else they answer.
    pub failed_listings: BTreeMap<BrokerId, Problem>,
    pub offsets_retention: BTreeMap<BrokerId, Duration>,
    pub scan: Option<Scan>,
    pub scan_began: Time,
}

impl ClusterState {
    /// Returns whether groups must be assessed again.
    pub(super) fn apply(&mut self, observation: &Observation) -> bool {
        let problem = |failure: &Failure| Problem { failure: Arc::new(failure.clone()), since: observation.asked };
        match &*observation.fact {
            Fact::Tick(tick) => {
                let settled = tick.swept && self.problems().next().is_none() && self.hidden_groups().is_none();
                self.settled_since = settled.then(|| self.settled_since.unwrap_or(observation.answered));
                self.restarting = false;
            }
            Fact::Cluster(cluster) => {
                self.cluster = Some(cluster.clone());
                return self.unreachable.take().is_some();
            }
            Fact::Listing { broker, .. } => {
                self.failed_listings.remove(broker);
                return self.failing_brokers.remove(broker).is_some();
            }
            Fact::Commits { coordinator: broker, .. } | Fact::Offsets { leader: broker, .. } => {
                return self.failing_brokers.remove(broker).is_some();
            }
            Fact::OffsetsRetention { broker, retention } => {
                return self.offsets_retention.insert(*broker, *retention) != Some(*retention);
            }
            Fact::Scan(scan) => {
                self.scan_began = observation.asked;
                // Estimates that were held back for it now stand.
                return self.scan.replace(*scan) != Some(*scan)
                    && matches!(scan, Scan::Denied | Scan::OverBudget | Scan::Failed);
            }
            Fact::Failure(failure) => match failure.subject {
                Subject::Cluster | Subject::Collector => {
                    self.restarting = failure.subject == Subject::Collector;
                    let before = self.unreachable.take();
                    let since = before.as_ref().map_or(observation.asked, |before| before.since);
                    self.unreachable = Some(Problem { since, ..problem(failure) });
                    return before.is_none();
                }
                Subject::Broker(broker) => {
                    let silent = matches!(failure.cause, Cause::TimedOut | Cause::Connect { .. });
                    let brokers = if silent { &mut self.failing_brokers } else { &mut self.failed_listings };
                    let is_new = !brokers.contains_key(&broker);
                    brokers.entry(broker).or_insert_with(|| problem(failure));
                    return is_new;
                }
                _ => {}
            },
            _ => {}
        }
        false
    }

    /// Why a group with this coordinator cannot be read now.
    pub(super) fn problem_of(&self, coordinator: Option<BrokerId>, rests_on_listing: bool) -> Option<&Problem> {
        let unlisted = |broker| self.failed_listings.get(&broker).filter(|_| rests_on_listing);
        coordinator
            .and_then(|broker| self.failing_brokers.get(&broker).or_else(|| unlisted(broker)))
            .or(self.unreachable.as_ref())
    }

    /// Failing brokers that the cluster still counts as its own. One that has left matters only through
    /// the groups and partitions that nobody took over.
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        let is_member = |broker| self.cluster.as_ref().is_none_or(|cluster| cluster.brokers.contains(broker));
        let others = self.failed_listings.iter().filter(|(broker, _)| !self.failing_brokers.contains_key(broker));
        let brokers = self.failing_brokers.iter().chain(others).filter(move |(broker, _)| is_member(broker));
        self.unreachable.iter().chain(brokers.map(|(_, problem)| problem))
    }

    /// A sentence on groups that no broker can list, if there may be any.
    pub fn hidden_groups(&self) -> Option<String> {
        let count = self.cluster.as_ref().map(|cluster| cluster.leaderless_coordinators).filter(|count| *count > 0)?;
        Some(format!("__consumer_offsets has no leader for {count} of its partitions, so groups may be missing"))
    }
}
