//! Brokers and leaders. A sweep asks for all topics at once; a close watch asks only for its own.

use std::time::Duration;

use super::cadence::{Cadence, DENIED};
use super::state::{Poller, Role, Timing};
use super::watched::Watched;
use crate::kafka::{self, Metadata, offsets_topic};
use crate::observation::{BrokerId, Cause, Cluster, Fact, Name, Subject, Time, TopicName};

const PACE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(2);
/// librdkafka picks any connected broker for this call, so a silent one must not be waited out.
const ATTEMPT: Duration = Duration::from_secs(3);
/// The first attempt is short, so that a refusal is named at once.
const FIRST_ATTEMPT: Duration = Duration::from_millis(700);
/// One failed attempt may only have picked a silent broker.
const REDIAL_AFTER: u32 = 2;

/// Each such call takes a thread while it waits.
const BY_NAME: usize = 16;

#[derive(Default)]
pub struct Refresh {
    /// The brokers that the cluster counts as alive.
    pub brokers: Vec<BrokerId>,
    /// The answer for all topics also leaves it out when it may not be described.
    pub has_offsets_topic: Option<bool>,
    /// Then that topic exists, whatever metadata shows.
    pub has_met_a_group: bool,
    /// It has been asked about, alone or among all topics, whatever the answer was.
    knows_offsets_topic: bool,
    needs_offsets_topic: bool,
    offsets_topic_denied_until: Time,
    cadence: Cadence,
    /// The latest answer for all topics, so that a topic first needed later costs no call.
    all_topics: Vec<(TopicName, Vec<Option<BrokerId>>)>,
    answered: Option<Time>,
    failed_attempts: u32,
    failure: Option<Cause>,
    leaderless_coordinators: u32,
}

impl Refresh {
    pub fn hurry(&mut self) {
        self.cadence.hurry();
    }

    pub fn leaders(&self, topic: &TopicName) -> Option<&Vec<Option<BrokerId>>> {
        let index = self.all_topics.binary_search_by(|(name, _)| name.cmp(topic)).ok()?;
        Some(&self.all_topics[index].1)
    }
}

impl Poller {
    pub fn plan_metadata(&mut self, now: Time) {
        let refresh = self.metadata.cadence.is_due(now, PACE, self.started);
        if self.metadata.answered.is_none() {
            if refresh {
                self.metadata.cadence.start(now);
                let (handle, timeout) = (self.handle, self.attempt_timeout());
                self.ask_blocking(move || handle.first_brokers(timeout), Self::on_first_brokers);
            }
            return;
        }
        if refresh {
            self.forget_unread_topics();
        }
        let sweeping = self.role == Role::Sweep;
        let unlisted = |name| self.metadata.knows_offsets_topic && self.metadata.leaders(name).is_none();
        // The answer for all topics leaves out the missing and the forbidden alike. Asking by name tells which.
        let by_name = self.topics.iter_mut().filter(|(name, _)| !sweeping || unlisted(name));
        let (mut due, mut room) = (Vec::new(), BY_NAME);
        for (name, topic) in by_name {
            if refresh && !sweeping {
                topic.metadata.hurry();
            }
            room -= usize::from(topic.metadata.busy && room > 0);
            if due.len() < room && topic.metadata.is_due(now, PACE, self.started) {
                topic.metadata.start(now);
                due.push(name.clone());
            }
        }
        if refresh {
            self.metadata.cadence.start(now);
            // Any topic's answer names the brokers too.
            let needed = due.is_empty() || self.metadata.needs_offsets_topic;
            if sweeping || needed && now >= self.metadata.offsets_topic_denied_until {
                self.ask_for_metadata(None);
            } else {
                self.metadata.cadence.rest(now, RETRY);
            }
        }
        for topic in due {
            self.ask_for_metadata(Some(topic));
        }
    }

