//! What to make of a group's commits, and of the answers to a search for its coordinator.

use std::sync::Arc;

use super::groups::Question;
use super::logs::Topic;
use super::state::{Poller, Timing, Urgency};
use crate::kafka;
use crate::observation::{BrokerId, Cause, Description, Fact, GroupId, GroupState, Protocol, Subject, TopicOffsets};

impl Poller {
    pub fn on_commits(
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
                // Only its coordinator says that a group is loading.
                Ok(_) | Err(Cause::Loading) => {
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
                group.on_commits_failure(&cause, urgency, timing.answered);
                return self.on_group_failure(id, timing, cause);
            }
        };
        group.failures = 0;
        self.metadata.has_met_a_group = true;
        group.commits_cadence.finish(timing.asked, timing.answered);
        for offsets in &mut topics {
            if let Some((name, _)) = self.topics.get_key_value(&offsets.topic) {
                offsets.topic = name.clone();
            }
        }
        let is_overtaken = |commits: &TopicOffsets| {
            self.topics.get(&commits.topic).is_some_and(|topic| topic.has_overtaken(commits, timing.asked))
        };
        if topics.iter().any(is_overtaken) {
            group.commits_cadence.release();
            self.replan = true;
        }
        let moved = group.commits.is_some() && group.committed() != topics;
        let is_grown = |offsets: &&TopicOffsets| {
            moved && names_a_new_partition(offsets, group.committed(), self.topics.get(&offsets.topic))
        };
        let grown: Vec<_> = topics.iter().filter(is_grown).map(|offsets| offsets.topic.clone()).collect();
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
        for name in &grown {
            self.need_leaders_of(name);
        }
    }

    fn on_no_coordinator(&mut self, id: &GroupId, timing: Timing) {
        let blind = self.lanes.values().any(|lane| lane.silent);
        if !blind && self.groups.get(id).is_some_and(|group| group.commits.is_none()) && !self.knows_offsets_topic() {
            return;
        }
        let Some(group) = self.groups.get_mut(id) else { return };
        // A cluster that has never had a group has no coordinators at all.
        if !blind && !self.metadata.has_met_a_group && self.metadata.has_offsets_topic == Some(false) {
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
}

/// Brokers take commits only for partitions that exist, so a first commit past the last known one outdates the metadata.
fn names_a_new_partition(offsets: &TopicOffsets, before: &[TopicOffsets], topic: Option<&Topic>) -> bool {
    let (Some(&(last, _)), Some(leaders)) = (offsets.offsets.last(), topic.and_then(|topic| topic.leaders.as_ref()))
    else {
        return false;
    };
    last as usize >= leaders.len() && !before.iter().any(|old| old.topic == offsets.topic && old.get(last).is_some())
}
