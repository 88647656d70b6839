//! Real consumers go wrong in known ways, and lagtop names the cause.

use std::time::Duration;

use rig::{Consumer, ConsumerSpec, PATIENCE, Producer, until};

use crate::support::{CLIENTS, KAFKA_4, Lagtop, find_row, has_row};

const PARTITIONS: usize = 6;
const RECORDS_PER_SECOND: f64 = 120.0;

/// Long enough for any progress finding.
const WATCH: &str = "60s";

/// A healthy application: members a, b and c own two partitions each, in that order, and could read 2.5 times
/// as much as they are given. Its topic has the group's name.
struct Service {
    consumers: [Consumer; 3],
    producer: Producer,
    lagtop: Lagtop,
}

impl Service {
    fn start(id: &str) -> Self {
        let wire = KAFKA_4.wire();
        wire.create_topic(id, PARTITIONS as i32);
        let consumers = ["a", "b", "c"].map(|client| {
            let spec = ConsumerSpec::new(id, client, &[id]).assignor("Range").property("max.poll.records", "50");
            CLIENTS.consume(&spec.time_per_record(Duration::from_millis(10)))
        });
        until("an even assignment", PATIENCE, || consumers.iter().all(|each| each.assignment().len() == 2));
        let producer = CLIENTS.produce(id, RECORDS_PER_SECOND);
        until("progress on every partition", PATIENCE, || {
            wire.committed(id, id).values().filter(|&&offset| offset > 0).count() == PARTITIONS
        });
        Self { consumers, producer, lagtop: Lagtop::on(&KAFKA_4).group(id) }
    }

    /// Lets ten seconds' worth of records through, so that a lagtop just started has seen the service healthy.
    fn run_healthy(&self) {
        let read = || self.consumers.iter().map(Consumer::records_read).sum::<i64>();
        let goal = read() + 10 * RECORDS_PER_SECOND as i64;
        until("a healthy stretch", PATIENCE, || read() >= goal);
    }

    fn stop(self) {
        self.producer.stop();
        self.consumers.into_iter().for_each(Consumer::stop);
    }
}

#[test]
fn a_slow_member_is_named() {
    let id = "dragging";
    let service = Service::start(id);
    service.consumers[1].set_time_per_record(Duration::from_millis(50));

    let report = service.lagtop.report_after(WATCH);

    let group = report.group(id);
    assert_eq!(group.alarms(), ["slow-member"], "{group:#?}");
    assert_eq!(group.finding("slow-member").member.as_ref(), Some(&group.member("b").id));
    service.stop();
}

#[test]
fn a_stuck_partition_is_named_with_its_offset() {
    let id = "wedged";
    let service = Service::start(id);
    service.consumers[1].pause(id, 2);

    let report = service.lagtop.report_after(WATCH);

    let group = report.group(id);
    assert_eq!(group.alarms(), ["stuck-partition"], "{group:#?}");
    let finding = group.finding("stuck-partition");
    assert_eq!((finding.topic.as_deref(), finding.partition), (Some(id), Some(2)));
    let offset = KAFKA_4.wire().committed(id, id)[&2].to_string();
    assert!(finding.summary.replace(',', "").contains(&offset), "{offset} is not in {finding:?}");
    service.stop();
}

#[test]
fn a_hung_member_is_caught_although_it_commits_nothing() {
    let id = "hanging";
    let service = Service::start(id);
    let mut events = service.lagtop.events();
    service.run_healthy();

    service.consumers[1].block();

    assert_eq!(events.await_finding("frozen-member").group, id);
    let report = service.lagtop.report();
    let group = report.group(id);
    assert_eq!(group.state.as_deref(), Some("Stable"));
    assert!(group.member("b").lag > group.member("a").lag.max(group.member("c").lag), "{group:#?}");
    service.stop();
}

#[test]
fn a_group_that_loses_its_members_goes_to_the_top() {
    let (wire, id, rival) = (KAFKA_4.wire(), "outage-now", "outage-bigger");
    // It comes first by name and by lag, but nothing has just happened to it.
    wire.create_topic(rival, 1);
    wire.produce(rival, [90_000]);
    wire.commit(rival, rival, [0]);
    let service = Service::start(id);
    let mut events = service.lagtop.events();
    let dashboard = Lagtop::on(&KAFKA_4).matching("^outage-").dashboard();
    service.run_healthy();

    service.consumers.into_iter().for_each(Consumer::stop);
    wire.await_state(id, "Empty");

    let severities = [(); 3].map(|()| events.await_finding("no-members").severity.unwrap());
    assert_eq!(severities, ["note", "warning", "critical"]);
    dashboard.wait_for("the emptied group on top", |screen| {
        let rows = (find_row(screen, &[id, "CRIT", "Empty"]), find_row(screen, &[rival]));
        matches!(rows, (Some(emptied), Some(other)) if emptied < other)
    });
    service.producer.stop();
}

#[test]
fn a_job_that_assigns_itself_is_working_and_not_dead() {
    let (wire, id) = (KAFKA_4.wire(), "flink-job");
    wire.create_topic(id, 2);
    let producer = CLIENTS.produce(id, 40.0);
    let spec = ConsumerSpec::new(id, "task", &[id]).self_assigned().property("auto.commit.interval.ms", "5000");
    let consumer = CLIENTS.consume(&spec);
    until("its first commit", PATIENCE, || wire.committed(id, id).len() == 2);
    let dashboard = Lagtop::on(&KAFKA_4).matching("^flink-job$").dashboard();

    let report = Lagtop::on(&KAFKA_4).group(id).report_after(WATCH);

    let group = report.group(id);
    assert_eq!((group.protocol.as_str(), group.state.as_deref()), ("simple", Some("Empty")));
    assert_eq!((group.health.as_str(), group.alarms()), ("ok", vec![]), "{group:#?}");
    dashboard.wait_for("its row", |screen| has_row(screen, &[id, "self-assigned"]));
    producer.stop();
    consumer.stop();
}

#[test]
fn an_open_transaction_is_blamed_and_not_the_consumer() {
    let (wire, id) = (KAFKA_4.wire(), "held-back");
    wire.create_topic(id, 1);
    wire.produce(id, [10]);
    wire.begin_transaction(id).produce(id, [1000]);
    let consumer = CLIENTS.consume(&ConsumerSpec::new(id, "app", &[id]).property("isolation.level", "read_committed"));
    until("the consumer to reach the transaction", PATIENCE, || wire.committed(id, id).get(&0) == Some(&10));
    assert_eq!((wire.last_stable_offset(id, 0), wire.log_end(id, 0)), (10, 1010));

    let report = Lagtop::on(&KAFKA_4).group(id).report_after(WATCH);

    let group = report.group(id);
    assert_eq!((group.lag, group.alarms()), (Some(1000), vec!["open-transaction"]), "{group:#?}");
    consumer.stop();
}
