//! A poller's state and its loop. Calls run as tasks; their answers come back here, one at a time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use tokio::sync::{Notify, mpsc, watch};

use super::cadence::{ROUND, SWEEP_BEAT, WATCHED_STATE};
use super::lanes::Lane;
use super::logs::{Round, Topic};
use super::lookups::Lookups;
use super::metadata::Refresh;
use super::outbox::Outbox;

use super::watched::Watched;
use crate::config::Job;
use crate::kafka::Handle;
use crate::observation::{BrokerId, GroupId, Time, TopicName, Wants};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Lists the cluster and watches all that is selected.
    Sweep,
    /// Watches the few groups that were named, closely, and never lists.
    Named,
    /// Watches the open group closely, beside a sweep.
    Open,
}

/// What the user is looking at is urgent, and the rest is routine.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Urgent,
    Routine,
}

/// Only first calls hold up the end of the first sweep. On a slow cluster, some repeat is always in flight.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    First,
    Repeat,
}

impl Turn {
    pub fn after(asked_before: bool) -> Self {
        if asked_before { Self::Repeat } else { Self::First }
    }
}

type Reaction = Box<dyn FnOnce(&mut Poller) + Send>;

pub struct Poller {
    pub role: Role,
    pub handle: &'static Handle,
    pub job: Arc<Job>,
    pub outbox: Outbox,
    pub started: Time,
    pub wants: Arc<Wants>,
    pub visible: HashSet<GroupId>,
    pub lanes: BTreeMap<BrokerId, Lane>,
    pub groups: HashMap<GroupId, Watched>,
    pub topics: HashMap<TopicName, Topic>,
    /// By [`Urgency`].
    pub rounds: [Round; 2],
    pub metadata: Refresh,

    pub lookups: Lookups,
    /// Something happened that may have made questions due before the next beat.
    pub replan: bool,
    /// The cluster as a whole has failed to answer, so there is no sweep to wait for.
    pub unreachable: bool,
    /// A sweep's word to the open group's poller that the group is listed anew: it has moved, or is allowed again.
    pub relisted: Arc<Notify>,
    in_flight: usize,
    reported: (bool, u64),
    reactions: mpsc::UnboundedSender<Reaction>,
    inbox: mpsc::UnboundedReceiver<Reaction>,
}

/// When a call was sent, and when its answer came.
#[derive(Debug, Clone, Copy)]
pub struct Timing {
    pub asked: Time,
    pub answered: Time,
}

impl Poller {
    pub fn new(role: Role, handle: &'static Handle, job: Arc<Job>, outbox: Outbox, relisted: Arc<Notify>) -> Self {
        let (reactions, inbox) = mpsc::unbounded_channel();
        let named = if role == Role::Open { &[][..] } else { &job.selection.groups };
        Self {
            groups: named.iter().map(|group| (group.clone(), Watched::default())).collect(),
            started: job.clock.now(),
            role,
            handle,
            job,
            outbox,
            wants: Arc::default(),
            visible: HashSet::default(),
            lanes: BTreeMap::new(),
            topics: HashMap::default(),
            rounds: Default::default(),
            metadata: Refresh::default(),

            lookups: Lookups::default(),
            replan: true,
            unreachable: false,
            relisted,
            in_flight: 0,
            reported: (false, 0),
            reactions,
            inbox,
        }
    }

    /// Takes on the groups that an earlier collector saw. Any that went in between would else never be seen to go.
    pub fn inherit(mut self, groups: Vec<GroupId>) -> Self {
        self.metadata.has_met_a_group = !groups.is_empty();
        self.groups.extend(groups.into_iter().map(|group| (group, Watched::default())));
        self
    }

    pub async fn run(mut self, mut wants: watch::Receiver<Arc<Wants>>) {
        // Planning visits every group, and a sweep asks nothing more often than once a second.
        let beat = if self.role == Role::Sweep { SWEEP_BEAT } else { WATCHED_STATE };
        let beat = beat.min(self.job.interval).as_millis() as i64;
        let mut next_beat = self.started;
        wants.mark_changed();
        loop {
            tokio::select! {
                biased;
                changed = wants.changed() => match changed {
                    Ok(()) => self.want(wants.borrow_and_update().clone()),
                    Err(_) => return,
                },
                Some(reaction) = self.inbox.recv() => reaction(&mut self),
                () = self.relisted.notified(), if self.role == Role::Open => {
                    self.groups.values_mut().for_each(Watched::release);
                }
                () = tokio::time::sleep(next_beat - self.job.clock.now()) => {}
            }
            while let Ok(reaction) = self.inbox.try_recv() {
                reaction(&mut self);
            }
            let now = self.now();
            if now >= next_beat || self.replan {
                next_beat = now.shifted(beat - (now.0 - self.started.0) % beat);
                self.replan = false;
                self.plan(now);
            }
            self.fill_lanes();
            self.ask_for_edges(now);
            self.report_progress();
        }
    }

