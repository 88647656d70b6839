//! A bare Kafka client that sets exact scenes, including ones that no real client would produce.
//!
//! It shares no code with lagtop or librdkafka, so it is also an independent witness. Each call returns once its
//! effect can be seen.

mod acls;
pub mod api;
mod classic;
mod codec;
mod consumer;
mod fleet;
mod groups;
mod other_types;
mod records;
mod routing;
mod topics;
mod transaction;
mod transport;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

pub use acls::{Acl, Operation, Resource};
pub use classic::{ClassicGroup, Member, Protocol};
pub(crate) use codec::{Decoder, Encoder};
pub use consumer::ConsumerMember;
pub use fleet::Fleet;
use routing::Route;
pub use transaction::Transaction;
use transport::{Failure, Pool, Result};

use crate::{PATIENCE, until};

/// Ten hours: members stay in their groups without sending heartbeats.
pub(crate) const SESSION_MS: i32 = 36_000_000;

/// How long a broker may work on one request.
const REQUEST_TIMEOUT_MS: i32 = 25_000;

/// Clones share their connections, and any number of threads can use one.
#[derive(Clone)]
pub struct Wire {
    seeds: Arc<[SocketAddr]>,
    pool: Arc<Pool>,
    routes: Arc<Mutex<HashMap<Route, SocketAddr>>>,
}

impl Wire {
    pub fn new(seeds: impl IntoIterator<Item = SocketAddr>) -> Self {
        Self { seeds: seeds.into_iter().collect(), pool: Arc::default(), routes: Arc::default() }
    }

    pub(crate) fn set_paused(&self, broker: SocketAddr, paused: bool) {
        if paused {
            self.pool.paused().insert(broker);
        } else {
            self.pool.paused().remove(&broker);
        }
    }

    /// Repeats `attempt` while the cluster says "not yet" or "not here". Any other refusal is a panic.
    #[track_caller]
    fn persist<T>(&self, what: &str, mut attempt: impl FnMut() -> Result<T>) -> T {
        until(what, PATIENCE, || {
            attempt().inspect_err(|failure| {
                assert!(failure.is_passing(), "cannot get {what}: {failure}");
                self.routes().clear();
                if matches!(failure, Failure::Io(_)) {
                    self.pool.clear();
                }
            })
        })
    }
}

/// A number for some of a topic's partitions: `[7, 9]` counts from partition 0, and `[(4, 7)]` names partition 4.
pub trait PerPartition {
    fn into_pairs(self) -> Vec<(i32, i64)>;
}

impl PerPartition for Vec<i64> {
    fn into_pairs(self) -> Vec<(i32, i64)> {
        (0..).zip(self).collect()
    }
}

impl<const N: usize> PerPartition for [i64; N] {
    fn into_pairs(self) -> Vec<(i32, i64)> {
        self.to_vec().into_pairs()
    }
}

impl<const N: usize> PerPartition for [(i32, i64); N] {
    fn into_pairs(self) -> Vec<(i32, i64)> {
        self.to_vec()
    }
}
