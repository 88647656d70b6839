//! Tries what each feature needs. Kafka hides what may not be described, so an absence is reported too.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use super::acl::{Need, Principal};
use super::{Check, Grade};
use crate::access::Connection;
use crate::config::Settings;
use crate::kafka::{self, ConfigResource, GroupType, Handle, Metadata, Reader, offsets_topic, together};
use crate::observation::{BrokerId, Cause, Description, GroupId, Subject, TopicName, TopicOffsets};
use crate::text::{list, plural};

/// Each denial is a line in the brokers' audit log, so only this many groups and topics are tried.
const SAMPLE: usize = 200;
/// For more names than this, one line for all of them is printed.
const MOST_GRANTS: usize = 5;

pub struct Permissions<'a> {
    pub handle: &'static Handle,
    pub connection: &'a Connection,
    pub settings: &'a Settings,
    pub metadata: &'a Metadata,
    /// Those that answer. There is at least one.
    pub brokers: Vec<BrokerId>,
    pub principal: Principal,
}

struct Reading {
    commits: Vec<TopicOffsets>,
    description: kafka::Result<Description>,
}

#[derive(Default)]
struct Groups {
    readable: BTreeMap<GroupId, Reading>,
    denied: Vec<GroupId>,
}

impl Permissions<'_> {
    pub async fn check(&self, listed: BTreeMap<GroupId, BrokerId>, tell: &mut dyn FnMut(Check)) {
        let groups = self.groups(listed, tell).await;
        let topics = self.topics(&groups, tell);
        if !topics.is_empty() {
            tell(self.topic_settings(&topics).await);
        }
        tell(self.broker_settings().await);
        if self.settings.scan_budget > 0 && !groups.readable.is_empty() {
            tell(self.commit_times());
        }
    }

    fn grants<'n, T: std::ops::Deref<Target = str>>(
        &self,
        need: fn(&'n str) -> Need<'n>,
        names: &'n [T],
    ) -> Vec<String> {
        if names.is_empty() || names.len() > MOST_GRANTS {
            return vec![self.principal.grant(need("*"))];
        }
        names.iter().map(|name| self.principal.grant(need(name))).collect()
    }

    async fn groups(&self, listed: BTreeMap<GroupId, BrokerId>, tell: &mut dyn FnMut(Check)) -> Groups {
        let selection = &self.settings.selection;
        let others = listed.keys().filter(|group| selection.admits(group) && !selection.groups.contains(group));
        let all: Vec<_> = selection.groups.iter().chain(others).collect();
        let tried = &all[..all.len().min(SAMPLE)];
        let brokers = |group| listed.get(group).map_or_else(|| self.brokers.clone(), |coordinator| vec![*coordinator]);
        let answers = together(tried.iter().map(|&group| read(self.handle, group.clone(), brokers(group)))).await;
        let mut groups = Groups::default();
        for (&group, answer) in tried.iter().zip(answers) {
            match answer {
                Ok(reading) => drop(groups.readable.insert(group.clone(), reading)),
                Err(Cause::Denied) => groups.denied.push(group.clone()),
                Err(cause) => {
                    tell(Check::of_failure(Grade::Incomplete, "groups", Subject::Group(group.clone()), cause));
                }
            }
        }
        if all.is_empty() {
            let finding = "none is listed: either there are none, or this user may not Describe them";
            tell(Check::new(Grade::Note, "groups", finding).remedy(self.grants(Need::DescribeGroup, &groups.denied)));
        }
        if !groups.readable.is_empty() {
            let untried = if tried.len() < all.len() { format!(", of {} listed", all.len()) } else { String::new() };
            tell(Check::new(
                Grade::Fine,
                "groups",
                format!("read {}{untried}", plural(groups.readable.len(), "group")),
            ));
        }
        if !groups.denied.is_empty() {
            let finding = format!("not authorised to Describe {}", list(groups.denied.iter().map(|group| &**group)));
            tell(
                Check::new(Grade::Incomplete, "groups", finding)
                    .remedy(self.grants(Need::DescribeGroup, &groups.denied)),
            );
        }
        groups
    }

    /// Returns the topics in use that may be described. Commits on the others are left out of every answer, so
    /// only the members' subscriptions give their names away.
    fn topics(&self, groups: &Groups, tell: &mut dyn FnMut(Check)) -> Vec<TopicName> {
        let mut used: BTreeSet<_> = self.settings.selection.topics.iter().cloned().collect();
        let (mut blank, mut veiled) = (Vec::new(), Vec::new());
        for (id, Reading { commits, description }) in &groups.readable {
            used.extend(
                commits.iter().map(|each| &each.topic).chain(description.iter().flat_map(Description::topics)).cloned(),
            );
            match description {
                Err(Cause::HiddenTopic) => veiled.push(&**id),
                Ok(description) if !description.members.is_empty() || description.protocol.is_share() => {}
                _ if commits.is_empty() => blank.push(&**id),
                _ => {}
            }
        }
        let seen: BTreeSet<_> = self.metadata.topics.iter().map(|(name, _)| name).collect();
        let (visible, unseen): (Vec<_>, Vec<_>) = used.into_iter().partition(|topic| seen.contains(topic));
        let is_denied = |topic: &TopicName| {
            let answer = self.handle.metadata(Some(topic), self.connection.timeout);
            answer.is_ok_and(|answer| answer.topics.iter().any(|(_, leaders)| *leaders == Err(Cause::Denied)))
        };
        let denied: Vec<_> = unseen.into_iter().take(SAMPLE).filter(is_denied).collect();

        if !visible.is_empty() {
            tell(Check::new(Grade::Fine, "topics", format!("can describe {} in use", plural(visible.len(), "topic"))));
        }
        if !denied.is_empty() {
            let finding = format!("not authorised to Describe {}", list(denied.iter().map(|topic| &**topic)));
            tell(Check::new(Grade::Incomplete, "topics", finding).remedy(self.grants(Need::DescribeTopic, &denied)));
        }
        if !veiled.is_empty() {
            let finding =
                format!("not authorised to Describe some topic of {}, whose name Kafka does not tell", list(veiled));
            tell(
                Check::new(Grade::Incomplete, "topics", finding)
                    .remedy([self.principal.grant(Need::DescribeTopic("*"))]),
            );
        }
        if !blank.is_empty() {
            let groups = list(blank);
            let finding =
                format!("no commits are visible for {groups}: either there are none, or their topics are hidden");
            tell(Check::new(Grade::Note, "topics", finding).remedy([self.principal.grant(Need::DescribeTopic("*"))]));
        }
        visible
    }

    async fn topic_settings(&self, topics: &[TopicName]) -> Check {
        let topics = &topics[..topics.len().min(SAMPLE)];
        let resources: Vec<_> = topics.iter().cloned().map(ConfigResource::Topic).collect();
        let answers = self.handle.configs(self.brokers[0], &resources, &["retention.ms"]).await;

        let failures: Vec<_> =
            topics.iter().zip(answers).filter_map(|(topic, answer)| Some((topic, answer.err()?))).collect();
        let denied: Vec<_> =
            failures.iter().filter(|(_, cause)| *cause == Cause::Denied).map(|(topic, _)| &***topic).collect();
        match failures.first() {
            None => Check::new(Grade::Fine, "retention", "can read how long topics keep records"),
            Some((topic, cause)) if denied.is_empty() => {
                Check::of_failure(Grade::Note, "retention", Subject::TopicSettings((*topic).clone()), cause.clone())
            }
            Some(_) => {
                let finding =
                    format!("no warning before records expire unread: that needs DescribeConfigs on {}", list(&denied));
                Check::new(Grade::Note, "retention", finding).remedy(self.grants(Need::TopicSettings, &denied))
            }
        }
    }

    async fn broker_settings(&self) -> Check {
        let broker = self.brokers[0];
        let mut answers =
            self.handle.configs(broker, &[ConfigResource::Broker(broker)], &["offsets.retention.minutes"]).await;
        match answers.remove(0) {
            Ok(_) => Check::new(Grade::Fine, "retention", "can read how long the brokers keep offsets"),
            Err(Cause::Denied) => {
                let finding = "the offsets' retention is assumed, or taken from --offsets-retention: \
                               reading it needs DescribeConfigs on the cluster";
                Check::new(Grade::Note, "retention", finding).remedy([self.principal.grant(Need::BrokerSettings)])
            }
            Err(cause) => Check::of_failure(Grade::Note, "retention", Subject::BrokerSettings(broker), cause),
        }
    }

    fn commit_times(&self) -> Check {
        let name = offsets_topic::NAME;
        let read = Reader::open(self.connection).and_then(|reader| {
            reader.partition_count()?;
            reader.read(0, None, |_, _, _| ControlFlow::Break(()))
        });
        match read {
            Ok(_) => Check::new(Grade::Fine, "expiry", format!("can read {name}, so offsets' deadlines are exact")),
            Err(Cause::Denied) => {
                let finding =
                    format!("offsets' deadlines are ranges: exact ones need Read on {name}, which shows every group");
                Check::new(Grade::Note, "expiry", finding).remedy([self.principal.grant(Need::ReadTopic(name))])
            }
            Err(cause) => Check::of_failure(Grade::Note, "expiry", Subject::Partitions(name.into(), vec![0]), cause),
        }
    }
}

/// A group that nobody lists is asked for at each broker, until one does not disown it.
async fn read(handle: &'static Handle, group: GroupId, brokers: Vec<BrokerId>) -> kafka::Result<Reading> {
    let group = [group];
    for broker in brokers {
        let (mut commits, mut descriptions) =
            tokio::join!(handle.commits(broker, &group), handle.describe(broker, GroupType::Classic, &group));
        match commits.remove(0) {
            Err(Cause::NoCoordinator) => {}
            answer => return answer.map(|commits| Reading { commits, description: descriptions.remove(0) }),
        }
    }
    Err(Cause::NoCoordinator)
}
