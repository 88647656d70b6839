//! Brokers die, freeze and come back.

use rig::PATIENCE;

use crate::alone;
use crate::network::{group_in, incomplete_report};
use crate::stage::{Audience, NODES, row_of};
use crate::support::has_row;

#[test]
fn a_killed_coordinator_leaves_only_its_unreplicated_partition_unknown() {
    let (stage, id) = (alone(), "unreplicated");
    let (wire, node) = (stage.cluster.wire(), stage.coordinator());
    wire.create_topic(id, 3);
    wire.produce(id, [100; 3]);
    wire.commit(id, id, [0; 3]);
    let audience = Audience::seat(&stage);
    let list = &audience.sweep.terminal;
    list.wait_for("the whole lag", |screen| has_row(screen, &[id, "300"]));

    stage.cluster.kill(node);

    audience.assert_keys_answer();
    list.wait_for("the lack of a leader", |screen| row_of(screen, id).is_some_and(|row| row.contains("no leader")));
    let led = wire.leaders(id).iter().position(|leader| *leader > 0).expect("a partition with a leader");
    wire.commit(id, id, [(led as i32, 11)]);
    list.wait_for("a partial total that moves", |screen| row_of(screen, id).is_some_and(|row| row.contains("289+?")));
    audience.await_fresh();
    let report = incomplete_report(&stage.lagtop());
    let partial = group_in(&report, id);
    assert!(partial["lag"] == 189 && partial["lag_complete"] == false, "{partial}");
    assert_eq!(group_in(&report, stage.subject())["lag_complete"], true, "{report}");

    stage.mend();

    list.wait_for("the whole lag", |screen| row_of(screen, id).is_some_and(|row| row.contains("289 ")));
    audience.assert_recovers();
}

#[test]
fn a_paused_coordinator_is_followed_to_its_successor_and_back() {
    let stage = alone();
    let (audience, node) = (Audience::seat(&stage), stage.coordinator());

    stage.cluster.pause(node);

    audience.assert_keys_answer();
    rig::until("another coordinator", PATIENCE, || stage.coordinator() != node);
    audience.await_fresh();
    stage.mend();
    audience.assert_recovers();
}

#[test]
fn a_rolling_restart_raises_nothing() {
    let stage = alone();
    let audience = Audience::seat(&stage);

    for node in NODES {
        stage.cluster.stop(node);
        audience.assert_keys_answer();
        stage.mend();
    }

    audience.assert_recovers();
}

#[test]
fn the_whole_cluster_goes_down_and_comes_back() {
    let stage = alone();
    let mut audience = Audience::seat(&stage);

    for node in NODES {
        stage.cluster.kill(node);
    }

    audience.await_blind();
    audience.assert_keys_answer();
    audience.assert_no_storm();
    let run = stage.lagtop().run_report();
    assert!(run.status.code() == Some(1) && run.stdout.is_empty(), "{run:?}");
    stage.mend();
    stage.await_consumers();
    audience.assert_recovers();
}
