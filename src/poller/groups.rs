//! Each group's commits and description: often while they move or are looked at, rarely otherwise.

use std::sync::Arc;
use std::time::Duration;

use super::cadence::{Cadence, DENIED, QUIET, ROUND, WATCHED_STATE};
use super::state::{Poller, Role, Timing, Urgency};
use crate::kafka;
use crate::observation::{
    BrokerId, Cause, Description, Fact, GroupId, GroupState, Listed, Protocol, Subject, Time, TopicName, TopicOffsets,
};

/// Longer than any sane commit interval: so long after a change, a group still counts as lively.
const LIVELY: Duration = Duration::from_secs(300);
/// Up to this many groups are cheap enough never to back off.
const FEW: usize = 50;
/// Members can change with no state being seen. This pace catches a loop within a few turns.
const BUSY_GROUP_MEMBERS: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Question {
    Commits,
    /// Commits, put to every broker because the coordinator is not known. All but one refuse.
    Search,
    Describe,
}

#[derive(Default)]
pub struct Watched {
    pub coordinator: Option<BrokerId>,
    pub listed: Option<(Protocol, Option<GroupState>)>,
    pub commits: Option<Arc<Fact>>,
    pub description: Option<(Timing, Arc<Description>)>,
    /// librdkafka's own describe call fails on this group, or aborts.
    pub roster_only: bool,
    pub roster: Cadence,
    pub commits_cadence: Cadence,
    pub describe_cadence: Cadence,
    /// The roster has been asked for it by name.
    pub rostered: bool,
    /// It was called Dead, and the roster was then asked whether it is of another kind.
    pub awaits_kind: bool,
    unanswered_searches: usize,
    unchanged_commits: u32,
    failures: u32,
    commits_moved: Option<Time>,
    members_changed: Option<Time>,
}

impl Watched {
    pub fn hurry(&mut self) {
        self.unchanged_commits = 0;
        self.commits_cadence.hurry();
        self.describe_cadence.hurry();
    }

    pub fn on_listed(&mut self, broker: BrokerId, listed: &Listed) {
        let listed = Some((listed.protocol.clone(), listed.state));
        if self.coordinator.replace(broker) != Some(broker) {
            self.commits_cadence.release();
            self.describe_cadence.release();
        }
        if self.listed != listed {
            self.listed = listed;
            self.hurry();
        }
    }

    pub fn committed(&self) -> &[TopicOffsets] {
        match self.commits.as_deref() {
            Some(Fact::Commits { topics, .. }) => topics,
            _ => &[],
        }
    }

    /// With repeats.
    pub fn topics(&self) -> impl Iterator<Item = &TopicName> {
        let described = self.description.iter().flat_map(|(_, description)| description.topics());
        self.committed().iter().map(|offsets| &offsets.topic).chain(described)
    }

    pub fn is_backed_off(&self) -> bool {
        self.unchanged_commits > 1
    }

    pub fn on_input(&mut self) {
        self.unchanged_commits = 0;
        self.commits_cadence.hurry();
    }

    pub fn protocol(&self) -> Option<&Protocol> {
        self.listed.as_ref().map(|listed| &listed.0).or(self.description.as_ref().map(|known| &known.1.protocol))
    }

    fn commits_pace(&self, now: Time, round: Duration) -> Duration {
        if self.commits_moved.is_some_and(|moved| now - moved < LIVELY) {
            return round;
        }
        (ROUND * 2_u32.pow(self.unchanged_commits.min(4))).min(QUIET).max(round)
    }

    fn describe_pace(&self, now: Time, round: Duration) -> Duration {
        let lately = |time: Option<Time>| time.is_some_and(|time| now - time < LIVELY);
        let rebalancing = self.listed.as_ref().and_then(|listed| listed.1).is_some_and(GroupState::is_rebalancing);
        match () {
            () if rebalancing || lately(self.members_changed) => round,
            () if lately(self.commits_moved) => BUSY_GROUP_MEMBERS.max(round),
            // The roster covers classic groups at the quiet pace, and this is only for those that it misses.
            () if self.protocol() == Some(&Protocol::Classic) => (QUIET * 2).max(round),
            () => QUIET.max(round),
        }
    }

