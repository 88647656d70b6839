//! Which groups a broker coordinates, and what they have committed.

use foldhash::HashMap;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::{
    self, ApiKey, ListGroupsRequest, ListGroupsResponse, OffsetFetchRequest, OffsetFetchResponse,
};

use super::native::check;
use super::{Handle, Result, left_out, offset, partition, together, wire};
use crate::observation::{BrokerId, Cause, GroupId, GroupState, Listed, Protocol, TopicName, TopicOffsets};

/// Before Kafka 3.0 each group takes a request of its own, and a call has this many waiting at a time.
const SINGLE_FETCHES: usize = 40;

impl Handle {
    pub async fn list_groups(&self, broker: BrokerId) -> Result<Vec<Listed>> {
        let reply: ListGroupsResponse =
            self.call(broker, (ApiKey::ListGroups, 0..=5), ListGroupsRequest::default()).await?;
        check(reply.error_code.into())?;
        let listed = reply.groups.iter().map(|group| {
            let is = |name: &str| group.group_type.eq_ignore_ascii_case(name);
            let (protocol, state) = match state(&group.group_state) {
                _ if is("share") => (Protocol::Other(None), None),
                state if is("consumer") => (Protocol::Consumer, state),
                state if is("streams") => (Protocol::Streams, state),
                state => (classic_protocol(&group.protocol_type), state),
            };
            Listed { group: group.group_id.as_str().into(), protocol, state }
        });
        Ok(listed.collect())
    }

    /// One answer for each of `groups`, in their order. A group that does not exist has no commits.
    pub async fn commits(&'static self, coordinator: BrokerId, groups: &[GroupId]) -> Vec<Result<Vec<TopicOffsets>>> {
        let all_of = |id: &GroupId| OffsetFetchRequestGroup::default().with_group_id(wire(id)).with_topics(None);
        let request = OffsetFetchRequest::default().with_groups(groups.iter().map(all_of).collect());
        let reply: OffsetFetchResponse = match self.call(coordinator, (ApiKey::OffsetFetch, 8..=9), request).await {
            Ok(reply) => reply,
            Err(Cause::Unsupported) => return self.commits_one_by_one(coordinator, groups).await,
            Err(cause) => return vec![Err(cause); groups.len()],
        };
        let by_id: HashMap<_, _> = reply.groups.iter().map(|group| (group.group_id.as_str(), group)).collect();
        let read = |id: &GroupId| {
            let group = by_id.get(&**id).ok_or_else(left_out)?;
            let topics = group.topics.iter().map(|topic| {
                let rows = topic.partitions.iter();
                (&topic.name, rows.map(|row| (row.partition_index, row.committed_offset, row.error_code)))
            });
            commits(group.error_code, topics)
        };
        groups.iter().map(read).collect()
    }

    async fn commits_one_by_one(
        &'static self,
        coordinator: BrokerId,
        groups: &[GroupId],
    ) -> Vec<Result<Vec<TopicOffsets>>> {
        let fetch = |id: &GroupId| {
            let request = OffsetFetchRequest::default().with_group_id(wire(id)).with_topics(None);
            async move {
                let reply: OffsetFetchResponse = self.call(coordinator, (ApiKey::OffsetFetch, 2..=7), request).await?;
                let topics = reply.topics.iter().map(|topic| {
                    let rows = topic.partitions.iter();
                    (&topic.name, rows.map(|row| (row.partition_index, row.committed_offset, row.error_code)))
                });
                commits(reply.error_code, topics)
            }
        };
        let mut answers = Vec::with_capacity(groups.len());
        for chunk in groups.chunks(SINGLE_FETCHES) {
            answers.extend(together(chunk.iter().map(fetch)).await);
            if answers.last() == Some(&Err(Cause::TimedOut)) {
                break;
            }
        }
        answers.resize(groups.len(), Err(Cause::TimedOut));
        answers
    }
}

/// From each topic's rows of partition, offset and error code.
fn commits<'a>(
    error_code: i16,
    topics: impl ExactSizeIterator<Item = (&'a messages::TopicName, impl ExactSizeIterator<Item = (i32, i64, i16)>)>,
) -> Result<Vec<TopicOffsets>> {
    check(error_code.into())?;
    let mut commits = Vec::with_capacity(topics.len());
    for (name, rows) in topics {
        let mut offsets = Vec::with_capacity(rows.len());
        for (index, committed, error_code) in rows {
            check(error_code.into())?;
            offsets.extend(partition(index).zip(offset(committed)));
        }
        offsets.sort_unstable();
        if !offsets.is_empty() {
            commits.push(TopicOffsets { topic: TopicName::from(name.as_str()), offsets });
        }
    }
    commits.sort_by(|a, b| a.topic.cmp(&b.topic));
    Ok(commits)
}

pub(super) fn classic_protocol(protocol_type: &str) -> Protocol {
    match protocol_type {
        "consumer" => Protocol::Classic,
        "" => Protocol::Simple,
        other => Protocol::Other(Some(other.into())),
    }
}

pub(super) fn state(name: &str) -> Option<GroupState> {
    use GroupState::{CompletingRebalance, Dead, Empty, NotReady, PreparingRebalance, Reconciling, Stable};
    let name = if name == "Assigning" { Reconciling.name() } else { name };
    [Stable, Empty, PreparingRebalance, CompletingRebalance, Reconciling, NotReady, Dead]
        .into_iter()
        .find(|it| it.name() == name)
}
