//! A lane for each broker: its listing, and a bounded window of group calls. A silent broker delays no other.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashSet;

use super::cadence::{Cadence, DENIED, ROUND};
use super::groups::Question;
use super::state::{Poller, Role, Timing, Turn, Urgency};
use super::watched::Watched;
use crate::kafka;
use crate::observation::{BrokerId, Cause, Fact, GroupId, Listed, Subject, Time};

/// Enough to keep a broker busy across a slow link, and few enough that an urgent call is not kept waiting.
const WINDOW: usize = 160;
const RETRY: Duration = Duration::from_secs(1);
/// However many groups go astray, a broker is not asked for its listing more often.
const LISTING_REST: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Lane {
    /// While it is silent, one listing at a time tries it, and nothing else is sent.
    pub silent: bool,
    /// When the newest of the calls that it has answered was sent.
    answered_up_to: Time,
    /// It has been reported as failing, so its groups count as unknown until they are read again.
    reported: bool,
    pub listing: Cadence,
    pub retention: Cadence,
    /// What it listed last, once it has.
    pub listed: Option<HashSet<GroupId>>,
    pub in_flight: usize,
    queue: VecDeque<(GroupId, Question, Urgency)>,
}

impl Lane {
    pub fn awaits_first_listing(&self) -> bool {
        self.listed.is_none() && self.listing.busy && !self.silent
    }
}

impl Poller {
    /// Whether `broker` is in the cluster and, as far as is known, answers.
    pub fn answers(&self, broker: BrokerId) -> bool {
        self.metadata.brokers.contains(&broker) && self.lanes.get(&broker).is_some_and(|lane| !lane.silent)
    }

    pub fn answering_brokers(&self) -> Vec<BrokerId> {
        self.metadata.brokers.iter().copied().filter(|broker| self.answers(*broker)).collect()
    }

    /// Groups have moved, or are about to.
    pub fn hurry_listings(&mut self) {
        self.lanes.values_mut().for_each(|lane| lane.listing.hurry());
    }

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
            let count = WINDOW.saturating_sub(lane.in_flight).min(lane.queue.len());
            lane.in_flight += count;
            ready.extend(lane.queue.drain(..count).map(|call| (*broker, call)));
        }
        for (broker, (group, question, urgency)) in ready {
            self.ask_about(broker, group, question, urgency);
        }
    }

    /// Notes whether `broker` answered at all. Its silence is one failure, however many groups it has.
    pub fn heard<T>(&mut self, broker: BrokerId, timing: Timing, result: &kafka::Result<T>) {
        let is_member = self.metadata.brokers.contains(&broker);
        let Some(lane) = self.lanes.get_mut(&broker) else { return };
        if matches!(result, Err(Cause::TimedOut)) {
            // A call that was lost in an outage says nothing once a later one has been answered.
            if timing.asked >= lane.answered_up_to {
                self.on_silence(broker, timing);
            }
        } else if is_member {
            lane.answered_up_to = lane.answered_up_to.max(timing.asked);
            if std::mem::take(&mut lane.silent) {
                self.on_return(broker);
            }
        }
    }

    pub fn on_silence(&mut self, broker: BrokerId, timing: Timing) {
        let lane = self.lanes.entry(broker).or_default();
        let queued = std::mem::take(&mut lane.queue);
        if !std::mem::replace(&mut lane.silent, true) {
            self.hurry_listings();
            self.need_edges_led_by(broker);
            self.replan = true;
        }
        for (group, question, urgency) in queued {
            self.abandon(broker, &group, question, urgency);
        }
        self.metadata.hurry();
        self.report_broker(broker, timing, self.handle.explain_silence(Some(broker)));
    }

    /// The poller of the open group speaks for that group alone: its connection may be the only one that failed.
    fn report_broker(&mut self, broker: BrokerId, timing: Timing, cause: Cause) {
        self.lanes.entry(broker).or_default().reported = true;
        if self.role != Role::Open {
            return self.outbox.fail(timing.asked, timing.answered, Subject::Broker(broker), cause);
        }
        for (id, _) in self.groups.iter().filter(|(_, group)| group.coordinator == Some(broker)) {
            self.outbox.fail(timing.asked, timing.answered, Subject::Group(id.clone()), Cause::NoCoordinator);
        }
    }

    fn on_return(&mut self, broker: BrokerId) {
        self.groups.values_mut().filter(|group| group.coordinator == Some(broker)).for_each(Watched::hurry);
        self.need_edges_led_by(broker);
        self.metadata.hurry();
        self.replan = true;
    }

    pub fn plan_listings(&mut self, now: Time) {
        let pace = self.pace(Urgency::Routine);
        let due = self.lanes.iter().filter(|(id, lane)| {
            let wanted = self.role == Role::Sweep || lane.reported;
            wanted && self.metadata.brokers.contains(id) && lane.listing.is_due(now, pace, self.started)
        });
        for broker in due.map(|(id, _)| *id).collect::<Vec<_>>() {
            let listing = &mut self.lanes.entry(broker).or_default().listing;
            let turn = Turn::after(listing.asked.is_some());
            listing.start(now);
            self.ask_in_turn(turn, self.handle.list_groups(broker), move |poller, timing, result| {
                poller.on_listing(broker, timing, result);
            });
        }
    }

    fn on_listing(&mut self, broker: BrokerId, timing: Timing, result: kafka::Result<Vec<Listed>>) {
        self.heard(broker, timing, &result);
        self.replan = true;
        let lane = self.lanes.entry(broker).or_default();
        let mut groups = match result {
            Ok(groups) => groups,
            Err(cause) => {
                let lasting = matches!(cause, Cause::Denied | Cause::Unsupported);
                lane.listing.retry_after(timing.answered, if lasting { DENIED } else { RETRY });
                if cause != Cause::TimedOut && self.role == Role::Sweep {
                    self.report_broker(broker, timing, cause);
                }
                return;
            }
        };
        lane.listing.rest(timing.answered, (timing.answered - timing.asked).clamp(LISTING_REST, ROUND / 2));
        if std::mem::take(&mut lane.reported) {
            self.on_return(broker);
        }
        // The sweep beside it tells what the brokers list.
        if self.role == Role::Open {
            return;
        }
        groups.retain(|listed| self.job.selection.admits(&listed.group));
        groups.sort_unstable_by(|a, b| a.group.cmp(&b.group));
        if self.role == Role::Sweep {
            self.take_listing(broker, &mut groups);
        }
        self.outbox.emit(timing.asked, timing.answered, Fact::Listing { broker, groups });
    }

    fn take_listing(&mut self, broker: BrokerId, groups: &mut [Listed]) {
        for listed in groups.iter_mut() {
            let entry = self.groups.entry(listed.group.clone());
            // One copy of each name is enough.
            listed.group = entry.key().clone();
            if entry.or_default().on_listed(broker, listed) && self.wants.open.as_ref() == Some(&listed.group) {
                self.relisted.notify_one();
            }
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