    fn retry_wait(&mut self, cause: &Cause, urgency: Urgency) -> Duration {
        self.failures += 1;
        match (cause, urgency) {
            (Cause::Denied | Cause::Unsupported, _) => DENIED,
            (_, Urgency::Urgent) => Duration::from_secs(1),
            // A listing that shows the group again ends this wait.
            (_, Urgency::Routine) => (ROUND * self.failures).min(QUIET),
        }
    }
}

impl Poller {
    pub fn plan_groups(&mut self, now: Time) {
        let few = self.groups.len() <= FEW;
        let (round, interval) = (self.pace(Urgency::Routine), self.pace(Urgency::Urgent));
        let listings_done = self.lanes.values().all(|lane| lane.listed.is_some() || !lane.listing.busy);
        let mut due = Vec::new();
        for (id, group) in &mut self.groups {
            let sweeping = self.role == Role::Sweep;
            if sweeping && self.wants.open.as_ref() == Some(id) {
                continue;
            }
            let urgency = if sweeping && !self.visible.contains(id) { Urgency::Routine } else { Urgency::Urgent };
            let (commits_pace, describe_pace) = match urgency {
                Urgency::Urgent if sweeping => (interval, round),
                Urgency::Urgent => (interval, WATCHED_STATE),
                Urgency::Routine if few => (round, round),
                Urgency::Routine => (group.commits_pace(now, round), group.describe_pace(now, round)),
            };
            let coordinator = group.coordinator.filter(|id| self.metadata.brokers.contains(id));
            let silent = coordinator.is_some_and(|id| self.lanes.get(&id).is_some_and(|lane| lane.silent));
            let commits_due = group.commits_cadence.is_due(now, commits_pace, self.started);
            match coordinator {
                Some(broker) if !silent => {
                    if commits_due {
                        group.commits_cadence.start(now);
                        due.push((broker, id.clone(), Question::Commits, urgency));
                    }
                    let listed_empty = matches!(group.listed, Some((_, Some(GroupState::Empty))));
                    if !listed_empty
                        && self.roster.lets_describe(group, self.role, self.job.aborts)
                        && group.describe_cadence.is_due(now, describe_pace, self.started)
                    {
                        group.describe_cadence.start(now);
                        due.push((broker, id.clone(), Question::Describe, urgency));
                    }
                }
                // When a sweep's group moves, a listing shows where to.
                _ if sweeping && (group.coordinator.is_some() || !listings_done) => {}
                _ if commits_due => {
                    let brokers = self.metadata.brokers.iter();
                    let idle =
                        |id: &&BrokerId| self.lanes.get(id).is_none_or(|lane| !lane.silent || lane.in_flight == 0);
                    let before = due.len();
                    due.extend(brokers.filter(idle).map(|broker| (*broker, id.clone(), Question::Search, urgency)));
                    group.unanswered_searches += due.len() - before;
                    group.commits_cadence.start(now);
                    // A silent broker must not keep the others from being asked again.
                    group.commits_cadence.retry_after(now, if sweeping { QUIET / 2 } else { interval.min(ROUND) });
                }
                _ => {}
            }
        }
        // Neighbours by name tend to read the same topics, and come first on the screen.
        due.sort_unstable_by(|a, b| a.1.cmp(&b.1));
        for (broker, group, question, urgency) in due {
            self.enqueue(broker, group, question, urgency);
        }
    }

    pub fn ask_about(&mut self, broker: BrokerId, group: GroupId, question: Question, urgency: Urgency) {
        let (handle, id) = (self.handle, group.clone());
        if question == Question::Describe {
            self.ask(async move { handle.describe_group(broker, &id).await }, move |poller, timing, result| {
                poller.on_answer(broker, timing, &result);
                poller.on_description(broker, &group, timing, result);
            });
        } else {
            self.ask(async move { handle.commits(broker, &id).await }, move |poller, timing, result| {
                poller.rounds[urgency as usize].awaited_commits -= 1;
                poller.on_answer(broker, timing, &result);
                poller.on_commits(broker, &group, question, timing, result);
            });
        }
    }

