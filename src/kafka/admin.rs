//! The admin calls. All of them only read.
//!
//! Group calls always name their broker: left to find the coordinator itself, librdkafka doubles the
//! requests, and can abort after an outage.
#![expect(unsafe_code, reason = "rdkafka wraps none of the admin calls that lagtop needs")]

use std::ptr;
use std::time::Duration;

use rdkafka::bindings as rd;
use rdkafka::bindings::rd_kafka_consumer_group_state_t as RawState;
use rdkafka::bindings::rd_kafka_consumer_group_type_t as RawType;

use super::handle::Handle;
use super::native::{self, Owned, Request, answer, array, c_string, check, check_object, code, items, raw, text};
use super::{Result, member_bytes, offset, partition};
use crate::observation::{
    Assignment, BrokerId, Cause, Description, Edge, GroupId, GroupState, Listed, Member, Name, Offset, Protocol, Time,
    TopicName, TopicOffsets, TopicPartition,
};

/// A ListOffsets answer for one partition. No offset: no record is as new as the time that was asked for.
#[derive(Debug, Clone, Copy)]
pub struct Found {
    pub offset: Option<Offset>,
    pub timestamp: Time,
}

#[derive(Debug, Clone)]
pub enum ConfigResource {
    Broker(BrokerId),
    Topic(TopicName),
}

pub type Configs = Vec<(String, String)>;

#[derive(Debug)]
pub struct RosterEntry {
    pub group: GroupId,
    pub coordinator: BrokerId,
    pub description: Result<Description>,
}

impl Handle {
    /// The consumer and simple groups that `broker` coordinates.
    pub async fn list_groups(&self, broker: BrokerId) -> Result<Vec<Listed>> {
        // SAFETY: see `Request`.
        let send = |to: &Request| unsafe { rd::rd_kafka_ListConsumerGroups(to.client, to.options, to.queue) };
        // SAFETY: the event is this call's result, and owns all that is borrowed here.
        let read = |event| unsafe {
            let result = rd::rd_kafka_event_ListConsumerGroups_result(event);
            array(result, rd::rd_kafka_ListConsumerGroups_result_errors).iter().try_for_each(|e| check_object(*e))?;
            let listed = array(result, rd::rd_kafka_ListConsumerGroups_result_valid).iter().map(|&listing| {
                let (protocol, state) = classify(
                    rd::rd_kafka_ConsumerGroupListing_type(listing),
                    rd::rd_kafka_ConsumerGroupListing_is_simple_consumer_group(listing) != 0,
                    rd::rd_kafka_ConsumerGroupListing_state(listing),
                );
                Listed { group: (*text(rd::rd_kafka_ConsumerGroupListing_group_id(listing))).into(), protocol, state }
            });
            Ok(listed.collect())
        };
        answer(self.call(Some(broker), send, read)).await
    }

    /// Gives instance ids and KIP-848 targets, but no subscriptions.
    /// Aborts the process when a classic member's assignment is exactly one byte long.
    pub async fn describe_group(&self, coordinator: BrokerId, group: &GroupId) -> Result<Description> {
        let id = c_string(group);
        // SAFETY: see `Request`; librdkafka copies the one name.
        let send = |to: &Request| unsafe {
            rd::rd_kafka_DescribeConsumerGroups(to.client, [id.as_ptr()].as_mut_ptr(), 1, to.options, to.queue);
        };
        // SAFETY: the event is this call's result, and owns all that is borrowed here.
        let read = |event| unsafe {
            let result = rd::rd_kafka_event_DescribeConsumerGroups_result(event);
            let &group =
                array(result, rd::rd_kafka_DescribeConsumerGroups_result_groups).first().ok_or(Cause::TimedOut)?;
            check_object(rd::rd_kafka_ConsumerGroupDescription_error(group))?;
            let (protocol, state) = classify(
                rd::rd_kafka_ConsumerGroupDescription_type(group),
                rd::rd_kafka_ConsumerGroupDescription_is_simple_consumer_group(group) != 0,
                rd::rd_kafka_ConsumerGroupDescription_state(group),
            );
            let mut members: Vec<_> = (0..rd::rd_kafka_ConsumerGroupDescription_member_count(group))
                .map(|index| member(rd::rd_kafka_ConsumerGroupDescription_member(group, index)))
                .collect();
            members.sort_by(|a, b| a.id.cmp(&b.id));
            let assignor = named(&text(rd::rd_kafka_ConsumerGroupDescription_partition_assignor(group)));
            Ok(Description { protocol, state, assignor, members })
        };
        answer(self.call(Some(coordinator), send, read)).await
    }

