//! The bulk description of classic groups: the only call that gives subscriptions, names other kinds of
//! group, and survives any member's bytes. It lists the whole cluster even for one name, so it is rationed.

use std::time::Duration;

use super::cadence::{Cadence, QUIET, ROUND};
use super::lanes::Lane;
use super::state::{Poller, Role, Timing, Urgency};
use super::watched::Watched;
use crate::kafka::{self, RosterEntry};
use crate::observation::{BrokerId, Description, GroupId, GroupState, Protocol, Time};

/// With at most this many groups selected, each is asked for by name rather than all in bulk.
const BY_NAME: usize = 8;
/// Up to this many groups, a roster is cheap enough to follow every change of members.
const SMALL_CLUSTER: usize = 500;
/// The call waits for the slowest broker, and what the others said should not wait long with it.
const PATIENCE: Duration = Duration::from_secs(4);
/// After this many aborts, no classic group is trusted to the other call again.
const GIVE_UP_AFTER: u32 = 3;
/// A roster that is this late, while a broker has not listed its groups either, is waiting for that broker.
const HELD_UP: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Roster {
    cadence: Cadence,
    tried: bool,
}

/// What the last roster that covered a group said of it.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Rostered {
    #[default]
    NotAsked,
    NoAnswer,
    Absent,
    /// It is of a kind whose members have no bytes of their own.
    NotClassic,
    Classic,
}

/// Which groups may go to the call that can abort.
#[derive(Clone, Copy)]
pub enum Describing {
    All,
    /// A sweep saves a call for each group by waiting for the roster. After an abort, every poller must wait.
    AfterRoster,
    /// No more aborts are risked.
    NeverClassic,
}

impl Describing {
    pub fn allows(self, group: &Watched) -> bool {
        match self {
            _ if group.roster_only => group.is_presumed_other(),
            _ if group.protocol() == Some(&Protocol::Consumer) => true,
            Self::All => true,
            Self::AfterRoster => group.rostered != Rostered::NotAsked || group.description.is_some(),
            // Only that call can tell that a group is gone.
            Self::NeverClassic => {
                group.rostered == Rostered::NotClassic
                    || group.rostered == Rostered::Absent && group.is_known_to_have_no_commits()
            }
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
    pub fn describing(&self, now: Time) -> Describing {
        let late = self.roster.cadence.asked.is_some_and(|asked| now - asked >= HELD_UP);
        let held_up = late && self.lanes.values().any(|lane| lane.listed.is_none());
        match self.job.aborts {
            GIVE_UP_AFTER.. => Describing::NeverClassic,
            _ if self.roster.tried => Describing::All,
            0 if self.role != Role::Sweep || held_up => Describing::All,
            _ => Describing::AfterRoster,
        }
    }

    pub fn plan_roster(&mut self, now: Time) {
        let round = self.pace(Urgency::Routine);
        let distrusts = self.job.aborts >= GIVE_UP_AFTER;
        let narrowed = self.job.selection.pattern.is_some() || !self.job.selection.groups.is_empty();
        if self.role == Role::Sweep && self.lanes.values().all(Lane::awaits_first_listing) {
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
        let busy = self.groups.values().filter(|group| group.roster.busy).count();
        let mut due = Vec::new();
        for (id, group) in &mut self.groups {
            let may_be_classic = group.protocol() != Some(&Protocol::Consumer);
            let unseen = may_be_classic && group.description.is_none() && group.rostered == Rostered::NotAsked;
            let pace = match () {
                () if bulk && !(group.roster_only && group.description.is_none()) => continue,
                () if group.roster_only || distrusts && may_be_classic => round,
                () if unseen && self.job.aborts > 0 => ROUND,
                () if lacks_subscriptions(group) => round * 2,
                () => continue,
            };
            if due.len() + busy < BY_NAME && group.roster.is_due(now, pace, self.started) {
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
            Some(Some(group)) => group.roster.finish(timing.asked, timing.answered),
            Some(None) => return,
        }
        let unless_named = if result.is_ok() { Rostered::Absent } else { Rostered::NoAnswer };
        let entries = result.inspect_err(|cause| tracing::warn!(?cause, "no roster")).unwrap_or_default();
        let answering = self.answering_brokers();
        for (_, group) in self.groups.iter_mut().filter(|(id, _)| only.is_none_or(|only| only == *id)) {
            // A roster leaves out a failing broker's groups without saying so.
            let covered = group.coordinator.is_none_or(|broker| answering.contains(&broker));
            group.rostered = if covered { unless_named } else { Rostered::NoAnswer };
            // What the roster no longer has goes back to the other call, which finds out whether it is gone.
            let never_described = group.awaits_kind && group.description.is_none();
            group.roster_only &= group.rostered == Rostered::NoAnswer && !never_described;
        }
        for RosterEntry { group, coordinator, description } in entries {
            if let (Ok(description), true) = (description, self.job.selection.admits(&group)) {
                self.take_entry(coordinator, &group, timing, description);
            }
        }
    }

    fn take_entry(&mut self, coordinator: BrokerId, id: &GroupId, timing: Timing, mut description: Description) {
        let listing_known = self.lanes.get(&coordinator).is_some_and(|lane| lane.listed.is_some());
        if description.state == Some(GroupState::Dead) {
            // Alive, yet not classic. If the other calls do not know it either, it is a share or streams group.
            let known = self.groups.get_mut(id).map(|group| {
                group.rostered = Rostered::NotClassic;
                &*group
            });
            // A KIP-848 group that is on its way to another coordinator is in no listing either.
            let unheard_of = |group: &Watched| matches!(group.protocol(), None | Some(Protocol::Other(_)));
            let is_other = match self.role {
                Role::Sweep => listing_known && known.is_none_or(unheard_of),
                Role::Named | Role::Open => known.is_some_and(|group| group.awaits_kind),
            };
            if !is_other {
                return;
            }
            description = Description::memberless(Protocol::Other(None), None);
        }
        let group = self.groups.entry(id.clone()).or_default();
        group.coordinator.get_or_insert(coordinator);
        if description.state.is_some() {
            group.rostered = Rostered::Classic;
        }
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
