//! A group's state and members over time. Rebalances are also inferred from changed members and owners,
//! since many are over before a poll can see their state.

mod change;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::events::{EventKind, Journal, Weight};
use crate::observation::{Description, GroupState, Member, MemberId, Name, Protocol, Time};
use crate::text::{count, fine, plural};
use change::{Change, names, spread, with_previous_assignment};

/// Long enough to hold four turns of a loop at the default max.poll.interval.ms.
pub const MEMORY: Duration = Duration::from_mins(30);
const MAX_DEPARTURES: usize = 512;
/// Restarts this close together belong to one deploy.
const DEPLOY: Duration = Duration::from_mins(5);

pub struct Departure {
    pub member: Member,
    pub name: Name,
    pub joined: Option<Time>,
    pub left: Time,
    /// How many times in a row this client has now left, each time having come back.
    pub turn: u32,
    pub first_left: Time,
}

/// A rebalance under way.
struct Episode {
    began: Time,
    before: Option<(Arc<Description>, Vec<Name>)>,
    /// Members that were seen to leave during it.
    absent: Vec<(MemberId, Name)>,
}

#[derive(Default)]
pub struct Membership {
    /// With the previous assignment filled in where a rebalance blanks it.
    pub description: Option<Arc<Description>>,
    pub names: Vec<Name>,
    pub seen: Time,
    /// The state began between these two times. The first is unknown if it began before the first look.
    pub state_began: (Option<Time>, Time),
    pub changed: Time,
    pub joined: HashMap<MemberId, Time>,
    pub departures: VecDeque<Departure>,
    /// Rebalances that changed nothing, and the member that was seen to drop out during each.
    pub futile: VecDeque<(Time, Option<MemberId>)>,
    pub rebalances: u32,
    /// The last finished rebalance.
    pub last_rebalance: (Time, Time),
    /// The most members that it has had while Stable, and when it last had them.
    pub peak: (usize, Time),
    raw: Option<Arc<Description>>,
    answered: Time,
    episode: Option<Episode>,
}

impl Membership {
    pub fn state(&self) -> Option<GroupState> {
        self.description.as_ref()?.state
    }

    pub fn members(&self) -> &[Member] {
        self.description.as_ref().map_or(&[], |description| &description.members)
    }

    pub fn rebalancing_since(&self) -> Option<Time> {
        self.episode.as_ref().map(|episode| episode.began)
    }

    /// Returns the description that was replaced, with its members' names, if anything changed.
    pub fn observe(
        &mut self,
        raw: &Arc<Description>,
        (asked, answered): (Time, Time),
        in_rate: Option<f64>,
        journal: &mut Journal,
    ) -> Option<(Option<Arc<Description>>, Vec<Name>)> {
        let same = self.raw.as_ref().is_some_and(|last| Arc::ptr_eq(last, raw) || last == raw);
        // Of two overlapping calls, either may have been served first.
        if !same && asked < self.answered && asked != self.seen {
            return None;
        }
        let last_seen = std::mem::replace(&mut self.seen, asked);
        self.answered = self.answered.max(answered);
        if raw.state == Some(GroupState::Stable)
            && (raw.members.len() >= self.peak.0 || answered - self.peak.1 > MEMORY)
        {
            self.peak = (raw.members.len(), answered);
        }
        if same {
            return None;
        }
        self.raw = Some(raw.clone());
        let new = with_previous_assignment(raw, self.description.as_deref());
        let old = (self.description.replace(new.clone()), std::mem::replace(&mut self.names, names(&new.members)));
        if let Some(before) = &old.0 {
            self.compare(before, &old.1, &new, (last_seen, answered), in_rate, journal);
        } else {
            (self.state_began, self.changed) = ((None, answered), answered);
            self.episode = new.state.filter(|state| state.is_rebalancing()).map(|_| Episode {
                began: answered,
                before: None,
                absent: Vec::new(),
            });
        }
        Some(old)
    }

    fn compare(
        &mut self,
        old: &Arc<Description>,
        old_names: &[Name],
        new: &Description,
        (last_seen, now): (Time, Time),
        in_rate: Option<f64>,
        journal: &mut Journal,
    ) {
        let new_names = self.names.clone();
        let change = Change::between(old, old_names, new, &new_names);
        let reshuffled = change.moved > 0 || !change.left.is_empty() || !change.joined.is_empty();
        if reshuffled || old.state != new.state && !old.state.is_some_and(GroupState::is_rebalancing) {
            self.changed = now;
        }
        self.note_members(&change, now, journal);
        let rebalancing = new.state.is_some_and(GroupState::is_rebalancing);
        let began_before = self.episode.is_some();
        if rebalancing || reshuffled {
            let before = Some((old.clone(), old_names.to_vec()));
            let episode = self.episode.get_or_insert(Episode { began: now, before, absent: Vec::new() });
            episode
                .absent
                .extend(change.left.iter().map(|(member, name)| (member.id.clone(), (*name).clone())).take(8));
        }
        let transition = old.state.zip(new.state).filter(|(from, to)| from != to);
        let empty_for =
            (old.state == Some(GroupState::Empty)).then(|| self.state_began.0.map(|_| now - self.state_began.1));
        if transition.is_some() {
            self.state_began = (Some(last_seen), now);
        }
        let (took, story) = match self.episode.take_if(|_| !rebalancing) {
            Some(episode) => (began_before.then(|| now - episode.began), self.close(&episode, new, now, in_rate)),
            None => match empty_for.flatten() {
                Some(span) => (None, format!("{} after {} with no members", change.members(), fine(span))),
                None => (None, change.members()),
            },
        };
        if let Some((from, to)) = transition {
            let took = took.map_or(String::new(), |took| format!(" after {}", fine(took)));
            let colon = if story.is_empty() { "" } else { ": " };
            let summary = format!("{} → {}{took}{colon}{story}", from.name(), to.name());
            let weight = if rebalancing && from != GroupState::Empty { Weight::Step } else { Weight::Line };
            journal.add(now, EventKind::State { from, to }, weight, summary);
        }
        if transition.is_none() && reshuffled && !rebalancing {
            journal.add(now, EventKind::PartitionsMoved, Weight::Line, format!("Rebalanced between polls: {story}"));
        } else if change.moved > 0 && !new.members.is_empty() {
            journal.add(
                now,
                EventKind::PartitionsMoved,
                Weight::Minor,
                format!("{} moved", plural(change.moved, "partition")),
            );
        }
    }

