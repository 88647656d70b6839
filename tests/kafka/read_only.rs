//! lagtop only reads. Each test has its own cluster, which would create any topic that it was asked about, and
//! a relay that sees all of lagtop's requests and no others.

use std::collections::BTreeSet;

use rig::{Cluster, ConsumerMember, Member, PATIENCE, api};

use crate::support::{Lagtop, OLD_VERSION, has_row};

const READS: [i16; 16] = [
    api::API_VERSIONS,
    api::CONSUMER_GROUP_DESCRIBE,
    api::DESCRIBE_CLUSTER,
    api::DESCRIBE_CONFIGS,
    api::DESCRIBE_GROUPS,
    api::DESCRIBE_LOG_DIRS,
    api::FETCH,
    api::FIND_COORDINATOR,
    api::GET_TELEMETRY_SUBSCRIPTIONS,
    api::LIST_GROUPS,
    api::LIST_OFFSETS,
    api::METADATA,
    api::OFFSET_FETCH,
    api::OFFSET_FOR_LEADER_EPOCH,
    api::SHARE_GROUP_DESCRIBE,
    api::STREAMS_GROUP_DESCRIBE,
];

fn start(version: &str) -> (Cluster, Lagtop) {
    let kafka = Cluster::builder().version(version).setting("auto.create.topics.enable", "true").start();
    // What an application's properties might say.
    let careless = ["allow.auto.create.topics=true", "enable.auto.commit=true", "group.id=borrowed"];
    let lagtop = Lagtop::at(&kafka.relayed_bootstrap()).flags(&careless.map(|property| ["-X", property]).concat());
    (kafka, lagtop)
}

/// Returns the kinds of request that were sent.
#[track_caller]
fn assert_only_read(kafka: &Cluster) -> BTreeSet<i16> {
    let requests = kafka.relay().requests();
    for request in &requests {
        assert!(READS.contains(&request.api_key), "not a read: {request:?}");
        assert!(!request.may_create_topics(), "this could create a topic: {request:?}");
    }
    requests.iter().map(|request| request.api_key).collect()
}

#[test]
fn a_brand_new_cluster_stays_empty() {
    let (kafka, lagtop) = start(rig::DEFAULT_VERSION);

    assert_eq!(lagtop.report().ids(), [""; 0]);
    assert_eq!(lagtop.flags(&["-t", "no-such-topic"]).report().ids(), [""; 0]);
    assert_eq!(lagtop.group("no-such-group").run_report().status.code(), Some(1));
    let mut dashboard = lagtop.dashboard();
    dashboard.wait_for("that there are no groups", |screen| {
        ["no groups", "no consumer groups"].iter().any(|words| screen.to_lowercase().contains(words))
    });
    dashboard.send("q");
    dashboard.wait_for_exit(PATIENCE);

    let sent = assert_only_read(&kafka);
    assert!(sent.contains(&api::LIST_GROUPS), "{sent:?}");
    assert!(!sent.contains(&api::FIND_COORDINATOR), "looking for a coordinator creates __consumer_offsets");
    assert_eq!(kafka.wire().topics(), [""; 0]);
    assert!(kafka.wire().groups().is_empty());
}

#[test]
fn every_view_of_a_busy_cluster_only_reads() {
    let (kafka, lagtop) = start(rig::DEFAULT_VERSION);
    let (wire, topic) = (kafka.wire(), "orders");
    wire.create_topic(topic, 2);
    wire.produce(topic, [50, 50]);
    wire.commit("simple", topic, [1, 2]);
    wire.classic_group("classic", [Member::new("app").owns(topic, 0..2)]).commit(topic, [3, 4]);
    let mut modern = wire.join_consumer_group("modern", "app", &[topic]);
    ConsumerMember::reconcile(&mut [&mut modern]);
    modern.commit(topic, [5, 6]);
    let snapshot = || (wire.topics(), wire.groups(), ["simple", "classic", "modern"].map(|id| wire.commits(id)));
    let before = snapshot();

    assert_eq!(lagtop.report_after("3s").ids(), ["classic", "modern", "simple"]);
    assert!(lagtop.group("simple").run(&["offsets"]).printed().contains(topic));
    let mut dashboard = lagtop.dashboard();
    dashboard.wait_for("the groups", |screen| has_row(screen, &["simple", "97"]));
    dashboard.send("4");
    dashboard.wait_for("the Retention screen", |screen| screen.contains("EXPIRE"));
    dashboard.send("1\r");
    dashboard.wait_for("one group's partitions", |screen| has_row(screen, &[topic, "50"]));
    dashboard.send("q");
    dashboard.wait_for_exit(PATIENCE);

    let sent = assert_only_read(&kafka);
    // Fetch shows that the second client, which scans __consumer_offsets, was under test too.
    assert!(sent.is_superset(&[api::OFFSET_FETCH, api::LIST_OFFSETS, api::FETCH].into()), "{sent:?}");
    assert_eq!(snapshot(), before);
}

#[test]
fn a_deleted_topic_stays_deleted_on_kafka_4() {
    delete_a_watched_topic(rig::DEFAULT_VERSION);
}

#[test]
fn a_deleted_topic_stays_deleted_on_kafka_3() {
    delete_a_watched_topic(OLD_VERSION);
}

fn delete_a_watched_topic(version: &str) {
    let (kafka, lagtop) = start(version);
    let wire = kafka.wire();
    wire.create_topics(&["doomed", "kept"], 1, 1, &[]);
    wire.produce("doomed", [70]);
    wire.produce("kept", [900]);
    // The member goes on naming the topic, so lagtop has a reason to keep asking about it.
    let live = wire.classic_group("readers", [Member::new("app").owns("doomed", [0]).owns("kept", [0])]);
    live.commit("doomed", [15]);
    live.commit("kept", [0]);
    let dashboard = lagtop.group("readers").dashboard();
    dashboard.wait_for("the topic", |screen| has_row(screen, &["doomed", "15", "70", "55"]));

    wire.delete_topic("doomed");

    for offset in [111, 222, 333] {
        live.commit("kept", [offset]);
        dashboard.wait_for("another refresh", |screen| has_row(screen, &["kept", &offset.to_string()]));
    }
    assert_eq!(lagtop.report().group("readers").lag, Some(567));
    assert_only_read(&kafka);
    assert_eq!(wire.topics(), ["__consumer_offsets", "kept"]);
}
