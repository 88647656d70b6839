//! Each broker's listing. It tells a sweep which groups there are and where, and tries a broker that has failed.

use std::time::Duration;

use foldhash::HashSet;

use super::cadence::{DENIED, ROUND};
use super::state::{Poller, Role, Timing, Turn, Urgency};
use crate::kafka;
use crate::observation::{BrokerId, Cause, Fact, GroupId, Listed, Time};

const RETRY: Duration = Duration::from_secs(1);
/// However many groups go astray, a broker is not asked for its listing more often.
const REST: Duration = Duration::from_millis(500);

impl Poller {
    /// Groups have moved, or are about to.
    pub fn hurry_listings(&mut self) {
        self.lanes.values_mut().for_each(|lane| lane.listing.hurry());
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
        lane.listing.rest(timing.answered, (timing.answered - timing.asked).clamp(REST, ROUND / 2));
        if std::mem::take(&mut lane.reported) {
            self.on_return(broker);
        }
        // The sweep beside it tells what the brokers list.
        if self.role == Role::Open {
            return;
        }
        self.metadata.has_met_a_group |= !groups.is_empty();
        groups.retain(|listed| self.job.selection.admits(&listed.group));
        groups.sort_unstable_by(|a, b| a.group.cmp(&b.group));
        if self.role == Role::Sweep {
            self.take_listing(broker, &mut groups);
        }
        self.outbox.emit(timing.asked, timing.answered, Fact::Listing { broker, groups });
    }

    fn take_listing(&mut self, broker: BrokerId, groups: &mut Vec<Listed>) {
        let before = self.lanes.entry(broker).or_default().listed.take().unwrap_or_default();
        let mut now = HashSet::with_capacity_and_hasher(groups.len(), foldhash::fast::RandomState::default());
        groups.retain_mut(|listed| {
            let coordinator = self.groups.get(&listed.group).and_then(|group| group.coordinator);
            let rival = coordinator.filter(|coordinator| *coordinator != broker);
            // A broker that is cut off from its controller goes on listing the groups that another has taken over.
            let outdated =
                rival.is_some_and(|rival| self.lists(rival, &listed.group)) && before.contains(&listed.group);
            let entry = self.groups.entry(listed.group.clone());
            // One copy of each name is enough.
            listed.group = entry.key().clone();
            now.insert(listed.group.clone());
            if outdated {
                return false;
            }
            if entry.or_default().on_listed(broker, listed) && self.wants.open.as_ref() == Some(&listed.group) {
                self.relisted.notify_one();
            }
            if rival.is_some() {
                self.metadata.hurry();
            }
            true
        });
        // Absence from a listing proves nothing: the coordinator is asked.
        for group in before.difference(&now) {
            if let Some(group) = self.groups.get_mut(group).filter(|group| group.coordinator == Some(broker)) {
                group.listed = None;
                group.hurry();
            }
        }
        self.lanes.entry(broker).or_default().listed = Some(now);
    }

    fn lists(&self, broker: BrokerId, group: &GroupId) -> bool {
        let listed = self.lanes.get(&broker).and_then(|lane| lane.listed.as_ref());
        self.answers(broker) && listed.is_some_and(|listed| listed.contains(group))
    }
}
