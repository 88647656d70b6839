//! Committed offsets expire. These tests have brokers of their own, which keep offsets for one minute.

mod deadlines;
mod timeline;

use std::fs;
use std::sync::LazyLock;
use std::time::Duration;

use rig::{Acl, Cluster, Member, Operation, PATIENCE, Resource, until};
use tempfile::NamedTempFile;

use crate::support::{Lagtop, OLD_VERSION};

const RETENTION: Duration = Duration::from_mins(1);
const SWEEP: Duration = Duration::from_secs(1);
const VIEWER: &str = "viewer";

static KAFKA_4: LazyLock<Cluster> = LazyLock::new(|| forgetful(rig::DEFAULT_VERSION));
static KAFKA_3: LazyLock<Cluster> = LazyLock::new(|| forgetful(OLD_VERSION));

fn forgetful(version: &str) -> Cluster {
    let kafka = Cluster::builder()
        .version(version)
        .acls(&[VIEWER])
        .setting("offsets.retention.minutes", &(RETENTION.as_secs() / 60).to_string())
        .setting("offsets.retention.check.interval.ms", &SWEEP.as_millis().to_string())
        .start();
    for resource in [Resource::Group("*"), Resource::Topic("*")] {
        kafka.wire().add_acl(Acl::allow(VIEWER, Operation::Describe, resource));
    }
    kafka
}

/// It can read neither `__consumer_offsets` nor the broker's settings.
fn describe_only(kafka: &Cluster) -> Lagtop {
    Lagtop::as_user(kafka, VIEWER)
}

/// Leaves an Empty classic group with unread records, on a topic of the same name.
fn stop_a_group(id: &str) {
    let wire = KAFKA_4.wire();
    wire.create_topic(id, 3);
    wire.produce(id, [50, 50, 50]);
    let live = wire.classic_group(id, [Member::new("app").owns(id, 0..3)]);
    live.commit(id, [0, 17, 50]);
    live.leave_all();
}

#[test]
fn an_empty_group_is_warned_and_the_loss_recorded() {
    let id = "forgotten";
    stop_a_group(id);
    let mut events = Lagtop::on(&KAFKA_4).group(id).events();

    events.await_finding("offsets-expiring");
    assert!(!KAFKA_4.wire().commits(id).is_empty(), "the warning came after the loss");

    assert_eq!(events.await_kind("offsets-gone").group, id);
    assert!(KAFKA_4.wire().commits(id).is_empty());
}

#[test]
fn saved_offsets_restore_an_expired_group_through_kafkas_own_tool() {
    let (wire, id) = (KAFKA_4.wire(), "restored");
    stop_a_group(id);
    let before = wire.commits(id);
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, Lagtop::on(&KAFKA_4).group(id).run(&["offsets"]).printed()).unwrap();
    until("the offsets to expire", RETENTION * 2, || wire.commits(id).is_empty());

    let path = file.path().to_str().unwrap();
    KAFKA_4.tools().consumer_groups(&["--reset-offsets", "--group", id, "--from-file", path, "--execute"]);

    assert_eq!(wire.commits(id), before);
}

#[test]
fn a_retention_that_cannot_be_read_is_assumed_and_marked() {
    let id = "guessed";
    stop_a_group(id);

    let expiry = describe_only(&KAFKA_4).group(id).report().group(id).expiry.expect("a countdown");

    assert_eq!(Duration::from_secs_f64(expiry.retention_seconds), Duration::from_hours(7 * 24));
    assert!(expiry.retention_assumed && !expiry.exact, "{expiry:?}");
}

#[test]
fn without_the_scan_the_deadline_is_a_range() {
    let id = "unscanned";
    stop_a_group(id);

    let report = Lagtop::on(&KAFKA_4).group(id).flags(&["--no-scan"]).report();

    let expiry = report.group(id).expiry.expect("a countdown");
    assert_eq!(Duration::from_secs_f64(expiry.retention_seconds), RETENTION);
    assert!(!expiry.retention_assumed && !expiry.exact, "{expiry:?}");
}

/// The broker is this test's own, because the transaction would hold up the scans of other tests.
#[test]
fn a_scan_behind_an_open_transaction_is_not_exact() {
    let (kafka, id) = (Cluster::builder().start(), "hidden");
    let wire = kafka.wire();
    wire.create_topic(id, 1);
    wire.produce(id, [50]);
    wire.commit(id, id, [10]);
    let transaction = wire.begin_transaction(id);
    transaction.send_offset(id, (id, 0), 20);
    wire.commit(id, id, [30]);
    let lagtop = Lagtop::on(&kafka).group(id);
    let is_exact = |lagtop: &Lagtop| lagtop.report().group(id).expiry.expect("a countdown").exact;

    assert!(!is_exact(&lagtop));

    transaction.abort();
    until("an exact deadline", PATIENCE, || is_exact(&lagtop));
}
