//! Histories in which somebody acts by hand, or in which lagtop comes late.

use std::sync::Arc;

use lagtop::analysis::{EventKind, Health, Kind, Summary};
use lagtop::history::History;
use lagtop::observation::{Edge, Fact, Observation, TopicOffsets};

use crate::samples::{BROKER, at};
use crate::simulator::{Fault, Setup, Simulation, Traffic};
use crate::{alarms, fold, new_history};

/// Three members with two partitions each, which commit every 5 s.
fn service(fault: Fault, begins: f64) -> Simulation {
    let plain =
        Setup { rate: 120.0, members: 3, partitions_each: 2, headroom: 3.0, commit_interval: 5.0, ..Setup::healthy(1) };
    Simulation::new(Setup { traffic: Traffic::Steady, deploy: None, fault: Some((fault, begins)), ..plain })
}

fn watch(simulation: &mut Simulation, history: &mut History, seconds: std::ops::Range<u32>) -> Vec<Arc<Summary>> {
    let mut poll = |second| {
        let batch =
            simulation.sample_at(f64::from(second), "service").batch(at(f64::from(second)), history.span().is_none());
        fold(history, &batch)
    };
    seconds.map(&mut poll).collect()
}

#[test]
fn a_reset_and_its_undoing_do_not_clear_an_outage() {
    let (mut simulation, mut history) = (service(Fault::NoMembers, 30.0), new_history());
    watch(&mut simulation, &mut history, 0..120);
    let reset = simulation.sample_at(120.0, "service").ends;
    for second in 121..200 {
        let mut sample = simulation.sample_at(f64::from(second), "service");
        if second < 135 {
            sample.committed = reset.clone();
        }
        let summary = fold(&mut history, &sample.batch(at(f64::from(second)), false));
        let kinds: Vec<_> = alarms(&summary).map(|finding| finding.kind).collect();
        assert_eq!((kinds, summary.self_assigned), (vec![Kind::NoMembers], false), "at {second} s");
        assert!(summary.out_rate.is_none_or(|rate| rate == 0.0), "{:?} at {second} s", summary.out_rate);
    }
    let jumps = history
        .events_until(history.now())
        .map(|event| event.kind)
        .filter(|kind| matches!(kind, EventKind::Skip | EventKind::Rewind));
    assert_eq!(jumps.collect::<Vec<_>>(), [EventKind::Skip, EventKind::Rewind]);
}

/// Kafka Streams does so to its repartition topics.
#[test]
fn a_start_that_follows_the_commits_is_no_loss() {
    let (mut simulation, mut history) = (service(Fault::Stalled, 1000.0), new_history());
    for second in 0..90 {
        let (now, sample) = (at(f64::from(second)), simulation.sample_at(f64::from(second), "service"));
        let mut batch = sample.batch(now, second == 0);
        // It commits and purges between lagtop's two questions.
        let purged = simulation.sample_at(f64::from(second) + 0.9, "service").committed.pop_first().expect("a topic");
        let offsets = TopicOffsets { topic: purged.0, offsets: purged.1 };
        let start = Fact::Offsets { edge: Edge::Start, leader: BROKER, offsets };
        batch.insert(batch.len() - 2, Observation::new(now.shifted(10), now.shifted(20), start));
        let summary = fold(&mut history, &batch);
        assert!(summary.lost == 0 && alarms(&summary).next().is_none(), "{summary:?} at {second} s");
    }
}

#[test]
fn a_stall_counts_from_the_last_member_to_stop_and_clears_at_the_usual_pace() {
    let (mut simulation, mut history) = (service(Fault::FrozenMember, 30.0), new_history());
    watch(&mut simulation, &mut history, 0..120);
    simulation.setup.fault = Some((Fault::Stalled, 120.0));
    let stalled = watch(&mut simulation, &mut history, 120..170).pop().expect("a moment");
    let sentence = &stalled.findings[0].summary;
    assert!((48..=56).any(|seconds| sentence.contains(&format!("committed for {seconds}s"))), "{sentence}");

    simulation.setup.fault = None;
    simulation.setup.headroom = 100.0;

    let recovered = watch(&mut simulation, &mut history, 170..205).pop().expect("a moment");
    assert_eq!(alarms(&recovered).count(), 0, "{recovered:?}");
}

#[test]
fn an_outage_that_began_before_the_first_look_is_pending_and_then_critical() {
    let moments = watch(&mut service(Fault::NoMembers, 0.0), &mut new_history(), 60..200);
    assert!(moments[..120].iter().all(|summary| summary.health == Health::Pending));
    assert!(
        moments[130..]
            .iter()
            .all(|summary| summary.health == Health::Critical && summary.findings[0].kind == Kind::NoMembers)
    );
}

#[test]
fn a_partition_that_was_stuck_before_the_first_look_gets_no_other_cause() {
    let moments = watch(&mut service(Fault::StuckPartition, 0.0), &mut new_history(), 600..660);
    assert!(moments.iter().flat_map(|summary| alarms(summary)).all(|finding| finding.kind == Kind::StuckPartition));
    assert!(moments[45].findings[0].summary.contains("for at least"), "{:?}", moments[45].findings);
}

#[test]
fn a_finding_whose_evidence_is_gone_says_so_until_it_clears() {
    let (mut simulation, mut history) = (service(Fault::Stalled, 30.0), new_history());
    assert_eq!(watch(&mut simulation, &mut history, 0..100).pop().unwrap().findings[0].kind, Kind::Stalled);
    simulation.setup.fault = None;
    let moments = watch(&mut simulation, &mut history, 100..400);
    let mut recovered = moments.iter().skip_while(|summary| summary.lag > Some(1000));
    assert!(recovered.all(|summary| alarms(summary).all(|finding| finding.summary.starts_with("No longer seen"))));
    assert_eq!(moments.last().unwrap().health, Health::Ok);
}
