//! What is wrong with each connection of one client.
//!
//! A call that finds no connection would keep trying until its time-out. It is ended as soon as the reason is known, so
//! that a wrong setting or a dead broker is named at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::Result;
use super::diagnosis::connection_name;
use crate::access::Address;
use crate::observation::{BrokerId, Cause, ConnectFault, Obstacle};

/// How often a call for the first metadata looks whether it is still worth waiting.
const LOOK: Duration = Duration::from_millis(20);
const LEAST_GRACE: Duration = Duration::from_secs(1);

pub struct Faults {
    bootstrap: Vec<String>,
    started: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The latest of each connection, oldest first.
    faults: Vec<Fault>,
    /// Why there is no valid token.
    token: Option<String>,
    /// By the address that the proxy was asked for.
    proxy: BTreeMap<String, String>,
    /// The address that first gave metadata.
    reached: Option<String>,
    advertised: BTreeMap<BrokerId, String>,
    heard_from: BTreeSet<BrokerId>,
    /// An advertised address has failed. If no metadata has come by this time, the others have had their chance.
    stranded_at: Option<Instant>,
    attempts_running: usize,
}

struct Fault {
    broker: Option<BrokerId>,
    address: String,
    kind: ConnectFault,
    detail: String,
    /// It came after the latest metadata, so it may be why there is no more.
    recent: bool,
    /// When it first ended a call. Later calls keep trying, and so meet the broker as soon as it is back.
    ended_calls: Option<Instant>,
}

