//! What kind of cluster to start, and the broker settings that follow from it.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::Cluster;
use crate::DEFAULT_VERSION;
use crate::java::Tuning;
use crate::wire::SESSION_MS;

/// The password of every SASL user.
pub const PASSWORD: &str = "test-only";

pub(super) const DIRECT: &str = "DIRECT";
pub(super) const RELAYED: &str = "RELAYED";
pub(super) const SASL: &str = "SASL";
pub(super) const CONTROLLER: &str = "CONTROLLER";

/// A listener that every node opens. Its keys and mechanisms are ordinary settings, under `listener.name.<name>`.
#[derive(Clone, Debug)]
pub struct Listener {
    pub(super) name: String,
    pub(super) security_protocol: String,
    pub(super) advertised_host: String,
}

impl Listener {
    pub fn new(name: &str, security_protocol: &str) -> Self {
        Self { name: name.into(), security_protocol: security_protocol.into(), advertised_host: "127.0.0.1".into() }
    }

    /// Sends clients to another host name, as a broker behind a tunnel does. It still binds to loopback.
    pub fn advertising(mut self, host: &str) -> Self {
        self.advertised_host = host.into();
        self
    }
}

#[derive(Clone, Debug)]
pub struct ClusterBuilder {
    pub(super) nodes: i32,
    pub(super) version: String,
    pub(super) tuning: Tuning,
    pub(super) listeners: Vec<Listener>,
    pub(super) format_arguments: Vec<String>,
    pub(super) java_options: Vec<String>,
    settings: BTreeMap<String, String>,
}

impl Default for ClusterBuilder {
    fn default() -> Self {
        Self {
            nodes: 1,
            version: DEFAULT_VERSION.into(),
            tuning: Tuning::Frugal,
            listeners: vec![Listener::new(DIRECT, "PLAINTEXT"), Listener::new(RELAYED, "PLAINTEXT")],
            format_arguments: Vec::new(),
            java_options: Vec::new(),
            settings: BTreeMap::new(),
        }
    }
}

impl ClusterBuilder {
    /// Nodes are numbered from 1. With three or more, the cluster survives the loss of any one.
    pub fn nodes(mut self, count: i32) -> Self {
        self.nodes = count;
        self
    }

    pub fn version(mut self, version: &str) -> Self {
        self.version = version.into();
        self
    }

    /// Sets a broker property on every node, over the rig's own choice.
    pub fn setting(mut self, key: &str, value: &str) -> Self {
        self.settings.insert(key.into(), value.into());
        self
    }

    pub fn listener(mut self, listener: Listener) -> Self {
        self.listeners.push(listener);
        self
    }

    /// Passes an argument to `kafka-storage format`, such as `--add-scram=...`.
    pub fn format_argument(mut self, argument: &str) -> Self {
        self.format_arguments.push(argument.into());
        self
    }

    /// Passes an option to each broker's JVM, such as `-Dname=value`.
    pub fn java_option(mut self, option: &str) -> Self {
        self.java_options.push(option.into());
        self
    }

    /// Gives the brokers the optimising compiler and a large heap, for benchmarks.
    pub fn full_speed(mut self) -> Self {
        self.tuning = Tuning::FullSpeed;
        self
    }

    /// Turns on ACLs, and a SASL/PLAIN listener for `users`, who start with no permissions.
    /// The plaintext listeners stay all-powerful.
    pub fn acls(self, users: &[&str]) -> Self {
        let mut login = String::from("org.apache.kafka.common.security.plain.PlainLoginModule required");
        for user in users {
            write!(login, r#" user_{user}="{PASSWORD}""#).expect("a string takes any text");
        }
        self.listener(Listener::new(SASL, "SASL_PLAINTEXT"))
            .setting("listener.name.sasl.sasl.enabled.mechanisms", "PLAIN")
            .setting("listener.name.sasl.plain.sasl.jaas.config", &format!("{login};"))
            .setting("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
            .setting("super.users", "User:ANONYMOUS")
    }

    /// Returns once every node serves clients. The cluster has no topics, not even `__consumer_offsets`.
    pub fn start(self) -> Cluster {
        Cluster::launch(&self)
    }

    /// KRaft is not fit for use before version 3.
    pub(super) fn needs_zookeeper(&self) -> bool {
        self.version.starts_with("2.")
    }

    /// The settings that are the same on every node.
    pub(super) fn shared_settings(&self) -> BTreeMap<String, String> {
        let replicas = self.nodes.min(3).to_string();
        let session = SESSION_MS.to_string();
        let defaults = [
            ("inter.broker.listener.name", DIRECT),
            ("offsets.topic.replication.factor", &replicas),
            ("transaction.state.log.replication.factor", &replicas),
            ("transaction.state.log.min.isr", "1"),
            // Small enough to be made and loaded in a moment.
            ("offsets.topic.num.partitions", "6"),
            ("transaction.state.log.num.partitions", "1"),
            ("log.index.size.max.bytes", "65536"),
            ("log.cleaner.dedupe.buffer.size", "4194304"),
            // Nothing waits without need.
            ("log.initial.task.delay.ms", "0"),
            ("group.initial.rebalance.delay.ms", "0"),
            ("group.min.session.timeout.ms", "1000"),
            ("group.consumer.min.heartbeat.interval.ms", "500"),
            ("group.consumer.heartbeat.interval.ms", "500"),
            // Members made by `Wire` send no heartbeats. To see a dead KIP-848 member evicted, lower the last one.
            ("group.max.session.timeout.ms", &session),
            ("group.consumer.min.session.timeout.ms", "1000"),
            ("group.consumer.max.session.timeout.ms", &session),
            ("group.consumer.session.timeout.ms", &session),
        ];
        defaults.into_iter().map(|(key, value)| (key.into(), value.into())).chain(self.settings.clone()).collect()
    }
}
