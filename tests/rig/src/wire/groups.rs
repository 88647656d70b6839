//! What groups of every kind have: a state and committed offsets.

use std::collections::BTreeMap;

use super::routing::Route;
use super::transport::{Header, check, check_all};
use super::{PerPartition, Wire, api};
use crate::{PATIENCE, until};

/// On whose behalf offsets are committed.
#[derive(Clone, Copy)]
pub enum Committer<'a> {
    Outsider,
    Classic { id: &'a str, instance: Option<&'a str>, generation: i32 },
    Consumer { id: &'a str, epoch: i32 },
}

impl Wire {
    /// Every group, with its state in Kafka's spelling.
    pub fn groups(&self) -> BTreeMap<String, String> {
        self.persist("the list of groups", || {
            let mut groups = BTreeMap::new();
            for broker in self.brokers()? {
                let mut reply = self.pool.call(broker, Header::flexible(api::LIST_GROUPS, 4), |body| body.length(0))?;
                let (_throttle, error) = (reply.i32(), reply.i16());
                check(error)?;
                groups.extend(reply.structs(|group| {
                    let (id, _protocol_type, state) = (group.string(), group.string(), group.string());
                    (id, state)
                }));
            }
            Ok(groups)
        })
    }

    #[track_caller]
    pub fn await_state(&self, group: &str, state: &str) {
        until(&format!("{group} to be {state}"), PATIENCE, || match self.groups().remove(group) {
            Some(seen) if seen == state => Ok(()),
            seen => Err(format!("it is {seen:?}")),
        });
    }

    /// Commits without joining, as `assign()` users and offset resets do. The group must have no members.
    pub fn commit(&self, group: &str, topic: &str, offsets: impl PerPartition) {
        self.commit_as(Committer::Outsider, group, topic, &offsets.into_pairs());
    }

    pub(super) fn commit_as(&self, committer: Committer, group: &str, topic: &str, offsets: &[(i32, i64)]) {
        let classic = Header::new(api::OFFSET_COMMIT, 7);
        let (header, generation, member, instance) = match committer {
            Committer::Outsider => (classic, -1, "", None),
            Committer::Classic { id, instance, generation } => (classic, generation, id, instance),
            // The broker refuses older versions from KIP-848 members.
            Committer::Consumer { id, epoch } => (Header::flexible(api::OFFSET_COMMIT, 9), epoch, id, None),
        };
        self.persist(&format!("a commit by {group} on {topic}"), || {
            let mut reply = self.call(&Route::Group(group.into()), header, |body| {
                body.string(group).i32(generation).string(member).nullable(instance).length(1).string(topic);
                body.structs(offsets, |body, &(partition, offset)| body.i32(partition).i64(offset).i32(-1).string(""));
                body.tags()
            })?;
            let _throttle = reply.i32();
            let errors = reply.structs(|topic| (topic.string(), topic.structs(|each| (each.i32(), each.i16()).1)).1);
            check_all(errors.concat())
        });
    }

    /// The group must have no members.
    pub fn delete_group(&self, group: &str) {
        self.persist(&format!("{group} deleted"), || {
            let header = Header::new(api::DELETE_GROUPS, 1);
            let mut reply = self.call(&Route::Group(group.into()), header, |body| body.length(1).string(group))?;
            let _throttle = reply.i32();
            check_all(reply.structs(|result| (result.string(), result.i16()).1))
        });
    }

    /// A group's commits on one topic, by partition.
    pub fn committed(&self, group: &str, topic: &str) -> BTreeMap<i32, i64> {
        self.commits(group).remove(topic).unwrap_or_default()
    }

    /// All of a group's commits, by topic and partition.
    pub fn commits(&self, group: &str) -> BTreeMap<String, BTreeMap<i32, i64>> {
        self.persist(&format!("the commits of {group}"), || {
            let header = Header::new(api::OFFSET_FETCH, 3);
            let mut reply = self.call(&Route::Group(group.into()), header, |body| body.string(group).length(-1))?;
            let _throttle = reply.i32();
            let topics = reply.structs(|topic| {
                let name = topic.string();
                let offsets = topic.structs(|each| {
                    let (partition, offset, _metadata, _error) = (each.i32(), each.i64(), each.string(), each.i16());
                    (partition, offset)
                });
                (name, offsets.into_iter().collect())
            });
            check(reply.i16()).map(|()| topics.into_iter().collect())
        })
    }
}
