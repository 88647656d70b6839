//! The collector is replaced when it must be, survives any member's bytes, and is never left behind.

use rig::{Member, PATIENCE, Signal, is_running, send_signal, until};

use crate::changes::{Views, backlog};
use crate::stage::{Dashboard, shows_trouble};
use crate::support::has_row;
use crate::{alone, shared};

#[test]
fn undecodable_assignments_end_no_collector() {
    let (stage, id) = (shared(), "garbled");
    backlog(&stage, id);
    let mut live = stage.cluster.wire().classic_group(id, [Member::new("app").owns(id, [0])]);
    let views = Views::of(&stage.lagtop(), id);
    views.await_lag(777);

    let collectors = views.0.each_ref().map(Dashboard::collector);

    // librdkafka's own describe call fails on the first, and aborts on the second.
    for (name, bytes) in [("truncated", &b"\0\0\x7f\xff"[..]), ("one-byte", b"\0")] {
        live.add(Member::new(name).raw_assignment(bytes));
        views.await_all("the new member", |screen| screen.contains(name));
        live.leave(name);
        live.rebalance();
    }
    live.add(Member::new("lasting").raw_assignment(b"\0"));
    views.await_all("the new member", |screen| screen.contains("lasting"));

    for offset in [345, 456, 567] {
        live.commit(id, [offset]);
        views.await_lag(900 - offset);
    }
    assert_eq!(views.0.each_ref().map(Dashboard::collector), collectors);
    live.leave_all();
}

#[test]
fn a_hung_collector_is_replaced_and_a_deletion_meanwhile_is_seen() {
    let (stage, id) = (shared(), "unwatched");
    backlog(&stage, id);
    let dashboard = Dashboard::start(&stage.lagtop().matching(id));
    dashboard.terminal.wait_for("the lag", |screen| has_row(screen, &[id, "777"]));
    let hung = dashboard.collector();

    send_signal(hung, Signal::STOP);
    stage.cluster.wire().delete_group(id);

    dashboard.terminal.wait_for("the deletion", |screen| has_row(screen, &[id, "deleted"]));
    assert!(!is_running(hung));
}

#[test]
fn no_collector_outlives_lagtop_in_the_middle_of_a_fault() {
    let stage = alone();
    let ends = [Signal::KILL, Signal::KILL, Signal::TERM, Signal::HUP, Signal::QUIT];
    let dashboards = ends.map(|_| Dashboard::start(&stage.lagtop().group(stage.subject())));
    for dashboard in &dashboards {
        dashboard.terminal.wait_for("the group", |screen| screen.contains("Stable"));
    }
    stage.cluster.relay().black_hole(stage.coordinator());
    for dashboard in &dashboards {
        dashboard.terminal.wait_for("the fault", shows_trouble);
    }
    let collectors = dashboards.each_ref().map(Dashboard::collector);
    // This one cannot even see its input close.
    send_signal(collectors[0], Signal::STOP);

    for (dashboard, signal) in dashboards.iter().zip(ends) {
        send_signal(dashboard.terminal.id(), signal);
    }

    until("every collector to end", PATIENCE, || !collectors.into_iter().any(is_running));
}