    /// A group that does not exist has none.
    pub async fn commits(&self, coordinator: BrokerId, group: &GroupId) -> Result<Vec<TopicOffsets>> {
        let id = c_string(group);
        // SAFETY: see `Request`; the query is ours, and librdkafka copies it.
        let send = |to: &Request| unsafe {
            let all = rd::rd_kafka_ListConsumerGroupOffsets_new(id.as_ptr(), ptr::null());
            let all = Owned::new(all, rd::rd_kafka_ListConsumerGroupOffsets_destroy);
            rd::rd_kafka_ListConsumerGroupOffsets(to.client, [all.ptr].as_mut_ptr(), 1, to.options, to.queue);
        };
        // SAFETY: the event is this call's result, and owns all that is borrowed here.
        let read = |event| unsafe {
            let result = rd::rd_kafka_event_ListConsumerGroupOffsets_result(event);
            let &group =
                array(result, rd::rd_kafka_ListConsumerGroupOffsets_result_groups).first().ok_or(Cause::TimedOut)?;
            check_object(rd::rd_kafka_group_result_error(group))?;
            let list = rd::rd_kafka_group_result_partitions(group);
            elements(list).iter().try_for_each(|element| check(code(&raw const element.err)))?;
            let topics = by_topic(list, |element| Some((partition(element.partition)?, offset(element.offset)?)));
            Ok(topics.into_iter().map(|(topic, offsets)| TopicOffsets { topic, offsets }).collect())
        };
        answer(self.call(Some(coordinator), send, read)).await
    }

    /// One answer for each of `partitions`, in their order. They are distinct, and should share a leader.
    pub async fn edges(&self, edge: Edge, partitions: &[TopicPartition]) -> Result<Vec<Result<Found>>> {
        let spec = if edge == Edge::Start { -2 } else { -1 };
        answer(self.list_offsets(partitions.iter().map(|at| (at, spec)), edge == Edge::Stable)).await
    }

    /// Like [`Self::edges`], for the first record at or after each wall-clock time.
    pub async fn offsets_at_times(&self, queries: &[(TopicPartition, Time)]) -> Result<Vec<Result<Found>>> {
        answer(self.list_offsets(queries.iter().map(|(at, time)| (at, time.0.max(0))), false)).await
    }

    fn list_offsets<'a>(
        &self,
        queries: impl ExactSizeIterator<Item = (&'a TopicPartition, i64)>,
        read_committed: bool,
    ) -> tokio::sync::oneshot::Receiver<Result<Vec<Result<Found>>>> {
        // SAFETY: see `Request`; the list is ours, `add` returns a live element of it, and librdkafka copies it.
        let send = |to: &Request| unsafe {
            let list = rd::rd_kafka_topic_partition_list_new(queries.len() as i32);
            let list = Owned::new(list, rd::rd_kafka_topic_partition_list_destroy);
            for (at, spec) in queries {
                let topic = c_string(&at.topic);
                (*rd::rd_kafka_topic_partition_list_add(list.ptr, topic.as_ptr(), at.partition as i32)).offset = spec;
            }
            if read_committed {
                let level = rd::rd_kafka_IsolationLevel_t::RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED;
                rd::rd_kafka_AdminOptions_set_isolation_level(to.options, level);
            }
            rd::rd_kafka_ListOffsets(to.client, list.ptr, to.options, to.queue);
        };
        // SAFETY: the event is this call's result, and owns all that is borrowed here.
        let read = |event| unsafe {
            let infos = array(rd::rd_kafka_event_ListOffsets_result(event), rd::rd_kafka_ListOffsets_result_infos);
            let found = infos.iter().map(|&info| {
                let element = &*rd::rd_kafka_ListOffsetsResultInfo_topic_partition(info);
                check(code(&raw const element.err))?;
                // A silent leader's rows come back with this sentinel and no error.
                if element.offset == i64::from(rd::RD_KAFKA_OFFSET_INVALID) {
                    return Err(Cause::TimedOut);
                }
                let timestamp = Time(rd::rd_kafka_ListOffsetsResultInfo_timestamp(info));
                Ok(Found { offset: offset(element.offset), timestamp })
            });
            Ok(found.collect())
        };
        self.call(None, send, read)
    }

