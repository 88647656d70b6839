//! Three brokers with consumers at work. Only lagtop goes through the relay, so a fault there leaves them healthy.

mod audience;
mod screen;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

pub use audience::{Audience, Dashboard};
use rig::{Clients, Cluster, ConsumerSpec, Disguise, PATIENCE, Producer, until};
#[allow(unused_imports, reason = "the chaos run needs it")]
pub use screen::{cell, row_of, shows_trouble};

use crate::support::Lagtop;

pub const NODES: [i32; 3] = [1, 2, 3];
pub const TOPIC: &str = "orders";
pub const RECORDS_A_SECOND: f64 = 60.0;
/// Nothing else on a screen is as large as an offset.
const FIRST_OFFSET: i64 = 20_000;
const GAUGE_TOPIC: &str = "gauge";
/// Keeps a gauge's lag below 1,000, where screens start to round.
const GAUGE_RECORDS: i64 = 300;

pub struct Stage {
    /// Groups of one real consumer each, which start out on different coordinators. The last is a KIP-848 group.
    pub live: Vec<String>,
    /// Groups whose lag the tests set, to see whether a screen follows. Their names exempt them from alarms.
    pub gauges: Vec<String>,
    producer: Mutex<Option<Producer>>,
    _clients: Clients,
    pub cluster: Cluster,
}

impl Stage {
    pub fn start() -> Self {
        let cluster = Cluster::builder()
            .nodes(3)
            .acls(&["visitor"])
            .setting("broker.heartbeat.interval.ms", "500")
            // A broker that is back soon takes its partitions back, and so its groups move twice.
            .setting("leader.imbalance.check.interval.seconds", "3")
            .start();
        cluster.relay().stop_logging();
        let wire = cluster.wire();
        wire.create_topics(&[TOPIC, GAUGE_TOPIC], 3, 3, &[]);
        wire.produce(TOPIC, [FIRST_OFFSET; 3]);
        wire.produce(GAUGE_TOPIC, [GAUGE_RECORDS; 3]);
        let one_on_each_node = |prefix: &str| -> Vec<String> {
            let names = ('a'..='z').map(|letter| format!("{prefix}-{letter}"));
            names.map(|name| (wire.coordinator(&name), name)).collect::<BTreeMap<_, _>>().into_values().collect()
        };
        let (live, gauges) = (one_on_each_node("live"), one_on_each_node("console-consumer"));
        let clients = cluster.clients();
        for (index, group) in live.iter().enumerate() {
            wire.commit(group, TOPIC, [FIRST_OFFSET; 3]);
            let spec = ConsumerSpec::new(group, "worker", &[TOPIC]);
            clients.consume(&if index == 2 { spec.consumer_protocol() } else { spec });
        }
        for gauge in &gauges {
            wire.commit(gauge, GAUGE_TOPIC, [0; 3]);
        }
        let producer = Mutex::new(Some(clients.produce(TOPIC, RECORDS_A_SECOND)));
        let stage = Self { live, gauges, producer, _clients: clients, cluster };
        stage.await_consumers();
        stage
    }

    /// The group that is open on two of the three dashboards.
    pub fn subject(&self) -> &str {
        &self.live[0]
    }

    pub fn coordinator(&self) -> i32 {
        self.cluster.wire().coordinator(self.subject())
    }

    pub fn lagtop(&self) -> Lagtop {
        Lagtop::at(&self.cluster.relayed_bootstrap()).flags(&["--timeout", "3s"])
    }

    /// Ends every fault, and waits until each broker leads its share again.
    pub fn mend(&self) {
        let (relay, wire) = (self.cluster.relay(), self.cluster.wire());
        relay.set_round_trip(Duration::ZERO);
        relay.disguise(Disguise::default());
        self.cluster.revive();
        for node in NODES {
            relay.heal(node);
        }
        until("every broker to lead its share", PATIENCE, || {
            let leads_all = |topic| NODES.iter().all(|node| wire.leaders(topic).contains(node));
            let coordinates = |(group, node): (&String, i32)| wire.coordinator(group) == node;
            leads_all(TOPIC)
                && leads_all(GAUGE_TOPIC)
                && self.live.iter().zip(NODES).chain(self.gauges.iter().zip(NODES)).all(coordinates)
        });
    }

    #[allow(dead_code, reason = "the chaos run needs it")]
    pub fn stop_input(&self) {
        self.producer.lock().expect("no panic while it was held").take().map(Producer::stop);
    }

    /// Waits until every live group has committed what has been written so far.
    pub fn await_consumers(&self) {
        let wire = self.cluster.wire();
        let ends = [0, 1, 2].map(|partition| wire.log_end(TOPIC, partition).max(FIRST_OFFSET + 1));
        for group in &self.live {
            until(&format!("{group} to keep up"), PATIENCE, || {
                wire.committed(group, TOPIC).into_values().zip(ends).all(|(committed, end)| committed >= end)
            });
        }
    }

    /// Gives a new lag to each gauge that can be read without the node `unseen`, and returns those with their lags.
    fn turn_gauges(&self, unseen: Option<i32>) -> Vec<(&str, i64)> {
        let wire = self.cluster.wire();
        let partition = wire.leaders(GAUGE_TOPIC).iter().position(|leader| Some(*leader) != unseen);
        let partition = partition.expect("a leader in sight") as i32;
        let turn = |gauge: &String| {
            let offset = (wire.committed(gauge, GAUGE_TOPIC)[&partition] + 1) % GAUGE_RECORDS;
            wire.commit(gauge, GAUGE_TOPIC, [(partition, offset)]);
            GAUGE_RECORDS * 3 - wire.committed(gauge, GAUGE_TOPIC).values().sum::<i64>()
        };
        let in_sight = self.gauges.iter().filter(|gauge| Some(wire.coordinator(gauge)) != unseen);
        in_sight.map(|gauge| (gauge.as_str(), turn(gauge))).collect()
    }
}
