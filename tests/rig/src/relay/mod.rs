//! A stand-in for the network between a client and the brokers: it delays, records and breaks plaintext traffic.

mod disguise;
mod link;
mod log;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Weak};
use std::thread;
use std::time::Duration;

pub use disguise::Disguise;
use link::Link;
pub use log::{Request, Traffic};

use crate::Port;

pub struct Relay {
    ports: BTreeMap<i32, Port>,
    shared: Arc<Shared>,
}

struct Shared {
    state: Mutex<State>,
    /// Wakes the frames that wait in a black hole.
    changed: Condvar,
}

#[derive(Default)]
struct State {
    round_trip: Duration,
    api_delays: BTreeMap<i16, Duration>,
    black_holes: BTreeSet<i32>,
    tear_next_reply: BTreeSet<i32>,
    disguise: Disguise,
    links: Vec<Weak<Link>>,
    log: Option<Vec<Request>>,
    traffic: Traffic,
    stopped: bool,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic in the relay")
    }
}

impl Relay {
    /// Opens a port in front of each node, with no delay and with the log on.
    pub fn start(nodes: impl IntoIterator<Item = (i32, SocketAddr)>) -> Self {
        let state = Mutex::new(State { log: Some(Vec::new()), ..State::default() });
        let shared = Arc::new(Shared { state, changed: Condvar::new() });
        let mut ports = BTreeMap::new();
        for (node, broker) in nodes {
            let (port, listener) = Port::listen();
            let shared = shared.clone();
            thread::spawn(move || accept(&listener, node, broker, &shared));
            ports.insert(node, port);
        }
        Self { ports, shared }
    }

    pub fn address(&self, node: i32) -> SocketAddr {
        self.ports[&node].address()
    }

    pub fn set_round_trip(&self, delay: Duration) {
        self.shared.state().round_trip = delay;
    }

    /// Holds back requests of one kind before the broker sees them, and so whatever follows on their connection.
    pub fn delay_api(&self, api_key: i16, extra: Duration) {
        self.shared.state().api_delays.insert(api_key, extra);
    }

    /// Lets nothing through to or from a node, while connections stay open and new ones are accepted.
    pub fn black_hole(&self, node: i32) {
        self.shared.state().black_holes.insert(node);
    }

    /// Ends a black hole. What it held arrives late, as it would after TCP's retransmissions.
    pub fn heal(&self, node: i32) {
        self.shared.state().black_holes.remove(&node);
        self.shared.changed.notify_all();
    }

    /// Closes every connection to a node.
    pub fn cut(&self, node: i32) {
        let links: Vec<_> = self.shared.state().links.iter().filter_map(Weak::upgrade).collect();
        links.iter().filter(|link| link.node == node).for_each(|link| link.close());
    }

    /// Delivers half of a node's next reply, and closes that connection.
    pub fn tear_next_reply(&self, node: i32) {
        self.shared.state().tear_next_reply.insert(node);
    }

    /// Whether the reply that is to be torn has yet to come.
    pub fn will_tear(&self, node: i32) -> bool {
        self.shared.state().tear_next_reply.contains(&node)
    }

    /// Makes the brokers look like a managed service. Clients ask for versions only when they connect.
    pub fn disguise(&self, disguise: Disguise) {
        self.shared.state().disguise = disguise;
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        let log = self.shared.state().log.clone();
        log.expect("the log is on")
    }

    /// Drops the log and keeps only totals from now on, for benchmarks and long runs.
    pub fn stop_logging(&self) {
        self.shared.state().log = None;
    }

    pub fn start_logging(&self) {
        self.shared.state().log = Some(Vec::new());
    }

    /// The totals since the last call.
    pub fn take_traffic(&self) -> Traffic {
        mem::take(&mut self.shared.state().traffic)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.state().stopped = true;
        for (&node, port) in &self.ports {
            // Only a connection wakes a thread that waits in `accept`.
            let _ = TcpStream::connect(port.address());
            self.cut(node);
        }
    }
}

fn accept(listener: &TcpListener, node: i32, broker: SocketAddr, shared: &Arc<Shared>) {
    for client in listener.incoming().flatten() {
        if shared.state().stopped {
            break;
        }
        shared.state().traffic.connections += 1;
        // If the broker is down, the client's connection is dropped, which tells it so.
        let _ = TcpStream::connect(broker).and_then(|broker| Link::open(node, client, broker, shared));
    }
}
