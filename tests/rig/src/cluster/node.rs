//! One broker: its ports, its files and its process.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Mutex, MutexGuard};

use super::builder::{CONTROLLER, ClusterBuilder, Listener, RELAYED};
use crate::java::{Classpath, Tuning, succeed};
use crate::{PATIENCE, Port, Process};

const CLUSTER_ID: &str = "bGFndG9wLXRlc3QtcmlnIQ";

/// What keeps the cluster's metadata.
pub enum Quorum {
    Voters(String),
    ZooKeeper(SocketAddr),
}

pub struct Node {
    pub id: i32,
    folder: PathBuf,
    ports: BTreeMap<String, Port>,
    java_options: String,
    process: Mutex<Option<Process>>,
}

impl Node {
    pub fn new(id: i32, plan: &ClusterBuilder, parent: &Path) -> Self {
        let folder = parent.join(format!("node-{id}"));
        fs::create_dir(&folder).expect("a folder for the node");
        // Two voters would be no safer than one.
        let votes = !plan.needs_zookeeper() && id <= if plan.nodes < 3 { 1 } else { 3 };
        let names = plan.listeners.iter().map(|listener| listener.name.as_str()).chain(votes.then_some(CONTROLLER));
        let ports = names.map(|name| (name.to_owned(), Port::reserve())).collect();
        Self { id, folder, ports, java_options: plan.java_options.join(" "), process: Mutex::new(None) }
    }

    pub fn address(&self, listener: &str) -> SocketAddr {
        self.ports.get(listener).unwrap_or_else(|| panic!("the cluster has no listener {listener}")).address()
    }

    /// This node's entry in `controller.quorum.voters`, if it is a controller.
    pub fn voter(&self) -> Option<String> {
        self.ports.get(CONTROLLER).map(|port| format!("{}@{}", self.id, port.address()))
    }

    pub fn configure(&self, plan: &ClusterBuilder, quorum: &Quorum, relay: SocketAddr) {
        let advertised = |Listener { name, advertised_host, .. }: &Listener| {
            let port = if name == RELAYED { relay } else { self.address(name) }.port();
            format!("{name}://{advertised_host}:{port}")
        };
        let bound = self.ports.iter().map(|(name, port)| format!("{name}://{}", port.address()));
        let protocols = plan.listeners.iter().map(|each| format!("{}:{}", each.name, each.security_protocol));
        let role = match quorum {
            Quorum::Voters(voters) => vec![
                ("node.id", self.id.to_string()),
                ("process.roles", if self.voter().is_some() { "broker,controller" } else { "broker" }.into()),
                ("controller.quorum.voters", voters.clone()),
                ("controller.listener.names", CONTROLLER.into()),
            ],
            Quorum::ZooKeeper(address) => {
                vec![("broker.id", self.id.to_string()), ("zookeeper.connect", address.to_string())]
            }
        };
        let own = [
            ("log.dirs", self.folder.join("data").display().to_string()),
            ("listeners", commas(bound)),
            ("advertised.listeners", commas(plan.listeners.iter().map(advertised))),
            ("listener.security.protocol.map", commas(protocols.chain([format!("{CONTROLLER}:PLAINTEXT")]))),
        ];
        let settings =
            role.into_iter().chain(own).map(|(key, value)| (key.to_owned(), value)).chain(plan.shared_settings());
        let lines: Vec<_> = settings.map(|(key, value)| format!("{key}={value}\n")).collect();
        fs::write(self.properties(), lines.concat()).expect("the node's properties file");
    }

    pub fn format(&self, classpath: &Classpath, arguments: &[String]) {
        let mut tool = classpath.command("kafka.tools.StorageTool", Tuning::Frugal);
        tool.args(["format", "--cluster-id", CLUSTER_ID, "--config"]).arg(self.properties()).args(arguments);
        succeed(&mut tool, PATIENCE);
    }

    pub fn start(&self, classpath: &Classpath, tuning: Tuning) {
        let log = File::options().create(true).append(true).open(self.log()).expect("the node's log file");
        let mut broker = classpath.command("kafka.Kafka", tuning);
        broker
            .arg(self.properties())
            .env("JDK_JAVA_OPTIONS", &self.java_options)
            .stdin(Stdio::null())
            .stdout(log.try_clone().expect("a second handle"))
            .stderr(log);
        let mut process = self.process();
        assert!(process.is_none(), "node {} is already running", self.id);
        *process = Some(Process::start(&mut broker));
    }

    /// Turns a broker that died by itself into a failure that says why, rather than a time-out.
    pub fn assert_not_crashed(&self) {
        let status = self.process().as_mut().and_then(Process::status);
        if let Some(status) = status {
            panic!("node {} ended with {status}\n{}", self.id, fs::read_to_string(self.log()).unwrap_or_default());
        }
    }

    pub fn process(&self) -> MutexGuard<'_, Option<Process>> {
        self.process.lock().expect("no panic while the node was starting or stopping")
    }

    fn properties(&self) -> PathBuf {
        self.folder.join("server.properties")
    }

    fn log(&self) -> PathBuf {
        self.folder.join("server.log")
    }
}

pub fn commas(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(",")
}