    /// The values of `keys` for each of `resources`, in their order.
    pub async fn configs(
        &self,
        broker: BrokerId,
        resources: &[ConfigResource],
        keys: &[&str],
    ) -> Result<Vec<Result<Configs>>> {
        // SAFETY: see `Request`; the resources are ours, and librdkafka copies them and their keys.
        let send = |to: &Request| unsafe {
            let owned = resources.iter().map(|resource| {
                let (kind, name) = match resource {
                    ConfigResource::Broker(id) => {
                        (rd::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_BROKER, id.0.to_string())
                    }
                    ConfigResource::Topic(name) => {
                        (rd::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC, name.to_string())
                    }
                };
                let resource = rd::rd_kafka_ConfigResource_new(kind, c_string(&name).as_ptr());
                // In a DescribeConfigs request, entries only name the keys to return.
                for key in keys {
                    rd::rd_kafka_ConfigResource_set_config(resource, c_string(key).as_ptr(), c"".as_ptr());
                }
                Owned::new(resource, rd::rd_kafka_ConfigResource_destroy)
            });
            let owned: Vec<_> = owned.collect();
            let mut pointers: Vec<_> = owned.iter().map(|resource| resource.ptr).collect();
            rd::rd_kafka_DescribeConfigs(to.client, pointers.as_mut_ptr(), pointers.len(), to.options, to.queue);
        };
        // SAFETY: the event is this call's result, and owns all that is borrowed here. Its array has
        // a null where the broker left a resource out.
        let read = |event| unsafe {
            let result = rd::rd_kafka_event_DescribeConfigs_result(event);
            let configs = array(result, rd::rd_kafka_DescribeConfigs_result_resources).iter().map(|&resource| {
                check(native::rd_kafka_ConfigResource_error(resource.as_ref().ok_or(Cause::Unsupported)?))?;
                let pairs = array(resource, rd::rd_kafka_ConfigResource_configs).iter().map(|&entry| {
                    let (key, value) = (rd::rd_kafka_ConfigEntry_name(entry), rd::rd_kafka_ConfigEntry_value(entry));
                    (text(key).into_owned(), text(value).into_owned())
                });
                Ok(pairs.collect())
            });
            Ok(configs.collect())
        };
        let mut answers: Vec<_> = answer(self.call(Some(broker), send, read)).await?;
        answers.resize(resources.len(), Err(Cause::Unsupported));
        Ok(answers)
    }

    /// Every group of every kind, or just `only`, with subscriptions, in two requests a broker. Blocks until
    /// the slowest broker answers. One failing broker may fail it whole, or be left out without a word.
    /// KIP-848, share and streams groups come back as Dead.
    pub fn roster(&self, only: Option<&GroupId>, timeout: Duration) -> Result<Vec<RosterEntry>> {
        unsafe extern "C" fn destroy(list: *mut rd::rd_kafka_group_list) {
            // SAFETY: `Owned` passes a list that it owns.
            unsafe { rd::rd_kafka_group_list_destroy(list) }
        }
        let only = only.map(|group| c_string(group));
        let mut list = ptr::null();
        // SAFETY: the client lives for ever and the name outlives the call. A list is returned only on
        // success or partial success; it is then ours, and owns all that is borrowed here.
        unsafe {
            let name = only.as_ref().map_or(ptr::null(), |name| name.as_ptr());
            let outcome =
                native::rd_kafka_list_groups(raw(self.client), name, &raw mut list, timeout.as_millis() as i32);
            let list = Owned::new(list.cast_mut(), destroy);
            let Some(list) = list.ptr.as_ref() else { return check(outcome).map(|()| Vec::new()) };
            let entries = items(list.groups, list.group_cnt).iter().map(|group| RosterEntry {
                group: (*text(group.group)).into(),
                coordinator: BrokerId(group.broker.id),
                description: check(code(&raw const group.err)).map(|()| roster_description(group)),
            });
            Ok(entries.collect())
        }
    }
}

fn classify(kind: RawType, simple: bool, state: RawState) -> (Protocol, Option<GroupState>) {
    let protocol = match kind {
        RawType::RD_KAFKA_CONSUMER_GROUP_TYPE_CONSUMER => Protocol::Consumer,
        _ if simple => Protocol::Simple,
        _ => Protocol::Classic,
    };
    let state = match state {
        RawState::RD_KAFKA_CONSUMER_GROUP_STATE_PREPARING_REBALANCE => Some(GroupState::PreparingRebalance),
        RawState::RD_KAFKA_CONSUMER_GROUP_STATE_COMPLETING_REBALANCE => Some(GroupState::CompletingRebalance),
        RawState::RD_KAFKA_CONSUMER_GROUP_STATE_STABLE => Some(GroupState::Stable),
        RawState::RD_KAFKA_CONSUMER_GROUP_STATE_DEAD => Some(GroupState::Dead),
        RawState::RD_KAFKA_CONSUMER_GROUP_STATE_EMPTY => Some(GroupState::Empty),
        _ => (protocol == Protocol::Consumer).then_some(GroupState::Reconciling),
    };
    (protocol, state)
}