    /// It has partitions that the last answer lacked.
    pub fn need_leaders_of(&mut self, name: &TopicName) {
        self.topics.get_mut(name).into_iter().for_each(|topic| topic.metadata.hurry());
        self.metadata.hurry();
        self.replan = true;
    }

    fn attempt_timeout(&self) -> Duration {
        let attempt = match self.metadata.failed_attempts {
            0 if self.metadata.answered.is_none() => FIRST_ATTEMPT,
            attempts => ATTEMPT * (1 + attempts / 3),
        };
        let left = match self.metadata.answered {
            None if self.metadata.failure.is_none() => self.started + self.job.connection.timeout - self.now(),
            _ => self.job.connection.timeout,
        };
        attempt.min(left).max(Duration::from_millis(50))
    }

    fn on_first_brokers(&mut self, timing: Timing, result: kafka::Result<Metadata>) {
        self.replan = true;
        let Ok(Metadata { cluster_id, brokers, .. }) = result else { return self.on_no_metadata(None, timing) };
        self.take_brokers(brokers, timing);
        self.metadata.cadence.rest(timing.answered, Duration::ZERO);
        if self.role == Role::Sweep {
            self.metadata.cadence.release();
        }
        self.tell_of_cluster(cluster_id, timing);
    }

    /// Whether the answer is in. If not, it is sent for, and groups with no coordinator are then searched for again.
    pub fn knows_offsets_topic(&mut self) -> bool {
        if !self.metadata.knows_offsets_topic
            && self.role != Role::Sweep
            && !std::mem::replace(&mut self.metadata.needs_offsets_topic, true)
        {
            self.metadata.cadence.release();
            self.replan = true;
        }
        self.metadata.knows_offsets_topic
    }

    fn ask_for_metadata(&mut self, topic: Option<TopicName>) {
        // librdkafka has no blocking call for brokers alone, and this topic's absence is worth knowing.
        let name = topic.clone().or_else(|| (self.role != Role::Sweep).then(|| offsets_topic::NAME.into()));
        let (handle, timeout) = (self.handle, self.attempt_timeout());
        self.ask_blocking(
            move || handle.metadata(name.as_deref(), timeout),
            move |poller, timing, result| poller.on_metadata(topic.as_ref(), timing, result),
        );
    }

    fn on_metadata(&mut self, asked_for: Option<&TopicName>, timing: Timing, result: kafka::Result<Metadata>) {
        self.replan = true;
        let Metadata { cluster_id, brokers, mut topics } = match result {
            Ok(metadata) if !metadata.brokers.is_empty() => metadata,
            Err(Cause::UnknownTopic) => {
                return asked_for.into_iter().for_each(|name| self.take_topic(name, timing, Err(Cause::UnknownTopic)));
            }
            _ => return self.on_no_metadata(asked_for, timing),
        };
        self.take_brokers(brokers, timing);
        if let Some(name) = asked_for {
            self.take_topic(name, timing, topics.pop().map_or(Err(Cause::UnknownTopic), |topic| topic.1));
        } else {
            self.metadata.cadence.rest(timing.answered, RETRY);
            let offsets = topics.iter().find(|(name, _)| &**name == offsets_topic::NAME).map(|topic| &topic.1);
            let leaders = offsets.into_iter().flatten().flatten();
            self.metadata.leaderless_coordinators = leaders.filter(|leader| leader.is_none()).count() as u32;
            self.metadata.has_offsets_topic = match offsets {
                Some(Ok(_)) => Some(true),
                Some(Err(Cause::UnknownTopic)) | None => Some(false),
                Some(Err(_)) => None,
            };
            if offsets == Some(&Err(Cause::Denied)) {
                self.metadata.offsets_topic_denied_until = timing.answered + DENIED;
            }
            self.metadata.needs_offsets_topic = false;
            if !std::mem::replace(&mut self.metadata.knows_offsets_topic, true) {
                self.groups.values_mut().filter(|group| group.coordinator.is_none()).for_each(Watched::release);
            }
        }
        if self.role == Role::Sweep && asked_for.is_none() {
            self.take_all_topics(topics, timing);
        }
        self.tell_of_cluster(cluster_id, timing);
    }

