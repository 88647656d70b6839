//! A throw-away cluster on loopback.

mod builder;
mod node;
mod zookeeper;

use std::thread;

pub use builder::{ClusterBuilder, Listener, PASSWORD};
use builder::{DIRECT, RELAYED, SASL};
use node::{Node, Quorum, commas};
use zookeeper::ZooKeeper;

use crate::java::{Classpath, Tuning};
use crate::process::Scratch;
use crate::{Clients, PATIENCE, Relay, Signal, Tools, Wire, until};

pub struct Cluster {
    // Fields drop in this order: the brokers stop before their folder goes.
    nodes: Vec<Node>,
    _zookeeper: Option<ZooKeeper>,
    relay: Relay,
    wire: Wire,
    classpath: Classpath,
    tuning: Tuning,
    _folder: Scratch,
}

impl Cluster {
    pub fn builder() -> ClusterBuilder {
        ClusterBuilder::default()
    }

    fn launch(plan: &ClusterBuilder) -> Self {
        let classpath = Classpath::kafka(&plan.version);
        let folder = Scratch::new();
        let nodes: Vec<_> = (1..=plan.nodes).map(|id| Node::new(id, plan, folder.path())).collect();
        let relay = Relay::start(nodes.iter().map(|node| (node.id, node.address(RELAYED))));
        let zookeeper = plan.needs_zookeeper().then(|| ZooKeeper::start(&classpath, folder.path()));
        let quorum = match &zookeeper {
            Some(zookeeper) => Quorum::ZooKeeper(zookeeper.address()),
            None => Quorum::Voters(commas(nodes.iter().filter_map(Node::voter))),
        };
        for node in &nodes {
            node.configure(plan, &quorum, relay.address(node.id));
        }
        thread::scope(|scope| {
            for node in nodes.iter().filter(|_| zookeeper.is_none()) {
                scope.spawn(|| node.format(&classpath, &plan.format_arguments));
            }
        });
        for node in &nodes {
            node.start(&classpath, plan.tuning);
        }
        let wire = Wire::new(nodes.iter().map(|node| node.address(DIRECT)));
        let cluster =
            Self { nodes, _zookeeper: zookeeper, relay, wire, classpath, tuning: plan.tuning, _folder: folder };
        for node in &cluster.nodes {
            cluster.await_serving(node);
        }
        cluster
    }

    /// Waits until `node` answers, and lists every node that runs.
    fn await_serving(&self, node: &Node) {
        let running: Vec<_> = self.nodes.iter().filter(|each| each.process().is_some()).map(|each| each.id).collect();
        until(&format!("node {} to serve", node.id), PATIENCE, || {
            self.nodes.iter().for_each(Node::assert_not_crashed);
            let listed = self.wire.brokers_known_to(node.address(DIRECT));
            listed.is_ok_and(|listed| running.iter().all(|id| listed.contains_key(id)))
        });
    }

    /// The plaintext addresses, joined by commas.
    pub fn bootstrap(&self) -> String {
        self.bootstrap_of(DIRECT)
    }

    /// A client that starts from these addresses sends everything through the relay.
    pub fn relayed_bootstrap(&self) -> String {
        commas(self.nodes.iter().map(|node| self.relay.address(node.id).to_string()))
    }

    /// The addresses of the listener that [`ClusterBuilder::acls`] adds.
    pub fn sasl_bootstrap(&self) -> String {
        self.bootstrap_of(SASL)
    }

    pub fn bootstrap_of(&self, listener: &str) -> String {
        commas(self.nodes.iter().map(|node| node.address(listener).to_string()))
    }

    pub fn relay(&self) -> &Relay {
        &self.relay
    }

    pub fn wire(&self) -> &Wire {
        &self.wire
    }

    /// Kafka's command-line tools, of the brokers' own version.
    pub fn tools(&self) -> Tools {
        Tools::new(self.classpath.clone(), self.bootstrap())
    }

    /// Starts a JVM for real consumers and producers.
    pub fn clients(&self) -> Clients {
        Clients::start(&self.bootstrap())
    }

    /// Ends a node with SIGKILL. Its data stays.
    pub fn kill(&self, node: i32) {
        *self.node(node).process() = None;
        self.wire.set_paused(self.node(node).address(DIRECT), false);
    }

    /// Shuts a node down in good order, handing over what it leads.
    pub fn stop(&self, node: i32) {
        let mut process = self.node(node).process().take().expect("a running node");
        process.signal(Signal::TERM);
        until("the node to shut down", PATIENCE, || process.status());
    }

    /// Freezes a node: its connections stay open and nothing answers.
    pub fn pause(&self, node: i32) {
        self.wire.set_paused(self.node(node).address(DIRECT), true);
        self.signal(node, Signal::STOP);
    }

    pub fn resume(&self, node: i32) {
        self.signal(node, Signal::CONT);
        self.wire.set_paused(self.node(node).address(DIRECT), false);
    }

    /// Starts a node on its old ports and data, killing it first if it runs, and waits until it serves.
    pub fn restart(&self, node: i32) {
        self.kill(node);
        self.node(node).start(&self.classpath, self.tuning);
        self.await_serving(self.node(node));
    }

    /// Wakes or starts every node that is paused or down, and only then waits: one controller of three cannot serve alone.
    pub fn revive(&self) {
        for node in &self.nodes {
            if node.process().is_some() {
                self.resume(node.id);
            } else {
                node.start(&self.classpath, self.tuning);
            }
        }
        for node in &self.nodes {
            self.await_serving(node);
        }
    }

    fn signal(&self, node: i32, signal: Signal) {
        self.node(node).process().as_mut().expect("a running node").signal(signal);
    }

    fn node(&self, id: i32) -> &Node {
        self.nodes.iter().find(|node| node.id == id).expect("a node of this cluster")
    }
}
