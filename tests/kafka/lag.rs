//! Lag is exact, and what is not lag is shown as what it is.

use std::time::Duration;

use rig::{Cluster, ConsumerSpec, Member, PATIENCE, api, until};

use crate::support::{KAFKA_4, Lagtop, has_row};

on_both_versions!(
    lag_lands_on_the_slow_member,
    groups_on_one_topic_keep_their_own_offsets,
    a_partition_without_a_commit_has_no_lag,
    records_deleted_unread_are_lost_and_not_lag,
    a_topic_that_the_group_left_is_out_of_the_total,
);

fn lag_lands_on_the_slow_member(kafka: &Cluster) {
    let (wire, id) = (kafka.wire(), "uneven");
    wire.create_topic(id, 6);
    wire.produce(id, [86, 118, 98, 116, 94, 88]);
    let live =
        wire.classic_group(id, [Member::new("drain-fast").owns(id, 0..3), Member::new("drain-slow").owns(id, 3..6)]);
    live.commit(id, [86, 118, 98, 116, 24, 0]);
    let lagtop = Lagtop::on(kafka).group(id);

    let report = lagtop.report();
    assert_eq!((report.version, report.complete, report.ids()), (1, true, vec![id]));
    let group = report.group(id);
    assert_eq!((group.state.as_deref(), group.assignor.as_deref()), (Some("Stable"), Some("range")));
    assert_eq!(group.column(|row| row.lag), [0, 0, 0, 0, 70, 88]);
    assert_eq!(group.lag, Some(158));
    assert_eq!((group.member("drain-fast").lag, group.member("drain-slow").lag), (Some(0), Some(158)));
    assert_eq!(group.partition(id, 4).member.as_deref(), Some(live.member_id("drain-slow")));

    let table = lagtop.run(&["report"]);
    assert!(has_row(table.printed(), &["GROUP", "TOPIC", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG"]), "{table:?}");
    assert!(has_row(table.printed(), &[id, "4", "24", "94", "70", "drain-slow"]), "{table:?}");

    lagtop.dashboard().wait_for("the lag on drain-slow and its two partitions", |screen| {
        let rows: [&[&str]; 5] =
            [&["Stable"], &["drain-slow", "158"], &["drain-fast", "0"], &["4", "24", "94", "70"], &["5", "0", "88"]];
        rows.iter().all(|words| has_row(screen, words))
    });
}

fn groups_on_one_topic_keep_their_own_offsets(kafka: &Cluster) {
    let (wire, topic) = (kafka.wire(), "fan-out");
    let ends = [14, 22, 13, 19, 23, 29];
    let groups = [("fan-audit", ends, 0), ("fan-mail", [14, 20, 3, 19, 0, 9], 55), ("fan-search", [0; 6], 120)];
    wire.create_topic(topic, 6);
    wire.produce(topic, ends);
    for (id, commits, _) in groups {
        wire.classic_group(id, [Member::new("app").owns(topic, 0..6)]).commit(topic, commits);
    }
    let lagtop = Lagtop::on(kafka).matching("^fan-");

    let report = lagtop.report();
    assert_eq!(report.ids(), groups.map(|(id, ..)| id));
    for (id, commits, lag) in groups {
        let group = report.group(id);
        assert_eq!(group.column(|row| row.committed), commits.map(i64::unsigned_abs));
        assert_eq!(group.column(|row| row.end), ends.map(i64::unsigned_abs));
        assert_eq!(group.lag, Some(lag));
    }
    lagtop.dashboard().wait_for("each group with its own lag", |screen| {
        groups.iter().all(|(id, _, lag)| has_row(screen, &[id, "Stable", &lag.to_string()]))
    });
}

fn a_partition_without_a_commit_has_no_lag(kafka: &Cluster) {
    let (wire, id) = (kafka.wire(), "uncommitted");
    wire.create_topic(id, 3);
    wire.produce(id, [100, 70, 64]);
    wire.delete_records(id, [(1, 40)]);
    wire.classic_group(id, [Member::new("app").owns(id, 0..3)]).commit(id, [34]);

    let report = Lagtop::on(kafka).group(id).report();
    let group = report.group(id);
    assert_eq!((group.lag, group.never_committed, group.lost), (Some(66), Some(94), Some(0)));
    for (number, held) in [(1, 30), (2, 64)] {
        let row = group.partition(id, number);
        assert_eq!((row.committed, row.lag, row.never_committed), (None, None, Some(held)));
    }
    Lagtop::on(kafka).group(id).dashboard().wait_for("both figures", |screen| has_row(screen, &["66", "94"]));
}

fn records_deleted_unread_are_lost_and_not_lag(kafka: &Cluster) {
    let (wire, id) = (kafka.wire(), "overtaken");
    wire.create_topic(id, 1);
    wire.produce(id, [1000]);
    wire.commit(id, id, [100]);
    wire.delete_records(id, [900]);
    let lagtop = Lagtop::on(kafka).group(id);

    let report = lagtop.report();
    let (group, row) = (report.group(id), report.group(id).partition(id, 0));
    assert_eq!((row.start, row.committed, row.end), (Some(900), Some(100), Some(1000)));
    assert_eq!((row.lag, row.lost, group.lag, group.lost), (Some(100), Some(800), Some(100), Some(800)));
    assert_eq!((group.finding("records-lost").severity.as_str(), group.health.as_str()), ("critical", "critical"));

    let table = lagtop.run(&["report"]);
    assert!(has_row(table.printed(), &["LAG", "LOST"]) && has_row(table.printed(), &[id, "100", "800"]), "{table:?}");
}

fn a_topic_that_the_group_left_is_out_of_the_total(kafka: &Cluster) {
    let (wire, id, old, new) = (kafka.wire(), "moved-on", "moved-on.old", "moved-on.new");
    wire.create_topics(&[old, new], 1, 1, &[]);
    let mut live = wire.classic_group(id, [Member::new("app").owns(old, [0])]);
    live.commit(old, [0]);
    live.revise(Member::new("app").owns(new, [0]));
    live.rebalance();
    wire.produce(old, [500]);
    wire.produce(new, [20]);
    live.commit(new, [20]);

    let report = Lagtop::on(kafka).group(id).report();
    let group = report.group(id);
    assert_eq!((group.lag, group.health.as_str()), (Some(0), "ok"), "{group:#?}");
    assert_eq!((group.partition(old, 0).abandoned, group.partition(old, 0).lag), (true, Some(500)));
    assert!(!group.partition(new, 0).abandoned);
    let finding = group.finding("abandoned-topic");
    assert_eq!((finding.severity.as_str(), finding.topic.as_deref()), ("note", Some(old)));
}

#[test]
fn a_compacted_topic_is_marked() {
    let (wire, id, compacted, plain) = (KAFKA_4.wire(), "compaction", "compaction.on", "compaction.off");
    wire.create_topic_with(compacted, 1, &[("cleanup.policy", "compact")]);
    wire.create_topic(plain, 1);
    for topic in [compacted, plain] {
        wire.produce(topic, [1000]);
        wire.commit(id, topic, [0]);
    }

    let report = Lagtop::on(&KAFKA_4).group(id).report();
    let rows = [compacted, plain].map(|topic| report.group(id).partition(topic, 0));
    assert_eq!(rows.map(|row| (row.compacted, row.lag)), [(Some(true), Some(1000)), (Some(false), Some(1000))]);
}

/// With end offsets read first, the commits would arrive half a second later and some 5,000 offsets past them.
#[test]
fn a_fast_consumer_is_never_past_the_end() {
    let (wire, id) = (KAFKA_4.wire(), "racing");
    wire.create_topic(id, 1);
    let clients = KAFKA_4.clients();
    clients.produce(id, 10_000.0);
    clients.consume(&ConsumerSpec::new(id, "app", &[id]).property("auto.commit.interval.ms", "10"));
    until("the consumer to keep up", PATIENCE, || {
        wire.committed(id, id).get(&0).is_some_and(|&offset| offset > 10_000 && wire.log_end(id, 0) - offset < 2000)
    });
    KAFKA_4.relay().delay_api(api::OFFSET_FETCH, Duration::from_millis(500));
    let lagtop = Lagtop::at(&KAFKA_4.relayed_bootstrap()).group(id);

    for report in [lagtop.report(), lagtop.report_after("4s")] {
        let group = report.group(id);
        let (committed, end) = (group.column(|row| row.committed)[0], group.column(|row| row.end)[0]);
        assert!(committed <= end, "{group:#?}");
        assert_eq!(group.lag, Some(end - committed));
        assert!(!group.has_finding("commit-past-end"), "{group:#?}");
    }
}

#[test]
fn a_commit_that_stays_past_the_end_is_flagged() {
    let (wire, id) = (KAFKA_4.wire(), "past-end");
    wire.create_topic(id, 1);
    wire.produce(id, [10]);
    wire.commit(id, id, [500]);
    let lagtop = Lagtop::on(&KAFKA_4).group(id);

    assert_eq!(lagtop.report().group(id).lag, Some(0));
    assert_eq!(lagtop.events().await_finding("commit-past-end").severity.as_deref(), Some("warning"));
}

#[test]
fn partitions_added_to_a_watched_topic_are_an_event() {
    let (wire, id) = (KAFKA_4.wire(), "growing");
    wire.create_topic(id, 1);
    wire.produce(id, [10]);
    let live = wire.classic_group(id, [Member::new("app").owns(id, [0])]);
    live.commit(id, [10]);
    let dashboard = Lagtop::on(&KAFKA_4).group(id).dashboard();
    dashboard.wait_for("the one partition", |screen| has_row(screen, &[id, "0", "10"]));
    dashboard.send("3");

    wire.grow_topic(id, 3);

    dashboard.wait_for("the event", |screen| screen.contains("1 to 3 partitions"));
}
