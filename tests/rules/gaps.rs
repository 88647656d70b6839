//! Histories in which lagtop loses sight of a healthy group's commits, or of the ends of its topic.

use std::sync::Arc;

use lagtop::analysis::{EventKind, Health, Summary};
use lagtop::history::History;
use lagtop::observation::{BrokerId, Cause, Edge, Fact, Failure, Observation, Subject};

use crate::samples::{BROKER, at, tick};
use crate::simulator::{Setup, Simulation, Traffic};
use crate::{fold, new_history};

const RATE: f64 = 100.0;
const WATCHED: u32 = 60;
const LEADER: BrokerId = BrokerId(2);

struct Watch {
    simulation: Simulation,
    history: History,
}

impl Watch {
    /// A minute of a group that commits every second, and its last assessment.
    fn begin() -> (Self, Arc<Summary>) {
        let plain = Setup { rate: RATE, members: 2, commit_interval: 1.0, ..Setup::healthy(1) };
        let simulation = Simulation::new(Setup { traffic: Traffic::Steady, deploy: None, ..plain });
        let mut watch = Self { simulation, history: new_history() };
        let last = (0..WATCHED).fold(None, |_, second| Some(watch.all(second))).expect("a minute");
        assert_eq!(last.health, Health::Ok);
        (watch, last)
    }

    fn all(&mut self, second: u32) -> Arc<Summary> {
        let batch = self.simulation.sample_at(second.into(), "service").batch(at(second.into()), second == 0);
        fold(&mut self.history, &batch)
    }

    fn only_ends(&mut self, second: u32, leader: BrokerId) -> Arc<Summary> {
        let now = at(second.into());
        let poll = self.simulation.sample_at(second.into(), "service").poll(now);
        let ends = poll.iter().filter_map(|observation| match &*observation.fact {
            Fact::Offsets { offsets, .. } => Some(Fact::Offsets { edge: Edge::End, leader, offsets: offsets.clone() }),
            _ => None,
        });
        let batch: Vec<_> = ends.map(|fact| Observation::new(now, now, fact)).chain([tick(now)]).collect();
        fold(&mut self.history, &batch)
    }

    fn only_commits(&mut self, second: u32) -> Vec<Observation> {
        let mut batch = self.simulation.sample_at(second.into(), "service").batch(at(second.into()), false);
        batch.retain(|observation| !matches!(*observation.fact, Fact::Offsets { .. }));
        batch
    }

    fn time_out(&mut self, asked: u32, answered: u32) {
        let failure = Failure { subject: Subject::Broker(BROKER), cause: Cause::TimedOut };
        self.history.apply(&Observation::new(at(asked.into()), at(answered.into()), Fact::Failure(failure)));
    }
}

#[test]
fn a_silent_coordinator_does_not_make_the_lag_grow() {
    let (mut watch, before) = Watch::begin();
    let mut lags = Vec::new();
    for second in WATCHED..WATCHED + 120 {
        if second == WATCHED + 10 {
            watch.time_out(WATCHED, second);
        }
        let summary = watch.only_ends(second, LEADER);
        assert_eq!(summary.health == Health::Unknown, second >= WATCHED + 10, "at {second} s");
        lags.push(summary.lag.expect("a lag"));
    }
    assert!(lags[6..].iter().all(|lag| *lag == lags[6]), "{lags:?}");
    assert!(lags[6] <= before.lag.expect("a lag") + RATE as u64 * 8, "{lags:?}");
}

#[test]
fn ends_that_arrive_first_after_a_suspension_leave_the_lag_as_it_was() {
    let (mut watch, before) = Watch::begin();

    assert_eq!(watch.only_ends(WATCHED + 600, LEADER).lag, before.lag);

    let after = watch.all(WATCHED + 601);
    assert!(after.health == Health::Ok && after.lag < Some(RATE as u64 * 3), "{after:?}");
}

#[test]
fn a_group_keeps_its_reason_until_its_own_commits_are_read_again() {
    let (mut watch, _) = Watch::begin();
    watch.time_out(WATCHED, WATCHED + 10);
    let blind = watch.only_ends(WATCHED + 10, LEADER);

    let answering = watch.only_ends(WATCHED + 20, BROKER);

    assert!(watch.history.analysis().cluster().problems().next().is_none());
    assert!(blind.problem.is_some() && !answering.lag_complete);
    assert_eq!((answering.health, &answering.problem), (Health::Unknown, &blind.problem));
    assert_eq!(watch.all(WATCHED + 21).problem, None);
}

#[test]
fn a_commit_from_before_its_leader_fell_silent_is_not_paired_with_the_first_end_after() {
    let (mut watch, _) = Watch::begin();
    let partitions = (0..watch.simulation.setup.members * watch.simulation.setup.partitions_each).map(|n| n as u32);
    let subject = Subject::Partitions(watch.simulation.topic.clone(), partitions.collect());
    let failure = Fact::Failure(Failure { subject, cause: Cause::SilentLeader(LEADER) });
    for second in WATCHED..WATCHED + 120 {
        let mut batch = watch.only_commits(second);
        batch.insert(0, Observation::new(at(second.into()), at(second.into()), failure.clone()));
        let blind = fold(&mut watch.history, &batch);
        assert!(blind.oldest_unread.is_none() && blind.out_rate.is_none() && blind.in_rate.is_none(), "{blind:?}");
    }

    let back = watch.only_ends(WATCHED + 120, LEADER);

    assert!(back.lag_complete && back.lag < Some(RATE as u64 * 4), "{back:?}");
    for second in WATCHED + 121..WATCHED + 150 {
        let rate = watch.all(second).out_rate;
        assert!(rate < Some(RATE * 1.5), "{rate:?} at {second} s");
    }
}

#[test]
fn older_commits_from_a_new_coordinator_are_a_rewind_only_if_they_last() {
    for (lasting, rewinds) in [(3, 0), (20, 1)] {
        let (mut watch, _) = Watch::begin();
        let older = watch.simulation.sample_at(WATCHED.into(), "service").committed;
        (WATCHED..WATCHED + 5).for_each(|second| drop(watch.all(second)));
        for second in WATCHED + 5..WATCHED + 30 {
            let mut sample = watch.simulation.sample_at(second.into(), "service");
            if second < WATCHED + 5 + lasting {
                sample.committed = older.clone();
            }
            let mut batch = sample.batch(at(second.into()), false);
            for observation in &mut batch {
                if let Fact::Commits { coordinator, .. } = Arc::make_mut(&mut observation.fact) {
                    *coordinator = LEADER;
                }
            }
            fold(&mut watch.history, &batch);
        }
        let events = watch.history.events_until(watch.history.now());
        assert_eq!(events.filter(|event| event.kind == EventKind::Rewind).count(), rewinds);
    }
}

#[test]
fn a_commit_read_just_before_a_suspension_is_not_paired_with_an_end_from_after_it() {
    let (mut watch, before) = Watch::begin();
    let batch = watch.only_commits(WATCHED);
    fold(&mut watch.history, &batch);

    assert_eq!(watch.only_ends(WATCHED + 600, LEADER).lag, before.lag);

    let after = watch.all(WATCHED + 601);
    assert!(after.health == Health::Ok && after.lag < Some(RATE as u64 * 3), "{after:?}");
}