    fn note_members(&mut self, change: &Change, now: Time, journal: &mut Journal) {
        self.departures.retain(|departure| now - departure.left < MEMORY);
        for (member, name) in change.left.iter().copied().chain(change.replaced.iter().map(|(old, _)| *old)) {
            let joined = self.joined.remove(&member.id);
            // Its last life must have ended before this one began. That tells one client that keeps
            // returning from many that share a client id and are restarted in turn.
            let last =
                self.departures.iter().rfind(|last| last.member.is_same_client(member) && Some(last.left) <= joined);
            let (turn, first_left) = last.map_or((1, now), |last| (last.turn + 1, last.first_left));
            if self.departures.len() == MAX_DEPARTURES {
                self.departures.pop_front();
            }
            let member = Member { subscription: None, assignment: None, target: None, ..member.clone() };
            self.departures.push_back(Departure { member, name: name.clone(), joined, left: now, turn, first_left });
        }
        for (_, name) in &change.left {
            journal.add(now, EventKind::MemberLeft, Weight::Minor, format!("{name} left"));
        }
        for (member, name) in &change.joined {
            self.joined.insert(member.id.clone(), now);
            journal.add(now, EventKind::MemberJoined, Weight::Minor, format!("{name} joined from {}", member.host));
        }
        for ((_, name), member) in &change.replaced {
            self.joined.insert(member.id.clone(), now);
            let summary = format!("Static restart: {name} came back under a new member id, with no rebalance needed");
            journal.add(now, EventKind::MemberReplaced, Weight::Line, summary);
        }
    }

    /// The whole rebalance in a few words.
    fn close(&mut self, episode: &Episode, new: &Description, now: Time, in_rate: Option<f64>) -> String {
        self.last_rebalance = (episode.began, now);
        let Some((before, names)) = &episode.before else { return spread(new) };
        let change = Change::between(before, names, new, &self.names);
        if new.members.is_empty() {
            return match change.left.len() {
                0..=2 => change.members(),
                all => format!("all {all} members left"),
            };
        }
        self.rebalances += 1;
        let mut parts = vec![change.members()];
        if before.members.is_empty() {
            parts.push(spread(new));
        } else if change.moved > 0 {
            parts.push(format!("{} moved", plural(change.moved, "partition")));
        } else if parts[0].is_empty() {
            parts.push(match episode.absent.first() {
                Some((id, name)) if new.member(id).is_some() => format!("{name} left and came back, and nothing moved"),
                Some((_, name)) => format!("{name} joined and left, and nothing moved"),
                None => "the same members, and nothing moved".into(),
            });
            self.futile.retain(|(time, _)| now - *time < MEMORY);
            self.futile.push_back((now, episode.absent.first().map(|(id, _)| id.clone())));
        }
        // Eager assignors stop every partition; the others stop only those that move.
        let eager = new.protocol == Protocol::Classic
            && !new.assignor.as_ref().is_some_and(|name| name.contains("cooperative") || &**name == "stream");
        let owned: usize = new.members.iter().map(Member::partition_count).sum();
        let stopped = if eager { 1.0 } else { change.moved as f64 / owned.max(1) as f64 };
        let added = in_rate.unwrap_or(0.0) * stopped.min(1.0) * (now - episode.began).as_secs_f64();
        if added >= 1.0 {
            parts.push(format!("~{} more lag", count(added as u64)));
        }
        parts.retain(|part| !part.is_empty());
        let renewed = new
            .members
            .iter()
            .filter(|member| self.joined.get(&member.id).is_some_and(|at| now - *at < DEPLOY))
            .count();
        let originals = self
            .departures
            .iter()
            .filter(|gone| now - gone.left < DEPLOY && gone.joined.is_none_or(|at| now - at >= DEPLOY))
            .count();
        let rolled = renewed.min(originals);
        if rolled >= 2 && !change.joined.is_empty() && change.joined.len() < new.members.len() {
            parts.push(format!("rolling restart, {rolled} of {} new", new.members.len()));
        }
        parts.join(", ")
    }
}
