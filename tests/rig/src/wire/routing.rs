//! Which broker to ask.

use std::collections::{BTreeMap, HashMap};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::MutexGuard;

use super::codec::{Decoder, Encoder};
use super::transport::{Failure, Header, Result, check};
use super::{Wire, api};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Route {
    Any,
    Leader(String, i32),
    Group(String),
    Transaction(String),
}

pub struct Metadata {
    pub brokers: BTreeMap<i32, SocketAddr>,
    /// For each topic, the leader of each partition; -1 if it has none.
    pub leaders: BTreeMap<String, BTreeMap<i32, i32>>,
}

impl Wire {
    pub(super) fn call(
        &self,
        route: &Route,
        header: Header,
        body: impl FnOnce(&mut Encoder) -> &mut Encoder,
    ) -> Result<Decoder> {
        self.pool.call(self.resolve(route)?, header, body)
    }

    pub(super) fn resolve(&self, route: &Route) -> Result<SocketAddr> {
        if let Some(&known) = self.routes().get(route) {
            return Ok(known);
        }
        let broker = match route {
            Route::Any => self.live_seed()?,
            Route::Leader(topic, partition) => self.find_leader(topic, *partition)?,
            Route::Group(id) => self.find_coordinator(id, 0)?.1,
            Route::Transaction(id) => self.find_coordinator(id, 1)?.1,
        };
        self.routes().insert(route.clone(), broker);
        Ok(broker)
    }

    pub(super) fn routes(&self) -> MutexGuard<'_, HashMap<Route, SocketAddr>> {
        self.routes.lock().expect("no panic while the routes were locked")
    }

    /// The id of the node that coordinates a group.
    pub fn coordinator(&self, group: &str) -> i32 {
        self.persist("a coordinator", || self.find_coordinator(group, 0)).0
    }

    pub(crate) fn brokers_known_to(&self, broker: SocketAddr) -> Result<BTreeMap<i32, SocketAddr>> {
        Ok(self.metadata_from(broker, Some(&[]))?.brokers)
    }

    pub(super) fn brokers(&self) -> Result<Vec<SocketAddr>> {
        Ok(self.metadata(Some(&[]))?.brokers.into_values().collect())
    }

    /// Asks about some topics, or about all. It never creates one.
    pub(super) fn metadata(&self, topics: Option<&[&str]>) -> Result<Metadata> {
        self.metadata_from(self.resolve(&Route::Any)?, topics)
    }

    pub(super) fn metadata_from(&self, broker: SocketAddr, topics: Option<&[&str]>) -> Result<Metadata> {
        let mut reply = self.pool.call(broker, Header::new(api::METADATA, 4), |body| {
            match topics {
                Some(topics) => body.array(topics, |body, topic| body.string(topic)),
                None => body.length(-1),
            }
            .i8(0)
        })?;
        let _throttle = reply.i32();
        let brokers = reply.structs(|broker| {
            let (node, _rack) = (read_node(broker), broker.string());
            node
        });
        let (_cluster, _controller) = (reply.string(), reply.i32());
        let topics = reply.structs(|topic| {
            let (error, name, _internal) = (topic.i16(), topic.string(), topic.i8());
            let leaders = topic.structs(|partition| {
                let (_error, index, leader) = (partition.i16(), partition.i32(), partition.i32());
                let (_replicas, _in_sync) = (partition.array(Decoder::i32), partition.array(Decoder::i32));
                (index, leader)
            });
            (error == 0).then(|| (name, leaders.into_iter().collect()))
        });
        Ok(Metadata { brokers: brokers.into_iter().collect(), leaders: topics.into_iter().flatten().collect() })
    }

    fn live_seed(&self) -> Result<SocketAddr> {
        let live = self.seeds.iter().find(|&&seed| self.brokers_known_to(seed).is_ok());
        live.copied().ok_or_else(|| std::io::Error::other("no broker answers").into())
    }

    fn find_leader(&self, topic: &str, partition: i32) -> Result<SocketAddr> {
        let Metadata { brokers, leaders } = self.metadata(Some(&[topic]))?;
        let mut routes = self.routes();
        // Remembering the other partitions too keeps a very wide topic from costing a request for each.
        for (&index, leader) in leaders.get(topic).ok_or(Failure::UNKNOWN_TOPIC_OR_PARTITION)? {
            routes.extend(brokers.get(leader).map(|&broker| (Route::Leader(topic.into(), index), broker)));
        }
        routes.get(&Route::Leader(topic.into(), partition)).copied().ok_or(Failure::LEADER_NOT_AVAILABLE)
    }

    fn find_coordinator(&self, key: &str, key_type: i8) -> Result<(i32, SocketAddr)> {
        let header = Header::new(api::FIND_COORDINATOR, 1);
        let mut reply = self.call(&Route::Any, header, |body| body.string(key).i8(key_type))?;
        let (_throttle, error, _message) = (reply.i32(), reply.i16(), reply.string());
        check(error).map(|()| read_node(&mut reply))
    }
}

fn read_node(reply: &mut Decoder) -> (i32, SocketAddr) {
    let (id, _host, port) = (reply.i32(), reply.string(), reply.i32());
    (id, (Ipv4Addr::LOCALHOST, port as u16).into())
}