    fn plan(&mut self, now: Time) {
        if self.role == Role::Open && self.groups.is_empty() {
            return;
        }
        self.plan_metadata(now);
        if self.lanes.is_empty() {
            return;
        }
        self.plan_listings(now);

        self.plan_groups(now);
        self.plan_rounds(now);
        if self.role != Role::Open && self.job.settings {
            self.plan_settings(now);
        }
        self.plan_scan(now);
    }

    fn want(&mut self, wants: Arc<Wants>) {
        if self.role == Role::Open && wants.open != self.wants.open {
            self.groups = wants.open.iter().map(|group| (group.clone(), Watched::default())).collect();
            self.topics.clear();
        }
        if wants.visible != self.wants.visible {
            self.visible = wants.visible.iter().cloned().collect();
            self.promote_visible();
        }
        self.wants = wants;
        if self.role != Role::Open {
            self.look_up();
        }
        self.replan = true;
    }

    fn report_progress(&mut self) {
        let asking = self.in_flight > 0 || self.replan || !self.rounds.iter().all(Round::is_idle);
        let idle = self.unreachable || !asking && !self.lanes.is_empty();
        let progress = (self.reported.0 || idle, self.lookups.finished().unwrap_or(self.reported.1));
        if self.role != Role::Open && progress != self.reported {
            self.reported = progress;
            self.outbox.progress(progress.0, progress.1);
        }
    }

    pub fn now(&self) -> Time {
        self.job.clock.now()
    }

    pub fn pace(&self, urgency: Urgency) -> Duration {
        match urgency {
            _ if self.job.one_look => Duration::from_hours(1),
            Urgency::Urgent => self.job.interval,
            Urgency::Routine => self.job.interval.max(ROUND),
        }
    }

    pub fn urgency(&self, group: &GroupId) -> Urgency {
        if self.role != Role::Sweep || self.visible.contains(group) { Urgency::Urgent } else { Urgency::Routine }
    }

    /// Runs `call`, then gives its result to `react`.
    pub fn ask<T: Send + 'static>(
        &mut self,
        call: impl Future<Output = T> + Send + 'static,
        react: impl FnOnce(&mut Self, Timing, T) + Send + 'static,
    ) {
        self.ask_in_turn(Turn::First, call, react);
    }

    pub fn ask_in_turn<T: Send + 'static>(
        &mut self,
        turn: Turn,
        call: impl Future<Output = T> + Send + 'static,
        react: impl FnOnce(&mut Self, Timing, T) + Send + 'static,
    ) {
        let counted = usize::from(turn == Turn::First && !self.has_waited_out_a_broker());
        self.in_flight += counted;
        let (clock, reactions) = (self.job.clock, self.reactions.clone());
        tokio::spawn(async move {
            let asked = clock.now();
            let result = call.await;
            let timing = Timing { asked, answered: clock.now() };
            // The poller stops listening only when the process is ending.
            let _ = reactions.send(Box::new(move |poller: &mut Self| {
                poller.in_flight -= counted;
                react(poller, timing, result);
            }));
        });
    }

    /// From then on, calls may wait for the same broker again and again.
    fn has_waited_out_a_broker(&self) -> bool {
        let failing = self.lanes.is_empty() || self.lanes.values().any(|lane| lane.silent);
        failing && self.now() - self.started >= self.job.connection.timeout
    }

    /// [`Self::ask`], for the calls that librdkafka offers only in blocking form.
    pub fn ask_blocking<T: Send + 'static>(
        &mut self,
        call: impl FnOnce() -> T + Send + 'static,
        react: impl FnOnce(&mut Self, Timing, T) + Send + 'static,
    ) {
        self.ask(async { tokio::task::spawn_blocking(call).await.expect("a panic ends the collector") }, react);
    }
}
