//! Groups' states and members. Each type of group has a call of its own, to which a group of another type looks gone.

use foldhash::HashMap;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{
    ApiKey, ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, DescribeGroupsRequest, DescribeGroupsResponse,
    ShareGroupDescribeRequest, ShareGroupDescribeResponse, StreamsGroupDescribeRequest, StreamsGroupDescribeResponse,
};

use super::native::check;
use super::{Handle, Result, left_out, members, wire};
use crate::observation::{BrokerId, Cause, Description, GroupId, GroupState, Protocol};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GroupType {
    Classic,
    Consumer,
    Streams,
    Share,
}

impl GroupType {
    const ALL: [Self; 4] = [Self::Classic, Self::Consumer, Self::Streams, Self::Share];

    pub fn likely(protocol: Option<&Protocol>) -> Self {
        match protocol {
            Some(Protocol::Consumer) => Self::Consumer,
            Some(Protocol::Streams) => Self::Streams,
            Some(Protocol::Other(None)) => Self::Share,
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
            if ids.is_empty() {
                break;
            }
            match self.describe_as(coordinator, group_type, &ids).await {
                Ok(found) => open.into_iter().zip(found).for_each(|(answer, found)| *answer = found),
                Err(Cause::Unsupported) if group_type == GroupType::Classic => unclaimed = Err(Cause::Unsupported),
                // A broker without the call has no such groups.
                Err(Cause::Unsupported) => {}
                Err(cause) => open.into_iter().for_each(|answer| *answer = Err(cause.clone())),
            }
        }
        answers.into_iter().map(|answer| answer.transpose().unwrap_or_else(|| unclaimed.clone())).collect()
    }

    async fn describe_as(&self, broker: BrokerId, group_type: GroupType, ids: &[&GroupId]) -> Result<Vec<Answer>> {
        let names = ids.iter().map(|id| wire(id)).collect();
        match group_type {
            GroupType::Classic => {
                let request = DescribeGroupsRequest::default().with_groups(names);
                let reply: DescribeGroupsResponse = self.call(broker, (ApiKey::DescribeGroups, 0..=5), request).await?;
                in_order(ids, &reply.groups, |group| (&group.group_id, group.error_code), members::classic)
            }
            GroupType::Consumer => {
                let request = ConsumerGroupDescribeRequest::default().with_group_ids(names);
                let reply: ConsumerGroupDescribeResponse =
                    self.call(broker, (ApiKey::ConsumerGroupDescribe, 0..=1), request).await?;
                in_order(ids, &reply.groups, |group| (&group.group_id, group.error_code), members::consumer)
            }
            GroupType::Streams => {
                let request = StreamsGroupDescribeRequest::default().with_group_ids(names);
                let reply: StreamsGroupDescribeResponse =
                    self.call(broker, (ApiKey::StreamsGroupDescribe, 0..=0), request).await?;
                in_order(ids, &reply.groups, |group| (&group.group_id, group.error_code), members::streams)
            }
            GroupType::Share => {
                let request = ShareGroupDescribeRequest::default().with_group_ids(names);
                let reply: ShareGroupDescribeResponse =
                    self.call(broker, (ApiKey::ShareGroupDescribe, 1..=1), request).await?;
                // It commits no offsets, so its members have no lag to answer for.
                let exists = |_: &_| Description::memberless(Protocol::Other(None), None);
                in_order(ids, &reply.groups, |group| (&group.group_id, group.error_code), exists)
            }
        }
    }
}

/// `head` gives a described group's id and error code.
fn in_order<G>(
    ids: &[&GroupId],
    groups: &[G],
    head: impl Fn(&G) -> (&str, i16),
    read: impl Fn(&G) -> Description,
) -> Result<Vec<Answer>> {
    // A broker that has a type of group turned off still offers its call, and refuses it without naming the groups.
    if groups.iter().any(|group| head(group).1 == ResponseError::UnsupportedVersion.code()) {
        return Err(Cause::Unsupported);
    }
    let by_id: HashMap<_, _> = groups.iter().map(|group| (head(group).0, group)).collect();
    let answer = |id: &&GroupId| {
        let group = by_id.get(&***id).ok_or_else(left_out)?;
        let (_, error_code) = head(group);
        match ResponseError::try_from_code(error_code) {
            Some(ResponseError::GroupIdNotFound) => Ok(None),
            Some(ResponseError::TopicAuthorizationFailed) => Err(Cause::HiddenTopic),
            _ => check(error_code.into()).map(|()| Some(read(group)).filter(|it| it.state != Some(GroupState::Dead))),
        }
    };
    Ok(ids.iter().map(answer).collect())
}