    fn on_answer<T>(&mut self, broker: BrokerId, timing: Timing, result: &kafka::Result<T>) {
        self.lanes.entry(broker).or_default().in_flight -= 1;
        self.heard(broker, timing, result);
    }

    /// Drops a call that was queued for a broker that has fallen silent.
    pub fn abandon(&mut self, id: &GroupId, question: Question, urgency: Urgency) {
        if question != Question::Describe {
            self.rounds[urgency as usize].awaited_commits -= 1;
        }
        let now = self.now();
        match (self.groups.get_mut(id), question) {
            (Some(group), Question::Describe) => group.describe_cadence.retry_after(now, Duration::ZERO),
            (Some(group), Question::Commits) => group.commits_cadence.retry_after(now, Duration::ZERO),
            (Some(group), Question::Search) => group.unanswered_searches = group.unanswered_searches.saturating_sub(1),
            (None, _) => {}
        }
    }

    fn on_commits(
        &mut self,
        coordinator: BrokerId,
        id: &GroupId,
        question: Question,
        timing: Timing,
        result: kafka::Result<Vec<TopicOffsets>>,
    ) {
        let urgency = self.urgency(id);
        let Some(group) = self.groups.get_mut(id) else { return };
        if question == Question::Search {
            group.unanswered_searches = group.unanswered_searches.saturating_sub(1);
            let found = group.commits_cadence.asked.is_some() && group.failures == 0 && group.coordinator.is_some();
            match &result {
                Ok(_) => {
                    group.coordinator = Some(coordinator);
                    group.describe_cadence.release();
                    group.commits_cadence.start(timing.asked);
                    self.replan = true;
                }
                Err(Cause::Denied) => {}
                Err(_) if found || group.unanswered_searches > 0 => return,
                Err(_) => return self.on_no_coordinator(id, timing),
            }
        }
        let mut topics = match result {
            Ok(topics) => topics,
            Err(cause) => {
                let wait = group.retry_wait(&cause, urgency);
                group.commits_cadence.retry_after(timing.answered, wait);
                return self.on_group_failure(id, timing, cause);
            }
        };
        group.failures = 0;
        group.commits_cadence.finish(timing.asked, timing.answered);
        for offsets in &mut topics {
            if let Some((name, _)) = self.topics.get_key_value(&offsets.topic) {
                offsets.topic = name.clone();
            }
        }
        let moved = group.commits.is_some() && group.committed() != topics;
        let fact = Fact::Commits { group: id.clone(), coordinator, topics };
        let changed = group.commits.as_deref() != Some(&fact);
        let fact = group.commits.take().filter(|_| !changed).unwrap_or_else(|| fact.into());
        self.outbox.emit(timing.asked, timing.answered, fact.clone());
        group.commits = Some(fact);
        group.unchanged_commits = if changed { 0 } else { group.unchanged_commits + 1 };
        if moved {
            group.commits_moved = Some(timing.answered);
        }
        if changed || urgency == Urgency::Urgent {
            self.need_edges_of(id, urgency);
        }
    }

    fn on_no_coordinator(&mut self, id: &GroupId, timing: Timing) {
        let Some(group) = self.groups.get_mut(id) else { return };
        let blind = self.lanes.values().any(|lane| lane.silent);
        // A cluster that has never had a group has no coordinators at all.
        if group.commits.is_none() && !blind && self.metadata.has_offsets_topic == Some(false) {
            let (group, coordinator) = (id.clone(), BrokerId(-1));
            let description = Arc::new(Description::memberless(Protocol::Simple, Some(GroupState::Dead)));
            let commits = Fact::Commits { group: group.clone(), coordinator, topics: Vec::new() };
            self.outbox.emit(timing.asked, timing.answered, commits);
            self.outbox.emit(timing.asked, timing.answered, Fact::Description { group, coordinator, description });
        } else if group.coordinator.is_none() {
            self.on_group_failure(id, timing, Cause::NoCoordinator);
        }
    }

