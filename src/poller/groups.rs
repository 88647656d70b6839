//! Asks for each group's commits and description, and finds its coordinator when no listing names one.

use std::sync::Arc;
use std::time::Duration;

use super::cadence::{ROUND, WATCHED_STATE};
use super::lanes::Lane;
use super::state::{Poller, Role, Timing, Turn, Urgency};
use super::watched::Watched;
use crate::kafka;
use crate::observation::{
    BrokerId, Cause, Description, Fact, GroupId, GroupState, Protocol, Subject, Time, TopicOffsets,
};

/// Up to this many groups are cheap enough never to back off.
const FEW: usize = 50;
/// A sweep's group that moves turns up in a listing. It is searched for only when it has not for this long.
const SWEEP_SEARCH: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Question {
    Commits,
    /// Commits, put to every broker because the coordinator is not known. All but one refuse.
    Search,
    Describe,
}

impl Poller {
    pub fn plan_groups(&mut self, now: Time) {
        let few = self.groups.len() <= FEW;
        let (round, interval) = (self.pace(Urgency::Routine), self.pace(Urgency::Urgent));
        let sweeping = self.role == Role::Sweep;
        let awaits_listings = self.lanes.values().any(Lane::awaits_first_listing);
        let answering = self.answering_brokers();
        let describing = self.describing(now);
        let mut due = Vec::new();
        for (id, group) in &mut self.groups {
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
            let commits_due = group.commits_cadence.is_due(now, commits_pace, self.started);
            if let Some(broker) = group.coordinator.filter(|broker| answering.contains(broker)) {
                group.orphaned = None;
                if commits_due {
                    group.commits_cadence.start(now);
                    due.push((broker, id.clone(), Question::Commits, urgency));
                }
                if !group.is_listed_empty()
                    && describing.allows(group)
                    && group.describe_cadence.is_due(now, describe_pace, self.started)
                {
                    group.describe_cadence.start(now);
                    due.push((broker, id.clone(), Question::Describe, urgency));
                }
                continue;
            }
            let orphaned_for = now - *group.orphaned.get_or_insert(now);
            let may_be_listed = if group.listed.is_some() { orphaned_for < SWEEP_SEARCH } else { awaits_listings };
            if commits_due && now >= group.next_search && !(sweeping && may_be_listed) {
                let unasked: Vec<_> = answering.iter().filter(|broker| !group.searching.contains(broker)).collect();
                group.searching.extend(unasked.iter().copied());
                due.extend(unasked.into_iter().map(|broker| (*broker, id.clone(), Question::Search, urgency)));
                let rare = sweeping && !self.job.selection.groups.contains(id);
                group.next_search = now + if rare { SWEEP_SEARCH } else { interval.min(ROUND) };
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
        let known = self.groups.get(&group);
        if question == Question::Describe {
            let turn = Turn::after(known.is_some_and(Watched::has_been_described));
            self.ask_in_turn(
                turn,
                async move { handle.describe_group(broker, &id).await },
                move |poller, timing, result| {
                    poller.on_answer(broker, timing, &result);
                    poller.on_description(broker, &group, timing, result);
                },
            );
        } else {
            let turn = Turn::after(known.is_some_and(|group| group.commits.is_some() || group.failures > 0));
            self.ask_in_turn(turn, async move { handle.commits(broker, &id).await }, move |poller, timing, result| {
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
    pub fn abandon(&mut self, broker: BrokerId, id: &GroupId, question: Question, urgency: Urgency) {
        if question != Question::Describe {
            self.rounds[urgency as usize].awaited_commits -= 1;
        }
        let now = self.now();
        match (self.groups.get_mut(id), question) {
            (Some(group), Question::Describe) => group.describe_cadence.retry_after(now, Duration::ZERO),
            (Some(group), Question::Commits) => group.commits_cadence.retry_after(now, Duration::ZERO),
            (Some(group), Question::Search) => group.searching.retain(|asked| *asked != broker),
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
            group.searching.retain(|asked| *asked != coordinator);
            match &result {
                Ok(_) => {
                    group.coordinator = Some(coordinator);
                    group.describe_cadence.release();
                    group.commits_cadence.start(timing.asked);
                    self.replan = true;
                }
                Err(Cause::Denied) => {}
                Err(_) if group.coordinator.is_some() || !group.searching.is_empty() => return,
                Err(_) => return self.on_no_coordinator(id, timing),
            }
        }
        let mut topics = match result {
            Ok(topics) => topics,
            Err(cause) => {
                group.on_failure(question, &cause, urgency, timing.answered);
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
        let blind = self.lanes.values().any(|lane| lane.silent);
        if !blind && self.groups.get(id).is_some_and(|group| group.commits.is_none()) && !self.knows_offsets_topic() {
            return;
        }
        let Some(group) = self.groups.get_mut(id) else { return };
        // A cluster that has never had a group has no coordinators at all.
        if group.commits.is_none() && !blind && self.metadata.has_offsets_topic == Some(false) {
            let (group, coordinator) = (id.clone(), BrokerId(-1));
            let description = Arc::new(Description::memberless(Protocol::Simple, Some(GroupState::Dead)));
            let commits = Fact::Commits { group: group.clone(), coordinator, topics: Vec::new() };
            self.outbox.emit(timing.asked, timing.answered, commits);
            self.outbox.emit(timing.asked, timing.answered, Fact::Description { group, coordinator, description });
        } else {
            group.failures += 1;
            self.metadata.hurry();
            self.outbox.fail(timing.asked, timing.answered, Subject::Group(id.clone()), Cause::NoCoordinator);
        }
    }

    pub fn on_group_failure(&mut self, id: &GroupId, timing: Timing, cause: Cause) {
        if let (Cause::NoCoordinator, Some(group)) = (&cause, self.groups.get_mut(id)) {
            group.coordinator = None;
            self.metadata.hurry();
            self.hurry_listings();
        }
        // A time-out has been reported as the broker's.
        if cause != Cause::TimedOut {
            self.outbox.fail(timing.asked, timing.answered, Subject::Group(id.clone()), cause);
        }
    }
}