    fn tell_of_cluster(&self, cluster_id: Option<Name>, timing: Timing) {
        if self.role != Role::Open {
            let cluster = Cluster {
                id: cluster_id,
                name: self.job.cluster_name.clone(),
                brokers: self.metadata.brokers.clone(),
                leaderless_coordinators: if self.role == Role::Sweep {
                    self.metadata.leaderless_coordinators
                } else {
                    0
                },
            };
            self.outbox.emit(timing.asked, timing.answered, Fact::Cluster(cluster));
        }
    }

    fn take_brokers(&mut self, brokers: Vec<BrokerId>, timing: Timing) {
        (self.metadata.answered, self.metadata.failed_attempts) = (Some(timing.answered), 0);
        self.metadata.failure = None;
        let before = std::mem::replace(&mut self.metadata.brokers, brokers.clone());
        for broker in before.iter().filter(|broker| !brokers.contains(broker)) {
            self.on_silence(*broker, timing);
        }
        for broker in brokers.into_iter().filter(|broker| !before.contains(broker)) {
            self.lanes.entry(broker).or_default().listing.release();
        }
        let has_left = |broker| !self.metadata.brokers.contains(&broker);
        let shrunk = self.lanes.keys().copied().any(has_left);
        if shrunk && self.groups.values().filter_map(|group| group.coordinator).any(has_left) {
            self.metadata.hurry();
        }
    }

    fn take_all_topics(&mut self, topics: Vec<(TopicName, kafka::Result<Vec<Option<BrokerId>>>)>, timing: Timing) {
        self.metadata.all_topics =
            topics.into_iter().filter_map(|(name, leaders)| Some((name, leaders.ok()?))).collect();
        self.metadata.all_topics.sort_unstable();
        for name in self.topics.keys().cloned().collect::<Vec<_>>() {
            match (self.metadata.leaders(&name).cloned(), self.topics.get_mut(&name)) {
                (Some(leaders), _) => self.take_topic(&name, timing, Ok(leaders)),
                (None, Some(topic)) if topic.leaders.as_ref().is_some_and(|leaders| !leaders.is_empty()) => {
                    topic.metadata.hurry();
                }
                (None, _) => {}
            }
        }
        if self.metadata.leaderless_coordinators > 0 {
            self.metadata.hurry();
        }
    }

    fn on_no_metadata(&mut self, asked_for: Option<&TopicName>, timing: Timing) {
        let cadence = match asked_for.map(|name| self.topics.get_mut(name)) {
            Some(Some(topic)) => &mut topic.metadata,
            Some(None) => return,
            None => &mut self.metadata.cadence,
        };
        cadence.retry_after(timing.answered, (RETRY / 2).saturating_sub(timing.answered - timing.asked));
        self.metadata.failed_attempts += 1;
        if self.metadata.answered.is_some() && self.metadata.failed_attempts == REDIAL_AFTER {
            self.handle.redial(&self.job.connection);
        }
        // While some broker answers, only the one that was picked is at fault, and its lane says so.
        let waited = timing.answered - self.metadata.answered.unwrap_or(self.started) >= self.job.connection.timeout;
        if self.role == Role::Open || self.lanes.values().any(|lane| !lane.silent) {
            return;
        }
        let fault = self.handle.explain_failure(&self.job.connection);
        // With several bootstrap addresses, another may yet answer.
        let certain =
            fault.is_some() && (self.job.connection.bootstrap.len() == 1 || self.metadata.failed_attempts > 1);
        if waited || certain {
            let cause = fault.or(self.metadata.failure.take()).unwrap_or_else(|| self.handle.explain_silence(None));
            self.metadata.failure = Some(cause.clone());
            self.outbox.fail(timing.asked, timing.answered, Subject::Cluster, cause);
            self.unreachable = true;
        }
    }
}
