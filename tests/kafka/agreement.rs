//! With real consumers of every kind, lagtop says what `kafka-consumer-groups.sh` says.

use rig::{Clients, Cluster, Consumer, ConsumerSpec, OffsetRow, PATIENCE, StateRow, until};

use crate::support::{CLIENTS, Group, KAFKA_3, KAFKA_4, Lagtop};

const TOPIC: &str = "agreement";
const READ: [i64; 5] = [10, 20, 30, 40, 50];
const UNREAD: [i64; 5] = [1, 2, 3, 0, 5];

struct Kind {
    group: &'static str,
    protocol: &'static str,
    client_ids: &'static [&'static str],
    /// Adapts the consumer that has the given client id.
    setup: fn(ConsumerSpec, &str) -> ConsumerSpec,
}

const fn classic(group: &'static str, setup: fn(ConsumerSpec, &str) -> ConsumerSpec) -> Kind {
    Kind { group, protocol: "classic", client_ids: &["a", "b"], setup }
}

const KINDS: [Kind; 7] = [
    classic("agree-range", |spec, _| spec.assignor("Range")),
    classic("agree-round-robin", |spec, _| spec.assignor("RoundRobin")),
    classic("agree-sticky", |spec, _| spec.assignor("Sticky")),
    classic("agree-cooperative", |spec, _| spec.assignor("CooperativeSticky")),
    classic("agree-static", |spec, client| spec.instance_id(&format!("pod-{client}"))),
    Kind { group: "agree-assign", protocol: "simple", client_ids: &["a"], setup: |spec, _| spec.self_assigned() },
    Kind { protocol: "consumer", ..classic("agree-kip848", |spec, _| spec.consumer_protocol()) },
];

#[test]
fn every_kind_of_consumer_agrees_on_kafka_4() {
    compare(&KAFKA_4, &CLIENTS, &KINDS.each_ref());
}

#[test]
fn every_kind_of_consumer_agrees_on_kafka_3() {
    let supported: Vec<_> = KINDS.iter().filter(|kind| kind.protocol != "consumer").collect();
    compare(&KAFKA_3, &KAFKA_3.clients(), &supported);
}

fn compare(kafka: &Cluster, clients: &Clients, kinds: &[&Kind]) {
    let consumers = stage(kafka, clients, kinds);
    let ids: Vec<_> = kinds.iter().map(|kind| kind.group).collect();
    let (offsets, states) = (kafka.tools().offsets(&ids), kafka.tools().states(&ids));
    assert_eq!(offsets.iter().map(|row| row.lag).collect::<Vec<_>>(), UNREAD.map(Some).repeat(kinds.len()));

    let report = Lagtop::on(kafka).matching("^agree-").report();
    assert_eq!(report.groups.iter().flat_map(offset_rows).collect::<Vec<_>>(), offsets);
    for kind in kinds {
        let group = report.group(kind.group);
        assert_eq!(state_row(group), states[kind.group], "{}", kind.group);
        assert_eq!(group.protocol, kind.protocol);
    }
    assert_eq!(report.group("agree-static").member("b").instance_id.as_deref(), Some("pod-b"));
    assert_eq!(report.group("agree-range").member("b").instance_id, None);
    consumers.into_iter().for_each(Consumer::stop);
}

/// Lets every group settle and catch up, then hangs its consumers and adds a backlog: quiet, but with lag to compare.
fn stage(kafka: &Cluster, clients: &Clients, kinds: &[&Kind]) -> Vec<Consumer> {
    let wire = kafka.wire();
    wire.create_topic(TOPIC, READ.len() as i32);
    wire.produce(TOPIC, READ);
    let start = |kind: &Kind, client: &str| {
        clients.consume(&(kind.setup)(ConsumerSpec::new(kind.group, client, &[TOPIC]), client))
    };
    let groups: Vec<Vec<_>> =
        kinds.iter().map(|kind| kind.client_ids.iter().map(|client| start(kind, client)).collect()).collect();
    for (kind, consumers) in kinds.iter().zip(&groups) {
        until(&format!("{} to settle and catch up", kind.group), PATIENCE, || {
            let shares: Vec<_> = consumers.iter().map(|consumer| consumer.assignment().len()).collect();
            let settled = !shares.contains(&0) && shares.iter().sum::<usize>() == READ.len();
            settled && wire.committed(kind.group, TOPIC).into_values().eq(READ)
        });
        wire.await_state(kind.group, if kind.protocol == "simple" { "Empty" } else { "Stable" });
        consumers.iter().for_each(Consumer::block);
    }
    wire.produce(TOPIC, UNREAD);
    groups.into_iter().flatten().collect()
}

fn offset_rows(group: &Group) -> impl Iterator<Item = OffsetRow> {
    group.partitions.iter().map(|row| {
        let owner = group.members.iter().find(|member| Some(&member.id) == row.member.as_ref());
        OffsetRow {
            group: group.id.clone(),
            topic: row.topic.clone(),
            partition: row.number,
            committed: row.committed.map(u64::cast_signed),
            end: row.end.map(u64::cast_signed),
            lag: row.lag.map(u64::cast_signed),
            member_id: row.member.clone(),
            host: owner.map(|member| member.host.clone()),
            client_id: owner.map(|member| member.client_id.clone()),
        }
    })
}

fn state_row(group: &Group) -> StateRow {
    StateRow {
        coordinator: group.coordinator.expect("a coordinator"),
        assignor: group.assignor.clone(),
        state: group.state.clone().expect("a state"),
        members: group.members.len(),
    }
}
