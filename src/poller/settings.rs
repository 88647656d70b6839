//! How long topics keep records, and coordinators keep offsets.

use std::time::Duration;

use super::cadence::{Cadence, DENIED};

use super::state::{Poller, Timing};
use crate::kafka::{self, ConfigResource, Configs};
use crate::observation::{BrokerId, Cause, Fact, Subject, Time, TopicSettings};

const PACE: Duration = DENIED;
const RETRY: Duration = Duration::from_secs(15);
const TOPICS_A_CALL: usize = 200;
const TOPIC_KEYS: &[&str] = &["cleanup.policy", "retention.ms", "retention.bytes", "remote.storage.enable"];
const BROKER_KEY: &str = "offsets.retention.minutes";

impl Poller {
    pub fn plan_settings(&mut self, now: Time) {
        let answering = self.answering_brokers();
        for &broker in &answering {
            let due = self.lanes.entry(broker).or_default().retention.is_due(now, PACE, self.started);
            if due && self.groups.values().any(|group| group.coordinator == Some(broker)) {
                self.lanes.entry(broker).or_default().retention.start(now);
                self.ask_settings(broker, vec![ConfigResource::Broker(broker)], &[BROKER_KEY]);
            }
        }
        let mut due = Vec::new();
        for (name, topic) in self.topics.iter_mut().take_while(|_| !answering.is_empty()) {
            if topic.leaders.as_ref().is_some_and(|leaders| !leaders.is_empty())
                && topic.settings.is_due(now, PACE, self.started)
            {
                topic.settings.start(now);
                due.push(ConfigResource::Topic(name.clone()));
            }
        }
        for (topics, broker) in due.chunks(TOPICS_A_CALL).zip(answering.iter().cycle()) {
            self.ask_settings(*broker, topics.to_vec(), TOPIC_KEYS);
        }
    }

    fn ask_settings(&mut self, broker: BrokerId, resources: Vec<ConfigResource>, keys: &'static [&'static str]) {
        let handle = self.handle;
        let call = async move { (handle.configs(broker, &resources, keys).await, resources) };
        self.ask(call, |poller, timing, (answers, resources)| {
            for (resource, answer) in resources.into_iter().zip(answers) {
                poller.on_settings(resource, timing, answer);
            }
        });
    }

    fn on_settings(&mut self, resource: ConfigResource, timing: Timing, answer: kafka::Result<Configs>) {
        let (cadence, subject, fact): (Option<&mut Cadence>, _, _) = match resource {
            ConfigResource::Broker(broker) => (
                self.lanes.get_mut(&broker).map(|lane| &mut lane.retention),
                Subject::BrokerSettings(broker),
                answer.and_then(|configs| {
                    let minutes = number(&configs, BROKER_KEY).ok_or(Cause::Unsupported)?;
                    Ok(Fact::OffsetsRetention { broker, retention: Duration::from_secs(minutes.saturating_mul(60)) })
                }),
            ),
            ConfigResource::Topic(name) => (
                self.topics.get_mut(&name).map(|topic| &mut topic.settings),
                Subject::TopicSettings(name.clone()),
                answer.and_then(|configs| Ok(Fact::TopicSettings { name, settings: topic_settings(&configs)? })),
            ),
        };
        let lasting = matches!(fact, Ok(_) | Err(Cause::Denied | Cause::Unsupported));
        if let Some(cadence) = cadence {
            cadence.retry_after(timing.answered, if lasting { PACE } else { RETRY });
        }
        match fact {
            Ok(fact) => self.outbox.emit(timing.asked, timing.answered, fact),
            Err(cause) => self.outbox.fail(timing.asked, timing.answered, subject, cause),
        }
    }
}

fn value<'a>(configs: &'a Configs, key: &str) -> Option<&'a str> {
    configs.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
}

/// Kafka writes "no limit" as a negative number, which gives `None` here.
fn number(configs: &Configs, key: &str) -> Option<u64> {
    value(configs, key)?.parse().ok()
}

fn topic_settings(configs: &Configs) -> kafka::Result<TopicSettings> {
    let policy = value(configs, "cleanup.policy").ok_or(Cause::Unsupported)?;
    Ok(TopicSettings {
        deletes: policy.contains("delete"),
        compacts: policy.contains("compact"),
        tiered: value(configs, "remote.storage.enable") == Some("true"),
        retention: number(configs, "retention.ms").map(Duration::from_millis),
        retention_bytes: number(configs, "retention.bytes"),
    })
}
