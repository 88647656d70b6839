//! The bulk description of classic groups: the only call that gives subscriptions, names other kinds of
//! group, and survives any member's bytes. It lists the whole cluster even for one name, so it is rationed.

use std::time::Duration;

use super::cadence::{Cadence, QUIET, ROUND};
use super::groups::Watched;
use super::state::{Poller, Role, Timing, Urgency};
use crate::kafka::{self, RosterEntry};
use crate::observation::{Description, GroupId, GroupState, Protocol, Time};

/// With at most this many groups selected, each is asked for by name rather than all in bulk.
const BY_NAME: usize = 8;
/// Up to this many groups, a roster is cheap enough to follow every change of members.
const SMALL_CLUSTER: usize = 500;
/// The call waits for the slowest broker, and what the others said should not wait long with it.
const PATIENCE: Duration = Duration::from_secs(4);
/// After this many aborts, no classic group is trusted to the other call again.
const GIVE_UP_AFTER: u32 = 3;

#[derive(Default)]
pub struct Roster {
    cadence: Cadence,
    tried: bool,
}

impl Roster {
    /// Whether `group` may go to the call that can abort.
    pub fn lets_describe(&self, group: &Watched, role: Role, aborts: u32) -> bool {
        match group.protocol() {
            _ if group.roster_only => false,
            Some(Protocol::Consumer) => true,
            Some(Protocol::Classic) if aborts >= GIVE_UP_AFTER => false,
            // A sweep saves a call for each group by waiting. After an abort, all must wait.
            _ if role == Role::Sweep || aborts > 0 => self.tried || group.rostered || group.description.is_some(),
            _ => true,
        }
    }
}

fn lacks_subscriptions(group: &Watched) -> bool {
    group.description.as_ref().is_some_and(|(_, description)| {
        description.protocol == Protocol::Classic
            && description.state == Some(GroupState::Stable)
            && description.members.iter().any(|member| member.subscription.is_none())
    })
}

impl Poller {
    pub fn plan_roster(&mut self, now: Time) {
        let round = self.pace(Urgency::Routine);
        let distrusts = self.job.aborts >= GIVE_UP_AFTER;
        let narrowed = self.job.selection.pattern.is_some() || !self.job.selection.groups.is_empty();
        let listed =
            self.lanes.values().any(|lane| lane.listed.is_some() || lane.listing.asked.is_some() && !lane.listing.busy);
        if self.role == Role::Sweep && !listed {
            return;
        }
        // Case by case the other call is cheaper than describing a whole cluster for the sake of a few groups.
        let bulk = self.role == Role::Sweep && (!narrowed || self.groups.len() > SMALL_CLUSTER / 10);
        if bulk {
            let small = self.groups.len() <= SMALL_CLUSTER;
            let pace =
                if distrusts || small && self.groups.values().any(lacks_subscriptions) { round * 2 } else { QUIET };
            if self.roster.cadence.is_due(now, pace.max(round), self.started) {
                self.roster.cadence.start(now);
                self.ask_for_roster(None, self.job.connection.timeout);
            }
        } else if self.job.aborts == 0 {
            self.roster.tried = self.role == Role::Sweep;
        }
        let mut due = Vec::new();
        for (id, group) in &mut self.groups {
            let unseen =
                group.description.is_none() && !group.rostered && group.protocol() != Some(&Protocol::Consumer);
            let classic = group.protocol() == Some(&Protocol::Classic);
            let pace = match () {
                () if bulk && !(group.roster_only && group.description.is_none()) => continue,
                () if group.roster_only || distrusts && classic => round,
                () if unseen && (self.job.aborts > 0 || self.role == Role::Named) => ROUND,
                () if lacks_subscriptions(group) => round * 2,
                () => continue,
            };
            if due.len() + usize::from(group.roster.busy) < BY_NAME && group.roster.is_due(now, pace, self.started) {
                group.roster.start(now);
                due.push(id.clone());
            }
        }
        for group in due {
            self.ask_for_roster(Some(group), PATIENCE.min(self.job.connection.timeout));
        }
    }

    fn ask_for_roster(&mut self, only: Option<GroupId>, timeout: Duration) {
        let (handle, name) = (self.handle, only.clone());
        self.ask_blocking(
            move || handle.roster(name.as_ref(), timeout),
            move |poller, timing, result| poller.on_roster(only.as_ref(), timing, result),
        );
    }

    fn on_roster(&mut self, only: Option<&GroupId>, timing: Timing, result: kafka::Result<Vec<RosterEntry>>) {
        self.replan = true;
        match only.map(|id| self.groups.get_mut(id)) {
            None => {
                self.roster.cadence.finish(timing.asked, timing.answered);
                self.roster.tried = true;
            }
            Some(Some(group)) => {
                group.roster.finish(timing.asked, timing.answered);
                group.rostered = true;
            }
            Some(None) => return,
        }
        let entries = result.inspect_err(|cause| tracing::warn!(?cause, "no roster")).unwrap_or_default();
        // What the roster no longer has goes back to the other call, which finds out whether it is gone.
        for (_, group) in self.groups.iter_mut().filter(|(id, _)| only.is_none_or(|only| only == *id)) {
            group.roster_only &=
                self.job.aborts > 0 && group.protocol() == Some(&Protocol::Classic) && entries.is_empty();
        }
        for RosterEntry { group, coordinator, description } in entries {
            if let (Ok(description), true) = (description, self.job.selection.admits(&group)) {
                self.take_entry(coordinator, &group, timing, description);
            }
        }
    }

    fn take_entry(
        &mut self,
        coordinator: crate::observation::BrokerId,
        id: &GroupId,
        timing: Timing,
        mut description: Description,
    ) {
        let listing_known = self.lanes.get(&coordinator).is_some_and(|lane| lane.listed.is_some());
        if description.state == Some(GroupState::Dead) {
            // Alive, yet not classic. If the other calls do not know it either, it is a share or streams group.
            let known = self.groups.get(id);
            let is_other = match self.role {
                Role::Sweep => listing_known && known.is_none_or(|group| group.listed.is_none()),
                Role::Named | Role::Open => known.is_some_and(|group| group.awaits_kind),
            };
            if !is_other {
                return;
            }
            description = Description::memberless(Protocol::Other(None), None);
        }
        let group = self.groups.entry(id.clone()).or_default();
        group.coordinator.get_or_insert(coordinator);
        let unreadable = description.members.iter().any(|member| member.assignment.is_none());
        group.roster_only = unreadable || matches!(description.protocol, Protocol::Other(_));
        match group.description.clone() {
            // The other call has seen a later moment: take only the subscriptions.
            Some((later, last)) if later.answered > timing.asked && !group.roster_only => {
                let mut merged = Description::clone(&last);
                for member in &mut merged.members {
                    let same = description.member(&member.id).filter(|same| same.assignment == member.assignment);
                    if let Some(same) = same.filter(|same| same.subscription.is_some()) {
                        member.subscription.clone_from(&same.subscription);
                    }
                }
                self.describe(coordinator, id, later, merged);
            }
            _ => {
                if !group.describe_cadence.busy && self.role == Role::Sweep {
                    group.describe_cadence.start(timing.asked);
                    group.describe_cadence.finish(timing.answered, timing.answered);
                }
                self.describe(coordinator, id, timing, description);
            }
        }
    }
}
