//! Creating, growing, deleting and listing topics.

use std::collections::BTreeMap;

use super::codec::Decoder;
use super::routing::Route;
use super::transport::{Header, Result, check_all};
use super::{REQUEST_TIMEOUT_MS, Wire, api};
use crate::{PATIENCE, until};

impl Wire {
    pub fn create_topic(&self, topic: &str, partitions: i32) {
        self.create_topics(&[topic], partitions, 1, &[]);
    }

    pub fn create_topic_with(&self, topic: &str, partitions: i32, config: &[(&str, &str)]) {
        self.create_topics(&[topic], partitions, 1, config);
    }

    pub fn create_topics(&self, topics: &[&str], partitions: i32, replicas: i16, config: &[(&str, &str)]) {
        self.persist(&format!("the topics {topics:?} created"), || {
            check_topics(self.call(&Route::Any, Header::new(api::CREATE_TOPICS, 2), |body| {
                body.structs(topics, |body, topic| {
                    body.string(topic).i32(partitions).i16(replicas).length(0);
                    body.structs(config, |body, (key, value)| body.string(key).string(value))
                });
                body.i32(REQUEST_TIMEOUT_MS).i8(0)
            })?)
        });
        self.await_partitions(topics, partitions);
    }

    /// Adds partitions until the topic has `partitions`.
    pub fn grow_topic(&self, topic: &str, partitions: i32) {
        self.persist(&format!("{topic} grown"), || {
            check_topics(self.call(&Route::Any, Header::new(api::CREATE_PARTITIONS, 0), |body| {
                body.length(1).string(topic).i32(partitions).length(-1).i32(REQUEST_TIMEOUT_MS).i8(0)
            })?)
        });
        self.await_partitions(&[topic], partitions);
    }

    pub fn delete_topic(&self, topic: &str) {
        self.persist(&format!("{topic} deleted"), || {
            let header = Header::new(api::DELETE_TOPICS, 1);
            let mut reply =
                self.call(&Route::Any, header, |body| body.length(1).string(topic).i32(REQUEST_TIMEOUT_MS))?;
            let _throttle = reply.i32();
            check_all(reply.structs(|topic| (topic.string(), topic.i16()).1))
        });
        self.await_partitions(&[topic], 0);
    }

    /// Every topic, the internal ones too.
    pub fn topics(&self) -> Vec<String> {
        self.persist("the list of topics", || self.metadata(None)).leaders.into_keys().collect()
    }

    /// The node that leads each partition; -1 if none does.
    pub fn leaders(&self, topic: &str) -> Vec<i32> {
        let mut metadata = self.persist("a topic's leaders", || self.metadata(Some(&[topic])));
        metadata.leaders.remove(topic).expect("a topic that exists").into_values().collect()
    }

    /// Brokers learn of a change one by one, and the program under test may ask any of them.
    fn await_partitions(&self, topics: &[&str], partitions: i32) {
        for broker in self.persist("the list of brokers", || self.brokers()) {
            until(&format!("{broker} to see {partitions} partitions in {topics:?}"), PATIENCE, || {
                self.metadata_from(broker, Some(topics)).is_ok_and(|metadata| {
                    topics
                        .iter()
                        .all(|&topic| metadata.leaders.get(topic).map_or(0, BTreeMap::len) as i32 == partitions)
                })
            });
        }
    }
}

fn check_topics(mut reply: Decoder) -> Result<()> {
    let _throttle = reply.i32();
    check_all(reply.structs(|topic| {
        let (_name, error, _message) = (topic.string(), topic.i16(), topic.string());
        error
    }))
}
