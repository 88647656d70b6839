//! A lane for each broker, with a bounded window of group calls. A silent broker delays no other.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::cadence::Cadence;
use super::call_size::{self, CallSize};
use super::groups::{Call, Question};
use super::state::{Poller, Role, Timing, Urgency};
use super::watched::Watched;
use crate::kafka;
use crate::observation::{BrokerId, Cause, GroupId, Subject, Time};

/// A broker answers in order, so these are enough to keep it busy across a slow link, and no more. Urgent calls go
/// beyond them.
const WINDOW: usize = 4;

#[derive(Default)]
pub struct Lane {
    /// While it is silent, one listing at a time tries it, and nothing else is sent.
    pub silent: bool,
    /// When the newest of the calls that it has answered was sent.
    answered_up_to: Time,
    /// It has been reported as failing, so its groups count as unknown until they are read again.
    pub reported: bool,
    pub listing: Cadence,
    pub retention: Cadence,
    /// What it listed last, once it has.
    pub listed: Option<HashSet<GroupId>>,
    in_flight: usize,
    call_size: CallSize,
    queue: VecDeque<Call>,
}

impl Lane {
    pub fn awaits_first_listing(&self) -> bool {
        self.listed.is_none() && self.listing.busy && !self.silent
    }

    fn next_call(&mut self) -> Option<Call> {
        let size = self.call_size.get();
        let next = self.queue.front_mut().filter(|next| self.in_flight < WINDOW || next.urgency == Urgency::Urgent)?;
        let call = Call {
            full: next.groups.len() >= size,
            groups: next.groups.drain(..size.min(next.groups.len())).collect(),
            ..*next
        };
        if next.groups.is_empty() {
            self.queue.pop_front();
        }
        self.in_flight += 1;
        Some(call)
    }

    /// While one of its partitions of `__consumer_offsets` loads, a broker lists none of its groups.
    pub fn answers_but_cannot_list(&self) -> bool {
        self.reported && !self.silent && self.listing.asked.is_some()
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

    pub fn enqueue(&mut self, broker: BrokerId, group: GroupId, question: Question, urgency: Urgency) {
        let queue = &mut self.lanes.entry(broker).or_default().queue;
        let call = |group| Call { question, urgency, groups: vec![group], full: false };
        let alike = queue.iter_mut().rfind(|call| (call.question, call.urgency) == (question, urgency));
        match alike.filter(|call| call.groups.len() < call_size::LARGEST) {
            Some(call) => call.groups.push(group),
            None if urgency == Urgency::Urgent => queue.push_front(call(group)),
            None => queue.push_back(call(group)),
        }
        self.rounds[urgency as usize].awaited_commits += usize::from(question.is_for_commits());
    }

    /// Moves what is queued for the rows on the screen to the front.
    pub fn promote_visible(&mut self) {
        let mut promoted = Vec::new();
        for (broker, lane) in &mut self.lanes {
            for call in lane.queue.iter_mut().filter(|call| call.urgency == Urgency::Routine) {
                let visible = call.groups.extract_if(.., |group| self.visible.contains(group));
                promoted.extend(visible.map(|group| (*broker, group, call.question)));
            }
            lane.queue.retain(|call| !call.groups.is_empty());
        }
        for (broker, group, question) in promoted {
            self.rounds[Urgency::Routine as usize].awaited_commits -= usize::from(question.is_for_commits());
            self.enqueue(broker, group, question, Urgency::Urgent);
        }
    }

    pub fn fill_lanes(&mut self) {
        let mut ready = Vec::new();
        for (broker, lane) in &mut self.lanes {
            ready.extend(std::iter::from_fn(|| lane.next_call()).map(|call| (*broker, call)));
        }
        for (broker, call) in ready {
            self.ask_about(broker, call);
        }
    }

    /// Ends a call about groups. Only the broker's failure is reported, so one answer that timed out stands for all.
    pub fn on_answers<T>(&mut self, broker: BrokerId, full: bool, timing: Timing, answers: &[kafka::Result<T>]) {
        let lane = self.lanes.entry(broker).or_default();
        let timed_out = answers.iter().find(|answer| matches!(answer, Err(Cause::TimedOut)));
        lane.in_flight -= 1;
        if timed_out.is_some() {
            lane.call_size.timed_out(answers.len());
        } else if full {
            lane.call_size.answered(answers.len(), timing.answered - timing.asked, self.job.connection.timeout);
        }
        self.heard(broker, timing, timed_out.unwrap_or(&answers[0]));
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
        for call in &queued {
            self.abandon(broker, call);
        }
        self.metadata.hurry();
        self.report_broker(broker, timing, self.handle.explain_silence(Some(broker)));
    }

    /// The poller of the open group speaks for that group alone: its connection may be the only one that failed.
    pub fn report_broker(&mut self, broker: BrokerId, timing: Timing, cause: Cause) {
        self.lanes.entry(broker).or_default().reported = true;
        if self.role != Role::Open {
            return self.outbox.fail(timing.asked, timing.answered, Subject::Broker(broker), cause);
        }
        for (id, _) in self.groups.iter().filter(|(_, group)| group.coordinator == Some(broker)) {
            self.outbox.fail(timing.asked, timing.answered, Subject::Group(id.clone()), Cause::NoCoordinator);
        }
    }

    pub fn on_return(&mut self, broker: BrokerId) {
        self.groups.values_mut().filter(|group| group.coordinator == Some(broker)).for_each(Watched::hurry);
        self.need_edges_led_by(broker);
        self.metadata.hurry();
        self.replan = true;
    }
}
