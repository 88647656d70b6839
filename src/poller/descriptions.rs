//! What to make of a group's description.

use std::sync::Arc;

use super::state::{Poller, Role, Timing};
use crate::kafka;
use crate::observation::{BrokerId, Cause, Description, Fact, GroupId, GroupState};

impl Poller {
    pub fn on_description(
        &mut self,
        coordinator: BrokerId,
        id: &GroupId,
        timing: Timing,
        result: kafka::Result<Description>,
    ) {
        let urgency = self.urgency(id);
        let Some(group) = self.groups.get_mut(id) else { return };
        let mut description = match result {
            Ok(description) => description,
            Err(cause) => {
                group.on_describe_failure(&cause, urgency, timing.answered);
                // Without the call, the commits are still worth showing.
                if cause != Cause::Unsupported {
                    self.on_group_failure(id, timing, cause);
                }
                return;
            }
        };
        group.describe_cadence.finish(timing.asked, timing.answered);
        let last = group.description.take();
        keep_subscriptions(&mut description, last.as_deref());
        let changed = last.as_deref() != Some(&description);
        if changed && last.is_some() {
            group.members_changed = Some(timing.answered);
        }
        let dead = description.state == Some(GroupState::Dead);
        if dead {
            group.describe_cadence.rest(timing.answered, self.job.interval);
            // It is gone only once its offsets are.
            if changed {
                group.hurry_commits();
            }
        }
        let gone = dead && group.is_known_to_have_no_commits();
        let description = last.filter(|_| !changed).unwrap_or_else(|| Arc::new(description));
        group.description = Some(description.clone());
        let fact = Fact::Description { group: id.clone(), coordinator, description };
        self.outbox.emit(timing.asked, timing.answered, fact);
        if gone && self.role == Role::Sweep && !self.job.selection.groups.contains(id) {
            self.groups.remove(id);
        } else if changed {
            self.need_new_topics_of(id, urgency);
            self.replan |= self.role != Role::Sweep;
        }
    }
}

/// A classic group tells no subscriptions while it rebalances. A new one would bring a new assignment.
fn keep_subscriptions(description: &mut Description, last: Option<&Description>) {
    for member in description.members.iter_mut().filter(|member| member.subscription.is_none()) {
        let before = last.and_then(|last| last.member(&member.id));
        if let Some(before) = before.filter(|before| before.assignment == member.assignment) {
            member.subscription.clone_from(&before.subscription);
        }
    }
}