impl Faults {
    pub fn new(bootstrap: &[String]) -> Self {
        Self { bootstrap: bootstrap.to_vec(), started: Instant::now(), state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn record(&self, broker: Option<BrokerId>, address: &Address, kind: ConnectFault, detail: String) {
        let (mut state, address) = (self.state(), address.to_string());
        state.faults.retain(|fault| fault.broker != broker || broker.is_none() && fault.address != address);
        state.faults.push(Fault { broker, address, kind, detail, recent: true, ended_calls: None });
        if broker.is_some() {
            // A sound broker takes about as long to connect to as the bootstrap address did.
            state.stranded_at.get_or_insert(Instant::now() + LEAST_GRACE.max(self.started.elapsed() * 2));
        }
    }

    pub fn set_token_fault(&self, detail: Option<String>) {
        self.state().token = detail;
    }

    pub fn set_proxy_fault(&self, address: &Address, detail: Option<String>) {
        match detail {
            Some(detail) => self.state().proxy.insert(address.to_string(), detail),
            None => self.state().proxy.remove(&address.to_string()),
        };
    }

    pub fn proxy_fault(&self, address: &Address) -> Option<String> {
        self.state().proxy.get(&address.to_string()).cloned()
    }

    /// Notes that the connection which librdkafka calls `name` gave metadata.
    pub fn reached(&self, name: &str, advertised: impl Iterator<Item = (BrokerId, String)>) {
        let mut state = self.state();
        let (broker, address) = connection_name(name).map(|(broker, address)| (broker, address.to_string())).unzip();
        state.reached.get_or_insert(address.unwrap_or_default());
        state.advertised = advertised.collect();
        state.faults.retain(|fault| fault.broker.is_some() && Some(fault.broker) != broker);
        state.faults.iter_mut().for_each(|fault| fault.recent = false);
    }

    /// Whether the password has been refused, and has never been accepted.
    pub fn has_wrong_password(&self) -> bool {
        let state = self.state();
        state.reached.is_none()
            && state.heard_from.is_empty()
            && state.faults.iter().any(|fault| fault.kind == ConnectFault::Credentials)
    }

    pub fn has_been_reached(&self) -> bool {
        self.state().reached.is_some()
    }

    /// Runs a blocking call to any broker. If it is given up, it runs on, and may yet reach the cluster.
    pub fn attempt<T: Send + 'static>(
        self: &Arc<Self>,
        call: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut state = self.state();
        if state.reached.is_some() {
            drop(state);
            return call();
        }
        if state.attempts_running > 0 && self.shut_out(&state) {
            return Err(Cause::TimedOut);
        }
        state.attempts_running += 1;
        drop(state);
        let ((done, outcome), faults) = (mpsc::channel(), self.clone());
        thread::spawn(move || {
            // Nobody listens once the call has been given up.
            drop(done.send(call()));
            faults.state().attempts_running -= 1;
        });
        loop {
            match outcome.recv_timeout(LOOK) {
                Ok(result) => return result,
                Err(mpsc::RecvTimeoutError::Timeout) if !self.shut_out(&self.state()) => {}
                Err(_) => return Err(Cause::TimedOut),
            }
        }
    }

    /// Whether it is known why a call that `began` then finds no connection to `broker`.
    pub fn dooms(&self, broker: BrokerId, began: Instant) -> bool {
        let mut state = self.state();
        let fault = state.faults.iter_mut().find(|fault| fault.broker == Some(broker));
        fault.is_some_and(|fault| began <= *fault.ended_calls.get_or_insert_with(Instant::now))
    }

    pub fn heard_from(&self, broker: BrokerId) {
        let mut state = self.state();
        state.heard_from.insert(broker);
        state.faults.retain(|fault| fault.broker != Some(broker));
    }

    /// Whether the cluster has never answered, and there is no token or every way in has failed.
    fn shut_out(&self, state: &State) -> bool {
        let failed = state.faults.iter().filter(|fault| fault.broker.is_none()).count();
        let stranded = state.stranded_at.is_some_and(|time| time <= Instant::now());
        state.reached.is_none() && (state.token.is_some() || failed >= self.bootstrap.len() || stranded)
    }

    /// Why no metadata comes, unless some address may yet answer.
    pub fn verdict(&self) -> Option<Cause> {
        let state = self.state();
        (state.reached.is_some() || self.shut_out(&state)).then(|| self.cluster_fault(&state)).flatten()
    }

    /// The best that is known about why `broker`, or the cluster, gave no answer.
    pub fn explain(&self, broker: Option<BrokerId>) -> Cause {
        let state = self.state();
        let Some(id) = broker else {
            let silence = || connect(&self.bootstrap.join(","), ConnectFault::Silent, "");
            return self.cluster_fault(&state).unwrap_or_else(silence);
        };
        let own = state.faults.iter().find(|fault| fault.broker == broker).map(|fault| self.cause(&state, fault));
        let never_heard = || {
            let address = state.advertised.get(&id).filter(|_| state.heard_from.is_empty())?;
            Some(connect(address, ConnectFault::Advertised(id, Obstacle::NoRoute), state.reached.as_deref()?))
        };
        self.token_fault(&state).or(own).or_else(never_heard).unwrap_or(Cause::TimedOut)
    }

    fn token_fault(&self, state: &State) -> Option<Cause> {
        Some(connect(&self.bootstrap.join(","), ConnectFault::Token, state.token.as_deref()?))
    }

    fn cluster_fault(&self, state: &State) -> Option<Cause> {
        // An address that got as far as a handshake has more to tell than one that is down.
        let down = [ConnectFault::Refused, ConnectFault::UnknownHost, ConnectFault::Silent];
        let telling = |fault: &&Fault| (!down.contains(&fault.kind), fault.broker.is_some());
        let fault = state.faults.iter().filter(|fault| fault.recent).max_by_key(telling);
        self.token_fault(state).or_else(|| Some(self.cause(state, fault?)))
    }

    fn cause(&self, state: &State, fault: &Fault) -> Cause {
        let obstacle = match fault.kind {
            ConnectFault::Refused => Some(Obstacle::Refused),
            ConnectFault::UnknownHost => Some(Obstacle::UnknownHost),
            ConnectFault::Silent => Some(Obstacle::NoRoute),
            _ => None,
        };
        // A detail says that the address is mapped, and then the tunnel is at fault.
        let stranger = fault.broker.filter(|broker| !state.heard_from.contains(broker) && fault.detail.is_empty());
        match stranger.zip(obstacle) {
            Some((broker, obstacle)) => {
                let reached = state.reached.clone().unwrap_or_else(|| self.bootstrap.join(","));
                connect(&fault.address, ConnectFault::Advertised(broker, obstacle), &reached)
            }
            None => connect(&fault.address, fault.kind, &fault.detail),
        }
    }
}

fn connect(address: &str, fault: ConnectFault, detail: &str) -> Cause {
    Cause::Connect { address: address.into(), fault, detail: detail.into() }
}
