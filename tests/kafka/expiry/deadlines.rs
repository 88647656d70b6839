//! lagtop's forecasts, held against the moments at which the broker really deleted.

use std::time::{Duration, SystemTime};

use super::timeline::{
    CLASSIC_EARLY, CLASSIC_LATE, CLASSIC_UNSUBSCRIBED, Deletion, KIP_848_LATE, Protocols, Row, SIMPLE_NEGLECTED,
    Timeline,
};
use super::{KAFKA_3, KAFKA_4, RETENTION, SWEEP};
use crate::support::{Expiry, Run, seconds_between};

const TOLERANCE: Duration = Duration::from_secs(3);

#[test]
fn deadlines_hold_on_kafka_4() {
    let timeline = Timeline::play(&KAFKA_4, Protocols::Both);
    check(&timeline);
    a_kip_848_group_with_an_old_commit_is_warned_before_it_stops(&timeline);
}

#[test]
fn deadlines_hold_on_kafka_3() {
    check(&Timeline::play(&KAFKA_3, Protocols::ClassicOnly));
}

/// One test for each broker makes all the checks: a test for each would hold its thread for the whole timeline.
fn check(timeline: &Timeline) {
    the_broker_follows_the_rules_that_lagtop_assumes(timeline);
    exact_deadlines_are_within_three_seconds(timeline);
    ranges_from_describe_alone_hold_the_deletion(timeline);
    the_range_is_narrow_when_the_group_was_seen_to_empty(timeline);
    stable_groups_have_no_clock_on_their_own_topics(timeline);
}

/// A failure here is the broker's or the scene's, and not lagtop's.
fn the_broker_follows_the_rules_that_lagtop_assumes(timeline: &Timeline) {
    for (row, deletion) in &timeline.deletions {
        let second = seconds_between(timeline.start, deletion.gone_by);
        assert!((0.0..10.0).contains(&(second - row.due as f64)), "{row:?} went at second {second}");
    }
}

fn exact_deadlines_are_within_three_seconds(timeline: &Timeline) {
    for (row, deletion) in counting_down(timeline) {
        let expiry = expiry_of(&timeline.forecast(row).exact, row);
        assert!(expiry.exact && expiry.earliest == expiry.latest && !expiry.retention_assumed, "{row:?}: {expiry:?}");
        assert_between(row, deletion, expiry.earliest.0 - TOLERANCE, expiry.latest.0 + TOLERANCE);
    }
    let run = &timeline.forecast(SIMPLE_NEGLECTED).exact;
    let first = expiry_of(run, SIMPLE_NEGLECTED);
    assert_eq!(run.report().group(SIMPLE_NEGLECTED.group).expiry, Some(first), "a group's deadline is its first");
}

fn ranges_from_describe_alone_hold_the_deletion(timeline: &Timeline) {
    for (row, deletion) in counting_down(timeline) {
        let expiry = expiry_of(&timeline.forecast(row).describe_only, row);
        assert!(!expiry.exact, "{row:?}: {expiry:?}");
        assert_between(row, deletion, expiry.earliest.0, expiry.latest.0 + SWEEP);
    }
}

fn the_range_is_narrow_when_the_group_was_seen_to_empty(timeline: &Timeline) {
    let expiry = expiry_of(&timeline.watched, CLASSIC_EARLY);
    assert!(seconds_between(expiry.earliest.0, expiry.latest.0) <= 15.0, "{expiry:?}");
    // With so narrow a range, a sweep that a busy broker runs late would otherwise count against lagtop.
    assert_between(CLASSIC_EARLY, timeline.deletions[&CLASSIC_EARLY], expiry.earliest.0, expiry.latest.0 + TOLERANCE);
}

fn stable_groups_have_no_clock_on_their_own_topics(timeline: &Timeline) {
    let report = timeline.while_stable.report();
    for id in [CLASSIC_LATE.group, CLASSIC_UNSUBSCRIBED.group] {
        let group = report.group(id);
        assert_eq!((group.state.as_deref(), group.expiry), (Some("Stable"), None), "{group:#?}");
        assert!(!group.has_finding("offsets-expire-on-stop") && !group.has_finding("offsets-expiring"), "{group:#?}");
    }
}

fn a_kip_848_group_with_an_old_commit_is_warned_before_it_stops(timeline: &Timeline) {
    let report = timeline.while_stable.report();
    let group = report.group(KIP_848_LATE.group);
    assert_eq!(group.state.as_deref(), Some("Stable"));
    assert_eq!(group.finding("offsets-expire-on-stop").severity, "warning");
}

/// Leaves out the one row that never has a countdown: it goes as soon as its last member does.
fn counting_down(timeline: &Timeline) -> impl Iterator<Item = (Row, Deletion)> {
    timeline.deletions.iter().map(|(&row, &deletion)| (row, deletion)).filter(|&(row, _)| row != KIP_848_LATE)
}

#[track_caller]
fn expiry_of(run: &Run, row: Row) -> Expiry {
    let report = run.report();
    let group = report.group(row.group);
    let Some(expiry) = group.partition(row.topic, 0).expiry else { panic!("no countdown for {row:?}: {group:#?}") };
    assert_eq!(Duration::from_secs_f64(expiry.retention_seconds), RETENTION, "{row:?}");
    expiry
}

#[track_caller]
fn assert_between(row: Row, deletion: Deletion, earliest: SystemTime, latest: SystemTime) {
    let (early_by, late_by) =
        (seconds_between(deletion.gone_by, earliest), seconds_between(latest, deletion.last_seen));
    assert!(early_by <= 0.0, "{row:?} went {early_by} s before the earliest time allowed");
    assert!(late_by <= 0.0, "{row:?} was still there {late_by} s after the latest time allowed");
}
