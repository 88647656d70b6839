//! Groups' states and members. Each type of group has a call of its own, to which a group of another type looks gone.

use foldhash::HashMap;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{
    ApiKey, ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, DescribeGroupsRequest, DescribeGroupsResponse,
    consumer_group_describe_response as consumer, describe_groups_response as classic,
};

use super::groups::{classic_protocol, state};
use super::native::check;
use super::{Handle, Result, left_out, member_bytes, partition, wire};
use crate::observation::{BrokerId, Cause, Description, GroupId, GroupState, Member, Name, Protocol, TopicName};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum GroupType {
    Classic,
    Consumer,
    /// Share and streams groups, of which only the existence is read.
    Other,
}

impl GroupType {
    const ALL: [Self; 3] = [Self::Classic, Self::Consumer, Self::Other];

    pub fn likely(protocol: Option<&Protocol>) -> Self {
        match protocol {
            Some(Protocol::Consumer) => Self::Consumer,
            Some(Protocol::Other(None)) => Self::Other,
            _ => Self::Classic,
        }
    }
}

/// `None` for a group that is not of the type that was asked about.
type Answer = Result<Option<Description>>;

impl Handle {
    /// One answer for each of `groups`, in their order. A group is Dead only if the call for every type disowns it.
    /// The likely type goes first, so a group that changes type meanwhile is met by a later call.
    pub async fn describe(
        &self,
        coordinator: BrokerId,
        likely: GroupType,
        groups: &[GroupId],
    ) -> Vec<Result<Description>> {
        let mut answers: Vec<Answer> = vec![Ok(None); groups.len()];
        let mut unclaimed = Ok(Description::memberless(Protocol::Simple, Some(GroupState::Dead)));
        for group_type in std::iter::once(likely).chain(GroupType::ALL.into_iter().filter(|other| *other != likely)) {
            let (ids, open): (Vec<_>, Vec<_>) =
                groups.iter().zip(&mut answers).filter(|(_, answer)| matches!(answer, Ok(None))).unzip();
            let found = match group_type {
                _ if ids.is_empty() => break,
                GroupType::Classic => self.describe_classic(coordinator, &ids).await,
                GroupType::Consumer => self.describe_consumer(coordinator, &ids).await,
                GroupType::Other => self.describe_other(coordinator, &ids).await,
            };
            match found {
                Ok(found) => open.into_iter().zip(found).for_each(|(answer, found)| *answer = found),
                Err(Cause::Unsupported) if group_type == GroupType::Classic => unclaimed = Err(Cause::Unsupported),
                // A service without the call has no such groups.
                Err(Cause::Unsupported | Cause::Denied) => {}
                Err(cause) => open.into_iter().for_each(|answer| *answer = Err(cause.clone())),
            }
        }
        answers.into_iter().map(|answer| answer.transpose().unwrap_or_else(|| unclaimed.clone())).collect()
    }

    async fn describe_classic(&self, coordinator: BrokerId, ids: &[&GroupId]) -> Result<Vec<Answer>> {
        let request = DescribeGroupsRequest::default().with_groups(ids.iter().map(|id| wire(id)).collect());
        // Later versions call a missing group an error.
        let reply: DescribeGroupsResponse = self.call(coordinator, (ApiKey::DescribeGroups, 0..=5), request).await?;
        let by_id: HashMap<_, _> = reply.groups.iter().map(|group| (group.group_id.as_str(), group)).collect();
        Ok(ids.iter().map(|id| classic_group(by_id.get(&***id).ok_or_else(left_out)?)).collect())
    }