fn named(name: &str) -> Option<Name> {
    (!name.is_empty()).then(|| name.into())
}

fn host(raw: &str) -> Name {
    raw.trim_start_matches('/').into()
}

/// # Safety
/// `list` is null or alive, and outlives the result.
unsafe fn elements<'a>(list: *const rd::rd_kafka_topic_partition_list_t) -> &'a [rd::rd_kafka_topic_partition_t] {
    // SAFETY: the caller's promise; a list has `cnt` elements.
    unsafe { list.as_ref().map_or(&[], |list| items(list.elems, list.cnt)) }
}

/// # Safety
/// `list` is null or alive.
unsafe fn by_topic<T: Ord>(
    list: *const rd::rd_kafka_topic_partition_list_t,
    pick: impl Fn(&rd::rd_kafka_topic_partition_t) -> Option<T>,
) -> Vec<(TopicName, Vec<T>)> {
    // SAFETY: the caller's promise; each element owns its topic's name.
    let picked = unsafe { elements(list).iter().filter_map(|element| Some((text(element.topic), pick(element)?))) };
    member_bytes::grouped(picked)
}

/// # Safety
/// `member` is alive.
unsafe fn member(member: *const rd::rd_kafka_MemberDescription_t) -> Member {
    // SAFETY: the caller's promise; the member owns its strings and assignments, any of which may be null.
    unsafe {
        let assignment = |assignment: *const rd::rd_kafka_MemberAssignment_t| -> Option<Assignment> {
            let list = rd::rd_kafka_MemberAssignment_partitions(assignment.as_ref()?);
            Some(by_topic(list, |element| partition(element.partition)))
        };
        Member {
            id: (*text(rd::rd_kafka_MemberDescription_consumer_id(member))).into(),
            client_id: (*text(rd::rd_kafka_MemberDescription_client_id(member))).into(),
            host: host(&text(rd::rd_kafka_MemberDescription_host(member))),
            instance_id: named(&text(rd::rd_kafka_MemberDescription_group_instance_id(member))),
            subscription: None,
            assignment: assignment(rd::rd_kafka_MemberDescription_assignment(member)).or(Some(Vec::new())),
            target: assignment(rd::rd_kafka_MemberDescription_target_assignment(member)),
        }
    }
}

/// # Safety
/// `group` belongs to a live list.
unsafe fn roster_description(group: &rd::rd_kafka_group_info) -> Description {
    use GroupState::{CompletingRebalance, Dead, Empty, PreparingRebalance, Stable};
    // SAFETY: the caller's promise; the list owns every string and buffer, with the sizes given.
    unsafe {
        let state = text(group.state);
        let state =
            [Empty, PreparingRebalance, CompletingRebalance, Stable, Dead].into_iter().find(|s| s.name() == state);
        let protocol = match &*text(group.protocol_type) {
            "consumer" => Protocol::Classic,
            "" => Protocol::Simple,
            other => Protocol::Other(Some(other.into())),
        };
        let consumes = protocol == Protocol::Classic;
        let members = items(group.members, group.member_cnt).iter().map(|member| {
            let (id, client_id) = (text(member.member_id), text(member.client_id));
            let subscription = items(member.member_metadata.cast::<u8>(), member.member_metadata_size);
            let assignment = items(member.member_assignment.cast::<u8>(), member.member_assignment_size);
            Member {
                instance_id: member_bytes::instance_id(&id, &client_id),
                id: (*id).into(),
                client_id: (*client_id).into(),
                host: host(&text(member.client_host)),
                subscription: consumes.then(|| member_bytes::subscription(subscription)).flatten(),
                assignment: if consumes { member_bytes::assignment(assignment) } else { Some(Vec::new()) },
                target: None,
            }
        });
        let mut members: Vec<_> = members.collect();
        members.sort_by(|a, b| a.id.cmp(&b.id));
        Description { protocol, state, assignor: named(&text(group.protocol)), members }
    }
}
