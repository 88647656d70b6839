//! What can kill the collector costs a few seconds of data, and nothing else.

use std::time::Duration;

use rig::{ClassicGroup, Cluster, Member, Signal, Terminal, send_signal};

use crate::support::{KAFKA_4, Lagtop, has_row};

/// A few seconds, and room for a busy machine.
const RECOVERY: Duration = Duration::from_secs(15);

on_both_versions!(a_one_byte_assignment_in_the_open_group_stops_nothing);

fn a_one_byte_assignment_in_the_open_group_stops_nothing(kafka: &Cluster) {
    let id = "poisoned";
    let (mut live, dashboard) = watch(kafka, id);

    live.add(Member::new("garbled").raw_assignment(&[0]));

    dashboard.wait_within("the new member", RECOVERY, |screen| screen.contains("garbled"));
    assert_follows_commits(&live, id, &dashboard);
}

#[test]
fn a_killed_collector_is_replaced_and_history_kept() {
    let id = "orphaned";
    let (mut live, dashboard) = watch(&KAFKA_4, id);
    live.add(Member::new("passer-by"));
    dashboard.wait_for("the new member", |screen| screen.contains("passer-by"));
    live.leave("passer-by");
    live.rebalance();
    let remembers = |screen: &str| screen.lines().any(|line| line.contains("passer-by") && line.contains("left"));
    dashboard.wait_for("the member's leaving among the events", remembers);
    let [collector] = dashboard.children()[..] else { panic!("lagtop should have one child, its collector") };

    send_signal(collector, Signal::KILL);

    assert_follows_commits(&live, id, &dashboard);
    assert!(matches!(dashboard.children()[..], [successor] if successor != collector));
    dashboard.wait_within("the events from before", RECOVERY, remembers);
}

fn watch(kafka: &Cluster, id: &str) -> (ClassicGroup, Terminal) {
    let wire = kafka.wire();
    wire.create_topic(id, 1);
    wire.produce(id, [900]);
    let live = wire.classic_group(id, [Member::new("app").owns(id, [0])]);
    live.commit(id, [123]);
    let dashboard = Lagtop::on(kafka).group(id).dashboard();
    dashboard.wait_for("the first lag", |screen| has_row(screen, &["123", "900", "777"]));
    (live, dashboard)
}

/// Two commits, because a collector that dies again and again could still get one through.
fn assert_follows_commits(live: &ClassicGroup, topic: &str, dashboard: &Terminal) {
    for (offset, lag) in [(345, "555"), (567, "333")] {
        live.commit(topic, [offset]);
        dashboard.wait_within("a fresh lag", RECOVERY, |screen| has_row(screen, &[&offset.to_string(), "900", lag]));
    }
}
