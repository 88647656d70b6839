//! Each type of group's own account of its members, as a [`Description`].

use kafka_protocol::messages::{
    consumer_group_describe_response as consumer, describe_groups_response as classic,
    streams_group_describe_response as streams,
};
use kafka_protocol::protocol::StrBytes;

use super::groups::{classic_protocol, state};
use super::member_bytes::{self, grouped, sorted};
use super::partition;
use crate::observation::{Description, Member, Name, Protocol};

pub fn classic(group: &classic::DescribedGroup) -> Description {
    let protocol = classic_protocol(&group.protocol_type);
    let consumes = protocol == Protocol::Classic;
    let members = group.members.iter().map(|it| Member {
        subscription: consumes.then(|| member_bytes::subscription(&it.member_metadata)).flatten(),
        assignment: if consumes { member_bytes::assignment(&it.member_assignment) } else { Some(Vec::new()) },
        ..member(&it.member_id, &it.client_id, &it.client_host, it.group_instance_id.as_ref())
    });
    description(protocol, &group.group_state, &group.protocol_data, members)
}

pub fn consumer(group: &consumer::DescribedGroup) -> Description {
    let partitions = |assignment: &consumer::Assignment| {
        grouped(assignment.topic_partitions.iter().flat_map(|topic| {
            topic.partitions.iter().filter_map(|raw| Some((topic.topic_name.as_str(), partition(*raw)?)))
        }))
    };
    let members = group.members.iter().map(|it| Member {
        // The topics that a pattern stands for are not told.
        subscription: (it.subscribed_topic_regex.as_deref().is_none_or(str::is_empty))
            .then(|| sorted(it.subscribed_topic_names.iter().map(|name| name.as_str()))),
        assignment: Some(partitions(&it.assignment)),
        target: Some(partitions(&it.target_assignment)),
        ..member(&it.member_id, &it.client_id, &it.client_host, it.instance_id.as_ref())
    });
    description(Protocol::Consumer, &group.group_state, &group.assignor_name, members)
}

/// A task reads one partition number of each source of its subtopology, so it can name partitions that the smaller
/// of them lack.
pub fn streams(group: &streams::DescribedGroup) -> Description {
    fn sources(subtopology: &streams::Subtopology) -> impl Iterator<Item = &str> {
        let repartitioned = subtopology.repartition_source_topics.iter().map(|topic| &topic.name);
        subtopology.source_topics.iter().chain(repartitioned).map(|name| name.as_str())
    }
    let subtopologies = group.topology.as_ref().and_then(|topology| topology.subtopologies.as_deref());
    let partitions = |assignment: &streams::Assignment| {
        grouped(assignment.active_tasks.iter().flat_map(|tasks| {
            let own = subtopologies.into_iter().flatten().filter(|it| it.subtopology_id == tasks.subtopology_id);
            own.flat_map(sources)
                .flat_map(|topic| tasks.partitions.iter().filter_map(move |raw| Some((topic, partition(*raw)?))))
        }))
    };
    let subscription = subtopologies.map(|all| sorted(all.iter().flat_map(sources)));
    let members = group.members.iter().map(|it| Member {
        subscription: subscription.clone(),
        assignment: Some(partitions(&it.assignment)),
        target: Some(partitions(&it.target_assignment)),
        ..member(&it.member_id, &it.client_id, &it.client_host, it.instance_id.as_ref())
    });
    description(Protocol::Streams, &group.group_state, "", members)
}

fn member(id: &str, client_id: &str, host: &str, instance_id: Option<&StrBytes>) -> Member {
    Member {
        id: id.into(),
        client_id: client_id.into(),
        host: host.trim_start_matches('/').into(),
        instance_id: instance_id.and_then(|name| named(name)),
        subscription: None,
        assignment: None,
        target: None,
    }
}

fn description(
    protocol: Protocol,
    state_name: &str,
    assignor: &str,
    members: impl Iterator<Item = Member>,
) -> Description {
    let mut members: Vec<_> = members.collect();
    members.sort_by(|a, b| a.id.cmp(&b.id));
    Description { protocol, state: state(state_name), assignor: named(assignor), members }
}

fn named(name: &str) -> Option<Name> {
    (!name.is_empty()).then(|| name.into())
}
