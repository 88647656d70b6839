//! The ZooKeeper server that comes in the jars of old Kafka versions.

use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::process::Stdio;

use crate::java::{Classpath, Tuning};
use crate::{PATIENCE, Port, Process, until};

pub struct ZooKeeper {
    _process: Process,
    port: Port,
}

impl ZooKeeper {
    pub fn start(classpath: &Classpath, parent: &Path) -> Self {
        let (port, settings) = (Port::reserve(), parent.join("zookeeper.properties"));
        let lines = format!(
            "dataDir={}\nclientPortAddress=127.0.0.1\nclientPort={}\nadmin.enableServer=false\nforceSync=no\n",
            parent.join("zookeeper").display(),
            port.address().port(),
        );
        std::fs::write(&settings, lines).expect("ZooKeeper's properties file");
        let mut server = classpath.command("org.apache.zookeeper.server.ZooKeeperServerMain", Tuning::Frugal);
        let process =
            Process::start(server.arg(settings).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()));
        until("ZooKeeper to listen", PATIENCE, || TcpStream::connect(port.address()));
        Self { _process: process, port }
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }
}
