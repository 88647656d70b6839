//! A live session's line to its collector: tells it what is looked at and what to look up.

use std::time::Duration;

use super::Session;
use crate::analysis::{Attention, Lookups};
use crate::collector::Collector;
use crate::config::{Job, Settings};
use crate::observation::{GroupId, Observation, Time, Wants};

/// When nothing was worth looking up, planning rests this long. It visits every group.
const REST: Duration = Duration::from_secs(2);
/// A collector that was restarted has forgotten what it was asked.
const OVERDUE: Duration = Duration::from_secs(30);

pub struct Feed {
    collector: Collector,
    lookups: Lookups,
    wants: Wants,
    planned: Option<Time>,
    resting: bool,
}

impl Feed {
    pub fn start(
        job: Job,
        settings: &Settings,
        deliver: impl FnMut(Vec<Observation>) -> bool + Send + 'static,
    ) -> std::io::Result<Self> {
        let collector = Collector::start(job, settings.log.clone(), deliver)?;
        Ok(Self { collector, lookups: Lookups::default(), wants: Wants::default(), planned: None, resting: false })
    }

    pub fn is_looking_up(&self, session: &Session) -> bool {
        session.history.analysis().cluster().tick.looked_up < self.wants.serial
    }

    pub fn deadlines(&self) -> &[GroupId] {
        &self.wants.deadlines
    }

    pub fn watch(&mut self, session: &Session, open: Option<GroupId>, visible: Vec<GroupId>, deadlines: Vec<GroupId>) {
        if (&open, &visible, &deadlines) != (&self.wants.open, &self.wants.visible, &self.wants.deadlines) {
            self.resting &= open == self.wants.open;
            (self.wants.open, self.wants.visible, self.wants.deadlines) = (open, visible, deadlines);
            self.send(session);
        }
    }

    /// Starts the next round of look-ups if the last is over and it is time.
    pub fn look_up_at_leisure(&mut self, session: &Session, budget: usize, pause: Duration) {
        let since = self.planned.map_or(Duration::MAX, |planned| session.history.now() - planned);
        let waiting = self.is_looking_up(session) && since < OVERDUE;
        // Until the first sweep is over, there is always something new to date.
        let swept =
            session.history.analysis().cluster().settled_since.is_some_and(|settled| Some(settled) <= self.planned);
        if !waiting && since >= if self.resting && swept { REST } else { pause } {
            self.look_up(session, budget);
        }
    }

    /// Starts a round of look-ups, and returns whether there were any.
    pub fn look_up(&mut self, session: &Session, budget: usize) -> bool {
        let now = session.history.now();
        let first: Vec<_> = self.wants.open.iter().chain(&self.wants.visible).cloned().collect();
        let any =
            self.lookups.plan(session.history.analysis(), now, Attention { first: &first, budget }, &mut self.wants);
        (self.planned, self.resting) = (Some(now), !any);
        if any {
            self.wants.serial += 1;
            self.send(session);
        }
        any
    }

    fn send(&mut self, session: &Session) {
        let wants = self.wants.clone();
        self.collector.want(session.aliases.as_ref().map_or(wants.clone(), |aliases| aliases.reveal(wants)));
        // Look-ups are done once, and a collector may skip a message for a later one, so they stay until done.
        if !self.is_looking_up(session) {
            (self.wants.offsets_at_times, self.wants.stable_offsets) = (Vec::new(), Vec::new());
        }
    }
}
