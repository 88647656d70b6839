//! The demo's scenario: a library system's consumers, and five bad minutes. `scripts/demo` runs it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs, thread};

use rig::{Clients, Cluster, Consumer, ConsumerSpec, PATIENCE, Process, until};

const CREATED: &str = "library.loan.created";
const RETURNED: &str = "library.loan.returned";
const PLACED: &str = "library.hold.placed";
const OVERDUE: &str = "library.loan.overdue";
const IMPORT: &str = "library.catalog.import";

const LEFT_BEHIND: &str = "libraryd.inventory.prod.v1";
const INVENTORY: &str = "libraryd.inventory.prod.v2";
const NOTIFY: &str = "libraryd.notify.prod.v1";
const SEARCH: &str = "libraryd.search.prod.v3";
const HOLDS: &str = "libraryd.holds.prod.v2";
const AUDIT: &str = "libraryd.audit.prod.v1";
const FINES: &str = "libraryd.fines.prod.v2";
const CATALOG: &str = "libraryd.catalog.prod.v1";

const HOUR: Duration = Duration::from_hours(1);
const HOURS_AGO: u32 = 159;
const SECONDS: u64 = 330;

fn main() {
    let [lagtop, work] = [1, 2].map(|index| PathBuf::from(env::args_os().nth(index).expect("run scripts/demo")));
    let kafka = leave_a_group_behind(&work);
    let clients = kafka.clients();
    let team =
        |spec: &dyn Fn(usize) -> ConsumerSpec, size| (1..=size).map(|n| clients.consume(&spec(n))).collect::<Vec<_>>();
    let notifier = |n| spec(NOTIFY, n, &[CREATED]).assignor("Range");
    let auditor = |n| spec(AUDIT, n, &[CREATED]).assignor("Range");

    let _inventory = team(&|n| spec(INVENTORY, n, &[CREATED, RETURNED]).assignor("CooperativeSticky"), 4);
    let _fines = team(&|n| spec(FINES, n, &[OVERDUE]).consumer_protocol(), 5);
    let _search =
        team(&|n| spec(SEARCH, n, &[RETURNED]).assignor("Range").time_per_record(Duration::from_millis(10)), 3);
    let holds = team(&|n| spec(HOLDS, n, &[PLACED]).assignor("Range").property("max.poll.interval.ms", "10000"), 3);
    let (mut notify, mut audit) = (team(&notifier, 3), team(&auditor, 3));
    let _input = [(CREATED, 120.0), (RETURNED, 60.0), (PLACED, 60.0), (OVERDUE, 6.0)]
        .map(|(topic, rate)| clients.produce(topic, rate));
    until("every group's first commits", PATIENCE, || {
        let readers = [
            (INVENTORY, RETURNED, 6),
            (FINES, OVERDUE, 3),
            (SEARCH, RETURNED, 6),
            (HOLDS, PLACED, 6),
            (NOTIFY, CREATED, 6),
            (AUDIT, CREATED, 6),
        ];
        readers.iter().all(|(group, topic, partitions)| kafka.wire().committed(group, topic).len() == *partitions)
    });
    thread::sleep(Duration::from_secs(10));

    let mut recorder = record(&lagtop, &work, &kafka);
    let began = Instant::now();
    let at = |second| thread::sleep(Duration::from_secs(second).saturating_sub(began.elapsed()));
    thread::scope(|scope| {
        // A rolling deploy, which must raise nothing.
        scope.spawn(|| {
            for n in 1..=3 {
                at(10 + 17 * n as u64);
                audit.remove(0).stop();
                at(16 + 17 * n as u64);
                audit.push(clients.consume(&auditor(n)));
            }
        });
        // A stop-all deploy that takes too long.
        scope.spawn(|| {
            at(128);
            notify.drain(..).for_each(Consumer::stop);
            at(262);
            notify.extend(team(&notifier, 3));
        });
        // One member keeps overrunning its poll limit.
        scope.spawn(|| {
            for turn in 0..9 {
                at(105 + turn * 20);
                holds[1].block();
                at(120 + turn * 20);
                holds[1].unblock();
            }
        });
        let _drains = import(&kafka, &clients, || at(58));
        at(110);
        let _hot_key = clients.produce_to(RETURNED, 2, 150.0);
        at(SECONDS);
    });
    assert!(until("the recorder to finish", PATIENCE, || recorder.status()).success());
}

fn spec(group: &str, number: usize, topics: &[&str]) -> ConsumerSpec {
    let service = group.split('.').nth(1).expect("a service's name");
    ConsumerSpec::new(group, &format!("{service}-{number}"), topics)
        .property("auto.offset.reset", "latest")
        .property("auto.commit.interval.ms", "5000")
}

/// Version 1 read until 6 days and 15 hours ago, and was then replaced.
fn leave_a_group_behind(work: &Path) -> Cluster {
    let set_clock = |offset: &str| fs::write(work.join("clock"), offset).expect("the clock file");
    set_clock(&format!("-{HOURS_AGO}h"));
    let kafka = Cluster::builder().setting("group.initial.rebalance.delay.ms", "3000").start();
    let (wire, then) = (kafka.wire(), SystemTime::now() - HOUR * HOURS_AGO);
    for (topic, partitions) in [(CREATED, 6), (RETURNED, 6), (PLACED, 6), (OVERDUE, 3), (IMPORT, 6)] {
        wire.create_topic(topic, partitions);
    }
    let read = [23_140, 24_022, 22_913, 23_519, 23_223, 23_829];
    wire.produce_at(CREATED, read, then - HOUR / 10);
    let clients = kafka.clients();
    let consumer = clients.consume(&ConsumerSpec::new(LEFT_BEHIND, "inventory-1", &[CREATED]));
    until("version 1 to catch up", PATIENCE, || wire.committed(LEFT_BEHIND, CREATED).values().eq(&read));
    consumer.stop();
    wire.await_state(LEFT_BEHIND, "Empty");

    set_clock("");
    kafka.restart(1);
    for hour in 0..HOURS_AGO {
        kafka.wire().produce_at(CREATED, [2011, 1987, 2040, 2003, 1995, 2032], then + HOUR * hour + HOUR / 60);
    }
    kafka
}

/// 600 records, written a while ago, for one fast and one slow member.
fn import(kafka: &Cluster, clients: &Clients, wait: impl Fn()) -> [Consumer; 2] {
    kafka.wire().produce_at(IMPORT, [86, 118, 98, 116, 94, 88], SystemTime::now() - Duration::from_mins(3));
    wait();
    [("drain-fast", 5), ("drain-slow", 1000)].map(|(client, milliseconds)| {
        let spec = ConsumerSpec::new(CATALOG, client, &[IMPORT]).assignor("Range").property("max.poll.records", "10");
        clients.consume(&spec.time_per_record(Duration::from_millis(milliseconds)))
    })
}

fn record(lagtop: &Path, work: &Path, kafka: &Cluster) -> Process {
    let config = work.join("lagtop.toml");
    fs::write(&config, format!("[clusters.library-demo]\nbootstrap = \"{}\"\n", kafka.bootstrap()))
        .expect("a configuration file");
    let mut command = Command::new(lagtop);
    command.arg("record").arg(work.join("demo.lagtop")).arg("--config").arg(config).args([
        "-c",
        "library-demo",
        "--for",
        &format!("{SECONDS}s"),
    ]);
    for group in [LEFT_BEHIND, INVENTORY, NOTIFY, SEARCH, HOLDS, AUDIT, FINES, CATALOG] {
        command.args(["-g", group]);
    }
    Process::start(&mut command)
}
