//! The core of lagtop on the Kafka versions that the other tests do not use for faults.

use std::sync::{Mutex, PoisonError};

use rig::{Cluster, Member};

use crate::changes::Views;
use crate::stage::{Dashboard, shows_trouble};
use crate::support::{Lagtop, OLD_VERSION};

/// Starting several brokers at once would only make each of them slow.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

fn reads_groups_and_outlasts_a_restart(version: &str) {
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let (cluster, id) = (Cluster::builder().version(version).start(), "busy");
    let (wire, lagtop) = (cluster.wire(), Lagtop::at(&cluster.relayed_bootstrap()));
    wire.create_topic(id, 1);
    wire.produce(id, [900]);
    wire.commit("idle", id, [800]);
    let live = wire.classic_group(id, [Member::new("app").owns(id, [0])]);
    live.commit(id, [123]);

    for report in [lagtop.report(), lagtop.group(id).group("idle").report()] {
        let (busy, idle) = (report.group(id), report.group("idle"));
        assert_eq!((busy.state.as_deref(), busy.member("app").lag), (Some("Stable"), Some(777)));
        assert_eq!((idle.state.as_deref(), idle.lag), (Some("Empty"), Some(100)));
        assert!(busy.behind_seconds.is_some() && busy.records_expire_at.is_some(), "{busy:?}");
    }
    let quick = lagtop.matching(id).flags(&["--quick"]).report();
    assert_eq!(quick.group(id).member("app").lag, Some(777));
    assert_eq!(lagtop.group("absent").run_report().status.code(), Some(1));

    let views = Views::of(&lagtop.flags(&["--timeout", "3s"]), id);
    views.await_lag(777);
    cluster.stop(1);
    views.await_all("the last lag, marked as such", |screen| shows_trouble(screen) && screen.contains("777"));
    cluster.revive();
    live.commit(id, [345]);
    views.await_lag(555);
    for events in views.0.map(Dashboard::quit) {
        let is_false = |event: &serde_json::Value| event["kind"] == "state" || event["kind"] == "offsets-gone";
        assert!(!events.iter().any(is_false), "{events:#?}");
    }
}

#[test]
fn kafka_2_8_with_zookeeper() {
    reads_groups_and_outlasts_a_restart("2.8.2");
}

#[test]
fn kafka_3_9() {
    reads_groups_and_outlasts_a_restart(OLD_VERSION);
}

#[test]
fn kafka_4_0() {
    reads_groups_and_outlasts_a_restart("4.0.0");
}

#[test]
fn kafka_4_4() {
    reads_groups_and_outlasts_a_restart("4.4.0");
}
