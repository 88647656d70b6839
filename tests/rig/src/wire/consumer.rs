//! Members of KIP-848 groups, which send a heartbeat only when the test says so.
//!
//! A member gives up partitions only in a heartbeat. So a second member's joining holds the group in Reconciling,
//! with the first still owning everything, until [`ConsumerMember::reconcile`].

use super::codec::{Decoder, Encoder, Uuid};
use super::groups::Committer;
use super::routing::Route;
use super::transport::{Header, check};
use super::{PerPartition, SESSION_MS, Wire, api};
use crate::{PATIENCE, until};

const JOINING: i32 = 0;
const LEAVING: i32 = -1;

/// Dropping it leaves the member in its group.
pub struct ConsumerMember {
    wire: Wire,
    group: String,
    client_id: String,
    topics: Vec<String>,
    id: String,
    epoch: i32,
    owned: Vec<(Uuid, Vec<i32>)>,
}

impl Wire {
    /// Joins, and returns once the broker has a target assignment that counts this member in.
    pub fn join_consumer_group(&self, group: &str, client_id: &str, topics: &[&str]) -> ConsumerMember {
        let mut member = ConsumerMember {
            wire: self.clone(),
            group: group.into(),
            client_id: client_id.into(),
            topics: topics.iter().map(ToString::to_string).collect(),
            id: String::new(),
            epoch: JOINING,
            owned: Vec::new(),
        };
        // The broker may put off computing the target until a later heartbeat.
        until("a target assignment", PATIENCE, || {
            member.heartbeat();
            member.group_state() != "Assigning"
        });
        member
    }
}

impl ConsumerMember {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn partition_count(&self) -> usize {
        self.owned.iter().map(|(_, partitions)| partitions.len()).sum()
    }

    /// Sends heartbeats for all of a group's members until it is Stable.
    pub fn reconcile(members: &mut [&mut Self]) {
        until("the group to be Stable", PATIENCE, || {
            for member in members.iter_mut() {
                member.heartbeat();
            }
            members[0].group_state() == "Stable"
        });
    }

    /// Takes effect with the next heartbeat.
    pub fn subscribe(&mut self, topics: &[&str]) {
        self.topics = topics.iter().map(ToString::to_string).collect();
    }

    pub fn commit(&self, topic: &str, offsets: impl PerPartition) {
        let committer = Committer::Consumer { id: &self.id, epoch: self.epoch };
        self.wire.commit_as(committer, &self.group, topic, &offsets.into_pairs());
    }

    pub fn leave(mut self) {
        self.epoch = LEAVING;
        self.heartbeat();
    }

    /// Confirms the assignment last received, and takes the next.
    pub fn heartbeat(&mut self) {
        let header = Header::flexible(api::CONSUMER_GROUP_HEARTBEAT, 0).sent_by(&self.client_id);
        let mut reply = self.wire.persist(&format!("a heartbeat into {}", self.group), || {
            let mut reply = self.wire.call(&Route::Group(self.group.clone()), header, |body| {
                body.string(&self.group).string(&self.id).i32(self.epoch).nullable(None).nullable(None).i32(SESSION_MS);
                body.array(&self.topics, |body, topic| body.string(topic)).nullable(None);
                body.structs(&self.owned, |body, (topic, partitions)| {
                    body.raw(topic).array(partitions.iter().copied(), Encoder::i32)
                })
            })?;
            let (_throttle, error, _message) = (reply.i32(), reply.i16(), reply.string());
            check(error).map(|()| reply)
        });
        (self.id, self.epoch) = (reply.string(), reply.i32());
        let (_interval, has_assignment) = (reply.i32(), reply.i8() > 0);
        if has_assignment {
            self.owned = reply.structs(|topic| (topic.uuid(), topic.array(Decoder::i32)));
        }
    }

    fn group_state(&self) -> String {
        self.wire.persist(&format!("a description of {}", self.group), || {
            let header = Header::flexible(api::CONSUMER_GROUP_DESCRIBE, 0);
            let coordinator = Route::Group(self.group.clone());
            let mut reply = self.wire.call(&coordinator, header, |body| body.length(1).string(&self.group).i8(0))?;
            let (_throttle, _groups, error, _message) = (reply.i32(), reply.i8(), reply.i16(), reply.string());
            let (_id, state) = (reply.string(), reply.string());
            check(error).map(|()| state)
        })
    }
}