    fn on_group_failure(&mut self, id: &GroupId, timing: Timing, cause: Cause) {
        if let (Cause::NoCoordinator, Some(group)) = (&cause, self.groups.get_mut(id)) {
            group.coordinator = None;
            self.metadata.hurry();
        }
        // A time-out has been reported as the broker's.
        if cause != Cause::TimedOut {
            self.outbox.fail(timing.asked, timing.answered, Subject::Group(id.clone()), cause);
        }
    }

    fn on_description(&mut self, broker: BrokerId, id: &GroupId, timing: Timing, result: kafka::Result<Description>) {
        let urgency = self.urgency(id);
        let Some(group) = self.groups.get_mut(id) else { return };
        group.describe_cadence.finish(timing.asked, timing.answered);
        match result {
            Ok(description) if description.state == Some(GroupState::Dead) => self.on_dead(broker, id, timing),
            Ok(description) => {
                group.awaits_kind = false;
                self.describe(broker, id, timing, description);
            }
            Err(cause @ (Cause::Denied | Cause::NoCoordinator | Cause::TimedOut | Cause::Unsupported)) => {
                let wait = group.retry_wait(&cause, urgency);
                group.describe_cadence.retry_after(timing.answered, wait);
                // Without the call, the commits are still worth showing.
                if cause != Cause::Unsupported {
                    self.on_group_failure(id, timing, cause);
                }
            }
            // Assignments that librdkafka cannot decode, or a protocol that is not a consumer's.
            Err(_) => {
                group.roster_only = true;
                group.roster.release();
                self.replan = true;
            }
        }
    }

    /// Share and streams groups are called Dead too, and only the roster tells them from a missing group.
    fn on_dead(&mut self, broker: BrokerId, id: &GroupId, timing: Timing) {
        let Some(group) = self.groups.get_mut(id) else { return };
        group.describe_cadence.retry_after(timing.answered, self.job.interval);
        if group.description.is_none() && group.listed.is_none() && !group.awaits_kind {
            group.roster.release();
            group.describe_cadence.release();
            (group.roster_only, group.awaits_kind) = (true, true);
            self.replan = true;
            return;
        }
        let empty_handed = group.commits.is_some() && group.committed().is_empty();
        group.commits_cadence.hurry();
        self.describe(broker, id, timing, Description::memberless(Protocol::Simple, Some(GroupState::Dead)));
        if empty_handed && self.role == Role::Sweep && !self.job.selection.groups.contains(id) {
            self.groups.remove(id);
        }
    }

    /// Emits a description, with what only the other call tells carried over from the last one.
    pub fn describe(&mut self, coordinator: BrokerId, id: &GroupId, timing: Timing, mut description: Description) {
        let urgency = self.urgency(id);
        let Some(group) = self.groups.get_mut(id) else { return };
        let last = group.description.take().map(|(_, last)| last);
        for member in &mut description.members {
            if let Some(before) = last.as_ref().and_then(|last| last.member(&member.id)) {
                member.instance_id = member.instance_id.take().or_else(|| before.instance_id.clone());
                // A new subscription brings a new assignment, which makes the old one void.
                if member.subscription.is_none() && member.assignment == before.assignment {
                    member.subscription.clone_from(&before.subscription);
                }
            }
        }
        let changed = last.as_deref() != Some(&description);
        if changed && last.is_some() {
            group.members_changed = Some(timing.answered);
        }
        let description = last.filter(|_| !changed).unwrap_or_else(|| description.into());
        group.description = Some((timing, description.clone()));
        self.outbox.emit(
            timing.asked,
            timing.answered,
            Fact::Description { group: id.clone(), coordinator, description },
        );
        if changed {
            self.need_new_topics_of(id, urgency);
            self.replan |= self.role != Role::Sweep;
        }
    }
}
