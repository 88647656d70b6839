//! How far behind a group is in time: the age of its oldest unread record.

use std::time::{Duration, SystemTime};

use rig::{Cluster, Member};

use crate::support::{KAFKA_4, Lagtop, has_row, seconds_between};

const HOUR: Duration = Duration::from_hours(1);

on_both_versions!(an_old_backlog_shows_its_age_at_first_sight);

fn an_old_backlog_shows_its_age_at_first_sight(kafka: &Cluster) {
    let (wire, id) = (kafka.wire(), "old-backlog");
    let now = SystemTime::now();
    wire.create_topic(id, 1);
    // Older records that were read, and newer ones that were not, must both leave the age alone.
    for hours in [120, 72, 24, 0] {
        wire.produce_at(id, [100], now - HOUR * hours);
    }
    wire.commit(id, id, [130]);

    let report = Lagtop::on(kafka).group(id).report();
    let group = report.group(id);
    let share = group.behind_seconds.expect("an age") / (HOUR * 72).as_secs_f64();
    assert!((0.95..=1.05).contains(&share), "{group:#?}");
    assert_eq!((group.lag, group.behind_is_lower_bound), (Some(270), Some(false)));
}

#[test]
fn a_quiet_topic_puts_nobody_behind() {
    let (wire, id) = (KAFKA_4.wire(), "quiet");
    wire.create_topic(id, 1);
    wire.produce_at(id, [100], SystemTime::now() - HOUR * 5);
    wire.classic_group(id, [Member::new("app").owns(id, [0])]).commit(id, [100]);
    let lagtop = Lagtop::on(&KAFKA_4).group(id);

    let report = lagtop.report();
    let group = report.group(id);
    assert_eq!((group.lag, group.behind_seconds, group.health.as_str()), (Some(0), Some(0.0), "ok"));

    let burst = SystemTime::now();
    wire.produce_at(id, [3], burst);

    let report = lagtop.report();
    let group = report.group(id);
    let since_burst = seconds_between(burst, report.time.0);
    assert!(group.behind_seconds.expect("an age") <= since_burst + 2.0, "{since_burst} s after the burst: {group:#?}");
    assert_eq!((group.lag, group.alarms()), (Some(3), vec![]));
}

#[test]
fn a_transaction_marker_is_counted_but_has_no_age_and_raises_nothing() {
    let (wire, id) = (KAFKA_4.wire(), "exactly-once");
    wire.create_topic(id, 1);
    let mut transaction = wire.begin_transaction(id);
    transaction.produce(id, [10]);
    transaction.commit();
    wire.classic_group(id, [Member::new("app").owns(id, [0])]).commit(id, [10]);
    assert_eq!(wire.log_end(id, 0), 11);
    let lagtop = Lagtop::on(&KAFKA_4).group(id);
    let dashboard = lagtop.dashboard();

    let report = lagtop.report_after("60s");

    let group = report.group(id);
    assert_eq!((group.lag, group.health.as_str(), group.alarms()), (Some(1), "ok", vec![]), "{group:#?}");
    assert!(matches!(group.behind_seconds, None | Some(0.0)), "{group:#?}");
    dashboard
        .wait_for("a hint at the marker", |screen| has_row(screen, &["10", "11", "1"]) && screen.contains("marker"));
}
