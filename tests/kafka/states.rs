//! A group's state, and its changes, in Kafka's own words.

use rig::{Cluster, ConsumerMember, Member};

use crate::support::{KAFKA_4, Lagtop, has_row};

on_both_versions!(a_group_that_empties_stays_in_view, a_held_rebalance_shows_as_preparing);

fn a_group_that_empties_stays_in_view(kafka: &Cluster) {
    let (wire, id) = (kafka.wire(), "emptying");
    wire.create_topic(id, 2);
    wire.produce(id, [100, 100]);
    let live = wire.classic_group(id, [Member::new("a").owns(id, [0]), Member::new("b").owns(id, [1])]);
    live.commit(id, [100, 63]);
    let (open, list) = (Lagtop::on(kafka).group(id).dashboard(), Lagtop::on(kafka).matching("^emptying$").dashboard());
    open.wait_for("the live group", |screen| has_row(screen, &["Stable"]) && has_row(screen, &["37"]));
    list.wait_for("the live group's row", |screen| has_row(screen, &[id, "Stable", "37"]));

    live.leave_all();
    wire.produce(id, [400, 0]);

    open.wait_for("the change of state", |screen| has_row(screen, &["Stable", "Empty"]));
    list.wait_for("the row, with its lag still rising", |screen| has_row(screen, &[id, "Empty", "437"]));
    let report = Lagtop::on(kafka).group(id).report();
    let group = report.group(id);
    assert_eq!((group.state.as_deref(), group.members.len(), group.lag), (Some("Empty"), 0, Some(437)));
}

fn a_held_rebalance_shows_as_preparing(kafka: &Cluster) {
    let (wire, id) = (kafka.wire(), "held");
    wire.create_topic(id, 2);
    wire.produce(id, [50, 50]);
    let mut live = wire.classic_group(id, [Member::new("veteran").owns(id, 0..2)]);
    live.commit(id, [50, 8]);
    let lagtop = Lagtop::on(kafka).group(id);
    let dashboard = lagtop.dashboard();
    dashboard.wait_for("the Stable group", |screen| has_row(screen, &["Stable"]));

    live.hold_rebalance(Member::new("newcomer").owns(id, [1]));

    dashboard.wait_for("the rebalance", |screen| screen.contains("Preparing"));
    let report = lagtop.report_after("3s");
    let group = report.group(id);
    assert_eq!((group.state.as_deref(), group.members.len(), group.lag), (Some("PreparingRebalance"), 2, Some(42)));
    assert!(group.members.iter().all(|member| member.assignment_readable), "{group:#?}");
    assert!(!group.has_finding("unowned-partitions") && !group.partition(id, 1).abandoned, "{group:#?}");

    live.revise(Member::new("veteran").owns(id, [0]));
    live.rebalance();
    dashboard.wait_for("the lag on its new owner", |screen| has_row(screen, &["newcomer", "42"]));
}

#[test]
fn a_kip_848_group_in_mid_move_is_reconciling_towards_its_target() {
    let (wire, id) = (KAFKA_4.wire(), "moving");
    wire.create_topic(id, 4);
    wire.produce(id, [10; 4]);
    let mut veteran = wire.join_consumer_group(id, "veteran", &[id]);
    ConsumerMember::reconcile(&mut [&mut veteran]);
    veteran.commit(id, [3; 4]);
    let lagtop = Lagtop::on(&KAFKA_4).group(id);

    let report = lagtop.report();
    let group = report.group(id);
    assert_eq!((group.protocol.as_str(), group.state.as_deref()), ("consumer", Some("Stable")));
    assert_eq!((group.member("veteran").id.as_str(), group.lag), (veteran.id(), Some(28)));

    let _newcomer = wire.join_consumer_group(id, "newcomer", &[id]);
    wire.await_state(id, "Reconciling");

    let report = lagtop.report();
    let group = report.group(id);
    let members = [group.member("veteran"), group.member("newcomer")];
    assert_eq!((group.state.as_deref(), group.lag), (Some("Reconciling"), Some(28)));
    assert_eq!(members.map(|member| member.partitions), [Some(4), Some(0)]);
    let targets = members.map(|member| member.target.clone().expect("a target assignment"));
    assert_eq!(targets.each_ref().map(Vec::len), [2, 2]);
    let mut targeted = targets.concat();
    targeted.sort();
    assert_eq!(targeted, ["moving:0", "moving:1", "moving:2", "moving:3"]);

    for dashboard in [lagtop.dashboard(), Lagtop::on(&KAFKA_4).matching("^moving$").dashboard()] {
        dashboard.wait_for("Reconciling", |screen| {
            assert!(!screen.contains("Dead") && !screen.contains("Unknown"), "{screen}");
            screen.contains("Reconciling")
        });
    }
}
