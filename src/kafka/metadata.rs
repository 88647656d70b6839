//! Brokers and leaders.
//!
//! rdkafka's own call for one topic leaves a topic object in the client for good. librdkafka then asks for that topic
//! every second while it is denied or missing, and each denial is a line in the brokers' audit log.
#![expect(unsafe_code, reason = "rdkafka cannot ask about a topic without having librdkafka keep asking")]

use std::ffi::c_char;
use std::ptr;
use std::time::Duration;

use rdkafka::bindings as rd;
use rdkafka::consumer::Consumer;

use super::handle::Client;
use super::native::{self, Owned, c_string, check, code, items, raw, text};
use super::{Result, partition};
use crate::observation::{BrokerId, Cause, Name, TopicName};

unsafe extern "C" {
    /// A topic that is only a name, unknown to the client. It is internal to librdkafka, which is linked statically.
    fn rd_kafka_lwtopic_new(client: *mut rd::rd_kafka_t, name: *const c_char) -> *mut rd::rd_kafka_topic_t;
    /// The brokers that the client knows of, in an array that the caller frees. Internal too.
    fn rd_kafka_brokers_learned_ids(client: *mut rd::rd_kafka_t, count: *mut usize) -> *mut i32;
    /// Starts connecting now, rather than at the client's next timer, a second away. Internal too.
    fn rd_kafka_connect_any(client: *mut rd::rd_kafka_t, reason: *const c_char);
}

#[derive(Debug, Default)]
pub struct Metadata {
    pub cluster_id: Option<Name>,
    pub brokers: Vec<BrokerId>,
    /// Each partition's leader.
    pub topics: Vec<(TopicName, Result<Vec<Option<BrokerId>>>)>,
}

/// The brokers, from the request that librdkafka makes by itself on connecting. Blocks.
///
/// A request of our own, sent beside that one, is dropped with the bootstrap connection and sent again. That
/// costs two round trips, and a second line in the audit log if it is denied.
pub fn first_brokers(client: &Client, timeout: Duration) -> Result<Metadata> {
    let mut count = 0;
    // SAFETY: the client lives for ever. The array has `count` ids, and is freed once they have been copied.
    let mut brokers: Vec<_> = unsafe {
        rd_kafka_connect_any(raw(client), c"first brokers".as_ptr());
        rd::rd_kafka_controllerid(raw(client), timeout.as_millis().try_into().unwrap_or(i32::MAX));
        let ids = rd_kafka_brokers_learned_ids(raw(client), &raw mut count);
        let brokers = items(ids, count).iter().copied().map(BrokerId).collect();
        libc::free(ids.cast());
        brokers
    };
    brokers.sort();
    if brokers.is_empty() {
        Err(Cause::TimedOut)
    } else {
        Ok(Metadata { cluster_id: cluster_id(client), brokers, topics: Vec::new() })
    }
}

/// rdkafka's own call for this leaks the string.
fn cluster_id(client: &Client) -> Option<Name> {
    // SAFETY: the client lives for ever. The string is null or ours, and is freed once it has been copied.
    unsafe {
        let id = rd::rd_kafka_clusterid(raw(client), 0);
        let copy = (!id.is_null()).then(|| (*text(id)).into());
        rd::rd_kafka_mem_free(raw(client), id.cast());
        copy
    }
}

/// One topic, or all. Blocks.
pub fn fetch(client: &Client, topic: Option<&str>, timeout: Duration) -> Result<Metadata> {
    unsafe extern "C" fn destroy(answer: *mut rd::rd_kafka_metadata) {
        // SAFETY: `Owned` passes an answer that it owns.
        unsafe { rd::rd_kafka_metadata_destroy(answer) }
    }
    if topic.is_some_and(|name| name.is_empty() || name.len() > 249 || name.contains('\0')) {
        return Err(Cause::UnknownTopic);
    }
    let timeout = timeout.as_millis().try_into().unwrap_or(i32::MAX);
    // SAFETY: the client lives for ever. The topic is ours, and the call reads only its name. An answer is returned
    // only on success; it is then ours, and owns all that is borrowed here.
    unsafe {
        let only = topic.map_or(ptr::null_mut(), |name| rd_kafka_lwtopic_new(raw(client), c_string(name).as_ptr()));
        let only = Owned::new(only, rd::rd_kafka_topic_destroy);
        let mut answer = ptr::null();
        check(native::rd_kafka_metadata(raw(client), topic.is_none().into(), only.ptr, &raw mut answer, timeout))?;
        let owned = Owned::new(answer.cast_mut(), destroy);
        let answer = &*owned.ptr;

        let listed = items(answer.brokers, answer.broker_cnt).iter();
        let advertised = listed.clone().map(|each| (BrokerId(each.id), format!("{}:{}", text(each.host), each.port)));
        client.context().faults.reached(&text(answer.orig_broker_name), advertised);
        let mut brokers: Vec<_> = listed.map(|broker| BrokerId(broker.id)).collect();
        brokers.sort();
        let topics = items(answer.topics, answer.topic_cnt).iter().map(|topic| {
            let partitions = items(topic.partitions, topic.partition_cnt);
            ((*text(topic.topic)).into(), check(code(&raw const topic.err)).map(|()| leaders(partitions, &brokers)))
        });
        let topics = topics.collect();
        Ok(Metadata { cluster_id: cluster_id(client), brokers, topics })
    }
}

fn leaders(partitions: &[rd::rd_kafka_metadata_partition], alive: &[BrokerId]) -> Vec<Option<BrokerId>> {
    let mut leaders = vec![None; partitions.len()];
    for each in partitions {
        if let Some(leader) = partition(each.id).and_then(|id| leaders.get_mut(id as usize)) {
            *leader = Some(BrokerId(each.leader)).filter(|id| alive.contains(id));
        }
    }
    leaders
}
