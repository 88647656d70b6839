//! Retention deletes records that a group has not read.

use std::time::{Duration, SystemTime};

use rig::Member;

use crate::support::{KAFKA_4, Lagtop, seconds_between};

const RETENTION: Duration = Duration::from_mins(1);

#[test]
fn a_stopped_group_gets_a_countdown_and_then_the_count_of_what_it_lost() {
    let (wire, id) = (KAFKA_4.wire(), "short-lived");
    wire.create_topic_with(id, 2, &[("retention.ms", &RETENTION.as_millis().to_string())]);
    let live = wire.classic_group(id, [Member::new("app").owns(id, 0..2)]);
    let written = SystemTime::now();
    wire.produce_at(id, [100, 30], written);
    live.commit(id, [40, 30]);
    live.leave_all();
    let lagtop = Lagtop::on(&KAFKA_4).group(id);
    let mut events = lagtop.events();

    let report = lagtop.report();
    let group = report.group(id);
    let deadline = group.records_expire_at.expect("a countdown").0;
    assert!(seconds_between(written + RETENTION, deadline).abs() <= 3.0, "written at {written:?}: {group:#?}");
    assert_eq!((group.lag, group.lost), (Some(60), Some(0)));

    events.await_finding("records-expiring");
    assert_eq!(events.await_finding("records-lost").severity.as_deref(), Some("critical"));

    assert_eq!(wire.log_start(id, 0), 100);
    let report = lagtop.report();
    let group = report.group(id);
    assert_eq!((group.lag, group.lost, group.column(|row| row.lost)), (Some(0), Some(60), vec![60, 0]));
    assert!(group.finding("records-lost").summary.contains("60"), "{group:#?}");
}
