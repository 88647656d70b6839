//! A lane for each broker: its listing, and a bounded window of group calls. A silent broker delays no other.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashSet;

use super::cadence::{Cadence, DENIED};
use super::groups::Question;
use super::state::{Poller, Role, Timing, Urgency};
use crate::kafka;
use crate::observation::{BrokerId, Cause, Fact, GroupId, Listed, Subject, Time};

/// Enough to keep a broker busy across a slow link, and few enough that an urgent call is not kept waiting.
const WINDOW: usize = 160;
const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Lane {
    /// While it is silent, one call at a time tries it, and nothing else is sent.
    pub silent: bool,
    pub listing: Cadence,
    pub retention: Cadence,
    /// What it listed last, once it has.
    pub listed: Option<HashSet<GroupId>>,
    pub in_flight: usize,
    queue: VecDeque<(GroupId, Question, Urgency)>,
}

impl Poller {
    pub fn enqueue(&mut self, broker: BrokerId, group: GroupId, question: Question, urgency: Urgency) {
        let queue = &mut self.lanes.entry(broker).or_default().queue;
        match urgency {
            Urgency::Urgent => queue.push_front((group, question, urgency)),
            Urgency::Routine => queue.push_back((group, question, urgency)),
        }
        if question != Question::Describe {
            self.rounds[urgency as usize].awaited_commits += 1;
        }
    }

    /// Moves what is queued for the rows on the screen to the front.
    pub fn promote_visible(&mut self) {
        for lane in self.lanes.values_mut() {
            let (mut first, rest): (VecDeque<_>, VecDeque<_>) =
                lane.queue.drain(..).partition(|(group, ..)| self.visible.contains(group));
            for (_, question, urgency) in &mut first {
                if *question != Question::Describe {
                    self.rounds[*urgency as usize].awaited_commits -= 1;
                    self.rounds[Urgency::Urgent as usize].awaited_commits += 1;
                }
                *urgency = Urgency::Urgent;
            }
            first.extend(rest);
            lane.queue = first;
        }
    }

    pub fn fill_lanes(&mut self) {
        let mut ready = Vec::new();
        for (broker, lane) in &mut self.lanes {
            let room = if lane.silent { 1 } else { WINDOW };
            let count = room.saturating_sub(lane.in_flight).min(lane.queue.len());
            lane.in_flight += count;
            ready.extend(lane.queue.drain(..count).map(|call| (*broker, call)));
        }
        for (broker, (group, question, urgency)) in ready {
            self.ask_about(broker, group, question, urgency);
        }
    }

    /// Notes whether `broker` answered at all. Its silence is one failure, however many groups it has.
    pub fn heard<T>(&mut self, broker: BrokerId, timing: Timing, result: &kafka::Result<T>) {
        let silent = matches!(result, Err(Cause::TimedOut));
        let Some(lane) = self.lanes.get_mut(&broker) else { return };
        let changed = std::mem::replace(&mut lane.silent, silent) != silent;
        if silent {
            for (group, question, urgency) in std::mem::take(&mut lane.queue) {
                self.abandon(&group, question, urgency);
            }
        }
        if changed && silent {
            let cause = self.handle.explain_silence(Some(broker));
            self.outbox.fail(timing.asked, timing.answered, Subject::Broker(broker), cause);
        }
        if changed && !silent {
            self.groups.values_mut().filter(|group| group.coordinator == Some(broker)).for_each(|group| group.hurry());
        }
        if changed || silent {
            self.metadata.hurry();
            self.replan |= changed;
        }
    }

    pub fn plan_listings(&mut self, now: Time) {
        let pace = self.pace(Urgency::Routine);
        // Nothing else would notice the return of a silent broker that has none of the watched groups.
        let lists = |lane: &Lane| self.role == Role::Sweep || (lane.silent && self.role == Role::Named);
        let due = self.lanes.iter().filter(|(id, lane)| {
            lists(lane) && self.metadata.brokers.contains(id) && lane.listing.is_due(now, pace, self.started)
        });
        for broker in due.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.lanes.entry(broker).or_default().listing.start(now);
            self.ask(self.handle.list_groups(broker), move |poller, timing, result| {
                poller.on_listing(broker, timing, result);
            });
        }
    }

    fn on_listing(&mut self, broker: BrokerId, timing: Timing, result: kafka::Result<Vec<Listed>>) {
        self.heard(broker, timing, &result);
        let listing = &mut self.lanes.entry(broker).or_default().listing;
        let mut groups = match result {
            Ok(groups) => groups,
            Err(cause) => {
                let lasting = matches!(cause, Cause::Denied | Cause::Unsupported);
                listing.retry_after(timing.answered, if lasting { DENIED } else { RETRY });
                if cause != Cause::TimedOut && self.role == Role::Sweep {
                    self.outbox.fail(timing.asked, timing.answered, Subject::Broker(broker), cause);
                }
                return;
            }
        };
        listing.finish(timing.asked, timing.answered);
        groups.retain(|listed| self.job.selection.admits(&listed.group));
        groups.sort_unstable_by(|a, b| a.group.cmp(&b.group));
        if self.role == Role::Sweep {
            self.take_listing(broker, &mut groups);
        }
        self.outbox.emit(timing.asked, timing.answered, Fact::Listing { broker, groups });
        self.replan = true;
    }

    fn take_listing(&mut self, broker: BrokerId, groups: &mut [Listed]) {
        for listed in groups.iter_mut() {
            let entry = self.groups.entry(listed.group.clone());
            // One copy of each name is enough.
            listed.group = entry.key().clone();
            entry.or_default().on_listed(broker, listed);
        }
        let now: HashSet<_> = groups.iter().map(|listed| listed.group.clone()).collect();
        let before = self.lanes.entry(broker).or_default().listed.take().unwrap_or_default();
        // Absence from a listing proves nothing: the coordinator is asked.
        for group in before.difference(&now) {
            if let Some(group) = self.groups.get_mut(group).filter(|group| group.coordinator == Some(broker)) {
                group.listed = None;
                group.hurry();
            }
        }
        self.lanes.entry(broker).or_default().listed = Some(now);
    }
}
