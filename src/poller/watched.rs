//! What a poller knows of one group, and how often that group is worth asking about.

use std::sync::Arc;
use std::time::Duration;

use super::cadence::{Cadence, DENIED, QUIET, ROUND};
use super::groups::Question;

use super::state::Urgency;
use crate::observation::{
    BrokerId, Cause, Description, Fact, GroupState, Listed, Protocol, Time, TopicName, TopicOffsets,
};

/// Longer than any sane commit interval: so long after a change, a group still counts as lively.
const LIVELY: Duration = Duration::from_mins(5);
/// Members can change with no state being seen. This pace catches a loop within a few turns.
const BUSY_GROUP_MEMBERS: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Watched {
    pub coordinator: Option<BrokerId>,
    pub listed: Option<(Protocol, Option<GroupState>)>,
    pub commits: Option<Arc<Fact>>,
    pub description: Option<Arc<Description>>,
    pub commits_cadence: Cadence,
    pub describe_cadence: Cadence,
    /// The brokers that have yet to say whether they coordinate it.
    pub searching: Vec<BrokerId>,
    /// Apart from the commits' cadence, so that a search holds up neither the next one nor a coordinator that is back.
    pub next_search: Time,
    /// Since when its coordinator has been out of reach.
    pub orphaned: Option<Time>,
    pub unchanged_commits: u32,
    pub failures: u32,
    pub commits_moved: Option<Time>,
    pub members_changed: Option<Time>,
}

impl Watched {
    pub fn hurry(&mut self) {
        self.hurry_commits();
        self.describe_cadence.hurry();
    }

    /// Ends any wait after a failure.
    pub fn release(&mut self) {
        self.next_search = Time::default();
        self.commits_cadence.release();
        self.describe_cadence.release();
    }

    /// Returns whether this broker did not list it before.
    pub fn on_listed(&mut self, broker: BrokerId, listed: &Listed) -> bool {
        let listed = Some((listed.protocol.clone(), listed.state));
        // Brokers list only what may be described, so a group that is back in the listing is no longer denied.
        let anew = self.coordinator.replace(broker) != Some(broker) || self.listed.is_none();
        if anew {
            self.release();
        }
        // Whatever kept its last members from being read went with them.
        if self.is_listed_empty() {
            self.describe_cadence.release();
        }
        if self.listed != listed {
            self.listed = listed;
            self.hurry();
        }
        anew
    }

    pub fn committed(&self) -> &[TopicOffsets] {
        match self.commits.as_deref() {
            Some(Fact::Commits { topics, .. }) => topics,
            _ => &[],
        }
    }

    /// With repeats.
    pub fn topics(&self) -> impl Iterator<Item = &TopicName> {
        let described = self.description.iter().flat_map(|description| description.topics());
        self.committed().iter().map(|offsets| &offsets.topic).chain(described)
    }

    pub fn is_backed_off(&self) -> bool {
        self.unchanged_commits > 0
    }

    pub fn hurry_commits(&mut self) {
        self.unchanged_commits = 0;
        self.commits_cadence.hurry();
    }

    pub fn protocol(&self) -> Option<&Protocol> {
        self.listed.as_ref().map(|listed| &listed.0).or(self.description.as_ref().map(|known| &known.protocol))
    }

    /// A listing says all there is to say about an Empty group.
    pub fn is_listed_empty(&self) -> bool {
        matches!(self.listed, Some((_, Some(GroupState::Empty))))
    }

    pub fn has_been_asked(&self, question: Question) -> bool {
        self.failures > 0 || if question.is_for_commits() { self.commits.is_some() } else { self.description.is_some() }
    }

    pub fn is_known_to_have_no_commits(&self) -> bool {
        self.commits.is_some() && self.committed().is_empty()
    }

    pub fn commits_pace(&self, now: Time, round: Duration) -> Duration {
        if self.commits_moved.is_some_and(|moved| now - moved < LIVELY) {
            return round;
        }
        (ROUND * 4_u32.pow(self.unchanged_commits.min(2))).min(QUIET).max(round)
    }

    pub fn describe_pace(&self, now: Time, round: Duration) -> Duration {
        let lately = |time: Option<Time>| time.is_some_and(|time| now - time < LIVELY);
        let rebalancing = self.listed.as_ref().and_then(|listed| listed.1).is_some_and(GroupState::is_rebalancing);
        match () {
            () if rebalancing || lately(self.members_changed) => round,
            () if lately(self.commits_moved) => BUSY_GROUP_MEMBERS.max(round),
            () => QUIET.max(round),
        }
    }

    pub fn on_commits_failure(&mut self, cause: &Cause, urgency: Urgency, now: Time) {
        self.failures += 1;
        retry(&mut self.commits_cadence, cause, urgency, self.failures, now);
    }

    pub fn on_describe_failure(&mut self, cause: &Cause, urgency: Urgency, now: Time) {
        self.failures += 1;
        retry(&mut self.describe_cadence, cause, urgency, self.failures, now);
    }
}

/// Ends a failed attempt, and sets the time of the next.
fn retry(cadence: &mut Cadence, cause: &Cause, urgency: Urgency, failures: u32, now: Time) {
    match (cause, urgency) {
        (Cause::Denied | Cause::HiddenTopic, _) => cadence.deny(now),
        (Cause::Unsupported, _) => cadence.retry_after(now, DENIED),
        // A silent broker is spared by its lane, and its groups are wanted as soon as it is back.
        (Cause::TimedOut, _) | (_, Urgency::Urgent) => cadence.retry_after(now, Duration::from_secs(1)),
        (Cause::Loading, Urgency::Routine) => cadence.retry_after(now, ROUND),
        // A listing that shows the group somewhere else ends this wait.
        (_, Urgency::Routine) => cadence.retry_after(now, (ROUND * failures).min(QUIET)),
    }
}