    async fn describe_consumer(&self, coordinator: BrokerId, ids: &[&GroupId]) -> Result<Vec<Answer>> {
        let request = ConsumerGroupDescribeRequest::default().with_group_ids(ids.iter().map(|id| wire(id)).collect());
        let reply: ConsumerGroupDescribeResponse =
            self.call(coordinator, (ApiKey::ConsumerGroupDescribe, 0..=1), request).await?;
        let by_id: HashMap<_, _> = reply.groups.iter().map(|group| (group.group_id.as_str(), group)).collect();
        // Kafka 3.9 offers the call, and refuses it without naming the groups.
        if reply.groups.iter().any(|group| group.error_code == ResponseError::UnsupportedVersion.code()) {
            return Err(Cause::Unsupported);
        }
        Ok(ids.iter().map(|id| consumer_group(by_id.get(&***id).ok_or_else(left_out)?)).collect())
    }

    async fn describe_other(&self, coordinator: BrokerId, ids: &[&GroupId]) -> Result<Vec<Answer>> {
        let listed = self.list_other_types(coordinator).await?;
        let by_id: HashMap<_, _> = listed.iter().map(|listed| (&listed.group, &listed.protocol)).collect();
        let other = |id| by_id.get(id).filter(|protocol| ***protocol == Protocol::Other(None));
        Ok(ids.iter().map(|id| Ok(other(id).map(|_| Description::memberless(Protocol::Other(None), None)))).collect())
    }
}

fn classic_group(group: &classic::DescribedGroup) -> Answer {
    check(group.error_code.into())?;
    let (protocol, state) = (classic_protocol(&group.protocol_type), state(&group.group_state));
    let consumes = protocol == Protocol::Classic;
    let members = group.members.iter().map(|member| Member {
        id: member.member_id.as_str().into(),
        client_id: member.client_id.as_str().into(),
        host: host(&member.client_host),
        instance_id: member.group_instance_id.as_deref().and_then(named),
        subscription: consumes.then(|| member_bytes::subscription(&member.member_metadata)).flatten(),
        assignment: if consumes { member_bytes::assignment(&member.member_assignment) } else { Some(Vec::new()) },
        target: None,
    });
    Ok((state != Some(GroupState::Dead)).then(|| description(protocol, state, &group.protocol_data, members)))
}

fn consumer_group(group: &consumer::DescribedGroup) -> Answer {
    match ResponseError::try_from_code(group.error_code) {
        Some(ResponseError::GroupIdNotFound) => return Ok(None),
        Some(ResponseError::TopicAuthorizationFailed) => return Err(Cause::HiddenTopic),
        _ => check(group.error_code.into())?,
    }
    let assignment = |assignment: &consumer::Assignment| {
        let owned = assignment.topic_partitions.iter().flat_map(|topic| {
            topic.partitions.iter().filter_map(|raw| Some((topic.topic_name.as_str(), partition(*raw)?)))
        });
        Some(member_bytes::grouped(owned))
    };
    let members = group.members.iter().map(|member| Member {
        id: member.member_id.as_str().into(),
        client_id: member.client_id.as_str().into(),
        host: host(&member.client_host),
        instance_id: member.instance_id.as_deref().and_then(named),
        // The topics that a pattern stands for are not told.
        subscription: member.subscribed_topic_regex.as_deref().is_none_or(str::is_empty).then(|| {
            member_bytes::sorted(member.subscribed_topic_names.iter().map(|name| TopicName::from(name.as_str())))
        }),
        assignment: assignment(&member.assignment),
        target: assignment(&member.target_assignment),
    });
    Ok(Some(description(Protocol::Consumer, state(&group.group_state), &group.assignor_name, members)))
}

fn description(
    protocol: Protocol,
    state: Option<GroupState>,
    assignor: &str,
    members: impl Iterator<Item = Member>,
) -> Description {
    let mut members: Vec<_> = members.collect();
    members.sort_by(|a, b| a.id.cmp(&b.id));
    Description { protocol, state, assignor: named(assignor), members }
}

fn named(name: &str) -> Option<Name> {
    (!name.is_empty()).then(|| name.into())
}

fn host(raw: &str) -> Name {
    raw.trim_start_matches('/').into()
}
