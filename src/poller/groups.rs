//! Asks for each group's commits and description, and searches for its coordinator when no listing names one.

use std::time::Duration;

use super::cadence::{ROUND, WATCHED_STATE};
use super::lanes::Lane;
use super::state::{Poller, Role, Timing, Turn, Urgency};

use crate::kafka::GroupType;
use crate::observation::{BrokerId, Cause, GroupId, Subject, Time};

/// Up to this many groups are cheap enough never to back off.
const FEW: usize = 50;
/// A sweep's group that moves turns up in a listing. It is searched for only when it has not for this long.
const SWEEP_SEARCH: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Question {
    Commits,
    /// Commits, put to every broker because the coordinator is not known. All but one refuse.
    Search,
    Describe(GroupType),
}

impl Question {
    pub fn is_for_commits(self) -> bool {
        !matches!(self, Self::Describe(_))
    }
}

/// One question about several groups of one broker.
pub struct Call {
    pub question: Question,
    pub urgency: Urgency,
    pub groups: Vec<GroupId>,
    /// It has as many groups as its lane allows, so its answer shows whether that is the right number.
    pub full: bool,
}

impl Poller {
    pub fn plan_groups(&mut self, now: Time) {
        let few = self.groups.len() <= FEW;
        let (round, interval) = (self.pace(Urgency::Routine), self.pace(Urgency::Urgent));
        let sweeping = self.role == Role::Sweep;
        let awaits_listings = self.lanes.values().any(Lane::awaits_first_listing);
        let listing_fails = self.lanes.values().any(Lane::answers_but_cannot_list);
        let answering = self.answering_brokers();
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
                if !group.is_listed_empty() && group.describe_cadence.is_due(now, describe_pace, self.started) {
                    group.describe_cadence.start(now);
                    due.push((broker, id.clone(), Question::Describe(GroupType::likely(group.protocol())), urgency));
                }
                continue;
            }
            let orphaned_for = now - *group.orphaned.get_or_insert(now);
            let left_to_listings = sweeping && group.listed.is_some() && !listing_fails;
            let may_be_listed =
                if left_to_listings { orphaned_for < SWEEP_SEARCH } else { sweeping && awaits_listings };
            if commits_due && now >= group.next_search && !may_be_listed {
                let unasked: Vec<_> = answering.iter().filter(|broker| !group.searching.contains(broker)).collect();
                group.searching.extend(unasked.iter().copied());
                due.extend(unasked.into_iter().map(|broker| (*broker, id.clone(), Question::Search, urgency)));
                group.next_search = now + if left_to_listings { SWEEP_SEARCH } else { commits_pace.min(ROUND) };
            }
        }
        // Neighbours by name tend to read the same topics, and come first on the screen.
        due.sort_unstable_by(|a, b| a.1.cmp(&b.1));
        for (broker, group, question, urgency) in due {
            self.enqueue(broker, group, question, urgency);
        }
    }

    pub fn ask_about(&mut self, broker: BrokerId, Call { question, urgency, groups, full }: Call) {
        let handle = self.handle;
        let asked_before = |id| self.groups.get(id).is_some_and(|group| group.has_been_asked(question));
        // In one look, commits that were read are asked for again only to confirm a loss.
        let confirms = self.job.one_look
            && question == Question::Commits
            && groups.iter().any(|id| self.groups.get(id).is_some_and(|group| group.failures == 0));
        let turn = Turn::after(!confirms && groups.iter().all(asked_before));
        if let Question::Describe(likely) = question {
            let call = async move { (handle.describe(broker, likely, &groups).await, groups) };
            self.ask_in_turn(turn, call, move |poller, timing, (answers, groups)| {
                poller.on_answers(broker, full, timing, &answers);
                groups.iter().zip(answers).for_each(|(id, answer)| poller.on_description(broker, id, timing, answer));
            });
        } else {
            let call = async move { (handle.commits(broker, &groups).await, groups) };
            self.ask_in_turn(turn, call, move |poller, timing, (answers, groups)| {
                poller.rounds[urgency as usize].awaited_commits -= groups.len();
                poller.on_answers(broker, full, timing, &answers);
                for (id, answer) in groups.iter().zip(answers) {
                    poller.on_commits(broker, id, question, timing, answer);
                }
            });
        }
    }

    /// Drops a call that was queued for a broker that has fallen silent.
    pub fn abandon(&mut self, broker: BrokerId, call: &Call) {
        let now = self.now();
        for id in &call.groups {
            self.rounds[call.urgency as usize].awaited_commits -= usize::from(call.question.is_for_commits());
            match (self.groups.get_mut(id), call.question) {
                (Some(group), Question::Describe(_)) => group.describe_cadence.retry_after(now, Duration::ZERO),
                (Some(group), Question::Commits) => group.commits_cadence.retry_after(now, Duration::ZERO),
                (Some(group), Question::Search) => group.searching.retain(|asked| *asked != broker),
                (None, _) => {}
            }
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
