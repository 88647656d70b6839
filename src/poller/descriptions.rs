//! What to make of a group's description, from either of the two calls that give one.

use super::cadence::ROUND;
use super::groups::Question;
use super::state::{Poller, Role, Timing};
use crate::kafka;
use crate::observation::{BrokerId, Cause, Description, Fact, GroupId, GroupState, Protocol};

impl Poller {
    pub fn on_description(
        &mut self,
        broker: BrokerId,
        id: &GroupId,
        timing: Timing,
        result: kafka::Result<Description>,
    ) {
        let urgency = self.urgency(id);
        let Some(group) = self.groups.get_mut(id) else { return };
        if result != Err(Cause::Denied) {
            group.describe_cadence.finish(timing.asked, timing.answered);
        }
        match result {
            Ok(description) if description.state == Some(GroupState::Dead) => self.on_dead(broker, id, timing),
            Ok(description) => {
                group.roster_only &= !std::mem::take(&mut group.awaits_kind);
                self.describe(broker, id, timing, description);
            }
            Err(cause @ (Cause::Denied | Cause::NoCoordinator | Cause::TimedOut | Cause::Unsupported)) => {
                group.on_failure(Question::Describe, &cause, urgency, timing.answered);
                // Without the call, the commits are still worth showing.
                if cause != Cause::Unsupported {
                    self.on_group_failure(id, timing, cause);
                }
            }
            // Assignments that librdkafka cannot decode, or a protocol that is not a consumer's.
            Err(_) => {
                group.roster_only = true;
                self.replan = true;
            }
        }
    }

    /// Share and streams groups are called Dead too, and only the roster tells them from a missing group.
    fn on_dead(&mut self, broker: BrokerId, id: &GroupId, timing: Timing) {
        let Some(group) = self.groups.get_mut(id) else { return };
        if group.is_presumed_other() {
            return group.describe_cadence.retry_after(timing.answered, ROUND);
        }
        group.describe_cadence.retry_after(timing.answered, self.job.interval);
        if group.description.is_none() && group.listed.is_none() && !group.awaits_kind {
            group.roster.release();
            group.describe_cadence.release();
            (group.roster_only, group.awaits_kind) = (true, true);
            self.replan = true;
            return;
        }
        let empty_handed = group.is_known_to_have_no_commits();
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
