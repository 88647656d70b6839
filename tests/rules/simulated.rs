//! Calm on healthy histories, and the right cause on faulty ones. `--nocapture` prints the figures.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use lagtop::analysis::{Finding, Health, Kind, Summary};

use crate::samples::at;
use crate::simulator::{Fault, Setup, Simulation, member_id};
use crate::{alarms, fold, new_history};

const HISTORIES: u64 = 504;

/// `LAGTOP_SEED` moves both runs to histories that the rules were not written against.
fn seeds() -> Range<u64> {
    let first = std::env::var("LAGTOP_SEED").map_or(0, |seed| seed.parse().expect("LAGTOP_SEED is a number"));
    first..first + HISTORIES
}

fn moments(setup: &Setup) -> impl Iterator<Item = (f64, Arc<Summary>)> {
    let (mut simulation, mut history) = (Simulation::new(setup.clone()), new_history());
    let interval = setup.poll_interval;
    (0..(setup.seconds / interval) as u32).map(move |poll| {
        let seconds = f64::from(poll) * interval;
        (seconds, fold(&mut history, &simulation.sample_at(seconds, "service").batch(at(seconds), poll == 0)))
    })
}

#[test]
fn healthy_groups_raise_no_warning() {
    let alarmed = seeds().map(Setup::healthy).filter_map(|setup| {
        let (seconds, finding) =
            moments(&setup).find_map(|(seconds, summary)| Some((seconds, alarms(&summary).next()?.clone())))?;
        Some(format!("{setup:?}\n  at {seconds} s: {} {}", finding.kind.name(), finding.summary))
    });
    let alarmed: Vec<_> = alarmed.collect();
    println!("{} of {HISTORIES} healthy histories raised a warning", alarmed.len());
    assert!(alarmed.is_empty(), "{}", alarmed.join("\n"));
}

fn is_right(fault: Fault, finding: &Finding) -> bool {
    let member = finding.member.as_deref() == Some(&member_id(0, 0));
    let partition = finding.partition.as_ref().is_some_and(|at| at.partition == 0);
    match fault {
        Fault::SlowMember => finding.kind == Kind::SlowMember && member,
        Fault::HotPartition => finding.kind == Kind::HotPartition && partition,
        Fault::Surge => finding.kind == Kind::Surge,
        Fault::StuckPartition => finding.kind == Kind::StuckPartition && partition,
        Fault::FrozenMember => finding.kind == Kind::FrozenMember && member,
        Fault::Stalled => finding.kind == Kind::Stalled,
        Fault::NoMembers => finding.kind == Kind::NoMembers,
    }
}

#[test]
fn faults_get_their_cause_or_at_least_falling_behind() {
    let (mut tally, mut wrong) = (BTreeMap::<String, (u64, u64)>::new(), Vec::new());
    for setup in seeds().map(Setup::faulty) {
        let (fault, begins) = setup.fault.unwrap();
        let moments: Vec<_> = moments(&setup).collect();
        let early = moments.iter().find(|(seconds, summary)| *seconds < begins && summary.health > Health::Pending);
        let last = &moments.last().unwrap().1;
        let verdict: Vec<_> = alarms(last).collect();
        let right = matches!(verdict[..], [finding] if is_right(fault, finding));
        if early.is_some() || !right && !matches!(verdict[..], [finding] if finding.kind == Kind::FallingBehind) {
            let findings = &early.map_or(last, |(_, summary)| summary).findings;
            wrong.push(format!(
                "{setup:?}\n  early: {}, {:?}",
                early.is_some(),
                findings.iter().map(|found| (found.kind, &found.summary)).collect::<Vec<_>>()
            ));
        }
        let (hits, runs) = tally.entry(format!("{fault:?}")).or_default();
        (*hits, *runs) = (*hits + u64::from(right), *runs + 1);
    }
    let right: u64 = tally.values().map(|(hits, _)| hits).sum();
    println!("{right} of {HISTORIES} faults got the right cause: {tally:?}");
    assert!(wrong.is_empty(), "{} wrong:\n{}", wrong.len(), wrong.join("\n"));
    assert!(right * 100 >= HISTORIES * 95, "only {right} of {HISTORIES}");
}
